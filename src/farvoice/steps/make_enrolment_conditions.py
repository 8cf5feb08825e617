"""Write the conditions under which the embedding system hears enrolment speech: close, and in random rooms."""

from pathlib import Path

from farvoice.acoustics.signals import Condition
from farvoice.jobs.runner import Runner
from farvoice.settings import SeedOptions
from farvoice.systems.embedding import ENROLMENT
from farvoice.workdir.conditions import write_conditions


def run(runner: Runner, out: Path, random: SeedOptions) -> None:
    conditions = [Condition(name, room=name, seed=random.seed, degradation=how) for name, (how, _) in ENROLMENT.items()]
    if output := runner.claim(out, [], conditions):
        write_conditions(output.file(), conditions)
        output.commit()
