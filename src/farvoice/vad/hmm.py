"""Paper 3's use of the background HMM: one Viterbi pass finds the speech and scores it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.models.grammar import SILENCE_STATES, free_network
from farvoice.models.hmm import HmmSet, Network
from farvoice.models.lattice import viterbi


@dataclass(frozen=True)
class Segmenter:
    hmm: HmmSet

    @cached_property
    def _network(self) -> Network:
        return free_network(self.hmm)

    def __call__(self, x: np.ndarray, sounding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each frame: whether it is speech, and its share of the best path's log-likelihood.

        Frames that are not `sounding`, digital silence, are left out of the search, since no model has seen the like.
        """
        speech, scores, network = np.zeros(len(x), bool), np.zeros(len(x)), self._network
        path, path_scores = viterbi(network.graph, self.hmm.gmm.logliks(x[sounding], network.mixtures))
        if len(path):
            speech[sounding] = network.mixtures[network.graph.pdfs[path]] >= SILENCE_STATES
            scores[sounding] = path_scores
        return speech, scores
