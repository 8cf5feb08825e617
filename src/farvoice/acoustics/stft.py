"""Short-time spectra of several channels, at half overlap."""

import functools

import numpy as np


@functools.cache
def window(size: int, exponent: float) -> np.ndarray:
    return (np.hanning(size + 1)[:-1] ** exponent).astype(np.float32)


def stft(samples: np.ndarray, size: int, exponent: float = 0.5) -> np.ndarray:
    """(channels, frames, bins) of (samples, channels), under a Hann window raised to `exponent`."""
    import scipy.fft

    padded = np.zeros((samples.shape[1], len(samples) + size + size // 2), np.float32)
    padded[:, size // 2 : -size] = samples.T
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, -1)[:, :: size // 2]
    return scipy.fft.rfft(frames * window(size, exponent))


def istft(spectra: np.ndarray, samples: int) -> np.ndarray:
    """The inverse for one channel (frames, bins), at the default exponent."""
    import scipy.fft

    hop = spectra.shape[1] - 1
    frames = scipy.fft.irfft(spectra) * window(2 * hop, 0.5)
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:samples]


def energy(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2 + np.float32(1e-20)


def onsets(power: np.ndarray, memory: int = 4) -> np.ndarray:
    """Along the first axis: near 1 where the power rises far above its last few frames, 0 where it does not rise.

    At an onset the direct sound has arrived and its echoes have not.
    """
    recent = np.zeros_like(power)
    for lag in range(1, memory + 1):
        np.maximum(recent[lag:], power[:-lag], out=recent[lag:])
    weights = np.maximum(0, 1 - recent / power)
    weights[: memory + 1] = 0  # whatever sounds when the recording starts is no onset
    return weights
