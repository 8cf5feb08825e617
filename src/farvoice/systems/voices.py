"""How many voices some speech holds, for any system and with no threshold.

The speech is cut into short pieces, and each becomes a vector whose cosine with a stranger's is near zero. What
counts is how much more some pieces resemble each other than they do the rest.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from farvoice.embeddings.base import Embedding
from farvoice.models.gmm import Gmm
from farvoice.scoring.nuisance import unit_length
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.frontend import Speech
from farvoice.systems.hybrid import Hybrid
from farvoice.systems.model import Heard, Model

# The likeness of two groups of one voice's pieces is rarely lower, and that of two voices rarely higher.
_ONE_VOICE = 0.55
_SIGNIFICANT = 4.0  # standard errors by which the halves of a piece must be more alike than those of different pieces
_LEAST_SPEECH = 0.8  # seconds in a piece
_RELEVANCE = 4.0  # of the MAP adaptation behind a supervector


def spread_pieces(signals: Iterable[np.ndarray], size: int, total: int, most: int) -> list[np.ndarray]:
    """Up to `most` pieces of `size` samples, evenly spread over signals that have `total` samples together."""
    step, pieces, held, skip = max(size, total // most), list[np.ndarray](), np.empty(0, np.float32), 0
    for signal in signals:
        held = np.concatenate([held, signal])
        while len(held) >= skip + size and len(pieces) < most:
            pieces.append(held[skip : skip + size].copy())
            held, skip = held[skip + size :], step - size
        held, skip = held[skip:], max(0, skip - len(held))
    return pieces


def _supervector(background: Gmm, speech: Speech) -> np.ndarray:
    """How MAP adaptation moves a background mixture's means, in its own deviations."""
    mixture = Gmm.single(background.weights / background.weights.sum(), background.means, background.covariances)
    stats = mixture.accumulate([np.ascontiguousarray(speech.feats[speech.voiced, : mixture.dim])])
    counts = stats.counts[:, None]
    shifts = (stats.sums[:, 1 : 1 + mixture.dim] - counts * (mixture.means - mixture.origin)) / (counts + _RELEVANCE)
    return (shifts * np.sqrt(mixture.weights[:, None] / mixture.covariances)).ravel()


@dataclass(frozen=True)
class Piece:
    heard: Heard
    vector: np.ndarray  # of unit length


def analyse_pieces(model: Model, signals: Sequence[np.ndarray]) -> list[Piece | None]:
    """None stands for a mono signal that holds too little speech."""
    system = model.system
    spoken = {at: each for at, each in enumerate(map(model.heard_by(), signals)) if each.seconds >= _LEAST_SPEECH}
    heard = [system.test_input([speech]) for speech in spoken.values()]
    if isinstance(system, EmbeddingSystem):
        embeddings = np.array([cast(Embedding, each[0]).vector for each in heard])
        vectors = list(system.back_end.compensate(embeddings)) if heard else []
    else:
        background = system.segmenter.hmm.gmm if isinstance(system, Hybrid) else system.ubm
        vectors = [unit_length(_supervector(background, speech)) for speech in spoken.values()]
    pieces = dict(zip(spoken, map(Piece, heard, vectors), strict=True))
    return [pieces.get(at) for at in range(len(signals))]


def likeness_of_two_groups(vectors: np.ndarray) -> float:
    """Divide pieces (count, dim) in two: the mean cosine between the groups, as a share of that within them.

    It is near 1 for one voice. Of all the divisions along the pieces' main axis, the lowest counts.
    """
    centred, cosines, lowest = vectors - vectors.mean(0), vectors @ vectors.T, 1.0
    order = np.argsort(np.linalg.eigh(centred @ centred.T)[1][:, -1])
    for count in range(2, len(vectors) - 1):
        groups = np.split(order, [count])
        within = [(cosines[np.ix_(g, g)].sum() - len(g)) / (len(g) * (len(g) - 1)) for g in groups]
        if min(within) > 0.3 * max(within) > 0:  # else one group is odd sounds, not a voice
            lowest = min(lowest, float(cosines[np.ix_(*groups)].mean() / min(within)))
    return lowest


def holds_two_voices(pieces: Sequence[Piece]) -> bool:
    """Each voice needs at least two of the pieces."""
    return len(pieces) >= 4 and likeness_of_two_groups(np.array([piece.vector for piece in pieces])) < _ONE_VOICE


def count_voices(first: np.ndarray, second: np.ndarray) -> float:
    """The effective number of voices, from the vectors (count, dim) of the two halves of each of some pieces.

    What both halves of a piece share is its voice. N voices vary in N - 1 directions, and the number of directions
    is the participation ratio of the halves' cross-covariance.
    """
    count = len(first)
    products = (first - first.mean(0)) @ (second - second.mean(0)).T
    others = ~np.eye(count, dtype=bool)
    shared = float(np.trace(products)) / count
    if shared < _SIGNIFICANT * np.sqrt(np.square(products[others]).mean() / count):
        return 1.0
    return min(count, 1 + shared**2 / max(float((products * products.T)[others].mean()), 1e-12))
