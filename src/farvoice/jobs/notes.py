"""What a step skipped or changed. Each output keeps its own notes, and the report gathers them."""

from collections.abc import Iterable
from pathlib import Path

from farvoice.files import read_lines, write_lines

Note = tuple[str, str]  # what happened, and to which utterance, speaker or file
UPSAMPLED = "upsampled to"


def write_notes(directory: Path, notes: Iterable[Note]) -> None:
    if lines := sorted({f"{what}\t{' '.join(item.split())}" for what, item in notes}):
        write_lines(directory / "notes.tsv", lines)


def read_notes(directory: Path) -> list[Note]:
    path = directory / "notes.tsv"
    return [line.partition("\t")[::2] for _, line in read_lines(path)] if path.exists() else []
