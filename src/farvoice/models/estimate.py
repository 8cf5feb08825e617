"""New mixtures from statistics: maximum likelihood, MAP and splitting."""

from __future__ import annotations  # or naming np.random would load it

from dataclasses import replace

import numpy as np

from farvoice.models.gmm import Gmm, Stats
from farvoice.native.compiled import kernel

_UNSEEN = 1e-3  # a Gaussian with less occupancy than this keeps its parameters
_MIN_WEIGHT = 1e-8
_RESOLUTION = 5e-7  # a variance below this share of the squared mean is only the rounding of float32 moments
_FRAMES_PER_CODEWORD = 25  # enough for a start; EM then sees every frame


def _square(means: np.ndarray, full: bool) -> np.ndarray:
    return means[:, :, None] * means[:, None] if full else means**2


def _second_moments(gmm: Gmm, stats: Stats) -> np.ndarray:
    """The second-order statistics, shaped like the covariances."""
    second = stats.sums[:, 1 + gmm.dim :]
    if not gmm.full:
        return second
    rows, columns = np.triu_indices(gmm.dim)
    matrices = np.empty_like(gmm.covariances)
    matrices[:, rows, columns] = matrices[:, columns, rows] = second
    return matrices


def _column(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _normalise(weights: np.ndarray, gmm: Gmm) -> np.ndarray:
    return weights / np.repeat(np.add.reduceat(weights, gmm.starts[:-1]), gmm.sizes)


def _floor(covariances: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """A full covariance is floored in every direction, which keeps it positive definite."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    scale = np.sqrt(np.outer(*[np.broadcast_to(floor, covariances.shape[-1])] * 2))
    values, vectors = np.linalg.eigh(covariances / scale)
    return (vectors * np.maximum(values, 1)[:, None]) @ vectors.transpose(0, 2, 1) * scale


def map_update(prior: Gmm, stats: Stats, relevance: float, parts: str = "m", floor: np.ndarray | float = 1e-6) -> Gmm:
    """Reynolds' MAP update of the means, weights and variances named by the letters in `parts`.

    The prior counts as `relevance` frames for each Gaussian, so a relevance of 0 is maximum likelihood.
    """
    prior_frames = np.where(stats.counts < _UNSEEN, max(relevance, 1.0), relevance)
    total, old = stats.counts + prior_frames, prior.means - prior.origin
    means = (stats.sums[:, 1 : 1 + prior.dim] + prior_frames[:, None] * old) / total[:, None]
    weights, covariances = prior.weights, prior.covariances
    if "v" in parts:
        second = _second_moments(prior, stats)
        raw = second + _column(prior_frames, second) * (prior.covariances + _square(old, prior.full))
        spread = raw / _column(total, raw) - _square(means, prior.full)
        covariances = _floor(spread if prior.full else spread * (spread > _RESOLUTION * means**2), floor)
    if "w" in parts:
        seen, data_share = _normalise(stats.counts + _UNSEEN * prior.weights, prior), stats.counts / total
        blend = data_share * seen + (1 - data_share) * prior.weights if relevance else seen
        weights = _normalise(np.maximum(blend, _MIN_WEIGHT), prior)
    return Gmm(weights, means + prior.origin if "m" in parts else prior.means, covariances, prior.starts)


def ml_update(gmm: Gmm, stats: Stats, floor: np.ndarray | float) -> Gmm:
    return map_update(gmm, stats, 0.0, "mwv", floor)


def shrink(gmm: Gmm, counts: np.ndarray, frames: float) -> Gmm:
    """Add `frames` frames' worth of the pooled covariance to each Gaussian, so that few frames can train a full one."""
    pooled, n = np.average(gmm.covariances, 0, counts + _UNSEEN), _column(counts + _UNSEEN, gmm.covariances)
    return replace(gmm, covariances=(n * gmm.covariances + frames * pooled) / (n + frames))


def variances(gmm: Gmm) -> np.ndarray:
    """(Gaussians, dim)"""
    return np.diagonal(gmm.covariances, axis1=1, axis2=2) if gmm.full else gmm.covariances


def relative_floor(pooled: Gmm, share: float) -> np.ndarray:
    """A variance floor at a share of the data's variance, positive even for a constant column."""
    return np.maximum(share * variances(pooled)[0], 1e-6 * (1 + pooled.means[0] ** 2))


def split(gmm: Gmm, sizes: np.ndarray | int, spread: float = 0.1, rng: np.random.Generator | None = None) -> Gmm:
    """Grow each mixture to its size by halving its heaviest Gaussian, again and again.

    The halves lie `spread` standard deviations to either side: in every dimension alike or, given `rng`, at random.
    """
    weights, means, parents, deviations = [], [], [], np.sqrt(variances(gmm))
    sizes = np.maximum(sizes, gmm.sizes)
    for first, had, size in zip(gmm.starts, gmm.sizes, sizes, strict=False):
        parent = np.pad(np.arange(first, first + had), (0, size - had), "edge")
        weight, mean = gmm.weights[parent], gmm.means[parent]
        for new in range(had, size):
            heaviest = int(weight[:new].argmax())
            step = spread * deviations[parent[heaviest]] * (1 if rng is None else rng.choice((-1, 1), gmm.dim))
            weight[[heaviest, new]], parent[new] = weight[heaviest] / 2, parent[heaviest]
            mean[new], mean[heaviest] = mean[heaviest] - step, mean[heaviest] + step
        weights.append(weight)
        means.append(mean)
        parents.append(parent)
    covariances = gmm.covariances[np.concatenate(parents)]
    return Gmm(np.concatenate(weights), np.concatenate(means), covariances, np.concatenate([[0], np.cumsum(sizes)]))


@kernel
def _move_to_centroids(x: np.ndarray, nearest: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Put each codeword at the mean of its frames, if it has any, and return how many each has."""
    counts = np.zeros(len(codebook))
    for t in range(len(x)):
        counts[nearest[t]] += 1
        codeword, frame, step = codebook[nearest[t]], x[t], np.float32(1 / counts[nearest[t]])
        for i in range(len(frame)):
            codeword[i] += step * (frame[i] - codeword[i])
    return counts


def lbg_codebook(x: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Codewords (size, dim) of standardised frames, and their shares, by Linde, Buzo and Gray's splitting."""
    codebook, counts = np.zeros((1, x.shape[1]), np.float32), np.ones(1)
    while len(codebook) < size:
        heaviest = np.argsort(-counts, kind="stable")[: size - len(codebook)]
        codebook = np.vstack([codebook, codebook[heaviest] - 0.1])
        codebook[heaviest] += 0.1
        sample = np.ascontiguousarray(x[:: max(1, len(x) // (_FRAMES_PER_CODEWORD * max(len(codebook), 16)))])
        for _ in range(3):
            nearest = (sample @ codebook.T - np.square(codebook).sum(1) / 2).argmax(1)
            counts = _move_to_centroids(sample, nearest, codebook)
    return codebook, (counts + 1) / (counts + 1).sum()


def train_gmm(x: np.ndarray, size: int, floor: float, passes: int) -> Gmm:
    """A diagonal mixture of frames prior_frames in memory: a codebook, then EM."""
    mean, variance = x.mean(0), np.maximum(x.var(0), floor)
    codebook, weights = lbg_codebook((x - mean) / np.sqrt(variance), size)
    within = np.maximum(variance * (1 - weights @ codebook**2), np.maximum(0.1 * variance, floor))
    gmm = Gmm.single(weights, mean + np.sqrt(variance) * codebook.astype(float), np.tile(within, (size, 1)))
    for _ in range(passes):
        gmm = ml_update(gmm, gmm.accumulate([x]), floor)
    return gmm
