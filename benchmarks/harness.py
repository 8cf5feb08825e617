"""Clocks, inputs and output for the benchmarks."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import resample
from farvoice.corpora.recordings import read_recordings
from farvoice.kaldi.utterances import read_utterances

ROOT = Path(__file__).parents[1]
RATE = 16000


@dataclass(frozen=True)
class Usage:
    cpu: float  # with all its descendants
    wall: float
    megabytes: float  # the peak of its largest process


def run(*words: object, stdin: Path | None = None) -> Usage:
    """One word is a shell command."""
    command = ["bash", "-o", "pipefail", "-c", *words] if len(words) == 1 else words
    # Through GNU time, because a child's peak memory otherwise starts at this process's.
    timed = ["/usr/bin/time", "-f", "\n%U %S %e %M", *map(str, command)]
    with open(stdin or os.devnull, "rb") as source:
        done = subprocess.run(
            timed, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
        )
    if done.returncode:
        sys.exit(f"{words} failed:\n{done.stderr}")
    user, system, wall, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return Usage(user + system, wall, kilobytes / 1024)


def best_of(function: Callable[[], object], times: int = 3) -> float:
    """CPU seconds in this process, once warm."""
    found = []
    for _ in range(times + 1):
        start = time.process_time()
        function()
        found.append(time.process_time() - start)
    return min(found[1:] or found)


def row(work: str, ours: float, peer: str = "", theirs: float | None = None, note: str = "") -> None:
    compared = f"{theirs:.3g} | {theirs / ours:.1f}" if theirs else " | "
    print(f"| {work} | {ours:.3g} | {peer} | {compared} | {note} |", flush=True)


def missing(what: str) -> bool:
    print(f"| Left out: {what} | | | | | |", flush=True)
    return False


def has_kaldi() -> bool:
    return bool(shutil.which("compute-mfcc-feats")) or missing("Kaldi is neither on PATH nor in .kaldi/bin")


class Bench:
    def __init__(self, scratch: Path, given: argparse.Namespace) -> None:
        self.scratch, toy = scratch, scratch / "toy"
        run(ROOT / "local/make_toy.sh", toy)
        run(ROOT / "run.sh", "--stop-stage", 6, "--nj", 1, "--work", self.fresh("toy-run"))  # compiles every kernel
        self.toy, self.enroll = toy, given.enroll or toy / "enroll"
        self.tests = given.test if given.enroll else [toy / "test"]
        self.background = given.background if given.enroll else [toy / "background"]
        self.sounds, self.meeting, self.senko = given.sounds, given.meeting, given.senko
        self.rooms = given.test_rooms or ROOT / "conf/toy-rooms.tsv"

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        (self.scratch / name).mkdir()
        return self.scratch / name

    @cached_property
    def _speech(self) -> np.ndarray:
        heard = read_utterances(read_recordings(self.tests[0], []))
        return np.concatenate([resample(samples[:, 0], rate, RATE) for _, samples, rate in heard])

    def speech(self, seconds: float) -> np.ndarray:
        """Repeats get a little noise, so that no two frames are the same."""
        samples = np.resize(self._speech, round(seconds * RATE))
        return samples + np.random.default_rng(0).standard_normal(len(samples), np.float32) * np.float32(1e-4)
