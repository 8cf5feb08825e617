"""Time farvoice beside its peers, in CPU seconds on one core unless a row says otherwise.

Results are checked equal before they are timed. A peer that is not installed is left out, and said to be.
Without --enroll and --test the speech is the toy corpus, repeated to the length that a row needs.
"""

import argparse
import platform
import shutil
import tempfile
from pathlib import Path

import commands
import kernels
import live
import meetings
import recipe
import recognition
import scale
import speech_check
import trial_list
import vectors
from harness import Bench

GROUPS = {
    function.__name__: function
    for module in (kernels, vectors, commands, recipe, recognition, trial_list, live, meetings, speech_check, scale)
    for function in module.BENCHMARKS
}


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/run.sh", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    for name in ("enroll", "test-rooms"):
        parser.add_argument(f"--{name}", type=Path, help="as for run.sh")
    for name in ("test", "background"):
        parser.add_argument(f"--{name}", type=Path, action="append", default=[], help="as for run.sh")
    parser.add_argument("--sounds", type=Path, nargs="+", default=[], help="noise and music, for speech_check")
    parser.add_argument("--meeting", type=Path, help="a recording of several talkers, for meetings and four_hours")
    parser.add_argument("--senko", type=Path, metavar="PYTHON", help="of an environment that has senko, for meetings")
    parser.add_argument("--scratch", type=Path, help="keep inputs and runs here, to reuse them; the rows need 15 GB")
    given = parser.parse_args()
    if unknown := set(given.groups) - GROUPS.keys():
        parser.error(f"unknown group {unknown.pop()}")
    scratch = given.scratch or Path(tempfile.mkdtemp(prefix="farvoice-benchmarks-"))
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        bench = Bench(scratch.absolute(), given)
        print(f"{platform.platform()}, Python {platform.python_version()}\n")
        print("| Work | farvoice | Peer | Peer's time | Ratio | Note |\n|---|--:|---|--:|--:|---|", flush=True)
        for name in given.groups or GROUPS:
            GROUPS[name](bench)
    finally:
        if not given.scratch:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
