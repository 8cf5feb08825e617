"""Copy about SECONDS of the data directory DATA to OUT, shared evenly among its speakers."""

from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import write_data_dir
from farvoice.workdir.audio_dirs import read_audio_dir, sample_speech


def run(runner: Runner, data: Path, seconds: float, out: Path) -> None:
    if output := runner.claim(out, [data], seconds):
        write_data_dir(output.file(), sample_speech(read_audio_dir(data), seconds))
        output.commit()
