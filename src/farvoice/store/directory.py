"""Model directories.

model.json        the format version, the systems that it gives, and the id that ties speakers to this model
model.npz         front end and background models
calibration.npz   thresholds, where the recipe had impostor speech to set them
site.npz          thresholds from `farvoice calibrate`
speakers/*.npz    one file for each speaker, so that enrolling or removing one cannot harm another
"""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from farvoice import __version__, records
from farvoice.errors import FarvoiceError
from farvoice.files import TEMPORARY_SUFFIX, locked, replacing
from farvoice.scoring.calibration import Calibration
from farvoice.systems.base import Voice
from farvoice.systems.gallery import Gallery
from farvoice.systems.model import Model

FORMAT = 1
PRIVATE = 0o600
CALIBRATION = "calibration.npz"
IN_USE = "in-use"  # there once someone has enrolled, removed or calibrated: the recipe then leaves the directory alone
_SITE = "site.npz"
_JOB_BYTES = 64 << 20  # of speakers' models that a job keeps between batches; it reads the rest again


@dataclass(frozen=True)
class _Enrolment:
    model: str  # the id of the model that the voice was made for
    voice: Voice


def check_name(speaker: str) -> None:
    if not speaker or speaker != speaker.strip() or not speaker.isprintable() or speaker.strip("<>") == "unknown":
        raise FarvoiceError(f"{speaker!r} cannot be a speaker's name: it must be printable, trimmed, and not 'unknown'")


def read_calibration(file: Path) -> dict[str, Calibration]:
    """By system; empty where there was no impostor speech."""
    return records.load(file, dict[str, Calibration]) if file.exists() else {}


class ModelDir:
    def __init__(self, path: Path) -> None:
        self.path, header = path, path / "model.json"
        if not header.is_file():
            raise FarvoiceError(f"{path}: not a model directory (it has no model.json)")
        try:
            fields = json.loads(header.read_bytes())
            if fields["format"] != FORMAT:
                raise FarvoiceError(f"{path}: has format {fields['format']}, and this farvoice reads format {FORMAT}")
            self.id, self.names = str(fields["id"]), [str(fields["systems"][0]), *map(str, fields["systems"][1:])]
            self.narrowband = bool(fields.get("narrowband"))  # the recipe itself enrolled upsampled speech
        except (ValueError, LookupError, TypeError):
            raise FarvoiceError(f"{header}: damaged") from None

    @staticmethod
    def write_header(path: Path, model_id: str, systems: list[str], narrowband: bool = False) -> None:
        with replacing(path / "model.json", PRIVATE) as file:
            fields = {
                "format": FORMAT,
                "farvoice": __version__,
                "systems": systems,
                "id": model_id,
                "narrowband": narrowband,
            }
            file.write(json.dumps(fields, indent=1).encode() + b"\n")

    @classmethod
    def create(cls, path: Path, model: Model) -> None:
        records.save(path / "model.npz", model, PRIVATE)
        with (path / "model.npz").open("rb") as file:
            cls.write_header(path, hashlib.file_digest(file, "sha256").hexdigest()[:24], model.system.names)

    @cached_property
    def model(self) -> Model:
        model: Model = records.load(self.path / "model.npz", Model)
        if not set(self.names) <= set(model.system.names):
            raise FarvoiceError(f"{self.path}: model.json and model.npz are of different systems")
        return model

    @cached_property
    def calibration(self) -> Calibration | None:
        """Of the first system. Speech from the site can make thresholds stricter, but never laxer."""
        recipe, site = (read_calibration(self.path / name).get(self.names[0]) for name in (CALIBRATION, _SITE))
        return recipe.at_least(site) if recipe and site else recipe or site

    def state(self) -> tuple[object, object]:
        """Two marks, which change when the model does and when the speakers do. Every change is a rename."""
        files = [self.path / name for name in ("model.npz", _SITE)]
        marks = [(status.st_ino, status.st_mtime_ns) for status in (file.stat() for file in files if file.exists())]
        with os.scandir(self.path / "speakers") as entries:
            return marks, sorted((entry.name, entry.inode()) for entry in entries)

    def voice_file(self, speaker: str) -> Path:
        """Named by a hash, so that any name is safe on any file system. A space and `_` are the same, as in ids."""
        name = "_".join(speaker.split()).encode("utf-8", "surrogateescape")
        return self.path / "speakers" / f"{hashlib.sha256(name).hexdigest()[:32]}.npz"

    def enrolled_file(self, speaker: str) -> Path:
        if not (file := self.voice_file(speaker)).exists():
            raise FarvoiceError(f"'{speaker}' is not enrolled in {self.path}")
        return file

    def read_voice(self, file: Path) -> Voice:
        enrolment: _Enrolment = records.load(file, _Enrolment)
        if enrolment.model != self.id:
            raise FarvoiceError(
                f"{file}: '{enrolment.voice.speaker}' was enrolled with another model; enrol them again"
            )
        return enrolment.voice

    def voices(self) -> list[Voice]:
        voices = []
        for file in (self.path / "speakers").glob("[0-9a-f]*.npz"):
            with contextlib.suppress(FileNotFoundError):  # removed by another process just now
                voices.append(self.read_voice(file))
        return sorted(voices, key=lambda voice: voice.speaker)

    def gallery(self, speakers: Sequence[str]) -> Gallery:
        """Reads the speakers as they are needed, so that memory does not grow with their number."""
        files = list(map(self.voice_file, speakers))
        sizes = [file.stat().st_size if file.exists() else 0 for file in files]
        return Gallery(self.model, speakers, sizes, lambda at: self.read_voice(files[at]), _JOB_BYTES)

    def write_voice(self, voice: Voice) -> None:
        (self.path / "speakers").mkdir(0o700, exist_ok=True)
        records.save(self.voice_file(voice.speaker), _Enrolment(self.id, voice), PRIVATE)

    def mark_in_use(self) -> None:
        (self.path / IN_USE).touch(PRIVATE)

    def delete_voice(self, speaker: str) -> None:
        file = self.enrolled_file(speaker)
        self.mark_in_use()
        file.unlink()

    def update(self, model: Model, thresholds: dict[str, Calibration]) -> None:
        """Keep a model that has learnt a site. Its id, and so its speakers, stay."""
        self.mark_in_use()
        if thresholds:
            records.save(self.path / _SITE, thresholds, PRIVATE)
        records.save(self.path / "model.npz", model, PRIVATE)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """One writer at a time. What a killed one left half written is voice data too, and is deleted."""
        with locked(self.path / ".lock"):
            for directory in (self.path, self.path / "speakers"):
                for leftover in list(directory.glob(f".*{TEMPORARY_SUFFIX}")):
                    leftover.unlink()
            yield
