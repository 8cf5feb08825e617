"""Adaptive ZT-norm of cosine scores against a cohort of other people."""

from dataclasses import dataclass

import numpy as np

_TOP = 0.2  # the share of the cohort, most similar first, that sets a mean and a deviation


def _top_moments(scores: np.ndarray) -> np.ndarray:
    """(2, rows)"""
    count = max(min(10, scores.shape[1]), round(_TOP * scores.shape[1]))
    top = np.partition(scores, -count, axis=1)[:, -count:]
    return np.array([top.mean(1), top.std(1) + np.float32(1e-6)])


@dataclass(frozen=True)
class Cohort:
    tests: np.ndarray  # (tests, dim)
    voices: np.ndarray  # (voices, dim)
    voice_norms: np.ndarray  # (2, voices)

    @classmethod
    def build(cls, tests: np.ndarray, voices: np.ndarray, same_speaker: np.ndarray) -> "Cohort":
        """`same_speaker` is (voices, tests): nobody is their own impostor."""
        scores = voices @ tests.T
        return cls(tests, voices, _top_moments(np.where(same_speaker, scores.min(), scores)))

    def of_voices(self, voices: np.ndarray) -> np.ndarray:
        """(2, voices): Z-norm's means and deviations."""
        return _top_moments(voices @ self.tests.T)

    def of_tests(self, cosines: np.ndarray) -> np.ndarray:
        """(2, tests): T-norm's, from the tests' cosines (tests, voices) with the cohort's voices."""
        return _top_moments((cosines - self.voice_norms[0]) / self.voice_norms[1])


def normalise(cosines: np.ndarray, test_norms: np.ndarray, voice_norms: np.ndarray) -> np.ndarray:
    """(tests, voices)"""
    return ((cosines - voice_norms[0]) / voice_norms[1] - test_norms[0, :, None]) / test_norms[1, :, None]
