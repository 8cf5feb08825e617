"""The one decision rule, for the recipe's reports and for live use.

A claim is accepted if, and only if, the test holds enough speech and its score is above the threshold. The usual
threshold holds for impostors whose channel differs from the speaker's. It rises for a speaker whose decoys show that
impostors on the same channel would pass it, and for one whom the impostors of a calibrated room resemble.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from farvoice.scoring.calibration import Calibration
from farvoice.scoring.metrics import NO_SPEECH

IDENTIFY_SECONDS, VERIFY_SECONDS = 0.5, 1.0  # the least speech for each
NOT_SPEECH, TOO_LITTLE_SPEECH, BELOW_THRESHOLD = "no speech", "too little speech", "below the threshold"
SHARED_CHANNEL = "the microphone, room or noise could explain the match"
NARROW_BAND = "a narrow band, such as a telephone's, leaves too little of the voice"
_LEVEL_RATE = 0.01  # the share of impostors who reach an impostor level


@dataclass(frozen=True)
class Caution:
    """How far one kind of system trusts its decoys."""

    slope: float  # the threshold's rise for each unit by which the impostor level exceeds the usual one
    test_slope: float  # the same, where the decoy is made from the test
    test_margin: float  # first added to such a decoy's level; in distances from impostors' median to the usual level
    test_growth: float = 0.0  # the share by which `test_slope` grows with each unit of that excess
    # At another rate than 1%, a rise grows by these shares of the distance that the usual threshold has moved.
    when_stricter: float = 1.0
    when_looser: float = 0.0
    least_rise: float = 0.0  # of every speaker's threshold; in the same distances as `test_margin`


class Claims(NamedTuple):
    """What one system says of some tests against some speakers."""

    seconds: np.ndarray  # (tests,) of speech
    scores: np.ndarray  # (tests, speakers), raw
    impostor_levels: np.ndarray  # likewise: what the best impostors on each speaker's own channel would score


@dataclass(frozen=True)
class Decisions:
    """Of some tests against some speakers."""

    scores: np.ndarray  # (tests, speakers), as they are reported
    thresholds: np.ndarray  # (tests, speakers); NO_SPEECH where any score passes
    usual_thresholds: np.ndarray  # (tests,): before any speaker's channel has raised them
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
        if self.accepted[test, speaker]:
            return None
        return SHARED_CHANNEL if self.scores[test, speaker] > self.usual_thresholds[test] else BELOW_THRESHOLD


@dataclass(frozen=True)
class DecisionRule:
    """Rates are in percent."""

    calibration: Calibration | None
    caution: Caution
    site: tuple[Calibration, np.ndarray] | None = None  # raw thresholds from the room, and each speaker's offset

    def _decide(self, claims: Claims, least_seconds: float, rate: float | None, candidates: np.ndarray) -> Decisions:
        calibration, scores, seconds = self.calibration, claims.scores, claims.seconds
        usual, rises = np.full((len(scores), 1), NO_SPEECH), np.zeros(scores.shape)
        at_site = np.full(scores.shape, -np.inf)
        if calibration:
            scores = calibration.apply(scores, seconds)
        if calibration and rate is not None:
            for count in set(candidates.tolist()):  # np.unique would load numpy.ma
                tests = candidates == count
                usual[tests, 0] = calibration.threshold(rate / 100, seconds[tests], count)
                if self.site:
                    raw = self.site[0].threshold(rate / 100, seconds[tests], count)[:, None] + self.site[1]
                    at_site[tests] = calibration.apply(raw, seconds[tests])
            reference, median = (calibration.threshold(at, seconds)[:, None] for at in (_LEVEL_RATE, 0.5))
            excess = calibration.apply(claims.impostor_levels, seconds) - reference
            rises = np.maximum(self.caution.slope * excess, self.caution.least_rise * (reference - median))
            shares = np.where(usual > reference, self.caution.when_stricter, self.caution.when_looser)
            rises += np.clip(shares * np.abs(usual - reference), -rises, rises)
        return Decisions(scores, np.maximum(usual + rises, at_site), usual[:, 0], seconds, least_seconds)

    def verify(self, claims: Claims, false_accept: float) -> Decisions:
        """Each claim alone: `false_accept` percent of impostors pass. It needs a calibration."""
        assert self.calibration
        return self._decide(claims, VERIFY_SECONDS, false_accept, np.ones(len(claims.seconds), int))

    def identify(self, claims: Claims, false_alarm: float | None, candidates: np.ndarray) -> Decisions:
        """The talker is the best speaker, if that claim is accepted.

        `false_alarm` percent of strangers pass for any of a test's `candidates` (tests,) speakers. With None for it,
        or without a calibration, the best speaker is always named.
        """
        return self._decide(claims, IDENTIFY_SECONDS, false_alarm, candidates)

    def with_test_decoys(self, claims: Claims, leads: np.ndarray) -> Claims:
        """With impostor levels that also allow for each test's raw `leads` (tests, speakers) over its own decoys."""
        assert self.calibration
        raw, caution = replace(self.calibration, affine=None), self.caution
        reference, median = (raw.threshold(rate, claims.seconds)[:, None] for rate in (_LEVEL_RATE, 0.5))
        excess = claims.scores - leads + caution.test_margin * (reference - median) - reference
        levels = (
            reference + excess * (1 + caution.test_growth * np.maximum(excess, 0)) * caution.test_slope / caution.slope
        )
        return claims._replace(impostor_levels=np.maximum(claims.impostor_levels, levels))
