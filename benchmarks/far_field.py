"""The errors of a new `neural` model on six far-field tests, beside those of its network alone. Not a timing.

Speakers are enrolled on the speech as it is. Their tests, of 6 s, are played through the rooms in turn.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scenes import (
    RATE,
    PlainNetwork,
    as_recorded,
    heading,
    measured_rooms,
    percentages,
    read_mono,
    speech_by_speaker,
    telephone_band,
    with_noise,
)

from farvoice import Recogniser
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM
from farvoice.scoring.metrics import NO_SPEECH, equal_error_rate, roc
from farvoice.store.directory import ModelDir
from farvoice.store.roster import Roster

BABBLERS = 6


def six_tests(noises: list[np.ndarray], babble: np.ndarray) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    rng, half = np.random.default_rng(0), 3 * RATE

    def noisy(samples: np.ndarray, snr: float) -> np.ndarray:
        return with_noise(noises[rng.integers(len(noises))], snr, rng, samples)

    return {
        "6 s": lambda samples: samples,
        "1.5 s": lambda samples: samples[half // 2 : half],
        "3 s, noise at 0 dB SNR": lambda samples: noisy(samples[:half], 0),
        "3 s, babble at 5 dB SNR": lambda samples: with_noise(babble, 5, rng, samples[half:]),
        "3 s, telephone band": lambda samples: telephone_band(samples[:half]),
        # The speech fills a quarter of the time, so the whole has 6 dB less SNR than the speech has.
        "2 s of speech at 10 dB SNR, in 8 s of noise": lambda samples: noisy(np.pad(samples[half:-RATE], half), 10 - 6),
    }


def closed_set_errors(scores: np.ndarray, is_target: np.ndarray) -> tuple[float, float]:
    """The identification error and the EER."""
    wrong = scores[is_target] <= np.where(is_target, -np.inf, scores).max(1)
    return wrong.mean(), float(equal_error_rate(*roc(scores[is_target], scores[~is_target])))


def measure(roster: Roster, signals: list[np.ndarray], is_target: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The scores; and at the default thresholds, the misses and false accepts of verify and of identify."""
    model, counts = roster.store.model, np.full(len(signals), len(roster.voices))
    claims = roster.gallery.score([model.hear([(as_recorded(x)[:, None], RATE)]) for x in signals]).of(0)

    def named(scores: np.ndarray) -> np.ndarray:
        accepted = roster.rule.identify(claims._replace(scores=scores), FALSE_ALARM, counts).accepted
        return accepted[np.arange(len(scores)), scores.argmax(1)]

    verified = roster.rule.verify(claims, FALSE_ACCEPT).accepted
    as_strangers = np.where(is_target, NO_SPEECH, claims.scores)
    rates = ~verified[is_target], verified[~is_target], ~named(claims.scores), named(as_strangers)
    return claims.scores, [outcomes.mean() for outcomes in rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("enroll", "test", "test-rooms"):
        parser.add_argument(f"--{name}", type=Path, required=True, help="as for run.sh")
    parser.add_argument("--babble", type=Path, required=True, help="other people's speech")
    parser.add_argument("--noise", type=Path, nargs="+", required=True, help="audio files")
    given = parser.parse_args()
    rooms, enrolments = list(measured_rooms(given.test_rooms).values()), speech_by_speaker(given.enroll)
    tests = [(speaker, samples) for speaker, own in speech_by_speaker(given.test).items() for samples in own]
    distant = [rooms[number % len(rooms)](samples) for number, (_, samples) in enumerate(tests)]
    others = [own[0] / own[0].std() for own in speech_by_speaker(given.babble, slice(5 * BABBLERS)).values()]
    babble = rooms[0](sum(np.resize(np.concatenate(others[n::BABBLERS]), 60 * RATE) for n in range(BABBLERS)))
    with tempfile.TemporaryDirectory() as directory:
        recogniser = Recogniser.new(directory)
        for speaker, speech in enrolments.items():
            recogniser.enroll(speaker, (as_recorded(np.concatenate(speech)), RATE))
        store = ModelDir(Path(directory))
        roster, network = Roster(store, *store.voices()), PlainNetwork(store.model)
        names = roster.gallery.speakers
        voices = np.array([network(np.concatenate(enrolments[name])) for name in names])
        is_target, rows = np.array([speaker for speaker, _ in tests])[:, None] == np.array(names), []
        errors = (f"{measure}, {system}" for measure in ("Error", "EER") for system in ("plain network", "neural"))
        heading("Test", *errors, "Misses", "False accepts", "Enrolled called unknown", "Strangers named")
        for label, make in six_tests(list(map(read_mono, given.noise)), babble).items():
            signals = list(map(make, distant))
            scores, rates = measure(roster, signals, is_target)
            both = (closed_set_errors(x, is_target) for x in (np.array(list(map(network, signals))) @ voices.T, scores))
            rows.append([*np.array(list(both)).T.ravel(), *rates])
            percentages(label, rows[-1])
    percentages("Mean", np.mean(rows, 0))


if __name__ == "__main__":
    main()
