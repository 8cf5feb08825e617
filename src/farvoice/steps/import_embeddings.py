"""Make embedding directories under OUT that hold another toolkit's embeddings of the utterances in FEATS.

For each condition under FEATS, they are SOURCE/CONDITION/xvector.scp; for speech as given, SOURCE/xvector.scp will do.
Conditions without embeddings are noted and left out.
"""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.ark import split_location
from farvoice.kaldi.datadir import Utterance, read_keyed
from farvoice.workdir.conditions import ASIS, INDEX, write_index
from farvoice.workdir.embedding_dirs import commit_embeddings
from farvoice.workdir.feature_dirs import XVECTORS, FeatureDir


def _import(runner: Runner, script: Path, like: FeatureDir, out: Path) -> None:
    table = {key: split_location(value) for key, (_, value) in read_keyed(script).items()}
    if output := runner.claim(out, [script, like.path, *map(Path, sorted({ark for ark, *_ in table.values()}))]):
        utterances = []
        for utterance in like.utterances():
            if utterance.id not in table:
                raise FarvoiceError(f"{script}: has no embedding of the utterance {utterance.id}")
            ark, offset, ranges = table[utterance.id]
            tables = {name: value for name, value in utterance.tables.items() if name == "utt2area"}
            tables[XVECTORS] = f"{Path(ark).absolute()}:{offset}{ranges}"
            utterances.append(Utterance(utterance.id, utterance.speaker, utterance.id, tables=tables))
        commit_embeddings(output, utterances, like.condition(), None, None)


def run(runner: Runner, source: Path, feats: Path, out: Path) -> None:
    nested, found, missing = (feats / INDEX).exists(), list[str](), list[str]()
    for like in FeatureDir.under(feats):
        name = like.condition().name
        places = [source / name, source] if name == ASIS or not nested else [source / name]
        if script := next(filter(Path.exists, (place / XVECTORS for place in places)), None):
            _import(runner, script, like, out / name)
        (found if script else missing).append(name)
    if not found:
        raise FarvoiceError(f"{source}: has no xvector.scp")
    if output := runner.claim(out, [], found, missing):
        write_index(output.file(), found)
        write_notes(output.file(), (("no embeddings", f"{source.name} {name}") for name in missing))
        output.commit()
