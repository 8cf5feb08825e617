"""Following voices through a stream with a speaker network: the causal counterpart of clustering."""

import math
from dataclasses import dataclass, replace

import numpy as np

from farvoice.diarization.pieces import Piece
from farvoice.scoring.nuisance import unit_length

# Likeness is as in clustering: near 1 for one talker, and 0.2 to 0.6 for two.
SAME_VOICE = 0.6  # speech that is less like every voice so far is a new voice
_CHANGE = 0.43  # the talker has changed if the last moment is less like them than this
_RIVAL = 0.1  # or if it is more like another voice, by this much
_USUAL_COSINE, _USUAL_WEIGHT, _FORGETTING = 0.3, 5.0, 0.99  # between two windows of one talker, before any are heard
_ONE_VOICE = 0.8  # two voices that are more alike than this are merged
_CHANCE = 0.55  # over a voice's seconds, this is taken from its likeness
_LEAST_LEARNT = 0.7  # seconds
_SURE_SECONDS = 3.0
_MOST_VOICES = 50
_KEPT_SECONDS = 30.0  # of a voice's latest speech, by which it is named
_MEMORY_SECONDS = 120.0  # older speech fades from a voice's mean, so that a mistake does not stay in it


@dataclass(eq=False)
class HeardVoice:
    """One talker, as they sound in this room."""

    total: np.ndarray  # of the pieces' unit vectors, each times its seconds
    seconds: float
    pieces: list[Piece]  # the latest
    name: str | None = None  # as last decided

    @classmethod
    def of(cls, pieces: list[Piece]) -> "HeardVoice":
        seconds = np.array([piece.seconds for piece in pieces])
        return cls(seconds @ [piece.vector for piece in pieces], float(seconds.sum()), pieces)

    def absorb(self, other: "HeardVoice") -> None:
        kept = min(1.0, _MEMORY_SECONDS / (self.seconds + other.seconds))
        self.total, self.seconds = kept * (self.total + other.total), kept * (self.seconds + other.seconds)
        self.name = self.name or other.name
        self.pieces = sorted([*self.pieces, *other.pieces], key=lambda piece: piece.start)
        while sum(piece.seconds for piece in self.pieces[1:]) > _KEPT_SECONDS:
            del self.pieces[0]


class VoiceTracker:
    """The voices that a stream has held so far."""

    def __init__(self, window: float) -> None:
        """`window` is the length in seconds of the pieces that `has_changed` is given."""
        self._window = window
        self._voices: list[HeardVoice] = []  # the one heard last comes last
        self._cosine_sum, self._cosine_count = _USUAL_COSINE * _USUAL_WEIGHT, _USUAL_WEIGHT

    def _clarity(self, seconds: float) -> float:
        """The cosine to expect between so much speech and its talker's true voice, in this room."""
        between_windows = float(np.clip(self._cosine_sum / self._cosine_count, 0.1, 0.98))
        return math.sqrt(seconds / (seconds + self._window * (1 / between_windows - 1)))

    def _likeness(self, one: HeardVoice, other: HeardVoice) -> float:
        cosine = float(unit_length(one.total) @ unit_length(other.total))
        return cosine / (self._clarity(one.seconds) * self._clarity(other.seconds))

    def nearest(self, heard: HeardVoice, but: HeardVoice | None = None) -> tuple[float, HeardVoice | None]:
        """The likest voice, and its likeness. Little speech is often alike by chance, so it counts for less."""
        others = (voice for voice in self._voices if voice is not but)
        candidates = ((self._likeness(heard, voice) - _CHANCE / voice.seconds, voice) for voice in others)
        return max(candidates, key=lambda candidate: candidate[0], default=(0.0, None))

    def voice_of(self, pieces: list[Piece]) -> HeardVoice | None:
        """The earlier voice that speaks in `pieces`, if any. Having spoken just before counts for nothing."""
        likeness, voice = self.nearest(HeardVoice.of(pieces))
        return voice if likeness > SAME_VOICE else None

    def names_besides(self, voice: HeardVoice) -> set[str]:
        """Of the other voices that have spoken enough to be sure of."""
        others = (other for other in self._voices if other is not voice and other.seconds >= _SURE_SECONDS)
        return {other.name for other in others if other.name} - {voice.name}

    def has_changed(self, before: list[Piece], latest: Piece) -> bool:
        """Whether `latest` is by another talker than the pieces just before it."""
        known, current, heard = self.voice_of(before), HeardVoice.of(before), HeardVoice.of([latest])
        if known:
            current.absorb(known)
        likeness, rival = self._likeness(heard, current), self.nearest(heard, but=known)[0]
        changed = likeness < _CHANGE or (known is not None and rival > max(likeness + _RIVAL, SAME_VOICE))
        if not changed:
            self._cosine_sum = _FORGETTING * self._cosine_sum + float(latest.vector @ before[-1].vector)
            self._cosine_count = _FORGETTING * self._cosine_count + 1
        return changed

    def learn(self, piece: Piece, voice: HeardVoice | None, name: str | None = None) -> None:
        """Add a finished piece to its voice, or make a new voice of it. Voices that have grown alike become one."""
        if piece.seconds < _LEAST_LEARNT:
            return
        grown = replace(HeardVoice.of([piece]), name=name)
        while voice:
            self._voices.remove(voice)
            grown.absorb(voice)
            likeness, nearest = self.nearest(grown)
            voice = nearest if likeness > _ONE_VOICE else None
        self._voices = [*self._voices[1 - _MOST_VOICES :], grown]
