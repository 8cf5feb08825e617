"""Thresholds and log-likelihood ratios, from trials that share no speech with the tests.

Scores of short speech scatter more, so both depend on how many seconds of speech a test has.
"""

from dataclasses import dataclass

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.scoring.metrics import NO_SPEECH, threshold_for

RATES = np.geomspace(0.5, 1e-5, 48)  # false-accept rates at which thresholds are kept
MIN_IMPOSTOR_TRIALS = 100
FALSE_ACCEPT = 1.0  # percent of impostors who pass verification, by default
FALSE_ALARM = 5.0  # percent of strangers whom identification names, by default


def _thresholds(impostors: np.ndarray) -> np.ndarray:
    """At each of RATES. Past the tenth highest score the tail is taken as exponential, which errs on the safe side."""
    edge = max(10 / len(impostors), RATES[-1])
    start, top = threshold_for(impostors, min(0.5, 5 * edge)), threshold_for(impostors, edge)
    scale = float((impostors[impostors >= start] - start).mean())
    measured = np.quantile(impostors, 1 - RATES, method="inverted_cdf")
    return np.where(edge <= RATES, measured, top + scale * np.log(edge / RATES))


def _logistic(targets: np.ndarray, impostors: np.ndarray) -> tuple[float, float]:
    """The scale and offset that minimise Cllr. Platt's soft labels keep them finite when the classes do not overlap."""
    scores = np.r_[targets, impostors]
    centre, spread = scores.mean(), scores.std() or 1.0
    x = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    doubt = 1 / (len(targets) + 2)
    labels = np.r_[np.full(len(targets), 1 - doubt), np.full(len(impostors), doubt)]
    weights = np.r_[np.full(len(targets), 1 / len(targets)), np.full(len(impostors), 1 / len(impostors))]
    w = np.zeros(2)
    for _ in range(50):
        p = 0.5 + 0.5 * np.tanh(x @ w / 2)
        w -= np.linalg.solve((x.T * weights * p * (1 - p)) @ x + 1e-9 * np.eye(2), x.T @ (weights * (p - labels)))
    return float(max(w[0], 1e-6) / spread), float(w[1] - w[0] * centre / spread)


@dataclass(frozen=True)
class Calibration:
    seconds: np.ndarray  # (lengths,): of speech, rising
    thresholds: np.ndarray  # (lengths, RATES): on the system's own scores
    affine: np.ndarray | None = None  # (lengths, 2): scale and offset to a log-likelihood ratio

    @classmethod
    def fit(cls, seconds: list[float], impostors: list[np.ndarray]) -> "Calibration":
        """Thresholds alone, from the impostor scores of tests of each length."""
        return cls(np.array(seconds), np.array(list(map(_thresholds, impostors))))

    @classmethod
    def of_folds(cls, folds: list[tuple[np.ndarray, np.ndarray]], seconds: float, discount: float) -> "Calibration":
        """From each fold's target and impostor scores, for a system whose scores mean the same at any length.

        The median of the folds' thresholds ignores one pair of speakers who are the same person.
        """
        targets, impostors = map(np.concatenate, zip(*folds, strict=True))
        thresholds = np.median([_thresholds(fold_impostors) for _, fold_impostors in folds], 0)
        return cls(np.array([seconds]), thresholds[None], np.array([_logistic(discount * targets, impostors)]))

    def _at(self, seconds: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.interp(np.log(np.maximum(seconds, 1e-3)), np.log(self.seconds), values)

    def at_least(self, other: "Calibration") -> "Calibration":
        """With the stricter of the two thresholds everywhere."""
        seconds = np.union1d(self.seconds, other.seconds)

        def spread(owner: Calibration, table: np.ndarray) -> np.ndarray:
            return np.column_stack([owner._at(seconds, column) for column in table.T])

        thresholds = np.maximum(spread(self, self.thresholds), spread(other, other.thresholds))
        return Calibration(seconds, thresholds, None if self.affine is None else spread(self, self.affine))

    def apply(self, scores: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Scores (tests, speakers) as they are reported: log-likelihood ratios, where those were fitted."""
        if self.affine is None:
            return scores
        scale, offset = (self._at(seconds, column)[:, None] for column in self.affine.T)
        return np.where(scores == NO_SPEECH, scores, scale * scores + offset)

    def threshold(self, false_accept: float, seconds: np.ndarray, speakers: int = 1) -> np.ndarray:
        """(tests,): a reported score above this is accepted. A stranger passes any of `speakers` at the given rate."""
        if not 0 < false_accept <= RATES[0]:
            raise FarvoiceError(f"a rate of false accepts or alarms must be above 0 and at most {100 * RATES[0]:g}%")
        each = -np.log(false_accept / speakers)
        slope = (self.thresholds[:, -1] - self.thresholds[:, -2]) / np.log(RATES[-2] / RATES[-1])
        beyond = max(0, each + np.log(RATES[-1]))
        by_length = [np.interp(each, -np.log(RATES), row) for row in self.thresholds] + slope * beyond
        return self.apply(self._at(seconds, by_length)[:, None], seconds)[:, 0]
