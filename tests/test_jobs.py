"""The $cmd contract: on this machine, through a runner like Kaldi's, and on a real Slurm."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from helpers import ENV, ROOT, all_scores, assert_same_scores, call, script

# Only a cluster that was named on purpose: the tests must not submit to whatever the machine belongs to.
needs_slurm = pytest.mark.skipif(
    not (os.environ.get("SLURM_CONF") and shutil.which("sbatch")),
    reason="no Slurm: see tests/slurm.sh, and set SLURM_CONF",
)
SLURM = pytest.param("slurm --mem 500M", marks=needs_slurm)
TESTS = {"PYTHONPATH": str(ROOT / "tests")}
# As Kaldi's runners do: JOB is replaced everywhere, and the words are pasted into shell code unquoted.
RUNNER = r"""#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift 2; done
range=${1#JOB=} log=$2; shift 2; status=0
echo "$range" >> "$0.calls"
for job in $(seq "${range%:*}" "${range#*:}"); do
  line="echo '#' $* > $log; ( $* ) >> $log 2>&1"
  bash -c "${line//JOB/$job}" || status=1
done
exit $status
"""


@pytest.fixture
def cmd(request, tmp_path, monkeypatch):
    if request.param != "site":
        return request.param
    (tmp_path / "run.pl").write_text(RUNNER)
    (tmp_path / "run.pl").chmod(0o755)
    monkeypatch.setitem(ENV, "XDG_CACHE_HOME", str(tmp_path / "cache"))
    return f"{tmp_path}/run.pl --mem 1G"


def squares(control, cmd, jobs):
    return [sys.executable, ROOT / "tests/toy_jobs.py", control / "my JOB $(touch ran) 5%j", cmd, str(jobs)]


def started(control):
    """The jobs that have started since the last call."""
    jobs = sorted(map(int, (control / "started").read_text().split()))
    (control / "started").unlink()
    return jobs


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def queued():
    return call("squeue", "--noheader", "--array", "--format=%i %T %j").stdout.splitlines()


@pytest.mark.parametrize("cmd", ["run", "site", SLURM], indirect=True)
@pytest.mark.parametrize(("fault", "cause"), [("fail", "told to fail"), ("kill", "illed")])
def test_a_failed_job_is_named_and_only_unfinished_ones_are_redone(cmd, fault, cause, tmp_path):
    """Six jobs are more than the test cluster's array limit."""
    (tmp_path / f"{fault}6").touch()
    error = call(*squares(tmp_path, cmd, 6), status=1, env=TESTS, cwd=tmp_path).stderr
    finished = {int(path.suffixes[-2][1:]) for path in tmp_path.rglob("square-*.npz")}
    assert cause in error and any(f"log/square.{job}.log" in error for job in {1, 2, 3, 4, 5, 6} - finished)
    assert len(finished) >= 3 and 6 in started(tmp_path)
    (tmp_path / f"{fault}6").unlink()
    assert call(*squares(tmp_path, cmd, 6), env=TESTS, cwd=tmp_path).stdout == "328350\n"
    assert started(tmp_path) == sorted({1, 2, 3, 4, 5, 6} - finished)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("cmd", ["site"], indirect=True)
def test_scattered_failures_are_redone_in_one_call(cmd, tmp_path):
    """Two calls at once would overwrite each other's script in queue.pl's q/ directory."""
    for job in (2, 5):
        (tmp_path / f"fail{job}").touch()
    call(*squares(tmp_path, cmd, 6), status=1, env=TESTS)
    for name in ("fail2", "fail5", "started"):
        (tmp_path / name).unlink()
    assert call(*squares(tmp_path, cmd, 6), env=TESTS).stdout == "328350\n"
    assert started(tmp_path) == [2, 5]
    assert "Finished in" in next(tmp_path.rglob("square.3.log")).read_text()
    assert (tmp_path / "run.pl.calls").read_text().split() == ["1:6", "2:5"]


@needs_slurm
def test_a_users_own_slurm_settings_hide_no_task(tmp_path):
    (tmp_path / "hold").touch()
    command, hiding = squares(tmp_path, "slurm --mem 1G -J mine --mem-per-cpu=300M", 2), {"SQUEUE_ACCOUNT": "nobody"}
    with subprocess.Popen(command, env=ENV | TESTS | hiding, stdout=subprocess.PIPE, text=True) as run:
        try:
            wait_for((tmp_path / "started").exists)
            time.sleep(1.5)  # squeue is asked every second
        finally:
            (tmp_path / "hold").unlink()
        assert run.communicate()[0] == "328350\n"


def test_a_missing_runner_is_one_error(tmp_path):
    assert "--cmd no-such.pl" in call(*squares(tmp_path, "no-such.pl", 2), status=1, env=TESTS).stderr


def test_a_runner_that_refuses_is_not_blamed_on_a_log(tmp_path):
    (tmp_path / "queue.pl").write_text("#!/bin/sh\necho 'no such queue' >&2\nexit 1\n")
    (tmp_path / "queue.pl").chmod(0o755)
    error = call(*squares(tmp_path, tmp_path / "queue.pl", 2), status=1, env=TESTS | {"XDG_CACHE_HOME": str(tmp_path)})
    assert "no such queue" in error.stderr and "did not start" in error.stderr and ".log" not in error.stderr


@needs_slurm
def test_a_task_cancelled_while_pending_fails_the_step(tmp_path):
    (tmp_path / "hold").touch()
    with subprocess.Popen(
        squares(tmp_path, "slurm --max-jobs-run 1", 2), env=ENV | TESTS, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            wait_for((tmp_path / "started").exists)
            call("scancel", *[line.split()[0] for line in queued() if "PENDING farvoice-square" in line])
        finally:
            (tmp_path / "hold").unlink()
        error = run.communicate()[1]
    assert run.returncode == 1
    assert "never started" in error and "CANCELLED" in error and "square.2.log" in error


@needs_slurm
def test_ctrl_c_cancels_what_was_submitted(tmp_path):
    (tmp_path / "hold").touch()
    with subprocess.Popen(squares(tmp_path, "slurm", 4), env=ENV | TESTS, stderr=subprocess.DEVNULL) as run:
        try:
            wait_for((tmp_path / "started").exists)
            run.send_signal(signal.SIGINT)
            wait_for(lambda: not queued())
        finally:
            (tmp_path / "hold").unlink()


@needs_slurm
def test_sbatchs_own_refusal_is_shown(tmp_path):
    assert "nvalid partition" in call(*squares(tmp_path, "slurm --partition=nowhere", 2), status=1, env=TESTS).stderr


@pytest.mark.parametrize("cmd", ["site", pytest.param("slurm", marks=needs_slurm)], indirect=True)
def test_any_runner_gives_the_same_scores(cmd, corpus, tmp_path):
    small = ["--config", "conf/rooms.conf", "--enroll", corpus / "enroll", "--test", corpus / "test", "--stop-stage", 6]
    small += ["--num-rooms", 1, "--num-gauss", 4]
    script("run.sh", *small, "--work", tmp_path / "here", "--nj", 1)
    script("run.sh", *small, "--work", tmp_path / "there JOB", "--nj", 2, "--cmd", cmd)
    assert_same_scores(all_scores(tmp_path / "there JOB"), all_scores(tmp_path / "here"))
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "there JOB").rglob("*.ark"))
