"""Make feature directories under OUT that hold another toolkit's embeddings of the utterances in FEATS.

For each condition under FEATS, they are SOURCE/CONDITION/xvector.scp; for speech as given, SOURCE/xvector.scp will do.
Conditions without embeddings are noted and left out.

--system DIR   also write a system there that scores by cosine, about the mean of these embeddings
"""

from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.ark import split_location
from farvoice.kaldi.datadir import Utterance, read_keyed, write_data_dir
from farvoice.systems.cosine import Cosine
from farvoice.workdir.conditions import ASIS, INDEX, write_index
from farvoice.workdir.feature_dirs import FeatureDir, SpeechReader
from farvoice.workdir.model_dirs import commit_model


def _import(runner: Runner, script: Path, like: FeatureDir, out: Path) -> None:
    table = {key: split_location(value) for key, (_, value) in read_keyed(script).items()}
    if output := runner.claim(out, [script, like.path, *map(Path, sorted({ark for ark, _ in table.values()}))]):
        utterances = []
        for utterance in like.utterances():
            if utterance.id not in table:
                raise FarvoiceError(f"{script}: has no embedding of the utterance {utterance.id}")
            ark, offset = table[utterance.id]
            tables = {name: value for name, value in utterance.tables.items() if name == "utt2area"}
            tables["feats.scp"] = f"{Path(ark).absolute()}:{offset}"
            utterances.append(Utterance(utterance.id, utterance.speaker, utterance.id, tables=tables))
        write_data_dir(output.file(), utterances)
        records.save(output.file("condition.npz"), like.condition())
        output.commit()


def run(runner: Runner, source: Path, feats: Path, out: Path, *, system: Path | None = None) -> None:
    nested, found, missing = (feats / INDEX).exists(), list[str](), list[str]()
    for like in FeatureDir.under(feats):
        name = like.condition().name
        places = [source / name, source] if name == ASIS or not nested else [source / name]
        if script := next(filter(Path.exists, (place / "xvector.scp" for place in places)), None):
            _import(runner, script, like, out / name)
        (found if script else missing).append(name)
    if not found:
        raise FarvoiceError(f"{source}: has no xvector.scp")
    if output := runner.claim(out, [], found, missing):
        write_index(output.file(), found)
        write_notes(output.file(), (("no embeddings", f"{source.name} {name}") for name in missing))
        output.commit()
    directories = FeatureDir.under(out)
    if system and (output := runner.claim(system, [directories[0].path])):
        utterances, read = directories[0].utterances(), SpeechReader()
        commit_model(output, Cosine(np.mean([read(utterance).feats[0] for utterance in utterances], 0)), directories)
