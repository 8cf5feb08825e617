"""What every recogniser does, whichever paper it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np

from farvoice.embeddings.base import Embedding
from farvoice.models.gmm import Gmm
from farvoice.scoring.decision import Caution
from farvoice.scoring.decoy_scores import DecoyWeights
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.systems.frontend import Speech

Test = Sequence[Speech]  # the utterances behind one decision
Input = TypeVar("Input", Speech, Embedding)
Analysis = TypeVar("Analysis")
Speakers = TypeVar("Speakers")
_HIDING_LEVEL = 0.7  # of the enrolment's own score: later speech of the speaker seldom scores more
CHANNEL = "channel"  # among a voice's arrays: what decoys showed of its enrolment. Format 1 has none.


@dataclass(frozen=True)
class Voice:
    """All that is kept of an enrolled speaker."""

    speaker: str
    arrays: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Decoys(Generic[Input]):
    """Tests made from a speaker's enrolment, or from a test, which keep its channel and lack its voice."""

    other_voices: Sequence[Sequence[Input]]  # one for each speed, the furthest from the voice first
    pauses: Callable[[], Sequence[Input]]  # computed when it is asked for
    original: Callable[[], Sequence[Input]]  # likewise: some of the speech itself
    share: float  # of the speech that they were made from
    noisiness: float  # from 0, where the pauses are far quieter than the speech, to 1


@dataclass(frozen=True)
class Frames:
    """The speech frames of some tests, end to end."""

    x: np.ndarray
    counts: np.ndarray  # (tests,)

    @classmethod
    def of(cls, tests: Sequence[Test]) -> "Frames":
        parts = [speech.feats[speech.voiced] for test in tests for speech in test if len(speech.feats)]
        counts = np.array([sum(int(speech.voiced.sum()) for speech in test) for test in tests], int)
        return cls(np.concatenate(parts) if parts else np.empty((0, 0), np.float32), counts)

    def take(self, tests: np.ndarray) -> "Frames":
        """Those of the tests where the mask `tests` is true."""
        return Frames(self.x[tests.repeat(self.counts)], self.counts[tests])

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each test's mean of `values` (frames, ...); 0 for a test without frames."""
        sums = np.zeros((len(self.counts), *values.shape[1:]))
        for test, part in enumerate(np.split(values, np.cumsum(self.counts)[:-1])):
            sums[test] = part.sum(0, dtype=float) / max(len(part), 1)
        return sums

    def mean_logliks(self, mixtures: Gmm) -> np.ndarray:
        """(tests, mixtures)"""
        parts = np.split(self.x, np.cumsum(self.counts)[:-1])
        return np.array([mixtures.logliks(part).sum(0, dtype=float) / max(len(part), 1) for part in parts])


def store_gmm(gmm: Gmm, prefix: str = "") -> dict[str, np.ndarray]:
    return {prefix + name: getattr(gmm, name) for name in ("weights", "means", "covariances")}


def stored_gmms(voices: Sequence[Voice], prefix: str = "") -> Gmm:
    """The mixtures that `store_gmm` kept, side by side."""
    names = [prefix + name for name in ("weights", "means", "covariances")]
    return Gmm.side_by_side([Gmm.single(*(voice.arrays[name] for name in names)) for voice in voices])


class System(ABC, Generic[Input, Analysis, Speakers]):
    """Background models and the way to use them. One system may give several named scores from the same work.

    Its `Input` is an utterance's features (`Speech`), or its `Embedding`. Scoring has two halves, so that speakers can
    be taken a few at a time: `analyse` needs no speaker, and `compare` does the rest.
    """

    # The defaults are those of paper 2.
    CAUTION: ClassVar = Caution(slope=0.75, test_slope=0.75, test_margin=2.4, test_growth=0.1)
    ENROLMENT_DECOYS: ClassVar = DecoyWeights(far=0.1, in_quiet=0.0, in_noise=0.05, pauses=1.25, growth=0.15)
    TEST_DECOYS: ClassVar = DecoyWeights(far=1.0, in_quiet=0.0, in_noise=0.2, pauses=0.6)

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    def enrolment_input(self, utterances: Iterable[Speech]) -> Iterable[Input]:
        """What `enroll` takes of one speaker's features. By default it is the features themselves."""
        return cast(Iterable[Input], utterances)

    def test_input(self, utterances: Sequence[Speech]) -> Sequence[Input]:
        """What `analyse` takes of the features behind one decision. By default it is the features themselves."""
        return cast(Sequence[Input], utterances)

    @abstractmethod
    def enroll(self, speaker: str, speech: Sequence[Iterable[Input]]) -> Voice | None:
        """From the speaker's utterances under each enrolment condition. Each is read once. None for no speech."""

    @abstractmethod
    def stack(self, voices: Sequence[Voice]) -> Speakers:
        """Speakers arranged for `compare`."""

    @abstractmethod
    def analyse(self, tests: Sequence[Sequence[Input]]) -> tuple[np.ndarray, Analysis | None]:
        """The number of speech frames in each test, and what `compare` needs. That may be None if there are none."""

    @abstractmethod
    def compare(self, analysis: Analysis, speakers: Speakers) -> list[np.ndarray]:
        """(tests, speakers) for each of `names`."""

    @property
    def caution(self) -> Caution:
        return self.CAUTION

    @property
    def uses_decoys(self) -> bool:
        return True

    @property
    def uses_test_decoys(self) -> bool:
        """For voices that have no CHANNEL."""
        return self.uses_decoys

    def _by_decoys(self, voices: Sequence[Voice], decoys: Decoys[Input], weights: DecoyWeights) -> np.ndarray:
        """(2, names, voices): the impostor level, and the score of the original speech."""
        tests = list(decoys.other_voices)
        tests += decoys.pauses(), decoys.original()
        frames, analysis = self.analyse(tests)
        if analysis is None or not frames.any():
            return np.full((2, len(self.names), len(voices)), NO_SPEECH)
        scores = np.array(self.compare(analysis, self.stack(voices)))

        def mean(chosen: np.ndarray) -> np.ndarray:
            spoken = chosen[frames[chosen] > 0]
            return scores[:, spoken].mean(1) if len(spoken) else np.full_like(scores[:, 0], NO_SPEECH, float)

        count = len(decoys.other_voices)
        far, near, pauses, original = map(mean, np.split(np.arange(len(tests)), [min(2, count), count, count + 1]))
        return np.array([weights.level(far, near, pauses, original, decoys.noisiness), original])

    def measure_channel(self, voice: Voice, decoys: Decoys[Input]) -> np.ndarray:
        """What the voice keeps as its CHANNEL. By default it is the impostor level and the enrolment's own score."""
        return self._by_decoys([voice], decoys, self.ENROLMENT_DECOYS)[..., 0]

    def leads_over_decoys(self, voices: Sequence[Voice], decoys: Decoys[Input]) -> np.ndarray:
        """(names, voices): by how much a test outscores the level that its own `decoys` give."""
        levels, scores = self._by_decoys(voices, decoys, self.TEST_DECOYS)
        return scores - levels

    def channel_of(self, voice: Voice) -> np.ndarray:
        """Its CHANNEL, or what stands in for it in a voice of format 1."""
        return voice.arrays[CHANNEL] if CHANNEL in voice.arrays else np.full((2, len(self.names)), NO_SPEECH)

    def hides_voice(self, voice: Voice) -> bool:
        """Whether its channel puts the threshold beyond the speaker's own reach."""
        level, own = self.channel_of(voice)[:, -1]
        return bool(level > _HIDING_LEVEL * own > 0)

    def impostor_levels(self, analysis: Analysis, speakers: Speakers, channels: np.ndarray) -> np.ndarray:
        """The raw score that the best impostors on each speaker's own channel reach, from (speakers, ...) `channels`.

        The result broadcasts to (names, tests, speakers).
        """
        return channels[:, 0].T[:, None]
