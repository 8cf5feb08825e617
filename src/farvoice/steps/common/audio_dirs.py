"""Data directories of audio, as inputs of steps."""

from collections.abc import Iterable
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output, status_digest
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.audio import in_reading_order
from farvoice.kaldi.datadir import Utterance, read_data_dir
from farvoice.kaldi.wavscp import files_of


def read_audio_dir(directory: Path) -> list[Utterance]:
    utterances = read_data_dir(directory)
    if "wav.scp" not in utterances[0].tables:
        raise FarvoiceError(f"{directory}: has no wav.scp")
    return utterances


def audio_digest(utterances: Iterable[Utterance]) -> str:
    """Changes when one of the audio files does."""
    entries = sorted({utterance.tables["wav.scp"] for utterance in utterances})
    return status_digest([file for entry in entries for file in files_of(entry)])


def split_audio(runner: Runner, output: Output, utterances: Iterable[Utterance]) -> Parts:
    """Jobs that read each recording from start to end."""
    ordered = in_reading_order(utterances)
    return runner.split(output, ordered, [utterance.cost for utterance in ordered])
