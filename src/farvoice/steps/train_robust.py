"""Train `robust` on the audio in DATA, for the enrolment features in ENROLMENT. OUT becomes a system directory.

The speech is heard through random rooms, microphones and noise. Only its embeddings are stored, and only meanwhile.

--cohort true   DATA is other people's speech: also normalise scores against it, and calibrate them on held-out folds
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from farvoice import records
from farvoice.embeddings.log_covariance import Embedder
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, by_speaker
from farvoice.kaldi.utterances import read_utterances
from farvoice.options import Options, option
from farvoice.scoring.calibration import Calibration
from farvoice.scoring.nuisance import Nuisance
from farvoice.settings import SeedOptions
from farvoice.store.directory import CALIBRATION, PRIVATE
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.robust import PIECE_SECONDS, BackEnd, Encoder, Robust, cut_and_join
from farvoice.systems.robust_training import COPIES, FOLDS, LEAST_SPEAKERS, Background, fit_nuisance, folds_of
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir, sample_speech
from farvoice.workdir.feature_dirs import FeatureDir, costs
from farvoice.workdir.model_dirs import commit_model, enrolment_digest

Person = tuple[int, list[Utterance]]
_EMBEDDER_SECONDS = 1500
_ALL = -1  # the fold that holds nobody out


@dataclass(frozen=True)
class RobustOptions(Options):
    """The robust system."""

    training_minutes: float = option(
        120.0, "of the background, spread over its speakers; memory grows with it", 0.1, 1200
    )
    session_discount: float = option(
        0.75,
        "for calibration: how much of a target's score survives to another day; 1 if the background has several days",
        0.1,
        1,
    )


def _pieces(utterances: list[Utterance], front_end: FrontEnd) -> Iterator[np.ndarray]:
    """One speaker's audio: long utterances cut, and short ones joined."""
    signals = (front_end.mono(samples, rate) for _, samples, rate in read_utterances(utterances))
    return cut_and_join((signal for signal in signals if signal.any()), PIECE_SECONDS * front_end.rate)


def _frames(signal: np.ndarray, copy: int, front_end: FrontEnd, rng: np.random.Generator) -> np.ndarray:
    speech = front_end(COPIES[copy](signal, front_end.rate, rng))
    return speech.feats[speech.voiced]


def embedder_job(streams: list[int], people: list[Person], front_end: FrontEnd, seed: int) -> list[Embedder]:
    signals, embedders = [piece for _, own in people for piece in _pieces(own, front_end)], []
    for stream in streams:
        alone = replace(front_end, streams=[front_end.streams[stream]])
        rng, copies = np.random.default_rng(seed), 2 if len(signals) < 150 else 1
        pieces = [x for signal in signals for _ in range(copies) if len(x := _frames(signal, 1, alone, rng))]
        if sum(map(len, pieces)) * front_end.frame_seconds < 5:
            raise FarvoiceError("the training data hold too little speech")
        embedders.append(Embedder.fit(pieces, front_end.frame_seconds))
    return embedders


def embed_job(
    people: list[Person], job: int, front_end: FrontEnd, encoder: Encoder, scratch: Path, seed: int
) -> list[int]:
    """Writes each stream's (copies, pieces, dim), and returns each piece's speaker."""
    rows, speakers = [], []
    for number, utterances in people:
        rng = np.random.default_rng([seed, number])
        for signal in _pieces(utterances, front_end):
            copies = [_frames(signal, copy, front_end, rng) for copy in range(len(COPIES))]
            if all(map(len, copies)):
                rows.append([stream.astype(np.float16) for stream in encoder(copies)])
                speakers.append(number)
    for stream, own in enumerate(zip(*rows, strict=True)):
        records.save(scratch / f"embeddings.{stream}.{job}.npz", np.stack(own, 1))
    return speakers


def _load(scratch: Path, stream: int, jobs: list[int]) -> np.ndarray:
    return np.concatenate([records.load(scratch / f"embeddings.{stream}.{job}.npz", np.ndarray) for job in jobs], 1)


def nuisance_job(tasks: list[tuple[int, int]], speakers: np.ndarray, scratch: Path, jobs: list[int], seed: int) -> None:
    for stream, fold in tasks:
        used = folds_of(speakers) != fold
        nuisance = fit_nuisance(_load(scratch, stream, jobs)[:, used], speakers[used], np.random.default_rng(seed))
        records.save(scratch / f"nuisance.{stream}.{fold}.npz", nuisance)


def _nuisances(scratch: Path, streams: int, fold: int) -> list[Nuisance]:
    return [records.load(scratch / f"nuisance.{stream}.{fold}.npz", Nuisance) for stream in range(streams)]


def cohort_job(
    folds: list[int], speakers: np.ndarray, scratch: Path, jobs: list[int], streams: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Writes the back end of all speakers, and returns the target and impostor scores of each other fold."""
    background, trials = Background([_load(scratch, stream, jobs) for stream in range(streams)], speakers), []
    for fold in folds:
        held_out = folds_of(speakers) == fold
        back_end = background.back_end(_nuisances(scratch, streams, fold), ~held_out, np.random.default_rng(seed))
        if fold == _ALL:
            records.save(scratch / "back-end.npz", back_end)
        else:
            trials.append(background.trials(back_end, held_out))
    return trials


def _people(utterances: list[Utterance], seconds: float) -> list[Person]:
    """A bounded sample, from few enough speakers that each has several pieces."""
    speakers = list(by_speaker(utterances).values())
    most = max(LEAST_SPEAKERS, int(seconds / PIECE_SECONDS / 4))
    chosen = [u for own in speakers[:: -(-len(speakers) // most)] for u in own]
    sample = chosen if sum(costs(chosen)) <= seconds else sample_speech(chosen, seconds)
    return list(enumerate(by_speaker(sample).values()))


def _train_encoder(runner: Runner, output: Output, people: list[Person], front_end: FrontEnd, seed: int) -> Encoder:
    parts = runner.split(output, range(len(front_end.streams)))
    results = runner.map("embedders", embedder_job, parts, people=people, front_end=front_end, seed=seed)
    return Encoder(list(itertools.chain(*results)))


def run(
    runner: Runner,
    data: Path,
    enrolment: Path,
    out: Path,
    robust: RobustOptions,
    random: SeedOptions,
    *,
    cohort: bool = False,
) -> None:
    utterances, conditions = read_audio_dir(data), FeatureDir.under(enrolment)
    output = runner.claim(out, [data], audio_digest(utterances), enrolment_digest(conditions), robust, random, cohort)
    if output is None:
        return
    front_end, seed, scratch = conditions[0].own_front_end(), random.seed, output.scratch
    streams, seconds = range(len(front_end.streams)), 60 * robust.training_minutes
    encoder = _train_encoder(runner, output, _people(utterances, min(_EMBEDDER_SECONDS, seconds)), front_end, seed)

    people = _people(utterances, seconds)
    parts = runner.split(output, people, [sum(costs(own)) for _, own in people])
    shared: dict[str, Any] = {"scratch": scratch, "seed": seed}
    found = list(runner.map("embed", embed_job, parts, front_end=front_end, encoder=encoder, **shared))
    speakers = np.unique(list(itertools.chain(*found)), return_inverse=True)[1]
    shared |= {"speakers": speakers, "jobs": [job for job, own in enumerate(found, 1) if own]}

    normalised = cohort and speakers.max() + 1 >= LEAST_SPEAKERS
    calibrated = normalised and (np.bincount(speakers) > 1).sum() >= LEAST_SPEAKERS
    folds = [_ALL, *range(FOLDS)] if calibrated else [_ALL]
    tasks = list(itertools.product(streams, folds))
    parts = runner.split(output, tasks, [front_end.streams[stream].dim ** 2 for stream, _ in tasks])
    runner.map("nuisance", nuisance_job, parts, **shared)

    if normalised:
        trials = runner.map("cohort", cohort_job, runner.split(output, folds), streams=len(streams), **shared)
        back_end = records.load(scratch / "back-end.npz", BackEnd)
    else:
        back_end = BackEnd(_nuisances(scratch, len(streams), _ALL))
    if calibrated:
        calibration = Calibration.of_folds(list(itertools.chain(*trials)), PIECE_SECONDS, robust.session_discount)
        records.save(output.file(CALIBRATION), {"robust": calibration}, PRIVATE)
    else:
        lack = f"scores are not log-likelihood ratios: that needs {LEAST_SPEAKERS} background speakers of 8 s each"
        write_notes(output.file(), [(lack, "robust")])
    commit_model(output, Robust(encoder, back_end), conditions)
