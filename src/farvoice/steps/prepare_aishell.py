"""Prepare AISHELL-1 at ROOT as OUT/background, OUT/enroll and OUT/test.

The train speakers are the background, and the dev and test speakers are the targets.
Recordings that have no transcript are left out.
"""

from pathlib import Path

from farvoice.corpora import layouts
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, out: Path, protocol: layouts.ProtocolOptions) -> None:
    publish_sets(out, layouts.aishell(root, protocol))
