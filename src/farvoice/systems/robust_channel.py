"""How `robust` allows for impostors who speak through a speaker's own channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.embeddings.base import Embedding, mean_vector
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.decision import Caution
from farvoice.scoring.shared_channel import Channel, DecoyVectors, SharedChannel
from farvoice.systems.base import Decoys


@dataclass(frozen=True)
class RobustChannel:
    CAUTION = Caution(slope=1.0, test_slope=1.0, test_margin=0.0, when_stricter=0.15, when_looser=0.1)

    back_end: BackEnd
    frame_seconds: float

    @cached_property
    def _shared_channel(self) -> SharedChannel:
        return SharedChannel(self.back_end)

    def _vector(self, decoys: Sequence[Sequence[Embedding]]) -> np.ndarray:
        mean = mean_vector(each for decoy in decoys for each in decoy)
        return np.zeros_like(self.back_end.centre) if mean is None else self.back_end.compensate(mean[None])[0]

    def _seconds(self, decoys: Sequence[Sequence[Embedding]]) -> float:
        return sum(each.frames for decoy in decoys for each in decoy) * self.frame_seconds

    def measure(self, voice: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """What a voice keeps of its decoys."""
        seconds = self._seconds(decoys.other_voices)
        kinds = decoys.other_voices, decoys.other_voices[:2], [decoys.pauses()]
        other_voices, furthest, pauses = map(self._vector, kinds)
        measured = DecoyVectors(other_voices, furthest, pauses, seconds, seconds / decoys.share)
        return self._shared_channel.measure(voice, measured).packed

    def unmeasured(self, voice: np.ndarray) -> np.ndarray:
        """What stands in for `measure` in a voice of format 1."""
        return self._shared_channel.measure(voice, None).packed

    def by_test_decoys(self, voices: np.ndarray, channels: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """The `unmeasured` channels of some voices, with what the decoys of one test show."""
        cosines = voices @ self._vector(decoys.other_voices)
        seconds = self._seconds(decoys.other_voices) / len(decoys.other_voices)
        return Channel.unpack(channels).by_test_decoys(cosines, seconds).packed

    def hides_voice(self, channel: np.ndarray) -> bool:
        return Channel.unpack(channel).hides_voice

    def limits(self, tests: np.ndarray, seconds: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        return self._shared_channel.limits(tests, seconds, Channel.unpack(channels))
