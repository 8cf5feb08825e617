"""How a network's embeddings of ordinary speech are spread, as statistics that hold no one person's embedding."""

from dataclasses import dataclass

import numpy as np

from farvoice.scoring.nuisance import Nuisance, unit_length

_SHRINKAGE = 0.3  # of the mean variance, added in every direction


@dataclass(frozen=True)
class Population:
    deviation: float  # of the cosine between two people's compensated embeddings
    usual_length: float  # of a compensated embedding, before it is scaled
    # (dim, dim): undoes the compensation and whitens. What is rare in ordinary speech then stands out.
    whitening: np.ndarray

    @classmethod
    def fit(cls, nuisance: Nuisance, embeddings: np.ndarray, speakers: np.ndarray) -> "Population":
        """From (count, dim) of at least two `speakers` (count,)."""
        dim, shrunk = embeddings.shape[1], nuisance.shrink(embeddings)
        some = slice(None, None, len(embeddings) // 2000 + 1)
        cosines = unit_length(shrunk[some]) @ unit_length(shrunk[some]).T
        deviation = np.sqrt(np.square(cosines[speakers[some, None] != speakers[some]]).mean())
        plain = unit_length(embeddings - nuisance.centre).astype(float)
        variances, axes = np.linalg.eigh(plain.T @ plain * dim / len(plain))
        shrinkage = max(_SHRINKAGE, dim / len(np.unique(speakers)) / 2)  # few people leave many directions unseen
        whitening = np.linalg.solve(
            np.eye(dim) - nuisance.axes.T @ nuisance.axes, axes / np.sqrt(variances + shrinkage)
        )
        return cls(float(deviation), float(np.median(np.linalg.norm(shrunk, axis=1))), whitening.astype(np.float32))

    def whiten(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of compensated vectors: their whitened directions, and their rarity, which is the log of the length there."""
        whitened = vectors @ self.whitening
        return unit_length(whitened), np.log(np.linalg.norm(whitened, axis=-1) + 1e-9)
