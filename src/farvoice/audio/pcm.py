"""Audio that arrives through a pipe: raw PCM, or WAV whose header may not know its length."""

import io
import math
import struct
from collections.abc import Iterator

import numpy as np
import soundfile

from farvoice.audio.containers import UNKNOWN_LENGTH
from farvoice.audio.files import MAX_CHANNELS, RATES
from farvoice.errors import AudioError

ENCODINGS = {
    "s16le": "PCM_16",
    "s24le": "PCM_24",
    "s32le": "PCM_32",
    "f32le": "FLOAT",
    "f64le": "DOUBLE",
    "u8": "PCM_U8",
}
_WIDTHS = dict(zip(ENCODINGS.values(), (2, 3, 4, 4, 8, 1), strict=True))
_MOST_HEADER = 1 << 20


class PcmStream:
    """`rate`, `channels` and `encoding` describe raw input; a WAV header overrides them."""

    def __init__(self, source: io.BufferedReader, rate: int, channels: int, encoding: str) -> None:
        self._source, self._left = source, math.inf
        self.rate, self.channels, self._subtype = rate, channels, ENCODINGS[encoding]
        self._held = source.read(12)
        if self._held.startswith(b"RIFF"):
            self._read_header()
        elif self._held.startswith((b"fLaC", b"OggS", b"ID3", b"NIST_1A", b"FORM", b"RF64", b".snd")):
            raise AudioError("standard input is neither WAV nor raw PCM; decode it first, as with `sox FILE -t wav -`")
        if self.rate not in RATES or not 1 <= self.channels <= MAX_CHANNELS or self._subtype not in _WIDTHS:
            raise AudioError(
                f"cannot use {self.channels} channels of {self._subtype} at {self.rate} Hz; send 16-bit PCM"
            )

    def _read_header(self) -> None:
        header, self._held = self._held, b""
        while len(chunk := self._source.read(8)) == 8:
            tag, length = struct.unpack("<4sI", chunk)
            if tag == b"data":
                self._left = length if 0 < length < UNKNOWN_LENGTH else math.inf
                try:
                    found = soundfile.info(io.BytesIO(header + tag + bytes(4)))
                except soundfile.LibsndfileError:
                    break
                self.rate, self.channels, self._subtype = found.samplerate, found.channels, found.subtype
                return
            if len(header) + length > _MOST_HEADER:
                break
            header += chunk + self._source.read(length + length % 2)
        raise AudioError("standard input: the WAV header is damaged or cut short")

    def __iter__(self) -> Iterator[np.ndarray]:
        """(frames, channels), as soon as they arrive."""
        width = _WIDTHS[self._subtype] * self.channels
        layout = {"samplerate": self.rate, "channels": self.channels, "subtype": self._subtype, "endian": "LITTLE"}
        while data := self._source.read1(int(min(self._left, 1 << 16))):
            self._left -= len(data)
            data = self._held + data
            whole = len(data) - len(data) % width
            self._held = data[whole:]
            yield soundfile.read(io.BytesIO(data[:whole]), dtype="float32", always_2d=True, format="RAW", **layout)[0]
