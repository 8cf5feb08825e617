"""What a step gets from the run that it is part of."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farvoice.jobs.runner import Mode
from farvoice.options import Catalogue
from farvoice.recipe.config import catalogue, read_config
from farvoice.recipe.steps import Step
from farvoice.settings import Settings


@dataclass
class Context:
    settings: Settings  # the experiment's options, with the stage's `cmd`
    stage: int
    mode: Mode
    claimed: dict[Path, None]  # the outputs of the run so far; a step adds to them
    options_read: set[str]  # the options that the steps so far have taken; a step adds to them

    def run_step(self, name: str, arguments: Sequence[str]) -> None:
        """Run the step's module in this process."""

        def settings(config: Path | None) -> Settings:
            return self.settings | (read_config(config) if config else {})

        step = Step(name)
        self.options_read.update(Catalogue(step.groups).fields)
        step.run(arguments, settings, mode=self.mode, stage=self.stage, claimed=self.claimed)
        sys.stdout.flush()


def script_variables(settings: Settings) -> Settings:
    """Every option that scripts see as a variable. --stage is left out, since `stage` is their function."""
    return {name: settings.get(name, field.default) for name, field in catalogue().fields.items() if name != "stage"}
