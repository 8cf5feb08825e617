"""Accumulating a mixture's statistics over jobs."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeVar

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.models.estimate import ml_update, pooled_stats
from farvoice.models.gmm import Gmm, Stats
from farvoice.steps.common.feature_dirs import SpeechReader
from farvoice.systems.areas import Offsets
from farvoice.systems.frontend import Speech

Additive = TypeVar("Additive")


@dataclass(frozen=True)
class View:
    """Which part of an utterance's features a model is trained on."""

    columns: tuple[int, int] | None = None
    voiced: bool = True  # else every frame but digital silence
    cmn: Offsets | None = None

    def __call__(self, speech: Speech) -> np.ndarray:
        speech = self.cmn.compensate("cmn", speech) if self.cmn else speech
        x = speech.feats[speech.voiced if self.voiced else speech.sounding]
        return x[:, slice(*self.columns)] if self.columns else x


def total(items: Iterable[Additive]) -> Additive:
    """One at a time, so that memory does not grow with the number of jobs."""
    return reduce(add, items)


def _frames(utterances: list[Utterance], view: View, stride: int = 1) -> Iterator[np.ndarray]:
    """The frames of one utterance in `stride`. Ids decide which, so that the split into jobs does not."""
    chosen = (u for u in utterances if zlib.crc32((u.id + u.tables.get("utt2room", "")).encode()) % stride == 0)
    return filter(len, map(view, map(SpeechReader(), chosen)))


def pooled_job(utterances: list[Utterance], view: View, full: bool) -> Stats | None:
    stats = None
    for x in _frames(utterances, view):
        own = pooled_stats(x, full)
        if stats and stats.sums.shape != own.sums.shape:
            raise FarvoiceError("the utterances' features differ in dimension")
        stats = stats + own if stats else own
    return stats


def pooled_gaussian(runner: Runner, parts: Parts, view: View, full: bool = False) -> tuple[Gmm, int]:
    """One Gaussian for all the frames, and their number."""
    results = [stats for stats in runner.map("pool", pooled_job, parts, view=view, full=full) if stats]
    if not results:
        raise FarvoiceError(f"{parts.output.path}: the training data hold no speech")
    stats = total(results)
    width = stats.sums.shape[1]
    dim = round((np.sqrt(8 * width + 1) - 3) / 2) if full else width // 2
    return ml_update(Gmm.unit(dim, full), stats, 1e-6), int(stats.frames)


def accumulate_job(utterances: list[Utterance], gmm: Gmm, beam: float, stride: int, view: View) -> Stats:
    stats = gmm.accumulate(_frames(utterances, view, stride), beam)
    print(f"log-likelihood {stats.loglik / max(stats.frames, 1):.4f} a frame over {stats.frames:.0f} frames")
    return stats
