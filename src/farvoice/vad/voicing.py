"""How much of a signal is real speech? An energy VAD finds the loudest part of anything, so decisions ask this too.

A voice has harmonics, which noise lacks. Its pitch never rests, whereas a note or a machine holds its frequencies.
And its level swings from syllable to syllable. These cues are weighed for each block of about three seconds.
"""

import functools
import math

import numpy as np

from farvoice.acoustics.signals import resample
from farvoice.vad.flags import widened

_RATE, _WINDOW, _HOP, _FFT_SIZE = 4000, 200, 80, 256  # frames of 50 ms, every 20 ms
_BINS = np.arange(5, 113)  # 80 to 1750 Hz, where harmonics stand clear
_BANDS = 6  # of equal width, each with its own noise floor
_PERIODS = np.geomspace(1 / 500, 1 / 60, 144)  # of the pitch: seconds, 1.5% apart

# In frames.
_BLOCK = 150
_TRACK = 5  # a pitch must be followed for so long, moving by at most two periods a frame
_MOVED, _HELD = 3, 8  # the lags at which moving harmonics, and held ones, are measured
_REACH = 20  # speech lies no further from a frame with a pitch
_MARGIN = 2  # added on each side of speech, for weak consonants

_ABOVE_NOISE = 10 ** (5 / 10)
_BELOW_VOICE = 10 ** (-30 / 10)  # sound so far below a block's vowels is background
# Harmonicity runs from 0 to about 0.8. Noise is near the first of these, and seldom passes the second.
_NO_PITCH, _SOME_PITCH, _CLEAR_PITCH = 0.25, 0.33, 0.385


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window; a matrix that takes a log spectrum's envelope away; and a comb of unit length for each period."""
    hertz = _BINS * _RATE / _FFT_SIZE
    near = np.abs(np.subtract.outer(hertz, hertz)) <= 200
    combs = np.cos(2 * np.pi * np.outer(hertz, _PERIODS)) / np.sqrt(len(hertz) / 2)
    flatten = np.eye(len(hertz)) - near / near.sum(0)
    return np.hanning(_WINDOW).astype("f"), flatten.astype("f"), (combs - combs.mean(0)).astype("f")


def _power_spectra(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, bins)"""
    low = resample(samples.astype(np.float32, copy=False), rate, _RATE)
    frames = np.lib.stride_tricks.sliding_window_view(low, _WINDOW)[::_HOP] * _tables()[0]
    return np.abs(np.fft.rfft(frames, _FFT_SIZE, norm="ortho")[:, _BINS[0] : _BINS[-1] + 1]) ** 2 + np.float32(1e-20)


def _above_noise(bands: np.ndarray) -> np.ndarray:
    """(frames,) of bool, from powers (frames, bands). A band's noise floor is its 10th percentile."""
    padded = np.concatenate([bands[:1], bands, bands[-1:]])
    smooth = padded[:-2] + bands + padded[2:]
    return (smooth / np.sort(smooth, 0)[len(smooth) // 10]).mean(1) > _ABOVE_NOISE


def best_tracks(fits: np.ndarray) -> np.ndarray:
    """For each frame, the highest mean of `fits` (frames, periods) along a track of pitch that is centred on it."""
    frames, periods = fits.shape
    # Rows lie end to end, so that each step is one long operation. The walls between them keep a track in its own row.
    walled = np.full((frames + _TRACK - 1, periods + 4), -np.inf, np.float32)
    walled[:, 2:-2] = 0
    walled[_TRACK // 2 : _TRACK // 2 + frames, 2:-2] = fits
    sums = walled[:frames].flatten()
    for step in range(1, _TRACK):
        of_two = np.maximum(sums[:-1], sums[1:])
        of_five = np.maximum(np.maximum(of_two[:-3], of_two[2:-1]), sums[4:])
        np.add(walled[step : step + frames].ravel()[2:-2], of_five, out=sums[2:-2])
    return sums.reshape(frames, -1).max(1) / _TRACK


def _normalised(ripple: np.ndarray) -> np.ndarray:
    return ripple / (np.sqrt(np.einsum("ij,ij->i", ripple, ripple)) + 0.7)[:, None]


def _neighbours(frames: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames `lag` before and after each one. The first and the last repeat."""
    index = np.arange(len(frames))
    return frames.take(index - lag, 0, mode="clip"), frames.take(index + lag, 0, mode="clip")


def _judge(power: np.ndarray, level: np.ndarray, audible: np.ndarray) -> tuple[float, int]:
    """The log odds that a block holds speech, and the number of its frames that would be that speech."""
    if not audible.any():
        return -math.inf, 0
    _, flatten, combs = _tables()
    ripple = np.log(power + 1e-5 * power.max(1, keepdims=True)) @ flatten
    changing = _normalised(ripple - ripple.mean(0))  # without a machine's steady lines and the room's colouring
    harmonicity = best_tracks(changing @ combs) * audible
    if harmonicity.max() < _CLEAR_PITCH:
        return -math.inf, 0
    weights = np.maximum(harmonicity - _NO_PITCH, 0) ** 2
    weights /= weights.sum()

    # Peaks that are there neither shortly before nor shortly after: what is left of harmonics whose pitch moves.
    passing = np.maximum(changing - np.maximum(np.maximum(*_neighbours(changing, _MOVED)), 0), 0)
    moving = weights @ best_tracks(passing @ combs)
    shapes = _normalised(ripple)
    held = np.maximum(*(np.einsum("ij,ij->i", shapes, other) for other in _neighbours(shapes, _HELD)))[audible].mean()
    ranked = np.sort(level)
    swing = min(10 * math.log10(ranked[len(level) * 19 // 20] / ranked[len(level) // 20]), 30)
    # A logistic regression, fitted on speech in rooms and noise against music, machines and hum.
    log_odds = 125 * moving - 19.6 * held + 10.6 * (weights @ harmonicity) + 4.9 * math.log1p(swing) - 15.8

    loud_enough = level > _BELOW_VOICE * math.exp(weights @ np.log(level))
    speech = widened(audible & loud_enough & widened(harmonicity > _SOME_PITCH, _REACH), _MARGIN)
    return float(log_odds), int(np.count_nonzero(speech))


def speech_seconds(samples: np.ndarray, rate: int) -> float:
    """The seconds of speech in mono samples; 0 for silence, noise, hum and music. Gain changes nothing."""
    if len(samples) < rate // 10:
        return 0.0
    power = _power_spectra(samples, rate)
    bands = power.reshape(len(power), _BANDS, -1).sum(2)
    level, audible = bands.sum(1), _above_noise(bands)
    count = max(1, round(len(power) / _BLOCK))
    blocks = (slice(len(power) * n // count, len(power) * (n + 1) // count) for n in range(count))
    verdicts = [_judge(power[block], level[block], audible[block]) for block in blocks]
    # Among many blocks of music, one will resemble speech by chance. So the best must be surer, the more there are.
    if max(verdicts)[0] <= 2 * math.log(count):
        return 0.0
    return sum(frames for log_odds, frames in verdicts if log_odds > 0) * _HOP / _RATE
