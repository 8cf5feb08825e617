"""Model directories.

    model.json        the format version, the systems that it gives, and an id of model.npz
    model.npz         front end and background models
    calibration.npz   thresholds, where there was impostor speech to set them
    speakers/*.npz    one file for each speaker, so that enrolling or removing one cannot harm another
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from farvoice import __version__, records
from farvoice.errors import FarvoiceError
from farvoice.files import write_text
from farvoice.scoring.calibration import Calibration
from farvoice.systems.base import Voice
from farvoice.systems.model import Model

FORMAT = 1
PRIVATE = 0o600


@dataclass(frozen=True)
class _Enrolment:
    model: str  # the id of the model that the voice was made for
    voice: Voice


def read_calibration(directory: Path) -> dict[str, Calibration]:
    """By system; empty where there was no impostor speech."""
    file = directory / "calibration.npz"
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
            self.id, self.names = str(fields["id"]), [str(name) for name in fields["systems"]]
        except (ValueError, KeyError, TypeError):
            raise FarvoiceError(f"{header}: damaged") from None

    @staticmethod
    def write_header(path: Path, model_id: str, systems: list[str]) -> None:
        fields = {"format": FORMAT, "farvoice": __version__, "systems": systems, "id": model_id}
        write_text(path / "model.json", json.dumps(fields, indent=1) + "\n")

    @classmethod
    def create(cls, path: Path, model: Model) -> None:
        records.save(path / "model.npz", model, PRIVATE)
        cls.write_header(path, hashlib.sha256((path / "model.npz").read_bytes()).hexdigest()[:24], model.system.names)

    @cached_property
    def model(self) -> Model:
        return records.load(self.path / "model.npz", Model)

    def voice_file(self, speaker: str) -> Path:
        """Named by a hash, so that any name is safe on any file system."""
        return self.path / "speakers" / f"{hashlib.sha256(speaker.encode('utf-8', 'surrogateescape')).hexdigest()[:32]}.npz"

    def voice_files(self) -> list[Path]:
        return sorted((self.path / "speakers").glob("[0-9a-f]*.npz"))

    def read_voice(self, file: Path) -> Voice:
        enrolment: _Enrolment = records.load(file, _Enrolment)
        if enrolment.model != self.id:
            raise FarvoiceError(f"{file}: '{enrolment.voice.speaker}' was enrolled with another model; enrol them again")
        return enrolment.voice

    def write_voice(self, voice: Voice) -> None:
        (self.path / "speakers").mkdir(0o700, exist_ok=True)
        records.save(self.voice_file(voice.speaker), _Enrolment(self.id, voice), PRIVATE)
