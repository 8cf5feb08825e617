"""Accumulating a mixture's statistics over jobs."""

import zlib
from collections.abc import Iterable, Iterator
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

Additive = TypeVar("Additive")
Columns = tuple[int, int] | None


def total(items: Iterable[Additive]) -> Additive:
    """One at a time, so that memory does not grow with the number of jobs."""
    return reduce(add, items)


def _frames(utterances: list[Utterance], columns: Columns, stride: int = 1, all_frames: bool = False) -> Iterator[np.ndarray]:
    """The speech frames of one utterance in `stride`. Ids decide which, so that the split into jobs does not."""
    read = SpeechReader()
    for utterance in utterances:
        if zlib.crc32((utterance.id + utterance.tables.get("utt2room", "")).encode()) % stride == 0:
            speech = read(utterance)
            x = speech.feats[speech.sounding if all_frames else speech.voiced]
            if len(x):
                yield x[:, slice(*columns)] if columns else x


def pooled_job(utterances: list[Utterance], columns: Columns, full: bool, all_frames: bool) -> Stats | None:
    stats = None
    for x in _frames(utterances, columns, all_frames=all_frames):
        own = pooled_stats(x, full)
        if stats and stats.sums.shape != own.sums.shape:
            raise FarvoiceError("the utterances' features differ in dimension")
        stats = stats + own if stats else own
    return stats


def pooled_gaussian(runner: Runner, parts: Parts, columns: Columns = None, full: bool = False, all_frames: bool = False) -> tuple[Gmm, int]:
    """One Gaussian for the speech frames, or for all but digital silence, and their number."""
    results = [stats for stats in runner.map("pool", pooled_job, parts, columns=columns, full=full, all_frames=all_frames) if stats]
    if not results:
        raise FarvoiceError(f"{parts.output.path}: the training data hold no speech")
    stats = total(results)
    width = stats.sums.shape[1]
    dim = round((np.sqrt(8 * width + 1) - 3) / 2) if full else width // 2
    return ml_update(Gmm.unit(dim, full), stats, 1e-6), int(stats.frames)


def accumulate_job(utterances: list[Utterance], gmm: Gmm, beam: float, stride: int, columns: Columns) -> Stats:
    stats = gmm.accumulate(_frames(utterances, columns, stride), beam)
    print(f"log-likelihood {stats.loglik / max(stats.frames, 1):.4f} a frame over {stats.frames:.0f} frames")
    return stats
