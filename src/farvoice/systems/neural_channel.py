"""How `neural` allows for impostors who share a speaker's channel or kind of voice.

The back end removes most of what the channels that it has heard add to embeddings. Five signs show what is left, and
what an unheard channel adds. Their weights were fitted as docs/strangers.md describes.
"""

from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.base import Embedding, mean_vector
from farvoice.scoring.back_end import BackEnd, Projected
from farvoice.scoring.decision import Caution
from farvoice.scoring.length import cosine_growth
from farvoice.scoring.nuisance import unit_length
from farvoice.scoring.population import Population
from farvoice.systems.base import Decoys

_BASE = 3.2  # deviations of impostors' usual cosine
_TEST_LIKE_DECOYS, _VOICE_LIKE_DECOYS = 0.14, 0.1  # weights of cosines with the decoys' mean
_DECOYS_AGREE = 0.27  # of the log of that mean's relative length, which is great if the decoys have much in common
_RARE_LIKENESS = 0.29  # of the cosine between test and voice in what is rare in ordinary speech
_RARER_VOICE = 0.26  # of the voice's rarity less the test's: a rarer test has a channel of its own
_USUAL_DECOYS = 0.45, -0.4  # the voice's cosine with them and their log length, which stand in where there are none
_TEST_SECONDS = 3.0, 0.8  # the length that the weights hold for; that at which words are half of a test


@dataclass(frozen=True)
class NeuralChannel:
    CAUTION = Caution(slope=1.0, test_slope=1.0, test_margin=0.0, when_stricter=-0.3, when_looser=0.5)

    back_end: BackEnd
    population: Population

    def _channel(self, voice: np.ndarray, decoys: np.ndarray, likeness: float, log_length: float) -> np.ndarray:
        whitened, rarity = self.population.whiten(voice)
        return np.r_[decoys, whitened, likeness, log_length, rarity].astype(np.float32)

    def measure(self, voice: np.ndarray, decoys: Decoys[Embedding]) -> np.ndarray:
        """What a voice keeps: the directions of its decoys and of its whitened self, then three numbers."""
        if (mean := mean_vector(each for decoy in decoys.other_voices for each in decoy)) is None:
            return self.unmeasured(voice)
        shrunk = self.back_end.nuisances[0].shrink(mean)
        log_length = np.log(np.linalg.norm(shrunk) / self.population.usual_length + 1e-9)
        return self._channel(voice, unit_length(shrunk), unit_length(shrunk) @ voice, log_length)

    def unmeasured(self, voice: np.ndarray) -> np.ndarray:
        """What stands in for `measure` in a voice that was enrolled without audio."""
        return self._channel(voice, _USUAL_DECOYS[0] * voice, *_USUAL_DECOYS)

    def hides_voice(self, channel: np.ndarray) -> bool:
        return False

    def limits(self, tests: Projected, seconds: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """(tests, voices): the cosine that 1% of impostors reach."""
        whitened, test_rarity = self.population.whiten(tests.vectors)
        likeness, log_length, rarity = channels[:, -3:].T
        of_pairs = np.hstack([_TEST_LIKE_DECOYS * tests.vectors, _RARE_LIKENESS * whitened]) @ channels[:, :-3].T
        of_voices = _VOICE_LIKE_DECOYS * likeness + _DECOYS_AGREE * log_length + _RARER_VOICE * rarity
        of_tests = _BASE * self.population.deviation - _RARER_VOICE * test_rarity
        return (of_pairs + of_voices + of_tests[:, None]) * cosine_growth(seconds, _TEST_SECONDS)[:, None]
