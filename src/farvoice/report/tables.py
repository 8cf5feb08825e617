"""Tables, and the forms that they are saved in. A user's ids stay text in each of them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from farvoice.scoring.metrics import Estimate

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}
_LATEX |= {mark: "\\" + mark for mark in "&%$#_{}"} | {"[": "{[}", "]": "{]}"}


def estimate_fields(estimate: Estimate) -> list[str]:
    """Value, low, high and n. A value without an interval is given as both bounds."""
    bounds = np.nan_to_num(estimate.interval, nan=estimate.value)
    return [*(f"{value + 0.0:.4f}" for value in (estimate.value, *bounds)), str(estimate.n)]


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"[+-]?[\d.]+", cell) else cell


def delimited(rows: Iterable[Sequence[str]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~$]|(?<!\w)_|_(?!\w))", r"\\\1", text)


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # columns of names before the numbers
    note: str = ""

    def csv(self) -> str:
        return delimited([self.header, *self.rows], ",")

    def latex(self) -> str:
        lines = [
            " & ".join(c.translate(str.maketrans(_LATEX)) for c in row) + r" \\" for row in (self.header, *self.rows)
        ]
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        body = [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            lines[0],
            r"\hline",
            *lines[1:],
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(body) + "\n"

    def markdown(self) -> str:
        rule = ["---"] * self.labels + ["--:"] * (len(self.header) - self.labels)
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        blocks = [f"### {markdown_text(self.title)}", "\n".join(lines), markdown_text(self.note)]
        return "\n\n".join(filter(None, blocks))

    def plain(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        line = "  ".join(f"{{:{'<' if n < self.labels else '>'}{width}}}" for n, width in enumerate(widths))
        lines = (line.format(*row) for row in (self.header, *self.rows))
        return "\n".join(filter(None, [self.title, *lines, self.note]))
