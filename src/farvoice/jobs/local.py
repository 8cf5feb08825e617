"""`--cmd run`: jobs on this machine, in joblib workers that stay warm from one step to the next."""

import functools
import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import as_completed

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


@functools.cache
def _settle(function: str) -> None:
    """loky collects garbage every second, which is slow unless what a job imported is set aside."""
    gc.collect()
    gc.freeze()


def _work(batch: Batch, job: int) -> bool:
    succeeded = execute_logged(batch, job)
    _settle(batch.function)
    return succeeded


def run(batch: Batch, jobs: list[int], command: Command, nj: int, tick: Callable[[], None]) -> None:
    workers = min(nj, command.max_jobs_run or max(1, cores() // command.threads))
    if workers == 1 or len(batch.parts) == 1:
        for job in jobs:
            if not execute_logged(batch, job):
                return
            tick()
        return

    # joblib's executor, not its Parallel, which polls: EM passes are too short for that.
    from joblib.externals.loky import get_reusable_executor

    pool = get_reusable_executor(workers, timeout=600, initializer=_follow_parent, initargs=(os.getpid(),))
    finished = False
    try:
        for future in as_completed([pool.submit(_work, batch, job) for job in jobs]):
            if future.exception() or not future.result():  # the runner reads the cause from the log
                return
            tick()
        finished = True
    finally:
        if not finished:
            pool.shutdown(kill_workers=True)
