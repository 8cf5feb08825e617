"""`--cmd slurm`: job arrays through sbatch.

`sbatch --wait` is slow to notice the end, and reports success for tasks cancelled while pending, so this polls.
"""

import contextlib
import getpass
import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable

from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.command import Command, write_script
from farvoice.jobs.outputs import digest
from farvoice.jobs.task import ERROR, Batch

_ENDED = set("BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT".split())  # noqa: SIM905
_PATIENCE = 600.0  # seconds for which the controller may be unreachable


def _call(*words: str) -> str:
    """Without the user's filters, which could hide running tasks."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            words,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            start_new_session=True,
            check=False,
        )
    except FileNotFoundError:
        raise FarvoiceError(f"--cmd slurm needs {words[0]}, which is not on PATH") from None
    if done.returncode:
        raise FarvoiceError(f"{words[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def _array_limit() -> int:
    settings = _call("scontrol", "show", "config")
    return max(1, min(map(int, re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", settings)), default=1000))


def _submit(batch: Batch, jobs: list[int], command: Command, name: str) -> str:
    """Task I of the array runs job jobs[I], so that indices stay below the site's limit."""
    write_lines(
        batch.file("sbatch"),
        [
            "#!/usr/bin/env bash",
            f"jobs=({' '.join(map(str, jobs))}); job=${{jobs[$SLURM_ARRAY_TASK_ID]}}",
            f'exec > {shlex.quote(str(batch.log_stem))}."$job".log 2>&1',
            f'echo "#" {shlex.quote(batch.command())} "$job"',
            f'exec bash {shlex.quote(str(write_script(batch)))} "$job"',
        ],
    )
    array = f"0-{len(jobs) - 1}" + (f"%{command.max_jobs_run}" if command.max_jobs_run else "")
    defaults = [f"--cpus-per-task={command.threads}", "--output=/dev/null"]
    if command.memory and not any(word.startswith("--mem-per-") for word in command.rest):
        defaults.append(f"--mem={command.memory}")
    flags = [*defaults, *command.rest, "--parsable", f"--array={array}", f"--job-name={name}"]  # the last one counts
    return _call("sbatch", *flags, str(batch.file("sbatch"))).strip().split(";")[0]


def _states(array: str, name: str) -> dict[str, str]:
    """By task index. Asking by name works even when the controller has forgotten the array."""
    lines = _call("squeue", "--all", "--noheader", "--array", "--states=all", f"--name={name}", "--format=%F %K %T")
    return dict(re.findall(rf"^{array} (\S+) (\S+)", lines, re.MULTILINE))


def _wait(batch: Batch, jobs: list[int], array: str, name: str, tick: Callable[[], None]) -> None:
    started = answered = asked = time.monotonic()
    while missing := {str(index): job for index, job in enumerate(jobs) if not batch.result(job).exists()}:
        now = time.monotonic()
        time.sleep(min(2.0, 0.05 + (now - started) / 100))
        tick()
        if now - asked < min(30.0, 1 + (now - started) / 20):
            continue
        asked = now
        try:
            states, answered = _states(array, name), now
        except FarvoiceError:
            if now - answered > _PATIENCE:
                raise
            continue
        if _ENDED.issuperset(states.values()):
            batch.await_results([job for index, job in missing.items() if states.get(index) == "COMPLETED"])
            for index, job in missing.items():
                if not batch.result(job).exists():
                    _note_end(batch, job, f"Slurm task {array}_{index}", states.get(index, "CANCELLED"))
            return


def _note_end(batch: Batch, job: int, task: str, state: str) -> None:
    cause = batch.cause(job)
    with batch.log(job).open("a", encoding="utf-8") as log:
        print(f"{ERROR}{cause} ({task} ended as {state})", file=log)


def run(batch: Batch, jobs: list[int], command: Command, nj: int, tick: Callable[[], None]) -> None:
    if any(re.match("-M|--clusters?(=|$)", word) for word in command.rest):
        raise FarvoiceError("--cmd slurm cannot follow jobs on another cluster (-M); run it on that cluster")
    name = f"farvoice-{batch.stem.name}-{digest(batch.stem)[:12]}"
    cancel = ("scancel", f"--name={name}", f"--user={getpass.getuser()}")
    limit = _array_limit()
    _call(*cancel)  # tasks left over from a run that was killed
    try:
        for first in range(0, len(jobs), limit):
            chunk = jobs[first : first + limit]
            _wait(batch, chunk, _submit(batch, chunk, command, name), name, tick)
    except BaseException:
        with contextlib.suppress(FarvoiceError):
            _call(*cancel)
        raise
