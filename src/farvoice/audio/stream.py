"""Audio that arrives through a pipe, decoded as it arrives: raw PCM, WAV, or any compressed format."""

import io
import itertools
import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from farvoice.audio import containers, mp3, sndfile, wav
from farvoice.audio.encodings import ENCODINGS, to_samples, truncated
from farvoice.audio.files import Recording, check_limits, spooled
from farvoice.errors import AudioError, naming

_LABEL = "standard input"
_HEAD_BYTES = 4096  # enough to tell the format; an eighth of a second of raw audio at 16 kHz
_CHUNK_BYTES = 1 << 16
_ARECORD_LIMIT = 1 << 31  # bytes of WAV
# How other containers begin: MP3 with a tag, WebM, AMR, WMA, AVI, Flash video, WavPack, Monkey's Audio, MPEG video.
_SIGNATURE = re.compile(rb"ID3[\x02-\x04]|\x1aE\xdf\xa3|#!AMR|0&\xb2u|RIFF|FLV\x01|wvpk|MAC |\0\0\x01\xba")
# How a packet of MP3, AAC, AC-3 or a transport stream begins. Raw samples sometimes begin so too.
_PACKET_START = re.compile(rb"\xff[\xe2\xe3\xf0-\xfd]|\x0b\x77|\x56[\xe0-\xff]|G.{187}G", re.DOTALL)
_AAC_START = re.compile(rb"\xff[\xf1\xf9]")


class _Pipe:
    """A stream whose first bytes can be looked at, and still be read."""

    def __init__(self, source: io.BufferedReader) -> None:
        self.head = source.read(_HEAD_BYTES)
        self._unread, self._source = io.BytesIO(self.head), source
        self.position = 0

    def read_available(self, size: int) -> bytes:
        data = self._unread.read(size) or self._source.read1(size)
        self.position += len(data)
        return data

    def read(self, size: int) -> bytes:
        data = self._unread.read(size)
        data += self._source.read(size - len(data))
        self.position += len(data)
        return data

    def unread(self, data: bytes) -> None:
        self._unread = io.BytesIO(data + self._unread.read())
        self.position -= len(data)


def _compressed_start(head: bytes) -> int | None:
    """Where compressed audio begins in the first bytes of a stream; None if they are raw samples."""
    if _SIGNATURE.match(head) or containers.INDEXED.match(head) or sndfile.SIGNATURE.match(head):
        return 0
    # A broadcast may be joined in the middle of a packet. Taken for samples, compressed bytes are very loud noise.
    steps = np.abs(np.diff(to_samples(head, "s16le", 1)[:, 0]))
    if not _PACKET_START.match(head) and np.count_nonzero(steps > 0.5) <= len(steps) / 10:
        return None
    from farvoice.audio import ffmpeg  # PyAV is slow to load

    starts = [0, *(found.start() for found in _AAC_START.finditer(head))]  # FFmpeg finds the others' packets itself
    return next((start for start in starts[:4] if ffmpeg.recognises(head[start:])), None)


class AudioStream:
    """Iterate once for chunks of samples, frames x channels. `rate`, `channels` and `encoding` describe raw input."""

    def __init__(self, source: io.BufferedReader, rate: int, channels: int, encoding: str) -> None:
        if encoding not in ENCODINGS:
            raise AudioError(f"the encoding must be one of {', '.join(ENCODINGS)}, not {encoding!r}")
        self._pipe = _Pipe(source)
        self.rate, self.channels = rate, channels
        self.read_as_raw = ""  # the assumed format, if the stream did not state its own
        with naming(_LABEL):
            if wav.is_wav(self._pipe.head):
                self._chunks = self._open_wav()
            elif (start := _compressed_start(self._pipe.head)) is not None:
                self._pipe.read(start)
                self._chunks = self._open_compressed()
            else:
                self.read_as_raw = f"{encoding} at {rate} Hz with {channels} channel{'s' * (channels != 1)}"
                self._chunks = self._samples(wav.Layout(rate, channels, encoding), math.inf)
            check_limits(self.rate, self.channels)

    def __iter__(self) -> Iterator[np.ndarray]:
        with naming(_LABEL):
            yield from self._chunks

    def _samples(self, layout: wav.Layout, most_bytes: float) -> Generator[np.ndarray, None, int]:
        """Returns the number of bytes that it read."""
        partial_frame, count = b"", 0
        while count < most_bytes and (data := self._pipe.read_available(int(min(most_bytes - count, _CHUNK_BYTES)))):
            count, data = count + len(data), partial_frame + data
            partial_frame = data[len(data) - len(data) % layout.frame_bytes :]
            yield to_samples(data, layout.encoding, layout.channels)
        return count

    def _open_wav(self) -> Iterator[np.ndarray]:
        consumed = []

        def read(size: int) -> bytes:
            consumed.append(self._pipe.read(size))
            return consumed[-1]

        if (header := wav.read_header(read)) is None:
            raise AudioError("the WAV header is damaged or cut short")
        if header.layout is None:
            self._pipe.unread(b"".join(consumed))
            return self._open_compressed()
        self.rate, self.channels, _ = header.layout
        return self._wav_samples(header, header.layout)

    def _wav_samples(self, header: wav.WavHeader | None, layout: wav.Layout) -> Iterator[np.ndarray]:
        """Several files may follow each other, as `cat` sends them."""
        while header:
            if header.layout != layout:
                raise AudioError("another WAV file follows, with a different rate, encoding or number of channels")
            count = yield from self._samples(layout, header.length or math.inf)
            header.check_whole(count)
            if header.claimed_bytes == _ARECORD_LIMIT and abs(count - _ARECORD_LIMIT) < _CHUNK_BYTES:
                raise AudioError("the recorder stopped at its limit of 2 GiB of WAV; `arecord -t raw` has no limit")
            self._pipe.read(count % 2)  # chunks are padded to an even length
            header = wav.read_header(self._pipe.read)

    def _open_compressed(self) -> Iterator[np.ndarray]:
        from farvoice.audio import ffmpeg

        # An MP4 that is written live, in fragments, says so with an mvex box. Any other is a finished file.
        if containers.INDEXED.match(self._pipe.head) and b"mvex" not in self._pipe.head:
            recording = Recording(spooled(self._pipe), _LABEL)
            self.rate, self.channels = recording.rate, recording.channels
            return _seconds_of(recording)
        decoded = ffmpeg.decode(ffmpeg.Source(self._pipe.read_available), live=True)
        first, self.rate = next(decoded)
        self.channels = first.shape[1]
        return self._to_the_end(itertools.chain([first], (samples for samples, _ in decoded)))

    def _to_the_end(self, chunks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """On a pipe, FFmpeg disregards the length that an MP3 states."""
        yield from chunks
        offset = mp3.audio_offset(self._pipe.head)
        stated, found = mp3.stated_bytes(self._pipe.head[offset:]), self._pipe.position - offset
        if stated and found < stated:
            raise truncated(stated, found)


def _seconds_of(recording: Recording) -> Iterator[np.ndarray]:
    with closing(recording):
        for start in range(0, recording.frames, recording.rate):
            yield recording.read(range(start, min(start + recording.rate, recording.frames)))
