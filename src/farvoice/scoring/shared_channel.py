"""The cosine that impostors reach against a log-covariance voice when they speak through that voice's own channel.

Thresholds are set on impostors whose microphone, room and noise differ from the speaker's. Where they are the same,
the embeddings share a part that has nothing to do with the voice. The cohort knows nothing of that part, so its
normalisation exaggerates it; the plain cosine is steadier, and the limit is therefore a cosine.

The limit rises with the voice's likeness to its decoys, and with its unlikeness to the cohort's voices. The constants
were chosen on simulated channels, as docs/methods.md describes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.scoring.back_end import BackEnd, split_blocks

# Limits are counted in the typical cosine of a cohort voice with its nearest impostors, or in this without a cohort.
_UNIT = 0.042
_ORDINARY_LIMIT, _UNUSUAL_LIMIT, _UNEXPLAINED_WEIGHT = 1.0, 3.25, 2.1
_USELESS_LIMIT = 9.0  # hardly any speaker's own speech reaches it
# Each pair is the value at which a measure starts to make a channel unusual, and the value at which it fully does.
_CLEANNESS, _OTHER_VOICES, _PAUSES = (1.0, 0.6), (0.28, 0.34), (0.24, 0.3)
_OTHER_VOICES_WEIGHT, _PAUSES_WEIGHT = 190.0, 18.0
_NUISANCE_AXES = 100  # of each block: the strongest ones, which show rooms and noise
_TUNED_SECONDS = 3.0  # the length of test that the limits hold for
_WORDS_SECONDS = 9.0  # with this much speech, half of a compensated embedding's power is due to the words


def _ramp(value: np.ndarray | float, ends: tuple[float, float]) -> np.ndarray:
    """0 at the first of the ends, and 1 at the second."""
    return np.clip((value - ends[0]) / (ends[1] - ends[0]), 0, 1)


@dataclass(frozen=True)
class _KnownVoices:
    """What the cohort's voices have in common."""

    voices: np.ndarray  # (count, dim)
    whitener: np.ndarray  # (count, count): takes cosines with the voices to orthonormal coordinates in their span
    usual_share: float  # of a voice that the others explain: the upper quartile

    @classmethod
    def of(cls, voices: np.ndarray) -> "_KnownVoices":
        values, vectors = np.linalg.eigh((voices @ voices.T).astype(float))
        whitener = vectors / np.sqrt(np.maximum(values, 1e-4))
        left_out = 1 - 1 / np.square(whitener).sum(1)
        return cls(voices, whitener, max(float(np.quantile(left_out, 0.75)), 1e-6))

    def explained(self, vectors: np.ndarray) -> np.ndarray:
        """(count,): the share of each unit vector that lies in the voices' span, over the usual share."""
        return np.square(vectors @ self.voices.T @ self.whitener).sum(1) / self.usual_share


@dataclass(frozen=True)
class SharedChannel:
    """Its vectors are compensated by the back end, and so of unit length."""

    back_end: BackEnd

    @cached_property
    def _known(self) -> _KnownVoices | None:
        return _KnownVoices.of(self.back_end.cohort.voices) if self.back_end.cohort else None

    @cached_property
    def _unit(self) -> float:
        return float(self.back_end.cohort.voice_norms[0].mean()) if self.back_end.cohort else _UNIT

    @cached_property
    def _clean_direction(self) -> np.ndarray:
        """(dim,): a vector's product with it is about 1 for a close, quiet enrolment, and 0 or less in rooms and noise.

        The back end's centre is the mean of degraded speech, and the cohort's voices are mostly clean. This is the
        linear discriminant between the two, along the nuisance axes.
        """
        assert self._known
        nuisances = self.back_end.nuisances
        axes = [nuisance.axes[:_NUISANCE_AXES] for nuisance in nuisances]
        removed = [np.square(block).sum(1, keepdims=True) for block in axes]
        axes = [block / (np.sqrt(share) * (1 - share) + 1e-9) for block, share in zip(axes, removed, strict=True)]
        voices = split_blocks(self._known.voices, [len(nuisance.centre) for nuisance in nuisances])
        places = np.hstack([part @ block.T for part, block in zip(voices, axes, strict=True)]).astype(float)
        mean, covariance = places.mean(0), np.atleast_2d(np.cov(places.T))
        weights = np.linalg.solve(covariance + (covariance.diagonal().mean() + 1e-12) * np.eye(len(mean)), mean)
        parts = split_blocks((weights / (weights @ mean)).astype(np.float32), list(map(len, axes)))
        return np.concatenate([part @ block for part, block in zip(parts, axes, strict=True)])

    def measures(self, voice: np.ndarray) -> tuple[float, float]:
        """How clean a voice's enrolment was, and how much of it the cohort explains. Each is about 1 as a rule."""
        if self._known is None:
            return 1.0, 1.0
        return float(voice @ self._clean_direction), float(self._known.explained(voice[None])[0])

    def limit(self, voice: np.ndarray, like_other_voices: float = 0.0, like_pauses: float = 0.0) -> float:
        """The cosine that 1% of impostors reach, from the voice and its cosines with the two kinds of decoy."""
        cleanness, explained = self.measures(voice)
        unusual = max(
            _ramp(cleanness, _CLEANNESS), _ramp(like_other_voices, _OTHER_VOICES), _ramp(like_pauses, _PAUSES)
        )
        rise = _UNUSUAL_LIMIT - _ORDINARY_LIMIT + _UNEXPLAINED_WEIGHT * max(0, 1 - explained)
        from_decoys = _OTHER_VOICES_WEIGHT * max(0, like_other_voices - _OTHER_VOICES[0]) ** 2
        from_decoys += _PAUSES_WEIGHT * max(0, like_pauses - _PAUSES[0])
        return self._unit * float(_ORDINARY_LIMIT + unusual * rise + from_decoys)

    def hides_voice(self, limit: float) -> bool:
        return limit > self._unit * _USELESS_LIMIT

    def limits(self, of_voices: np.ndarray, seconds: np.ndarray, narrowband: np.ndarray) -> np.ndarray:
        """(tests, voices), from each voice's `limit`, and each test's seconds of speech and whether its band is narrow.

        A narrowband test lies far along some voices, whoever speaks. In a long test the words average out, and all
        cosines grow.
        """
        limits = np.maximum(of_voices, self._unit * _UNUSUAL_LIMIT * narrowband[:, None])
        growth = (1 + _WORDS_SECONDS / _TUNED_SECONDS) / (1 + _WORDS_SECONDS / seconds)
        return limits * np.sqrt(np.maximum(1, growth))[:, None]
