"""Scoring many models that were adapted from one UBM, on the UBM's best Gaussians for each frame.

`kernels` is imported where it is used, because it loads numba, and opening a model should not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models.gmm import Gmm

_PAIRS_PER_GAUSSIAN = 32  # multiplied at once, on average: fewer waste the product, and more the cache


def difference(ubm: Gmm, adapted: Gmm) -> np.ndarray:
    """(Gaussians, Q): what `adapted` adds to each Gaussian's log-likelihood, as coefficients of the moments.

    Where the variances were not adapted the squares cancel, and Q is only 1 + dim.
    """
    if adapted.covariances is not ubm.covariances:
        return (adapted.coefficients(ubm.origin) - ubm.coefficients(ubm.origin)).astype(np.float32)
    linear = ubm.whiten_shift(adapted.means - ubm.means)
    constant = np.log(adapted.weights / ubm.weights) - (linear * ((adapted.means + ubm.means) / 2 - ubm.origin)).sum(1)
    return np.column_stack([constant, linear]).astype(np.float32)


@dataclass(frozen=True)
class Table:
    """The differences of many models."""

    tiles: np.ndarray  # (tiles, Gaussians, Q, TILE)
    models: int


def stack(differences: Sequence[np.ndarray]) -> Table:
    from farvoice.models import kernels

    if len({model.shape for model in differences}) > 1 or differences[0].ndim != 2:
        raise FarvoiceError("the speakers' models differ in size")
    return Table(kernels.model_tiles(differences), len(differences))


@dataclass(frozen=True)
class Selection:
    """Small mixtures of a UBM's Gaussians, each for one frame."""

    x: np.ndarray  # (frames, dim)
    origin: np.ndarray  # the UBM's
    frames: np.ndarray  # (mixtures,), rising
    gaussians: np.ndarray  # (mixtures, N)
    logliks: np.ndarray  # (mixtures, N), under the UBM

    @classmethod
    def best(cls, ubm: Gmm, x: np.ndarray, count: int) -> "Selection":
        """Each frame's `count` best Gaussians; 0 for all."""
        if 0 < count < len(ubm):
            indices, values = ubm.best(x, count)
        else:
            indices, values = np.tile(np.arange(len(ubm)), (len(x), 1)), ubm.evaluate(x).logliks.T.copy()
        return cls(np.ascontiguousarray(x, np.float32), ubm.origin, np.arange(len(x)), indices, values)

    def ubm_logliks(self) -> np.ndarray:
        """(mixtures,)"""
        from farvoice.models import kernels
        from farvoice.native import simd

        values = simd.empty(self.logliks.T.shape)
        values[:] = self.logliks.T
        return kernels.mix(values, np.array([0, len(values)]))[0]

    def _sums(self, table: Table, owners: np.ndarray, count: int, dtype: type) -> np.ndarray:
        """(count, models): the log-likelihoods of the mixtures, summed by their `owners`."""
        from farvoice.models import kernels
        from farvoice.native import simd

        _, size, depth, _ = table.tiles.shape
        if self.gaussians.max(initial=0) >= size or depth > 1 + 2 * len(self.origin):
            raise FarvoiceError("the speakers' models do not fit the background model")
        sums: np.ndarray = np.zeros((count, simd.whole(table.models, simd.LANES)), dtype)
        step = max(1, max(_PAIRS_PER_GAUSSIAN * size, 4096) // self.gaussians.shape[1])
        for first in range(0, len(self.frames), step):
            own = slice(first, first + step)
            frames = self.frames[own]
            moments = kernels.moments(self.x[frames[0] : frames[-1] + 1], self.origin, False)
            kernels.add_adapted(
                moments, frames - frames[0], self.gaussians[own], self.logliks[own], table.tiles, owners[own], sums
            )
        return sums[:, : table.models]

    def adapted_logliks(self, table: Table) -> np.ndarray:
        """(mixtures, models)"""
        return self._sums(table, np.arange(len(self.frames)), len(self.frames), np.float32)

    def adapted_means(self, table: Table, counts: np.ndarray) -> np.ndarray:
        """(len(counts), models): the means over runs of so many mixtures, without ever holding them all."""
        sums = self._sums(table, np.arange(len(counts)).repeat(counts), len(counts), float)
        return sums / np.maximum(counts, 1)[:, None]
