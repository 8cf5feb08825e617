"""Thresholds from impostors who were recorded in the listening room.

They are kept for each speaker, since those impostors may resemble one speaker far more than another. So what was
measured against one person never turns away another, whoever is removed or enrolled later.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from farvoice.scoring.calibration import Calibration
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.systems.base import Voice
from farvoice.systems.impostors import ImpostorScores, fit_thresholds

_QUANTILE = 0.9  # of one speaker's impostor scores: as high as a few minutes of speech can measure


def _key(voice: Voice) -> str:
    """Of one enrolment. It tells nothing of the person, and enrolling them again changes it."""
    return hashlib.sha256(b"".join(array.tobytes() for _, array in sorted(voice.arrays.items()))).hexdigest()[:24]


@dataclass(frozen=True)
class SiteThresholds:
    """A speaker's thresholds are their offset plus those that all speakers share. Both are in raw scores."""

    shared: Calibration
    offsets: dict[str, float]

    @classmethod
    def fit(cls, voices: Sequence[Voice], trials: Sequence[ImpostorScores], system: int) -> "SiteThresholds | None":
        """From the scores of the system with that number. None if there are too few trials."""
        spoken = [(trial, trial.scores[system].min(1) > NO_SPEECH) for trial in trials]
        if not any(tests.any() for _, tests in spoken):
            return None
        offsets = np.quantile(np.vstack([trial.scores[system, tests] for trial, tests in spoken]), _QUANTILE, 0)
        centred = [
            ImpostorScores(trial.length, trial.seconds[tests], (trial.scores[system, tests] - offsets)[None])
            for trial, tests in spoken
        ]
        shared = fit_thresholds([""], centred).get("")
        return cls(shared, dict(zip(map(_key, voices), offsets.tolist(), strict=True))) if shared else None

    def offsets_of(self, voices: Sequence[Voice]) -> np.ndarray:
        """Minus infinity for those who were enrolled since."""
        return np.array([self.offsets.get(_key(voice), -np.inf) for voice in voices])

    def for_anyone(self) -> Calibration:
        """For a model that has no thresholds of its own: those of a speaker whom the impostors do not resemble much."""
        offset = np.quantile(list(self.offsets.values()), 0.25, method="lower")
        return replace(self.shared, thresholds=self.shared.thresholds + offset)
