"""A `$cmd` string, and the script through which other machines run a job."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs import THREAD_VARIABLES
from farvoice.jobs.task import Batch
from farvoice.options import Parser


@dataclass(frozen=True)
class Command:
    words: list[str]  # as typed
    memory: str | None
    threads: int
    max_jobs_run: int | None
    rest: list[str]  # the words that are not Kaldi's three common options

    @classmethod
    def parse(cls, text: str) -> "Command":
        try:
            words = shlex.split(text) or ["run"]
        except ValueError as error:
            raise FarvoiceError(f"--cmd {text}: {error}") from None
        parser = Parser("--cmd", add_help=False)
        parser.add_argument("--mem")
        parser.add_argument("--num-threads", type=int, default=1)
        parser.add_argument("--max-jobs-run", type=int)
        known, rest = parser.parse_known_args(words[1:])
        if words[0] == "run" and rest:
            raise FarvoiceError(f"--cmd run takes --mem, --num-threads and --max-jobs-run, not {rest[0]}")
        return cls(words, known.mem, known.num_threads, known.max_jobs_run, rest)


def write_script(batch: Batch) -> Path:
    """A script that runs job $1. It holds every awkward path, so that runners need quote nothing."""
    environment = os.environ.get("FARVOICE_RECIPE")
    write_lines(
        batch.file("sh"),
        [
            "#!/usr/bin/env bash",
            f'[ ! -e {shlex.quote(str(batch.stem))}."$1".npz ] || exit 0',
            f"cd {shlex.quote(os.getcwd())} || exit",
            f". {shlex.quote(f'{environment}/path.sh')}" if environment else "",
            "export " + " ".join(f"{name}={batch.threads}" for name in THREAD_VARIABLES),
            f'exec {batch.command()} "$1"',
        ],
    )
    return batch.file("sh")
