"""Prepare VoxCeleb 1 or 2, as WAV or m4a, at ROOT as OUT/background, OUT/enroll and OUT/test.

TRIALS is a published list such as veri_test2.txt; give the same file to run.sh --trials.

--background-utts N   utterances of each speaker outside the list (20); 0 for all
"""

from pathlib import Path

from farvoice.corpora import layouts
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, trials: Path, out: Path, *, background_utts: int = 20) -> None:
    publish_sets(out, layouts.voxceleb(root, trials, background_utts))
