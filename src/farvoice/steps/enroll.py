"""Make a model of each speaker from their features or embeddings in DATA, with the system in SYSTEM.

OUT becomes a model directory.
"""

import shutil
import sys
from pathlib import Path

from farvoice.errors import FarvoiceError, naming, some
from farvoice.files import write_lines
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, by_speaker
from farvoice.store.directory import MODEL, Header, ModelDir
from farvoice.workdir.feature_dirs import FeatureDir, costs, inputs_of
from farvoice.workdir.model_dirs import SPEAKER_LIST, check_inputs, input_reader, input_utterances

_NOT_ENROLLED = "not enrolled: no speech"


def enroll_job(speakers: list[tuple[str, list[list[Utterance]]]], out: Path) -> list[Note]:
    store, notes = ModelDir(out), []
    read = input_reader(store.model)
    for speaker, conditions in speakers:
        with naming(f"speaker {speaker}"):
            voice = store.model.system.enroll(speaker, [map(read, utterances) for utterances in conditions])
        if voice:
            store.speakers.write(voice)
        notes += [(note, speaker) for note in (voice.notes if voice else [_NOT_ENROLLED])]
    print(f"{len(speakers)} speakers")
    return notes


def run(runner: Runner, system: Path, data: Path, out: Path) -> None:
    directories = FeatureDir.under(data)
    output = runner.claim(out, inputs_of(directories, system))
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
    speakers = [(speaker, [condition.get(speaker, []) for condition in heard]) for speaker in heard[0]]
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
