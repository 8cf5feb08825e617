"""The sample of background speech that the embedding system is trained on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.degrade import Degradation
from farvoice.embeddings.base import cut_and_join
from farvoice.kaldi.datadir import Utterance, by_speaker
from farvoice.kaldi.utterances import read_utterances
from farvoice.options import Options, option
from farvoice.systems.embedding_training import LEAST_SPEAKERS
from farvoice.systems.frontend import FrontEnd
from farvoice.workdir.audio_dirs import sample_speech
from farvoice.workdir.feature_dirs import costs

Person = tuple[int, list[Utterance]]  # a number, which seeds their random rooms, and their speech
COPY_TABLE = "utt2copy"  # for each embedding of a degraded copy: the numbers of its person, piece and copy


@dataclass(frozen=True)
class BackgroundOptions(Options):
    """Training the embedding system."""

    training_minutes: float = option(
        120.0, "of the background, spread over its speakers; memory and disk grow with it", 0.1, 1200
    )


def sample_people(utterances: list[Utterance], seconds: float, piece_seconds: float) -> list[Person]:
    """At most `seconds` of speech, from few enough speakers that each has several pieces."""
    speakers = list(by_speaker(utterances).values())
    most = max(LEAST_SPEAKERS, int(seconds / piece_seconds / 4))
    chosen = [utterance for speech in speakers[:: -(-len(speakers) // most)] for utterance in speech]
    sample = chosen if sum(costs(chosen)) <= seconds else sample_speech(chosen, seconds)
    return list(enumerate(by_speaker(sample).values()))


def audio_pieces(utterances: list[Utterance], front_end: FrontEnd, piece_seconds: float) -> Iterator[np.ndarray]:
    """One speaker's audio: long utterances are cut, and short ones joined."""
    signals = (front_end.mono(samples, rate) for _, samples, rate in read_utterances(utterances))
    return cut_and_join((signal for signal in signals if signal.any()), piece_seconds * front_end.rate)


def degraded_frames(signal: np.ndarray, copy: Degradation, front_end: FrontEnd, rng: np.random.Generator) -> np.ndarray:
    """The speech frames of a signal after a random room, microphone and noise."""
    speech = front_end(copy(signal, front_end.rate, rng), check_speech=False)
    return speech.feats[speech.voiced]
