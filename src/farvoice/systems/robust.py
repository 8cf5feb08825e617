"""`robust`: log-covariance embeddings of several front ends, with rooms and noise projected out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farvoice.acoustics.degrade import Degradation
from farvoice.embeddings.log_covariance import Embedder
from farvoice.scoring.cohort import Cohort, normalise
from farvoice.scoring.nuisance import Nuisance
from farvoice.systems.base import System, Test, Voice
from farvoice.systems.frontend import Speech

PIECE_SECONDS = 5.0  # long speech is embedded in pieces about as long as a test
# A speaker is the weighted mean of their speech under these.
ENROLMENT = {
    "close": (Degradation(), 0.55),
    "room1": (Degradation(room=1.0), 0.15),
    "room2": (Degradation(room=1.0), 0.15),
    "noisy": (Degradation(room=1.0, noise=1.0), 0.15),
}
ENROLMENT_WEIGHTS = np.array([weight for _, weight in ENROLMENT.values()], np.float32)
_SITE_WEIGHT = 0.75  # the rest of a site's offset is its few talkers' own voices
Encoded = tuple[np.ndarray, np.ndarray]  # vectors (count, dim), and their norms (2, count)
Embeddings = list[np.ndarray]  # for each stream: (count, dim)


def cut_and_join(parts: Iterable[np.ndarray], size: float) -> Iterator[np.ndarray]:
    """Pieces of about `size` rows: long parts are cut, and short ones joined."""
    held = []
    for part in filter(len, parts):
        held.append(part)
        if (rows := sum(map(len, held))) >= size / 2:
            yield from np.array_split(np.concatenate(held), max(1, round(rows / size)))
            held = []
    if held:
        yield np.concatenate(held)


@dataclass(frozen=True)
class Encoder:
    """From features to raw embeddings."""

    embedders: list[Embedder]

    def __call__(self, pieces: Iterable[np.ndarray]) -> Embeddings:
        edges = np.cumsum([embedder.means.shape[1] for embedder in self.embedders])[:-1]
        rows = [[e(x) for e, x in zip(self.embedders, np.split(piece, edges, 1), strict=True)] for piece in pieces]
        return [np.array(stream, np.float32) for stream in zip(*rows, strict=True)]

    def mean(self, utterances: Iterable[Speech]) -> Embeddings:
        """One embedding for all; no streams if there is no speech."""
        frames = (speech.feats[speech.voiced] for speech in utterances)
        pieces = list(cut_and_join(frames, PIECE_SECONDS / self.embedders[0].frame_seconds))
        return [np.average(stream, 0, list(map(len, pieces)))[None].astype(np.float32) for stream in self(pieces)]


@dataclass(frozen=True)
class BackEnd:
    """From raw embeddings to scores: the mean cosine over the streams, normalised where there is a cohort."""

    nuisances: list[Nuisance]
    cohort: Cohort | None = None

    def project(self, raw: Embeddings) -> np.ndarray:
        streams = [nuisance(own) for nuisance, own in zip(self.nuisances, raw, strict=True)]
        return np.hstack(streams) / np.float32(np.sqrt(len(streams)))

    def encode(self, raw: Embeddings, as_voices: bool) -> Encoded:
        vectors = self.project(raw)
        if self.cohort is None:
            return vectors, np.array([[0], [1]], np.float32).repeat(len(vectors), 1)
        return vectors, self.cohort.of_voices(vectors) if as_voices else self.cohort.of_tests(vectors)

    @staticmethod
    def score(tests: Encoded, voices: Encoded) -> np.ndarray:
        return normalise(tests[0] @ voices[0].T, tests[1], voices[1])


@dataclass(frozen=True)
class Robust(System):
    encoder: Encoder
    back_end: BackEnd
    site: list[np.ndarray] = field(default_factory=list)  # for each stream: how the room moves raw embeddings

    @property
    def names(self) -> list[str]:
        return ["robust"]

    def learn_site(self, speech: Iterable[Speech]) -> list[np.ndarray]:
        """From other people's speech in the room."""
        return [
            _SITE_WEIGHT * (mean[0] - n.centre)
            for mean, n in zip(self.encoder.mean(speech), self.back_end.nuisances, strict=False)
        ]

    def at_site(self, site: list[np.ndarray]) -> "Robust":
        return replace(self, site=site)

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice | None:
        means = list(map(self.encoder.mean, speech))
        if not all(means):
            return None
        raw = [np.tensordot(ENROLMENT_WEIGHTS, stream, 1) for stream in zip(*means, strict=True)]
        vectors, norms = self.back_end.encode(raw, as_voices=True)
        return Voice(speaker, {"vector": vectors[0], "norm": norms[:, 0]})

    def stack(self, voices: Sequence[Voice]) -> Encoded:
        vectors, norms = (np.array([voice.arrays[name] for voice in voices]) for name in ("vector", "norm"))
        return vectors, norms.T

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, tuple[np.ndarray, Encoded] | None]:
        counts = np.array([sum(int(speech.voiced.sum()) for speech in test) for test in tests])
        if not counts.any():
            return counts, None
        spoken = ([speech.feats[speech.voiced] for speech in test if speech.voiced.any()] for test in tests)
        raw = self.encoder(np.concatenate(own) for own in spoken if own)
        raw = [own - offset for own, offset in zip(raw, self.site, strict=True)] if self.site else raw
        return counts, (counts > 0, self.back_end.encode(raw, as_voices=False))

    def compare(self, analysis: tuple[np.ndarray, Encoded], speakers: Encoded) -> list[np.ndarray]:
        spoken, tests = analysis
        scores = np.zeros((len(spoken), len(speakers[0])))
        scores[spoken] = self.back_end.score(tests, speakers)
        return [scores]
