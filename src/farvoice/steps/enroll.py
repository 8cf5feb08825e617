"""Make a model of each speaker from their features or embeddings in DATA, with the system in SYSTEM.

OUT becomes a model directory.

--audio DIR    the audio behind DATA: also measure each speaker's channel with decoys, for their threshold
--decoys DIR   keep the decoys' features under DIR, so that further systems with the same front end need not make them
"""

import shutil
import sys
from pathlib import Path

from farvoice import records
from farvoice.errors import FarvoiceError, naming, some
from farvoice.files import write_lines
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, by_speaker, read_data_dir
from farvoice.kaldi.utterances import read_utterances
from farvoice.store.directory import MODEL, Header, ModelDir
from farvoice.systems.decoys import DecoyFeatures, Excerpts, with_channel
from farvoice.systems.frontend import FrontEnd
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir
from farvoice.workdir.feature_dirs import FeatureDir, costs, inputs_of
from farvoice.workdir.model_dirs import SPEAKER_LIST, check_inputs, input_reader, input_utterances

_NOT_ENROLLED = "not enrolled: no speech"


def _make_decoys(front_end: FrontEnd, audio: list[Utterance]) -> DecoyFeatures:
    signals = (front_end.mono(samples, rate) for _, samples, rate in read_utterances(audio))
    return DecoyFeatures.of(front_end, Excerpts.of(signals, front_end.rate, sum(costs(audio))))


def _decoy_file(directory: Path, speaker: str) -> Path:
    return directory / f"{digest(speaker)}.npz"


def decoys_job(speakers: list[list[Utterance]], front_end: FrontEnd, out: Path) -> None:
    for audio in speakers:
        if any(costs(audio)):
            records.save(_decoy_file(out, audio[0].speaker), _make_decoys(front_end, audio))


def _stored_decoys(runner: Runner, front_end: FrontEnd, audio: Path, decoys: Path) -> Path:
    """The directory of every speaker's decoys for one front end. The first system that needs them makes them."""
    utterances, directory = read_audio_dir(audio), decoys.absolute() / digest(front_end)
    if output := runner.claim(directory, [audio], audio_digest(utterances)):
        speakers = list(by_speaker(utterances).values())
        parts = runner.split(output, speakers, [sum(costs(speech)) for speech in speakers])
        runner.map("decoys", decoys_job, parts, front_end=front_end, out=output.file())
        output.commit()
    return directory


def enroll_job(
    speakers: list[tuple[str, list[list[Utterance]], list[Utterance]]], out: Path, decoys: Path | None
) -> list[Note]:
    """Each speaker comes with their utterances under each condition, and with their audio if decoys are wanted."""
    store, notes = ModelDir(out), []
    model, read = store.model, input_reader(store.model)
    for speaker, conditions, audio in speakers:
        with naming(f"speaker {speaker}"):
            voice = model.system.enroll(speaker, [map(read, utterances) for utterances in conditions])
            if voice and audio and decoys:
                voice = with_channel(model, voice, records.load(_decoy_file(decoys, speaker), DecoyFeatures))
            elif voice and audio:
                voice = with_channel(model, voice, _make_decoys(model.heard_by(), audio))
        if voice:
            store.speakers.write(voice)
        notes += [(note, speaker) for note in (voice.notes if voice else [_NOT_ENROLLED])]
    print(f"{len(speakers)} speakers")
    return notes


def run(
    runner: Runner, system: Path, data: Path, out: Path, *, audio: Path | None = None, decoys: Path | None = None
) -> None:
    directories, trained, stored = FeatureDir.under(data), ModelDir(system), None
    if audio and decoys and trained.model.front_end:
        stored = _stored_decoys(runner, trained.model.front_end, audio, decoys)
    output = runner.claim(out, inputs_of(directories, system, audio))
    if output is None:
        return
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
    notes = [
        note for result in runner.map("enroll", enroll_job, parts, out=output.file(), decoys=stored) for note in result
    ]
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
