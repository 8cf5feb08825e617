"""Measuring a speaker's channel with decoys, so that impostors who share the channel do not pass for the speaker."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from farvoice.acoustics.decoys import SPEEDS, other_voice, pauses
from farvoice.acoustics.signals import power
from farvoice.systems.base import CHANNEL, Decoys, System, Voice
from farvoice.systems.frontend import FrontEnd, Speech
from farvoice.systems.model import Model
from farvoice.systems.voices import spread_pieces

_PIECE_SECONDS, _PIECES_PER_SPEED = 1.5, 4
_PAUSE_DECIBELS = 16, 28  # below the whole: pauses are full of noise at the first depth, and free of it at the second
HIDDEN_VOICE = "its microphone, codec or noise hides the voice, so the speaker will seldom be accepted"


@dataclass(frozen=True)
class Excerpts:
    """What decoys are made from: a bounded amount from all over someone's speech."""

    parts: list[np.ndarray]  # mono, one for each of SPEEDS
    share: float  # of the whole

    @classmethod
    def of(cls, signals: Iterable[np.ndarray], rate: int, seconds: float) -> "Excerpts":
        """From mono signals that last `seconds` together."""
        total, speeds = max(1, round(seconds * rate)), len(SPEEDS)
        count = speeds * min(_PIECES_PER_SPEED, math.ceil(total / rate / _PIECE_SECONDS / speeds))
        pieces = spread_pieces(signals, max(1, min(round(_PIECE_SECONDS * rate), total // count)), total, count)
        parts = [np.concatenate(pieces[first::speeds]) for first in range(min(speeds, len(pieces)))]
        return cls(parts, sum(map(len, parts)) / total)

    @property
    def joined(self) -> np.ndarray:
        return np.concatenate(self.parts)


def _noisiness(speech: np.ndarray, quiet: np.ndarray) -> float:
    depth = 10 * np.log10((power(speech) + 1e-20) / (power(quiet) + 1e-20))
    return float(np.interp(depth, _PAUSE_DECIBELS, (1, 0)))


@dataclass(frozen=True)
class DecoyFeatures:
    """One enrolment's decoys. They depend on the front end alone, so systems that have the same one can share them."""

    other_voices: list[Speech]  # one for each of SPEEDS
    pauses: np.ndarray  # samples, as is the next: not every system asks for their features
    original: np.ndarray  # the first of the parts, unchanged
    share: float
    noisiness: float

    @classmethod
    def of(cls, front_end: FrontEnd, enrolment: Excerpts) -> "DecoyFeatures":
        pairs, rate = zip(enrolment.parts, SPEEDS, strict=False), front_end.rate
        other_voices = [front_end(other_voice(part, rate, speed), check_speech=False) for part, speed in pairs]
        quiet = pauses(speech := enrolment.joined, rate)
        return cls(other_voices, quiet, enrolment.parts[0], enrolment.share, _noisiness(speech, quiet))


def _heard(model: Model, signal: np.ndarray) -> Sequence:
    return model.system.test_input([model.heard_by()(signal, check_speech=False)])


def with_channel(model: Model, voice: Voice, enrolment: Excerpts | DecoyFeatures) -> Voice:
    """The voice with what decoys show of its channel."""
    system: System = model.system
    if not system.uses_decoys:
        return voice
    made = DecoyFeatures.of(model.heard_by(), enrolment) if isinstance(enrolment, Excerpts) else enrolment
    other_voices = [system.test_input([speech]) for speech in made.other_voices]
    quiet, original = (partial(_heard, model, signal) for signal in (made.pauses, made.original))
    decoys = Decoys(other_voices, quiet, original, made.share, made.noisiness)
    voice = replace(voice, arrays=voice.arrays | {CHANNEL: system.measure_channel(voice, decoys)})
    return replace(voice, notes=[*voice.notes, HIDDEN_VOICE]) if system.hides_voice(voice) else voice


def leads_over_own_decoys(model: Model, voices: Sequence[Voice], test: Excerpts) -> np.ndarray:
    """(the system's names, voices): for voices that an earlier release enrolled, and so have no CHANNEL."""
    system: System = model.system
    rate, speech, heard = model.heard_by().rate, test.joined, partial(_heard, model)
    quiet = pauses(speech, rate)
    other_voices = [heard(other_voice(speech, rate, speed)) for speed in SPEEDS[:2]]
    decoys = Decoys(other_voices, partial(heard, quiet), partial(heard, speech), test.share, _noisiness(speech, quiet))
    return system.leads_over_decoys(voices, decoys)
