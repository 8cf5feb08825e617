"""`--cmd COMMAND`: a site's own run.pl, queue.pl or slurm.pl, called as Kaldi calls it."""

import contextlib
import itertools
import os
import re
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from farvoice.errors import naming
from farvoice.jobs.command import Command, write_script
from farvoice.jobs.task import Batch


@contextlib.contextmanager
def _plain_name(directory: Path) -> Iterator[Path]:
    """Kaldi's runners paste paths into shell code and replace JOB in them, so awkward paths go through a link."""
    if re.fullmatch(r"[\w./+-]+", str(directory)) and "JOB" not in str(directory):
        yield directory
        return
    link = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "farvoice", secrets.token_hex(8))
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(directory)
    try:
        yield link
    finally:
        link.unlink()


def run(batch: Batch, jobs: list[int], command: Command, nj: int, tick: Callable[[], None]) -> None:
    directory = batch.log_stem.parent.parent
    stretches = [[job for _, job in run] for _, run in itertools.groupby(enumerate(jobs), lambda at: at[1] - at[0])]
    running: list[subprocess.Popen] = []
    with _plain_name(directory) as plain, naming(f"--cmd {command.words[0]}"):
        log, script = (plain / path.relative_to(directory) for path in (batch.log("JOB"), write_script(batch)))
        try:
            for stretch in stretches:
                words = [*command.words, f"JOB={stretch[0]}:{stretch[-1]}", str(log), "bash", str(script), "JOB"]
                running.append(subprocess.Popen(words, stdin=subprocess.DEVNULL, process_group=0))
            while any(process.poll() is None for process in running):
                time.sleep(0.02)
                tick()
            if not any(process.returncode for process in running):
                batch.await_results(jobs)
        finally:
            for process in running:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGINT)
