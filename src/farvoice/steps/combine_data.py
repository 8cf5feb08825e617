"""Join Kaldi data directories into OUT. An utterance id may stand in only one of them."""

from dataclasses import replace
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import read_data_dir
from farvoice.workdir.new_data_dir import publish


def run(out: Path, *sources: Path) -> None:
    parts = [read_data_dir(source) for source in sources]
    scripts = [{name for name in part[0].tables if name.endswith(".scp")} for part in parts]
    partial = set.union(*scripts) - set.intersection(*scripts)
    if not {"wav.scp", "feats.scp"} & set.intersection(*scripts):
        raise FarvoiceError("the directories have neither wav.scp nor feats.scp in common")
    for name in sorted(partial):
        print(f"left out {name}: not every directory has one")
    utterances = [u for part in parts for u in part]
    publish(
        out, [replace(u, tables={k: v for k, v in u.tables.items() if k not in partial}) for u in utterances], sources
    )
