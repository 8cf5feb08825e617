"""Impostor trials, from the speech of people who are not enrolled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.audio.samples import Samples
from farvoice.scoring.calibration import MIN_IMPOSTOR_TRIALS, Calibration
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.systems.gallery import Gallery

LENGTHS = (1.0, 2.5, 6.0)  # seconds of audio in a test
MOST_SPEAKERS = 100  # enrolled speakers that the trials are against


@dataclass(frozen=True)
class ImpostorScores:
    length: float
    seconds: np.ndarray  # (tests,) of speech
    scores: np.ndarray  # (the system's names, tests, speakers)


def _tests(recordings: Iterable[Samples], length: float) -> Iterator[list[Samples]]:
    """One person's recordings, cut and joined into tests of `length` seconds."""
    test: list[Samples] = []
    missing = length
    for samples, rate in recordings:
        while len(samples) > rate // 4:
            piece, samples = np.split(samples, [max(round(missing * rate), rate // 4)])
            test, missing = [*test, (piece, rate)], missing - len(piece) / rate
            if missing < 0.1:
                yield test
                test, missing = [], length


def impostor_scores(
    gallery: Gallery, recordings: Sequence[Samples], most: int, area: str = ""
) -> Iterator[ImpostorScores]:
    """Of up to `most` tests of each length, from one person's recordings."""
    for length in LENGTHS:
        tests = list(_tests(recordings, length))
        if chosen := tests[:: max(1, len(tests) // most)][:most]:
            scores = gallery.score([gallery.model.hear(test, area) for test in chosen])
            yield ImpostorScores(length, scores.seconds, scores.raw)


def fit_thresholds(names: Sequence[str], trials: Sequence[ImpostorScores]) -> dict[str, Calibration]:
    """For each system; none if there are too few trials."""
    seconds, scores = [], []
    for length in LENGTHS:
        if of_length := [trial for trial in trials if trial.length == length]:
            values = np.concatenate([trial.scores for trial in of_length], 1)
            spoken = np.concatenate([trial.seconds for trial in of_length])
            if (values[0] > NO_SPEECH).sum() >= MIN_IMPOSTOR_TRIALS and (spoken > 0).sum() >= 5:
                seconds.append(float(spoken[spoken > 0].mean()))
                scores.append(values[:, values[0] > NO_SPEECH])
    return {name: Calibration.fit(seconds, [each[n] for each in scores]) for n, name in enumerate(names) if seconds}
