"""Lexicons, and transcripts as sequences of units."""

import re
import unicodedata
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.files import read_lines

Lexicon = dict[str, list[str]]

_HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_VOWEL = re.compile("[aeiouyæøœɐɑɒɔəɚɛɜɝɪɨɯʉʊʌʏɤ]", re.IGNORECASE)


def _fold(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _bare(word: str) -> str:
    return re.sub(r"^\W+|\W+$", "", word)


def read_lexicon(path: Path) -> Lexicon:
    """`word unit unit ...` a line. Letter case does not matter, and a word's first pronunciation is used."""
    lexicon: Lexicon = {}
    for number, line in read_lines(path):
        if line.startswith(";;;"):  # a comment in the CMU dictionary
            continue
        word, *units = line.partition(" #")[0].split()
        if units and re.fullmatch(r"[01]\.\d+", units[0]):  # the probability in Kaldi's lexiconp.txt
            units = units[1:]
        if not units:
            raise FarvoiceError(f"{path}:{number}: expected a word and its units separated by spaces, found '{line}'")
        lexicon.setdefault(_fold(word), units)
    if not lexicon:
        raise FarvoiceError(f"{path}: is empty")
    return lexicon


def pronounce(text: str, lexicon: Lexicon) -> list[tuple[str, list[str] | None]]:
    """Each word of `text` with its units, or None where the lexicon lacks it. Punctuation does not count."""
    words = [(word, lexicon.get(_fold(word)) or lexicon.get(_bare(_fold(word)))) for word in text.split()]
    return [(word, units) for word, units in words if units or _bare(word)]


def _syllables(units: list[str]) -> int:
    """A stress or tone digit marks a syllable; without those, a vowel letter does."""
    return sum(unit[-1].isdigit() for unit in units) or sum(bool(_VOWEL.search(unit)) for unit in units) or len(units)


def count_syllables(text: str, lexicon: Lexicon) -> list[int | None]:
    """The syllables in each word, where every Han character is a word. None stands for an unknown number."""
    counts: list[int | None] = []
    for han, other in re.findall(f"([{_HAN}])|([^{_HAN}]+)", unicodedata.normalize("NFKC", text)):
        counts += [1] if han else [_syllables(units) if units else None for _, units in pronounce(other, lexicon)]
    return counts
