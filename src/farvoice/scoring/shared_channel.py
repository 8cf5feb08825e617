"""The cosine that impostors reach against a log-covariance voice when they speak through that voice's own channel.

Thresholds are set on impostors whose microphone, room and noise differ from the speaker's. Where they are the same,
the embeddings share a part that has nothing to do with the voice. The cohort's normalisation exaggerates that part, so
the limit is a plain cosine. It is a weighted sum, whose weights were fitted together: see docs/strangers.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farvoice.scoring.back_end import BackEnd, Projected
from farvoice.scoring.cohort import Cohort
from farvoice.scoring.cohort_geometry import SPAN_VOICES, CohortGeometry
from farvoice.scoring.length import cosine_growth
from farvoice.scoring.nuisance import unit_length

# The probe is made from a voice without its decoys' directions: these multiples of that, and of three parts of it.
_REST, _IN_VOICE_DIMENSIONS, _IN_VOICE_SPAN, _LIKE_COHORT_TESTS = 0.44, 1.038, 1.02, -0.118
# The limit on a test's product with the probe. The second line's terms grow with the length of the test.
_FULL_SPAN, _TEST_IN_VOICE_SPAN, _VOICE_NORMS, _OTHER_CHANNEL = -0.033, 0.831, (-1.049, 3.497), -0.467
_ORDINARY, _UNCLEAN, _LIKENESS, _LIKE_PAUSES = 0.052, 0.02, 0.323, 0.273
_WITHOUT_COHORT = 0.05, 0.8  # in place of _ORDINARY and _LIKENESS, when there is nothing else

_USUAL_NEAREST = 0.047  # a voice's mean cosine with its nearest impostors, in the weakest back end that was fitted
_CLEANNESS = 0.55, 0.95  # of a voice that is wholly unclean, and of one that is wholly clean
_USUAL_PAUSES = 0.05  # a test's cosine with a voice's pauses shows a shared noise only beyond this
_HIGH_LIKENESS, _HIGH_LIKENESS_RISE = 0.2, 0.45  # the further weight of a likeness beyond the first
_STRONG_LIKENESS = 0.25  # so strong a channel is taken to be shared even by a test that is less clean
_USELESS_LIKENESS = 0.35  # beyond it, most of the speaker's own tests fail
_UNMEASURED_LIKENESS = 0.1  # as of a clean enrolment
_TEST_DECOY_LIKENESS = 2.5  # brings a voice's cosine with the decoys of a test to the scale of a likeness
# The seconds of speech that the weights hold for, and those with which the words make half of an embedding's power.
_ENROLMENT_SECONDS, _TEST_SECONDS = (22.0, 10.0), (3.0, 7.0)


@dataclass(frozen=True)
class Channel:
    """What is known of one voice's channel or, with a first axis on each field, of several."""

    explained: np.ndarray  # (dim,): the voice less its probe. An impostor's test may match this as well as its owner's.
    pauses: np.ndarray  # (dim,)
    likeness: np.ndarray  # the voice's cosine with decoys of the usual length
    growth: np.ndarray  # of cosines, from the enrolment's length
    cleanness: np.ndarray
    offset: np.ndarray  # the part of the limit that no test changes

    @property
    def packed(self) -> np.ndarray:
        numbers = np.stack([self.likeness, self.growth, self.cleanness, self.offset], -1)
        return np.concatenate([self.explained, self.pauses, numbers], -1, dtype=np.float32)

    @classmethod
    def unpack(cls, packed: np.ndarray) -> "Channel":
        return cls(*np.split(packed[..., :-4], 2, -1), *packed[..., -4:].T)

    @property
    def hides_voice(self) -> bool:
        return bool(self.likeness / self.growth > _USELESS_LIKENESS)

    def by_test_decoys(self, cosines: np.ndarray, seconds: float) -> "Channel":
        """With the likeness that is shown by each voice's cosine with the decoys of a test of so many `seconds`."""
        shown = _TEST_DECOY_LIKENESS * cosines / cosine_growth(seconds, _TEST_SECONDS)
        return replace(self, likeness=np.maximum(self.likeness, shown))


@dataclass(frozen=True)
class DecoyVectors:
    """The decoys of one enrolment, as compensated vectors. One that had no speech frames is zero."""

    other_voices: np.ndarray  # at all the speeds
    furthest: np.ndarray  # at the two speeds that leave the least of the voice
    pauses: np.ndarray
    seconds: float  # of speech in `other_voices`
    enrolment_seconds: float


@dataclass(frozen=True)
class SharedChannel:
    """Its vectors are compensated by the back end, and so of unit length."""

    back_end: BackEnd
    geometry: CohortGeometry | None  # None where the back end has no cohort

    @cached_property
    def _crowding(self) -> float:
        """Over 1 for a back end so weak that all impostors have larger cosines than the weights allow for."""
        assert self.back_end.cohort
        return max(1.0, float(self.back_end.cohort.voice_norms[0].mean()) / _USUAL_NEAREST)

    def _probe(self, rest: np.ndarray, cohort: Cohort, geometry: CohortGeometry) -> np.ndarray:
        """It stresses what tells voices apart, and plays down what many degraded tests have in common."""
        voices = cohort.voices[:SPAN_VOICES]
        return (
            (_REST + _IN_VOICE_DIMENSIONS * geometry.voice_dimensions) * rest
            + _IN_VOICE_SPAN * (geometry.inverse_gram @ (voices @ rest)) @ voices
            + _LIKE_COHORT_TESTS / self._crowding * (cohort.tests @ rest) @ cohort.tests
        )

    def measure(self, voice: np.ndarray, decoys: DecoyVectors | None) -> Channel:
        """Without `decoys`, the enrolment is taken to be of the usual length and to have little channel in it."""
        rest, pauses, likeness, growth = voice, np.zeros_like(voice), np.array(_UNMEASURED_LIKENESS), np.array(1.0)
        if decoys:
            directions, pauses = np.column_stack([decoys.other_voices, decoys.pauses]), decoys.pauses
            rest = unit_length(voice - directions @ np.linalg.lstsq(directions, voice, 1e-3)[0])
            likeness = voice @ decoys.furthest / cosine_growth(decoys.seconds, _ENROLMENT_SECONDS)
            growth = cosine_growth(decoys.enrolment_seconds, _ENROLMENT_SECONDS)
        cohort, geometry = self.back_end.cohort, self.geometry
        if cohort is None or geometry is None:
            return Channel(voice - rest, pauses, likeness, growth, np.array(0.0), np.array(0.0))
        span_share = len(geometry.inverse_gram) / SPAN_VOICES
        offset = _FULL_SPAN * span_share + np.dot(_VOICE_NORMS, cohort.of_voices(voice[None]))[0]
        cleanness = voice @ geometry.clean_direction
        return Channel(voice - self._probe(rest, cohort, geometry), pauses, likeness, growth, cleanness, offset)

    def limits(self, projected: Projected, seconds: np.ndarray, channels: Channel) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        tests, geometry = projected.vectors, self.geometry
        growth, explained = cosine_growth(seconds, _TEST_SECONDS)[:, None], tests @ channels.explained.T
        if projected.with_cohort is None or geometry is None:
            return explained + growth * np.dot(_WITHOUT_COHORT, [channels.growth, channels.likeness])
        cosines = projected.with_cohort[:, :SPAN_VOICES]
        in_span = np.sum(cosines @ geometry.inverse_gram * cosines, 1, keepdims=True)
        less_clean = np.maximum(0, channels.cleanness - (tests @ geometry.clean_direction)[:, None])
        likeness = channels.likeness / channels.growth  # as in an enrolment of the usual length
        other_channel = less_clean * np.maximum(0, _STRONG_LIKENESS - likeness)
        steady = channels.offset + _TEST_IN_VOICE_SPAN * in_span + _OTHER_CHANNEL * other_channel
        unclean = np.interp(channels.cleanness / channels.growth, _CLEANNESS, (1, 0))
        of_decoys = _LIKENESS * likeness + _HIGH_LIKENESS_RISE * np.maximum(0, likeness - _HIGH_LIKENESS)
        growing = (_ORDINARY + _UNCLEAN * unclean + of_decoys) * channels.growth
        growing = growing + _LIKE_PAUSES * np.maximum(0, tests @ channels.pauses.T - _USUAL_PAUSES)
        return explained + steady + np.sqrt(self._crowding) * growth * growing
