"""Check, before any training, that every utterance of DATA has text, and that --lexicon has every word."""

from pathlib import Path

from farvoice.kaldi.datadir import read_data_dir
from farvoice.settings import LexiconOptions
from farvoice.training.transcripts import transcribe


def run(data: Path, words: LexiconOptions) -> None:
    transcribe(read_data_dir(data), words.lexicon)
