"""A calibrated microphone array: it locates the talker, and can then listen towards them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.acoustics.beamform import Beamformer
from farvoice.acoustics.localise import area_weights, cross_phases, template

_FILTER_SECONDS = 100  # of calibration speech: more hardly changes the filters, and costs time and memory


def _phases(recordings: Sequence[np.ndarray]) -> np.ndarray:
    return np.sum(list(map(cross_phases, recordings)), 0)


@dataclass(frozen=True)
class AreaListener:
    """What calibration speech from one area teaches the array."""

    template: np.ndarray
    beamformer: Beamformer

    @classmethod
    def learn(
        cls, recordings: Sequence[np.ndarray], rate: int, close_spectrum: np.ndarray, reference: int
    ) -> "AreaListener":
        most, before = _FILTER_SECONDS * rate, np.cumsum([0, *map(len, recordings)])
        some = [x[:most] for x, done in zip(recordings, before, strict=False) if done < most]
        return cls(template(_phases(recordings)), Beamformer.learn(some, close_spectrum, reference))


@dataclass(frozen=True)
class Array:
    areas: dict[str, AreaListener]
    close_spectrum: np.ndarray  # kept for calibrating further areas

    def locate(self, recordings: Sequence[np.ndarray]) -> np.ndarray:
        """(areas,): weights for a talker who stood still during all of `recordings` (samples, channels)."""
        return area_weights(_phases(recordings), np.array([listener.template for listener in self.areas.values()]))

    def area(self, weights: np.ndarray) -> str:
        return list(self.areas)[weights.argmax()]

    def steer(self, recording: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.areas[self.area(weights)].beamformer(recording)
