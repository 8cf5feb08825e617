"""Scoring many models that were adapted from one UBM, on the UBM's best Gaussians for each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models import kernels
from farvoice.models.gmm import Gmm, moments

_PAIRS = 1 << 15  # (frame, Gaussian) pairs multiplied at once


def difference(ubm: Gmm, adapted: Gmm) -> np.ndarray:
    """(Gaussians, Q): what `adapted` adds to each Gaussian's log-likelihood, as coefficients of the moments.

    Where the variances were not adapted the squares cancel, and Q is only 1 + dim.
    """
    if adapted.covariances is not ubm.covariances:
        return (adapted.coefficients(ubm.origin) - ubm.coefficients(ubm.origin)).astype(np.float32)
    linear = ubm.whiten_shift(adapted.means - ubm.means)
    constant = np.log(adapted.weights / ubm.weights) - (linear * ((adapted.means + ubm.means) / 2 - ubm.origin)).sum(1)
    return np.column_stack([constant, linear]).astype(np.float32)


def stack(differences: Sequence[np.ndarray]) -> np.ndarray:
    """(Gaussians, Q + 1, models). The extra row of ones carries the UBM's own log-likelihood through the product."""
    gaussians, width = differences[0].shape
    table = np.ones((gaussians, width + 1, len(differences)), np.float32)
    for first in range(0, gaussians, 16):  # in pieces that fit the cache
        table[first : first + 16, :-1] = np.array([d[first : first + 16] for d in differences]).transpose(1, 2, 0)
    return table


@dataclass(frozen=True)
class Selection:
    """Some Gaussians of a UBM for some frames. Pair i is frame frames[i] under Gaussian gaussians[i]."""

    centred: np.ndarray  # (frames, dim), about the UBM's origin
    frames: np.ndarray
    gaussians: np.ndarray
    logliks: np.ndarray
    starts: np.ndarray  # the pairs from starts[g] to starts[g + 1] are summed as one mixture

    @classmethod
    def best(cls, ubm: Gmm, x: np.ndarray, count: int) -> "Selection":
        """Each frame's `count` best Gaussians; 0 for all."""
        indices, values = ubm.best(x, count or len(ubm))
        frames = np.arange(len(x)).repeat(indices.shape[1])
        return cls(x - ubm.origin, frames, indices.ravel(), values.ravel(), np.arange(len(x) + 1) * indices.shape[1])

    def ubm_logliks(self) -> np.ndarray:
        """(mixtures,)"""
        return kernels.mix(self.logliks[:, None], np.arange(len(self.logliks)), self.starts)[:, 0]

    def adapted_logliks(self, table: np.ndarray) -> np.ndarray:
        """(mixtures, models) for a table from `stack`. Pairs are grouped by Gaussian, each group one product."""
        if len(self.gaussians) and (
            self.gaussians.max() >= len(table) or table.shape[1] > 2 * self.centred.shape[1] + 2
        ):
            raise FarvoiceError("the speakers' models do not fit the background model")
        out = np.empty((len(self.starts) - 1, table.shape[2]), np.float32)
        step = max(1, _PAIRS * len(out) // max(len(self.frames), 1))  # mixtures
        for first in range(0, len(out), step):
            starts = self.starts[first : first + step + 1]
            pairs = slice(starts[0], starts[-1])
            gaussians, frames = self.gaussians[pairs], self.frames[pairs]
            source = moments(self.centred[frames[0] : frames[-1] + 1])
            values, places = kernels.multiply_pairs(source, frames - frames[0], gaussians, self.logliks[pairs], table)
            out[first : first + step] = kernels.mix(values, places, starts - starts[0])
        return out
