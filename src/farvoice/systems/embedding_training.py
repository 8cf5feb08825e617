"""Training the embedding system's back end from the embeddings of degraded copies of background speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.network import NetworkExtractor
from farvoice.scoring.back_end import BackEnd, split_blocks
from farvoice.scoring.cohort import Cohort
from farvoice.scoring.network_nuisance import network_nuisance
from farvoice.scoring.nuisance import Nuisance
from farvoice.scoring.population import Population
from farvoice.systems.embedding_plans import Plan

FOLDS = 3
LEAST_SPEAKERS = 12  # for a cohort and for calibration
_COHORT_TESTS = 600
_ENROLMENT_PIECES, _TEST_PIECES = 5, 3


def folds_of(speakers: np.ndarray) -> np.ndarray:
    """Each piece's fold. Every fold gets its share of the speakers who have much speech."""
    return (np.argsort(np.argsort(np.bincount(speakers), kind="stable")) % FOLDS)[speakers]


@dataclass(frozen=True)
class Background:
    """Pieces of speech, each embedded in every one of the plan's copies."""

    embeddings: np.ndarray  # (copies, pieces, dim), in half precision to spare memory
    blocks: Sequence[int]
    speakers: np.ndarray  # (pieces,): numbered from 0
    plan: Plan
    ordinary: np.ndarray  # (pieces,): false for other kinds of voice, such as children, who set no thresholds

    def _voices(self, groups: list[np.ndarray]) -> np.ndarray:
        """An embedding of each group of pieces, made as enrolment makes it."""
        copies = self.embeddings[: len(self.plan.enrolment)]
        return np.array([self.plan.weights @ copies[:, pieces].mean(1, np.float32) for pieces in groups])

    def fit(self, used: np.ndarray, cohort: bool, seed: int) -> BackEnd:
        """From the pieces where the mask `used` is true. With `cohort`, scores are normalised against them."""
        if self.plan.kind == NetworkExtractor.TAG:
            return self._for_network(used, cohort)
        back_end = self._whitened(used, seed)
        return self._with_cohort(back_end, used, seed) if cohort else back_end

    def _for_network(self, used: np.ndarray, with_population: bool) -> BackEnd:
        usual_copies = [not (copy.band or copy.distortion) for copy in self.plan.copies]
        usual = np.concatenate(self.embeddings[usual_copies][:, used & self.ordinary], dtype=np.float32)
        copies = self.embeddings[:, used].astype(np.float32)
        nuisance = network_nuisance(copies, usual.mean(0), self.speakers[used], self.ordinary[used])
        speakers = np.tile(self.speakers[used & self.ordinary], sum(usual_copies))
        return BackEnd([nuisance], population=Population.fit(nuisance, usual, speakers) if with_population else None)

    def _whitened(self, used: np.ndarray, seed: int) -> BackEnd:
        labels = np.concatenate([self.speakers[used] * 1000 + round(100 * copy.speed) for copy in self.plan.copies])
        blocks = split_blocks(self.embeddings, self.blocks)
        rows = (block[:, used].reshape(len(labels), -1).astype(np.float32) for block in blocks)
        return BackEnd([Nuisance.fit(x, labels, np.random.default_rng(seed)) for x in rows])

    def _with_cohort(self, back_end: BackEnd, used: np.ndarray, seed: int) -> BackEnd:
        people, pieces = np.unique(self.speakers[used]), np.flatnonzero(used)
        drawn = np.random.default_rng(seed).permutation(len(self.plan.copies) * len(pieces))[:_COHORT_TESTS]
        copies, chosen = drawn // len(pieces), pieces[drawn % len(pieces)]
        tests = back_end.compensate(self.embeddings[copies, chosen])
        enrolments = [np.flatnonzero(self.speakers == person)[:_ENROLMENT_PIECES] for person in people]
        voices = back_end.compensate(self._voices(enrolments))
        return BackEnd(back_end.nuisances, Cohort.build(tests, voices, people[:, None] == self.speakers[chosen]))

    def trials(self, back_end: BackEnd, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Target and impostor scores among the held-out speakers.

        A speaker's first pieces enrol and their last ones test, which crosses sessions where there are several.
        """
        people, enrolments, tests = np.unique(self.speakers[held_out]), [], []
        for person in people:
            pieces = np.flatnonzero(self.speakers == person)
            enrolments.append(pieces[: min(_ENROLMENT_PIECES, max(1, len(pieces) - 1))])
            tests += pieces[len(enrolments[-1]) :][-_TEST_PIECES:].tolist()
        copies = len(self.plan.enrolment)
        heard = back_end.project_tests(np.concatenate(self.embeddings[:copies, tests]))
        scores = back_end.score(heard, back_end.project_voices(self._voices(enrolments)))
        same = np.tile(self.speakers[tests], copies)[:, None] == people
        return scores[same], scores[~same]
