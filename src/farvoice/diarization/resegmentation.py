"""Giving each piece to one of some voices, by an HMM with a state for each, as VBx does (Landini et al., 2022).

A voice is the mean of its pieces in this recording, so it is adapted to the room. No piece counts towards the mean
that it is compared with. A wrongly placed piece therefore cannot hold itself in place, and a group that has no voice
of its own loses its pieces.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.diarization.pieces import Piece

# Evidence is counted in seconds of speech that is as near to its voice as is usual in the recording.
_CHANGE_COST, _CHANGE_COST_AFTER_PAUSE = 0.17, 0.07
_PAUSE = 0.8  # seconds
_TALKATIVE = 0.025  # the prior for those who speak much: evidence for each factor of e in a voice's talking time


def viterbi(evidence: np.ndarray, change_costs: np.ndarray) -> np.ndarray:
    """The states (steps,) with the most `evidence` (steps, states), less the cost of each step that changes state."""
    totals, leaders = np.zeros(evidence.shape[1]), np.empty(len(evidence), int)
    changed = np.empty(evidence.shape, bool)
    for step, cost in enumerate(change_costs.tolist()):
        leaders[step] = leader = totals.argmax()
        after_change = totals[leader] - cost
        changed[step] = totals < after_change
        totals = np.maximum(totals, after_change) + evidence[step]
    path, state = np.empty(len(evidence), int), totals.argmax()
    for step in reversed(range(len(evidence))):
        path[step] = state
        state = leaders[step] if changed[step, state] else state
    return path


@dataclass(frozen=True)
class Block:
    """Pieces that are grouped together, in order of time. Labels (pieces,) number their voices from 0, without gaps."""

    pieces: Sequence[Piece]
    vectors: np.ndarray  # (pieces, dim), of unit length

    @cached_property
    def seconds(self) -> np.ndarray:
        return np.array([piece.seconds for piece in self.pieces], np.float32)

    @cached_property
    def cosines(self) -> np.ndarray:
        return self.vectors @ self.vectors.T

    @cached_property
    def _after_pause(self) -> np.ndarray:
        starts, ends = np.array([(piece.start, piece.end) for piece in self.pieces]).T
        return starts - np.roll(ends, 1) > _PAUSE

    def run_seconds(self, mask: np.ndarray) -> np.ndarray:
        """The speech in each run of the pieces in `mask` that neither a pause nor another piece breaks."""
        begins = mask & (self._after_pause | ~np.r_[False, mask[:-1]])
        return np.bincount(np.cumsum(begins)[mask] - 1, self.seconds[mask])

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """(voices, pieces): a piece's seconds where it belongs to the voice, and otherwise 0."""
        return (labels == np.arange(labels.max() + 1)[:, None]) * self.seconds

    def nearness(self, labels: np.ndarray) -> np.ndarray:
        """(pieces, voices): each piece's cosine with the sum of each voice's other pieces."""
        weights = self.weights(labels)
        products = self.cosines @ weights.T
        squared_lengths = np.einsum("vp,pv->v", weights, products) - weights.T * (2 * products - weights.T)
        return (products - weights.T) / np.sqrt(np.maximum(squared_lengths, 1e-3))

    def without(self, labels: np.ndarray, voice: int) -> np.ndarray:
        """The labels, with each piece of one voice given to the nearest of the others. That leaves a gap in them."""
        nearness = self.nearness(labels)
        nearness[:, voice] = -np.inf
        return np.where(labels == voice, nearness.argmax(1), labels)

    def resegment(self, labels: np.ndarray, passes: int, fewest: int) -> np.ndarray:
        """New labels, after estimating the voices and the path in turn. No pass may leave under `fewest` voices."""
        for _ in range(passes):
            nearness = self.nearness(labels)
            usual = max(float(np.average(nearness.max(1), weights=self.seconds)), 1e-3)
            evidence = nearness / usual + _TALKATIVE * np.log(self.weights(labels).sum(1))
            path = viterbi(
                self.seconds[:, None] * evidence, np.where(self._after_pause, _CHANGE_COST_AFTER_PAUSE, _CHANGE_COST)
            )
            voices, path = np.unique(path, return_inverse=True)
            if len(voices) < fewest or np.array_equal(path, labels):
                break
            labels = path
        return labels
