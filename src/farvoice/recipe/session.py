"""`farvoice run`: parse the options, lock the work directory, start run.sh, and run the steps that it asks for.

run.sh keeps the order and the wiring. Its steps run here, in one process with one pool of workers, because starting
Python and loading compiled code for each step would cost more than most steps do.

Each experiment has a copy of run.sh to itself, and only one runs at a time. They take turns stage by stage, so that
bad input to the last experiment is found before the first one trains anything.
"""

import contextlib
import heapq
import os
import sys
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from farvoice.errors import FarvoiceError, naming
from farvoice.files import locked
from farvoice.jobs.runner import JobOptions, Mode
from farvoice.options import Catalogue, build, flag
from farvoice.recipe.arguments import experiments_of, test_name, typed_options
from farvoice.recipe.config import LAST_STAGE, SCRIPT_GROUPS, RunOptions, catalogue
from farvoice.recipe.context import Context, script_variables
from farvoice.recipe.install import recipe_directory
from farvoice.recipe.leftovers import WorkDirectory
from farvoice.recipe.scripts import RUN_VARIABLE, find_script, is_unedited, run_script
from farvoice.recipe.shell import Shell, assignments, how_it_ended
from farvoice.settings import Settings


@dataclass
class _Run:
    """What the experiments share."""

    experiments: list[RunOptions]
    claimed: dict[Path, None] = field(default_factory=dict)
    options_read: set[str] = field(default_factory=lambda: set(Catalogue(SCRIPT_GROUPS).fields))

    @property
    def has_tests(self) -> bool:
        return any(options.test or options.meetings or options.enroll is None for options in self.experiments)

    def remarks(self, typed: Iterable[str]) -> Iterator[str]:
        """What a user should know at the end of a whole run."""
        if (models := self.experiments[0].work / "exp/models").exists():
            yield f"recognisers are in {models.absolute()}"
        if self.experiments[0].test:
            unread = (name for name in typed if name not in self.options_read)
            yield from (f"{flag(name)} had no effect: no step of this run reads it" for name in unread)


class _Experiment:
    """One copy of run.sh. Each `_on_NAME` answers the request NAME of utils/session.sh with shell code."""

    def __init__(self, run: _Run, settings: Settings, script: Path) -> None:
        self._run, self._settings, self._script = run, settings, script
        self._options = build(RunOptions, settings)
        self._stage: int | None = None
        self._cmd, self._failed_command = "", ""

    def stages(self) -> Generator[int, None, None]:
        """Run the script, pausing before each stage to yield its number."""
        with contextlib.closing(Shell(self._script)) as shell:
            for name, *words in shell.requests():
                if name == "stage":
                    if len(words) != 3 or not words[0].isdecimal():
                        raise FarvoiceError(f"{self._script}: write `stage NUMBER TITLE CMD`, not `stage {words}`")
                    yield int(words[0])
                shell.reply(getattr(self, f"_on_{name}")(*words) or "true")
            status = shell.wait()
        if status:
            stage = "" if self._stage is None else f"stage {self._stage}: "
            raise FarvoiceError(f"{stage}{self._script} {how_it_ended(status)}{self._failed_command}")
        if self._stage is None:
            raise FarvoiceError(
                f"{self._script} has no `if stage ...` block, so it does nothing; see docs/extending.md, "
                "or CHANGELOG.md if it was written for farvoice 0.1"
            )

    def _on_variables(self) -> str:
        makes_report = self._options == self._run.experiments[-1] and self._run.has_tests
        derived = {"test_names": tuple(map(test_name, self._options.test)), "makes_report": makes_report}
        return assignments(script_variables(self._settings) | derived)

    def _on_default_options(self, *arguments: str) -> None:
        self._settings = catalogue().split(arguments)[0] | self._settings

    def _on_switch_to(self, script: str) -> None:
        self._script = recipe_directory() / script

    def _on_stage(self, number: str, title: str, cmd: str) -> str:
        self._stage, self._cmd = int(number), cmd
        if self._stage > self._options.stop_stage:
            return "false"
        if self._stage >= self._options.stage:
            named = len(self._run.experiments) > 1 and self._stage < LAST_STAGE
            print(f"Stage {number}: {title}" + (f" ({self._options.experiment})" if named else ""), file=sys.stderr)
        return "true"

    def _on_step(self, name: str = "", *arguments: str) -> None:
        stage, first = self._stage or 0, self._options.stage
        mode: Mode = "resume" if first < 0 else "redo" if stage >= first else "check"
        context = Context(self._settings | {"cmd": self._cmd}, stage, mode, self._run.claimed, self._run.options_read)
        with naming(f"stage {stage}"):
            if is_unedited(script := find_script(name)):
                context.run_step(name, arguments)
            else:
                run_script(script, arguments, context, history=self._options.work / "exp" / ".scripts")

    def _on_fail(self, message: str) -> None:
        raise FarvoiceError(message)

    def _on_stopped_at(self, command: str) -> None:
        self._failed_command = f", at: {' '.join(command.split())}" if command else ""


def run_command(arguments: list[str]) -> None:
    experiments = experiments_of(typed := typed_options(arguments))
    run = _Run([build(RunOptions, settings) for settings in experiments])
    work, stop_stage = run.experiments[0].work, run.experiments[0].stop_stage
    (work / "exp").mkdir(parents=True, exist_ok=True)
    os.environ.update(FARVOICE_RECIPE=str(recipe_directory()), FARVOICE_PYTHON=sys.executable)
    os.environ.pop(RUN_VARIABLE, None)  # a run that another run's script has started is no part of that one
    script = Path(os.environ.pop("FARVOICE_SCRIPT", recipe_directory() / "run.sh"))
    with contextlib.ExitStack() as stack:
        busy = f"another run is using {work.absolute()}; wait for it, or give another --work"
        stack.enter_context(locked(work / "exp" / ".lock", busy))
        directory = WorkDirectory(work, [options.experiment for options in run.experiments])
        if build(JobOptions, experiments[0]).private:
            directory.protect_earlier_releases()
        stack.callback(directory.remember_speakers_taken_out)
        scripts = [_Experiment(run, settings, script).stages() for settings in experiments]
        for stages in scripts:
            stack.callback(stages.close)
        # Merging always lets the script that waits at the earliest stage go on.
        for _ in heapq.merge(*scripts):
            pass
        remarks = list(directory.clear_leftovers(run.claimed, stop_stage))
    for remark in [*remarks, *(run.remarks(typed) if stop_stage == LAST_STAGE else ())]:
        print(f"farvoice: {remark}", file=sys.stderr)
