"""The script behind `step NAME`: finding it, and running one that a user has edited or added.

Such a script is a process of its own. $FARVOICE_RUN names a temporary directory, through which the steps that it starts
get the run's options and stage mode, and tell the run of their outputs.
"""

import json
import os
import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farvoice import __version__
from farvoice.errors import EXPECTED, FarvoiceError, explain
from farvoice.files import read_lines, write_text
from farvoice.jobs.external import call
from farvoice.jobs.outputs import digest, fingerprint, read_stamp
from farvoice.jobs.runner import JobOptions
from farvoice.options import Catalogue
from farvoice.recipe.context import Context, script_variables
from farvoice.recipe.install import recipe_directory
from farvoice.recipe.shell import assignments, how_it_ended
from farvoice.recipe.steps import step_names

RUN_VARIABLE = "FARVOICE_RUN"
_FOLDERS = ("steps", "utils", "local")
# The commands of the scripts as they come: a step's, and the digest of those in utils/launch.sh.
_LAUNCH_LINES = ('. "$(dirname -- "$0")/../utils/launch.sh"', '. "$(dirname -- "$0")/launch.sh"')
_LAUNCHER_DIGEST = "4a0797039f14717561587d98"


def find_script(name: str) -> Path:
    for folder in _FOLDERS:
        if (script := recipe_directory() / folder / f"{name}.sh").is_file():
            return script
    raise FarvoiceError(f"step {name}: there is no {name}.sh in steps/, utils/ or local/ of {recipe_directory()}")


def _commands(script: Path) -> list[str]:
    """The lines that can change what a script does."""
    lines = script.read_text("utf-8", "replace").splitlines()
    return [line for line in lines if line.startswith("#!") or line.strip()[:1] not in ("", "#")]


def is_unedited(script: Path) -> bool:
    """Does it do nothing but launch the module of its name?"""
    return (
        _commands(script) in (["#!/usr/bin/env bash", line] for line in _LAUNCH_LINES)
        and script.stem in step_names()
        and digest(_commands(recipe_directory() / "utils/launch.sh")) == _LAUNCHER_DIGEST
    )


@dataclass
class _Outcome:
    """What the steps that a script started have done."""

    outputs: list[str]
    options_read: list[str]
    error: str = ""

    @classmethod
    def read(cls, directory: Path) -> "_Outcome":
        steps = [cls(**json.loads(line)) for _, line in read_lines(directory / "outcomes")]
        return cls(
            [path for step in steps for path in step.outputs],
            sorted({name for step in steps for name in step.options_read}),
            steps[-1].error if steps else "",
        )

    def tell(self, context: Context) -> None:
        context.claimed.update(dict.fromkeys(map(Path, self.outputs)))
        context.options_read.update(self.options_read)

    def state(self, script: Path, context: Context) -> str:
        """Changes when the script does, or the options, inputs or outputs of its steps."""
        inputs = [source for output in self.outputs for source in read_stamp(Path(output)).get("inputs", ())]
        paths = [script, *map(Path, self.outputs + inputs)]
        job_options = Catalogue([JobOptions]).fields  # they change how the work is done, not its result
        options = [repr(context.settings.get(name)) for name in self.options_read if name not in job_options]
        return digest([__version__, options, [path.exists() and fingerprint(path) for path in paths]])


def run_script(script: Path, arguments: Sequence[str], context: Context, history: Path) -> None:
    """In a stage before --stage, a script is skipped if `history` shows that it ran and nothing has changed since."""
    record = history / f"{script.stem}-{digest(list(arguments))}.json"
    if context.mode == "check" and record.exists():
        state, fields = json.loads(record.read_bytes())
        if state == (outcome := _Outcome(**fields)).state(script, context):
            outcome.tell(context)
            return
    with tempfile.TemporaryDirectory(prefix="farvoice-") as name:
        directory = Path(name)
        (directory / "context").write_bytes(pickle.dumps((context, Path.cwd())))
        (directory / "outcomes").touch()
        write_text(directory / "options.sh", assignments(script_variables(context.settings) | {"mode": context.mode}))
        interpreter = [] if os.access(script, os.X_OK) and script.read_bytes().startswith(b"#!") else ["bash"]
        record.unlink(missing_ok=True)
        status = call([*interpreter, str(script), *arguments], environment=os.environ | {RUN_VARIABLE: name})
        outcome = _Outcome.read(directory)
    if status:
        raise FarvoiceError(f"{script}: {outcome.error}" if outcome.error else f"{script} {how_it_ended(status)}")
    outcome.tell(context)
    history.mkdir(exist_ok=True)
    write_text(record, json.dumps([outcome.state(script, context), vars(outcome)]))


def _from_directory(value: Any, directory: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_from_directory(item, directory) for item in value)
    return directory / value if isinstance(value, Path) else value


def run_step_for_script(name: str, arguments: Sequence[str], directory: Path) -> int:
    """The other side of `run_script`: `farvoice step`, started by the script. The run prints any error."""
    context, run_directory = pickle.loads((directory / "context").read_bytes())
    if Path.cwd() != run_directory:  # the script has changed directory, and the run's paths may be relative
        context.settings = {key: _from_directory(value, run_directory) for key, value in context.settings.items()}
    _Outcome.read(directory).tell(context)
    context, earlier, error = replace(context, options_read=set()), set(context.claimed), ""
    try:
        context.run_step(name, arguments)
    except EXPECTED as failure:
        error = explain(failure)
    outcome = _Outcome([str(p) for p in context.claimed if p not in earlier], sorted(context.options_read), error)
    with (directory / "outcomes").open("a", encoding="utf-8") as file:
        file.write(json.dumps(vars(outcome)) + "\n")
    return 2 if error else 0
