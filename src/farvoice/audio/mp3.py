"""MP3s that do not state their length. libsndfile guesses it from the file's size, and silently stops there."""

import contextlib
import io
import os
import re
from typing import IO, Any, BinaryIO

import soundfile

from farvoice.audio.sequential import Sequential
from farvoice.errors import AudioError

_FRAME = 576


def states_length(file: BinaryIO) -> bool:
    """Is there a Xing or Info header, with a count of frames, after any ID3 tag?"""
    head = os.pread(file.fileno(), 10, 0)
    tag = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])) if head.startswith(b"ID3") else 0
    found = re.search(rb"(?:Xing|Info)\0\0\0(.)", os.pread(file.fileno(), 1024, tag), re.DOTALL)
    return bool(found and found[1][0] & 1)


class _SeemsLonger(io.BytesIO):
    """A file whose end, when sought, lies far past its data."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._size = len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return super().seek(offset + 64 * self._size if whence == os.SEEK_END else offset, whence)

    def readinto(self, buffer: Any) -> int:
        return len(buffer) if self.tell() > self._size else super().readinto(buffer)


def decode_whole(data: bytes, out: IO[bytes]) -> None:
    """Write float32 samples to the true end, by making the guess too high."""
    stream = _SeemsLonger(data)
    with Sequential(stream) as sound, contextlib.suppress(soundfile.LibsndfileError):  # also at padding after the end
        while len(samples := sound.read(_FRAME, "float32")):
            out.write(samples.data)
    if stream.read().strip(b"\0"):
        raise AudioError("damaged: the MP3 cannot be decoded to its end")
