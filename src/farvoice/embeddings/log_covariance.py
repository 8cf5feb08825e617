"""A voice as a vector: for each broad class of sounds, the mean and the matrix logarithm of the covariance.

A room or a microphone mostly shifts cepstra, which leaves their covariance alone; and the logarithm lays covariance
matrices out in a flat space, where cosines and linear projections make sense.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.base import Extractor
from farvoice.embeddings.matrix_log import matrix_log
from farvoice.models.estimate import train_gmm
from farvoice.models.gmm import Gmm

_CLASSES = 4
_CLASS_CEPSTRA = 8  # classes are told apart by the broad shape of the spectrum, less the utterance's mean
_SHARPNESS = 0.8  # of the class posteriors
_COVARIANCE_PRIOR, _MEAN_PRIOR = 0.64, 0.05  # seconds of speech
_EIGENVALUE_FLOOR = 0.05
_MEAN_WEIGHT = 0.35


def _class_moments(classes: Gmm, x: np.ndarray, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts (classes, 1), means (classes, dim) and scatter (classes, dim, dim) of `x`, classified by `centred`."""
    logliks = _SHARPNESS * classes.diagonal_logliks(centred[:, : classes.dim])
    posteriors = np.exp(np.maximum(logliks - logliks.max(0), -30))
    posteriors /= posteriors.sum(0)
    counts = posteriors.sum(1, keepdims=True) + np.float32(1e-3)
    means = posteriors @ x / counts
    weighted = (x - means[:, None]) * np.sqrt(posteriors)[..., None]
    return counts, means, weighted.mT @ weighted


@dataclass(frozen=True)
class StreamEmbedder:
    """For one of the front end's streams."""

    classes: Gmm
    means: np.ndarray  # (classes, dim)
    whiteners: np.ndarray  # (classes, dim, dim): take each class's average covariance to the identity
    frame_seconds: float

    @classmethod
    def fit(cls, pieces: Sequence[np.ndarray], frame_seconds: float) -> "StreamEmbedder":
        """From the speech frames (frames, dim) of many pieces of speech."""
        x = np.concatenate([piece - piece.mean(0) for piece in pieces])
        classes = train_gmm(np.ascontiguousarray(x[::2, :_CLASS_CEPSTRA]), _CLASSES, 0.01, 15)
        counts, means, scatter = _class_moments(classes, x, x)
        covariances = scatter / counts[..., None]
        deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2) + 1e-12)[..., None]
        values, vectors = np.linalg.eigh(covariances / deviations / deviations.mT)
        whiteners = (vectors / np.sqrt(values + 0.01)[:, None]) @ vectors.mT / deviations
        offset = np.mean([piece.mean(0) for piece in pieces], 0)
        return cls(classes, means + offset, whiteners.astype(np.float32), frame_seconds)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(classes x (dim (dim + 3) / 2),) from speech frames."""
        counts, means, scatter = _class_moments(self.classes, x, x - x.mean(0))
        dim, prior = x.shape[1], _COVARIANCE_PRIOR / self.frame_seconds
        white = self.whiteners.mT @ scatter @ self.whiteners + prior * np.eye(dim, dtype=np.float32)
        total, floor = counts[..., None] + prior, _EIGENVALUE_FLOOR * np.eye(dim, dtype=np.float32)
        logarithms = matrix_log(white / total + floor, prior / total + _EIGENVALUE_FLOOR)
        logarithms[:, np.arange(dim), np.arange(dim)] *= np.sqrt(0.5)  # the other entries stand for two each
        shifts = ((means - self.means)[:, None] @ self.whiteners)[:, 0]
        shifts = shifts * counts / (counts + _MEAN_PRIOR / self.frame_seconds)
        return np.hstack([logarithms[:, np.tri(dim, dtype=bool)], _MEAN_WEIGHT * shifts]).ravel()


@dataclass(frozen=True)
class LogCovariance(Extractor):
    """`robust`'s extractor: the vectors of all the streams, end to end."""

    TAG = "log-covariance"

    streams: list[StreamEmbedder]

    @property
    def frame_seconds(self) -> float:
        return self.streams[0].frame_seconds

    @property
    def blocks(self) -> list[int]:
        return [classes * dim * (dim + 3) // 2 for classes, dim in (stream.means.shape for stream in self.streams)]

    def embed(self, frames: np.ndarray) -> np.ndarray:
        columns = np.split(frames, np.cumsum([stream.means.shape[1] for stream in self.streams])[:-1], 1)
        return np.hstack([stream(x) for stream, x in zip(self.streams, columns, strict=True)], dtype=np.float32)
