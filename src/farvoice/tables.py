"""Tables with a header, as people type them and spreadsheets save them."""

import contextlib
import csv
import difflib
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError, naming
from farvoice.files import parse_number, read_text

_FILE = "path file filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath recording"
# Other headings for a column, without their spaces and underscores. Of several in one table, the earliest here is used.
_SYNONYMS = {
    "path": _FILE,
    "file": _FILE,
    "speaker": "speakerid speakername spk spkid talker person clientid",
    "text": "transcript transcription sentence",
    "channel": "side",
    "start": "starttime begin",
    "end": "endtime stop",
    "model": "modelid enroll enrol enrollid enrolid enrollment enrolment enrollmentid enrolmentid enrollfile "
    "speaker speakerid spk spkid utt1 file1 path1",
    "test": "testid testfile testutt segment segmentid evaluationfileid utt uttid utterance utteranceid probe "
    "utt2 file2 path2",
    "label": "labels targettype target istarget key truth",
    "score": "llr",
}
_NOT_MISSPELT = ("channels", "duration")  # how headings begin that only describe the files
_MOST_TITLE_LINES = 50


def find_file(base: Path, name: str) -> Path:
    """A table from another system may have backslashes for slashes, or spell accents in the other Unicode form."""
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    paths = [(base / text).absolute() for spelling in spellings for text in (spelling, spelling.replace("\\", "/"))]
    return next((path for path in paths if path.is_file()), paths[0])


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]  # without the empty ones

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def number(self, column: str) -> float | None:
        with naming(column):
            return parse_number(self.cells[column]) if column in self.cells else None

    def numbers(self, *columns: str) -> tuple[float, ...] | None:
        """All of the columns, or none."""
        values = [value for column in columns if (value := self.number(column)) is not None]
        if 0 < len(values) < len(columns):
            raise FarvoiceError(f"give all of {', '.join(columns)}, or none")
        return tuple(values) or None

    def seconds(self, column: str) -> float | None:
        """Written as 83.5, as 1:23.5 or as 0:01:23.5."""
        if clock := re.fullmatch(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", self.cells.get(column, "")):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
        return self.number(column)

    def file(self, column: str) -> Path:
        """Relative to the table."""
        return find_file(self.path.parent, self.cells[column])


def _names(headings: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each heading in lower case without its unit, or the known column that it is a synonym of."""
    bare = (re.sub(r"[(\[][sm][)\]]", "", heading.lower()).strip(" \t#*:\N{NO-BREAK SPACE}") for heading in headings)
    names = [re.sub(r"[\s-]+", "_", name) for name in bare]
    joined = [name.replace("_", "") for name in names]
    for column in known:
        synonyms = [word for word in _SYNONYMS.get(column, "").split() if word in joined and word not in known]
        if synonyms and column not in names:
            names[joined.index(synonyms[0])] = column
    return names


def _quoted_row(lines: Sequence[str], first: int, separator: str, width: int) -> tuple[list[str], int]:
    """The cells of a row that has quotation marks, and its number of lines.

    A quoted cell may go on over several lines, but a mark that was left open must not swallow the rows below it.
    """

    def parse(strict: bool) -> tuple[list[str], int]:
        rest = (lines[at] + "\n" for at in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)
        return next(reader), reader.line_num

    with contextlib.suppress(csv.Error):
        cells, count = parse(strict=False)
        if count == 1:
            return cells, count
        later_lines = (line for cell in parse(strict=True)[0] for line in cell.split("\n")[1:])
        if all(line.count(separator) < (1 if separator == "\t" else width - 1) for line in later_lines):
            return cells, count
    if separator == "\t":  # programs that write tabs seldom quote, so the mark is part of the text
        return lines[first].split(separator), 1
    raise FarvoiceError('a quotation mark opens a cell and is not closed; inside a quoted cell, write it as ""')


def _cells(lines: Sequence[str], first: int, separator: str, width: int) -> tuple[list[str], int]:
    line, count = lines[first], 1
    if separator == " ":
        try:
            return shlex.split(line) if line.count('"') > 1 else line.split(), count
        except ValueError as error:
            raise FarvoiceError(str(error)) from None
    cells, count = _quoted_row(lines, first, separator, width) if '"' in line else (line.split(separator), count)
    return [cell.strip() for cell in cells], count


def _find_header(lines: Sequence[str], required: Sequence[str], known: Sequence[str]) -> tuple[str, int] | None:
    """The separator with which the header can be read, and the index of its line. Titles may stand above it."""
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in "\t,;| ":
            with contextlib.suppress(FarvoiceError):
                names = set(_names(_cells([line.replace("'", "")], 0, separator, 0)[0], known))
                if names.issuperset(required) and len(names) > 1:
                    return separator, index
    return None


def has_header(text: str, required: Sequence[str]) -> bool:
    return _find_header(text[: 1 << 16].split("\n"), required, required) is not None


class Table:
    """The `names` of a table's columns. Iterating gives each row's line number and its cells, one for each name."""

    def __init__(self, path: Path, text: str, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        self._path, self._lines, known = path, text.split("\n"), [*required, *optional]
        if (header := _find_header(self._lines, required, known)) is None:
            raise FarvoiceError(f"{path}: found no header row with the columns {', '.join(required)}")
        self._separator, self._header_index = header
        place = f"{path}:{self._header_index + 1}"
        with naming(place):
            self._headings = _cells(self._lines, self._header_index, self._separator, 0)[0]
        self.names = names = _names(self._headings, known)
        if missing := [column for column in required if column not in names]:
            raise FarvoiceError(f"{place}: has no column '{missing[0]}'")
        self._required = [names.index(column) for column in required]
        absent, unused = [column for column in optional if column not in names], []
        for name in filter(None, names):
            if names.count(name) > 1:
                raise FarvoiceError(f"{place}: the column '{name}' appears twice")
            if name not in known:
                close = [c for c in absent if name.startswith(c)] or difflib.get_close_matches(name, absent, 1, 0.75)
                if close and not name.startswith(_NOT_MISSPELT):
                    raise FarvoiceError(f"{place}: unknown column '{name}'; did you mean '{close[0]}'?")
                unused.append(f"'{name}'")
        if unused:
            columns = f"columns {', '.join(unused)} are" if unused[1:] else f"column {unused[0]} is"
            print(f"{path}: the {columns} not used", file=sys.stderr)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        lines, separator, width, index, found = self._lines, self._separator, len(self.names), self._header_index + 1, 0
        while index < len(lines):
            line = index + 1
            try:
                cells, count = _cells(lines, index, separator, width)
            except FarvoiceError as error:
                raise FarvoiceError(f"{self._path}:{line}: {error}") from None
            index += count
            if not any(cells) or cells == self._headings or (cells[0][:1] == "#" and cells[0].split()[0] == "#"):
                continue
            if len(cells) != width or not all(cells):
                cells = self._fitted(cells, f"{self._path}:{line}")
            found += 1
            yield line, cells
        if not found:
            raise FarvoiceError(f"{self._path}: has no rows under its header")

    def _fitted(self, cells: list[str], place: str) -> list[str]:
        width = len(self.names)
        if any(cells[width:]) or (self._separator == " " and len(cells) < width):
            raise FarvoiceError(f"{place}: {len(cells)} values under {width} column names")
        cells = (cells + [""] * width)[:width]
        if missing := [self.names[at] for at in self._required if not cells[at]]:
            raise FarvoiceError(f"{place}: no value for '{missing[0]}'")
        return cells


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header. Every row has the `required` columns."""
    table = Table(path, read_text(path), required, optional)
    return [
        Row(path, line, {name: cell for name, cell in zip(table.names, cells, strict=True) if cell})
        for line, cells in table
    ]


def refuse_repeats(rows: Sequence[Row], column: str) -> None:
    seen: dict[str, int] = {}
    for row in rows:
        if (first := seen.setdefault(row.cells[column], row.line)) != row.line:
            raise FarvoiceError(f"{row.place}: the {column} '{row.cells[column]}' is already on line {first}")
