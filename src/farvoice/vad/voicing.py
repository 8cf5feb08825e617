"""Is it speech at all? An energy VAD finds the loudest part of anything, so decisions ask this too."""

import functools

import numpy as np

_BINS = slice(8, 160)  # of 10 Hz: the band where harmonics stand clear
_PERIODS = np.geomspace(1 / 420, 1 / 60, 200)  # seconds, 1% apart
_STEADY_FRAMES = 5  # of 20 ms, over which a pitch must hold
_GLIDE = 3  # periods by which it may move from frame to frame
_VOICED = 0.41  # noise reaches about 0.35, and a vowel 0.6
_LEAST_SWING = 5.5  # dB between loud and quiet frames
_BLOCK_SECONDS = 30


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Takes a log spectrum's envelope away; and a comb of unit length for each period."""
    bins = np.arange(_BINS.start, _BINS.stop)
    near = np.abs(np.subtract.outer(bins, bins)) <= 20
    combs = np.cos(2 * np.pi * np.outer(10 * bins, _PERIODS)) / np.sqrt(len(bins) / 2)
    return (np.eye(len(bins)) - near / near.sum(0)).astype(np.float32), combs.astype(np.float32)


def voicing(samples: np.ndarray, rate: int) -> tuple[float, np.ndarray]:
    """How evenly spaced the spectrum's peaks are along the best 120 ms track of pitch (about 0 to 1); and frames' dB.

    The spectral envelope is divided out first, so that neither rumble nor a single tone looks periodic.
    """
    size, (flatten, combs) = rate // 20, _tables()
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: rate // 50]
    frames = frames * np.hanning(size).astype(np.float32)
    power = np.abs(np.fft.rfft(frames, 2 * size, norm="ortho")[:, _BINS]) ** 2
    ripple = np.log(power + 1e-5 * power.max(1, keepdims=True) + 1e-20) @ flatten
    ripple -= ripple.mean(0)  # a machine's steady lines, and the room's own colouring
    tracks = fits = np.minimum(ripple @ combs / (np.linalg.norm(ripple, axis=1, keepdims=True) + 1), 0.65)
    for length in range(1, _STEADY_FRAMES):
        padded = np.pad(tracks[:-1], ((0, 0), (_GLIDE, _GLIDE)), "edge")
        neighbours = (padded[:, at : at + len(_PERIODS)] for at in range(2 * _GLIDE + 1))
        tracks = fits[length:] + functools.reduce(np.maximum, neighbours)
    return float(tracks.max(initial=0)) / _STEADY_FRAMES, 10 * np.log10(power + 1e-5 * power.max() + 1e-20).mean(1)


def sounds_like_speech(samples: np.ndarray, rate: int) -> bool:
    """Speech has voiced stretches, and its level swings. Noise lacks the first, and hum the second."""
    for first in range(0, len(samples) - rate // 10, _BLOCK_SECONDS * rate):
        strength, levels = voicing(samples[first : first + _BLOCK_SECONDS * rate], rate)
        if strength > _VOICED and np.ptp(np.percentile(levels, [5, 95])) >= _LEAST_SWING:
            return True
    return False
