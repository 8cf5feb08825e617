"""Checks of an enrolment: a channel that hides the voice, two voices, or a voice that is enrolled already."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from farvoice.acoustics.bandwidth import is_narrowband
from farvoice.errors import AudioError, DamagedModelError
from farvoice.live.takes import Takes
from farvoice.scoring.decision import NARROW_BAND
from farvoice.store.directory import ModelDir
from farvoice.store.roster import Roster
from farvoice.systems.base import Voice
from farvoice.systems.decoys import HIDDEN_VOICE, with_channel
from farvoice.systems.model import Model
from farvoice.systems.voices import Piece, analyse_pieces, holds_two_voices, spread_pieces

_MOST_PIECES, _LEAST_PIECES = 8, 5
_PIECE_SECONDS = 1.5, 3.0  # pieces are shorter where the enrolment is too short for the least number of long ones
_FALSE_ALARM = 1.0  # percent of new voices that are taken for someone enrolled
TWO_VOICES = "the recordings seem to hold two voices, and both would be accepted; enrol again from one, with --replace"


def _sample_pieces(model: Model, takes: Takes) -> list[Piece]:
    rate, seconds = takes.front_end.rate, takes.seconds
    size = round(float(np.clip(seconds / _LEAST_PIECES, *_PIECE_SECONDS)) * rate)
    signals = spread_pieces(takes.signals(), size, round(seconds * rate), _MOST_PIECES)
    return list(filter(None, analyse_pieces(model, signals)))


def recognised_as(roster: Roster, pieces: Sequence[Piece], false_alarm: float) -> str | None:
    """The speaker whom the model takes some pieces for, together. None also if it has no thresholds."""
    if roster.store.calibration is None:
        return None
    claims = roster.score([utterance for piece in pieces for utterance in piece.heard])  # type: ignore[arg-type]
    decisions = roster.rule.identify(claims, false_alarm, np.array([len(roster.voices)]))
    best = int(decisions.scores[0].argmax())
    return roster.voices[best].speaker if decisions.accepted[0, best] else None


def enrolment_remarks(model: Model, takes: Takes, others: Roster | None) -> list[str]:
    """`others` is everyone enrolled under another name."""
    pieces = _sample_pieces(model, takes)
    remarks = [TWO_VOICES] if holds_two_voices(pieces) else []
    with contextlib.suppress(DamagedModelError):  # someone else's file must not stop this; identify reports it
        if others and pieces and (name := recognised_as(others, pieces, _FALSE_ALARM)):
            remarks.append(f"this voice sounds like '{name}', who is enrolled already; the two may be confused")
    return remarks


def with_measured_channel(store: ModelDir, voice: Voice, takes: Takes) -> Voice:
    """The voice with its channel. It is refused if it would be useless for a cause that its owner can remove."""
    voice = with_channel(store.model, voice, excerpts := takes.excerpts())
    if store.calibration is None:  # nobody is turned away
        return replace(voice, notes=[note for note in voice.notes if note != HIDDEN_VOICE])
    if HIDDEN_VOICE in voice.notes and is_narrowband(excerpts.joined, takes.front_end.rate):
        raise AudioError(f"{takes.each[0].label}: {NARROW_BAND} for this model; enrol from a full-band recording")
    return voice
