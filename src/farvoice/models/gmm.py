"""Gaussian mixtures: the one likelihood, and the one kind of statistics, behind UBMs, speakers and HMM states.

A Gaussian's log-likelihood is linear in the moments [1, x, x^2] of a frame (with the cross terms too, for full
covariances), and its sufficient statistics are posterior-weighted sums of the same moments.

`kernels` is imported where it is used, because it loads numba, and opening a model should not.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.errors import FarvoiceError

MAX_GAUSSIANS = 16384
BEAM = 7.0  # EM leaves out Gaussians whose log-likelihood is this far below a frame's best
_CACHE_FLOATS = 1 << 17  # log-likelihoods that BLAS computes at once


@dataclass(frozen=True)
class Stats:
    """Sufficient statistics, which add across jobs. Moments are taken about the `origin` of their model."""

    sums: np.ndarray  # (Gaussians, P)
    loglik: float = 0.0
    frames: float = 0.0

    def __add__(self, other: "Stats") -> "Stats":
        return Stats(self.sums + other.sums, self.loglik + other.loglik, self.frames + other.frames)

    @property
    def counts(self) -> np.ndarray:
        return self.sums[:, 0]


@dataclass(frozen=True)
class Gmm:
    """One mixture, or several side by side: mixture m has the Gaussians from starts[m] to starts[m + 1]."""

    weights: np.ndarray  # (Gaussians,)
    means: np.ndarray  # (Gaussians, dim)
    covariances: np.ndarray  # (Gaussians, dim) if diagonal, else (Gaussians, dim, dim)
    starts: np.ndarray

    def __post_init__(self) -> None:
        # The compiled loops do not check bounds, so a damaged model must stop here.
        shape = int(self.starts[-1]), self.means.shape[-1]
        fits = self.weights.shape == shape[:1] and self.means.shape == shape and all(shape)
        fits = fits and self.covariances.shape in (shape, (*shape, shape[1]))
        if not fits or self.starts[0] != 0 or (np.diff(self.starts) <= 0).any():
            raise FarvoiceError("the parts of a Gaussian mixture disagree in size")

    @classmethod
    def single(cls, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> "Gmm":
        return cls(weights, means, covariances, np.array([0, len(weights)]))

    @classmethod
    def unit(cls, dim: int, full: bool = False) -> "Gmm":
        """One standard Gaussian: its statistics are those of the data as a whole."""
        return cls.single(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None] if full else np.ones((1, dim)))

    @classmethod
    def side_by_side(cls, gmms: Sequence["Gmm"]) -> "Gmm":
        parts = (np.concatenate([getattr(gmm, name) for gmm in gmms]) for name in ("weights", "means", "covariances"))
        return cls(*parts, starts=np.cumsum([0, *(size for gmm in gmms for size in gmm.sizes)]))  # type: ignore[misc]

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @property
    def full(self) -> bool:
        return self.covariances.ndim == 3

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def origin(self) -> np.ndarray:
        """Frames are centred here before squaring; otherwise float32 loses the small differences that matter."""
        return (self.weights @ self.means / self.weights.sum()).astype(np.float32)

    @cached_property
    def precisions(self) -> np.ndarray:
        return np.linalg.inv(self.covariances) if self.full else 1 / self.covariances

    def whiten_shift(self, shift: np.ndarray) -> np.ndarray:
        """Each Gaussian's precision times its row of `shift` (Gaussians, dim)."""
        return (self.precisions @ shift[..., None])[..., 0] if self.full else self.precisions * shift

    def coefficients(self, origin: np.ndarray) -> np.ndarray:
        """(Gaussians, P): log weight plus log density is this times the moments of a frame about `origin`."""
        means = self.means - origin
        linear = self.whiten_shift(means)
        if self.full:
            rows, columns = np.triu_indices(self.dim)
            quadratic = self.precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
            volume = np.linalg.slogdet(self.covariances)[1]
        else:
            quadratic, volume = -0.5 * self.precisions, np.log(self.covariances).sum(1)
        constant = np.log(self.weights) - 0.5 * (self.dim * np.log(2 * np.pi) + volume + (linear * means).sum(1))
        return np.column_stack([constant, linear, quadratic])

    @cached_property
    def _table(self) -> np.ndarray:
        return self.coefficients(self.origin).astype(np.float32)

    @cached_property
    def _tiles(self) -> np.ndarray:
        from farvoice.models import kernels

        return kernels.gaussian_tiles(self._table)

    def _checked(self, x: np.ndarray) -> np.ndarray:
        if len(x) and x.shape[1] != self.dim:
            raise FarvoiceError(f"the features have {x.shape[1]} dimensions and the model has {self.dim}")
        return np.ascontiguousarray(x, np.float32)

    def _subset(self, mixtures: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Gaussians of some mixtures, those mixtures' starts among them, and their rows of the table."""
        if mixtures is None or np.array_equal(mixtures, np.arange(len(self.sizes))):
            return np.arange(len(self)), self.starts, self._table
        starts = np.concatenate([[0], np.cumsum(self.sizes[mixtures])])
        gaussians = np.arange(starts[-1]) + np.repeat(self.starts[mixtures] - starts[:-1], self.sizes[mixtures])
        return gaussians, starts, self._table[gaussians]

    def diagonal_logliks(self, x: np.ndarray) -> np.ndarray:
        """(Gaussians, frames) of a few diagonal Gaussians. Unlike `evaluate`, it does not load numba."""
        centred = self._checked(x).T - self.origin[:, None]
        return self._table[:, :1] + self._table[:, 1:] @ np.vstack([centred, np.square(centred)])

    def evaluate(self, x: np.ndarray, mixtures: np.ndarray | None = None) -> "Evaluation":
        """Score one utterance on all mixtures, or those given, and keep what an E step needs."""
        return self._evaluate(x, *self._subset(mixtures))

    def _evaluate(self, x: np.ndarray, gaussians: np.ndarray, starts: np.ndarray, table: np.ndarray) -> "Evaluation":
        from farvoice.models import kernels
        from farvoice.native import simd

        moments = kernels.moments(self._checked(x), self.origin, self.full)
        logliks = np.matmul(table, moments.T, out=simd.empty((len(table), len(x))))
        return Evaluation(gaussians, starts, moments, logliks, kernels.mix(logliks, starts))

    def logliks(self, x: np.ndarray, mixtures: np.ndarray | None = None) -> np.ndarray:
        """(frames, mixtures), exactly: for all mixtures, or those given."""
        out = np.empty((len(x), len(self.sizes if mixtures is None else mixtures)), np.float32)
        step = 1024 if self.full else min(1024, max(128, _CACHE_FLOATS // len(self)))  # BLAS copies the table each time
        subset = self._subset(mixtures)
        for first in range(0, len(x), step):
            out[first : first + step] = self._evaluate(x[first : first + step], *subset).mixed.T
        return out

    def best(self, x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Indices and log-likelihoods (frames, count) of each frame's best Gaussians."""
        from farvoice.models import kernels

        shape = len(x), min(count, len(self))
        indices, values = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        kernels.select_best(self._checked(x), self.origin, self.full, self._tiles, indices, values)
        return indices, values

    def zero_sums(self, moments: int | None = None) -> np.ndarray:
        """Zeros for the compiled loops to add to: (Gaussians, `moments` or all P), padded to whole vectors.

        Sums are float64, so that the model does not depend on how the utterances are shared between jobs.
        """
        from farvoice.models import kernels

        return kernels.zero_sums(len(self), moments or self._table.shape[1])

    def stats(self, sums: np.ndarray, loglik: float = 0.0, frames: float = 0.0) -> Stats:
        """The statistics in an array from `zero_sums`, without its padding."""
        return Stats(sums[: len(self), : self._table.shape[1]], loglik, frames)

    def accumulate(self, utterances: Iterable[np.ndarray], beam: float = BEAM) -> Stats:
        """The E step of a single mixture. Posteriors below exp(-beam) times the frame's best are pruned."""
        from farvoice.models import kernels

        sums, loglik, frames = self.zero_sums(), 0.0, 0
        for x in utterances:
            loglik += kernels.add_pruned(self._checked(x), self.origin, self.full, self._tiles, float(beam), sums)
            frames += len(x)
        return self.stats(sums, loglik, frames)


@dataclass(frozen=True)
class Evaluation:
    gaussians: np.ndarray
    starts: np.ndarray
    moments: np.ndarray  # (frames, P)
    logliks: np.ndarray  # (Gaussians, frames)
    mixed: np.ndarray  # (mixtures, frames)

    def add_to(self, sums: np.ndarray, occupancy: np.ndarray) -> None:
        """The E step when `occupancy` (frames, mixtures) shares each frame. `sums` is from `Gmm.zero_sums`."""
        from farvoice.models import kernels

        kernels.add_occupied(self.logliks, self.mixed, self.starts, self.gaussians, occupancy, self.moments, sums)
