"""Training `robust`'s back end from the embeddings of degraded copies of background speech."""

from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.degrade import Degradation
from farvoice.scoring.cohort import Cohort
from farvoice.scoring.nuisance import Nuisance
from farvoice.systems.robust import ENROLMENT_WEIGHTS, BackEnd, Embeddings

# The first four stand for enrolment's conditions. Speech at another speed counts as another speaker's.
COPIES = (
    Degradation(),
    *(Degradation(room=0.8, noise=0.5, colour=2.5, speed=speed) for speed in (1, 1, 1, 0.9, 0.9, 1.1, 1.1)),
)
FOLDS = 3
LEAST_SPEAKERS = 12  # for a cohort and for calibration
_COHORT_TESTS = 600
_ENROLMENT_PIECES, _TEST_PIECES = 5, 3


def fit_nuisance(embeddings: np.ndarray, speakers: np.ndarray, rng: np.random.Generator) -> Nuisance:
    """From one stream's (copies, pieces, dim), and each piece's speaker."""
    labels = np.concatenate([speakers * 1000 + round(100 * copy.speed) for copy in COPIES])
    return Nuisance.fit(embeddings.reshape(len(labels), -1).astype(np.float32), labels, rng)


def folds_of(speakers: np.ndarray) -> np.ndarray:
    """Each piece's fold. Speakers with much speech are spread over all folds."""
    return (np.argsort(np.argsort(np.bincount(speakers), kind="stable")) % FOLDS)[speakers]


@dataclass(frozen=True)
class Background:
    streams: list[np.ndarray]  # each (copies, pieces, dim)
    speakers: np.ndarray  # (pieces,)

    def _voices(self, groups: list[np.ndarray]) -> Embeddings:
        """Made as enrolment makes them, from each group of pieces."""
        copies = len(ENROLMENT_WEIGHTS)
        return [
            np.array([ENROLMENT_WEIGHTS @ own[:copies, g].mean(1, np.float32) for g in groups]) for own in self.streams
        ]

    def back_end(self, nuisances: list[Nuisance], used: np.ndarray, rng: np.random.Generator) -> BackEnd:
        """With a cohort from the pieces where the mask `used` is true."""
        plain, people, pieces = BackEnd(nuisances), np.unique(self.speakers[used]), np.flatnonzero(used)
        copy, at = np.divmod(rng.permutation(len(COPIES) * len(pieces))[:_COHORT_TESTS], len(pieces))
        tests = plain.project([own[copy, pieces[at]] for own in self.streams])
        voices = plain.project(self._voices([np.flatnonzero(self.speakers == p)[:_ENROLMENT_PIECES] for p in people]))
        return BackEnd(nuisances, Cohort.build(tests, voices, people[:, None] == self.speakers[pieces[at]]))

    def trials(self, back_end: BackEnd, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Target and impostor scores among the held-out speakers.

        A speaker's first pieces enrol and their last ones test, which crosses sessions where there are several.
        """
        groups = [np.flatnonzero(self.speakers == person) for person in np.unique(self.speakers[held_out])]
        enrolments = [own[: min(_ENROLMENT_PIECES, max(1, len(own) - 1))] for own in groups]
        tests = np.concatenate([own[len(used) :][-_TEST_PIECES:] for own, used in zip(groups, enrolments, strict=True)])
        copies = len(ENROLMENT_WEIGHTS)
        heard = back_end.encode([np.concatenate(own[:copies, tests]) for own in self.streams], as_voices=False)
        scores = back_end.score(heard, back_end.encode(self._voices(enrolments), as_voices=True))
        same = np.tile(self.speakers[tests], copies)[:, None] == self.speakers[[own[0] for own in groups]]
        return scores[same], scores[~same]
