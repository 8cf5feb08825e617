"""Scoring tests against enrolled speakers, a few speakers at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from farvoice.scoring.decision import Claims
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.systems.base import System, Voice
from farvoice.systems.model import Heard, Model

_STACK_BYTES = 24 << 20  # speakers' models stacked at once
_STACK_SPEAKERS = 64, 256  # a stack is padded to whole vectors, and so costs as much as a multiple of the first


class Scores(NamedTuple):
    """Of some tests against the speakers of a gallery."""

    seconds: np.ndarray  # (tests,) of speech
    raw: np.ndarray  # (the system's names, tests, speakers)
    impostor_levels: np.ndarray  # likewise

    def of(self, name: int) -> Claims:
        """By the system's name of that number."""
        return Claims(self.seconds, self.raw[name], self.impostor_levels[name])


class Gallery:
    def __init__(
        self, model: Model, speakers: Sequence[str], sizes: Sequence[int], read: Callable[[int], Voice], memory: float
    ) -> None:
        """`read` gives speaker N's voice, of sizes[N] bytes; 0 bytes is a speaker who could not be enrolled."""
        self.model, self.speakers = model, list(speakers)
        self._sizes, self._read, self._memory = np.array(sizes, int), read, memory
        self._kept: dict[bytes, tuple[Any, np.ndarray]] = {}
        self._keeps = True  # whether stacks are kept for the next call

    @classmethod
    def of_voices(cls, model: Model, voices: Sequence[Voice]) -> "Gallery":
        """They are all held, so their sizes only set how many are stacked at once, and the first stands for all."""
        sizes = [1 + sum(array.nbytes for array in voice.arrays.values()) for voice in voices[:1]] * len(voices)
        gallery = cls(model, [voice.speaker for voice in voices], sizes, voices.__getitem__, np.inf)
        gallery._keeps = False  # a command scores only once, and so need not hold every voice twice
        return gallery

    def _stacks(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, Any, np.ndarray]]:
        """The speakers `wanted`, a few at a time: their indices, their stacked models, and their channels."""
        (least, most), size = _STACK_SPEAKERS, self._sizes.max(initial=1)
        step = int(np.clip(_STACK_BYTES // size // least * least, least, most))
        wanted = wanted[self._sizes[wanted] > 0]
        for first in range(0, len(wanted), step):
            members = wanted[first : first + step]
            if (stack := self._kept.get(members.tobytes())) is None:
                system, voices = self.model.system, list(map(self._read, members))
                stack = system.stack(voices), np.array(list(map(system.channel_of, voices)))
                if self._keeps and (cost := size * math.ceil(len(members) / least) * least) <= self._memory:
                    self._kept[members.tobytes()] = stack
                    self._memory -= cost
            yield members, *stack
        self._keeps = True

    def score(self, tests: Sequence[Heard], wanted: np.ndarray | None = None) -> Scores:
        """NO_SPEECH stands where the test or the speaker has no frames to score, and for speakers not `wanted`."""
        system: System = self.model.system
        frames, analysis = system.analyse(tests)
        scores = np.full((len(system.names), len(tests), len(self.speakers)), NO_SPEECH)
        levels = scores.copy()
        if frames.any():
            for members, stack, channels in self._stacks(np.arange(len(self.speakers)) if wanted is None else wanted):
                scores[:, :, members] = system.compare(analysis, stack)
                levels[:, :, members] = system.impostor_levels(analysis, stack, channels)
            scores[:, frames == 0] = levels[:, frames == 0] = NO_SPEECH
        seconds = np.array([sum(utterance.seconds for utterance in test) for test in tests])
        return Scores(np.where(frames > 0, seconds, 0.0), scores, levels)
