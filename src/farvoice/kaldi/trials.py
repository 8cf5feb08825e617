"""Trial lists and score files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import read_text

_LABELS = {"target": 1, "tgt": 1, "true": 1, "1": 1, "nontarget": 0, "non-target": 0, "imp": 0, "false": 0, "0": 0}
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


def _columns(path: Path, widths: tuple[int, ...]) -> tuple[list[list[str]], np.ndarray]:
    """The columns and the line numbers. One split of the whole text keeps millions of lines quick."""
    text = read_text(path)
    first = text.lstrip().partition("\n")[0]
    if len(first.split()) == 1 or re.match(r"\S+[,;] ", first):
        text = text.replace(";" if ";" in first else ",", " ").replace('"', "")
    counts = np.fromiter(map(len, map(str.split, text.split("\n"))), np.int64)
    lines, words = np.flatnonzero(counts) + 1, text.split()
    if not words:
        raise FarvoiceError(f"{path}: is empty")
    width = int(counts[lines[0] - 1])
    wrong = lines[counts[lines - 1] != width] if width in widths else lines
    if len(wrong):
        expected = width if width in widths else widths[0]
        raise FarvoiceError(f"{path}:{wrong[0]}: expected {expected} fields, found {counts[wrong[0] - 1]}")
    header = (
        width == 3 and len(lines) > 1 and all(_HEADING.fullmatch(w) and w.lower() not in _LABELS for w in words[:width])
    )
    return [words[width * header + column :: width] for column in range(width)], lines[int(header) :]


def _factorise(words: list[str]) -> tuple[list[str], np.ndarray]:
    places = {name: place for place, name in enumerate(dict.fromkeys(words))}
    return list(places), np.fromiter(map(places.__getitem__, words), np.int64, len(words))


def _pairs(path: Path, models: list[str], tests: list[str], values: np.ndarray, lines: np.ndarray) -> Pairs:
    (model_names, model_index), (test_names, test_index) = _factorise(models), _factorise(tests)
    pairs = Pairs(model_names, test_names, model_index, test_index, values, lines)
    keys = test_index * len(model_names) + model_index
    ordered = np.sort(keys)
    if len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        first, second = np.flatnonzero(keys == repeats[0])[:2]
        raise FarvoiceError(f"{path}:{lines[second]}: '{pairs.name(second)}' is already on line {lines[first]}")
    return pairs


def read_trials(path: Path) -> Pairs:
    """`model test target|nontarget` (Kaldi), `1|0 model test` (VoxCeleb), `model test tgt|imp` (VOiCES); or bare."""
    columns, lines = _columns(path, (3, 2))
    if len(columns) == 2:
        return _pairs(path, columns[0], columns[1], np.full(len(lines), -1), lines)
    last_is_word = columns[2][0].lower() in _LABELS and not columns[2][0].isdigit()
    if not last_is_word and columns[0][0] in ("0", "1") and not set(columns[2]) <= {"0", "1"}:
        columns = [*columns[1:], columns[0]]
    names, index = _factorise(columns[2])
    labels = np.array([_LABELS.get(name.lower(), -1) for name in names])[index]
    if (labels < 0).any():
        at = int(labels.argmin())
        raise FarvoiceError(f"{path}:{lines[at]}: '{columns[2][at]}' is not a label such as target, nontarget, 1 or 0")
    return _pairs(path, columns[0], columns[1], labels, lines)


def _number(word: str) -> float:
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return np.nan


def read_scores(path: Path) -> Pairs:
    """`model test score`, or `score model test` as VoxCeleb's tools write."""
    columns, lines = _columns(path, (3,))
    if np.isnan(_number(columns[2][0])) and not np.isnan(_number(columns[0][0])) and "." in columns[0][0]:
        columns = [*columns[1:], columns[0]]
    try:
        scores = np.fromiter(map(float, columns[2]), float, len(lines))
    except ValueError:
        scores = np.fromiter(map(_number, columns[2]), float, len(lines))
    if not np.isfinite(scores).all():
        at = int(np.isfinite(scores).argmin())
        raise FarvoiceError(f"{path}:{lines[at]}: the score '{columns[2][at]}' is not a finite number")
    return _pairs(path, columns[0], columns[1], scores, lines)


def look_up(scores: Pairs, models: list[str], tests: list[str], wanted: np.ndarray) -> np.ndarray:
    """The scores at the flat indices `wanted` of a tests x models matrix; NaN where there is none."""
    keys = scores.keys(models, tests)
    order = np.argsort(keys)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, scores.values[found], np.nan)
