"""Tables with a header, as people type them and spreadsheets save them."""

import csv
import difflib
import io
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError, naming
from farvoice.files import parse_number, read_text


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

    def file(self, column: str) -> Path:
        """Relative to the table."""
        return (self.path.parent / self.cells[column]).absolute()


def _name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", re.sub(r"[(\[][sm][)\]]", "", heading.lower()).strip(" \t#*:\N{NO-BREAK SPACE}"))


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        for number, line in enumerate(text.split("\n"), 1):
            yield number, shlex.split(line) if line.count('"') > 1 else line.split()
    else:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(text: str, required: Sequence[str]) -> tuple[str, int]:
    """The separator and the line with which the header can be read. Titles may stand above it."""
    for number, line in enumerate(text.split("\n", 50)[:50], 1):
        for separator in "\t,;| ":
            names = {_name(cell) for _, cells in _rows(line.replace("'", ""), separator) for cell in cells}
            if names.issuperset(required) and len(names) > 1:
                return separator, number
    raise FarvoiceError(f"found no header row with the columns {', '.join(required)}")


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header. Every row has the `required` columns."""
    text = read_text(path)
    try:
        with naming(path):
            separator, start = _find_header(text, required)
        lines = [(start - 1 + line, cells) for line, cells in _rows(text.split("\n", start - 1)[-1], separator)]
    except (csv.Error, ValueError) as error:
        raise FarvoiceError(f"{path}: {error}") from None
    names = [_name(cell) for cell in lines[0][1]]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise FarvoiceError(f"{path}:{start}: the column '{name}' appears twice")
        if name not in (*required, *optional):
            absent = [column for column in optional if column not in names]
            if close := [c for c in absent if name.startswith(c)] or difflib.get_close_matches(name, absent, 1, 0.75):
                raise FarvoiceError(f"{path}:{start}: unknown column '{name}'; did you mean '{close[0]}'?")
            print(f"{path}: the column '{name}' is not used", file=sys.stderr)
    rows = []
    for line, cells in lines[1:]:
        if not any(cells) or cells == lines[0][1] or re.match(r"#(\s|$)", cells[0]):
            continue
        if any(cells[len(names) :]) or (separator == " " and len(cells) < len(names)):
            raise FarvoiceError(f"{path}:{line}: {len(cells)} values under {len(names)} column names")
        row = Row(path, line, {name: cell for name, cell in zip(names, cells, strict=False) if cell})
        if missing := [column for column in required if column not in row.cells]:
            raise FarvoiceError(f"{row.place}: no value for '{missing[0]}'")
        rows.append(row)
    if not rows:
        raise FarvoiceError(f"{path}: has no rows under its header")
    return rows


def refuse_repeats(rows: Sequence[Row], column: str) -> None:
    seen: dict[str, int] = {}
    for row in rows:
        if (first := seen.setdefault(row.cells[column], row.line)) != row.line:
            raise FarvoiceError(f"{row.place}: the {column} '{row.cells[column]}' is already on line {first}")
