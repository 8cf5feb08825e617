"""Check, before any training, that the speakers of ENROLL have names that a model can hold."""

from pathlib import Path

from farvoice.errors import naming
from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.names import check_name


def run(enroll: Path) -> None:
    with naming(enroll):
        for speaker in by_speaker(read_data_dir(enroll)):
            check_name(speaker)
