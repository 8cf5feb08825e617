"""Set thresholds for the model directory SPEAKERS from the audio in IMPOSTORS, into OUT/calibration.npz.

The impostors speak both close up and through random rooms, and the stricter thresholds stand.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.degrade import Degradation
from farvoice.jobs.notes import write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, by_speaker
from farvoice.kaldi.utterances import read_utterances
from farvoice.options import Options, option
from farvoice.settings import SeedOptions
from farvoice.store.directory import CALIBRATION, ModelDir
from farvoice.store.speakers import PRIVATE
from farvoice.systems.impostors import LENGTHS, MOST_SPEAKERS, ImpostorScores, fit_thresholds, impostor_scores
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir, sample_speech
from farvoice.workdir.model_dirs import read_speaker_list

_CHANNELS = Degradation(), Degradation(room=1.0, colour=2.0)


@dataclass(frozen=True)
class ImpostorOptions(Options):
    """Thresholds."""

    impostor_tests: int = option(
        100, "impostor tests of each length, close and distant, against each speaker", 5, 10_000
    )


def impostor_job(
    people: list[tuple[int, list[Utterance]]], model: Path, speakers: list[str], most: int, seed: int
) -> list[list[ImpostorScores]]:
    gallery = ModelDir(model).gallery(speakers)
    front_end = gallery.model.heard_by()
    trials: list[list[ImpostorScores]] = [[] for _ in _CHANNELS]
    for number, utterances in people:
        rng = np.random.default_rng([seed, number])
        signals = [front_end.mono(samples, rate) for _, samples, rate in read_utterances(utterances)]
        for channel, channel_trials in zip(_CHANNELS, trials, strict=True):
            heard = [(channel(signal, front_end.rate, rng)[:, None], front_end.rate) for signal in signals]
            channel_trials += impostor_scores(gallery, heard, most)
    return trials


def run(
    runner: Runner, speakers: Path, impostors: Path, out: Path, amount: ImpostorOptions, random: SeedOptions
) -> None:
    utterances = read_audio_dir(impostors)
    output = runner.claim(out, [speakers, impostors], audio_digest(utterances), amount, random)
    if output is None:
        return
    names, enrolled = ModelDir(speakers).names, read_speaker_list(speakers)
    voices = by_speaker(utterances)
    others = sorted(voices.keys() - enrolled)[: amount.impostor_tests]
    calibrations = {}
    if others:
        most = math.ceil(amount.impostor_tests / len(others))
        people = list(enumerate(sample_speech(voices[name], most * LENGTHS[-1] + 1) for name in others))
        shared = {"model": speakers.absolute(), "speakers": enrolled[:MOST_SPEAKERS], "most": most, "seed": random.seed}
        results = list(runner.map("impostors", impostor_job, runner.split(output, people), **shared))
        close, distant = (fit_thresholds(names, [trial for job in results for trial in job[side]]) for side in (0, 1))
        calibrations = {name: found.at_least(distant.get(name, found)) for name, found in close.items()}
    records.save(output.file(CALIBRATION), calibrations, PRIVATE)
    lacking = [name for name in names if name not in calibrations]
    write_notes(output.file(), [("no threshold: too little impostor speech", name) for name in lacking])
    output.commit()
