"""`farvoice run`: parse the options, lock the work directory, start run.sh, and run the steps that it asks for.

run.sh keeps the order and the wiring. Its steps run here, in one process with one pool of workers, because starting
Python and loading compiled code for each step would cost more than most steps do. utils/session.sh is the other end.
"""

import os
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from farvoice.errors import FarvoiceError, naming
from farvoice.files import locked
from farvoice.jobs.outputs import read_stamp
from farvoice.options import Catalogue, Parser, build, flag, show
from farvoice.recipe.config import (
    LAST_STAGE,
    RunOptions,
    WiringOptions,
    catalogue,
    locate_front_end,
    read_config,
    with_preset,
)
from farvoice.recipe.install import recipe_directory
from farvoice.recipe.steps import Step

_EXPERIMENTS = ("rooms", "hybrid", "areas", "robust")
_ABOUT = """Speaker identification and verification across a reverberant room, in eight stages.

With no data, every experiment runs on a toy corpus. With data and no --config, the best system runs.
The command line beats the config file. Defaults are shown as they are before any preset changes them."""


def _test_name(path: Path) -> str:
    return Path(os.path.abspath(path)).name if path.is_dir() else path.stem


def _check(run: RunOptions) -> None:
    if run.stage > run.stop_stage:
        raise FarvoiceError(f"--stage {run.stage} is after --stop-stage {run.stop_stage}")
    if run.enroll is None and (run.test or run.background):
        raise FarvoiceError("--test and --background need --enroll")
    for name, count in Counter(map(_test_name, run.test)).items():
        if count > 1:
            raise FarvoiceError(f"two --test sets are called '{name}', so their results would mix; rename or link one")
    for source in filter(None, (run.enroll, *run.test, *run.background)):
        if not source.exists():
            raise FarvoiceError(f"{source}: no such file or directory")
        if run.work.resolve().is_relative_to(source.resolve()):
            raise FarvoiceError(f"the work directory is inside {source}, which is only to be read; give another --work")
    made_from = read_stamp(run.work / "data" / run.experiment / "enroll").get("sources", [])
    if run.enroll is None and any(not Path(source).match("data/toy/enroll") for source in made_from):
        raise FarvoiceError(f"the toy run would replace the run on {made_from[0]} in {run.work}; give another --work")


def _typed(arguments: list[str]) -> dict[str, Any]:
    typed, rest = catalogue().split(arguments, ["--help"])
    if rest:
        parser = Parser("run.sh", _ABOUT, usage="run.sh [--name value]...")
        catalogue().describe(parser)
        parser.parse_args(rest)
    return locate_front_end(typed)


def _experiments(typed: dict[str, Any]) -> list[dict[str, Any]]:
    """The settings of each experiment of the run."""
    files = [read_config(path) for path in typed.get("config", ())]
    if not files:
        files = [{}] if typed.keys() & {"enroll", "experiment"} else [{"experiment": name} for name in _EXPERIMENTS]
    experiments = [with_preset(values | typed) for values in files]
    runs = [build(RunOptions, values) for values in experiments]
    if len({run.experiment for run in runs}) < len(runs):
        raise FarvoiceError("two --config files are the same experiment; run variants in separate --work directories")
    if len({(run.work, run.stage, run.stop_stage) for run in runs}) > 1:
        raise FarvoiceError("the --config files disagree about --work, --stage or --stop-stage")
    played = {
        (name, *map(values.get, ("test_conditions", "group")))
        for values in experiments
        for name in map(_test_name, values.get("test", ()))
    }
    if len(played) > len({name for name, _, _ in played}):
        raise FarvoiceError(
            "experiments that share a test set and a report must agree on --test-conditions and --group"
        )
    for name in typed.keys() & Catalogue([WiringOptions]).fields.keys():
        owner, _, _ = catalogue().fields[name].metadata["help"].partition(": ")
        if owner in _EXPERIMENTS and owner not in (run.experiment for run in runs):
            raise FarvoiceError(f"{flag(name)} is for the {owner} experiment, which this run does not have")
    for run in runs:
        _check(run)
    return experiments


def _assignment(name: str, value: Any) -> str:
    def word(item: Any) -> str:
        return shlex.quote(show(item.absolute() if isinstance(item, Path) and item.exists() else item))

    return f"{name}=({' '.join(map(word, value))})" if isinstance(value, tuple) else f"{name}={word(value)}"


class _Session:
    """select, default, stage, step and fail each answer the request of their name with shell code."""

    def __init__(self, experiments: list[dict[str, Any]]) -> None:
        self._experiments, self._settings = experiments, experiments[0]
        self._run = build(RunOptions, experiments[0])
        self._stage, self._cmd = 0, ""
        self._claimed: dict[Path, None] = {}
        self._used = {*Catalogue([RunOptions, WiringOptions]).fields}

    def select(self, index: str) -> str:
        """Make one experiment's options the defaults of the steps, and shell variables."""
        self._settings = self._experiments[int(index)]
        values = {name: self._settings.get(name, field.default) for name, field in catalogue().fields.items()}
        del values["stage"]
        values |= {"test_names": tuple(map(_test_name, values["test"])), "num_experiments": len(self._experiments)}
        return "\n".join(_assignment(name, value) for name, value in values.items())

    def default(self, *arguments: str) -> str:
        """Give values to options that the selected experiment has not set, for the steps that follow."""
        self._settings = catalogue().split(arguments)[0] | self._settings
        return "true"

    def stage(self, number: str, title: str, cmd: str) -> str:
        self._stage, self._cmd = int(number), cmd
        if self._stage > self._run.stop_stage:
            return "false"
        if self._stage >= self._run.stage:
            print(f"Stage {number}: {title}", file=sys.stderr)
        return "true"

    def step(self, name: str, *arguments: str) -> str:
        mode = "resume" if self._run.stage < 0 else "redo" if self._stage >= self._run.stage else "check"

        def settings(config: Path | None) -> dict[str, Any]:
            return self._settings | {"cmd": self._cmd} | (read_config(config) if config else {})

        step = Step(name)
        self._used.update(Catalogue(step.groups).fields)
        with naming(f"stage {self._stage}"):
            step.run(arguments, settings, mode=mode, stage=self._stage, claimed=self._claimed)
        sys.stdout.flush()
        return "true"

    def remarks(self, typed: Iterable[str]) -> Iterator[str]:
        """What a user should know at the end of a whole run."""
        if self._run.stop_stage < LAST_STAGE:
            return
        exp = (self._run.work / "exp").absolute()
        yield f"recognisers are in {exp / 'models'}"
        ours = [exp.resolve() / build(RunOptions, settings).experiment for settings in self._experiments]
        for model in sorted(set(exp.glob("models/*")).difference(self._claimed)):
            if any(Path(source).is_relative_to(own) for source in read_stamp(model).get("inputs", ()) for own in ours):
                yield f"{model} is left from an earlier run, and was not brought up to date"
        if self._run.test:
            yield from (
                f"{flag(name)} had no effect: no step of this run reads it" for name in typed if name not in self._used
            )

    def fail(self, message: str) -> str:
        raise FarvoiceError(message)


def _requests(pipe: BinaryIO) -> Iterator[list[str]]:
    """A request is the number of its words and then the words, each ended by a NUL."""
    words: list[str] = []
    pending = b""
    while chunk := pipe.read(1 << 16):
        *whole, pending = (pending + chunk).split(b"\0")
        words += map(os.fsdecode, whole)
        if words and len(words) > int(words[0]):
            yield words[1:]
            words = []


def run_command(arguments: list[str]) -> int:
    experiments = _experiments(typed := _typed(arguments))
    work, session = build(RunOptions, experiments[0]).work, _Session(experiments)
    (work / "exp").mkdir(parents=True, exist_ok=True)
    os.environ.update(FARVOICE_RECIPE=str(recipe_directory()), FARVOICE_PYTHON=sys.executable)
    script = os.environ.pop("FARVOICE_SCRIPT", recipe_directory() / "run.sh")
    with locked(work / "exp" / ".lock", f"another run is using {work.absolute()}; wait for it, or give another --work"):
        (ours_in, theirs_out), (theirs_in, ours_out) = os.pipe(), os.pipe()
        environment = os.environ | {"FARVOICE_REQUESTS": str(theirs_out), "FARVOICE_REPLIES": str(theirs_in)}
        shell = subprocess.Popen(["bash", script], env=environment, pass_fds=(theirs_out, theirs_in))
        os.close(theirs_out)
        os.close(theirs_in)
        with shell, open(ours_in, "rb", buffering=0) as requests, open(ours_out, "wb") as replies:
            for name, *words in _requests(requests):
                replies.write(os.fsencode(getattr(session, name)(*words)) + b"\0")
                replies.flush()
    for remark in () if shell.returncode else session.remarks(typed):
        print(f"farvoice: {remark}", file=sys.stderr)
    return shell.returncode
