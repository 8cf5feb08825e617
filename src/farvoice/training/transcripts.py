"""Transcripts as the units of a lexicon."""

from pathlib import Path

from farvoice.errors import FarvoiceError, some
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.lexicon import pronounce, read_lexicon
from farvoice.models.grammar import PAUSE
from farvoice.training.hmm import TOKENS

_MAX_UNITS = 1500


def units_of(utterances: list[Utterance]) -> list[str]:
    return sorted({token for utterance in utterances for token in utterance.tables[TOKENS].split()} - {PAUSE})


def transcribe(utterances: list[Utterance], path: Path | None) -> list[Utterance]:
    if path is None:
        raise FarvoiceError("the syllable HMMs need --lexicon")
    lexicon, transcribed = read_lexicon(path), []
    missing: dict[str, str] = {}
    for utterance in utterances:
        words = pronounce(utterance.tables.get("text", ""), lexicon)
        if not words:
            raise FarvoiceError(f"the syllable HMMs need text, and the utterance {utterance.id} has none")
        missing |= {word: utterance.id for word, units in words if units is None}
        transcribed.append(utterance.having({TOKENS: f" {PAUSE} ".join(" ".join(units or ()) for _, units in words)}))
    if missing:
        listed = some(f"'{word}' (utterance {key})" for word, key in missing.items())
        raise FarvoiceError(f"{path}: lacks {listed}")
    if len(units_of(transcribed)) > _MAX_UNITS:
        raise FarvoiceError(f"{path}: the text uses {len(units_of(transcribed))} units; the limit is {_MAX_UNITS}")
    return transcribed
