"""What a step needs to do its work: decide what is out of date, and map a function over jobs."""

import hashlib
import importlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.jobs import local
from farvoice.jobs.command import Command
from farvoice.jobs.outputs import LOG, Output
from farvoice.jobs.task import ERROR, Batch, hold
from farvoice.options import Options, option

Result = TypeVar("Result")
Mode = Literal[
    "resume", "redo", "check"
]  # make what is out of date; make everything; make nothing, and refuse if stale


@dataclass(frozen=True)
class JobOptions(Options):
    """Jobs."""

    nj: int = option(local.cores(), "jobs per step", 1, 100_000)
    cmd: str = option("", "how jobs run: run (on this machine), slurm, or a Kaldi runner such as queue.pl")
    private: bool = option(True, "keep features, embeddings, audio, models and scores from other users")


@dataclass(frozen=True)
class Parts:
    """A list, cut into one file for each job."""

    output: Output
    files: list[Path]
    digest: str
    brief: bool  # a pass over all the parts takes less time than a cluster needs to start a job


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()[:10]


@dataclass
class Runner:
    options: JobOptions
    mode: Mode = "resume"
    stage: int | None = None
    claimed: dict[Path, None] = field(default_factory=dict)  # every output asked for, whether or not it had to be made

    def claim(self, path: Path, inputs: Sequence[Path], *settings: Any) -> Output | None:
        """The directory to fill and commit, or None if it is up to date."""
        output = Output(path, inputs, settings, self.options.nj)
        reason, again = output.why_stale(), output.path in self.claimed
        self.claimed[output.path] = None
        if reason and self.mode == "check":
            raise FarvoiceError(f"{path} {reason}; redo stage {self.stage} with --stage {self.stage}, or drop --stage")
        if not reason and (again or self.mode != "redo"):
            return None
        output.labels, output.private = {"stage": self.stage}, self.options.private
        output.begin(keep_jobs=self.mode == "resume")
        return output

    def knows(self, path: Path) -> bool:
        """Is `path` an output of this run, and not left from an earlier one? A step on its own takes what exists."""
        return path.absolute() in self.claimed if self.stage is not None else path.exists()

    def split(
        self, output: Output, items: Sequence[Any], costs: Sequence[float] | None = None, brief: bool = False
    ) -> Parts:
        """Cut `items` into consecutive parts of about equal cost. The jobs of `brief` parts run on this machine."""
        weights = np.ones(len(items)) if costs is None else np.asarray(costs, float) + 1e-9
        owners = ((np.cumsum(weights) - weights / 2) * self.options.nj / weights.sum()).astype(int)
        edges = [*np.flatnonzero(np.diff(owners, prepend=-1)).tolist(), len(items)]
        name = next(output.cuts)
        files = [output.scratch / f"part-{name}.{job}.npz" for job in range(1, len(edges))]
        for file, (first, last) in zip(files, itertools.pairwise(edges), strict=True):
            records.save(file, part := list(items[first:last]))
            hold(file, part)
        return Parts(output, files, _digest(files), brief)

    def map(self, name: str, function: Callable[..., Result], parts: Parts, **arguments: Any) -> Iterator[Result]:
        """Run `function(part, **arguments)` as one job for each part, now; their results are read as needed.

        `name` is the start of the logs' names, and must be unique within the output. Arguments and results travel
        as records, by the function's annotations. A parameter called `job` is given the job's number.
        """
        command, output = Command.parse(self.options.cmd), parts.output
        if parts.brief and command.words[0] != "run":
            command = Command.parse("run --max-jobs-run 1")
        records.save(saved := output.scratch / f"{name}.arguments", arguments)
        # Results are named after all that they depend on, so an interrupted run's are reused only for the same work.
        stem, log_stem = output.scratch / f"{name}-{parts.digest}{_digest([saved])}", output.path / LOG / name
        batch = Batch(function.__module__, function.__name__, stem, parts.files, log_stem, command.threads)
        saved.replace(batch.file("arguments"))
        jobs = range(1, len(parts.files) + 1)
        if unfinished := [job for job in jobs if not batch.result(job).exists()]:
            records.save(batch.file("batch"), batch)
            self._run(batch, unfinished, command)
        return (records.load(batch.result(job), records.type_hints(function)["return"]) for job in jobs)

    def _run(self, batch: Batch, jobs: list[int], command: Command) -> None:
        batch.log_stem.parent.mkdir(exist_ok=True)
        for job in jobs:
            batch.log(job).unlink(missing_ok=True)
        backend = {"run": "local", "slurm": "slurm"}.get(command.words[0], "external")
        with _Progress(batch, jobs) as progress:
            importlib.import_module(f"farvoice.jobs.{backend}").run(batch, jobs, command, self.options.nj, progress)
        if failed := [job for job in jobs if not batch.result(job).exists()]:
            logs = {job: batch.log(job).read_text("utf-8", "replace") for job in failed if batch.log(job).exists()}
            if not logs:
                raise FarvoiceError(
                    f"--cmd {command.words[0]} did not start job {failed[0]} of {batch.log_stem.name}, for "
                    f"{batch.log_stem.parent.parent}, so there is no log; see what it printed above"
                )
            job = next((job for job, text in logs.items() if ERROR in text), next(iter(logs)))
            raise FarvoiceError(f"{batch.cause(job)} (log: {batch.log(job)})")


class _Progress:
    """A bar of finished jobs, on a terminal only."""

    def __init__(self, batch: Batch, jobs: list[int]) -> None:
        self._batch, self._jobs, self._bar, self._looked = batch, jobs, None, 0.0
        if sys.stderr.isatty():
            from tqdm import tqdm

            label = f"{batch.log_stem.parent.parent.name}: {batch.log_stem.name}"
            self._bar = tqdm(total=len(jobs), desc=label, unit="job", leave=False)

    def __call__(self) -> None:
        if self._bar is not None and time.monotonic() - self._looked > 0.2:
            self._looked = time.monotonic()
            self._bar.update(sum(self._batch.result(job).exists() for job in self._jobs) - self._bar.n)

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
