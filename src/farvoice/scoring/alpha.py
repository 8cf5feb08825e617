"""Identification error against the weight that joins two systems' scores."""

from dataclasses import dataclass

import numpy as np

ALPHAS = np.linspace(0, 1, 11)


def errors_by_alpha(first: np.ndarray, second: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(2, ALPHAS) in percent, from two systems' scores (tests, speakers).

    The first row is the identification error. The second counts near misses in part, so that it still favours one
    weight when there are few errors.
    """
    is_target = np.arange(first.shape[1]) == truth[:, None]
    scores = (1 - ALPHAS[:, None, None]) * first + ALPHAS[:, None, None] * second
    margins = scores[:, is_target] - np.where(is_target, -np.inf, scores).max(2).clip(min=-1e30)
    softness = 0.15 * np.median(np.abs(margins), 1, keepdims=True) + 1e-12
    return 100 * np.array([(margins <= 0).mean(1), (0.5 - 0.5 * np.tanh(margins / softness / 2)).mean(1)])


@dataclass(frozen=True)
class AlphaSweep:
    test: str
    errors: dict[str, np.ndarray]  # for each area, from errors_by_alpha

    def best(self, default: float) -> dict[str, float]:
        """Each area's best weight. Where all weights do about equally well, it is the default."""
        return {
            area: float(ALPHAS[(errors[1] + 0.1 * np.abs(ALPHAS - default)).argmin()])
            for area, errors in self.errors.items()
        }
