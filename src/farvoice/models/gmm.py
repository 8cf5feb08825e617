"""Gaussian mixtures: the one likelihood, and the one kind of statistics, behind UBMs, speakers and HMM states.

A Gaussian's log-likelihood is linear in the moments [1, x, x^2] of a frame (with the cross terms too, for full
covariances), and its sufficient statistics are posterior-weighted sums of the same moments.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.models import kernels

MAX_GAUSSIANS = 16384
BEAM = 7.0
_CACHE_FLOATS = 1 << 17  # log-likelihoods computed at once


def moments(x: np.ndarray, full: bool = False) -> np.ndarray:
    """(frames, P) in float32."""
    return kernels.expand(np.ascontiguousarray(x, np.float32), full)


@dataclass(frozen=True)
class Stats:
    """Sufficient statistics, which add across jobs. Moments are taken about the origin of the model that made them."""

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
    """One mixture, or several side by side: mixture m owns the Gaussians from starts[m] to starts[m + 1]."""

    weights: np.ndarray  # (Gaussians,)
    means: np.ndarray  # (Gaussians, dim)
    covariances: np.ndarray  # (Gaussians, dim) if diagonal, else (Gaussians, dim, dim)
    starts: np.ndarray

    def __post_init__(self) -> None:
        # The compiled loops do not check bounds, so a damaged model must stop here.
        sizes = {len(self.weights), len(self.means), len(self.covariances), int(self.starts[-1])}
        if len(sizes) > 1 or self.starts[0] != 0 or (np.diff(self.starts) <= 0).any():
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
    def _lanes(self) -> int:
        return 64 if len(self) >= 512 else 16

    @cached_property
    def _padded_table(self) -> np.ndarray:
        """(P, Gaussians rounded up to whole lanes)"""
        table = np.pad(self._table.T, ((0, 0), (0, -len(self) % self._lanes)))
        table[0, len(self) :] = kernels.NEVER
        return np.ascontiguousarray(table)

    def _moments(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1] != self.dim:
            raise FarvoiceError(f"the features have {x.shape[1]} dimensions and the model has {self.dim}")
        return moments(x - self.origin, self.full)

    def _blocks(self, x: np.ndarray, gaussians: int) -> Iterator[tuple[slice, np.ndarray]]:
        step = 1024 if self.full else min(1024, max(128, _CACHE_FLOATS // gaussians))  # a wide table is costly to pack
        for first in range(0, len(x), step):
            yield slice(first, first + step), self._moments(x[first : first + step])

    def _subset(self, mixtures: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Gaussians of some mixtures, those mixtures' starts among them, and their rows of the table."""
        if mixtures is None or np.array_equal(mixtures, np.arange(len(self.sizes))):
            return np.arange(len(self)), self.starts, self._table
        starts = np.concatenate([[0], np.cumsum(self.sizes[mixtures])])
        gaussians = np.arange(starts[-1]) + np.repeat(self.starts[mixtures] - starts[:-1], self.sizes[mixtures])
        return gaussians, starts, self._table[gaussians]

    def logliks(self, x: np.ndarray, mixtures: np.ndarray | None = None) -> np.ndarray:
        """(frames, mixtures), exactly: for all mixtures, or those given."""
        _, starts, table = self._subset(mixtures)
        out, rows = np.empty((len(x), len(starts) - 1), np.float32), np.arange(len(table))
        for block, moment in self._blocks(x, len(table)):
            out[block] = kernels.mix(table @ moment.T, rows, starts).T
        return out

    def best(self, x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Indices and log-likelihoods (frames, count) of each frame's best Gaussians."""
        shape = len(x), min(count, len(self))
        indices, values = np.empty(shape, np.int64), np.empty(shape, np.float32)
        for block, moment in self._blocks(x, len(self)):
            kernels.select_best(moment @ self._padded_table, self._lanes, indices[block], values[block])
        return indices, values

    def no_stats(self) -> Stats:
        return Stats(np.zeros(self._table.shape))

    def accumulate(self, utterances: Iterable[np.ndarray], beam: float = BEAM) -> Stats:
        """The E step of a single mixture. Posteriors below exp(-beam) times the frame's best are pruned.

        Sums are float64, so that how the utterances are shared between jobs does not show in the model.
        """
        sums, loglik, frames = np.zeros(self._table.shape), 0.0, 0
        for x in utterances:
            frames += len(x)
            for _, moment in self._blocks(x, len(self)):
                loglik += kernels.add_pruned(moment @ self._padded_table, self._lanes, beam, moment, sums)
        return Stats(sums, loglik, frames)

    def evaluate(self, x: np.ndarray, mixtures: np.ndarray | None = None) -> "Evaluation":
        """Some mixtures on one utterance, with all that is needed to go on to an E step."""
        gaussians, starts, table = self._subset(mixtures)
        moment = self._moments(x) if len(x) else table[:0]
        logliks = table @ moment.T
        return Evaluation(gaussians, starts, moment, logliks, kernels.mix(logliks, np.arange(len(table)), starts))


@dataclass(frozen=True)
class Evaluation:
    gaussians: np.ndarray
    starts: np.ndarray
    moments: np.ndarray  # (frames, P)
    logliks: np.ndarray  # (Gaussians, frames)
    mixed: np.ndarray  # (mixtures, frames)

    def add_to(self, sums: np.ndarray, occupancy: np.ndarray) -> None:
        """The E step when `occupancy` (frames, mixtures) shares each frame. `sums` may leave out the second moments."""
        kernels.add_occupied(self.logliks, self.mixed, self.starts, self.gaussians, occupancy, self.moments, sums)
