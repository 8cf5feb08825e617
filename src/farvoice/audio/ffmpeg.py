"""What phones, browsers and cameras write: MP3, AAC, Opus, AMR and the sound of video, through PyAV's FFmpeg.

FFmpeg is given bytes and never a name. It may use only the containers listed here, none of which is a playlist, and
no protocol at all, so nothing that a file says can make it open another file or a URL.
"""

import functools
import io
import itertools
import os
from collections.abc import Callable, Generator, Iterator
from typing import Any, BinaryIO

import av
import numpy as np

from farvoice.audio.encodings import check_finite
from farvoice.audio.sequential import SequentialReader
from farvoice.errors import AudioError

_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav,wv"
)
# These have no header. A tag, or the part of a packet at which a broadcast was joined, looks like a damaged packet.
_BARE_PACKETS = ("mp3", "aac", "ac3", "eac3", "loas")
_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none", "enable_drefs": "0"}
_LIVE_OPTIONS = {"analyzeduration": "200000"}  # microseconds read before the first samples are given
_SHORTFALL = 0.25  # seconds by which whole audio may fall short of its stated length, because codecs pad it
_FILE_CHUNK = 1 << 15  # frames
_MOST_KEPT = 1 << 23  # samples of a file that are kept in memory, which spares decoding it again


class Source:
    """Bytes for FFmpeg to read in order. Not knowing their number, it cannot guess a length from the bit rate."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.interruption: BaseException | None = None

    def read(self, size: int) -> bytes:
        try:
            return b"" if self.interruption else self._read(size)
        except (KeyboardInterrupt, SystemExit, OSError) as interruption:  # PyAV would print it, and carry on
            self.interruption = interruption
            return b""


class _FileSource(Source):
    """A file from its start, with a position of its own. Unless FFmpeg must find an index, its size is given as 0."""

    def __init__(self, file: BinaryIO, indexed: bool) -> None:
        super().__init__(self._next_bytes)
        self._descriptor, self._position = file.fileno(), 0
        self._size = os.fstat(self._descriptor).st_size
        self._stated_size = self._size if indexed else 0

    def _next_bytes(self, size: int) -> bytes:
        data = os.pread(self._descriptor, size, self._position) if 0 <= self._position < self._size else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        self._position = max(0, offset + (0, self._position, self._stated_size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position


def _open(source: Any, live: bool = False) -> Any:
    try:
        return av.open(
            source, "r", container_options=_OPTIONS | (_LIVE_OPTIONS if live else {}), metadata_errors="ignore"
        )
    except av.FFmpegError:
        raise AudioError("cannot be read as audio: it is in no known format, or is damaged or truncated") from None


def _sound_track(container: Any) -> Any:
    for track in container.streams.audio:
        if track.codec_context is not None:
            return track
    raise AudioError("its sound is in an unknown codec" if container.streams.audio else "has no sound track")


def _stated_seconds(container: Any, track: Any) -> float:
    """Of the track or else of the whole container; 0 if it is not stated."""
    if container.format.name in ("wav", "w64", "aiff", "au"):  # on a pipe, their headers hold a placeholder
        return 0.0
    return float(track.duration * track.time_base) if track.duration else (container.duration or 0) / av.time_base


def _pause(rate: int) -> Any:
    """One AMR frame of silence. Phones send comfort noise or nothing in pauses, and FFmpeg decodes neither."""
    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), "fltp", "mono")
    frame.sample_rate = rate
    return frame


def _frames(container: Any) -> Iterator[Any]:
    """The decoded frames of the first sound track. Damage is an error, and so is an end before the stated one."""
    track = _sound_track(container)
    stated, reached = _stated_seconds(container, track), 0.0
    skipped = 0
    for count, packet in enumerate(container.demux(track) if track.duration or not stated else container.demux()):
        if packet.pts is not None:
            reached = max(reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is not track:
            continue
        if packet.is_corrupt and container.format.name != "wav":
            raise AudioError(f"damaged or truncated at {reached:.1f} s")
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if track.codec_context.name.startswith("amr"):
                yield _pause(track.codec_context.sample_rate)
                continue
            skipped += 1
            if container.format.name not in _BARE_PACKETS or skipped > 3 + count // 100:
                raise AudioError(f"damaged or truncated at {reached:.1f} s") from None
    if reached < stated - _SHORTFALL:
        raise AudioError(f"truncated: the header promises {stated:.1f} s, and {reached:.1f} s follow")


def _converted(frames: Iterator[Any], chunk_frames: int | None) -> Iterator[tuple[np.ndarray, int]]:
    """Recordings that were joined may change their rate or channels. All is converted to those of the first frame."""
    layout, rate = None, 0
    for _, alike in itertools.groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        first = next(alike)
        layout, rate = layout or first.layout, rate or first.sample_rate
        resampler = av.AudioResampler("flt", layout, rate, chunk_frames)
        for frame in itertools.chain([first], alike, [None]):
            for converted in resampler.resample(frame):
                check_finite(samples := converted.to_ndarray().reshape(converted.samples, -1))
                yield samples, rate
    if layout is None:
        raise AudioError("cannot be read as audio: it holds no samples, or is truncated")


def decode(source: Source, live: bool = False) -> Generator[tuple[np.ndarray, int], None, None]:
    """At least one chunk of samples, each with their rate. `live` chunks are given as soon as their bytes arrive."""
    try:
        with _open(source, live) as container:
            yield from _converted(_frames(container), None if live else _FILE_CHUNK)
    except av.FFmpegError as error:
        raise AudioError(f"damaged or truncated: {error.strerror}") from None
    finally:
        if source.interruption:
            raise source.interruption from None


def recognises(head: bytes) -> bool:
    """Are these first bytes of a stream compressed audio that has no header, such as MP3 or AAC?

    FFmpeg will guess a format for almost anything, so most of the bytes must be packets that decode.
    """
    decoded_bytes = decoded_packets = 0
    try:
        with _open(Source(io.BytesIO(head).read)) as container:
            if container.format.name == "mpegts":  # known by its evenly spaced marks, and may begin with video
                return True
            for packet in container.demux(_sound_track(container)):
                try:
                    if packet.decode():
                        decoded_bytes, decoded_packets = decoded_bytes + packet.size, decoded_packets + 1
                except av.FFmpegError:
                    continue
    except (AudioError, av.FFmpegError):
        return False
    return decoded_packets >= 3 and decoded_bytes > len(head) / 2


class FfmpegReader(SequentialReader):
    """Only decoding tells a file's exact length, so one that is too long to keep in memory is decoded twice."""

    def __init__(self, file: BinaryIO, indexed: bool) -> None:
        self._source = functools.partial(_FileSource, file, indexed)
        self._decoder = decode(self._source())
        first, rate = next(self._decoder)
        super().__init__(rate, first.shape[1])
        self._held, self._position = first, len(first)

    def stated_seconds(self) -> float:
        with _open(self._source()) as container:
            return _stated_seconds(container, _sound_track(container))

    @functools.cached_property
    def frames(self) -> int:
        kept = self.read(range(_MOST_KEPT // self.channels))
        if len(kept) < _MOST_KEPT // self.channels:
            return len(kept)
        frames = self._position + sum(len(samples) for samples, _ in self._decoder)
        self._rewind()
        self._held, self._position = np.empty((0, self.channels), np.float32), 0
        return frames

    def _decode(self, frames: int) -> np.ndarray:
        chunks = [self._held[:0]]
        while frames > 0 and (decoded := next(self._decoder, None)):
            chunks.append(decoded[0])
            frames -= len(decoded[0])
        return np.concatenate(chunks)

    def _rewind(self) -> None:
        self._decoder.close()
        self._decoder = decode(self._source())

    def close(self) -> None:
        self._decoder.close()
