"""Landmarks: numbers by which a piece of audio can be found again in another file.

A landmark stands for the distances between seven successive peaks of the waveform, which span about half a second.
Cutting the audio, changing its level or saving it in another lossless format leaves those distances as they are,
and resampling or a good lossy codec leaves many of them.
"""

import numpy as np

_REACH_SECONDS = 0.02  # a peak is the largest sample within this time on either side
_DISTANCES = 6  # each has about 10 bits that are as good as random, so unrelated audio does not match
_WEIGHTS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(_DISTANCES, dtype=np.uint64)  # of a polynomial hash


def peaks(samples: np.ndarray, reach: int) -> np.ndarray:
    """The indices of the samples that are the first largest in magnitude within `reach` samples on either side."""
    level = np.abs(samples[: len(samples) // reach * reach])
    candidates = level.reshape(-1, reach).argmax(1) + np.arange(0, len(level), reach)
    candidates = candidates[1:-1]  # every peak is the largest of its block; those at the ends lack a side
    if not len(candidates):
        return candidates
    around = np.lib.stride_tricks.sliding_window_view(level, 2 * reach + 1)[candidates - reach]
    return candidates[around.argmax(1) == reach]


def landmarks(samples: np.ndarray, rate: int) -> np.ndarray:
    """Of mono samples. Peaks that come at regular times, as in a hum or a test tone, give none."""
    distances = np.diff(peaks(samples, round(_REACH_SECONDS * rate))).astype(np.uint64)
    if len(distances) < _DISTANCES:
        return distances[:0]
    runs = np.lib.stride_tricks.sliding_window_view(distances, _DISTANCES)
    distinct = (np.diff(np.sort(runs)) > 0).all(1)
    return runs[distinct] @ _WEIGHTS
