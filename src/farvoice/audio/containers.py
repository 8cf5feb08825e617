"""Opening a file of audio, and catching what libsndfile lets through. Samples are float32, frames x channels."""

import io
import os
import re
import shlex
import struct
import tempfile
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import soundfile

from farvoice.audio import mp3
from farvoice.audio.sequential import Sequential
from farvoice.errors import AudioError

UNKNOWN_LENGTH = 0x7FFF0000  # programs that write WAV to a pipe claim this much or more, or 0
_CUT_SHORT = re.compile(
    r"lacks an end-of-stream|without an End-Of-Stream|Junk after the last page"
    r"|(SSND|riff|Riff size|Data Size) *: (?P<claimed>\d+) \(should be (?P<found>\d+)"
)
_NO_LENGTH = 1 << 62
_STEP = 1 << 18  # frames decoded at once
_TO_FLOAT = np.float32(2.0**-15)


def check_finite(samples: np.ndarray) -> None:
    if not float(np.abs(samples).max(initial=0)) < 1e10:
        raise AudioError("holds samples that are NaN, infinite or absurdly large")


@dataclass(slots=True)
class PlainWav:
    """16-bit PCM, which most corpora are. For a short file, opening libsndfile would cost more than its features."""

    file: BinaryIO
    offset: int
    rate: int
    channels: int
    frames: int

    def read(self, span: range) -> np.ndarray:
        whole = np.empty((len(span), self.channels), "<i2")
        self.file.seek(self.offset + 2 * self.channels * span.start)
        return whole[: self.file.readinto(whole) // (2 * self.channels)] * _TO_FLOAT  # type: ignore[attr-defined]

    def close(self) -> None:
        self.file.close()


class Decoded:
    """Any other format. Ask for stretches in order of their start, and each sample is decoded once."""

    def __init__(self, sound: Sequential) -> None:
        self.rate, self.channels, self.frames, self._sound = sound.samplerate, sound.channels, sound.frames, sound
        self._held = np.empty((0, self.channels), np.float32)  # the samples just before the file's position
        self._position = 0

    def read(self, span: range) -> np.ndarray:
        try:
            if span.start < self._position - len(self._held):
                self._position, self._held = self._sound.seek(0), self._held[:0]
            if span.start > self._position and self._sound.seeks_exactly():
                self._position = self._sound.seek(span.start)
            while span.start > self._position and len(self._decode(min(span.start - self._position, _STEP))):
                pass
            held = self._held[len(self._held) - max(0, self._position - span.start) :]
            fresh = self._decode(max(0, span.stop - self._position))
        except soundfile.LibsndfileError as error:
            raise AudioError(f"damaged or truncated: {error.error_string}") from None
        self._held = np.concatenate([held, fresh]) if len(held) else fresh
        if self._sound.subtype in ("FLOAT", "DOUBLE"):
            check_finite(fresh)
        return self._held[: len(span)]

    def _decode(self, frames: int) -> np.ndarray:
        samples = self._sound.read(frames, "float32", always_2d=True)
        self._position += len(samples)
        return samples

    def close(self) -> None:
        self._sound.close()


def _check_sphere(head: bytes, size: int, name: str) -> None:
    if b"shorten" in head:
        raise AudioError(f"shorten-coded SPHERE; in wav.scp use: ID sph2pipe -f wav {shlex.quote(name)} |")
    fields = re.findall(rb"(?:sample_count|channel_count|sample_n_bytes) -(?:i|s\d) (\d{1,15})\s", head)
    if len(fields) == 3 and int(fields[0]) * int(fields[1]) * int(fields[2]) > size - 1024:
        raise AudioError("truncated: the SPHERE header promises more samples than the file holds")


def _open_wav(file: BinaryIO, size: int) -> PlainWav | BinaryIO:
    """Refuses a truncated file, and mends one that claims to be empty. What is not plain is left to libsndfile."""
    offset, layout = 12, b""
    while file.seek(offset) and len(chunk := file.read(24)) >= 8 and any(chunk[:4]):
        offset, length = offset + 8, int.from_bytes(chunk[4:8], "little")
        if chunk.startswith(b"data"):
            if size - offset < length < UNKNOWN_LENGTH:
                raise AudioError(f"truncated: the header promises {length} bytes of audio, and {size - offset} follow")
            coding, channels, rate, block, bits = struct.unpack("<HHI4xHH", layout.ljust(16))
            if (coding, bits, block) == (1, 16, 2 * channels) and channels:
                return PlainWav(file, offset, rate, channels, min(length or size, size - offset) // block)
            if length == 0 and size > offset:
                file.seek(0)
                data = file.read()
                return io.BytesIO(data[: offset - 4] + b"\xff" * 4 + data[offset:])
            break
        layout = chunk[8:] if chunk.startswith(b"fmt ") else layout
        offset += length + length % 2
    return file


def open_container(file: BinaryIO, name: str) -> PlainWav | Decoded:
    """The result owns `file`."""
    head, size = file.read(1024), os.fstat(file.fileno()).st_size
    if head.startswith(b"NIST_1A"):
        _check_sphere(head, size, name)
    stream = _open_wav(file, size) if head.startswith(b"RIFF") else file
    if isinstance(stream, PlainWav):
        return stream
    with file:
        file.flush()  # or closing it would move the position that libsndfile shares
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        try:
            sound = Sequential(os.dup(file.fileno()) if stream is file else stream)
            if sound.format == "MP3" and not mp3.states_length(file):
                with tempfile.TemporaryFile() as spool:
                    mp3.decode_whole(os.pread(file.fileno(), size, 0), spool)
                    spool.seek(0)
                    sound = Sequential(
                        os.dup(spool.fileno()), "r", sound.samplerate, sound.channels, "FLOAT", format="RAW"
                    )
        except soundfile.LibsndfileError as error:
            raise AudioError(f"cannot be read as audio: {error.error_string}") from None
    remarks = () if sound.format == "WAV" else _CUT_SHORT.finditer(sound.extra_info)
    if sound.frames > _NO_LENGTH or any(not m["claimed"] or int(m["claimed"]) > int(m["found"]) for m in remarks):
        raise AudioError("truncated, or written without its length; encode it again")
    return Decoded(sound)
