"""Naming the talker of each stretch of speech in a stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from farvoice.audio.samples import as_float
from farvoice.errors import AudioError, FarvoiceError
from farvoice.live.answers import Identification
from farvoice.live.recogniser import Recogniser
from farvoice.live.stream_channel import ChannelFollower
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
    remarks: list[str] = field(default_factory=list)  # sentences that the user should see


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


class Listener:
    """Names the talkers in one stream, whose samples are pushed in as they arrive.

    `channel` counts from 0. Without it, the whole of the model's own array is heard, or else a channel that has sound.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        rate: int,
        false_alarm: float | None = FALSE_ALARM,
        area: str = "",
        channel: int | None = None,
    ) -> None:
        self._recogniser, self._rate, self._false_alarm, self._area = recogniser, rate, false_alarm, area
        self._stated_channel, self._channels, self._finished = channel, 0, False
        self._follower: ChannelFollower | None = None
        self._turn = _Turn(recogniser, self._identify)

    def _start(self, channels: int) -> None:
        """Reads the speakers, loads the compiled code and checks the channels now, not when someone has spoken."""
        rate, recogniser, stated = self._rate, self._recogniser, self._stated_channel
        noise = np.random.default_rng(0).standard_normal((rate, channels)) * np.linspace(0, 1, rate)[:, None]
        recogniser.identify((noise, rate), false_alarm=self._false_alarm, area=self._area, channel=stated)
        detected = recogniser.front_end.channel_of(channels) if stated is None else 0
        if stated is None and channels not in (1, recogniser.front_end.mics):
            self._follower, detected = ChannelFollower(rate, channels, detected), 0
        self._endpointer, self._channels = Endpointer(recogniser.front_end.detector, rate, detected), channels

    def _identify(self, start: float) -> Identification:
        audio = self._endpointer.audio_since(start), self._rate
        return self._recogniser.identify(audio, false_alarm=self._false_alarm, area=self._area)

    def _events(self, stretches: Iterable[Stretch]) -> Iterator[Event]:
        for stretch in stretches:
            if (found := self._turn.add(stretch)).reason != NOT_SPEECH:
                start, end, now = (round(time, 3) for time in (stretch.start, stretch.end, stretch.now))
                remarks = [*found.remarks, *filter(None, [self._follower.remark if self._follower else ""])]
                best, score = found.ranking[0]
                yield Event(
                    start, end, now, stretch.final, found.speaker, best, score, found.area, found.seconds, remarks
                )

    def feed(self, chunk: np.ndarray) -> list[Event]:
        """The events that these samples (frames[, channels]) complete. The size of the chunks changes nothing."""
        if self._finished:
            raise FarvoiceError("this listener has finished; make another for a new stream")
        samples = as_float(chunk, self._rate)
        if not self._channels:
            self._start(samples.shape[1])
        if samples.shape[1] != self._channels:
            raise AudioError(f"the stream changes from {self._channels} to {samples.shape[1]} channels")
        if self._stated_channel is not None:
            samples = samples[:, self._stated_channel, None]
        blocks = self._follower.feed(samples) if self._follower else [samples]
        return [event for block in blocks for event in self._events(self._endpointer.feed(block))]

    def finish(self) -> list[Event]:
        """End the stream. The answer is the events of the speech that was still going on."""
        started, self._finished = self._channels and not self._finished, True
        if not started:
            return []
        events = list(self._events(self._endpointer.feed(self._follower.finish()))) if self._follower else []
        return [*events, *self._events(self._endpointer.finish())]


def listen(
    recogniser: Recogniser,
    chunks: Iterable[np.ndarray],
    rate: int,
    false_alarm: float | None = FALSE_ALARM,
    area: str = "",
    channel: int | None = None,
) -> Iterator[Event]:
    """Events for a stream of sample chunks (frames[, channels]) of any size. Sound that is not speech gives none."""
    if not isinstance(chunks, Iterable):
        raise FarvoiceError(f"the chunks must be an iterable of arrays, not {type(chunks).__name__}")
    listener = Listener(recogniser, rate, false_alarm, area, channel)
    for chunk in chunks:
        yield from listener.feed(chunk)
    yield from listener.finish()
