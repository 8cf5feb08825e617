"""Audio in and out. Samples are float32, frames x channels, with full scale at 1."""

import io
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from farvoice.audio.containers import open_container
from farvoice.errors import AudioError, naming
from farvoice.files import replacing

MAX_CHANNELS = 64
MAX_SECONDS = 4 * 3600  # of one utterance; a recording with segments may be longer
RATES = range(4_000, 384_001)
# Of the files in a folder that are taken for audio. A file's name never decides how it is decoded.
EXTENSIONS = frozenset(
    f".{extension}"
    for kind in (
        "wav wave flac ogg oga opus sph aif aiff aifc au caf w64 rf64 wv ape",
        "mp3 mp2 mpga m4a m4b aac ac3 amr awb 3ga wma weba mka dss",
        "mp4 m4v mov qta mkv webm 3gp 3gpp 3g2 avi wmv asf flv mpg mpeg ts mts m2ts ogv",
    )
    for extension in kind.split()
)
_OVERSHOOT = 0.5  # seconds by which a segment may end past its recording, as in Kaldi


def spooled(stream: Any) -> BinaryIO:
    """The rest of a stream, in a temporary file that can be read in any order."""
    spool = cast(BinaryIO, tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, spool)
    spool.seek(0)
    return spool


def open_file(path: str | os.PathLike[str], buffering: int = -1) -> BinaryIO:
    """The name is only ever a name. A named pipe, such as a shell's <(command), is read to its end first."""
    if "\0" in os.fsdecode(path):
        raise AudioError(f"{path!r}: a file's name cannot hold NUL")
    file = open(path, "rb", buffering)  # noqa: SIM115
    if file.seekable():
        return file
    with file:
        return spooled(file)


def check_limits(rate: int, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"has {channels} channels; the limit is {MAX_CHANNELS}")
    if rate not in RATES:
        raise AudioError(f"its sample rate of {rate} Hz is outside {RATES[0]} to {RATES[-1]} Hz")


def _check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise AudioError(f"longer than the limit of {MAX_SECONDS // 3600} hours; cut it with a segments file")


class Recording:
    """An open recording, within the limits. It is quickest to ask for stretches in order of their start."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        """It takes over `file`, and closes it."""
        self._file = file
        try:
            self._sound = open_container(file, name)
            self.rate, self.channels = self._sound.rate, self._sound.channels
            check_limits(self.rate, self.channels)
        except BaseException:
            file.close()
            raise

    def close(self) -> None:
        self._sound.close()
        self._file.close()

    @property
    def frames(self) -> int:
        return self._sound.frames

    def span(self, start: float = 0, end: float = -1) -> range:
        """The samples of a segment given in seconds."""
        if end < 0:
            _check_length(self._sound.stated_seconds() - start)  # before any time is spent on decoding
        frames = self.frames
        length = frames / self.rate
        if end > length + _OVERSHOOT or (start > 0 and start >= length):
            raise AudioError(f"the segment from {start:g} to {end:g} s is past the end, at {length:g} s")
        span = range(round(start * self.rate), frames if end < 0 else min(frames, round(end * self.rate)))
        _check_length(len(span) / self.rate)
        return span

    def read(self, span: range) -> np.ndarray:
        samples = self._sound.read(span)
        if len(samples) < len(span):
            raise AudioError(f"truncated: {len(samples)} of {len(span)} samples are there")
        return samples


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """A whole file and its rate."""
    with open_file(path) as file, naming(path), closing(Recording(file, str(path))) as recording:
        return recording.read(recording.span()), recording.rate


def write_audio(path: Path, samples: np.ndarray, rate: int, subtype: str = "PCM_16") -> None:
    """A WAV file. Integer samples that would clip are turned down, with one gain for all channels."""
    import soundfile

    peak = float(np.abs(samples).max(initial=0))
    buffer = io.BytesIO()
    gain = 0.999 / peak if peak > 0.999 and subtype != "FLOAT" else 1.0
    soundfile.write(buffer, samples * gain, rate, subtype, format="WAV")
    with replacing(path) as file:
        file.write(buffer.getbuffer())
