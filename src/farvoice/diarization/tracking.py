"""Following voices through a stream with a speaker network: the causal counterpart of clustering."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from farvoice.diarization.pieces import Piece, unit

# Likeness is as in clustering: near 1 for one talker, and 0.2 to 0.6 for two.
_SAME_VOICE = 0.65  # speech that is less like every voice so far is a new voice
_CHANGE = 0.55  # the talker has changed if the last moment is less like them than this
_RIVAL = 0.1  # or if it is more like another voice, by this much
_USUAL_COSINE, _USUAL_WEIGHT, _FORGETTING = 0.35, 5.0, 0.99  # between two seconds of one talker, before any are heard
_LEAST_NEW_VOICE = 0.8  # seconds
_MOST_VOICES = 50
_KEPT_SECONDS = 16.0  # of a voice's latest speech, by which it is named
_MEMORY_SECONDS = 120.0  # older speech fades from a voice's mean, so that a mistake does not stay in it


@dataclass(eq=False)
class HeardVoice:
    """One talker, as they sound in this room."""

    total: np.ndarray | float = 0.0  # of the pieces' unit vectors, each times its seconds
    seconds: float = 0.0
    pieces: deque[Piece] = field(default_factory=deque)

    def add(self, piece: Piece) -> None:
        kept = min(1.0, _MEMORY_SECONDS / (self.seconds + piece.seconds))
        self.total = kept * (self.total + piece.seconds * piece.vector)
        self.seconds = kept * (self.seconds + piece.seconds)
        self.pieces.append(piece)
        while sum(each.seconds for each in self.pieces) - self.pieces[0].seconds > _KEPT_SECONDS:
            self.pieces.popleft()


class VoiceTracker:
    """The voices that a stream has held so far."""

    def __init__(self) -> None:
        self._voices: list[HeardVoice] = []  # the one heard last comes last
        self._cosine_sum, self._cosine_count = _USUAL_COSINE * _USUAL_WEIGHT, _USUAL_WEIGHT

    def _clarity(self, seconds: float) -> float:
        """The cosine to expect between so much speech and its talker's true voice, in this room."""
        one_second = float(np.clip(self._cosine_sum / self._cosine_count, 0.15, 0.95))
        return math.sqrt(seconds / (seconds + 1 / one_second - 1))

    def _likeness(self, one: HeardVoice, other: HeardVoice) -> float:
        cosine = float(unit(np.asarray(one.total)) @ unit(np.asarray(other.total)))
        return cosine / (self._clarity(one.seconds) * self._clarity(other.seconds))

    def voice_of(self, pieces: list[Piece]) -> HeardVoice | None:
        """The earlier voice that speaks in `pieces`, if any. Having spoken just before counts for nothing."""
        heard = _together(pieces)
        likeness, voice = max(
            ((self._likeness(heard, v), v) for v in self._voices), key=lambda x: x[0], default=(0, None)
        )
        return voice if likeness > _SAME_VOICE else None

    def has_changed(self, before: list[Piece], latest: Piece) -> bool:
        """Whether `latest` is by another talker than the pieces just before it."""
        known, heard = self.voice_of(before), _together([latest])
        current = _together(before)
        if known:
            current = HeardVoice(current.total + known.total, current.seconds + known.seconds)
        likeness = self._likeness(heard, current)
        rival = max((self._likeness(heard, voice) for voice in self._voices if voice is not known), default=0)
        changed = likeness < _CHANGE or (known is not None and rival > max(likeness + _RIVAL, _SAME_VOICE))
        if not changed:
            self._cosine_sum = _FORGETTING * self._cosine_sum + float(latest.vector @ before[-1].vector)
            self._cosine_count = _FORGETTING * self._cosine_count + 1
        return changed

    def learn(self, piece: Piece, voice: HeardVoice | None) -> None:
        """Add a finished piece to its voice, or make a new voice of it."""
        if voice:
            self._voices.remove(voice)
        elif piece.seconds < _LEAST_NEW_VOICE:
            return
        self._voices.append(voice or HeardVoice())
        self._voices[-1].add(piece)
        del self._voices[:-_MOST_VOICES]


def _together(pieces: list[Piece]) -> HeardVoice:
    return HeardVoice(sum(piece.seconds * piece.vector for piece in pieces), sum(piece.seconds for piece in pieces))
