"""`--cmd run`: jobs on this machine, in joblib workers that stay warm from one step to the next."""

import os
import signal
import threading
import time
from collections.abc import Callable

from farvoice.jobs.command import Command
from farvoice.jobs.task import Batch, execute_logged


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and die with it, so that a killed run leaves nothing writing."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class _JobFailed(Exception):
    """Stops the other jobs; the runner reads the cause from the log."""


def _work(batch: Batch, job: int) -> None:
    if not execute_logged(batch, job):
        raise _JobFailed


def run(batch: Batch, jobs: list[int], command: Command, nj: int, tick: Callable[[], None]) -> None:
    workers = min(nj, command.max_jobs_run or max(1, cores() // command.threads))
    if workers == 1 or len(batch.parts) == 1:
        for job in jobs:
            if not execute_logged(batch, job):
                return
            tick()
        return

    from joblib import Parallel, delayed
    from joblib.externals.loky import BrokenProcessPool

    pool = Parallel(
        workers,
        batch_size=1,
        return_as="generator_unordered",
        max_nbytes=None,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
    )
    try:
        for _ in pool(delayed(_work)(batch, job) for job in jobs):
            tick()
    except (_JobFailed, BrokenProcessPool):
        return
