"""Make a model of each speaker from their features or embeddings in DATA, with the system in SYSTEM.

OUT becomes a model directory.

--audio DIR   the audio behind DATA: also measure each speaker's channel with decoys, for their threshold
"""

import shutil
import sys
from pathlib import Path

from farvoice.errors import FarvoiceError, naming, some
from farvoice.files import write_lines
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, by_speaker, read_data_dir
from farvoice.kaldi.utterances import read_utterances
from farvoice.store.directory import MODEL, Header, ModelDir
from farvoice.systems.base import Voice
from farvoice.systems.decoys import Excerpts, with_channel
from farvoice.systems.model import Model
from farvoice.workdir.feature_dirs import FeatureDir, costs, inputs_of
from farvoice.workdir.model_dirs import SPEAKER_LIST, check_inputs, input_reader, input_utterances

_NOT_ENROLLED = "not enrolled: no speech"


def _measured(model: Model, voice: Voice, audio: list[Utterance]) -> Voice:
    front_end = model.heard_by()
    signals = (front_end.mono(samples, rate) for _, samples, rate in read_utterances(audio))
    return with_channel(model, voice, Excerpts.of(signals, front_end.rate, sum(costs(audio))))


def enroll_job(speakers: list[tuple[str, list[list[Utterance]], list[Utterance]]], out: Path) -> list[Note]:
    """Each speaker comes with their utterances under each condition, and with their audio if decoys are wanted."""
    store, notes = ModelDir(out), []
    read = input_reader(store.model)
    for speaker, conditions, audio in speakers:
        with naming(f"speaker {speaker}"):
            voice = store.model.system.enroll(speaker, [map(read, utterances) for utterances in conditions])
            voice = _measured(store.model, voice, audio) if voice and audio else voice
        if voice:
            store.speakers.write(voice)
        notes += [(note, speaker) for note in (voice.notes if voice else [_NOT_ENROLLED])]
    print(f"{len(speakers)} speakers")
    return notes


def run(runner: Runner, system: Path, data: Path, out: Path, *, audio: Path | None = None) -> None:
    directories = FeatureDir.under(data)
    output = runner.claim(out, inputs_of(directories, system, audio))
    if output is None:
        return
    trained = ModelDir(system)
    model = trained.model
    check_inputs(trained, directories)
    if len(directories) != len(model.enrolment):
        raise FarvoiceError(f"{data} has {len(directories)} conditions, and {system} needs {len(model.enrolment)}")
    Header(model.system.names, trained.header.id).write(output.file())
    shutil.copy(system / MODEL, output.file())
    heard = [by_speaker(input_utterances(model, directory)) for directory in directories]
    recorded = by_speaker(read_data_dir(audio)) if audio and model.front_end and model.system.uses_decoys else {}
    speakers = [(name, [each.get(name, []) for each in heard], recorded.get(name, [])) for name in heard[0]]
    parts = runner.split(output, speakers, [sum(costs(utterances)) for utterances in heard[0].values()])
    notes = [note for result in runner.map("enroll", enroll_job, parts, out=output.file()) for note in result]
    silent = [speaker for note, speaker in notes if note == _NOT_ENROLLED]
    if len(silent) == len(speakers):
        raise FarvoiceError(
            f"{data}: no speaker has any speech; if the recordings have several channels, try --channel"
        )
    if silent:
        print(f"{out}: {_NOT_ENROLLED}: {some(silent)}", file=sys.stderr)
    write_lines(output.file(SPEAKER_LIST), heard[0])
    write_notes(output.file(), notes)
    output.commit()
