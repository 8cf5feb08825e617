"""Naming the talker of each stretch of speech in a stream."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from farvoice.audio.samples import as_float
from farvoice.live.answers import Identification
from farvoice.live.recogniser import Recogniser
from farvoice.scoring.calibration import FALSE_ALARM
from farvoice.scoring.decision import NOT_SPEECH
from farvoice.vad.endpoints import Endpointer, Stretch

_TURN_GAP = 1.5  # seconds of pause after which earlier speech is no longer evidence
_TURN_SECONDS = 10.0  # of audio behind a decision
_BREATH, _FRAGMENT = 0.6, 1.0  # after a shorter pause, a shorter stretch is too little to show a change of talker
# The percentage of other people who would pass for the turn's talker: strict after a long pause, or with enough speech.
_LENIENT, _STRICT = 20.0, 1.0
_LONG_PAUSE, _ENOUGH = 0.8, 2.0


@dataclass(frozen=True)
class Event:
    start: float  # seconds from the start of the stream
    end: float
    decided: float  # how much of the stream had been read
    final: bool  # else a running guess
    speaker: str | None  # None is "unknown"
    best: str  # the best-scoring speaker, even if below the threshold
    score: float
    area: str | None
    seconds: float  # of speech behind the decision, earlier stretches of the turn included


class _Turn:
    """A talker's last few stretches. People pause every second or two, and one phrase is little to go on."""

    def __init__(self, recogniser: Recogniser, identify: Callable[[float], Identification]) -> None:
        """`identify` decides on the audio from a given time until now."""
        self._recogniser, self._identify = recogniser, identify
        self._start = self._end = -np.inf
        self._last: Identification | None = None

    def _agree(self, last: Identification, alone: Identification, gap: float) -> bool:
        """Whichever has more speech knows better who it is; the other must not speak against that."""
        sure, unsure = (last, alone) if last.seconds >= alone.seconds else (alone, last)
        scores = dict(unsure.ranking)
        score = scores.get(sure.ranking[0][0], -np.inf)
        share = _LENIENT if gap < _LONG_PAUSE and unsure.seconds < _ENOUGH else _STRICT
        threshold = self._recogniser.threshold(share, unsure.seconds)
        ahead = sum(other > score for other in scores.values())
        return ahead <= share / 100 * len(scores) and (threshold is None or score > threshold)

    def _goes_on(self, stretch: Stretch, alone: Identification) -> bool:
        last, gap = self._last, stretch.start - self._end
        if last is None or gap > _TURN_GAP:
            return False
        if gap < _BREATH and min(stretch.end - stretch.start, self._end - self._start) < _FRAGMENT:
            return True
        if NOT_SPEECH in (last.reason, alone.reason) or alone.area != last.area:
            return False
        return self._agree(last, alone, gap)

    def _is_open(self, stretch: Stretch) -> bool:
        return self._last is not None and self._last.reason != NOT_SPEECH and stretch.start - self._end < _TURN_GAP

    def add(self, stretch: Stretch) -> Identification:
        found, start = self._identify(stretch.start), stretch.start
        if self._goes_on(stretch, found):
            start = max(self._start, min(stretch.start, stretch.now - _TURN_SECONDS))
            found = self._identify(start)
        elif found.reason == NOT_SPEECH and self._is_open(stretch):
            return found  # a cough or a knock does not end the turn
        if stretch.final:
            self._start, self._end, self._last = start, stretch.end, found
        return found


def listen(
    recogniser: Recogniser,
    chunks: Iterable[np.ndarray],
    rate: int,
    false_alarm: float | None = FALSE_ALARM,
    area: str = "",
) -> Iterator[Event]:
    """Events for a stream of sample chunks (frames[, channels]) of any size. Sound that is not speech gives none."""
    chunks = (as_float(chunk, rate) for chunk in chunks)
    if (first := next(chunks, None)) is None:
        return
    # Reads the speakers, loads the compiled code and checks the channels now, not when someone has spoken.
    noise = np.random.default_rng(0).standard_normal((rate, first.shape[1])) * np.linspace(0, 1, rate)[:, None]
    recogniser.identify((noise, rate), area=area)
    endpointer = Endpointer(recogniser.detector, rate, recogniser.channel_of(first.shape[1]))

    def identify(start: float) -> Identification:
        return recogniser.identify((endpointer.audio_since(start), rate), false_alarm=false_alarm, area=area)

    turn = _Turn(recogniser, identify)

    def stretches() -> Iterator[Stretch]:
        for chunk in itertools.chain([first], chunks):
            yield from endpointer.feed(chunk)
        yield from endpointer.finish()

    for stretch in stretches():
        if (found := turn.add(stretch)).reason != NOT_SPEECH:
            start, end, now = (round(time, 3) for time in (stretch.start, stretch.end, stretch.now))
            yield Event(start, end, now, stretch.final, found.speaker, *found.ranking[0], found.area, found.seconds)
