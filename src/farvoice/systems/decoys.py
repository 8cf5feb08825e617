"""Measuring a speaker's channel with decoys, so that impostors who share the channel do not pass for the speaker."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from farvoice.acoustics.decoys import SPEEDS, other_voice, pauses
from farvoice.acoustics.signals import power
from farvoice.systems.base import CHANNEL, Decoys, System, Voice
from farvoice.systems.model import Heard, Model
from farvoice.systems.voices import spread_pieces

_PIECE_SECONDS, _PIECES_PER_SPEED = 1.5, 4
_PAUSE_DECIBELS = 14, 19  # below the whole: pauses are full of noise at the first depth, and free of it at the second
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


def _hear(model: Model, signals: Iterable[np.ndarray]) -> Heard:
    return model.system.test_input([model.heard_by()(signal) for signal in signals])


def with_channel(model: Model, voice: Voice, enrolment: Excerpts) -> Voice:
    """The voice with what decoys show of its channel."""
    system: System = model.system
    if not system.uses_decoys:
        return voice
    rate = model.heard_by().rate
    pairs = zip(enrolment.parts, SPEEDS, strict=False)
    other_voices = [_hear(model, [other_voice(part, rate, speed)]) for part, speed in pairs]
    quiet = pauses(speech := enrolment.joined, rate)
    depth = 10 * np.log10((power(speech) + 1e-20) / (power(quiet) + 1e-20))
    noisiness = float(np.interp(depth, _PAUSE_DECIBELS, (1, 0)))
    decoys = Decoys(other_voices, lambda: _hear(model, [quiet]), enrolment.share, noisiness)  # type: ignore[type-var]
    voice = replace(voice, arrays=voice.arrays | {CHANNEL: system.measure_channel(voice, decoys)})
    return replace(voice, notes=[*voice.notes, HIDDEN_VOICE]) if system.hides_voice(voice) else voice


def decoy_of_test(model: Model, test: Excerpts) -> Heard:
    """For speakers whose enrolment was not measured, because an earlier release made it and kept no audio."""
    speech, rate = test.joined, model.heard_by().rate
    return _hear(model, (other_voice(speech, rate, speed) for speed in SPEEDS[:2]))
