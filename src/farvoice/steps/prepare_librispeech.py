"""Prepare LibriSpeech at ROOT as OUT/background, OUT/enroll and OUT/test.

The train-* parts are the background and the other parts the targets, tested on other chapters where they have them.
"""

from pathlib import Path

from farvoice.corpora import layouts
from farvoice.workdir.new_data_dir import publish_sets


def run(root: Path, out: Path, protocol: layouts.ProtocolOptions) -> None:
    publish_sets(out, layouts.librispeech(root, protocol))
