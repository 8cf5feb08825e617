"""The folder speakers/ of a model directory. Each speaker has one file, so that no change can harm another."""

import hashlib
import os
import urllib.parse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.errors import DamagedModelError
from farvoice.names import canonical
from farvoice.store import migration
from farvoice.systems.base import Voice

PRIVATE = 0o600
Mark = tuple[str, int, int, int]  # a file's name, inode, size and time of change: another mark after any change
_NAME_CHARACTERS = 200  # of a file's name, which may have 255 on most file systems


@dataclass(frozen=True)
class _Enrolment:
    model: str  # the id of the model that the voices were made for
    voices: list[Voice]  # several only where format 1 held one name in two Unicode spellings; the best one counts


def name_key(speaker: str) -> str:
    """Names with the same key are one speaker. A space and `_` are the same, as they are in Kaldi's ids."""
    return "_".join(canonical(speaker).split())


@dataclass(frozen=True)
class SpeakerFiles:
    folder: Path
    model_id: str

    def file(self, speaker: str) -> Path:
        """A hash keeps any two names apart on any file system. The name follows, to show whose a damaged file is."""
        key = name_key(speaker).encode("utf-8", "surrogateescape")
        readable = urllib.parse.quote(key, safe="")[:_NAME_CHARACTERS]
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:16]}-{readable}.npz"

    def _names(self) -> list[str]:
        if not self.folder.is_dir():
            raise DamagedModelError(f"{self.folder}: is missing, so the model is damaged")
        return sorted(
            name for name in os.listdir(self.folder) if name[0] in "0123456789abcdef" and name.endswith(".npz")
        )

    def files(self) -> list[Path]:
        return [self.folder / name for name in self._names()]

    def marks(self) -> list[Mark]:
        """Of all the files."""
        names, marks, folder = self._names(), [], os.open(self.folder, os.O_RDONLY)
        try:
            for name in names:
                try:
                    status = os.stat(name, dir_fd=folder)
                except FileNotFoundError:  # removed by another process just now
                    continue
                marks.append((name, status.st_ino, status.st_size, status.st_ctime_ns))
        finally:
            os.close(folder)
        return marks

    @staticmethod
    def owner(file: Path) -> str:
        """Whose a file is, without loading it."""
        readable = file.stem.partition("-")[2]
        return urllib.parse.unquote(readable) or migration.name_in_damaged_file(file) or file.stem

    def damage(self, file: Path, cause: object = "damaged") -> DamagedModelError:
        advice = "enrol them again with --replace, or remove them"
        return DamagedModelError(f"the enrolment of '{self.owner(file)}' is {cause} ({file}); {advice}")

    def read(self, file: Path) -> list[Voice]:
        try:
            enrolment: _Enrolment = records.load(file, _Enrolment, migration.upgrade)
        except records.DamagedRecordError:
            raise self.damage(file) from None
        if enrolment.model != self.model_id:
            raise self.damage(file, "for another model")
        arrays = [array for voice in enrolment.voices for array in voice.arrays.values()]
        if not arrays or not all(array.dtype.kind in "fi" and np.isfinite(array).all() for array in arrays):
            raise self.damage(file)
        return [replace(voice, speaker=canonical(voice.speaker)) for voice in enrolment.voices]

    def write(self, *voices: Voice) -> None:
        """Of one speaker, in place of any that they had."""
        self.folder.mkdir(0o700, exist_ok=True)
        records.save(self.file(voices[0].speaker), _Enrolment(self.model_id, list(voices)), PRIVATE)

    def rename_all(self) -> None:
        """Give every file the name that `file` expects. A kill halfway loses no voice."""
        for file in self.files():
            if (target := self.file(self.owner(file))) == file or "-" in file.stem:
                continue
            if target.exists():  # the same name in another Unicode spelling
                self.write(*self.read(target), *self.read(file))
                file.unlink()
            else:
                file.rename(target)
