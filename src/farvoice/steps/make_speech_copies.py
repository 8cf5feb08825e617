"""Write the conditions under which the areas experiment hears enrolment and training speech: close, noisy, rooms.

--array true   those of the system `array`: close, noisy, hiss
"""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.settings import SeedOptions
from farvoice.systems.areas import speech_copies
from farvoice.workdir.conditions import write_conditions


def run(runner: Runner, out: Path, random: SeedOptions, *, array: bool = False) -> None:
    if output := runner.claim(out, [], copies := speech_copies(random.seed, array)):
        write_conditions(output.file(), copies)
        output.commit()
