"""How `robust` allows for impostors who speak through a speaker's own channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.base import Embedding, mean_vector
from farvoice.scoring.back_end import Projected
from farvoice.scoring.decision import Caution
from farvoice.scoring.shared_channel import Channel, DecoyVectors, SharedChannel
from farvoice.systems.base import Decoys


@dataclass(frozen=True)
class RobustChannel:
    CAUTION = Caution(slope=1.0, test_slope=1.0, test_margin=0.0, when_stricter=0.15, when_looser=0.1)

    shared: SharedChannel
    frame_seconds: float

    def _vectors(self, *kinds: Sequence[Sequence[Embedding]]) -> np.ndarray:
        """(kinds, dim): the compensated mean of each kind of decoy, or zeros where it has no speech."""
        back_end = self.shared.back_end
        means = [mean_vector(each for decoy in decoys for each in decoy) for decoys in kinds]
        return back_end.compensate(np.array([back_end.centre if mean is None else mean for mean in means]))

    def _seconds(self, decoys: Sequence[Sequence[Embedding]]) -> float:
        return sum(each.frames for decoy in decoys for each in decoy) * self.frame_seconds

    def measure(self, voice: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """What a voice keeps of its decoys."""
        seconds = self._seconds(decoys.other_voices)
        other_voices, furthest, pauses = self._vectors(decoys.other_voices, decoys.other_voices[:2], [decoys.pauses()])
        measured = DecoyVectors(other_voices, furthest, pauses, seconds, seconds / decoys.share)
        return self.shared.measure(voice, measured).packed

    def unmeasured(self, voice: np.ndarray) -> np.ndarray:
        """What stands in for `measure` in a voice of format 1."""
        return self.shared.measure(voice, None).packed

    def by_test_decoys(self, voices: np.ndarray, channels: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """The `unmeasured` channels of some voices, with what the decoys of one test show."""
        cosines = voices @ self._vectors(decoys.other_voices)[0]
        seconds = self._seconds(decoys.other_voices) / len(decoys.other_voices)
        return Channel.unpack(channels).by_test_decoys(cosines, seconds).packed

    def hides_voice(self, channel: np.ndarray) -> bool:
        return Channel.unpack(channel).hides_voice

    def limits(self, tests: Projected, seconds: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        return self.shared.limits(tests, seconds, Channel.unpack(channels))
