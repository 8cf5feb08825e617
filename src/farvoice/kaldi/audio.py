"""Audio in and out. Samples are float32, frames x channels, with full scale at 1."""

import io
import os
import re
import shlex
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from farvoice.errors import FarvoiceError, naming
from farvoice.files import replacing
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.wavscp import open_entry

MAX_CHANNELS = 64
MAX_SECONDS = 4 * 3600  # of one utterance; a recording with segments may be longer
RATES = range(4_000, 384_001)
_CUT_SHORT = re.compile(
    r"lacks an end-of-stream|without an End-Of-Stream|Junk after the last page|SSND : \d+ \(should be"
)
_OVERSHOOT = 0.5  # seconds by which a segment may end past its recording, as in Kaldi
UNKNOWN_LENGTH = 0x7FFF0000  # programs that write WAV to a pipe claim this much or more, or 0


def _checked_stream(file: BinaryIO, name: str) -> BinaryIO:
    """Catch what libsndfile lets through, a truncated WAV or SPHERE, and mend a WAV that claims to be empty."""
    head, size = os.pread(file.fileno(), 1024, 0), os.fstat(file.fileno()).st_size
    if head.startswith(b"NIST_1A"):
        if b"shorten" in head:
            raise FarvoiceError(f"shorten-coded SPHERE; in wav.scp use: ID sph2pipe -f wav {shlex.quote(name)} |")
        fields = re.findall(rb"(?:sample_count|channel_count|sample_n_bytes) -i (\d{1,15})\s", head)
        if len(fields) == 3 and int(fields[0]) * int(fields[1]) * int(fields[2]) > size - 1024:
            raise FarvoiceError("truncated: the SPHERE header promises more samples than the file holds")
    offset = 12
    while (
        head.startswith(b"RIFF")
        and len(chunk := head[offset : offset + 8] if offset < 1000 else os.pread(file.fileno(), 8, offset)) == 8
    ):
        tag, length = struct.unpack("<4sI", chunk)
        offset += 8
        if tag == b"data" and length == 0 and size > offset:
            data = file.read()
            return io.BytesIO(data[: offset - 4] + b"\xff" * 4 + data[offset:])
        if tag == b"data" and size - offset < length < UNKNOWN_LENGTH:
            raise FarvoiceError(f"truncated: the header promises {length} bytes of audio, and {size - offset} follow")
        if tag in (b"data", b"\0\0\0\0"):
            break
        offset += length + length % 2
    return file


class Recording:
    """An open recording. Ask for stretches in order of their start, and each sample is decoded once."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        try:
            stream = _checked_stream(file, name)
            self._sound = soundfile.SoundFile(os.dup(file.fileno()) if stream is file else stream)
        except soundfile.LibsndfileError as error:
            raise FarvoiceError(f"cannot be read as audio: {error.error_string}") from None
        finally:
            file.close()
        self.rate, self.channels, self.frames = self._sound.samplerate, self._sound.channels, self._sound.frames
        self._format, self._subtype = self._sound.format, self._sound.subtype
        if (self._format != "WAV" and _CUT_SHORT.search(self._sound.extra_info)) or self.frames > 1 << 62:
            raise FarvoiceError("truncated, or written without its length; encode it again")
        if self.channels > MAX_CHANNELS:
            raise FarvoiceError(f"has {self.channels} channels; the limit is {MAX_CHANNELS}")
        if self.rate not in RATES:
            raise FarvoiceError(f"its sample rate of {self.rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")
        self._held = np.empty((0, self.channels), np.float32)  # the samples just before the file's position
        self._position = 0

    def span(self, start: float = 0, end: float = -1) -> range:
        """The samples of a segment given in seconds."""
        length = self.frames / self.rate
        if end > length + _OVERSHOOT or (start > 0 and start >= length):
            raise FarvoiceError(f"the segment from {start:g} to {end:g} s is past the end, at {length:g} s")
        span = range(round(start * self.rate), self.frames if end < 0 else min(self.frames, round(end * self.rate)))
        if len(span) > MAX_SECONDS * self.rate:
            raise FarvoiceError(f"longer than the limit of {MAX_SECONDS // 3600} hours; cut it with a segments file")
        return span

    def read(self, span: range) -> np.ndarray:
        try:
            if span.start > self._position and self._format not in ("OGG", "MP3"):  # these seek inexactly
                self._position = self._sound.seek(span.start)
            while span.start > self._position and len(self._decode(min(span.start - self._position, 1 << 18))):
                pass
            held = self._held[len(self._held) - max(0, self._position - span.start) :]
            fresh = self._decode(max(0, span.stop - self._position))
        except soundfile.LibsndfileError as error:
            raise FarvoiceError(f"damaged or truncated: {error.error_string}") from None
        self._held = np.concatenate([held, fresh]) if len(held) else fresh
        samples = self._held[: len(span)]
        slack = self.rate // 4 if self._format == "MP3" else 0  # an MP3's length may be an estimate
        if len(samples) < len(span) - slack:
            raise FarvoiceError(f"truncated: {len(samples)} of {len(span)} samples are there")
        if self._subtype in ("FLOAT", "DOUBLE") and not (np.abs(samples) < 1e10).all():
            raise FarvoiceError("holds samples that are NaN, infinite or absurdly large")
        return samples

    def _decode(self, frames: int) -> np.ndarray:
        if self._subtype == "PCM_16":  # NumPy converts faster than libsndfile
            whole = np.empty((frames, self.channels), np.int16)
            samples = whole[: self._sound.buffer_read_into(whole, "int16")] * np.float32(2.0**-15)
        else:
            samples = self._sound.read(frames, "float32", always_2d=True)
        self._position += len(samples)
        return samples

    def close(self) -> None:
        self._sound.close()


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """A whole file and its rate. The name is only ever a name."""
    with open(path, "rb", buffering=0) as file, naming(path), closing(Recording(file, str(path))) as recording:
        return recording.read(recording.span()), recording.rate


def describe(utterance: Utterance) -> str:
    return f"utterance {utterance.id} ({utterance.tables['wav.scp']})"


def in_reading_order(utterances: Iterable[Utterance]) -> list[Utterance]:
    return sorted(utterances, key=lambda utterance: (utterance.recording, utterance.start, utterance.id))


def open_utterances(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Recording, range]]:
    """Each utterance in reading order, with its recording open and its span."""
    recording, current = None, None
    for utterance in in_reading_order(utterances):
        with naming(describe(utterance)):
            if recording is None or utterance.recording != current:
                entry, current = utterance.tables["wav.scp"], utterance.recording
                recording = Recording(open_entry(entry), entry)
            span = recording.span(utterance.start, utterance.end)
        yield utterance, recording, span


def read_utterances(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, np.ndarray, int]]:
    """Each utterance in reading order, with its samples and rate."""
    for utterance, recording, span in open_utterances(utterances):
        with naming(describe(utterance)):
            samples = recording.read(span)
        yield utterance, samples, recording.rate


def write_audio(path: Path, samples: np.ndarray, rate: int, subtype: str = "PCM_16") -> None:
    """A WAV file. Integer samples that would clip are turned down, with one gain for all channels."""
    peak = float(np.abs(samples).max(initial=0))
    buffer = io.BytesIO()
    gain = 0.999 / peak if peak > 0.999 and subtype != "FLOAT" else 1.0
    soundfile.write(buffer, samples * gain, rate, subtype, format="WAV")
    with replacing(path) as file:
        file.write(buffer.getbuffer())
