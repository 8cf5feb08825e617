"""What every extractor does: it turns the features of some speech into one vector."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

PIECE_SECONDS = 5.0  # enrolment and training speech is embedded in pieces about as long as a test


@dataclass(frozen=True)
class Embedding:
    """One piece of speech after the extractor."""

    vector: np.ndarray  # empty where there were no speech frames
    frames: int  # of speech behind the vector: its weight in a mean
    seconds: float  # of speech, as evidence for a decision
    area: str = ""  # where the talker is known to be
    located: np.ndarray | None = None  # (areas,): where an array puts the talker, as weights
    narrowband: bool = False  # as after a telephone


def mean_vector(embeddings: Iterable[Embedding]) -> np.ndarray | None:
    """Weighted by length, and taken one embedding at a time. None if there is no speech."""
    total, frames = np.zeros(1), 0
    for embedding in embeddings:
        if embedding.frames:
            total, frames = total + embedding.frames * embedding.vector.astype(float), frames + embedding.frames
    return (total / frames).astype(np.float32) if frames else None


def cut_and_join(parts: Iterable[np.ndarray], size: float) -> Iterator[np.ndarray]:
    """Pieces of about `size` rows: long parts are cut, and short ones joined."""
    held = []
    for part in filter(len, parts):
        held.append(part)
        if (rows := sum(map(len, held))) >= size / 2:
            yield from np.array_split(np.concatenate(held), max(1, round(rows / size)))
            held = []
    if held:
        yield np.concatenate(held)


class Extractor(ABC):
    """A subclass is a frozen dataclass with a `TAG`, and is stored in the model beside its front end."""

    longest = math.inf  # seconds that `embed` takes at once; longer speech is the mean of its pieces

    @property
    @abstractmethod
    def frame_seconds(self) -> float:
        """The step between the frames that it takes."""

    @property
    @abstractmethod
    def blocks(self) -> Sequence[int]:
        """The sizes of the vector's parts, which the back end normalises separately. Their sum is its dimension."""

    @abstractmethod
    def embed(self, frames: np.ndarray) -> np.ndarray:
        """A float32 vector from speech frames (frames, features), of which there is at least one."""

    def embed_pieces(self, utterances: Iterable[np.ndarray], seconds: float = PIECE_SECONDS) -> Iterator[Embedding]:
        """One speaker's speech frames, in pieces of about `seconds`."""
        for piece in cut_and_join(utterances, seconds / self.frame_seconds):
            yield Embedding(self.embed(piece), len(piece), len(piece) * self.frame_seconds)

    def embed_whole(self, utterances: Iterable[np.ndarray]) -> np.ndarray:
        """One vector for the speech frames of all the utterances behind a decision; empty if there are none."""
        spoken = list(filter(len, utterances))
        if spoken and sum(map(len, spoken)) * self.frame_seconds <= self.longest:
            return self.embed(np.concatenate(spoken))
        vector = mean_vector(self.embed_pieces(spoken, self.longest / 1.5))
        return np.empty(0, np.float32) if vector is None else vector
