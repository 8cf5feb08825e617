"""The embedding system: an extractor makes one vector of some speech, and a back end compares vectors.

`robust` is this system with the log-covariance extractor, and `neural` with a pretrained network. With no extractor, it
scores another toolkit's embeddings.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.embeddings.base import Embedding, Extractor, mean_vector
from farvoice.embeddings.log_covariance import LogCovariance
from farvoice.embeddings.network import NetworkExtractor
from farvoice.errors import FarvoiceError
from farvoice.scoring.back_end import BackEnd, Projected
from farvoice.scoring.cohort import normalise
from farvoice.scoring.cohort_geometry import CohortGeometry
from farvoice.scoring.decision import Caution
from farvoice.scoring.shared_channel import SharedChannel
from farvoice.systems.base import CHANNEL, Decoys, System, Voice
from farvoice.systems.embedding_plans import PLANS, ROBUST_PLAN
from farvoice.systems.frontend import Speech
from farvoice.systems.neural_channel import NeuralChannel
from farvoice.systems.robust_channel import RobustChannel

AnyExtractor = LogCovariance | NetworkExtractor


@dataclass(frozen=True)
class _Analysis:
    spoken: np.ndarray  # (tests,) of bool
    tests: Projected  # of those that hold speech
    frames: np.ndarray  # of speech, in each of those


def embed_speaker(extractor: Extractor, utterances: Iterable[Speech]) -> Iterable[Embedding]:
    """One speaker's speech in pieces, computed as they are asked for."""
    return extractor.embed_pieces(speech.feats[speech.voiced] for speech in utterances)


def embed_decision(extractor: Extractor, utterances: Sequence[Speech]) -> list[Embedding]:
    """The utterances behind one decision are embedded together, and each of them carries that one vector."""
    vector = extractor.embed_whole(speech.feats[speech.voiced] for speech in utterances)
    return [Embedding(vector, int(s.voiced.sum()), s.seconds, s.area, s.located, s.narrowband) for s in utterances]


@dataclass(frozen=True)
class EmbeddingSystem(System[Embedding, _Analysis, Projected]):
    TAG = "embedding"

    name: str
    extractor: AnyExtractor | None
    back_end: BackEnd
    enrolment_weights: np.ndarray  # of the model's enrolment conditions
    site: np.ndarray | None = None  # how the listening room moves embeddings; subtracted from each test's
    geometry: CohortGeometry | None = None  # of the back end's cohort; format 1 lacks it

    @property
    def names(self) -> list[str]:
        return [self.name]

    def _extractor(self) -> Extractor:
        if self.extractor is None:
            raise FarvoiceError("this model scores another toolkit's embeddings, so it cannot take audio")
        return self.extractor

    def enrolment_input(self, utterances: Iterable[Speech]) -> Iterable[Embedding]:
        return embed_speaker(self._extractor(), utterances)

    def test_input(self, utterances: Sequence[Speech]) -> list[Embedding]:
        return embed_decision(self._extractor(), utterances)

    def learn_site(self, embeddings: Iterable[Embedding]) -> np.ndarray:
        """The value for `site`, from other people's speech in the room."""
        if (mean := mean_vector(embeddings)) is None:
            raise FarvoiceError("the site's recordings hold no speech")
        plan = PLANS[self.extractor.TAG] if self.extractor else ROBUST_PLAN
        return plan.site_weight * (mean - self.back_end.centre)

    def enroll(self, speaker: str, speech: Sequence[Iterable[Embedding]]) -> Voice | None:
        means = [mean for mean in map(mean_vector, speech) if mean is not None]
        if len(means) < len(speech):
            return None
        voice = self.back_end.project_voices((self.enrolment_weights @ np.array(means))[None])
        return Voice(speaker, {"vector": voice.vectors[0], "norm": voice.norms[:, 0]})

    def stack(self, voices: Sequence[Voice]) -> Projected:
        vectors, norms = (np.array([voice.arrays[name] for voice in voices]) for name in ("vector", "norm"))
        return Projected(vectors, norms.T)

    def analyse(self, tests: Sequence[Sequence[Embedding]]) -> tuple[np.ndarray, _Analysis | None]:
        frames = np.array([sum(embedding.frames for embedding in test) for test in tests])
        if not frames.any():
            return frames, None
        vectors = np.array([mean for mean in map(mean_vector, tests) if mean is not None])
        projected = self.back_end.project_tests(vectors if self.site is None else vectors - self.site)
        spoken = frames > 0
        return frames, _Analysis(spoken, projected, frames[spoken])

    def compare(self, analysis: _Analysis, speakers: Projected) -> list[np.ndarray]:
        scores = np.zeros((len(analysis.spoken), len(speakers.vectors)))
        scores[analysis.spoken] = self.back_end.score(analysis.tests, speakers)
        return [scores]

    @cached_property
    def _channel(self) -> NeuralChannel | RobustChannel | None:
        """None for a plain cosine, and for another toolkit's embeddings."""
        if self.back_end.population:
            return NeuralChannel(self.back_end, self.back_end.population)
        if isinstance(self.extractor, LogCovariance):
            shared = SharedChannel(self.back_end, self.geometry or CohortGeometry.of(self.back_end))
            return RobustChannel(shared, self.extractor.frame_seconds)
        return None

    @property
    def caution(self) -> Caution:
        return (self._channel or RobustChannel).CAUTION

    @property
    def uses_decoys(self) -> bool:
        return self._channel is not None

    def measure_channel(self, voice: Voice, decoys: Decoys[Embedding]) -> np.ndarray:
        assert self._channel
        return self._channel.measure(voice.arrays["vector"], decoys)

    @property
    def uses_test_decoys(self) -> bool:
        return isinstance(self._channel, RobustChannel)

    def leads_over_decoys(self, voices: Sequence[Voice], decoys: Decoys[Embedding]) -> np.ndarray:
        assert isinstance(self._channel, RobustChannel)
        if (analysis := self.analyse([decoys.original()])[1]) is None:
            return np.zeros((1, len(voices)))
        speakers, unmeasured = self.stack(voices), np.array(list(map(self.channel_of, voices)))
        channels = self._channel.by_test_decoys(speakers.vectors, unmeasured, decoys)
        return self.compare(analysis, speakers)[0] - self.impostor_levels(analysis, speakers, channels)

    def channel_of(self, voice: Voice) -> np.ndarray:
        if CHANNEL in voice.arrays or self._channel is None:
            return super().channel_of(voice)
        return self._channel.unmeasured(voice.arrays["vector"])

    def hides_voice(self, voice: Voice) -> bool:
        return self._channel is not None and self._channel.hides_voice(self.channel_of(voice))

    def impostor_levels(self, analysis: _Analysis, speakers: Projected, channels: np.ndarray) -> np.ndarray:
        if self._channel is None:
            return super().impostor_levels(analysis, speakers, channels)
        cosines = self._channel.limits(analysis.tests, analysis.frames * self._extractor().frame_seconds, channels)
        levels = np.zeros((len(analysis.spoken), len(channels)))
        levels[analysis.spoken] = normalise(cosines, analysis.tests.norms, speakers.norms)
        return levels
