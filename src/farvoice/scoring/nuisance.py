"""Shrinking the directions in which one speaker's embeddings differ: rooms, noise, words and days."""

from __future__ import annotations  # or naming np.random would load it

from dataclasses import dataclass

import numpy as np

_RANK = 400
_SOFTNESS = 6.0  # a direction with this many times the residual variance loses half of its own


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-12))


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    """Through the small Gram matrix, which is several times faster than QR."""
    values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
    return basis @ (vectors / np.sqrt(np.maximum(values, values[-1] * 1e-7 + 1e-30))).astype(np.float32)


def principal_axes(x: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Axes (dim, count) and variances of the rows of `x`, by randomised subspace iteration."""
    basis = x.T @ rng.standard_normal((len(x), count + min(count, 30)), np.float32)
    for _ in range(2):
        basis = x.T @ (x @ _orthonormal(basis))
    basis = _orthonormal(_orthonormal(basis))
    projected = x @ basis
    values, vectors = np.linalg.eigh(projected.T @ projected)
    return basis @ vectors[:, : -count - 1 : -1], np.maximum(values[: -count - 1 : -1], 0) / len(x)


@dataclass(frozen=True)
class Nuisance:
    centre: np.ndarray
    axes: np.ndarray  # (rank, dim), each scaled by the root of the share that is taken away along it

    @classmethod
    def fit(cls, embeddings: np.ndarray, speakers: np.ndarray, rng: np.random.Generator) -> Nuisance:
        """Overwrites `embeddings` (count, dim)."""
        centre, labels = embeddings.mean(0), np.unique(speakers)
        for speaker in labels:
            own = unit_length(embeddings[speakers == speaker] - centre)
            embeddings[speakers == speaker] = own - own.mean(0)
        rank = max(1, min(_RANK, (len(embeddings) - len(labels)) // 4, embeddings.shape[1] // 2))
        axes, variances = principal_axes(embeddings, rank, rng)
        total = np.einsum("ij,ij->i", embeddings, embeddings).mean()
        residual = max((total - variances.sum()) / (embeddings.shape[1] - rank), 1e-12)
        removed = 1 - (1 + variances / (_SOFTNESS * residual)) ** -0.5
        return cls(centre, (axes * np.sqrt(removed)).T.astype(np.float32))

    def shrink(self, embeddings: np.ndarray) -> np.ndarray:
        x = embeddings - self.centre
        return x - (x @ self.axes.T) @ self.axes

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        return unit_length(self.shrink(embeddings))
