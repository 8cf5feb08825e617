"""One job of an array, as the machine that runs it sees it: `python -m farvoice.jobs.task BATCH NUMBER`.

A job has succeeded if, and only if, its result file exists. No runner's exit status is trusted for that.
"""

import contextlib
import gc
import importlib
import inspect
import os
import shlex
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farvoice import records
from farvoice.errors import EXPECTED, explain
from farvoice.jobs import GC_THRESHOLD

ERROR = "ERROR: "
_FILE_LAG = 10.0  # seconds
_held: dict[tuple[Path, int], list[Any]] = {}


@dataclass(frozen=True)
class Batch:
    """The files of one job array. Job N calls `module.function(part N, **arguments)`."""

    module: str
    function: str
    stem: Path  # the batch's own files start with this
    parts: list[Path]
    log_stem: Path
    threads: int

    def file(self, suffix: object) -> Path:
        return Path(f"{self.stem}.{suffix}")

    def result(self, job: int) -> Path:
        return self.file(f"{job}.npz")

    def log(self, job: object) -> Path:
        return Path(f"{self.log_stem}.{job}.log")

    def command(self) -> str:
        """The shell command of a job, less its number."""
        return shlex.join([sys.executable, "-Pm", "farvoice.jobs.task", str(self.file("batch"))])

    def await_results(self, jobs: list[int]) -> None:
        """For jobs that are said to have succeeded: a network file system may be slow to show their results."""
        deadline = time.monotonic() + _FILE_LAG
        while not all(self.result(job).exists() for job in jobs) and time.monotonic() < deadline:
            os.listdir(self.stem.parent)  # makes an NFS client drop what it has cached
            time.sleep(0.2)

    def cause(self, job: int) -> str:
        """Why a job left no result, as far as its log tells."""
        if not self.log(job).exists():
            return "it never started"
        lines = self.log(job).read_text("utf-8", "replace").splitlines()
        errors = [line.removeprefix(ERROR) for line in lines if line.startswith(ERROR)]
        said = [line for line in lines if line.strip() and not line.startswith("#")]
        return (errors or said or ["it was killed, or ran out of memory or disk"])[-1]


def hold(file: Path, part: list[Any]) -> None:
    """Spare this process reading a part that it has written or read: EM meets the same ones in every pass."""
    _held[file, file.stat().st_mtime_ns] = part
    if len(_held) > 2:
        del _held[next(iter(_held))]


def _part(file: Path, kind: Any) -> list[Any]:
    if (part := _held.get((file, file.stat().st_mtime_ns))) is None:
        hold(file, part := records.load(file, kind))
    return part


def execute(batch: Batch, job: int) -> bool:
    """Run one job, reporting on standard output."""
    started = time.monotonic()
    gc.set_threshold(GC_THRESHOLD)
    try:
        function = getattr(importlib.import_module(batch.module), batch.function)
        hints = records.type_hints(function)
        part = _part(batch.parts[job - 1], hints[next(iter(inspect.signature(function).parameters))])
        with contextlib.ExitStack() as stack:
            if batch.threads > 1:
                from threadpoolctl import threadpool_limits

                stack.enter_context(threadpool_limits(batch.threads))
            result = function(
                part, **records.load(batch.file("arguments"), hints), **({"job": job} if "job" in hints else {})
            )
        records.save(batch.result(job), result)
    except Exception as error:
        if not isinstance(error, EXPECTED):
            traceback.print_exc(file=sys.stdout)
        print(ERROR + (explain(error) if isinstance(error, EXPECTED) else f"internal error: {error!r}"))
        return False
    print(f"# Finished in {time.monotonic() - started:.2f} s on {os.uname().nodename}")
    return True


def execute_logged(batch: Batch, job: int) -> bool:
    """Run one job in this process, with its output in its log."""
    with (
        batch.log(job).open("w", 1, "utf-8", "backslashreplace") as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        print(f"# {batch.command()} {job}")
        return execute(batch, job)


if __name__ == "__main__":
    sys.exit(not execute(records.load(Path(sys.argv[1]), Batch), int(sys.argv[2])))
