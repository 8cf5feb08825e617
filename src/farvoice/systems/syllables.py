"""Paper 1's syllable HMMs for speakers: adaptation, and scoring by a free syllable loop.

Speakers differ from the speaker-independent HMMs only in their means. So the costly full-covariance product is done
once, and each speaker adds a linear correction in the few states that the common model finds plausible.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farvoice.models import adapted, kernels
from farvoice.models.adapted import Selection
from farvoice.models.estimate import map_update
from farvoice.models.gmm import Stats
from farvoice.models.grammar import SILENCE_STATES, free_network
from farvoice.models.hmm import HmmSet, Network
from farvoice.models.lattice import forward_backward
from farvoice.models.sparse_viterbi import best_scores
from farvoice.options import Options, option

_UTTERANCE_PRIOR, _SESSION_PRIOR = 10, 50  # frames that hold an offset at zero


@dataclass(frozen=True)
class SyllableSpeakerOptions(Options):
    """Speakers' syllable HMMs."""

    hmm_relevance: float = option(64.0, "MAP relevance factor of each Gaussian's own shift", 0.001)
    shared_relevance: float = option(
        10.0, "the same for the shift that similar Gaussians share, unseen ones too", 0.001
    )
    sessions: int = option(5, "channel offsets learnt from each speaker's enrolment; a test takes the best", 1, 20)
    lattice_beam: float = option(20.0, "states with a posterior below exp(-this) are not scored for speakers", 1, 32)


@dataclass(frozen=True)
class Lattice:
    cells: np.ndarray  # (frames, states): an index among this utterance's plausible cells, or -1
    gaussians: np.ndarray  # these three have one value for each Gaussian of each cell
    frames: np.ndarray
    logliks: np.ndarray


def _clusters(points: np.ndarray, count: int) -> np.ndarray:
    """k-means labels, from starts that are far apart and depend on the points alone, not on their order."""
    centres = [points.mean(0)]
    for _ in range(count - 1):
        centres.append(points[np.square(points[:, None] - centres).sum(2).min(1).argmax()])
    for _ in range(10):
        labels = np.square(points[:, None] - centres).sum(2).argmin(1)
        centres = [points[labels == k].mean(0) if (labels == k).any() else centre for k, centre in enumerate(centres)]
    return labels


@dataclass(frozen=True)
class SyllableModels:
    hmm: HmmSet
    statics: int  # the first columns, which a channel shifts
    options: SyllableSpeakerOptions

    @cached_property
    def _network(self) -> Network:
        return free_network(self.hmm, cropped=True)

    @cached_property
    def _is_silence(self) -> np.ndarray:
        return np.arange(len(self.hmm.gmm)) < self.hmm.gmm.starts[SILENCE_STATES]

    @cached_property
    def _pooled_precision(self) -> np.ndarray:
        return np.linalg.inv(self.hmm.gmm.covariances[~self._is_silence].mean(0))

    def _decode(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log-likelihoods (Gaussians, frames), and state occupancy (frames, states), which is 0 if no path fits."""
        gmm = self.hmm.gmm
        logliks = gmm.gaussian_logliks(x)
        return logliks, forward_backward(self._network.graph, kernels.mix(logliks, np.arange(len(gmm)), gmm.starts).T)[
            1
        ]

    def _first_order(self, x: np.ndarray) -> np.ndarray:
        """(Gaussians, 1 + dim). The free loop aligns, as in scoring, so enrolment needs no text."""
        gmm, occupancy = self.hmm.gmm, self._decode(x)[1]
        sums, states = np.zeros((len(gmm), 1 + gmm.dim)), np.flatnonzero(occupancy.sum(0) > 1e-4)
        if len(states):
            gmm.add_occupied(sums, x, states, np.ascontiguousarray(occupancy[:, states]))
        return sums

    def _adapt_means(self, sums: np.ndarray) -> np.ndarray:
        """MAP, under a prior in which Gaussians with similar means tend to shift alike: a Gaussian process."""
        gmm, counts, relevance = self.hmm.gmm, sums[:, 0], self.options.hmm_relevance
        centred, seen = gmm.means - gmm.origin, counts > 0.05
        white = centred @ np.linalg.cholesky(self._pooled_precision)
        lengths = np.square(white).sum(1)
        distances = lengths[:, None] + lengths[seen] - 2 * white @ white[seen].T
        alike = (1 + np.exp(-distances / (white.var(0).sum() + 1e-9))) / self.options.shared_relevance
        noise = np.diag(1 / relevance + 1 / counts[seen])
        shared = alike @ np.linalg.solve(alike[seen] + noise, sums[seen, 1:] / counts[seen, None] - centred[seen])
        return map_update(gmm, Stats(sums), relevance).means + (relevance / (counts + relevance))[:, None] * shared

    def _session_offsets(self, utterances: list[tuple[np.ndarray, np.ndarray]], means: np.ndarray) -> np.ndarray:
        """(sessions, 2, statics), for speech and for silence: clusters of what `means` leave unexplained."""
        gmm, n = self.hmm.gmm, self.statics
        slopes, curvatures = [], []  # an offset e adds slope.e - e.curvature.e / 2 to an utterance's log-likelihood
        for seen, sums in utterances:
            sides, rows = np.array([~self._is_silence[seen], self._is_silence[seen]], float), gmm.precisions[seen, :n]
            residuals = sums[:, 1:] - sums[:, :1] * (means[seen] - gmm.origin)
            slopes.append(sides @ (rows @ residuals[..., None])[..., 0])
            curvatures.append(np.tensordot(sides * sums[:, 0], rows[..., :n], 1))
        slope, curvature, prior = np.array(slopes)[..., None], np.array(curvatures), self._pooled_precision[:n, :n]
        own = np.linalg.solve(curvature + _UTTERANCE_PRIOR * prior, slope)[..., 0] @ np.linalg.cholesky(prior)
        labels = _clusters(own.reshape(len(own), -1), self.options.sessions)
        groups = (labels == k for k in range(self.options.sessions))
        return np.array(
            [np.linalg.solve(curvature[g].sum(0) + _SESSION_PRIOR * prior, slope[g].sum(0))[..., 0] for g in groups]
        )

    def adapt(self, utterances: Sequence[np.ndarray]) -> np.ndarray:
        """(sessions, Gaussians, 1 + dim): a speaker's difference from the common model, in each of their sessions."""
        gmm, sparse = self.hmm.gmm, []
        total = np.zeros((len(gmm), 1 + gmm.dim))
        for sums in map(self._first_order, utterances):
            seen = np.flatnonzero(sums[:, 0] > 1e-4)
            total += sums
            sparse.append((seen, sums[seen]))
        means = self._adapt_means(total)
        offsets = np.pad(self._session_offsets(sparse, means), ((0, 0), (0, 0), (0, gmm.dim - self.statics)))
        return np.array(
            [adapted.difference(gmm, replace(gmm, means=means + own[self._is_silence * 1])) for own in offsets]
        )

    def _lattice(self, x: np.ndarray) -> Lattice:
        logliks, occupancy = self._decode(x)
        frames, states = np.nonzero(occupancy > np.exp(-self.options.lattice_beam))
        cells, size = np.full(occupancy.shape, -1, np.int32), self.hmm.gmm.sizes[0]
        cells[frames, states] = np.arange(len(frames))
        gaussians, frames = (states[:, None] * size + np.arange(size)).ravel(), frames.repeat(size)
        return Lattice(cells, gaussians, frames, logliks[gaussians, frames])

    def analyse(self, utterances: Sequence[np.ndarray]) -> tuple[list[np.ndarray], Selection]:
        """Each utterance's cells, and the Gaussians of all of them."""
        gmm, lattices = self.hmm.gmm, list(map(self._lattice, utterances))
        firsts = np.cumsum([0, *map(len, utterances)])
        frames = np.concatenate([lattice.frames + first for lattice, first in zip(lattices, firsts, strict=False)])
        gaussians, logliks = (
            np.concatenate([getattr(own, name) for own in lattices]) for name in ("gaussians", "logliks")
        )
        starts = np.arange(0, len(frames) + 1, gmm.sizes[0])
        return [lattice.cells for lattice in lattices], Selection(
            np.concatenate(utterances) - gmm.origin, frames, gaussians, logliks, starts
        )

    def logliks(self, analysis: tuple[list[np.ndarray], Selection], table: np.ndarray | None) -> np.ndarray:
        """(utterances, models): best-path log-likelihoods under a stacked table or, for None, the common model.

        An utterance too short for any path gets 0 under every model.
        """
        (lattices, selection), rows, first = analysis, [], 0
        values = selection.ubm_logliks()[:, None] if table is None else selection.adapted_logliks(table)
        for cells in lattices:
            rows.append(
                best_scores(
                    self._network.graph, cells, np.ascontiguousarray(values[first : first + cells.max(initial=-1) + 1])
                )
            )
            first += cells.max(initial=-1) + 1
        return np.nan_to_num(rows, neginf=0.0)
