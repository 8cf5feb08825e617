"""Is it speech at all? An energy VAD finds the loudest part of anything, so decisions ask this too."""

import numpy as np
import scipy.fft

_BAND = 80, 2500  # Hz: where harmonics stand clear
_PITCH = 60, 420  # Hz
_PERIODIC = 0.45
_LEAST_VOICED = 4  # frames of 20 ms
_LEAST_SWING = 5.0  # dB between loud and quiet frames
_MOST_SECONDS = 60  # looked at


def periodicity(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """For frames of 50 ms, 20 ms apart: how evenly spaced the spectrum's peaks are (about 0 to 1), and the level in dB.

    The spectral envelope is divided out first, so that neither rumble nor a single tone looks periodic.
    """
    size = rate // 20
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: rate // 50] * np.hanning(size).astype(
        np.float32
    )
    low, high = (hertz // 10 for hertz in _BAND)  # bins are 10 Hz wide
    power = np.abs(scipy.fft.rfft(frames, 2 * size)[:, low:high]) ** 2
    logs = np.log(power + 1e-5 * power.max(1, keepdims=True) + 1e-20)
    near = np.abs(np.subtract.outer(*[np.arange(logs.shape[1])] * 2)) <= 20
    ripple = logs - logs @ (near / near.sum(0)).astype(np.float32)
    periods = np.geomspace(1 / _PITCH[1], 1 / _PITCH[0], 200)
    comb = np.cos(2 * np.pi * np.outer(10 * np.arange(low, low + logs.shape[1]), periods)).astype(np.float32)
    strength = (ripple @ comb).max(1) / (np.linalg.norm(ripple, axis=1) * np.sqrt(logs.shape[1] / 2) + 1e-6)
    return strength, 10 * np.log10(power.sum(1) + 1e-12)


def sounds_like_speech(samples: np.ndarray, rate: int) -> bool:
    """Speech has voiced stretches, and its level swings. Noise lacks the first, and hum the second."""
    voiced, levels = 0, []
    for first in range(0, len(samples) - rate // 20 + 1, _MOST_SECONDS * rate):
        strength, level = periodicity(samples[first : first + _MOST_SECONDS * rate], rate)
        periodic = strength > _PERIODIC
        voiced += int((periodic[1:] & periodic[:-1]).sum())
        levels.append(level)
        quiet, loud = np.percentile(np.concatenate(levels), [5, 95])
        if voiced >= _LEAST_VOICED and loud - quiet >= _LEAST_SWING:
            return True
    return False
