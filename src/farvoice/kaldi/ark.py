"""Kaldi's matrices and vectors. This is the only module that imports kaldiio.

kaldiio unpickles some entries and believes any size in a header, so each header is checked here first.
"""

import math
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from kaldiio import matio

from farvoice.errors import FarvoiceError, naming
from farvoice.files import replacing

# Type token: where its dimensions are, and the bytes in one element.
_LAYOUTS = {
    b"FM": ("<xixi", 4),
    b"DM": ("<xixi", 8),
    b"FV": ("<xi", 4),
    b"DV": ("<xi", 8),
    b"CM": ("<8xii", 1),
    b"CM2": ("<8xii", 2),
    b"CM3": ("<8xii", 1),
}
_ROW_OVERSHOOT = 2  # rows by which a range may end past its matrix, as in Kaldi, because segment times are rounded


def _read_text_array(file: BinaryIO) -> np.ndarray:
    """`[ 1 2 ]` is a vector; a matrix has a line break after the bracket."""
    start, lines = file.tell(), [file.readline()]
    while lines[-1] and b"]" not in lines[-1]:
        lines.append(file.readline())
    text = b"".join(lines)
    file.seek(start + text.index(b"]") + 1)
    inside = text[text.index(b"[") + 1 : text.index(b"]")]
    rows = np.array([row.split() for row in inside.splitlines() if row.strip()], dtype=float)
    return rows if b"\n" in inside else rows.ravel()


def read_array(file: BinaryIO, size: int) -> np.ndarray:
    """The matrix or vector at the position of `file`, which is `size` bytes long."""
    start = file.tell()
    head = file.read(32)
    file.seek(start)
    token, _, fields = head[2:].partition(b" ")
    try:
        if head.lstrip().startswith(b"["):
            array = _read_text_array(file)
        elif head.startswith(b"\0B") and token in _LAYOUTS:
            layout, width = _LAYOUTS[token]
            shape = struct.unpack_from(layout, fields)
            left = size - start - len(token) - 3 - struct.calcsize(layout)
            if min(shape) < 0 or math.prod(shape) * width > left or max(shape) > max(size, 1 << 16):
                raise FarvoiceError(f"truncated or damaged: the header claims {shape}, which the file cannot hold")
            if token.startswith(b"C"):
                array = matio.read_matrix_or_vector(file)
            else:  # kaldiio's is read-only, and takes as long again
                file.seek(size - left)
                file.readinto(array := np.empty(shape, f"<f{width}"))  # type: ignore[attr-defined]
        else:
            raise FarvoiceError(f"not a Kaldi matrix or vector (it starts with {head[:4]!r}); nothing else is loaded")
    except (AssertionError, ValueError, struct.error):
        raise FarvoiceError("a matrix or vector is damaged or truncated") from None
    if not np.isfinite(array).all():
        raise FarvoiceError("holds NaN or infinity")
    return array


def write_array(file: BinaryIO, array: np.ndarray) -> int:
    """Returns the number of bytes. An empty matrix loses its columns, since Kaldi refuses any other kind."""
    return matio.write_array(file, array if array.size else np.empty((0,) * array.ndim, array.dtype))


def split_location(location: str) -> tuple[str, int, str]:
    """The file, the offset and the range of a script file's value, such as `a.ark:17[0:99,0:12]`."""
    if location.endswith("|"):
        raise FarvoiceError(f"'{location}': commands are not read from script files; use copy-feats first")
    name, colon, offset = location.rpartition(":")
    if colon and offset.isdecimal() and len(offset) <= 18:  # the usual form, for which the pattern is slow
        return name, int(offset), ""
    match = re.fullmatch(r"(.*?)(?::(\d{1,18}))?(\[[^][]*\])?", location, re.DOTALL)
    assert match
    return match[1], int(match[2] or 0), match[3] or ""


def _select(array: np.ndarray, ranges: str) -> np.ndarray:
    """Kaldi's `[rows]` or `[rows,columns]`. Each is `first:last`, with both included, or `:` for all."""
    parts, chosen = ranges[1:-1].split(","), []
    for part, size, overshoot in zip(parts, array.shape, (_ROW_OVERSHOOT, 0), strict=False):
        if part == ":":
            chosen.append(slice(None))
        elif ends := re.fullmatch(r"(\d{1,18}):(\d{1,18})", part):
            first, last = int(ends[1]), int(ends[2])
            if first < size and first <= last < size + overshoot:
                chosen.append(slice(first, last + 1))
    if len(chosen) < len(parts):
        raise FarvoiceError(f"{ranges} is not a range within the shape {array.shape}")
    return np.ascontiguousarray(array[tuple(chosen)])


class ArkReader:
    """Reads the values of script files, and keeps the last few archives open."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[BinaryIO, int]] = {}

    def __call__(self, location: str) -> np.ndarray:
        name, offset, ranges = split_location(location)
        if name not in self._open:
            if len(self._open) > 32:
                self._open.pop(next(iter(self._open)))[0].close()
            self._open[name] = open(name, "rb"), os.path.getsize(name)  # noqa: SIM115
        file, size = self._open[name]
        with naming(location):
            file.seek(offset)
            array = read_array(file, size)
            return _select(array, ranges) if ranges else array

    def __del__(self) -> None:
        for file, _ in self._open.values():
            file.close()


class ArkWriter:
    def __init__(self, file: BinaryIO, final: Path) -> None:
        self._file, self._final, self._size = file, str(final), 0

    def __call__(self, key: str, array: np.ndarray) -> str:
        """Append an entry, and return its value for a script file."""
        offset = self._size + self._file.write(key.encode() + b" ")
        self._size = offset + write_array(self._file, array)
        return f"{self._final}:{offset}"


@contextmanager
def writing_ark(path: Path, final_directory: Path) -> Iterator[ArkWriter]:
    """Write an archive at `path`, to be read after it has moved to `final_directory`."""
    with replacing(path) as file:
        yield ArkWriter(file, final_directory / path.name)
