"""What the limits on a shared channel need to know of a cohort. A model keeps it, since it is slow to work out."""

from dataclasses import dataclass

import numpy as np

from farvoice.scoring.back_end import BackEnd, split_blocks
from farvoice.scoring.cohort import Cohort

SPAN_VOICES = 271  # at most: the limits' weights were fitted with no more
_NUISANCE_AXES = 100  # of each block: the strongest ones, which show rooms and noise
_FOLDS = 3


def _discriminant(points: np.ndarray) -> np.ndarray:
    """Weights that tell points (count, dim) from the origin. A new point's product with them is 1 on average."""

    def fit(chosen: np.ndarray) -> np.ndarray:
        covariance = np.atleast_2d(np.cov(chosen.T))
        ridge = (covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
        return np.linalg.solve(covariance + ridge, chosen.mean(0))

    folds = np.arange(len(points)) % _FOLDS
    weights = [fit(points[folds != fold]) for fold in range(_FOLDS)]
    held_out = np.mean([(points[folds == fold] @ weights[fold]).mean() for fold in range(_FOLDS)])
    return np.mean(weights, 0) / max(held_out, 1e-9)


def _voice_dimensions(cohort: Cohort) -> np.ndarray:
    of_voices, of_tests = (np.einsum("ij,ij->j", x, x) for x in (cohort.voices, cohort.tests))
    ranks = (of_voices / (of_tests + 1e-20)).argsort().argsort()
    return (ranks / len(ranks)).astype(np.float32) ** 3


def _clean_direction(back_end: BackEnd, cohort: Cohort) -> np.ndarray:
    """The linear discriminant, along the nuisance axes, between the cohort's voices and the origin.

    The origin is the mean of degraded speech, and the cohort's voices are mostly clean.
    """
    axes = [nuisance.axes[:_NUISANCE_AXES] for nuisance in back_end.nuisances]
    voices = split_blocks(cohort.voices, [len(nuisance.centre) for nuisance in back_end.nuisances])
    removed = np.concatenate([np.einsum("ij,ij->i", block, block) for block in axes])
    restore = 1 / (np.sqrt(removed) * (1 - removed) + 1e-9)  # undoes the back end's shrinking along each axis
    places = restore * np.hstack([part @ block.T for part, block in zip(voices, axes, strict=True)]).astype(float)
    parts = split_blocks((restore * _discriminant(places)).astype(np.float32), list(map(len, axes)))
    return np.concatenate([part @ block for part, block in zip(parts, axes, strict=True)])


@dataclass(frozen=True)
class CohortGeometry:
    inverse_gram: np.ndarray  # of the cohort's first SPAN_VOICES voices
    # (dim,): from 0 to 1, and highest where the cohort's voices vary most, as compared with its degraded tests.
    voice_dimensions: np.ndarray
    # (dim,): a vector's product with it is about 1 for a close, quiet enrolment, and 0 or less in rooms and noise.
    clean_direction: np.ndarray

    @classmethod
    def of(cls, back_end: BackEnd) -> "CohortGeometry | None":
        """None for a back end that has no cohort."""
        if (cohort := back_end.cohort) is None:
            return None
        voices = cohort.voices[:SPAN_VOICES]
        inverse_gram = np.linalg.pinv(voices @ voices.T, 1e-3, hermitian=True)
        return cls(inverse_gram, _voice_dimensions(cohort), _clean_direction(back_end, cohort))
