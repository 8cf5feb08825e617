"""`farvoice step`: one step, by itself or for an edited script within a run."""

import os
from pathlib import Path
from typing import Any

from farvoice.recipe.config import read_config, with_preset
from farvoice.recipe.scripts import RUN_VARIABLE, run_step_for_script
from farvoice.recipe.steps import Step, step_names


def _settings(config: Path | None) -> dict[str, Any]:
    values = read_config(config) if config else {}
    return with_preset(values) if "experiment" in values else values


def step_command(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(f"usage: farvoice step NAME ...   (each step has --help)\n\nSteps: {', '.join(step_names())}")
    elif run := os.environ.pop(RUN_VARIABLE, None):
        return run_step_for_script(arguments[0], arguments[1:], Path(run))
    else:
        Step(arguments[0]).run(arguments[1:], _settings)
    return 0
