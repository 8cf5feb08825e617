"""Scoring many models that were adapted from one UBM, on the UBM's best Gaussians for each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models import kernels
from farvoice.models.gmm import Gmm, moments

_PAIRS_PER_GAUSSIAN = 12  # multiplied at once, on average: fewer waste the product, and more the cache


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
        x, count = x.reshape(len(x), x.shape[1] or ubm.dim), min(count or len(ubm), len(ubm))
        if count < len(ubm):
            indices, values = ubm.best(x, count)
        else:
            indices, values = np.tile(np.arange(count), len(x)), ubm.evaluate(x).logliks.T
        return cls(
            x - ubm.origin,
            np.arange(len(x)).repeat(count),
            indices.ravel(),
            values.ravel(),
            np.arange(len(x) + 1) * count,
        )

    def ubm_logliks(self) -> np.ndarray:
        """(mixtures,)"""
        return kernels.mix(self.logliks[:, None], np.arange(len(self.logliks)), self.starts)[:, 0]

    def _adapted(self, table: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """A few mixtures at a time: the first one's index, and log-likelihoods (mixtures, models)."""
        if self.gaussians.max(initial=0) >= len(table) or table.shape[1] > 2 * self.centred.shape[1] + 2:
            raise FarvoiceError("the speakers' models do not fit the background model")
        count = len(self.starts) - 1
        step = max(1, max(_PAIRS_PER_GAUSSIAN * len(table), 4096) * count // max(len(self.frames), 1))
        for first in range(0, count, step):
            starts = self.starts[first : first + step + 1]
            pairs = slice(starts[0], starts[-1])
            frames = self.frames[pairs]
            source = moments(self.centred[frames[0] : frames[-1] + 1])
            values, places = kernels.multiply_pairs(
                source, frames - frames[0], self.gaussians[pairs], self.logliks[pairs], table
            )
            yield first, kernels.mix(values, places, starts - starts[0])

    def adapted_logliks(self, table: np.ndarray) -> np.ndarray:
        """(mixtures, models) for a table from `stack`."""
        return np.concatenate([np.empty((0, table.shape[2]), np.float32), *(own for _, own in self._adapted(table))])

    def adapted_means(self, table: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(len(counts), models): the means over runs of so many mixtures, without ever holding them all."""
        sums, owners = np.zeros((len(counts), table.shape[2])), np.arange(len(counts)).repeat(counts)
        for first, logliks in self._adapted(table):
            kernels.add_rows(sums, owners[first:], logliks)
        return sums / np.maximum(counts, 1)[:, None]
