"""Add other systems' scores of TEST to those of the system BASE, as the system `fusion` under SCORES.

Each of OTHERS is a system's name under SCORES, or any directory with TEST/CONDITION/scores.
Conditions that one of them lacks are left out.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.runner import Runner
from farvoice.kaldi.trials import look_up, read_scores
from farvoice.options import Options, option
from farvoice.report.score_dirs import UNKNOWN, About
from farvoice.scoring.fusion import fuse
from farvoice.scoring.metrics import NO_SPEECH

_NAME = "fusion"


@dataclass(frozen=True)
class FusionOptions(Options):
    """Fusion."""

    fuse_weight: float = option(0.3, "the weight of each joining system, where the base system's is 1", 0)


def fuse_job(tasks: list[tuple[Path, list[Path], Path]], weight: float) -> None:
    for base, others, out in tasks:
        pairs, joined = read_scores(base / "scores"), []
        for other in others:
            joined.append(look_up(read_scores(other), pairs.models, pairs.tests, pairs.keys(pairs.models, pairs.tests)))
            if np.isnan(joined[-1]).any():
                raise FarvoiceError(f"{other}: has no score for '{pairs.name(int(np.isnan(joined[-1]).argmax()))}'")
        scores = fuse(pairs.values, joined, pairs.test_index, weight)
        write_lines(out / "scores", (f"{pairs.name(at)} {score:.6f}" for at, score in enumerate(scores.tolist())))
        order = np.lexsort((-scores, pairs.test_index))
        best = order[np.diff(pairs.test_index[order], prepend=-1) > 0]
        chosen = (pairs.models[pairs.model_index[at]] if scores[at] > NO_SPEECH else UNKNOWN for at in best)
        write_lines(
            out / "decisions", (f"{t} {s} {scores[at]:.6f}" for t, s, at in zip(pairs.tests, chosen, best, strict=True))
        )
        for name in ("utt2spk", "trials"):
            if (base / name).exists():
                shutil.copy(base / name, out)
        records.save(out / "about.npz", replace(records.load(base / "about.npz", About), system=_NAME, ratios=False))


def run(runner: Runner, scores: Path, test: str, base: str, *others: Path, fusion: FusionOptions) -> None:
    named = [(scores / other).is_dir() and len(other.parts) == 1 for other in others]
    sources = [
        (scores / other if is_system else other).absolute() / test
        for other, is_system in zip(others, named, strict=True)
    ]
    for source, is_system in zip(sources, named, strict=True):
        if not source.is_dir() or (is_system and not any(map(runner.knows, source.iterdir()))):
            raise FarvoiceError(
                f"{source}: no such scores from this run; give their experiment's --config before this one"
            )
    stale = []
    for condition in filter(runner.knows, sorted((scores / base / test).absolute().iterdir())):
        files = [source / condition.name / "scores" for source in sources]
        pairs = zip(files, named, strict=True)
        current = (runner.knows(file.parent) if is_system else file.exists() for file, is_system in pairs)
        if all(current) and (
            output := runner.claim(scores / _NAME / test / condition.name, [condition, *files], fusion)
        ):
            stale.append((output, (condition, files, output.file())))
    if stale:
        parts = runner.split(stale[-1][0], [task for _, task in stale])
        runner.map("fuse", fuse_job, parts, weight=fusion.fuse_weight)
    for output, _ in stale:
        output.commit()
