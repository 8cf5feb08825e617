"""A whole recording, taken in a stretch of audio at a time. Time grows linearly with its length, and memory hardly."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farvoice.diarization.boundaries import refine_boundaries
from farvoice.diarization.clustering import Group, cluster, groups_of
from farvoice.diarization.naming import Claim, Claiming, find_talkers
from farvoice.diarization.pieces import Piece, PieceAnalyser, cut_speech, levels
from farvoice.diarization.resegmentation import Block
from farvoice.diarization.timeline import join_turns
from farvoice.diarization.vectors import PieceVectors
from farvoice.kaldi.rttm import Turn
from farvoice.names import UNKNOWN

_BLOCK_PIECES = 1000  # about 20 minutes of speech are clustered together; the last block has up to half as many again
_PIECES_AN_AREA = 10
_LEAST_SPOKEN_SHARE = 0.25  # of a stretch's pieces must pass the front end's check for speech, or it is noise or music


@dataclass(frozen=True)
class _Part:
    """Some time in which one group speaks."""

    start: float
    end: float
    group: int
    area: str | None


class Diarizer:
    """`speakers` is the number of talkers, if known."""

    def __init__(self, analyser: PieceAnalyser, claim: Claiming, speakers: int | None) -> None:
        self._analyser, self._claim, self._speakers = analyser, claim, speakers
        self._vectors = PieceVectors(self._analyser.front_end.frame_seconds)
        self.seconds = 0.0  # of audio so far
        self._pieces: list[Piece] = []  # that are not yet in a block
        self._groups: list[Group] = []
        self._claims: list[Claim | None] = []
        self._parts: list[_Part] = []

    def feed(self, samples: np.ndarray, rate: int) -> None:
        """The next samples (frames, channels): a minute or so, since no piece crosses their ends."""
        front_end, hop = self._analyser.front_end, rate // 100
        mono = samples[:, front_end.channel_of(samples.shape[1])]
        is_speech = front_end.detector.find_speech(mono, rate) if len(mono) >= hop else np.zeros(0, bool)
        for spans in cut_speech(is_speech, levels(mono, rate)) if is_speech.any() else ():
            pieces = [
                self._analyser.piece(samples[a * hop : b * hop], rate, self.seconds + a * hop / rate, with_phases=True)
                for a, b in spans
            ]
            if np.mean([piece.speech.seconds > 0 for piece in pieces]) >= _LEAST_SPOKEN_SHARE:
                self._pieces += [piece for piece in pieces if piece.speech.voiced.any()]
        self.seconds += len(samples) / rate
        if len(self._pieces) > 1.5 * _BLOCK_PIECES:
            self._add_block(self._pieces[:_BLOCK_PIECES], fewest=1)
            del self._pieces[:_BLOCK_PIECES]

    def _add_block(self, pieces: list[Piece], fewest: int) -> None:
        block, claims = Block(pieces, self._vectors(pieces)), dict[bytes, Claim | None]()

        def claim_of(mask: np.ndarray) -> Claim | None:
            if (key := mask.tobytes()) not in claims:
                claims[key] = self._claim(list(itertools.compress(pieces, mask)))
            return claims[key]

        def name_of(mask: np.ndarray) -> str | None:
            return claim.speaker if (claim := claim_of(mask)) else None

        labels = cluster(block, name_of, fewest, self._speakers or math.inf)
        times = refine_boundaries(block, labels, self._analyser, self._vectors).tolist()
        self._parts += self._parts_of(pieces, times, (labels + len(self._groups)).tolist())
        self._groups += groups_of(block, labels)
        masks = [labels == group for group in range(labels.max() + 1)]
        taken = {claim.speaker for claim in [*self._claims, *map(claim_of, masks)] if claim}
        self._claims += [claim_of(mask) or self._claim(list(itertools.compress(pieces, mask)), taken) for mask in masks]

    def _parts_of(self, pieces: list[Piece], times: list[list[float]], groups: list[int]) -> Iterator[_Part]:
        """A voice's pieces are located a few at a time, which is surer than each alone."""
        for group, run in itertools.groupby(range(len(pieces)), key=groups.__getitem__):
            indices = list(run)
            for together in np.array_split(indices, math.ceil(len(indices) / _PIECES_AN_AREA)):
                area = self._analyser.area_of([pieces[at] for at in together])
                yield from (_Part(times[at][0], times[at][1], group, area) for at in together)

    def finish(self) -> list[Turn]:
        """Strangers are numbered in the order in which they first speak."""
        if self._pieces:
            self._add_block(self._pieces, 1 if self._groups else self._speakers or 1)
        talkers = find_talkers(self._groups, self._claims, self._speakers)
        talker_of = {group: at for at, talker in enumerate(talkers) for group in talker.members}
        in_order = dict.fromkeys(talker_of[part.group] for part in self._parts)
        numbers = itertools.count(1)
        names = {at: talkers[at].name or f"{UNKNOWN}-{next(numbers)}" for at in in_order}
        return join_turns(Turn(part.start, part.end, names[talker_of[part.group]], part.area) for part in self._parts)
