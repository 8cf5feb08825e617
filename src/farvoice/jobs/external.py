"""`--cmd COMMAND`: a site's own run.pl, queue.pl or slurm.pl, called as Kaldi calls it."""

import contextlib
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


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """An interrupt takes effect only at the end of the block. A mask would not do, since children inherit it."""
    arrived: list[int] = []
    numbers = signal.SIGINT, signal.SIGTERM
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def _interrupt(process: subprocess.Popen) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGINT)


def call(words: list[str], tick: Callable[[], None] = lambda: None, environment: dict[str, str] | None = None) -> int:
    """A command's exit status. If we are interrupted, so is the command, with all that it has started."""
    with contextlib.ExitStack() as stack:
        with _interrupts_held():  # or the command could be running before we know its id
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, process_group=0, env=environment, close_fds=False
            )
            stack.callback(_interrupt, process)
        while process.poll() is None:
            time.sleep(0.02)
            tick()
    return process.returncode


def run(batch: Batch, jobs: list[int], command: Command, nj: int, tick: Callable[[], None]) -> None:
    """One range, in which finished jobs do nothing: Kaldi's runners cannot share a log's name between two calls."""
    directory = batch.log_stem.parent.parent
    finished = map(batch.log, set(range(jobs[0], jobs[-1])).difference(jobs))
    logs = {log: log.read_bytes() for log in finished if log.exists()}
    with _plain_name(directory) as plain, naming(f"--cmd {command.words[0]}"):
        log, script = (plain / path.relative_to(directory) for path in (batch.log("JOB"), write_script(batch)))
        try:
            if not call([*command.words, f"JOB={jobs[0]}:{jobs[-1]}", str(log), "bash", str(script), "JOB"], tick):
                batch.await_results(jobs)
        finally:
            for path, text in logs.items():  # the runner has overwritten them
                path.write_bytes(text)
