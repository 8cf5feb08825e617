"""Which area a talker is in: GCC-PHAT cross-spectra, matched to those of calibration speech.

Matching phases bin by bin is steered-response power with a learnt steering vector. Delays need not be whole samples,
the array's geometry need not be exact, and early reflections help to tell areas apart.
"""

import numpy as np

from farvoice.acoustics.stft import onsets, stft
from farvoice.native.compiled import kernel

_SIZE = 256
_BINS = slice(2, -3)  # without the rumble at the bottom and the anti-aliasing slope at the top


@kernel
def _mean_power(parts: np.ndarray) -> np.ndarray:
    """(frames, bins) of spectra (channels, frames, 2 x bins) whose real and imaginary parts alternate."""
    power = np.full((parts.shape[1], parts.shape[2] // 2), np.float32(1e-20))
    for channel in parts:
        flat, spectrum = power.ravel(), channel.ravel()
        for n in range(len(flat)):
            flat[n] += spectrum[2 * n] * spectrum[2 * n] + spectrum[2 * n + 1] * spectrum[2 * n + 1]
    return power


@kernel
def _pair_sums(parts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, pairs, bins), real and imaginary: the weighted sum over frames of each pair's unit cross-spectrum."""
    channels, bins = len(parts), weights.shape[1]
    sums = np.zeros((2, channels * (channels - 1) // 2, bins), np.float32)
    unit = np.empty((channels, 2, bins), np.float32)
    for t in range(len(weights)):
        for c in range(channels):
            spectrum, weight, x, y = parts[c, t], weights[t], unit[c, 0], unit[c, 1]
            for k in range(bins):
                power = (
                    spectrum[2 * k] * spectrum[2 * k] + spectrum[2 * k + 1] * spectrum[2 * k + 1] + np.float32(1e-20)
                )
                scale = np.sqrt(weight[k] / power)
                x[k], y[k] = scale * spectrum[2 * k], scale * spectrum[2 * k + 1]
        pair = 0
        for c in range(channels):
            for d in range(c + 1, channels):
                x, y, u, v = unit[c, 0], unit[c, 1], unit[d, 0], unit[d, 1]
                real, imaginary = sums[0, pair], sums[1, pair]
                for k in range(bins):
                    real[k] += x[k] * u[k] + y[k] * v[k]
                    imaginary[k] += y[k] * u[k] - x[k] * v[k]
                pair += 1
    return sums


def cross_phases(samples: np.ndarray) -> np.ndarray:
    """(microphone pairs x bins,) of (samples, channels): onset-weighted PHAT. Utterances can be summed."""
    parts = stft(samples, _SIZE, 1.0).view(np.float32)
    # The fourth power keeps the steep onsets of speech, and suppresses the small rises of noise.
    weights = np.square(np.square(onsets(_mean_power(parts))[:, :-1]))
    real, imaginary = _pair_sums(parts, weights)[..., _BINS]
    return (real + 1j * imaginary).ravel()


def template(phases: np.ndarray) -> np.ndarray:
    """Phase only: with magnitudes kept, every talker would match the least reverberant area best."""
    return phases / (np.abs(phases) + 1e-9)


def area_weights(phases: np.ndarray, templates: np.ndarray, temperature: float = 0.03) -> np.ndarray:
    """(areas,), summing to 1: a softmax of the cosines between `phases` and each of `templates` (areas, ...)."""
    cosines = (templates @ phases.conj()).real / (np.linalg.norm(phases) * np.sqrt(len(phases)) + 1e-20)
    weights = np.exp((cosines - cosines.max()) / temperature)
    return weights / weights.sum()
