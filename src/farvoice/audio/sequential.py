"""Reading any stretch of a recording from a decoder that only moves forward."""

import abc

import numpy as np

_STEP = 1 << 18  # frames decoded at once on the way to a later stretch


class SequentialReader(abc.ABC):
    """Ask for stretches in order of their start, and each sample is decoded once."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self._position = 0
        self._held = np.empty((0, channels), np.float32)  # the samples just before that position

    @abc.abstractmethod
    def _decode(self, frames: int) -> np.ndarray:
        """The next samples: at least so many, unless the recording ends."""

    @abc.abstractmethod
    def _rewind(self) -> None: ...

    def _jump(self, frame: int) -> bool:
        """Go straight to a frame, if the format allows that to be done exactly."""
        return False

    def _advance(self, frames: int) -> np.ndarray:
        samples = self._decode(frames)
        self._position += len(samples)
        return samples

    def read(self, span: range) -> np.ndarray:
        if not self._position - len(self._held) <= span.start <= self._position:
            self._held = self._held[:0]
            if self._jump(span.start):
                self._position = span.start
            elif span.start < self._position:
                self._rewind()
                self._position = 0
        while span.start > self._position:
            self._held = self._advance(min(span.start - self._position, _STEP))
            if not len(self._held):
                return self._held
        self._held = self._held[len(self._held) - (self._position - span.start) :]
        if span.stop > self._position:
            fresh = self._advance(span.stop - self._position)
            self._held = np.concatenate([self._held, fresh]) if len(self._held) else fresh
        return self._held[: len(span)]
