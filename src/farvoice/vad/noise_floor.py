"""Causal detection of sound that stands above the noise. Each band has its own noise floor, to suit any noise."""

import numpy as np

# In frames of 10 ms.
_SMOOTHING, _FLOOR_SMOOTHING, _FLOOR_MEMORY, _ECHO_MEMORY = 4, 10, 300, 40
_BANDS = np.array([1, 3, 5, 7, 9, 12, 15, 19, 24, 30, 38])  # edges, in bins of 100 Hz
_ABOVE_FLOOR = 10 ** (5.5 / 10)  # noise alone stays about 3 dB above its own minimum
_BELOW_PEAK = 10 ** (-24 / 10)  # sound this far below the last moments' peak is their echo
_SILENT = 1e-12


class NoiseFloorStream:
    def __init__(self, rate: int) -> None:
        hop = rate // 100
        self._window, self._edges = np.hanning(hop + 2)[1:-1], _BANDS[hop // 2 >= _BANDS]
        self._powers = np.zeros((_FLOOR_SMOOTHING, len(self._edges) - 1))
        self._floors = np.full((_FLOOR_MEMORY, len(self._edges) - 1), np.inf)
        self._levels, self._count = np.zeros(_ECHO_MEMORY), 0
        self._held = np.empty(0, np.float32)

    def feed(self, samples: np.ndarray) -> np.ndarray:
        samples, hop = np.concatenate([self._held, samples]), len(self._window)
        whole = len(samples) - len(samples) % hop
        self._held = samples[whole:]
        return np.array([self._is_sound(frame) for frame in samples[:whole].reshape(-1, hop)], bool)

    def _is_sound(self, frame: np.ndarray) -> bool:
        bands = np.add.reduceat(np.abs(np.fft.rfft(frame * self._window)) ** 2, self._edges)[:-1] + _SILENT
        self._powers[1:], self._powers[0] = self._powers[:-1].copy(), bands
        self._count += 1
        if self._count >= _SMOOTHING:
            self._floors[self._count % _FLOOR_MEMORY] = self._powers.sum(0) / min(self._count, _FLOOR_SMOOTHING)
        recent = self._powers[:_SMOOTHING].sum(0) / _SMOOTHING
        level = self._levels[self._count % _ECHO_MEMORY] = recent @ self._edges[1:]  # tilted against rumble
        above_floor = (recent / self._floors.min(0)).sum() > _ABOVE_FLOOR * len(recent)
        return bool(above_floor and level > _BELOW_PEAK * self._levels.max())
