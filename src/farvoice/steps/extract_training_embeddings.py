"""Embed a sample of the audio in DATA with the extractor in EXTRACTOR, into OUT/xvector.scp, to train a back end on.

The speech is cut into pieces of a few seconds. Each is embedded as it is, and in copies that are heard through random
rooms, microphones and noise. A copy at another speed is listed as another speaker's, as in Kaldi: sp0.9-SPEAKER.
"""

from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import Condition
from farvoice.embeddings.base import Embedding
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.datadir import Utterance
from farvoice.settings import SeedOptions
from farvoice.systems.embedding_plans import PLANS
from farvoice.training.background import (
    COPY_TABLE,
    BackgroundOptions,
    Person,
    audio_pieces,
    degraded_frames,
    sample_people,
)
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir
from farvoice.workdir.embedding_dirs import Origin, commit_embeddings, embedding_entry, read_extractor
from farvoice.workdir.feature_dirs import FeatureDir, costs
from farvoice.workdir.feature_writer import Destination


def extract_job(people: list[Person], job: int, extractor: Path, out: Destination, seed: int) -> list[Utterance]:
    loaded, front_end, entries = read_extractor(extractor), FeatureDir(extractor).required_front_end(), []
    plan = PLANS[loaded.TAG]
    with writing_ark(out.staged / f"xvector.{job}.ark", out.final) as write:
        for person, utterances in people:
            rng = np.random.default_rng([seed, person])
            for piece, signal in enumerate(audio_pieces(utterances, front_end, plan.piece_seconds)):
                heard = [degraded_frames(signal, copy, front_end, rng) for copy in plan.copies]
                for copy, frames in enumerate(heard if all(map(len, heard)) else ()):
                    speaker = f"sp{plan.copies[copy].speed:g}-" * (plan.copies[copy].speed != 1) + utterances[0].speaker
                    embedding = Embedding(loaded.embed(frames), len(frames), len(frames) * front_end.frame_seconds)
                    entry = embedding_entry(write, f"{speaker}-{piece:06d}-copy{copy}", speaker, embedding)
                    entries.append(entry.having({COPY_TABLE: f"{person} {piece} {copy}"}))
    print(f"{len(entries)} embeddings of {len(people)} speakers")
    return entries


def run(runner: Runner, extractor: Path, data: Path, out: Path, amount: BackgroundOptions, random: SeedOptions) -> None:
    utterances = read_audio_dir(data)
    if output := runner.claim(out, [extractor, data], audio_digest(utterances), amount, random):
        plan = PLANS[Origin.needed(extractor).kind]
        people = sample_people(utterances, 60 * amount.training_minutes, plan.piece_seconds)
        parts = runner.split(output, people, [sum(costs(speech)) for _, speech in people])
        results = runner.map(
            "extract", extract_job, parts, extractor=extractor.absolute(), out=Destination.of(output), seed=random.seed
        )
        if not (entries := [entry for result in results for entry in result]):
            raise FarvoiceError(f"{data}: holds no speech to train on")
        commit_embeddings(output, entries, Condition("copies"), None, Origin.read(extractor))
