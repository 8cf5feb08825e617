"""Not a timing: how often speech, and other sounds, pass the check that every decision makes."""

from collections.abc import Iterable

import numpy as np
from harness import RATE, Bench

from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.signals import resample
from farvoice.audio.files import read_audio
from farvoice.vad.voicing import speech_seconds


def _clips(samples: np.ndarray, seconds: float) -> np.ndarray:
    size = int(seconds * RATE)
    return samples[: len(samples) // size * size].reshape(-1, size)


def _report(name: str, clips: Iterable[np.ndarray]) -> None:
    passed = [speech_seconds(clip, RATE) > 0 for clip in clips]
    print(f"| Speech check: {name} | | | | | {sum(passed)} of {len(passed)} clips pass |", flush=True)


def speech_check(bench: Bench) -> None:
    rng, degrade, speech = np.random.default_rng(0), Degradation(room=1, noise=1, colour=3), bench.speech(900)
    for seconds in (3, 1.5):
        _report(f"{seconds} s of speech", _clips(speech, seconds))
        _report("the same in random rooms and noise", (degrade(clip, RATE, rng) for clip in _clips(speech, seconds)))
    for file in bench.sounds:
        samples, rate = read_audio(file)
        _report(f"3 s of {file.stem}", _clips(resample(samples[:, 0], rate, RATE), 3))


BENCHMARKS = [speech_check]
