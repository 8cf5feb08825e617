"""How fast a response dies away."""

import numpy as np


def decay_curve(response: np.ndarray) -> np.ndarray:
    """Schroeder's backward integral of one channel, in dB below the total energy."""
    energy = np.cumsum(np.square(response[::-1], dtype=float))[::-1]
    return 10 * np.log10(np.maximum(energy / max(energy[0], 1e-300), 1e-30))


def measure_rt60(response: np.ndarray, rate: int) -> float:
    """T30: the least-squares slope of the decay from -5 to -35 dB, extended to 60 dB. 0 for an anechoic response."""
    curve = decay_curve(response)
    levels = curve[(curve <= -5) & (curve >= -35)]
    if len(levels) < 3 or levels[0] == levels[-1]:
        return 0.0
    times = (np.arange(len(levels)) - (len(levels) - 1) / 2) / rate
    return float(-60 * (times @ times) / (times @ levels))
