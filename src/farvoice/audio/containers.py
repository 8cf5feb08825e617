"""Choosing the reader for a file of audio by its first bytes, never by its name."""

import os
import re
from typing import BinaryIO, Protocol

import numpy as np

from farvoice.audio import wav
from farvoice.errors import AudioError

# MP4, QuickTime and CAF may keep the index of their packets after the packets themselves.
INDEXED = re.compile(rb"....(ftyp|moov|mdat|wide|free|skip)|caff", re.DOTALL)
_MATLAB = re.compile(rb"MATLAB \d|(\0{4}|\0\0\x03\xe8).{12}[\0-\x40]{4}[A-Za-z]\w*\0", re.DOTALL)


class Reader(Protocol):
    rate: int
    channels: int

    @property
    def frames(self) -> int: ...

    def stated_seconds(self) -> float:
        """The length as far as it is known without decoding; 0 if it is not."""

    def read(self, span: range) -> np.ndarray:
        """Float32, frames x channels."""

    def close(self) -> None:
        """Leaves the file open."""


def open_container(file: BinaryIO, name: str) -> Reader:
    head = os.pread(file.fileno(), 1024, 0)
    if wav.is_wav(head) and (plain := wav.open_wav(file)):
        return plain
    if not head:
        raise AudioError("cannot be read as audio: it is empty")
    if _MATLAB.match(head):
        raise AudioError("is a MATLAB file, in which any variable may be the audio; save it as WAV, with audiowrite")
    if head[4:8] != b"ftyp":  # libsndfile reads no MP4, and a command need not wait for it to load
        from farvoice.audio.sndfile import open_sndfile

        if sound := open_sndfile(file, head, name):
            return sound
    from farvoice.audio.ffmpeg import FfmpegReader  # PyAV is slow to load

    return FfmpegReader(file, indexed=bool(INDEXED.match(head)))
