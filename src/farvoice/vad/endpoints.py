"""Cutting a stream of audio into stretches of sound, causally."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

# In frames of 10 ms.
_LEAD_IN = 15  # heard before a stretch
_HANGOVER = 20  # of quiet that end it
_SHORTEST = 5
_LONGEST = 1500  # a longer stretch is cut, which bounds memory and delay
_TAPE = _LONGEST + 2 * _LEAD_IN
_GUESS_EVERY = 100
_SMOOTHING, _FLOOR_SMOOTHING, _FLOOR_MEMORY, _ECHO_MEMORY = 4, 10, 300, 40
_BANDS = np.array([1, 3, 5, 7, 9, 12, 15, 19, 24, 30, 38])  # edges, in bins of 100 Hz
_ABOVE_FLOOR = 10 ** (5.5 / 10)  # noise alone stays about 3 dB above its own minimum
_BELOW_PEAK = 10 ** (-24 / 10)  # sound this far below the last moments' peak is their echo
_SILENT = 1e-12


@dataclass(frozen=True)
class Stretch:
    start: float  # seconds from the start of the stream
    end: float
    now: float  # how much of the stream had been read
    final: bool


class _Ear:
    """Tells frames with sound from frames of noise or echo. Each band has its own floor, to suit any noise."""

    def __init__(self, hop: int) -> None:
        self._window, self._edges = np.hanning(hop + 2)[1:-1], _BANDS[hop // 2 >= _BANDS]
        self._powers = np.zeros((_FLOOR_SMOOTHING, len(self._edges) - 1))
        self._floors = np.full((_FLOOR_MEMORY, len(self._edges) - 1), np.inf)
        self._levels, self._count = np.zeros(_ECHO_MEMORY), 0

    def hears(self, frame: np.ndarray) -> bool:
        bands = np.add.reduceat(np.abs(np.fft.rfft(frame * self._window)) ** 2, self._edges)[:-1] + _SILENT
        self._powers[1:], self._powers[0] = self._powers[:-1].copy(), bands
        self._count += 1
        if self._count >= _SMOOTHING:
            self._floors[self._count % _FLOOR_MEMORY] = self._powers.sum(0) / min(self._count, _FLOOR_SMOOTHING)
        recent = self._powers[:_SMOOTHING].sum(0) / _SMOOTHING
        level = self._levels[self._count % _ECHO_MEMORY] = recent @ self._edges[1:]  # tilted against rumble
        above_floor = (recent / self._floors.min(0)).sum() > _ABOVE_FLOOR * len(recent)
        return bool(above_floor and level > _BELOW_PEAK * self._levels.max())


class Endpointer:
    def __init__(self, rate: int, channel: int) -> None:
        self._hop, self._channel = rate // 100, channel
        self._step, self._now = self._hop / rate, 0
        self._tape: deque[np.ndarray] = deque(maxlen=_TAPE)

    def audio_since(self, start: float) -> np.ndarray:
        """(frames, channels) from just before `start` until now, as far back as the last 15 s."""
        count = self._now - round(start / self._step) + _LEAD_IN
        return np.concatenate(list(itertools.islice(self._tape, max(0, len(self._tape) - count), None)))

    def _frames(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Of a fixed size, so that nothing downstream can depend on the size of the chunks."""
        held = None
        for chunk in chunks:
            held = chunk if held is None else np.concatenate([held, chunk])
            whole = len(held) - len(held) % self._hop
            yield from held[:whole].reshape(-1, self._hop, held.shape[1])
            held = held[whole:]

    def stretches(self, chunks: Iterable[np.ndarray]) -> Iterator[Stretch]:
        """Each stretch of `chunks` (frames, channels): once a second while it lasts, and at its end."""
        ear = _Ear(self._hop)
        first = last = 0  # frames read when the stretch's first and last loud frames came; first is 0 outside one

        def stretch(final: bool) -> Stretch:
            return Stretch((first - 1) * self._step, last * self._step, self._now * self._step, final)

        for now, frame in enumerate(self._frames(chunks), 1):
            self._now = now
            self._tape.append(frame.copy())
            if ear.hears(frame[:, self._channel]):
                first, last = first or now, now
            if first and (now - last >= _HANGOVER or now - first >= _LONGEST):
                if last - first >= _SHORTEST:
                    yield stretch(final=True)
                first = 0
            elif first and now > first and (now - first) % _GUESS_EVERY == 0:
                yield stretch(final=False)
        if first and last - first >= _SHORTEST:
            yield stretch(final=True)
