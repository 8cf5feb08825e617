"""Which area a talker is in: GCC-PHAT cross-spectra, matched to those of calibration speech.

Matching phases bin by bin is steered-response power with a learnt steering vector. Delays need not be whole samples,
the array's geometry need not be exact, and early reflections help to tell areas apart.
"""

import numpy as np

from farvoice.acoustics.stft import energy, onsets, stft

_SIZE = 256
_BINS = slice(2, -4)  # without the rumble at the bottom and the anti-aliasing slope at the top


def cross_phases(samples: np.ndarray) -> np.ndarray:
    """(bins x microphone pairs,) of (samples, channels): onset-weighted PHAT. It adds over utterances."""
    spectra = stft(samples, _SIZE, 1.0)[_BINS]
    power = energy(spectra)
    spectra *= np.sqrt(onsets(power.mean(1))[:, None] / power)
    first, second = np.triu_indices(samples.shape[1], 1)
    return (spectra @ spectra.conj().swapaxes(1, 2))[:, first, second].ravel()


def template(phases: np.ndarray) -> np.ndarray:
    """Phase only: with magnitudes kept, the least reverberant area would attract everyone."""
    return phases / (np.abs(phases) + 1e-9)


def area_weights(phases: np.ndarray, templates: np.ndarray, temperature: float = 0.03) -> np.ndarray:
    """(areas,), summing to 1: a softmax of the cosines between `phases` and each of `templates` (areas, ...)."""
    cosines = (templates @ phases.conj()).real / (np.linalg.norm(phases) * np.sqrt(len(phases)) + 1e-20)
    weights = np.exp((cosines - cosines.max()) / temperature)
    return weights / weights.sum()
