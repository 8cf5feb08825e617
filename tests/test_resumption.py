"""After a kill or a full disk, the same command finishes with the same results."""

import itertools
import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import ENV, ROOT, all_scores, assert_same_scores, refusal, rooms_arguments, script

# Runs the recipe, and fails just before its Nth rename: every lasting change to the work directory is a rename.
SABOTAGE = """
import errno, os, signal, sys
from farvoice.cli import main

fault, left = sys.argv.pop(1), int(sys.argv.pop(1))

def hook(event, arguments):
    global left
    if event == "os.rename" and "__pycache__" not in str(arguments[0]) and (left := left - 1) <= 0:
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize(("fault", "status"), [("kill", -signal.SIGKILL), ("full", 2)])
def test_a_run_that_keeps_failing_ends_as_an_undisturbed_one(fault, status, corpus, rooms_run, tmp_path):
    arguments = list(map(str, rooms_arguments(corpus, tmp_path)))
    for attempt in itertools.count():
        renames = 17 + (attempt * 13) % 29 + 2 * attempt
        command = [sys.executable, "-c", SABOTAGE, fault, str(renames), "run", *arguments]
        done = subprocess.run(command, env=ENV, capture_output=True, text=True, check=False)
        if not done.returncode:
            break
        assert done.returncode == status and "Traceback" not in done.stderr
        assert fault == "kill" or "No space left on device" in done.stderr
    assert attempt > 10
    assert all_scores(tmp_path) == all_scores(rooms_run)
    assert (tmp_path / "exp/report/results.tsv").read_text() == (rooms_run / "exp/report/results.tsv").read_text()


def test_a_second_run_is_refused_until_the_first_is_killed(corpus, rooms_run, tmp_path):
    arguments = rooms_arguments(corpus, tmp_path, "--nj", 2)
    with subprocess.Popen([ROOT / "run.sh", *map(str, arguments)], env=ENV, stderr=subprocess.DEVNULL) as first:
        try:
            while not (tmp_path / "exp/rooms/ubm/log").exists() and first.poll() is None:
                time.sleep(0.01)
            os.kill(first.pid, signal.SIGSTOP)
            assert "another run is using" in refusal("run.sh", *arguments)
        finally:
            first.kill()
    script("run.sh", *arguments)
    assert_same_scores(all_scores(tmp_path), all_scores(rooms_run))
