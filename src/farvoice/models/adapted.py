"""Scoring many models that were adapted from one UBM, on the UBM's best Gaussians for each frame.

`kernels` is imported where it is used, because it loads numba, and opening a model should not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models.gmm import Gmm

_PAIRS_PER_GAUSSIAN = 32  # frames in a block for each Gaussian: fewer multiply slowly, and more overflow the cache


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
    """The `difference` of each of many models, laid out for scoring them together."""

    tiles: np.ndarray  # (tiles, Gaussians, Q, TILE)
    models: int


def stack(differences: Sequence[np.ndarray]) -> Table:
    from farvoice.models import kernels

    if len({model.shape for model in differences}) > 1 or differences[0].ndim != 2:
        raise FarvoiceError("the speakers' models differ in size")
    return Table(kernels.model_tiles(differences), len(differences))


@dataclass(frozen=True)
class Selection:
    """The Gaussians that frames are scored on. Each entry is a mixture of a few of the UBM's, chosen for one frame."""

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

    def _sums(self, table: Table, groups: np.ndarray, count: int, dtype: type) -> np.ndarray:
        """(count, models): the log-likelihoods of the mixtures, summed within each of `count` groups."""
        from farvoice.models import kernels
        from farvoice.native import simd

        _, size, depth, _ = table.tiles.shape
        if self.gaussians.max(initial=0) >= size or depth > 1 + 2 * len(self.origin):
            raise FarvoiceError("the speakers' models do not fit the background model")
        sums: np.ndarray = np.zeros((count, simd.round_up(table.models, simd.LANES)), dtype)
        step = max(1, max(_PAIRS_PER_GAUSSIAN * size, 4096) // self.gaussians.shape[1])
        for first in range(0, len(self.frames), step):
            block = slice(first, first + step)
            frames = self.frames[block]
            moments = kernels.moments(self.x[frames[0] : frames[-1] + 1], self.origin, False)
            kernels.add_adapted(
                moments,
                frames - frames[0],
                self.gaussians[block],
                self.logliks[block],
                table.tiles,
                groups[block],
                sums,
            )
        return sums[:, : table.models]

    def adapted_logliks(self, table: Table) -> np.ndarray:
        """(mixtures, models)"""
        return self._sums(table, np.arange(len(self.frames)), len(self.frames), np.float32)

    def adapted_means(self, table: Table, counts: np.ndarray) -> np.ndarray:
        """(len(counts), models): mean log-likelihoods of the first counts[0] mixtures, the next counts[1], ..."""
        sums = self._sums(table, np.arange(len(counts)).repeat(counts), len(counts), float)
        return sums / np.maximum(counts, 1)[:, None]
