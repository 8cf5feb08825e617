"""Naming the talker of each stretch of speech in a stream."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from farvoice.live.endpoints import Stretch, find_stretches
from farvoice.live.recogniser import Identification, Recogniser, load
from farvoice.scoring.calibration import FALSE_ALARM
from farvoice.systems.frontend import Speech

_TURN_GAP = 1.5  # seconds of pause after which earlier speech is no longer evidence
_TURN_SECONDS = 10.0  # of earlier speech used
_SAME_TALKER = 20.0  # percent of impostors, and of the other speakers, who would pass for the turn's talker


@dataclass(frozen=True)
class Event:
    start: float  # seconds from the start of the stream
    end: float
    decided: float  # how much of the stream had been read
    final: bool  # else a running guess
    speaker: str | None  # None is "unknown"
    best: str | None  # the best-scoring speaker, even if below the threshold
    score: float | None
    area: str | None
    seconds: float  # of speech behind the decision, earlier stretches of the turn included


class _Turn:
    """A talker's last few stretches. People pause every second or two, and one phrase is little to go on."""

    def __init__(self, recogniser: Recogniser, false_alarm: float | None) -> None:
        self._recogniser, self._false_alarm = recogniser, false_alarm
        self._heard: list[tuple[Stretch, Speech]] = []
        self._last: Identification | None = None

    def _goes_on(self, stretch: Stretch, alone: Identification) -> bool:
        """Could the stretch, on its own evidence, be from the talker so far?"""
        last = self._last
        if (
            not (last and last.ranking and alone.ranking)
            or stretch.start - self._heard[-1][0].end > _TURN_GAP
            or alone.area != last.area
        ):
            return False
        # Whichever side has more speech knows better who it is; the other must not speak against that.
        sure, unsure = (last, alone) if last.seconds >= alone.seconds else (alone, last)
        scores = dict(unsure.ranking)
        score = scores.get(sure.ranking[0][0], -np.inf)
        threshold = self._recogniser.threshold(_SAME_TALKER, unsure.seconds)
        ahead = sum(other > score for other in scores.values())
        return ahead <= _SAME_TALKER / 100 * len(scores) and (threshold is None or score > threshold)

    def add(self, stretch: Stretch, speech: Speech, is_speech: bool) -> Identification:
        found = self._recogniser.decide([speech], is_speech, self._false_alarm)
        earlier = (
            [pair for pair in self._heard if stretch.start - pair[0].end < _TURN_SECONDS]
            if self._goes_on(stretch, found)
            else []
        )
        if earlier:
            found = self._recogniser.decide([*(own for _, own in earlier), speech], is_speech, self._false_alarm)
        if stretch.final:
            self._heard, self._last = [*earlier, (replace(stretch, samples=np.empty(0)), speech)], found
        return found


def listen(
    recogniser: Recogniser,
    chunks: Iterable[np.ndarray],
    rate: int,
    false_alarm: float | None = FALSE_ALARM,
    area: str = "",
) -> Iterator[Event]:
    """Events for a stream of sample chunks (frames[, channels]) of any size. Sound that is not speech gives none."""
    chunks = (load((chunk, rate))[0] for chunk in chunks)
    if (first := next(chunks, None)) is None:
        return
    # Reads the speakers, loads the compiled code and checks the channels now, not when someone has spoken.
    recogniser.identify(
        (np.random.default_rng(0).standard_normal((rate, first.shape[1])) * np.linspace(0, 1, rate)[:, None], rate),
        area=area,
    )
    turn = _Turn(recogniser, false_alarm)
    for stretch in find_stretches(itertools.chain([first], chunks), rate, recogniser.channel_of(first.shape[1])):
        [speech], is_speech = recogniser.hear((stretch.samples, rate), area=area)
        if is_speech:
            found = turn.add(stretch, speech, is_speech)
            best, score = found.ranking[0] if found.ranking else (None, None)
            times = (round(time, 3) for time in (stretch.start, stretch.end, stretch.now))
            yield Event(*times, stretch.final, found.speaker, best, score, found.area, found.seconds)  # type: ignore[call-arg, arg-type]
