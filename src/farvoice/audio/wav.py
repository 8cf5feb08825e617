"""Uncompressed WAV, which most corpora are and which recorders write to pipes.

It is read here, not by a library, because the libraries take a truncated file for a whole one and misread arecord's
24 bits, and because opening a short file with either of them would cost more than computing its features.
"""

import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from farvoice.audio.encodings import ENCODINGS, to_samples, truncated

_EXTENSIBLE = 0xFFFE
# By format tag, bits in a sample, and bytes that a sample takes up.
_ENCODINGS = {
    (1, 8, 1): "u8",
    (1, 16, 2): "s16le",
    (1, 24, 3): "s24le",
    (1, 24, 4): "s24-32le",
    (1, 32, 4): "s32le",
    (3, 32, 4): "f32le",
    (3, 64, 8): "f64le",
    (6, 8, 1): "alaw",
    (7, 8, 1): "mulaw",
}
_NEAR_2_GIB, _NEAR_4_GIB = (range(size - (1 << 16), size + (1 << 16) + 1) for size in (1 << 31, 1 << 32))
_LONGEST_CHUNK = 1 << 26  # bytes of tags or pictures before the audio


class Layout(NamedTuple):
    rate: int
    channels: int
    encoding: str

    @property
    def frame_bytes(self) -> int:
        return ENCODINGS[self.encoding] * self.channels


class WavHeader(NamedTuple):
    layout: Layout | None  # None if the samples are compressed
    claimed_bytes: int

    @property
    def length(self) -> int | None:
        """In bytes. A program that cannot go back to write it claims 0, or about 2 or 4 GiB."""
        claimed = self.claimed_bytes
        return None if not claimed or claimed in _NEAR_2_GIB or claimed in _NEAR_4_GIB else claimed

    def check_whole(self, found_bytes: int) -> None:
        if self.length is not None and found_bytes < self.length:
            raise truncated(self.length, found_bytes)


def is_wav(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head[8:12] == b"WAVE"


def _layout(chunk: bytes) -> Layout | None:
    tag, channels, rate, block, bits, extended_tag = struct.unpack_from("<HHI4xHH8xH", chunk.ljust(26, b"\0"))
    if not channels or block % channels:
        return None
    encoding = _ENCODINGS.get((extended_tag if tag == _EXTENSIBLE else tag, bits, block // channels))
    return Layout(rate, channels, encoding) if encoding else None


def read_header(read: Callable[[int], bytes]) -> WavHeader | None:
    """Reads up to the first sample. None if there is no chunk of audio."""
    layout = None
    while len(start := read(8)) == 8:
        name, length = struct.unpack("<4sI", start)
        if name == b"data":
            return WavHeader(layout, length)
        length = 4 if name == b"RIFF" else length  # the other chunks are inside that one
        if length > _LONGEST_CHUNK or not any(name):
            break
        chunk = read(length + length % 2)
        layout = _layout(chunk) if name == b"fmt " else layout
    return None


@dataclass(slots=True)
class WavReader:
    file: BinaryIO
    offset: int
    layout: Layout
    rate: int
    channels: int
    frames: int

    def stated_seconds(self) -> float:
        return self.frames / self.rate

    def read(self, span: range) -> np.ndarray:
        width = self.layout.frame_bytes
        self.file.seek(self.offset + width * span.start)
        return to_samples(self.file.read(width * len(span)), self.layout.encoding, self.channels)

    def close(self) -> None:
        pass


def open_wav(file: BinaryIO) -> WavReader | None:
    """Refuses any truncated WAV file, and gives None for a whole one that needs a library."""
    file.seek(0)
    if (header := read_header(file.read)) is None:
        return None
    offset = file.tell()
    header.check_whole(found_bytes := os.fstat(file.fileno()).st_size - offset)
    if (layout := header.layout) is None:
        return None
    frames = (header.length or found_bytes) // layout.frame_bytes
    return WavReader(file, offset, layout, layout.rate, layout.channels, frames)
