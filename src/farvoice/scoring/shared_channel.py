"""The cosine that impostors reach against a log-covariance voice when they speak through that voice's own channel.

Thresholds are set on impostors whose microphone, room and noise differ from the speaker's. Where they are the same,
the embeddings share a part that has nothing to do with the voice. The cohort knows nothing of that part, so its
normalisation exaggerates it. The plain cosine is steadier, and the limit is therefore a cosine.

The constants were chosen on simulated channels, as docs/methods.md describes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.scoring.back_end import BackEnd, split_blocks

# Limits are counted in this: a voice's typical cosine with its nearest impostors, under a well-trained back end.
_UNIT = 0.042
_ORDINARY_LIMIT, _NARROWBAND_LIMIT, _UNUSUAL_LIMIT = 1.5, 3.3, 3.8
_USELESS_LIMIT = 9.0  # hardly any speaker's own speech reaches it

# For each measure, the value at which it starts to make a channel unusual, and the value at which it fully does.
_CLEANNESS, _LIKE_OTHER_VOICES, _LIKE_PAUSES = (1.05, 0.65), (0.29, 0.35), (0.24, 0.3)
_SPEECH_SHARE = 0.8, 0.7
# Likewise, when a test has another channel than the voice: the voice is fairly clean, and the test is much less so.
_FAIRLY_CLEAN, _LESS_CLEAN = (0.4, 0.7), (0.4, 1.0)
# The limit rises further by a weight times a measure's excess over a start, as (start, weight).
_OTHER_VOICES_RISE, _OTHER_VOICES_SQUARED_RISE, _PAUSES_RISE = (0.21, 7.0), (0.3, 240.0), (0.24, 22.0)

_NUISANCE_AXES = 100  # of each block: the strongest ones, which show rooms and noise
_FOLDS = 3
_TEST_CLEANNESS_SCALE = 1.7  # brings a test's cleanness to the scale of an enrolment's
_SHORT_POWER = 0.7  # of the growth, in place of 2, by which the cleanness of a short enrolment is divided
_SHORTEST_SECONDS = 6.0  # less speech gets no further allowance: its decoys resemble it by their words
# The seconds of speech that the limits hold for, and those with which the words make half of an embedding's power.
_ENROLMENT_SECONDS, _TEST_SECONDS = (22.0, 10.0), (3.0, 7.0)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """0 at the first of the ends, and 1 at the second."""
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1)


def _rise(values: np.ndarray, rise: tuple[float, float], power: int = 1) -> np.ndarray:
    start, weight = rise
    return weight * np.maximum(0, values - start) ** power


def _growth(seconds: np.ndarray | float, lengths: tuple[float, float]) -> np.ndarray:
    """How much larger than at the first of `lengths` all cosines are: the words average out in longer speech."""
    usual, words = lengths
    return np.sqrt((1 + words / usual) / (1 + words / np.maximum(seconds, 0.1)))


def _discriminant(points: np.ndarray) -> np.ndarray:
    """Weights that tell points (count, dim) from the origin. A new point's product with them is 1 on average."""

    def fit(chosen: np.ndarray) -> np.ndarray:
        covariance = np.atleast_2d(np.cov(chosen.T))
        ridge = (covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
        return np.linalg.solve(covariance + ridge, chosen.mean(0))

    folds = np.arange(len(points)) % _FOLDS
    weights = [fit(points[folds != fold]) for fold in range(_FOLDS)]
    held_out = np.mean([(points[folds == fold] @ weights[fold]).mean() for fold in range(_FOLDS)])
    return np.mean(weights, 0) / max(held_out, 1e-9)


@dataclass(frozen=True)
class SharedChannel:
    """Its vectors are compensated by the back end, and so of unit length."""

    back_end: BackEnd

    @cached_property
    def _unit(self) -> float:
        """A weaker back end gives all impostors larger cosines, but the part that a channel adds grows less."""
        cohort = self.back_end.cohort
        return float(np.sqrt(_UNIT * max(cohort.voice_norms[0].mean(), _UNIT))) if cohort else _UNIT

    @cached_property
    def _clean_direction(self) -> np.ndarray:
        """(dim,): the linear discriminant, along the nuisance axes, between the cohort's voices and the origin.

        The origin is the mean of degraded speech, and the cohort's voices are mostly clean.
        """
        assert self.back_end.cohort
        nuisances = self.back_end.nuisances
        axes = [nuisance.axes[:_NUISANCE_AXES] for nuisance in nuisances]
        voices = split_blocks(self.back_end.cohort.voices, [len(nuisance.centre) for nuisance in nuisances])
        removed = np.concatenate([np.einsum("ij,ij->i", block, block) for block in axes])
        restore = 1 / (np.sqrt(removed) * (1 - removed) + 1e-9)  # undoes the back end's shrinking along each axis
        places = restore * np.hstack([part @ block.T for part, block in zip(voices, axes, strict=True)]).astype(float)
        parts = split_blocks((restore * _discriminant(places)).astype(np.float32), list(map(len, axes)))
        return np.concatenate([part @ block for part, block in zip(parts, axes, strict=True)])

    def _cleanness(self, vectors: np.ndarray) -> np.ndarray:
        """(count,): about 1 for a close, quiet enrolment like the cohort's, and 0 or less in rooms and noise."""
        return vectors @ self._clean_direction if self.back_end.cohort else np.full(len(vectors), _CLEANNESS[0])

    def measure(
        self,
        voice: np.ndarray,
        like_other_voices: float = 0.0,
        like_pauses: float = 0.0,
        seconds: float = _ENROLMENT_SECONDS[0],
        decoy_seconds: float = _ENROLMENT_SECONDS[0],
        speech_share: float = 1.0,
    ) -> np.ndarray:
        """A voice's channel, (4,), from its cosines with the two kinds of decoy and the speech behind it and them.

        A short enrolment is given only part of the allowance for its length, since less is known of it.
        `speech_share` is the share of the embedded frames that are speech. Older front ends also embed room tone.
        """
        growth, decoy_growth = _growth(np.maximum([seconds, decoy_seconds], _SHORTEST_SECONDS), _ENROLMENT_SECONDS)
        cleanness = self._cleanness(voice[None])[0] / max(growth**2, growth**_SHORT_POWER)
        cleanness -= _ramp(np.array(speech_share), _SPEECH_SHARE) * max(0, cleanness - _CLEANNESS[1])
        at_least_usual = max(1.0, growth)
        other_voices = like_other_voices / growth / decoy_growth
        return np.array([cleanness, other_voices, like_pauses / at_least_usual, at_least_usual])

    @staticmethod
    def _parts(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each voice's limit in units, as two parts: for a test on its own channel alone, and for any test."""
        cleanness, other_voices, pauses, _ = channels.T
        signs = _ramp(cleanness, _CLEANNESS), _ramp(other_voices, _LIKE_OTHER_VOICES), _ramp(pauses, _LIKE_PAUSES)
        rise = _UNUSUAL_LIMIT - _ORDINARY_LIMIT + _rise(other_voices, _OTHER_VOICES_RISE)
        strong = _rise(other_voices, _OTHER_VOICES_SQUARED_RISE, 2) + _rise(pauses, _PAUSES_RISE)
        return _ORDINARY_LIMIT + np.max(signs, 0) * rise, strong

    def hides_voice(self, channel: np.ndarray) -> bool:
        return bool(sum(self._parts(channel)) > _USELESS_LIMIT)

    def limits(
        self, tests: np.ndarray, seconds: np.ndarray, narrowband: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach. `channels` (voices, 4) are from `measure`.

        A narrowband test lies far along some voices, whoever speaks, so it has a least limit against all of them.
        """
        growth, cleanness = _growth(seconds, _TEST_SECONDS)[:, None], channels[:, 0]
        test_cleanness = _TEST_CLEANNESS_SCALE * self._cleanness(tests)[:, None] / growth
        other_channel = _ramp(cleanness, _FAIRLY_CLEAN) * _ramp(cleanness - test_cleanness, _LESS_CLEAN)
        other_channel *= self.back_end.cohort is not None  # without one, cleanness is unknown
        if_shared, always = self._parts(channels)
        limits = np.maximum((1 - other_channel) * if_shared + always, _NARROWBAND_LIMIT * narrowband[:, None])
        return self._unit * limits * channels[:, 3] * np.maximum(growth, np.sqrt(growth))
