"""The report as a whole: what goes in which section, as Markdown and as one HTML file."""

import base64
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from farvoice.report.figures import Plot
from farvoice.report.headline import Headline
from farvoice.report.tables import Table, markdown_text
from farvoice.report.templates import render

_METHOD = (
    "Figures in brackets, and the lines on bars, are 95% intervals from a bootstrap over test speakers. A "
    "difference is called real when the interval of the paired difference excludes zero."
)
_TOY = (
    "Toy corpus: synthetic voices. These figures show that the recipe runs, and say nothing about real speech. "
    "On these voices, the default thresholds of several systems accept nobody."
)


@dataclass(frozen=True)
class Section:
    title: str
    items: list[Table | Plot]
    folded: bool = False


def section(title: str, items: Iterable[Table | Plot | None], folded: bool = False) -> Section:
    return Section(title, [item for item in items if item], folded)


@dataclass(frozen=True)
class Page:
    headlines: list[Headline]
    comparisons: dict[str, list[Plot]]  # by test set: the pictures beside its headline
    sections: list[Section]
    toy: bool

    @property
    def warning(self) -> str:
        return _TOY if self.toy else ""

    def tables(self) -> list[Table]:
        return [item for part in self.sections for item in part.items if isinstance(item, Table)]

    def plots(self) -> list[Plot]:
        in_sections = [item for part in self.sections for item in part.items if isinstance(item, Plot)]
        return [*itertools.chain(*self.comparisons.values()), *in_sections]

    def markdown(self) -> str:
        """Without the folded sections, so that the same results give the same text."""
        summary = [markdown_text(text) for headline in self.headlines for text in headline.paragraphs]
        blocks = ["# Results", self.warning and f"**{self.warning}**", *summary, _METHOD]
        for part in self.sections:
            tables = [item.markdown() for item in part.items if isinstance(item, Table)]
            if tables and not part.folded:
                blocks += [f"## {markdown_text(part.title)}", *tables]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def html(self, figures: Path) -> str:
        images = {p.name: base64.b64encode((figures / f"{p.name}.png").read_bytes()).decode() for p in self.plots()}
        sections = [part for part in self.sections if part.items]
        return render("page.html", page=self, sections=sections, images=images, method=_METHOD)
