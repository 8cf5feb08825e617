"""Write the conditions under which the embedding system hears enrolment speech: close, and in random rooms."""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.settings import SeedOptions
from farvoice.systems.embedding import enrolment_conditions
from farvoice.workdir.conditions import write_conditions


def run(runner: Runner, out: Path, random: SeedOptions) -> None:
    conditions = enrolment_conditions(random.seed)
    if output := runner.claim(out, [], conditions):
        write_conditions(output.file(), conditions)
        output.commit()
