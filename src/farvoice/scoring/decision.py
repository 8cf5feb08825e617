"""The one decision rule, for the recipe's reports and for live use.

A claim is accepted if, and only if, the test holds enough speech and its score is above the threshold.
"""

from dataclasses import dataclass

import numpy as np

from farvoice.scoring.calibration import Calibration
from farvoice.scoring.metrics import NO_SPEECH

IDENTIFY_SECONDS, VERIFY_SECONDS = 0.5, 1.0  # the least speech for each
NOT_SPEECH, TOO_LITTLE_SPEECH, BELOW_THRESHOLD = "no speech", "too little speech", "below the threshold"


@dataclass(frozen=True)
class Decisions:
    """Of some tests against some speakers."""

    scores: np.ndarray  # (tests, speakers), as they are reported
    thresholds: np.ndarray  # (tests, speakers); NO_SPEECH where any score passes
    seconds: np.ndarray  # (tests,) of speech
    least_seconds: float

    @property
    def accepted(self) -> np.ndarray:
        """(tests, speakers) of bool"""
        return (self.scores > self.thresholds) & (self.seconds >= self.least_seconds)[:, None]

    def reason(self, test: int, speaker: int) -> str | None:
        """Why that claim is not accepted; None if it is."""
        if self.seconds[test] < self.least_seconds:
            return TOO_LITTLE_SPEECH if self.seconds[test] else NOT_SPEECH
        return None if self.accepted[test, speaker] else BELOW_THRESHOLD


@dataclass(frozen=True)
class DecisionRule:
    """Its methods take a system's raw scores (tests, speakers), each test's seconds of speech, and rates in percent."""

    calibration: Calibration | None

    def _decide(
        self, scores: np.ndarray, seconds: np.ndarray, least_seconds: float, rate: float | None, candidates: np.ndarray
    ) -> Decisions:
        thresholds = np.full(len(scores), NO_SPEECH)
        if self.calibration:
            scores = self.calibration.apply(scores, seconds)
            for count in np.unique(candidates) if rate is not None else ():
                tests = candidates == count
                thresholds[tests] = self.calibration.threshold(float(rate or 0) / 100, seconds[tests], count)
        return Decisions(scores, np.broadcast_to(thresholds[:, None], scores.shape), seconds, least_seconds)

    def verify(self, scores: np.ndarray, seconds: np.ndarray, false_accept: float) -> Decisions:
        """Each claim alone: `false_accept` percent of impostors pass. It needs a calibration."""
        assert self.calibration
        return self._decide(scores, seconds, VERIFY_SECONDS, false_accept, np.ones(len(scores), int))

    def identify(
        self, scores: np.ndarray, seconds: np.ndarray, false_alarm: float | None, candidates: np.ndarray
    ) -> Decisions:
        """The talker is the best speaker, if that claim is accepted.

        `false_alarm` percent of strangers pass for any of a test's `candidates` (tests,) speakers. With None for it,
        or without a calibration, the best speaker is always named.
        """
        return self._decide(scores, seconds, IDENTIFY_SECONDS, false_alarm, candidates)
