"""Find the speech in the features of DATA with the background HMM in MODEL.

OUT is DATA with the HMM's vad.scp. OUT/speech/segments lists each stretch of speech.

--audio DIR   the data directory that the features came from; OUT/speech is then a data directory over its recordings
"""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.jobs.notes import write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import USED_CHANNEL, Utterance, write_data_dir
from farvoice.models.hmm import HmmSet
from farvoice.systems.frontend import frame_seconds
from farvoice.vad.flags import stretches
from farvoice.vad.hmm import Segmenter
from farvoice.workdir.audio_dirs import read_audio_dir
from farvoice.workdir.feature_dirs import HMM_FILE, FeatureDir, SpeechReader, costs, inputs_of
from farvoice.workdir.feature_writer import Destination, Entries, FeatureWriter
from farvoice.workdir.model_dirs import check_front_end


def segment_job(
    utterances: list[Utterance], job: int, hmm: HmmSet, destination: Destination
) -> tuple[Entries, np.ndarray]:
    """The new VAD's entries, and (stretches, 3): the utterance's index in the job, and its first and last frames."""
    read, segmenter, found = SpeechReader(), Segmenter(hmm), []
    with ExitStack() as stack:
        writer = FeatureWriter(stack, destination, job)
        for index, utterance in enumerate(utterances):
            speech = read(utterance)
            voiced, _ = segmenter(speech.feats, speech.sounding)
            writer.add_vad(utterance.id, voiced)
            found.append(np.insert(stretches(voiced), 0, index, axis=1))
    return writer.entries, np.concatenate(found)


def _stretch(source: Utterance, first: int, last: int, shift: float) -> Utterance:
    start, end = (round(source.start + frame * shift, 3) for frame in (first, last))
    tables = {name: value for name, value in source.tables.items() if name in ("wav.scp", USED_CHANNEL)}
    return Utterance(f"{source.id}-{first:07d}-{last:07d}", source.speaker, source.recording, start, end, tables)


def run(runner: Runner, model: Path, data: Path, out: Path, *, audio: Path | None = None) -> None:
    directory = FeatureDir(data)
    output = runner.claim(out, inputs_of([directory], model, audio))
    if output is None:
        return
    check_front_end(FeatureDir(model).front_end(), model, [directory])
    utterances, shift = directory.utterances(), frame_seconds(directory.front_end())
    sources = read_audio_dir(audio) if audio else [Utterance(u.id, u.speaker, u.id) for u in utterances]
    whole = {source.id: source for source in sources}
    hmm = records.load(model / HMM_FILE, HmmSet)
    parts = runner.split(output, utterances, costs(utterances))
    entries: Entries = {}
    speech = []
    for job_entries, found in runner.map("segment", segment_job, parts, hmm=hmm, destination=Destination.of(output)):
        entries |= job_entries
        keys = list(job_entries)
        speech += [_stretch(whole[keys[index]], first, last, shift) for index, first, last in found.tolist()]
    write_data_dir(output.file(), (utterance.having(entries[utterance.id]) for utterance in utterances))
    if speech:
        write_data_dir(output.file("speech"), speech)
    write_notes(
        output.file(), (("no speech", key) for key, tables in entries.items() if tables["utt2num_speech"] == "0")
    )
    output.commit()
