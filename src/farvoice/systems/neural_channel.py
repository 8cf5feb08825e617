"""How `neural` allows for impostors who speak through a speaker's own channel."""

from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.base import Embedding, mean_vector
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.decision import Caution
from farvoice.systems.base import Decoys


@dataclass(frozen=True)
class NeuralChannel:
    # A network's scores scatter less on a shared channel, so its threshold there moves less with the rate.
    CAUTION = Caution(1.0, 2.0, 0.1, 0.15, when_stricter=-0.3, when_looser=0.4)

    back_end: BackEnd

    def measure(self, voice: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """What a voice keeps of its decoys."""
        mean = mean_vector(each for decoy in decoys.other_voices for each in decoy)
        return self.unmeasured(voice) if mean is None else self.back_end.compensate(mean[None])[0]

    def unmeasured(self, voice: np.ndarray) -> np.ndarray:
        return np.zeros_like(voice)

    def hides_voice(self, channel: np.ndarray) -> bool:
        return False

    def limits(
        self, tests: np.ndarray, seconds: np.ndarray, narrowband: np.ndarray, voices: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        assert self.back_end.population
        return self.back_end.population.impostor_cosines(tests, seconds, voices, channels)
