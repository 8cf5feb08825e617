"""Train the log-covariance extractor on the audio in DATA, into OUT/extractor.npz.

It takes the features of the front end that made FEATS. It learns the broad classes of sound, and their covariances.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from farvoice.embeddings.log_covariance import LogCovariance, StreamEmbedder
from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.settings import SeedOptions
from farvoice.systems.embedding_plans import ROBUST_PLAN
from farvoice.systems.frontend import FrontEnd
from farvoice.training.background import BackgroundOptions, Person, audio_pieces, degraded_frames, sample_people
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir
from farvoice.workdir.embedding_dirs import commit_extractor
from farvoice.workdir.feature_dirs import FeatureDir

_MOST_SECONDS = 1500  # more speech hardly changes four classes
_FEW_PIECES = 150  # with fewer, each is heard through two rooms


def stream_job(streams: list[int], people: list[Person], front_end: FrontEnd, seed: int) -> list[StreamEmbedder]:
    signals = [piece for _, speech in people for piece in audio_pieces(speech, front_end, ROBUST_PLAN.piece_seconds)]
    room, embedders = ROBUST_PLAN.copies[1], []
    for stream in streams:
        alone, rng = replace(front_end, streams=[front_end.streams[stream]]), np.random.default_rng(seed)
        heard = (signal for signal in signals for _ in range(2 if len(signals) < _FEW_PIECES else 1))
        pieces = [frames for signal in heard if len(frames := degraded_frames(signal, room, alone, rng))]
        if sum(map(len, pieces)) * front_end.frame_seconds < 5:
            raise FarvoiceError("the training data hold too little speech")
        embedders.append(StreamEmbedder.fit(pieces, front_end.frame_seconds))
    return embedders


def run(runner: Runner, data: Path, feats: Path, out: Path, amount: BackgroundOptions, random: SeedOptions) -> None:
    utterances, front_end = read_audio_dir(data), FeatureDir.under(feats)[0].required_front_end()
    if output := runner.claim(out, [data], audio_digest(utterances), digest(front_end), amount, random):
        people = sample_people(utterances, min(_MOST_SECONDS, 60 * amount.training_minutes), ROBUST_PLAN.piece_seconds)
        parts = runner.split(output, range(len(front_end.streams)))
        results = runner.map("streams", stream_job, parts, people=people, front_end=front_end, seed=random.seed)
        commit_extractor(output, LogCovariance([embedder for result in results for embedder in result]), front_end)
