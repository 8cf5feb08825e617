"""Write the conditions under which the embedding system hears enrolment speech: close, and in random rooms.

--neural true   those for a pretrained network, which include more noise
"""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.settings import SeedOptions
from farvoice.systems.embedding_plans import NEURAL_PLAN, ROBUST_PLAN
from farvoice.workdir.conditions import write_conditions


def run(runner: Runner, out: Path, random: SeedOptions, *, neural: bool = False) -> None:
    conditions = (NEURAL_PLAN if neural else ROBUST_PLAN).conditions(random.seed)
    if output := runner.claim(out, [], conditions):
        write_conditions(output.file(), conditions)
        output.commit()
