"""Prepare VOiCES at ROOT, which is VOiCES_devkit or VOiCES_release, as OUT/background, OUT/enroll and OUT/test.

The train speakers are the background. The test speakers enrol on clean source audio, and are tested on distant
recordings of other sentences, from another chapter where they have one, drawn from all rooms, noises and microphones.

--trials FILE   ROOT is the 2019 challenge instead, and FILE one of its keys, such as dev-trial-keys.lst. This writes
                no background. Give the same file to run.sh --trials.
"""

from pathlib import Path

from farvoice.corpora import layouts, voices
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, out: Path, protocol: layouts.ProtocolOptions, *, trials: Path | None = None) -> None:
    publish_sets(out, voices.challenge(root, trials) if trials else voices.release(root, protocol))
