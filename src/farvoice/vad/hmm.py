"""Paper 3's use of the background HMM: one Viterbi pass finds the speech and scores it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.features.stream import Stream
from farvoice.models.grammar import SILENCE_STATES, free_network
from farvoice.models.hmm import HmmSet, Network
from farvoice.models.lattice import viterbi
from farvoice.vad.detector import Detector, Signal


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


@dataclass(frozen=True)
class HmmDetector(Detector):
    TAG = "hmm"

    features: Stream  # those that the HMM was trained on
    segmenter: Segmenter

    def voiced(self, signal: Signal) -> np.ndarray:
        sounding = signal.sounding
        return self.segmenter(self.features.aligned(signal.samples, sounding), sounding)[0]
