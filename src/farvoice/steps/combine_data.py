"""Join Kaldi data directories into OUT. An utterance id may stand in only one of them."""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import read_data_dir
from farvoice.workdir.new_data_dir import publish


def run(out: Path, *sources: Path) -> None:
    parts = [read_data_dir(source) for source in sources]
    utterances = [utterance for part in parts for utterance in part]
    if not any(all(name in part[0].tables for part in parts) for name in ("wav.scp", "feats.scp")):
        raise FarvoiceError("the directories have neither wav.scp nor feats.scp in common")
    publish(out, utterances, sources)
