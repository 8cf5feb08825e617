"""Naming the talker of each stretch of speech in a stream."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from farvoice.audio.channels import check_channel
from farvoice.audio.samples import as_float
from farvoice.diarization.pieces import PieceAnalyser
from farvoice.diarization.timeline import PAUSE_IN_TURN
from farvoice.errors import AudioError, FarvoiceError, naming
from farvoice.live.answers import Identification
from farvoice.live.recogniser import Recogniser
from farvoice.live.stream_channel import ChannelFollower
from farvoice.live.talkers import Namer
from farvoice.live.turns import Hearing, TurnsByScore, TurnsByVoice
from farvoice.scoring.calibration import FALSE_ALARM
from farvoice.store.roster import NOBODY_ENROLLED
from farvoice.vad.endpoints import Endpointer, Stretch


@dataclass(frozen=True)
class Event:
    start: float  # seconds from the start of the stream
    end: float
    decided: float  # how much of the stream had been read
    final: bool  # else a running guess
    speaker: str | None  # None is "unknown"
    best: str | None  # the best-scoring speaker, even if below the threshold; None while nobody is enrolled
    score: float | None
    area: str | None
    seconds: float  # of speech behind the decision, the talker's earlier speech included
    remarks: list[str] = field(default_factory=list)  # sentences that the user should see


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
        self._last_final: Event | None = None
        recogniser.check_false_alarm(false_alarm)

    def _start(self, channels: int) -> None:
        """Checks the channels, reads the speakers and loads the compiled code now, not when someone has spoken."""
        rate, front_end, stated = self._rate, self._recogniser.front_end, self._stated_channel
        if stated is not None:
            with naming("the stream"):
                check_channel(stated, channels)
        detected = front_end.channel_of(channels) if stated is None else 0
        if stated is None and channels not in (1, front_end.mics):
            self._follower, detected = ChannelFollower(rate, channels, detected), 0
        self._endpointer = Endpointer(front_end.detector, rate, detected)
        hearing = self._begin_hearing()
        heard = 1 if self._follower or stated is not None else channels
        noise = np.random.default_rng(0).standard_normal((rate, heard), np.float32)
        rising = noise * np.linspace(0, 1, rate, dtype=np.float32)[:, None]
        hearing.namer.identify([self._analyser.piece(rising, rate, 0)])
        self._channels = channels

    def _begin_hearing(self) -> Hearing:
        self._analyser = analyser = PieceAnalyser(self._recogniser.model, self._area)
        hearing = Hearing(Namer(self._recogniser, analyser, self._false_alarm), self._endpointer)
        self._turns = TurnsByVoice(hearing) if analyser.network else TurnsByScore(hearing)
        return hearing

    def _event(self, stretch: Stretch, found: Identification) -> Event:
        start, end, now = (round(time, 3) for time in (stretch.start, stretch.end, stretch.now))
        best, score = found.ranking[0] if found.ranking else (None, None)
        last = self._last_final
        if last:  # a pause in a turn belongs to it
            same_turn = (last.speaker, last.best, last.area) == (found.speaker, best, found.area)
            start = last.end if start - last.end < (PAUSE_IN_TURN if same_turn else 0) else start
        remarks = [*found.remarks, *filter(None, [self._follower.remark if self._follower else ""])]
        remarks += [NOBODY_ENROLLED] * (found.reason == NOBODY_ENROLLED)
        event = Event(start, end, now, stretch.final, found.speaker, best, score, found.area, found.seconds, remarks)
        self._last_final = event if event.final else last
        return event

    def _events(self, stretches: Iterable[Stretch]) -> Iterator[Event]:
        for stretch in stretches:
            if self._recogniser.model is not self._analyser.model:  # it has been calibrated or replaced
                self._begin_hearing()
            yield from itertools.starmap(self._event, self._turns.add(stretch))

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
