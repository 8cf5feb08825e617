"""Decoys: sound from the same microphone, room and noise as some speech, but without its voice.

Speech at another speed is another voice. Resampling also moves the channel's band edges, colour and noise floor, so
each frequency is then given back the magnitudes that it had in the original.
"""

import numpy as np
import soxr

SPEEDS = (0.8, 1.25, 0.88, 1.14)  # the first two are the least like the original voice
_WINDOW_SECONDS = 0.032
_PAUSE_SECONDS, _PAUSE_SHARE = 0.1, 0.2


def _window(rate: int) -> np.ndarray:
    """Its square adds up to 1 at half overlap."""
    size = 2 * round(_WINDOW_SECONDS * rate / 2)
    return np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)


def _spectra(samples: np.ndarray, window: np.ndarray) -> np.ndarray:
    """(frames, bins) at half overlap."""
    size = len(window)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (size // 2, size)), size)[:: size // 2]
    return np.fft.rfft(frames * window, norm="forward")


def _samples(spectra: np.ndarray, window: np.ndarray, length: int) -> np.ndarray:
    """The inverse of `_spectra`."""
    frames, hop = np.fft.irfft(spectra, norm="forward") * window, len(window) // 2
    added = np.zeros((len(frames) + 1, hop), np.float32)
    added[:-1] += frames[:, :hop]
    added[1:] += frames[:, hop:]
    return added.ravel()[hop : hop + length]


def other_voice(samples: np.ndarray, rate: int, speed: float) -> np.ndarray:
    """Mono speech at another `speed`, in which each frequency's magnitudes are distributed as in the original."""
    window, resampled = _window(rate), soxr.resample(samples, rate * speed, rate, "MQ")
    spectra, original = _spectra(resampled, window), _spectra(samples, window)
    ranks = np.linspace(0, len(original) - 1, len(spectra)).round().astype(int)
    magnitudes = np.abs(spectra.T, order="C") + np.float32(1e-20)
    matched = np.empty_like(magnitudes)
    np.put_along_axis(matched, magnitudes.argsort(), np.sort(np.abs(original.T, order="C"))[:, ranks], 1)
    return _samples(spectra * (matched / magnitudes).T, window, len(resampled))


def pauses(samples: np.ndarray, rate: int) -> np.ndarray:
    """The quietest fifth of mono speech, joined. It holds the noise and the room's echoes."""
    size = round(_PAUSE_SECONDS * rate)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    quietest = np.square(blocks).sum(1).argsort(kind="stable")[: round(_PAUSE_SHARE * len(blocks))]
    return blocks[np.sort(quietest)].ravel()
