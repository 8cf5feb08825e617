"""Placing a change of talker that has no pause. It may lie inside the piece on either side of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from farvoice.diarization.pieces import Piece, PieceAnalyser, levels
from farvoice.diarization.resegmentation import Block
from farvoice.diarization.vectors import PieceVectors
from farvoice.scoring.nuisance import unit_length

_DOUBT = (
    0.5  # a piece is looked into if it is at least this near to its neighbour's voice, as a share of that to its voice
)
_MARGIN = 20  # steps of 10 ms between the places that are tried, and from the ends of the piece
_PLACES = 2
_LEAD = 0.02  # by which a part's cosine with the neighbour's voice must be the higher


def _dips(piece: Piece, rate: int) -> Iterator[int]:
    """The samples at which the level dips most."""
    level = levels(piece.signal, rate)
    level[:_MARGIN] = level[-_MARGIN:] = np.inf
    for _ in range(_PLACES):
        if np.isfinite(level[dip := int(level.argmin())]):
            yield dip * (rate // 100)
            level[dip - _MARGIN : dip + _MARGIN] = np.inf


def refine_boundaries(block: Block, labels: np.ndarray, analyser: PieceAnalyser, vectors: PieceVectors) -> np.ndarray:
    """(pieces, 2): each piece's start and end, after the part next to a change has gone to the nearer voice."""
    pieces, rate = block.pieces, analyser.front_end.rate
    times, nearness = np.array([(piece.start, piece.end) for piece in pieces]), block.nearness(labels)
    totals = block.weights(labels) @ block.vectors

    def moves(at: int, neighbour: int) -> Iterator[tuple[float, float]]:
        """The evidence for each place in piece `at` to which the boundary might move, and its time."""
        piece, mine, theirs = pieces[at], labels[at], labels[neighbour]
        if nearness[at, theirs] < _DOUBT * nearness[at, mine]:
            return
        contrast = unit_length(totals[theirs]) - unit_length(totals[mine] - piece.seconds * block.vectors[at])
        for dip in _dips(piece, rate):
            part = analyser.piece((piece.signal[:dip] if neighbour < at else piece.signal[dip:])[:, None], rate, 0)
            if part.speech.voiced.any():
                lead = float(vectors([replace(part, phases=piece.phases)])[0] @ contrast) - _LEAD
                yield part.seconds * lead, piece.start + dip / rate

    for at in np.flatnonzero((labels[:-1] != labels[1:]) & np.isclose(times[:-1, 1], times[1:, 0], 0, 0.011)).tolist():
        evidence, time = max([*moves(at, at + 1), *moves(at + 1, at)], default=(0, 0))
        if evidence > 0 and time > times[at, 0]:
            times[at, 1] = times[at + 1, 0] = time
    return times
