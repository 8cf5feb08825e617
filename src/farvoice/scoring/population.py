"""What impostors score, from statistics over many people that hold no one person's embedding."""

from dataclasses import dataclass

import numpy as np

_LONGEST = 1.3  # times the usual length; a longer embedding is strange, and no surer
# Once the decoys' direction is taken out, 1% of the impostors on a shared channel reach this many usual deviations.
_IMPOSTOR_DEVIATIONS = 3.9
_TUNED_SECONDS, _GROWTH = (3.0, 20.0), 0.06  # in longer tests the words average out, and the limit grows by this power


@dataclass(frozen=True)
class Population:
    covariance: np.ndarray  # of compensated embeddings of unit length
    usual_length: float  # of one before it is scaled

    @classmethod
    def fit(cls, vectors: np.ndarray, lengths: np.ndarray) -> "Population":
        """A few embeddings leave directions without variance, so the covariance is shrunk towards a sphere."""
        count, dim = vectors.shape
        covariance = (vectors.T @ vectors + np.eye(dim)) / (count + dim)
        return cls(covariance.astype(np.float32), float(np.median(lengths)))

    def of_tests(self, vectors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(2, tests): what to subtract from each test's cosines, and what to divide them by.

        The divisor is T-norm's in closed form: the deviation of the test's cosines with other people. It grows where
        the embedding was short, since a network gives a short embedding when it hears a voice badly.
        """
        deviations = np.sqrt(np.sum(vectors @ self.covariance * vectors, 1))
        sureness = np.sqrt(np.minimum(lengths / self.usual_length, _LONGEST))
        return np.array([np.zeros_like(deviations), (deviations + 1e-9) / (sureness + 1e-9)])

    def impostor_cosines(
        self, tests: np.ndarray, seconds: np.ndarray, voices: np.ndarray, decoys: np.ndarray
    ) -> np.ndarray:
        """(tests, voices): the cosine that 1% of the impostors on each voice's own channel reach.

        Each voice's row of `decoys` points along what it shares with them: the channel, and the kind of voice. A test
        exceeds this limit if its cosine with the voice is still high when that direction is taken out of both.
        """
        test_parts, voice_parts = tests @ decoys.T, np.sum(voices * decoys, 1)
        rests = np.sqrt(np.maximum((1 - test_parts**2) * (1 - voice_parts**2), 0))
        usual_deviation = np.linalg.norm(self.covariance)  # of the cosine between two people
        growth = (np.clip(seconds, *_TUNED_SECONDS)[:, None] / _TUNED_SECONDS[0]) ** _GROWTH
        return test_parts * voice_parts + _IMPOSTOR_DEVIATIONS * usual_deviation * growth * rests
