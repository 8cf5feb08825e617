"""Prepare TIMIT at ROOT as OUT/background, OUT/enroll and OUT/test.

Paper 2's protocol: eight sentences enrol and two test. Run with --group 2, so that the two make one 6 s decision.

--targets N   the first N speakers are the targets (100), and the rest the background
"""

from pathlib import Path

from farvoice.corpora import layouts
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, out: Path, *, targets: int = 100) -> None:
    publish_sets(out, layouts.timit(root, targets))
