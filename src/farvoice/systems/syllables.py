"""Paper 1's syllable HMMs for speakers: adaptation, and scoring by a free syllable loop.

Speakers differ from the speaker-independent HMMs only in their means. So the costly full-covariance product is done
once, and each speaker adds a linear correction in the few states that the common model finds plausible.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farvoice.models import adapted
from farvoice.models.adapted import Selection, Table
from farvoice.models.estimate import map_update
from farvoice.models.gmm import Stats
from farvoice.models.grammar import SILENCE_STATES, free_network
from farvoice.models.hmm import HmmSet, Network
from farvoice.models.lattice import forward_backward
from farvoice.models.sparse_viterbi import best_scores
from farvoice.options import Options, option

_BATCH_FRAMES = 800
_UTTERANCE_PRIOR, _SESSION_PRIOR = 10, 50  # frames that hold an offset at zero
# Models of noisy speech are broad, and so also fit reverberant speech, though they tell its speakers apart less well.
# They are therefore used only where they fit better by this much, in log-likelihood per frame.
NOISY_HANDICAP = 1.0


@dataclass(frozen=True)
class SyllableSpeakerOptions(Options):
    """Speakers' syllable HMMs."""

    hmm_relevance: float = option(32.0, "MAP relevance factor of each Gaussian's own shift", 0.001)
    shared_relevance: float = option(3.0, "the same for the shift that similar Gaussians share, unseen ones too", 0.001)
    sessions: int = option(5, "channel offsets learnt from each speaker's enrolment; a test takes the best", 1, 20)
    lattice_beam: float = option(20.0, "states with a posterior below exp(-this) are not scored for speakers", 1, 32)


@dataclass(frozen=True)
class Lattices:
    """What the common model makes of some utterances."""

    cells: list[np.ndarray]  # each (frames, states): an index among the utterance's plausible cells, or -1
    plausible: Selection  # one mixture for each of those cells
    likeliest: Selection  # one for each frame
    lengths: np.ndarray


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
    noisy_background: np.ndarray | None = None  # `noisy_session` of many other speakers

    @cached_property
    def _network(self) -> Network:
        return free_network(self.hmm, cropped=True)

    @cached_property
    def _is_silence(self) -> np.ndarray:
        return np.arange(len(self.hmm.gmm)) < self.hmm.gmm.starts[SILENCE_STATES]

    @cached_property
    def _pooled_precision(self) -> np.ndarray:
        return np.linalg.inv(self.hmm.gmm.covariances[~self._is_silence].mean(0))

    def _decode(self, utterances: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Of each: log-likelihoods (Gaussians, frames), and state occupancy (frames, states), 0 if no path fits."""
        gmm, ends = self.hmm.gmm, np.cumsum(list(map(len, utterances)))
        for batch in np.split(np.arange(len(ends)), np.flatnonzero(np.diff(ends // _BATCH_FRAMES)) + 1):
            found = gmm.evaluate(np.concatenate([utterances[at] for at in batch]))
            edges = np.cumsum([len(utterances[at]) for at in batch[:-1]], dtype=int)
            for logliks, states in zip(np.split(found.logliks, edges, 1), np.split(found.mixed, edges, 1), strict=True):
                yield logliks, forward_backward(self._network.graph, states.T)[1]

    def _first_order(self, x: np.ndarray, occupancy: np.ndarray) -> np.ndarray:
        """(Gaussians, 1 + dim)"""
        gmm = self.hmm.gmm
        sums, states = gmm.zero_sums(1 + gmm.dim), np.flatnonzero(occupancy.sum(0) > 1e-4)
        if len(states):
            gmm.evaluate(x, states).add_to(sums, np.ascontiguousarray(occupancy[:, states]))
        return sums[: len(gmm), : 1 + gmm.dim]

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
        offsets = np.linalg.solve(curvature + _UTTERANCE_PRIOR * prior, slope)[..., 0] @ np.linalg.cholesky(prior)
        labels = _clusters(offsets.reshape(len(offsets), -1), self.options.sessions)
        groups = (labels == k for k in range(self.options.sessions))
        return np.array(
            [np.linalg.solve(curvature[g].sum(0) + _SESSION_PRIOR * prior, slope[g].sum(0))[..., 0] for g in groups]
        )

    def _statistics(self, utterances: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """First-order statistics in all; and of each utterance, the Gaussians that it meets and their statistics.

        The free loop aligns, as in scoring, so enrolment needs no text.
        """
        gmm, sparse = self.hmm.gmm, []
        total = np.zeros((len(gmm), 1 + gmm.dim))
        for x, (_, occupancy) in zip(utterances, self._decode(utterances), strict=True):
            total += (sums := self._first_order(x, occupancy))
            seen = np.flatnonzero(sums[:, 0] > 1e-4)
            sparse.append((seen, sums[seen]))
        return total, sparse

    def _difference(self, means: np.ndarray) -> np.ndarray:
        return adapted.difference(self.hmm.gmm, replace(self.hmm.gmm, means=means))

    def adapt(self, utterances: Sequence[np.ndarray]) -> np.ndarray:
        """(1 + sessions, Gaussians, 1 + dim): a speaker's difference from the common model, then each session's."""
        total, sparse = self._statistics(utterances)
        means = self._adapt_means(total)
        offsets = np.pad(self._session_offsets(sparse, means), ((1, 0), (0, 0), (0, means.shape[1] - self.statics)))
        return np.array([self._difference(means + offset[self._is_silence * 1]) for offset in offsets])

    def noisy_session(self, utterances: Sequence[np.ndarray]) -> np.ndarray:
        """(Gaussians, 1 + dim): one more session for `adapt`'s result, from speech in rooms and noise."""
        difference = self._difference(self._adapt_means(self._statistics(utterances)[0]))
        difference[:, 0] -= NOISY_HANDICAP
        return difference

    def stack(self, speakers: Sequence[np.ndarray]) -> tuple[Table, Table]:
        sessions = [session for speaker in speakers for session in speaker]
        return adapted.stack([speaker[0] for speaker in speakers]), adapted.stack(sessions)

    @cached_property
    def _background_sessions(self) -> Table | None:
        if self.noisy_background is None:
            return None
        return adapted.stack([np.zeros_like(self.noisy_background), self.noisy_background])

    def analyse(self, utterances: Sequence[np.ndarray]) -> Lattices:
        gmm, lattices, plausible, likeliest, first = self.hmm.gmm, [], [], [], 0

        def select(logliks: np.ndarray, frames: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, ...]:
            gaussians = gmm.starts[states, None] + np.arange(gmm.sizes[0])
            return first + frames, gaussians, logliks[gaussians, frames[:, None]]

        for logliks, occupancy in self._decode(utterances):
            frames, states = np.nonzero(occupancy > np.exp(-self.options.lattice_beam))
            lattices.append(np.full(occupancy.shape, -1, np.int32))
            lattices[-1][frames, states] = np.arange(len(frames))
            plausible.append(select(logliks, frames, states))
            likeliest.append(select(logliks, np.arange(len(occupancy)), occupancy.argmax(1)))
            first += len(occupancy)
        x, lengths = np.concatenate(utterances), np.array(list(map(len, utterances)))

        def joined(parts: list[tuple[np.ndarray, ...]]) -> Selection:
            return Selection(x, gmm.origin, *map(np.concatenate, zip(*parts, strict=True)))

        return Lattices(lattices, joined(plausible), joined(likeliest), lengths)

    def _viterbi(self, lattices: Lattices, values: np.ndarray) -> np.ndarray:
        edges = np.cumsum([cells.max(initial=-1) + 1 for cells in lattices.cells])[:-1]
        parts = zip(lattices.cells, np.split(np.ascontiguousarray(values), edges), strict=True)
        return np.nan_to_num([best_scores(self._network.graph, cells, part) for cells, part in parts], neginf=0.0)

    def logliks(self, lattices: Lattices, speakers: tuple[Table, Table] | None) -> np.ndarray:
        """(utterances, speakers): best-path log-likelihoods; for None, the common model's. 0 where no path fits.

        What a speaker's best session adds is measured in the likeliest states alone.
        """
        if speakers is None:
            values, table = lattices.plausible.ubm_logliks()[:, None], self._background_sessions
        else:
            values, table = lattices.plausible.adapted_logliks(speakers[0]), speakers[1]
        paths = self._viterbi(lattices, values)
        if table is None:
            return paths
        sessions = lattices.likeliest.adapted_means(table, lattices.lengths).reshape(*paths.shape, -1)
        # The common model is a session of its own. A speaker's model is used only with one of their offsets.
        best = sessions[..., 0 if speakers is None else 1 :].max(2)
        return paths + (paths != 0) * lattices.lengths[:, None] * (best - sessions[..., 0])
