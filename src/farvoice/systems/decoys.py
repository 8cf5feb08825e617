"""Measuring a speaker's channel with decoys, so that impostors who share the channel do not pass for the speaker."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from farvoice.acoustics.decoys import SPEEDS, other_voice, pauses
from farvoice.systems.base import CHANNEL, Decoys, System, Voice
from farvoice.systems.model import Heard, Model
from farvoice.systems.voices import spread_pieces

_PIECE_SECONDS, _PIECES_PER_SPEED = 1.5, 4
HIDDEN_VOICE = "its microphone, codec or noise hides the voice, so the speaker will seldom be accepted"


def sample_for_decoys(signals: Iterable[np.ndarray], rate: int, seconds: float) -> list[np.ndarray]:
    """One part for each of SPEEDS, each from all over mono signals that last `seconds` together."""
    total = round(seconds * rate)
    count = len(SPEEDS) * min(_PIECES_PER_SPEED, math.ceil(seconds / _PIECE_SECONDS / len(SPEEDS)))
    pieces = spread_pieces(signals, max(1, min(round(_PIECE_SECONDS * rate), total // count)), total, count)
    return [np.concatenate(pieces[first :: len(SPEEDS)]) for first in range(min(len(SPEEDS), len(pieces)))]


def _hear(model: Model, signals: Iterable[np.ndarray]) -> Heard:
    return model.system.test_input([model.heard_by()(signal, check_speech=False) for signal in signals])


def with_channel(model: Model, voice: Voice, parts: Sequence[np.ndarray]) -> Voice:
    """The voice with what decoys show of its channel. `parts` are from `sample_for_decoys` of its enrolment."""
    system: System = model.system
    if not system.uses_decoys:
        return voice
    rate = model.heard_by().rate
    other_voices = [_hear(model, [other_voice(part, rate, speed)]) for part, speed in zip(parts, SPEEDS, strict=False)]
    decoys = Decoys(other_voices, lambda: _hear(model, [pauses(np.concatenate(parts), rate)]))  # type: ignore[type-var]
    voice = replace(voice, arrays=voice.arrays | {CHANNEL: system.measure_channel(voice, decoys)})
    return replace(voice, notes=[*voice.notes, HIDDEN_VOICE]) if system.hides_voice(voice) else voice


def decoy_of_test(model: Model, parts: Sequence[np.ndarray]) -> Heard:
    """For speakers whose enrolment was not measured, because an earlier release made it and kept no audio."""
    speech, rate = np.concatenate(parts), model.heard_by().rate
    return _hear(model, (other_voice(speech, rate, speed) for speed in SPEEDS[:2]))
