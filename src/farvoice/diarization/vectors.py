"""The vectors by which pieces are grouped. The cosine between two says how alike their talkers are.

They do not pass through the model's back end, which is there to compare speech across rooms and days.
"""

from collections.abc import Sequence

import numpy as np

from farvoice.diarization.pieces import Piece
from farvoice.embeddings.log_covariance import StreamEmbedder
from farvoice.scoring.nuisance import unit_length

_CEPSTRA = 24  # the first features, which without a network stand for the voice
_LEAST_PIECES = 8  # fewer are too little to fit an embedder to
# Vectors about the recording's own mean would make even one talker's pieces point in opposite directions. This much of
# each vector is therefore a constant, as a network's embeddings of any two voices in one room also have a common part.
_COMMON_SHARE = 0.2
_PLACES = 10  # the strongest patterns among an array's phases that are kept
_ELSEWHERE = 0.4  # what is left of the cosine between two pieces that come from quite different places


def _with_constant(vectors: np.ndarray, share: float) -> np.ndarray:
    return np.column_stack([np.sqrt(1 - share) * vectors, np.full(len(vectors), np.sqrt(share))]).astype(np.float32)


class PieceVectors:
    """A speaker network's embeddings. Without a network, a log-covariance embedder is fitted to the first pieces."""

    def __init__(self, frame_seconds: float) -> None:
        self._frame_seconds = frame_seconds
        self._fitted: tuple[StreamEmbedder, np.ndarray] | None = None
        self._places: np.ndarray | None = None  # (phases, places)

    def _voices(self, pieces: Sequence[Piece]) -> np.ndarray:
        if embeddings := [piece.vector for piece in pieces if piece.embedding]:
            return np.array(embeddings)
        if len(pieces) < _LEAST_PIECES and not self._fitted:
            return np.ones((len(pieces), 1), np.float32)
        cepstra = [piece.speech.feats[piece.speech.voiced, :_CEPSTRA] for piece in pieces]
        embedder = self._fitted[0] if self._fitted else StreamEmbedder.fit(cepstra, self._frame_seconds)
        vectors = np.array(list(map(embedder, cepstra)))
        self._fitted = self._fitted or (embedder, vectors.mean(0))
        return _with_constant(unit_length(vectors - self._fitted[1]), _COMMON_SHARE)

    def _positions(self, phases: np.ndarray) -> np.ndarray:
        """One piece's phases are noisy. Those of the few places where people sit are their principal components."""
        if self._places is None:
            self._places = unit_length(np.linalg.eigh(phases @ phases.T)[1][:, -_PLACES:].T @ phases).T
        return _with_constant(unit_length(phases @ self._places), _ELSEWHERE)

    def __call__(self, pieces: Sequence[Piece]) -> np.ndarray:
        """(pieces, dim), of unit length.

        With an array, each is the outer product of a voice and a position, so that the two cosines multiply: talkers
        in different places are told apart more easily, and those in one place by their voices alone.
        """
        voices = self._voices(pieces)
        if phases := [piece.phases for piece in pieces if piece.phases is not None]:
            positions = self._positions(np.array(phases))
            return (voices[:, :, None] * positions[:, None]).reshape(len(pieces), -1)
        return voices
