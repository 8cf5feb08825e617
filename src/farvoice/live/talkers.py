"""Naming one talker in a recording or a stream, from their pieces of speech."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from farvoice.diarization.pieces import Piece, PieceAnalyser, group_for_tests
from farvoice.live.answers import Identification
from farvoice.live.recogniser import Recogniser
from farvoice.scoring.calibration import RATES
from farvoice.systems.decoys import Excerpts

_HOPELESS = 30.0  # a score that so many percent of impostors reach is not looked at again


@dataclass(frozen=True)
class Namer:
    """By the scores and the rule of `identify`."""

    recogniser: Recogniser
    analyser: PieceAnalyser
    false_alarm: float | None

    def _identify(self, pieces: Sequence[Piece], false_alarm: float | None, as_a_whole: bool) -> Identification:
        def excerpts() -> Excerpts:
            signals, rate = [piece.signal for group in groups for piece in group], self.analyser.front_end.rate
            return Excerpts.of(signals, rate, sum(map(len, signals)) / rate)

        groups = group_for_tests(pieces)
        tests = [self.analyser.test(group, as_a_whole) for group in groups]
        return self.recogniser.identify_heard(tests, excerpts, false_alarm)

    def identify(self, pieces: Sequence[Piece]) -> Identification:
        """Among everyone who is enrolled."""
        return self._identify(pieces, self.false_alarm, as_a_whole=False)

    def could_be(self, speaker: str, found: Identification, percent: float) -> bool:
        """Whether `found` scores `speaker` as high as only so many percent of other people would be scored."""
        scores = dict(found.ranking)
        score, threshold = scores.get(speaker, float("-inf")), self.recogniser.threshold(percent, found.seconds)
        ahead = sum(other > score for other in scores.values())
        return ahead <= percent / 100 * len(scores) and (threshold is None or score > threshold)

    def reconsider(
        self, pieces: Sequence[Piece], found: Identification, taken: Collection[str], as_a_whole: bool
    ) -> Identification:
        """A second look at a talker whom `identify` has `found` to be unknown, when other talkers have `taken` names.

        A stranger can now be mistaken only for the rest of the enrolled people, so each of those may have a larger
        share of the false alarms.
        """
        if found.speaker or self.false_alarm is None or not found.ranking:
            return found
        best = found.ranking[0][0]
        if best in taken or not self.could_be(best, found, _HOPELESS):
            return found
        free = sum(name not in taken for name, _ in found.ranking)
        again = self._identify(pieces, min(self.false_alarm * len(found.ranking) / free, 100 * RATES[0]), as_a_whole)
        return again if again.speaker == best else found
