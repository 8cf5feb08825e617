"""A step for testing runners: `python toy_jobs.py OUT CMD JOBS`. Files in OUT's parent steer and record its jobs."""

import os
import signal
import sys
import time
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import JobOptions, Runner


def square_job(numbers: list[int], job: int, control: Path) -> list[int]:
    with (control / "started").open("a") as file:
        file.write(f"{job}\n")
    while (control / "hold").exists():
        time.sleep(0.05)
    if (control / f"fail{job}").exists():
        raise FarvoiceError("told to fail")
    if (control / f"kill{job}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    return [number**2 for number in numbers]


if __name__ == "__main__":
    import toy_jobs

    signal.signal(signal.SIGINT, signal.default_int_handler)  # as the farvoice command does
    out, runner = Path(sys.argv[1]), Runner(JobOptions(int(sys.argv[3]), sys.argv[2]))
    try:
        output = runner.claim(out, [])
        print(
            sum(
                map(
                    sum, runner.map("square", toy_jobs.square_job, runner.split(output, range(100)), control=out.parent)
                )
            )
        )
    except (FarvoiceError, KeyboardInterrupt) as error:
        sys.exit(f"stopped: {error}")
