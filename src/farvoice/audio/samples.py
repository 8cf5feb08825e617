"""Audio as the API takes it: a file, standard input, bytes, or an array and its rate."""

import io
import itertools
import math
import numbers
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import IO, Any, BinaryIO

import numpy as np

from farvoice.audio.encodings import check_finite
from farvoice.audio.files import MAX_CHANNELS, RATES, Recording, open_file, spooled
from farvoice.errors import AudioError, naming

STANDARD_INPUT = "-"
# A path, "-", a file's bytes, a binary file object, or samples (frames, or frames x channels) and their rate.
Audio = str | os.PathLike[str] | bytes | IO[bytes] | tuple[np.ndarray, int]
Samples = tuple[np.ndarray, int]  # float32 (frames, channels), and the rate


@dataclass(frozen=True)
class Clip:
    """One piece of open audio. Its samples are float32, frames x channels, with full scale at 1."""

    label: str  # what messages call it
    rate: int
    channels: int
    frames: int
    _read_span: Callable[[range], np.ndarray]

    def read(self) -> np.ndarray:
        return next(self.blocks(math.inf))

    def blocks(self, seconds: float) -> Iterator[np.ndarray]:
        """All of it from the start, in the fewest blocks of equal length that are no longer than `seconds`."""
        count = max(1, math.ceil(self.frames / (seconds * self.rate)))
        for start, stop in itertools.pairwise(self.frames * n // count for n in range(count + 1)):
            with naming(self.label):
                block = self._read_span(range(start, stop))
            yield block


def label(audio: Audio) -> str:
    """What messages call the audio."""
    if isinstance(audio, str | os.PathLike):
        return "standard input" if audio == STANDARD_INPUT else os.fsdecode(audio)
    name = getattr(audio, "name", None)
    return name if isinstance(name, str) else "the samples" if isinstance(audio, tuple) else "the audio"


def standard_input(example: str = "") -> io.BufferedReader:
    if sys.stdin is None or sys.stdin.closed:
        raise AudioError("standard input is closed")
    if sys.stdin.isatty():
        raise AudioError("standard input is a terminal; pipe audio into it" + (example and f", as with: {example}"))
    return sys.stdin.buffer  # type: ignore[return-value]


def _checked_array(samples: Any, rate: Any) -> np.ndarray:
    """The samples as frames x channels, still of their own type."""
    if not isinstance(rate, numbers.Real) or rate not in RATES:
        raise AudioError(f"give (samples, rate), with a whole number from {RATES[0]} to {RATES[-1]} Hz as the rate")
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise AudioError(f"the samples are not an array: {error}") from None
    if array.dtype.kind not in "iuf" or (array.dtype.kind != "f" and array.dtype.itemsize > 4):
        raise AudioError(
            f"samples of type {array.dtype} have no known full scale; give floats from -1 to 1, or int16 or int32"
        )
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 1 <= array.shape[1] <= MAX_CHANNELS):
        raise AudioError(f"samples must be frames x channels, not {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def as_float(samples: Any, rate: Any) -> np.ndarray:
    """A caller's array as float32 frames x channels. Integers span their type's range, as they do in a WAV file."""
    array = _checked_array(samples, rate)
    if array.dtype.kind == "f":
        check_finite(array)
        return array.astype(np.float32)
    full_scale = 2 ** (8 * array.dtype.itemsize - 1)
    scaled = array.astype(np.float32) / np.float32(full_scale)
    return scaled - 1 if array.dtype.kind == "u" else scaled


def _array_clip(samples: Any, rate: Any) -> Clip:
    array = _checked_array(samples, rate)
    if array.dtype.kind in "iu" and array.dtype.itemsize == 4 and array.size:
        peak = max(int(array.max()), -int(array.min()))
        if 0 < peak <= 2**15:
            raise AudioError(f"the samples are {array.dtype} but hold 16-bit values; give them as int16")
    return Clip(
        "the samples", int(rate), array.shape[1], len(array), lambda span: as_float(array[span.start : span.stop], rate)
    )


def _open_bytes(audio: Audio) -> BinaryIO:
    if isinstance(audio, str | os.PathLike):
        return spooled(standard_input()) if audio == STANDARD_INPUT else open_file(audio)
    if isinstance(audio, bytes | bytearray | memoryview):
        return spooled(io.BytesIO(audio))
    if hasattr(audio, "read"):
        if isinstance(audio, io.IOBase) and (audio.closed or not audio.readable() or isinstance(audio, io.TextIOBase)):
            raise AudioError(f"{label(audio)}: a file object must be open for reading in binary mode")
        return spooled(audio)
    raise AudioError(
        f"audio must be a path, bytes, a binary file object or the pair (samples, rate), not {type(audio).__name__}"
    )


@contextmanager
def open_audio(audio: Audio) -> Iterator[Clip]:
    """Bad audio raises AudioError, and a file that cannot be opened raises OSError.

    Standard input and file objects are read from their position to their end, so they can be opened only once.
    """
    if isinstance(audio, tuple) and len(audio) == 2:
        yield _array_clip(*audio)
        return
    name = label(audio)
    file = _open_bytes(audio)
    with naming(name):
        recording = Recording(file, name)
    with closing(recording):
        with naming(name):
            frames = len(recording.span())
        yield Clip(name, recording.rate, recording.channels, frames, recording.read)


def load(audio: Audio) -> Samples:
    """All of the audio at once."""
    with open_audio(audio) as clip:
        return clip.read(), clip.rate
