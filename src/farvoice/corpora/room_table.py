"""The table of test rooms."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.acoustics.rooms import Room, check_acoustics, place_at_random
from farvoice.errors import FarvoiceError, naming
from farvoice.files import parse_number
from farvoice.options import Options, option
from farvoice.tables import Row, read_table, refuse_repeats

_OPTIONAL = ("file", "rt60", "width", "depth", "height", "coefficient", "materials", "corners", "source", "mic")
_MAX_CORNERS = 100
_RESERVED = r"asis|mean|total|log|conditions|stamp\.json|.*-snr-?[\d.]+|\..*|.*[/\x00-\x1f].*"


@dataclass(frozen=True)
class RoomTableOptions(Options):
    """Test rooms."""

    test_rooms: Path | None = option(None, "a table of rooms that the test speech is played through")


@dataclass(frozen=True)
class ListedRoom:
    name: str
    size: np.ndarray | None
    rt60: float | None
    file: Path | None  # a measured response
    simulated: Room | None


def room_rng(seed: int, purpose: str, name: str) -> np.random.Generator:
    """By name, so that adding a room to the table changes no other."""
    return np.random.default_rng([seed, zlib.crc32(f"{purpose} {name}".encode())])


def _points(row: Row, column: str, dimensions: int) -> np.ndarray | None:
    if column not in row.cells:
        return None
    with naming(column):
        numbers = [parse_number(word) for word in row.cells[column].split()]
        if len(numbers) % dimensions:
            raise FarvoiceError(f"expected {dimensions} numbers for each point, separated by spaces")
    return np.reshape(numbers, (-1, dimensions))


def _shape(row: Row) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The size, and the corners of a floor plan. A corner that is given twice in a row counts once."""
    corners = _points(row, "corners", 2)
    if corners is None:
        sides = row.numbers("width", "depth", "height")
        return (np.array(sides) if sides else None), None
    corners = corners[(corners != np.roll(corners, -1, 0)).any(1)]
    if not 3 <= len(corners) <= _MAX_CORNERS or corners.min() < 0 or "height" not in row.cells:
        raise FarvoiceError(f"a floor plan needs a height, and 3 to {_MAX_CORNERS} corners with no negative coordinate")
    return np.array([*corners.max(0), row.number("height")]), corners


def _parse(row: Row, seed: int) -> ListedRoom:
    name, rt60 = row.cells["room"], row.number("rt60")
    if re.fullmatch(_RESERVED, name, re.IGNORECASE | re.DOTALL):
        raise FarvoiceError(f"a room cannot be called '{name}'")
    size, corners = _shape(row)
    check_acoustics(size, rt60)
    if "file" in row.cells:
        if not row.file("file").is_file():
            raise FarvoiceError(f"no such file: {row.file('file')}")
        return ListedRoom(name, size, rt60, row.file("file"), None)
    if size is None:
        raise FarvoiceError("give a file with a measured response, or a size to simulate")
    drawn = place_at_random(size, room_rng(seed, "test", name), corners)
    source, mics = _points(row, "source", 3), _points(row, "mic", 3)
    walls = row.number("coefficient"), rt60, row.cells.get("materials", "").lower().split()
    room = Room(size, drawn[0] if source is None else source[0], drawn[1] if mics is None else mics, *walls, corners)
    return ListedRoom(name, size, rt60, None, room)


def read_rooms(path: Path | None, seed: int) -> list[ListedRoom]:
    rows, rooms = read_table(path, ["room"], _OPTIONAL) if path else [], []
    refuse_repeats(rows, "room")
    for row in rows:
        with naming(row.place):
            rooms.append(_parse(row, seed))
    return rooms
