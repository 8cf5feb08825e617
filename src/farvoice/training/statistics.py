"""Accumulating a mixture's statistics over jobs."""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeVar

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.models.estimate import ml_update
from farvoice.models.gmm import Gmm, Stats
from farvoice.systems.areas import Offsets
from farvoice.systems.frontend import Speech
from farvoice.workdir.feature_dirs import SpeechReader, costs

Additive = TypeVar("Additive")
_BRIEF_FRAMES = 200_000  # about half an hour of speech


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


def split_for_em(runner: Runner, output: Output, utterances: list[Utterance]) -> Parts:
    """EM makes many passes. Over few frames, each is shorter than the wait for a cluster, so none is submitted."""
    frames = sum(float(utterance.tables.get("utt2num_frames", "inf")) for utterance in utterances)
    return runner.split(output, utterances, costs(utterances), brief=frames < _BRIEF_FRAMES)


def total(items: Iterable[Additive]) -> Additive:
    """One at a time, so that memory does not grow with the number of jobs."""
    return reduce(add, items)


def _frames(utterances: list[Utterance], view: View, stride: int = 1) -> Iterator[np.ndarray]:
    """The frames of one utterance in `stride`. They are chosen by id, so the split into jobs has no effect."""
    chosen = (u for u in utterances if zlib.crc32((u.id + u.tables.get("utt2room", "")).encode()) % stride == 0)
    return filter(len, map(view, map(SpeechReader(), chosen)))


def pooled_job(utterances: list[Utterance], view: View, full: bool) -> tuple[Gmm, Stats] | None:
    frames = _frames(utterances, view)
    if (first := next(frames, None)) is None:
        return None
    unit = Gmm.unit(first.shape[1], full)
    return unit, unit.accumulate(itertools.chain([first], frames))


def pooled_gaussian(runner: Runner, parts: Parts, view: View, full: bool = False) -> tuple[Gmm, int]:
    """One Gaussian for all the frames, and their number."""
    results = list(filter(None, runner.map("pool", pooled_job, parts, view=view, full=full)))
    if not results:
        raise FarvoiceError(f"{parts.output.path}: the training data hold no speech")
    if len({unit.dim for unit, _ in results}) > 1:
        raise FarvoiceError(f"{parts.output.path}: the utterances' features differ in dimension")
    stats = total(stats for _, stats in results)
    return ml_update(results[0][0], stats, 1e-6), int(stats.frames)


def accumulate_job(utterances: list[Utterance], gmm: Gmm, beam: float, stride: int, view: View) -> Stats:
    stats = gmm.accumulate(_frames(utterances, view, stride), beam)
    print(f"log-likelihood {stats.loglik / max(stats.frames, 1):.4f} a frame over {stats.frames:.0f} frames")
    return stats
