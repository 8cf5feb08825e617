"""NIST's RTTM files of who spoke when: `SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>`."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError, naming, some
from farvoice.files import parse_number, read_lines
from farvoice.names import canonical

_LAYOUT = "SPEAKER RECORDING CHANNEL START DURATION <NA> <NA> NAME <NA> <NA>"
# The lines of the format that are not turns.
_OTHER_TYPES = re.compile("SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P")


@dataclass(frozen=True)
class Turn:
    start: float  # seconds from the start of the recording
    end: float
    speaker: str  # in our answers, an enrolled name, or unknown-1, unknown-2 and so on
    area: str | None = None


def rttm_field(text: str) -> str:
    """Fields are separated by spaces, so a space within one is written as an underscore."""
    return re.sub(r"\s", "_", canonical(text))


def recording_name(file: str) -> str:
    """A file's name without its folder and extension, as RTTM files usually have it."""
    return os.fsencode(Path(file).stem).decode(errors="replace")


def speaker_fields(speakers: Iterable[str]) -> dict[str, str]:
    """Each name as a field. Should "Ann Lee" and "Ann_Lee" both occur, the first gets a further underscore."""
    fields: dict[str, str] = {}
    for speaker in sorted(set(speakers), key=lambda name: (rttm_field(name) != name, name)):
        field = rttm_field(speaker)
        while field in fields.values():
            field += "_"
        fields[speaker] = field
    return fields


def rttm_lines(recording: str, turns: Sequence[Turn]) -> list[str]:
    recording, fields = rttm_field(recording), speaker_fields(turn.speaker for turn in turns)
    return [
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.end - turn.start:.3f} <NA> <NA> {fields[turn.speaker]} <NA> <NA>"
        for turn in turns
    ]


def _parse_turn(fields: list[str]) -> Turn:
    after_name = all(re.fullmatch(r"<NA>|[-+.\de]+", field, re.IGNORECASE) for field in fields[8:])
    if fields[0].upper() != "SPEAKER" or not 8 <= len(fields) <= 10 or not after_name:
        raise FarvoiceError(f"expected {_LAYOUT}, with no space within a field")
    start, duration = parse_number(fields[3]), parse_number(fields[4])
    if min(start, duration) < 0:
        raise FarvoiceError("a turn's start and duration cannot be negative")
    return Turn(start, round(start + duration, 6), canonical(fields[7]))


def read_rttm(path: str | Path) -> dict[str, list[Turn]]:
    """Each recording's turns, in order of time. They may overlap."""
    recordings: dict[str, list[Turn]] = {}
    for number, line in read_lines(Path(path)):
        fields = line.split()
        if not line.startswith((";", "#")) and not _OTHER_TYPES.fullmatch(fields[0].upper()):
            with naming(f"{path}:{number}"):
                turn = _parse_turn(fields)
            recordings.setdefault(canonical(fields[1]), []).append(turn)
    return {key: sorted(turns, key=lambda turn: (turn.start, turn.end)) for key, turns in recordings.items()}


def turns_of_file(rttm: str | Path, file: str) -> list[Turn]:
    """Those of the RTTM's only recording, or else of the one that has the audio file's name."""
    recordings, name = read_rttm(rttm), rttm_field(recording_name(file))
    if len(recordings) > 1 and name not in recordings:
        raise FarvoiceError(f"{rttm}: has no recording '{name}'; it has {some(recordings)}")
    return recordings.get(name) or next(iter(recordings.values()), [])
