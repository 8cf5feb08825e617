"""Cosine scoring of another toolkit's embeddings, each of which stands as an utterance of one frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.scoring.nuisance import unit_length
from farvoice.systems.base import Frames, System, Test, Voice
from farvoice.systems.frontend import Speech


@dataclass(frozen=True)
class Cosine(System):
    centre: np.ndarray

    @property
    def names(self) -> list[str]:
        return ["embeddings"]

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, np.ndarray]:
        frames = Frames.of(tests)
        if frames.x.shape[1] != len(self.centre):
            raise FarvoiceError(
                f"embeddings of {frames.x.shape[1]} and of {len(self.centre)} dimensions cannot be compared"
            )
        return frames.counts, unit_length(frames.means(unit_length(frames.x - self.centre)))

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice:
        return Voice(speaker, {"vector": self.analyse([list(speech[0])])[1][0]})

    def stack(self, voices: Sequence[Voice]) -> np.ndarray:
        return np.array([voice.arrays["vector"] for voice in voices])

    def compare(self, analysis: np.ndarray, speakers: np.ndarray) -> list[np.ndarray]:
        return [analysis @ speakers.T]
