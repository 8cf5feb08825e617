"""Prepare THCHS-30 at ROOT as OUT/background, OUT/enroll and OUT/test.

The test speakers are the targets. The rest are the background, less those who share a target's number.
"""

from pathlib import Path

from farvoice.corpora import layouts
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, out: Path, protocol: layouts.ProtocolOptions) -> None:
    publish_sets(out, layouts.thchs30(root, protocol))
