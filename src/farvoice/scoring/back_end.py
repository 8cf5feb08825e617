"""From embeddings to scores: nuisance compensation, a cosine, and normalisation against a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.scoring.cohort import Cohort, normalise
from farvoice.scoring.nuisance import Nuisance
from farvoice.scoring.population import Population


class Projected(NamedTuple):
    """Embeddings that are ready to be compared."""

    vectors: np.ndarray  # (count, dim), of unit length
    norms: np.ndarray  # (2, count): the mean and the deviation of each one's scores against the cohort
    with_cohort: np.ndarray | None = None  # (count, the cohort's voices): the cosines of tests


def split_blocks(embeddings: np.ndarray, blocks: Sequence[int]) -> list[np.ndarray]:
    """Views of each block, along the last axis."""
    return np.split(embeddings, np.cumsum(blocks)[:-1], -1)


@dataclass(frozen=True)
class BackEnd:
    """The score is the mean of the blocks' cosines, normalised where there is a cohort."""

    nuisances: list[Nuisance]  # one for each block of the embedding
    cohort: Cohort | None = None
    population: Population | None = None  # of a network, in place of a cohort; it moves thresholds, not scores

    @classmethod
    def cosine(cls, centre: np.ndarray) -> "BackEnd":
        """The plain cosine about `centre`."""
        return cls([Nuisance(centre, np.empty((0, len(centre)), np.float32))])

    @property
    def centre(self) -> np.ndarray:
        """The mean embedding of the training speech."""
        return np.concatenate([nuisance.centre for nuisance in self.nuisances])

    def compensate(self, embeddings: np.ndarray) -> np.ndarray:
        """(count, dim), of unit length."""
        blocks = [len(nuisance.centre) for nuisance in self.nuisances]
        if embeddings.shape[1] != sum(blocks):
            raise FarvoiceError(f"the embeddings have {embeddings.shape[1]} dimensions, and the back end {sum(blocks)}")
        parts = zip(self.nuisances, split_blocks(embeddings, blocks), strict=True)
        return np.hstack([nuisance(part) for nuisance, part in parts]) / np.float32(np.sqrt(len(blocks)))

    def project_tests(self, embeddings: np.ndarray) -> Projected:
        vectors = self.compensate(embeddings)
        if self.cohort is None:
            return Projected(vectors, _no_norms(vectors))
        cosines = vectors @ self.cohort.voices.T
        return Projected(vectors, self.cohort.of_tests(cosines), cosines)

    def project_voices(self, embeddings: np.ndarray) -> Projected:
        vectors = self.compensate(embeddings)
        return Projected(vectors, self.cohort.of_voices(vectors) if self.cohort else _no_norms(vectors))

    def score(self, tests: Projected, voices: Projected) -> np.ndarray:
        """(tests, voices)"""
        return normalise(tests.vectors @ voices.vectors.T, tests.norms, voices.norms)


def _no_norms(vectors: np.ndarray) -> np.ndarray:
    return np.array([[0], [1]], np.float32).repeat(len(vectors), 1)
