"""Many speakers' voices in one file, so that a command need not open thousands.

The index is only a copy. A voice is taken from it only while the speaker's own file still has the same mark.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.store.speakers import PRIVATE, Mark
from farvoice.systems.base import Voice

FEW = 100  # so many speakers are quickly read from their own files
_LARGEST_FILE = 1 << 13  # bytes; a larger voice would gain little, and double the directory's size
KnownVoices = dict[Mark, list[Voice]]


@dataclass(frozen=True)
class _Table:
    model: str  # the id of the model that the voices were made for
    files: list[str]
    statuses: np.ndarray  # (files, 3): the rest of each file's mark
    speakers: list[str]
    arrays: dict[str, np.ndarray]  # each with a row for every file


def _layout(voice: Voice) -> list[tuple[str, tuple[int, ...], np.dtype]]:
    return [(name, array.shape, array.dtype) for name, array in voice.arrays.items()]


def _table_rows(known: KnownVoices) -> dict[Mark, Voice]:
    """The small voices that are alone in their files, have no notes, and have arrays like those of the first."""
    small = {
        mark: voices[0]
        for mark, voices in known.items()
        if mark[2] <= _LARGEST_FILE and len(voices) == 1 and not voices[0].notes
    }
    layout = _layout(next(iter(small.values()))) if small else None
    return {mark: voice for mark, voice in small.items() if _layout(voice) == layout}


@dataclass(frozen=True)
class VoiceIndex:
    """Change it only under the directory's lock."""

    path: Path
    model_id: str

    def read(self) -> KnownVoices:
        """Empty if there is no index that can be used."""
        try:
            table: _Table = records.load(self.path, _Table)
            arrays = (dict(zip(table.arrays, row, strict=True)) for row in zip(*table.arrays.values(), strict=True))
            marks = zip(table.files, *table.statuses.T.tolist(), strict=True)
            voices = ([Voice(*pair)] for pair in zip(table.speakers, arrays, strict=True))
            return dict(zip(marks, voices, strict=True)) if table.model == self.model_id else {}
        except (OSError, ValueError, TypeError, records.DamagedRecordError):
            return {}

    def write(self, known: KnownVoices) -> None:
        """The old one goes first, so that a full disk cannot keep a voice that should be forgotten."""
        self.path.unlink(missing_ok=True)
        if len(rows := _table_rows(known)) > FEW:
            voices = list(rows.values())
            arrays = {name: np.array([voice.arrays[name] for voice in voices]) for name in voices[0].arrays}
            files, statuses = [mark[0] for mark in rows], np.array([mark[1:] for mark in rows], np.uint64)
            with contextlib.suppress(OSError):
                table = _Table(self.model_id, files, statuses, [voice.speaker for voice in voices], arrays)
                records.save(self.path, table, PRIVATE)

    def forget(self, file: Path) -> None:
        """Before a speaker's file is removed or replaced."""
        known = self.read()
        others = {mark: voices for mark, voices in known.items() if mark[0] != file.name}
        if len(others) < len(known) or not known:
            self.write(others)
