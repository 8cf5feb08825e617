"""Cutting a stream of audio into stretches of sound, causally."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

# In frames of 10 ms.
_LEAD_IN = 15  # kept before a stretch
_HANGOVER = 20  # of quiet that end it
_SHORTEST = 8
_LONGEST = 1500  # a longer stretch is cut, which bounds memory and delay
_GUESS_EVERY = 100
_FLOOR_MEMORY = 300
_ECHO_MEMORY = 40
# In dB.
_ABOVE_FLOOR = 6.0
_BELOW_PEAK = 22.0  # sound this far below the last moments' peak is their echo
_SILENT = -120.0


@dataclass(frozen=True)
class Stretch:
    samples: np.ndarray  # (frames, channels), with a little quiet around the sound
    start: float  # seconds from the start of the stream
    end: float
    now: float  # how much of the stream had been read
    final: bool


def _frames(chunks: Iterable[np.ndarray], hop: int) -> Iterator[np.ndarray]:
    """Frames of a fixed size, so that nothing downstream can depend on the size of the chunks."""
    held = None
    for chunk in chunks:
        held = chunk if held is None else np.concatenate([held, chunk])
        whole = len(held) - len(held) % hop
        yield from held[:whole].reshape(-1, hop, held.shape[1])
        held = held[whole:]


def find_stretches(chunks: Iterable[np.ndarray], rate: int, channel: int) -> Iterator[Stretch]:
    """Each stretch of `chunks` (frames, channels): once a second while it lasts, and at its end."""
    hop = rate // 100
    levels: deque[float] = deque(maxlen=_FLOOR_MEMORY)
    recent: deque[float] = deque(maxlen=_ECHO_MEMORY)
    powers: deque[float] = deque(maxlen=3)
    kept: list[np.ndarray] = []
    first = last = now = 0  # frames read when the stretch's first and last loud frames came; first is 0 outside one

    def stretch(final: bool) -> Stretch:
        return Stretch(np.concatenate(kept), (first - 1) * hop / rate, last * hop / rate, now * hop / rate, final)

    for now, frame in enumerate(_frames(chunks, hop), 1):
        kept.append(frame.copy())
        slope = frame[1:, channel] - 0.9 * frame[:-1, channel]  # rumble should not count
        powers.append(float(np.square(slope, dtype=float).sum()) / hop + 1e-20)
        level = 10 * np.log10(sum(powers) / len(powers))
        levels.append(level)
        recent.append(level)
        if level > max(min(levels) + _ABOVE_FLOOR, max(recent) - _BELOW_PEAK, _SILENT):
            first, last = first or now, now
        if first and (now - last >= _HANGOVER or now - first >= _LONGEST):
            if last - first >= _SHORTEST:
                yield stretch(final=True)
            first = 0
        elif first and now > first and (now - first) % _GUESS_EVERY == 0:
            yield stretch(final=False)
        if not first:
            del kept[:-_LEAD_IN]
    if first and last - first >= _SHORTEST:
        yield stretch(final=True)
