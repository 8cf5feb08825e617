"""Model directories.

model.json        the header below
model.npz         the front end and the background models; it never changes
calibration.npz   thresholds, where there was impostor speech to set them
site.npz          all that `farvoice calibrate` has learnt
speakers/*.npz    one file for each speaker
index.npz         a copy of many speakers in one file, for speed
"""

import contextlib
import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator, Sequence, Set
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from farvoice import __version__, records
from farvoice.errors import DamagedModelError, FarvoiceError, UnknownSpeakerError
from farvoice.files import TEMPORARY_SUFFIX, locked, replacing
from farvoice.scoring.calibration import Calibration
from farvoice.store import migration
from farvoice.store.speakers import PRIVATE, Mark, SpeakerFiles, name_key
from farvoice.store.voice_index import FEW, KnownVoices, VoiceIndex
from farvoice.systems.base import Voice
from farvoice.systems.gallery import Gallery
from farvoice.systems.model import Model, Site
from farvoice.systems.site_thresholds import SiteThresholds

FORMAT = 2
HEADER, MODEL, CALIBRATION, _SITE = "model.json", "model.npz", "calibration.npz", "site.npz"
_INDEX, _LOCK = "index.npz", ".lock"
IN_USE = "in-use"  # there once someone has enrolled, removed or calibrated: the recipe then leaves the directory alone
_JOB_BYTES = 64 << 20  # of speakers' models that a job keeps between batches; it reads the rest again
_CLOCK_STEP = 5 * 10**9  # nanoseconds: more than any file system rounds its times by


@dataclass(frozen=True)
class Header:
    systems: list[str]  # the names of the scores that the model gives; live use takes the first
    id: str  # ties speakers to this model
    thresholds: bool = False  # whether calibration.npz belongs to the directory
    calibrated: bool = False  # whether site.npz does
    revision: str = ""  # random, and new after every change, so that a running recogniser notices it
    format: int = FORMAT

    @classmethod
    def read(cls, directory: Path) -> "Header":
        if not (directory / HEADER).is_file():
            error = DamagedModelError if (directory / MODEL).exists() else FarvoiceError
            raise error(f"{directory}: not a model directory (it has no {HEADER})")
        try:
            found = json.loads((directory / HEADER).read_bytes())
            if found["format"] not in (1, FORMAT):
                raise FarvoiceError(f"{directory}: has format {found['format']}; this farvoice reads 1 to {FORMAT}")
            if found["format"] == 1:
                found = migration.upgrade_header(found, directory)
            if not isinstance(found["systems"], list) or not found["systems"]:
                raise ValueError
            return cls(**{field.name: found[field.name] for field in fields(cls)})
        except (ValueError, LookupError, TypeError):
            raise DamagedModelError(f"{directory / HEADER}: damaged") from None

    def write(self, directory: Path) -> None:
        with replacing(directory / HEADER, PRIVATE) as file:
            file.write(
                json.dumps(asdict(self) | {"format": FORMAT, "farvoice": __version__}, indent=1).encode() + b"\n"
            )


@dataclass(frozen=True)
class _Calibrated:
    site: Site
    thresholds: dict[str, Calibration]  # by system, for every speaker
    by_speaker: SiteThresholds | None = None


def _load(file: Path, kind: Any, upgrade: records.Upgrade = migration.upgrade) -> Any:
    try:
        return records.load(file, kind, upgrade)
    except FileNotFoundError:
        raise DamagedModelError(f"{file}: is missing, so the model is damaged; restore it from a copy") from None
    except records.DamagedRecordError as error:
        raise DamagedModelError(str(error)) from None


def read_calibration(file: Path) -> dict[str, Calibration]:
    """By system."""
    return _load(file, dict[str, Calibration])


class ModelDir:
    """The directory as it was when this object was made. Its larger files are read when they are first needed."""

    def __init__(self, path: Path) -> None:
        self.path, self.header = path, Header.read(path)
        self.speakers = SpeakerFiles(path / "speakers", self.header.id)
        self.index = VoiceIndex(path / _INDEX, self.header.id)
        self._read_before: KnownVoices = {}
        self._indexed: Set[Mark] = set()  # the files that were known when the index was last read or written

    @classmethod
    def create(cls, path: Path, model: Model, thresholds: dict[str, Calibration] | None = None) -> None:
        """Write a model with nobody enrolled into the directory `path`."""
        records.save(path / MODEL, model, PRIVATE)
        if thresholds:
            records.save(path / CALIBRATION, thresholds, PRIVATE)
        (path / "speakers").mkdir(0o700, exist_ok=True)
        with (path / MODEL).open("rb") as file:
            model_id = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        Header(model.system.names, model_id, bool(thresholds)).write(path)

    @property
    def names(self) -> list[str]:
        return self.header.systems

    def reopened(self) -> "ModelDir":
        """The directory as it is now. Files that have not changed are not read again."""
        fresh = ModelDir(self.path)
        if fresh.header.id == self.header.id:
            fresh._read_before, fresh._indexed = self._read_before, self._indexed
        if "trained" in vars(self) and (fresh.header.id, fresh._mark(MODEL)) == (self.header.id, self._trained_mark):
            vars(fresh).update(trained=self.trained, _trained_mark=self._trained_mark)
        return fresh

    def _mark(self, name: str) -> tuple[int, ...]:
        try:
            status = (self.path / name).stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def state(self) -> object:
        """Differs after any change. The revision shows our own; times show those by hand, or by a killed writer."""
        return Header.read(self.path), [self._mark(name) for name in (MODEL, CALIBRATION, _SITE, "speakers")]

    @cached_property
    def trained(self) -> Model:
        """The model without what `farvoice calibrate` has learnt."""
        self._trained_mark = self._mark(MODEL)
        model: Model = _load(self.path / MODEL, Model)
        if not all(name in model.system.names for name in self.names):
            raise DamagedModelError(f"{self.path}: {HEADER} and {MODEL} are of different systems")
        return model

    @cached_property
    def _calibrated(self) -> _Calibrated:
        if not self.header.calibrated:
            return _Calibrated(Site(), {})
        return _load(self.path / _SITE, _Calibrated, migration.upgrade_site)

    @cached_property
    def model(self) -> Model:
        return self.trained.at_site(self._calibrated.site) if self.header.calibrated else self.trained

    @cached_property
    def trained_calibration(self) -> Calibration | None:
        """Of the first system, without the thresholds of `farvoice calibrate`."""
        return read_calibration(self.path / CALIBRATION).get(self.names[0]) if self.header.thresholds else None

    @cached_property
    def calibration(self) -> Calibration | None:
        """Of the first system. Speech from the site can make thresholds stricter, but never laxer."""
        trained, site = self.trained_calibration, self._calibrated.thresholds.get(self.names[0])
        return trained.at_least(site) if trained and site else trained or site

    @property
    def site_thresholds(self) -> SiteThresholds | None:
        return self._calibrated.by_speaker

    def files_of(self, speaker: str) -> list[Path]:
        """The files that hold a speaker's voice: none if they are not enrolled."""
        if self.header.format == FORMAT:
            return [file] if (file := self.speakers.file(speaker)).exists() else []
        return [file for file in self.speakers.files() if name_key(self.speakers.owner(file)) == name_key(speaker)]

    def enrolled_files(self, speaker: str) -> list[Path]:
        if not (files := self.files_of(speaker)):
            raise UnknownSpeakerError(f"'{speaker}' is not enrolled in {self.path}")
        return files

    def voices_of(self, speaker: str) -> list[Voice]:
        try:
            return [voice for file in self.enrolled_files(speaker) for voice in self.speakers.read(file)]
        except FileNotFoundError:  # another process has just removed them, or changed the directory's format
            return self.reopened().voices_of(speaker)

    def voices(self) -> tuple[list[Voice], list[DamagedModelError]]:
        """Everyone's, in order of name; and what is wrong with each file that cannot be used."""
        if not (known := self._read_before):
            self._indexed = (known := self.index.read()).keys()
        settled = time.time_ns() - _CLOCK_STEP  # a file that is newer could change and still keep its mark
        voices, damaged, kept = [], [], KnownVoices()
        for mark in self.speakers.marks():
            try:
                voices += (found := known.get(mark) or self.speakers.read(self.speakers.folder / mark[0]))
            except FileNotFoundError:  # removed by another process just now
                continue
            except DamagedModelError as error:
                damaged.append(error)
                continue
            if mark[3] < settled:
                kept[mark] = found
        self._read_before = kept
        if len(kept) > len(self._indexed) + FEW or not self._indexed <= kept.keys():
            self._renew_index(kept)
        return sorted(voices, key=lambda voice: voice.speaker), damaged

    def _renew_index(self, known: KnownVoices) -> None:
        """Never in a directory that the recipe may replace, or that is another user's, read-only or being changed."""
        self._indexed = known.keys()
        with contextlib.suppress(OSError, FarvoiceError):
            if self.header.format == FORMAT and (self.path / IN_USE).stat().st_uid == os.geteuid():
                with locked(self.path / _LOCK, "busy"):  # someone may have been removed just before
                    self.index.write({mark: known[mark] for mark in self.speakers.marks() if mark in known})

    def write_voice(self, voice: Voice) -> None:
        """Call it within `changing`. Nothing is kept of a voice that it replaces."""
        if (file := self.speakers.file(voice.speaker)).exists():
            self.index.forget(file)
        self.speakers.write(voice)

    def remove_voice(self, speaker: str) -> None:
        """Call it within `changing`."""
        self.index.forget(file := self.speakers.file(speaker))
        file.unlink()

    def gallery(self, speakers: Sequence[str]) -> Gallery:
        """Reads the speakers as they are needed, so that memory does not grow with their number."""
        files = [next(iter(self.files_of(speaker)), None) for speaker in speakers]
        sizes = [file.stat().st_size if file else 0 for file in files]

        @lru_cache(None if sum(sizes) <= _JOB_BYTES // 2 else 0)  # a trial list asks for each speaker many times
        def read(at: int) -> Voice:
            return self.speakers.read(files[at] or Path())[0]

        return Gallery(self.model, speakers, sizes, read, _JOB_BYTES)

    def write_site(self, site: Site, thresholds: SiteThresholds | None) -> None:
        """Call it within `changing`. Without new thresholds, those of an earlier calibration stay."""
        learnt = replace(self._calibrated, site=site)
        if thresholds:
            for_anyone = {} if self.trained_calibration else {self.names[0]: thresholds.for_anyone()}
            learnt = _Calibrated(site, for_anyone, thresholds)
        records.save(self.path / _SITE, learnt, PRIVATE)
        self.header = replace(self.header, calibrated=True)

    def forget_site(self) -> None:
        """Call it within `changing`."""
        self.header = replace(self.header, calibrated=False)
        self.header.write(self.path)
        (self.path / _SITE).unlink(missing_ok=True)

    @contextlib.contextmanager
    def locked(self) -> Iterator["ModelDir"]:
        """Gives the directory as it is now, and keeps other writers out."""
        with locked(self.path / _LOCK):
            yield self.reopened()

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Surrounds every change, within `locked`. It brings a directory of an earlier format to the present one."""
        for directory in (self.path, self.speakers.folder):
            for leftover in list(directory.glob(f".*{TEMPORARY_SUFFIX}")):  # voice data too, from a killed writer
                leftover.unlink()
        (self.path / IN_USE).touch(PRIVATE)
        if self.header.format != FORMAT:
            self.speakers.rename_all()
            self.header = replace(self.header, format=FORMAT)
            self.header.write(self.path)
        yield
        replace(self.header, revision=secrets.token_hex(8)).write(self.path)
