"""The directions in a pretrained network's embeddings that different people share: channels, and kinds of voice."""

import numpy as np

from farvoice.scoring.nuisance import Nuisance, unit_length

# A direction keeps 1 / sqrt(1 + weight x variance) of itself. Variances are in units of a unit vector's mean variance.
_CHANNEL_WEIGHT, _KIND_WEIGHT, _SPEAKER_WEIGHT = 4.0, 0.4, 0.45
_CHANCE = 1.25  # a channel's direction must stand out from those of random vectors by this factor
_KINDS = 2  # of other voices, such as children and speakers of another language
_AMPLE_SPEAKERS = 100  # with this many, the differences between speakers get half of their weight


def _moment(vectors: np.ndarray) -> np.ndarray:
    """(dim, dim), from (count, dim). Unit vectors that point anywhere give the identity."""
    vectors = vectors.reshape(-1, vectors.shape[-1]).astype(float)
    return vectors.T @ vectors * vectors.shape[1] / len(vectors)


def _shrinking(moment: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(moment)
    return axes / np.sqrt(1 + np.maximum(variances, 0)) @ axes.T


def _channel_moment(copies: np.ndarray) -> np.ndarray:
    """Of what degraded copies hold besides their original, less the part that points in no particular direction."""
    original, degraded = unit_length(copies[0]), unit_length(copies[1:])
    changes = degraded - np.sum(degraded * original, -1, keepdims=True) * original
    variances, axes = np.linalg.eigh(_moment(changes))
    by_chance = variances.mean() * (1 + np.sqrt(len(axes) ** 2 / changes.size)) ** 2  # Marchenko and Pastur's limit
    return axes * np.maximum(variances - _CHANCE * by_chance, 0) @ axes.T


def _kind_moment(copies: np.ndarray, speakers: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Of the ordinary speakers' mean, and of the main axes of the others. A mean is a language's and a corpus's too."""
    pieces = unit_length(copies).mean(0)
    moment = _moment(pieces[ordinary].mean(0))
    if not ordinary.all():
        others = np.array([pieces[speakers == person].mean(0) for person in np.unique(speakers[~ordinary])])
        variances, axes = np.linalg.eigh(_moment(others))
        moment += _KINDS * axes[:, -_KINDS:] * variances[-_KINDS:] @ axes[:, -_KINDS:].T
    return moment


def network_nuisance(copies: np.ndarray, centre: np.ndarray, speakers: np.ndarray, ordinary: np.ndarray) -> Nuisance:
    """From the embeddings (copies, pieces, dim) of pieces of speech, as they were recorded and then degraded.

    `speakers` (pieces,) numbers who speaks in each piece, and `ordinary` (pieces,) is false for other kinds of voice.
    """
    centred, people = copies - centre, len(np.unique(speakers))
    shared = _CHANNEL_WEIGHT * _channel_moment(centred) + _KIND_WEIGHT * _kind_moment(copies, speakers, ordinary)
    mapping = _shrinking(shared)
    # Speakers differ far more in a few directions than in the rest, and impostors who agree in those score high.
    weight = _SPEAKER_WEIGHT * people / (people + _AMPLE_SPEAKERS)
    mapping = mapping @ _shrinking(weight * _moment(unit_length(centred @ mapping)))
    axes, gains, _ = np.linalg.svd(mapping)  # cosines do not change with a rotation or a scale
    return Nuisance(centre, (axes * np.sqrt(1 - gains / gains[0])).T.astype(np.float32))
