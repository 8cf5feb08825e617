"""Identification error against the weight that joins two systems' scores."""

from dataclasses import dataclass

import numpy as np

ALPHAS = np.linspace(0, 1, 11)


def errors_by_alpha(first: np.ndarray, second: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(2, ALPHAS) in percent for scores (tests, speakers): the error, and a smooth version that few errors can fit."""
    is_own = np.arange(first.shape[1]) == truth[:, None]
    scores = (1 - ALPHAS[:, None, None]) * first + ALPHAS[:, None, None] * second
    margins = scores[:, is_own] - np.where(is_own, -np.inf, scores).max(2).clip(min=-1e30)
    softness = 0.15 * np.median(np.abs(margins), 1, keepdims=True) + 1e-12
    return 100 * np.array([(margins <= 0).mean(1), (0.5 - 0.5 * np.tanh(margins / softness / 2)).mean(1)])


@dataclass(frozen=True)
class AlphaSweep:
    test: str
    errors: dict[str, np.ndarray]  # for each area, from errors_by_alpha

    def best(self, default: float) -> dict[str, float]:
        """For each area. Where the speech hardly tells one weight from another, the default stands."""
        return {
            area: float(ALPHAS[(own[1] + 0.1 * np.abs(ALPHAS - default)).argmin()]) for area, own in self.errors.items()
        }
