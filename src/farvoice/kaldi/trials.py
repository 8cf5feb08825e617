"""Trial lists and score files."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import read_text

_LABELS = {"target": 1, "tgt": 1, "true": 1, "1": 1, "nontarget": 0, "non-target": 0, "imp": 0, "false": 0, "0": 0}
_BLOCK = 1 << 15  # characters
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

    def name(self, pair: int) -> str:
        return f"{self.models[self.model_index[pair]]} {self.tests[self.test_index[pair]]}"


def _find(names: list[str], among: list[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names], np.int64)


def _blocks(path: Path, widths: tuple[int, ...]) -> Iterator[tuple[list[list[str]], np.ndarray]]:
    """Columns of words, and their line numbers, a block at a time: millions of words would overflow the cache."""
    text = read_text(path)
    first = re.match(r"\s*(.*)", text)[1]  # type: ignore[index]
    if len(first.split()) == 1 or re.match(r"\S+[,;] ", first):
        separator = ";" if ";" in first else ","
        first, text = (own.replace(separator, " ").replace('"', "") for own in (first, text))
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
    pairs = Pairs(list(models.names), list(tests.names), models.index(), tests.index(), values, lines)
    keys = pairs.test_index * len(pairs.models) + pairs.model_index
    ordered = np.sort(keys)
    if len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        first, second = np.flatnonzero(keys == repeats[0])[:2]
        raise FarvoiceError(f"{path}:{lines[second]}: '{pairs.name(second)}' is already on line {lines[first]}")
    return pairs


def read_trials(path: Path) -> Pairs:
    """`model test target|nontarget` (Kaldi), `1|0 model test` (VoxCeleb), `model test tgt|imp` (VOiCES); or bare."""
    models, tests, labels, numbers = _Column(), _Column(), _Column(), []
    for columns, own in _blocks(path, (3, 2)):
        numbers.append(own)
        for column, words in zip((models, tests, labels), columns, strict=False):
            column.extend(words)
    lines = np.concatenate(numbers)
    if not labels.names:
        return _pairs(path, models, tests, np.full(len(lines), -1), lines)
    first, last = next(iter(models.names)), next(iter(labels.names))
    last_is_word = last.lower() in _LABELS and not last.isdigit()
    if first in ("0", "1") and not last_is_word and not labels.names.keys() <= {"0", "1"}:
        labels, models, tests = models, tests, labels
    for name, number in labels.names.items():
        if name.lower() not in _LABELS:
            line = lines[labels.index() == number][0]
            raise FarvoiceError(f"{path}:{line}: '{name}' is not a label such as target, nontarget, 1 or 0")
    values = np.array([_LABELS[name.lower()] for name in labels.names])[labels.index()]
    return _pairs(path, models, tests, values, lines)


def _number(word: str) -> float:
    try:
        return float(word.replace(",", "."))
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
    """`model test score`, or `score model test` as VoxCeleb's tools write."""
    models, tests, scores, numbers = _Column(), _Column(), list[np.ndarray](), []
    for columns, lines in _blocks(path, (3,)):
        if not scores:
            first, _, last = (column[0] for column in columns)
            score_first = np.isnan(_number(last)) and not np.isnan(_number(first)) and "." in first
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
