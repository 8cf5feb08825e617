"""Audio as the API takes it: a file, or an array and its rate."""

import os
from pathlib import Path

import numpy as np

from farvoice.audio.files import MAX_CHANNELS, RATES, read_audio
from farvoice.errors import FarvoiceError

Audio = str | os.PathLike[str] | tuple[np.ndarray, int]  # samples are frames, or frames x channels
Samples = tuple[np.ndarray, int]  # float32 (frames, channels), and the rate


def load(audio: Audio) -> Samples:
    if not isinstance(audio, tuple):
        return read_audio(Path(audio))
    samples, rate = np.asarray(audio[0]), audio[1]
    if samples.dtype.kind == "i":
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.ndim not in (1, 2) or samples.dtype.kind != "f" or not np.isfinite(samples).all() or rate not in RATES:
        raise FarvoiceError(
            "audio must be a file, or finite samples (frames or frames x channels) and their rate in Hz"
        )
    if samples.ndim == 2 and not 1 <= samples.shape[1] <= MAX_CHANNELS:
        raise FarvoiceError(f"samples must be frames x channels, not {samples.shape}")
    return (samples[:, None] if samples.ndim == 1 else samples).astype(np.float32), int(rate)


def label(audio: Audio) -> str:
    return "the samples" if isinstance(audio, tuple) else os.fspath(audio)
