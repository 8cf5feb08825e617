"""Give the utterances of DATA the EMBEDDINGS that their audio has in MERGED, in OUT/CONDITION/xvector.scp.

MERGED is from steps/merge_audio.sh. The vectors stay in their archives, and only the lists are written.
"""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.workdir.audio_dirs import audio_key, read_audio_dir
from farvoice.workdir.embedding_dirs import Origin, commit_embeddings
from farvoice.workdir.feature_dirs import XVECTORS, FeatureDir
from farvoice.workdir.feature_writer import write_conditions_index


def _selected(merged: Path, embeddings: FeatureDir, data: Path) -> list[Utterance]:
    by_id = {entry.id: entry.tables for entry in embeddings.utterances(XVECTORS)}
    by_audio = {audio_key(utterance): by_id.get(utterance.id) for utterance in read_audio_dir(merged)}
    entries = []
    for utterance in read_audio_dir(data):
        if (tables := by_audio.get(audio_key(utterance))) is None:
            raise FarvoiceError(f"{embeddings.path}: has no embedding of the utterance {utterance.id} of {data}")
        entries.append(Utterance(utterance.id, utterance.speaker, utterance.id, tables=tables))
    return entries


def run(runner: Runner, merged: Path, embeddings: Path, data: Path, out: Path) -> None:
    directories = FeatureDir.under(embeddings)
    for directory in directories:
        condition = directory.condition()
        if output := runner.claim(out / condition.name, [merged, directory.path, data]):
            entries = _selected(merged, directory, data)
            commit_embeddings(output, entries, condition, directory.front_end(), Origin.read(directory.path))
    write_conditions_index(runner, out, [directory.condition().name for directory in directories])
