"""Cutting a stream of audio into stretches of speech, causally, with any detector."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farvoice.vad.detector import Detector

# In frames of 10 ms.
_HANGOVER = 20  # of quiet that end it
_SHORTEST = 5
_LONGEST = 1500  # a longer stretch is cut, which bounds memory and delay
_KEPT = _LONGEST + 30
_REPORT_EVERY = 50


@dataclass(frozen=True)
class Stretch:
    start: float  # seconds from the start of the stream
    end: float
    now: float  # how much of the stream had been judged
    final: bool


class Endpointer:
    """Reports each stretch twice a second while it lasts, and at its end. The size of the chunks changes nothing."""

    def __init__(self, detector: Detector, rate: int, channel: int) -> None:
        self.rate, self.channel, self._stream, self._hop = rate, channel, detector.stream(rate), rate // 100
        self._step, self._now = self._hop / rate, 0
        self._unjudged: np.ndarray | None = None  # the samples that the detector has not yet answered for
        self._recent: deque[np.ndarray] = deque(maxlen=_KEPT)
        self._first = self._last = 0  # the stretch's first and last frames of speech, counted from 1; 0 outside one

    def audio(self, start: float, end: float) -> np.ndarray:
        """(frames, channels) between two times, as far as they are within the last 15 s."""
        oldest = self._now - len(self._recent)
        first, last = (max(0, round(time / self._step) - oldest) for time in (start, end))
        return np.concatenate(list(itertools.islice(self._recent, first, last)))

    def feed(self, chunk: np.ndarray) -> Iterator[Stretch]:
        """Take the next samples (frames, channels). While a stretch is being yielded, "now" is that stretch's."""
        samples = chunk if self._unjudged is None else np.concatenate([self._unjudged, chunk])
        flags = self._stream.feed(chunk[:, self.channel])
        judged = len(flags) * self._hop
        self._unjudged = samples[judged:].copy()
        for frame, is_speech in zip(samples[:judged].reshape(-1, self._hop, chunk.shape[1]), flags, strict=True):
            self._now += 1
            self._recent.append(frame.copy())
            if is_speech:
                self._first, self._last = self._first or self._now, self._now
            length = self._now - self._first if self._first else 0
            if length and (self._now - self._last >= _HANGOVER or length >= _LONGEST):
                yield from self.finish()
            elif length and length % _REPORT_EVERY == 0:
                yield self._stretch(final=False)

    def finish(self) -> list[Stretch]:
        """End the stretch that is open, if there is one."""
        ended = [self._stretch(final=True)] if self._first and self._last - self._first >= _SHORTEST else []
        self._first = 0
        return ended

    def _stretch(self, final: bool) -> Stretch:
        return Stretch((self._first - 1) * self._step, self._last * self._step, self._now * self._step, final)
