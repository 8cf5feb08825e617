"""Filters that take an array's sound from one area back towards close-talking speech.

They are learnt from calibration speech and then fixed, so using them is cheap. A filter that removes the late echo of
one exact spot adds echo a step away from it, so each area has three, from the most position-dependent to the least.
Each frequency takes whichever leaves the least energy:

    0   weighted prediction error (WPE), then a weighted minimum-power distortionless beam
    1   that beam alone
    2   the beam heavily regularised, close to delay and sum
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.stft import energy, istft, onsets, stft

_SIZE = 512
_DELAY, _TAPS, _ITERATIONS = 2, 12, 2  # WPE, in frames
_WPE_LOAD, _BEAM_LOAD, _HEAVY_LOAD = 1e-6, 1e-3, 1.0  # added to the diagonal, as shares of its mean
_FLOOR = 1e-3  # added to each frame's power, as a share of the mean, so that near-silence gets no huge weight
_SMOOTHING = 4  # bins over which the choice of filter is made
_SMOOTHER = (
    np.exp(-0.5 * (np.subtract.outer(*[np.arange(_SIZE // 2 + 1)] * 2) / _SMOOTHING) ** 2).round(6).astype(np.float32)
)


def loud_spectrum(signals: Sequence[np.ndarray]) -> np.ndarray:
    """(bins,): the mean log power of mono signals over each one's loudest 10 dB, after pre-emphasis."""
    tilt, chosen = np.sin(np.linspace(0, np.pi / 2, _SIZE // 2 + 1)) ** 2, []
    for signal in signals:
        power = energy(stft(signal[:, None], _SIZE, 1.0)[0])
        level = power @ tilt
        chosen.append(np.log(power[level > 0.1 * level.max()] + 1e-12))
    return np.vstack(chosen).mean(0)


def _solve(matrix: np.ndarray, load: float, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix + (load * np.trace(matrix).real / len(matrix) + 1e-30) * np.eye(len(matrix)), right)


def _bin_filters(x: np.ndarray, past: np.ndarray, reference: int) -> np.ndarray:
    """(3 + taps, channels) for one bin: the three beams, then the prediction of the first one's late echo.

    `x` is (frames, channels), and `past` (frames, taps x channels).
    """
    power = energy(x).mean(1)

    def weighted(frames: np.ndarray, by: np.ndarray) -> np.ndarray:
        return (frames / (energy(by).mean(1) + _FLOOR * power.mean())[:, None]).conj().T

    dereverberated = x
    for _ in range(_ITERATIONS):
        left = weighted(past, dereverberated)
        prediction = _solve(left @ past, _WPE_LOAD, left @ x).astype(np.complex64)
        dereverberated = x - past @ prediction
    steering = np.linalg.eigh((weighted(x, x) * onsets(power) ** 2) @ x)[1][:, -1]
    steering *= np.exp(-1j * np.angle(steering[reference])) * np.sqrt(len(steering))
    beams = [
        _solve(weighted(v, v) @ v, load, steering)
        for v, load in ((dereverberated, _BEAM_LOAD), (x, _BEAM_LOAD), (x, _HEAVY_LOAD))
    ]
    beams = [beam / (steering.conj() @ beam) for beam in beams]
    return np.vstack([*beams, (prediction @ beams[0]).reshape(_TAPS, -1)])


def _candidates(filters: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """(3, frames, bins): the output of each of the three filters."""
    outputs = (filters @ np.ascontiguousarray(stft(samples, _SIZE).transpose(2, 0, 1))).transpose(1, 2, 0).copy()
    for lag in range(_DELAY, _DELAY + _TAPS):
        outputs[0, lag:] -= outputs[3 + lag - _DELAY, :-lag]
    return outputs[:3]


@dataclass(frozen=True)
class Beamformer:
    filters: np.ndarray  # (bins, 3 + taps, channels)
    gains: np.ndarray  # (3, bins): equalise each filter's output to close-talking speech, so that they can be mixed

    @classmethod
    def learn(cls, recordings: Sequence[np.ndarray], close_spectrum: np.ndarray, reference: int) -> "Beamformer":
        """From (samples, channels) recordings in one area, and the `loud_spectrum` of close-talking speech."""
        gap = _DELAY + _TAPS
        spectra = [stft(x / np.float32(x.std() + 1e-20), _SIZE) for x in recordings]
        joined = np.concatenate([np.pad(spectrum, ((0, 0), (gap, 0), (0, 0))) for spectrum in spectra], 1)
        now = np.flatnonzero(np.concatenate([np.arange(-gap, spectrum.shape[1]) >= 0 for spectrum in spectra]))
        before = now[:, None] - _DELAY - np.arange(_TAPS)
        bins = map(np.ascontiguousarray, joined.T)
        filters = np.array(
            [_bin_filters(x[now], x[before].reshape(len(now), -1), reference) for x in bins], np.complex64
        )
        outputs = [[istft(output, len(x)) for output in _candidates(filters, x)] for x in recordings]
        gains = np.array([close_spectrum - loud_spectrum(signals) for signals in zip(*outputs, strict=True)])
        return cls(filters, np.exp(np.clip(gains - np.median(gains[0]), -7, 7) / 2).astype(np.float32))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """(samples,) from (samples, channels)."""
        outputs = _candidates(self.filters, samples)
        power = energy(outputs)
        cost = np.log(power + _FLOOR * power[2].mean(0)).mean(1)
        best, bins = (cost @ _SMOOTHER).argmin(0), np.arange(len(_SMOOTHER))
        return istft(outputs[best, :, bins].T * self.gains[best, bins], len(samples))
