"""Add other systems' scores of TEST to those of the system BASE, as the system `fusion` under SCORES.

Each of OTHERS is a system's name under SCORES, or any directory with TEST/CONDITION/scores. Such a directory
also becomes a system under SCORES, so that the report shows it. Conditions that one of them lacks are not fused.
"""

import itertools
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.outputs import read_stamp
from farvoice.jobs.runner import Runner
from farvoice.kaldi.trials import Pairs, look_up, read_scores
from farvoice.options import Options, option
from farvoice.report.score_dirs import UNKNOWN, About
from farvoice.scoring.fusion import fuse
from farvoice.scoring.metrics import NO_SPEECH

_NAME = "fusion"
_COPIED = "copied"  # marks, in their stamps, the scores that were copied from outside the run


@dataclass(frozen=True)
class FusionOptions(Options):
    """Fusion."""

    fuse_weight: float = option(0.3, "the weight of each joining system, where the base system's is 1", 0)


def _write_system(name: str, pairs: Pairs, scores: np.ndarray, base: Path, out: Path) -> None:
    """A directory of scores for the same trials as those of `base`."""
    write_lines(out / "scores", (f"{pairs.name(at)} {score:.6f}" for at, score in enumerate(scores.tolist())))
    order = np.lexsort((-scores, pairs.test_index))
    best = order[np.diff(pairs.test_index[order], prepend=-1) > 0]
    chosen = (pairs.models[pairs.model_index[at]] if scores[at] > NO_SPEECH else UNKNOWN for at in best)
    write_lines(
        out / "decisions", (f"{t} {s} {scores[at]:.6f}" for t, s, at in zip(pairs.tests, chosen, best, strict=True))
    )
    for table in ("utt2spk", "trials"):
        if (base / table).exists():
            shutil.copy(base / table, out)
    records.save(out / "about.npz", replace(records.load(base / "about.npz", About), system=name, ratios=False))


def fuse_job(tasks: list[tuple[str, Path, list[Path], Path]], weight: float) -> None:
    """Each task makes the fusion, or else the system of one file of scores."""
    for name, base, others, out in tasks:
        pairs, joined = read_scores(base / "scores"), []
        for other in others:
            joined.append(look_up(read_scores(other), pairs.models, pairs.tests, pairs.keys(pairs.models, pairs.tests)))
            if np.isnan(joined[-1]).any():
                raise FarvoiceError(f"{other}: has no score for '{pairs.name(int(np.isnan(joined[-1]).argmax()))}'")
        scores = fuse(pairs.values, joined, pairs.test_index, weight) if name == _NAME else joined[0]
        _write_system(name, pairs, scores, base, out)


def _system_name(directory: Path, scores: Path, taken: Collection[str]) -> str:
    """The directory's name, with a number if another system has it."""
    stem = "_".join(Path(os.path.abspath(directory)).name.split())
    for name in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2))):
        copies = (read_stamp(file.parent).get(_COPIED) for file in (scores / name).glob("*/*/scores"))
        if name not in taken and all(copies):
            break
    return name


def run(runner: Runner, scores: Path, test: str, base: str, *others: Path, fusion: FusionOptions) -> None:
    sources: list[Path] = []
    outside: dict[str, Path] = {}  # by the name that they get in the report
    for other in others:
        is_system = len(other.parts) == 1 and (scores / other).is_dir() and not (other / test).is_dir()
        sources.append(source := (scores / other if is_system else other).absolute() / test)
        from_this_run = source.is_dir() and source.parents[1] == scores.absolute()
        from_this_run = from_this_run and any(map(runner.knows, source.iterdir()))
        if not source.is_dir() or (is_system and not from_this_run):
            raise FarvoiceError(
                f"{source}: no such scores from this run; give their experiment's --config before this one"
            )
        if not from_this_run:
            outside[_system_name(other, scores, [_NAME, *outside])] = source

    def has(source: Path, condition: Path) -> bool:
        directory = source / condition.name
        return (directory / "scores").exists() if source in outside.values() else runner.knows(directory)

    stale = []
    for condition in filter(runner.knows, sorted((scores / base / test).absolute().iterdir())):
        for name, parts in [*((name, [source]) for name, source in outside.items()), (_NAME, sources)]:
            files = [source / condition.name / "scores" for source in parts]
            if all(has(source, condition) for source in parts) and (
                output := runner.claim(scores / name / test / condition.name, [condition, *files], fusion)
            ):
                output.labels[_COPIED] = name != _NAME
                stale.append((output, (name, condition, files, output.file())))
    if stale:
        tasks = runner.split(stale[-1][0], [task for _, task in stale])
        runner.map("fuse", fuse_job, tasks, weight=fusion.fuse_weight)
    for output, _ in stale:
        output.commit()
