"""How `robust` allows for impostors who speak through a speaker's own channel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.embeddings.base import Embedding, mean_vector
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.decision import Caution
from farvoice.scoring.shared_channel import SharedChannel
from farvoice.systems.base import Decoys


@dataclass(frozen=True)
class RobustChannel:
    CAUTION = Caution(slope=1.0, test_slope=2.0, test_margin=0.1, test_growth=0.15)

    back_end: BackEnd
    frame_seconds: float

    @cached_property
    def _shared_channel(self) -> SharedChannel:
        return SharedChannel(self.back_end)

    def measure(self, voice: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """What a voice keeps of its decoys."""
        other_voices = [each for decoy in decoys.other_voices for each in decoy]
        means = mean_vector(other_voices), mean_vector(decoys.pauses())
        like_other_voices, like_pauses = (
            0.0 if mean is None else float(self.back_end.compensate(mean[None])[0] @ voice) for mean in means
        )
        seconds = sum(each.frames for each in other_voices) * self.frame_seconds
        speech_share = sum(each.seconds for each in other_voices) / max(seconds, 1e-3)
        return self._shared_channel.measure(
            voice, like_other_voices, like_pauses, seconds / decoys.share, seconds, speech_share
        )

    def unmeasured(self, voice: np.ndarray) -> np.ndarray:
        """What stands in for `measure` in a voice of format 1."""
        return self._shared_channel.measure(voice)

    def hides_voice(self, channel: np.ndarray) -> bool:
        return self._shared_channel.hides_voice(channel)

    def limits(
        self, tests: np.ndarray, seconds: np.ndarray, narrowband: np.ndarray, voices: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        return self._shared_channel.limits(tests, seconds, narrowband, channels)
