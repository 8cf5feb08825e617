"""Deciding who speaks in the stretches of a stream. One phrase is little to go on, so earlier speech is used too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from farvoice.diarization.pieces import Piece, levels
from farvoice.diarization.tracking import SAME_VOICE, HeardVoice, VoiceTracker
from farvoice.live.answers import Identification
from farvoice.live.talkers import Namer
from farvoice.scoring.decision import NOT_SPEECH
from farvoice.vad.endpoints import Endpointer, Stretch

_WINDOW = 1.0  # seconds in which a change of talker is looked for
_EARLIEST_CHANGE, _LATEST_CHANGE = 0.4, 0.45  # seconds before and after the start of the window that shows one
_GUESS_EVERY = 0.98  # seconds; a little under one, so that rounding never skips a guess
_LEAD_IN = 0.15  # seconds heard before a stretch
_TURN_GAP = 1.5  # seconds of pause after which the speech before it is no longer taken for the same turn
_TURN_SECONDS = 10.0  # of audio behind a decision
# The percentage of other people who would pass for the turn's talker: strict after a long pause, or with enough speech.
_LENIENT, _STRICT = 20.0, 1.0
_LONG_PAUSE, _ENOUGH = 0.8, 2.0
# The more some speech is like a voice of this stream, the less it need be like that person's enrolment: it gets the
# voice's name at these likenesses if it scores as high as only these percentages of other people would.
_LIKENESSES, _PERCENTS = (0.4, 0.6, 0.8), (3.0, 20.0, 100.0)

Decided = tuple[Stretch, Identification]


@dataclass(frozen=True)
class Hearing:
    """What both ways of following turns work with."""

    namer: Namer
    endpointer: Endpointer

    def piece(self, start: float, end: float) -> Piece:
        return self.namer.analyser.piece(self.endpointer.audio(start, end), self.endpointer.rate, start)

    def quietest_moment(self, start: float, end: float) -> float:
        samples, rate = self.endpointer.audio(start, end), self.endpointer.rate
        return start + int(levels(samples[:, self.endpointer.channel], rate).argmin()) * (rate // 100) / rate


class TurnsByVoice:
    """With a speaker network: speech is matched to the voices heard so far, and a voice is named by all its speech."""

    def __init__(self, hearing: Hearing) -> None:
        self._hearing, self._tracker = hearing, VoiceTracker(_WINDOW)
        self._start = self._guessed = -np.inf  # when the talker began in this stretch; the time of the last guess
        self._windows: list[Piece] = []  # since then; each overlaps the one before

    def _decide(self, pieces: list[Piece], final: bool) -> Identification:
        """The voice's name, unless the pieces themselves speak against it. Then they are not taken for that voice."""
        namer, found = self._hearing.namer, self._hearing.namer.identify(pieces)
        likeness, nearest = self._tracker.nearest(HeardVoice.of(pieces))
        voice = nearest if likeness > SAME_VOICE else None
        if nearest and likeness > _LIKENESSES[0]:
            all_pieces, taken = [*nearest.pieces, *pieces], self._tracker.names_besides(nearest)
            together = namer.reconsider(all_pieces, namer.identify(all_pieces), taken, as_a_whole=False)
            percent = float(np.interp(likeness, _LIKENESSES, _PERCENTS))
            if found.speaker not in (None, *dict(together.ranking[:1])):
                voice = None
            elif together.speaker:
                fits = found.speaker or percent == 100 or namer.could_be(together.speaker, found, min(percent, 50))
                found, voice = (together, nearest) if fits else (found, None)
        if final:
            self._tracker.learn(pieces[0], voice, found.speaker)
        return found

    def _names_differ(self, before: list[Piece], latest: Piece) -> bool:
        """Enrolment tells apart voices that are too alike for one second of each to do so."""
        now = self._hearing.namer.identify([latest]).speaker
        return now is not None and self._hearing.namer.identify(before).speaker not in (now, None)

    def _end(self, stretch: Stretch) -> Iterator[Decided]:
        piece = self._hearing.piece(stretch.start, stretch.end)
        if piece.speech.seconds:
            yield stretch, self._decide([piece], final=True)

    def add(self, stretch: Stretch) -> Iterator[Decided]:
        if stretch.start > self._start:
            self._start, self._guessed, self._windows = stretch.start, stretch.start, []
        stretch, hearing = replace(stretch, start=self._start), self._hearing
        if stretch.final and not self._windows:  # nothing earlier to compare its end with
            yield from self._end(stretch)
            return
        until = stretch.end if stretch.final else stretch.now
        latest = hearing.piece(max(self._start, until - _WINDOW), until)
        before = _without_overlap(self._windows, latest.start) if latest.speech.seconds else []
        if before and (self._names_differ(before, latest) or self._tracker.has_changed(before, latest)):
            change = hearing.quietest_moment(latest.start - _EARLIEST_CHANGE, latest.start + _LATEST_CHANGE)
            yield from self._end(replace(stretch, end=change, final=True))
            self._start, self._guessed, self._windows = change, -np.inf, []
            stretch, latest = replace(stretch, start=change), hearing.piece(change, until)
        if stretch.final:
            yield from self._end(stretch)
        if stretch.final or not latest.speech.seconds:
            return
        self._windows.append(latest)
        if stretch.now - self._guessed >= _GUESS_EVERY:
            self._guessed = stretch.now
            yield stretch, self._decide(_without_overlap(self._windows, stretch.now), final=False)


def _without_overlap(windows: list[Piece], until: float) -> list[Piece]:
    """Those of the windows that follow each other up to the time `until`."""
    chosen = []
    for window in reversed(windows):
        if window.end <= until + 0.02:
            chosen.append(window)
            until = window.start
    return chosen[::-1]


class TurnsByScore:
    """Without a network: a turn goes on while the scores of the latest speech do not speak against its talker."""

    def __init__(self, hearing: Hearing) -> None:
        self._hearing = hearing
        self._start = self._end = self._guessed = -np.inf  # of the turn, as of its last final decision
        self._last: Identification | None = None

    def _identify(self, start: float, stretch: Stretch) -> Identification:
        return self._hearing.namer.identify([self._hearing.piece(start - _LEAD_IN, stretch.now)])

    def _goes_on(self, stretch: Stretch, alone: Identification) -> bool:
        """Whichever of the turn and the stretch has more speech knows better who it is; the other must not deny it."""
        last, gap = self._last, stretch.start - self._end
        if last is None or gap > _TURN_GAP or alone.area != last.area or not (last.ranking and alone.ranking):
            return False
        sure, unsure = (last, alone) if last.seconds >= alone.seconds else (alone, last)
        percent = _LENIENT if gap < _LONG_PAUSE and unsure.seconds < _ENOUGH else _STRICT
        return self._hearing.namer.could_be(sure.ranking[0][0], unsure, percent)

    def add(self, stretch: Stretch) -> Iterator[Decided]:
        if not stretch.final and stretch.now - max(stretch.start, self._guessed) < _GUESS_EVERY:
            return
        self._guessed = stretch.now
        found, start = self._identify(stretch.start, stretch), stretch.start
        if self._goes_on(stretch, found):
            start = max(self._start, min(stretch.start, stretch.now - _TURN_SECONDS))
            found = self._identify(start, stretch)
        if found.reason == NOT_SPEECH or not found.seconds:
            return  # a cough or a knock does not end the turn
        if stretch.final:
            self._start, self._end, self._last = start, stretch.end, found
        yield stretch, found
