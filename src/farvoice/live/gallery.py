"""Scoring tests against the speakers of a model directory, a few speakers at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from farvoice.live.store import ModelDir
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.systems.base import Test

_TILE_BYTES = 24 << 20  # speakers' models stacked at once
_TILE_SPEAKERS = 256


class Gallery:
    """Keeps up to `memory` bytes of stacked speakers between calls; the rest are read again for each batch."""

    def __init__(self, store: ModelDir, speakers: Sequence[str], memory: int = 64 << 20) -> None:
        self._store, self.speakers, self._memory = store, list(speakers), memory
        files = [store.voice_file(speaker) for speaker in speakers]
        self._sizes = np.array([file.stat().st_size if file.exists() else 0 for file in files])
        self._files = files
        self._kept: dict[bytes, Any] = {}

    def _tiles(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        wanted = wanted[self._sizes[wanted] > 0]
        step = int(np.clip(_TILE_BYTES // self._sizes.max(initial=1), 1, _TILE_SPEAKERS))
        for first in range(0, len(wanted), step):
            tile = wanted[first : first + step]
            stacked = self._kept.get(tile.tobytes())
            if stacked is None:
                stacked = self._store.model.system.stack([self._store.read_voice(self._files[at]) for at in tile])
                if self._sizes[tile].sum() <= self._memory:
                    self._kept[tile.tobytes()] = stacked
                    self._memory -= self._sizes[tile].sum()
            yield tile, stacked

    def score(self, tests: Sequence[Test], wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The seconds of speech in each test, and scores (the system's names, tests, speakers).

        NO_SPEECH stands where the test or the speaker has no speech, and for speakers outside `wanted`.
        """
        system = self._store.model.system
        frames, analysis = system.analyse(tests)
        scores = np.full((len(system.names), len(tests), len(self.speakers)), NO_SPEECH)
        if frames.any():
            for tile, stacked in self._tiles(np.arange(len(self.speakers)) if wanted is None else wanted):
                scores[:, :, tile] = system.compare(analysis, stacked)
            scores[:, frames == 0] = NO_SPEECH
        return frames * self._store.model.frame_seconds, scores
