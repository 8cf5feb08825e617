"""Adding other systems' scores to a base system's, with nothing learnt from the tests."""

import numpy as np

from farvoice.scoring.metrics import NO_SPEECH


def fuse(base: np.ndarray, others: list[np.ndarray], tests: np.ndarray, weight: float) -> np.ndarray:
    """Scores (trials,) of the same trials; `tests` numbers each trial's test.

    For each test alone, another system's scores are brought to the base's mean and spread over the speakers that the
    test is scored against. So the systems' scales do not matter, and the result is on the base system's scale.
    """
    has_speech = base > NO_SPEECH

    def moments(scores: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = np.maximum(np.bincount(tests, valid), 1)
        mean = (np.bincount(tests, scores * valid) / count)[tests]
        return mean, np.sqrt(np.bincount(tests, (scores - mean) ** 2 * valid) / count)[tests]

    (mean, spread), total = moments(base, has_speech), base.copy()
    for scores in others:
        valid = has_speech & (scores > NO_SPEECH)
        other_mean, other_spread = moments(scores, valid)
        valid &= other_spread > 0
        total += weight * np.where(
            valid, mean + spread * (scores - other_mean) / np.where(valid, other_spread, 1), base
        )
    return np.where(has_speech, total / (1 + weight * len(others)), NO_SPEECH)
