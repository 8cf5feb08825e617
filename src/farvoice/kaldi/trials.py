"""Trial lists and score files."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import read_text
from farvoice.kaldi.ids import match_ids, without_extension
from farvoice.names import canonical
from farvoice.tables import Table, has_header

_LABELS = {"target": 1, "tgt": 1, "true": 1, "1": 1, "nontarget": 0, "non-target": 0, "imp": 0, "false": 0, "0": 0}
_LABELS |= {"impostor": 0, "imposter": 0, "nontgt": 0, "yes": 1, "no": 0}
# Columns of words, and their line numbers. A whole list, with millions of words, would overflow the cache.
Block = tuple[list[list[str]], np.ndarray]
_BLOCK, _BLOCK_ROWS = 1 << 15, 1 << 9  # characters of a plain list, and rows of a table
_HEADING = re.compile(r"(model|enrol|speaker|spk|test|utt|segment|label|score|llr|key|target)[a-z_-]*", re.IGNORECASE)


@dataclass(frozen=True)
class Pairs:
    """One value for each of some (model, test) pairs."""

    models: list[str]
    tests: list[str]
    model_index: np.ndarray
    test_index: np.ndarray
    values: np.ndarray  # scores; or 1 for a target, 0 for an impostor and -1 for no label
    lines: np.ndarray

    def keys(self, models: list[str], tests: list[str]) -> np.ndarray:
        """Each pair's flat index in a tests x models matrix, or -1 where an id is in neither list."""
        rows, columns = _find(self.tests, tests)[self.test_index], _find(self.models, models)[self.model_index]
        return np.where((rows < 0) | (columns < 0), -1, rows * len(models) + columns)

    def with_ids(self, models: Iterable[str], speaker_of: Mapping[str, str]) -> "Pairs":
        """The same pairs, in which each path or file name is replaced by the model or the test that it means."""
        meant_models = match_ids(self.models, {model: model for model in models})
        meant_tests = match_ids(self.tests, speaker_of)
        return replace(
            self,
            models=[meant_models.get(name, name) for name in self.models],
            tests=[meant_tests.get(name, name) for name in self.tests],
        )

    def name(self, pair: int) -> str:
        return f"{self.models[self.model_index[pair]]} {self.tests[self.test_index[pair]]}"


def _find(names: list[str], among: list[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names], np.int64)


def _named_blocks(table: Table, last: str) -> Iterator[Block]:
    """The model, the test and, if the table has it, the column `last`. NIST's side b of a call is the test `ID-b`."""
    places = [table.names.index(name) for name in ("model", "test", last) if name in table.names]
    rows = iter(table)
    while block := list(itertools.islice(rows, _BLOCK_ROWS)):
        columns = [[cells[at] for _, cells in block] for at in places]
        if "channel" in table.names:
            at = table.names.index("channel")
            for number, (_, cells) in enumerate(block):
                if cells[at] in ("b", "B"):
                    columns[1][number] = f"{without_extension(columns[1][number])}-b"
        yield columns, np.array([line for line, _ in block])


def _plain_blocks(path: Path, text: str, widths: tuple[int, ...]) -> Iterator[Block]:
    first = re.match(r"\s*(.*)", text)[1]  # type: ignore[index]
    if len(first.split()) == 1 or re.match(r"\S+[,;] ", first):
        separator = ";" if ";" in first else ","
        first, text = (part.replace(separator, " ").replace('"', "") for part in (first, text))
    width = len(first.split()) if len(first.split()) in widths else widths[0]
    skip = width == 3 and all(_HEADING.fullmatch(word) and word.lower() not in _LABELS for word in first.split())
    start, line, found = 0, 1, 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        rows = list(map(str.split, text[start:end].split("\n")))
        counts = np.fromiter(map(len, rows), np.int64, len(rows))
        used = np.flatnonzero(counts)
        if len(wrong := used[counts[used] != width]):
            raise FarvoiceError(f"{path}:{line + wrong[0]}: expected {width} fields, found {counts[wrong[0]]}")
        if len(used) > skip:
            words = list(itertools.chain.from_iterable(rows))
            yield [words[width * skip + column :: width] for column in range(width)], line + used[int(skip) :]
            found += 1
        start, line, skip = end, line + len(rows) - 1, skip and not len(used)
    if not found:
        raise FarvoiceError(f"{path}: is empty")


class _Column:
    """Words, as indices into a list of the distinct ones."""

    def __init__(self) -> None:
        self.names: dict[str, int] = defaultdict(itertools.count().__next__)
        self._parts: list[np.ndarray] = []

    def extend(self, words: list[str]) -> None:
        self._parts.append(np.fromiter(map(self.names.__getitem__, words), np.int64, len(words)))

    def index(self) -> np.ndarray:
        return np.concatenate(self._parts)


def _pairs(path: Path, models: _Column, tests: _Column, values: np.ndarray, lines: np.ndarray) -> Pairs:
    speakers = _Column()  # in which two spellings of an accent are one name
    speakers.extend(list(map(canonical, models.names)))
    model_index = speakers.index()[models.index()]
    pairs = Pairs(list(speakers.names), list(tests.names), model_index, tests.index(), values, lines)
    keys = pairs.test_index * len(pairs.models) + pairs.model_index
    ordered = np.sort(keys)
    if len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        first, second = np.flatnonzero(keys == repeats[0])[:2]
        raise FarvoiceError(f"{path}:{lines[second]}: '{pairs.name(second)}' is already on line {lines[first]}")
    return pairs


def read_trials(path: Path) -> Pairs:
    """A table with the columns model, test and perhaps label, as NIST's are; or a plain list of such words.

    A plain list is `model test target|nontarget` (Kaldi), `model test tgt|imp` (SITW, VOiCES), `model test 1|0`
    (CN-Celeb), `1|0 model test` (VoxCeleb) or `model test`.
    """
    models, tests, labels, numbers, text = _Column(), _Column(), _Column(), [], read_text(path)
    if named := has_header(text, ["model", "test"]):
        blocks = _named_blocks(Table(path, text, ["model", "test"], ["label", "channel"]), "label")
    else:
        blocks = _plain_blocks(path, text, (3, 2))
    for columns, lines in blocks:
        numbers.append(lines)
        for column, words in zip((models, tests, labels), columns, strict=False):
            column.extend(words)
    lines = np.concatenate(numbers)
    if not labels.names:
        return _pairs(path, models, tests, np.full(len(lines), -1), lines)
    first, last = next(iter(models.names)), next(iter(labels.names))
    last_is_word = last.lower() in _LABELS and not last.isdigit()
    if not named and first in ("0", "1") and not last_is_word and not labels.names.keys() <= {"0", "1"}:
        labels, models, tests = models, tests, labels
    for name, number in labels.names.items():
        if name.lower() not in _LABELS:
            line = lines[labels.index() == number][0]
            raise FarvoiceError(f"{path}:{line}: '{name}' is not a label such as target, nontarget, 1 or 0")
    values = np.array([_LABELS[name.lower()] for name in labels.names])[labels.index()]
    return _pairs(path, models, tests, values, lines)


def _number(word: str) -> float:
    try:
        return float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _scores(path: Path, words: list[str], lines: np.ndarray) -> np.ndarray:
    try:
        scores = np.fromiter(map(float, words), float, len(words))
    except ValueError:
        scores = np.fromiter(map(_number, words), float, len(words))
    if not np.isfinite(scores).all():
        at = int(np.isfinite(scores).argmin())
        raise FarvoiceError(f"{path}:{lines[at]}: the score '{words[at]}' is not a finite number")
    return scores


def read_scores(path: Path) -> Pairs:
    """`model test score`, or `score model test` as VoxCeleb's tools write, or a table with those columns."""
    models, tests, scores, numbers, text = _Column(), _Column(), list[np.ndarray](), [], read_text(path)
    if named := has_header(text, required := ["model", "test", "score"]):
        blocks = _named_blocks(Table(path, text, required, ["channel"]), "score")
    else:
        blocks = _plain_blocks(path, text, (3,))
    for columns, lines in blocks:
        if not scores:
            first, _, last = (column[0] for column in columns)
            score_first = not named and np.isnan(_number(last)) and not np.isnan(_number(first)) and "." in first
        scores.append(_scores(path, columns.pop(0 if score_first else 2), lines))
        models.extend(columns[0])
        tests.extend(columns[1])
        numbers.append(lines)
    return _pairs(path, models, tests, np.concatenate(scores), np.concatenate(numbers))


def look_up(scores: Pairs, models: list[str], tests: list[str], wanted: np.ndarray) -> np.ndarray:
    """The scores at the flat indices `wanted` of a tests x models matrix; NaN where there is none."""
    keys = scores.keys(models, tests)
    order = np.argsort(keys)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, scores.values[found], np.nan)
