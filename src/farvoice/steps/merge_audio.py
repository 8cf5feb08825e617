"""Join the data directories SOURCES into OUT, which has each stretch of audio once, whatever ids it has in them.

Every utterance of OUT is its own speaker. Its id is the number of its first source, a hyphen, and its id there.
steps/select_embeddings.sh gives the sources their own ids back.
"""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, write_data_dir
from farvoice.workdir.audio_dirs import audio_key, read_audio_dir


def run(runner: Runner, out: Path, *sources: Path) -> None:
    if output := runner.claim(out, sources):
        distinct: dict[object, Utterance] = {}
        for number, source in enumerate(sources, 1):
            for utterance in read_audio_dir(source):
                name, recording = f"{number}-{utterance.id}", f"{number}-{utterance.recording}"
                renamed = Utterance(name, name, recording, utterance.start, utterance.end, utterance.tables)
                distinct.setdefault(audio_key(utterance), renamed)
        write_data_dir(output.file(), distinct.values())
        output.commit()
