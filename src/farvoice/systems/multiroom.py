"""Paper 2: GMM-UBM with one model of each speaker for each training room."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farvoice.models import adapted
from farvoice.models.adapted import Selection, Table
from farvoice.models.estimate import map_update, variances
from farvoice.models.gmm import Gmm, Stats
from farvoice.options import Options, option
from farvoice.systems.base import Frames, System, Test, Voice
from farvoice.systems.frontend import Speech


@dataclass(frozen=True)
class MapOptions(Options):
    """MAP adaptation from a UBM."""

    relevance: float = option(16.0, "relevance factor", 0.001)
    adapt: str = option("m", "what is adapted: means, weights, variances", choices=("m", "mw", "mv", "mwv"))

    def apply(self, ubm: Gmm, stats: Stats) -> Gmm:
        return map_update(ubm, stats, self.relevance, self.adapt, 0.5 * variances(ubm).min(0))


@dataclass(frozen=True)
class UbmScoreOptions(Options):
    """GMM-UBM scoring."""

    top_n: int = option(5, "Gaussians of the UBM scored for each frame; 0 is the exact sum", 0)
    best_rooms: int = option(2, "room-ubm: rooms whose speaker models are searched", 1)


@dataclass(frozen=True)
class _Search:
    """The tests that are compared with the speakers' models from one UBM."""

    tests: np.ndarray  # mask
    frames: Frames
    selection: Selection


@dataclass(frozen=True)
class MultiRoom(System[Speech, tuple[np.ndarray, list[_Search]], tuple[int, list[Table]]]):
    """Configuration 1 without `room_ubms`, and configuration 2 with them. With one clean "room" it is the baseline."""

    TAG = "gmm-ubm"

    name: str
    ubm: Gmm  # room-independent
    room_ubms: list[Gmm]
    adaptation: MapOptions
    scoring: UbmScoreOptions

    @property
    def names(self) -> list[str]:
        return [self.name]

    def enroll(self, speaker: str, speech: Sequence[Iterable[Speech]]) -> Voice | None:
        models, frames = [], 0.0
        for ubm, utterances in zip(self.room_ubms or [self.ubm] * len(speech), speech, strict=True):
            stats = ubm.accumulate(utterance.feats[utterance.voiced] for utterance in utterances)
            models.append(adapted.difference(ubm, self.adaptation.apply(ubm, stats)))
            frames += stats.frames
        width = max(model.shape[1] for model in models)
        rooms = np.array([np.pad(model, ((0, 0), (0, width - model.shape[1]))) for model in models])
        return Voice(speaker, {"rooms": rooms}) if frames else None

    def stack(self, voices: Sequence[Voice]) -> tuple[int, list[Table]]:
        """The number of speakers, and one table for each UBM."""
        rooms = [[voice.arrays["rooms"][room] for voice in voices] for room in range(len(voices[0].arrays["rooms"]))]
        groups = rooms if self.room_ubms else [[model for room in rooms for model in room]]
        return len(voices), [adapted.stack(group) for group in groups]

    @cached_property
    def _room_table(self) -> Table:
        return adapted.stack([adapted.difference(self.ubm, ubm) for ubm in self.room_ubms])

    def analyse(self, tests: Sequence[Test]) -> tuple[np.ndarray, tuple[np.ndarray, list[_Search]]]:
        frames = Frames.of(tests)
        selection = Selection.best(self.ubm, frames.x, self.scoring.top_n)
        searches = [_Search(np.ones(len(tests), bool), frames, selection)]
        if self.room_ubms:
            room_logliks = selection.adapted_means(self._room_table, frames.counts)
            ranks, searches = np.argsort(np.argsort(-room_logliks, axis=1, kind="stable"), axis=1), []
            for ubm, chosen in zip(self.room_ubms, self.scoring.best_rooms > ranks.T, strict=True):
                chosen_frames = frames.take(chosen)
                searches.append(
                    _Search(chosen, chosen_frames, Selection.best(ubm, chosen_frames.x, self.scoring.top_n))
                )
        background = np.full(len(tests), -np.inf)
        for search in searches:
            if search.tests.any():
                ubm_loglik = search.frames.means(search.selection.ubm_logliks())
                background[search.tests] = np.maximum(background[search.tests], ubm_loglik)
        return frames.counts, (background, searches)

    def compare(
        self, analysis: tuple[np.ndarray, list[_Search]], speakers: tuple[int, list[Table]]
    ) -> list[np.ndarray]:
        """Equation 1: the best log-likelihood over rooms. Subtracting the best UBM's lets it serve verification too."""
        (background, searches), (count, tables) = analysis, speakers
        best = np.full((len(background), count), -np.inf)
        for search, table in zip(searches, tables, strict=True):
            if search.tests.any():
                logliks = search.selection.adapted_means(table, search.frames.counts)
                best[search.tests] = np.maximum(best[search.tests], logliks.reshape(len(logliks), -1, count).max(1))
        return [best - background[:, None]]
