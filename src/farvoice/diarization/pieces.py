"""Pieces: about a second of speech each, cut where the level dips, so that most hold one talker.

Pieces do not overlap, so a speaker network runs once over the speech and never over the pauses.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from farvoice.acoustics.bandwidth import is_narrowband
from farvoice.acoustics.localise import cross_phases
from farvoice.acoustics.signals import resample
from farvoice.embeddings.base import Embedding
from farvoice.embeddings.network import NetworkExtractor
from farvoice.scoring.nuisance import unit_length
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.frontend import Speech
from farvoice.systems.model import Heard, Model
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.vad.flags import stretches

# In steps of 10 ms.
_SHORTEST, _LONGEST = 20, 150
_SHORTEST_PAUSE = 30  # a shorter one stays inside a piece
_PADDING = 3
_DIP_WIDTH = 12

_MOST_MICS = 8  # whose phases are kept: the pairs of more would fill the memory
_TEST_SECONDS = 15.0  # of speech in each test that names a voice
_MOST_TESTS = 4


@dataclass(frozen=True)
class Piece:
    start: float  # seconds from the start of the recording
    end: float
    speech: Speech
    signal: np.ndarray  # mono, at the front end's rate
    embedding: Embedding | None = None  # by a speaker network
    phases: np.ndarray | None = None  # between the microphones of the model's array, which tell where the talker is

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @cached_property
    def vector(self) -> np.ndarray:
        """The embedding, of unit length."""
        assert self.embedding
        return unit_length(self.embedding.vector)


def levels(samples: np.ndarray, rate: int) -> np.ndarray:
    """The smoothed log energy of each `rate // 100` mono samples, tilted against rumble."""
    hop = rate // 100
    steps = np.diff(samples[: len(samples) // hop * hop].reshape(-1, hop))
    energy = np.log(np.einsum("ij,ij->i", steps, steps) + 1e-12)
    padded = np.pad(energy, (_DIP_WIDTH // 2, _DIP_WIDTH // 2 - 1), "edge")
    return np.convolve(padded, np.full(_DIP_WIDTH, 1 / _DIP_WIDTH), "valid")


def _cut_at_dips(start: int, end: int, level: np.ndarray) -> Iterator[tuple[int, int]]:
    pending, margin = [(start, end)], _LONGEST // 3
    while pending:
        start, end = pending.pop()
        if end - start <= _LONGEST:
            yield start, end
        else:
            dip = start + margin + int(level[start + margin : end - margin].argmin())
            pending += [(dip, end), (start, dip)]


def cut_speech(is_speech: np.ndarray, level: np.ndarray) -> Iterator[list[tuple[int, int]]]:
    """For each stretch of speech, the first step of each of its pieces and the step after its last."""
    joined: list[list[int]] = []
    for start, end in stretches(is_speech).tolist():
        if joined and start - joined[-1][1] < _SHORTEST_PAUSE:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    for start, end in joined:
        start, end = max(0, start - _PADDING), min(len(level), end + _PADDING)
        if end - start >= _SHORTEST:
            yield list(_cut_at_dips(start, end, level))


def group_for_tests(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """One talker's pieces in groups as long as a usual test: a few groups, spread over all the pieces."""
    ends = np.cumsum([piece.seconds for piece in pieces])
    count = max(1, round(ends[-1] / _TEST_SECONDS))
    group_of = np.minimum((ends / ends[-1] * count).astype(int), count - 1)
    groups = np.unique(group_of)
    chosen = groups[np.unique(np.linspace(0, len(groups) - 1, _MOST_TESTS).round().astype(int))]
    return [[pieces[at] for at in np.flatnonzero(group_of == group).tolist()] for group in chosen]


class PieceAnalyser:
    """Takes pieces through a model's front end and, if it has one, through its speaker network."""

    def __init__(self, model: Model, area: str) -> None:
        model.check_area(area)
        self.model, self._area, self.front_end = model, area, model.heard_by()
        system = model.system
        has_network = isinstance(system, EmbeddingSystem) and isinstance(system.extractor, NetworkExtractor)
        self.network = cast(EmbeddingSystem, system) if has_network else None
        self._every_frame = replace(self.front_end, detector=EnergyDetector(VadOptions(vad="none")))

    def piece(self, samples: np.ndarray, rate: int, start: float, with_phases: bool = False) -> Piece:
        """Of samples (frames, channels) in which speech has been found."""
        front_end, embedding, phases = self.front_end, None, None
        signal = front_end.mono(samples, rate).copy()  # a view would keep all the audio around it in memory
        if self.network:
            speech = self._every_frame(signal, check_speech=False)
            embedding = self.network.test_input([speech])[0]
        else:
            speech = front_end.hear([(samples, rate)], self._area)[0]
        if with_phases and 1 < samples.shape[1] == front_end.mics:
            phases = unit_length(cross_phases(resample(samples[:, :_MOST_MICS], rate, front_end.rate)).view(np.float32))
        return Piece(start, start + len(samples) / rate, speech, signal, embedding, phases)

    def test(self, pieces: Sequence[Piece], as_a_whole: bool = False) -> Heard:
        """What the model's system takes of one talker's pieces.

        With `as_a_whole`, a network hears them again, joined. That is slower, and surer than their mean.
        """
        if len(pieces) == 1 and not self.network:
            return self.model.system.test_input([pieces[0].speech])
        signal, rate = np.concatenate([piece.signal for piece in pieces]), self.front_end.rate
        narrowband = is_narrowband(signal, rate)
        if self.network and not as_a_whole:
            return [replace(piece.embedding, narrowband=narrowband) for piece in pieces if piece.embedding]
        if pieces[0].speech.located is not None:
            return self.model.system.test_input([replace(piece.speech, narrowband=narrowband) for piece in pieces])
        # Features are taken again, since detectors and normalisations were made for utterances, not for single seconds.
        speech = self.front_end(signal, pieces[0].speech.area)
        return self.model.system.test_input([replace(speech, narrowband=narrowband)])

    def area_of(self, pieces: Sequence[Piece]) -> str | None:
        """Of a talker who stood still during all of `pieces`."""
        located = [piece.seconds * piece.speech.located for piece in pieces if piece.speech.located is not None]
        return self.front_end.area_of(replace(pieces[0].speech, located=np.sum(located, 0) if located else None))
