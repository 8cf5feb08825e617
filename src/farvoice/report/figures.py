"""Drawing. A plot is described by plain data, so that jobs can draw several at once."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from farvoice.files import replacing

Series = dict[str, np.ndarray]
_STYLE = {
    "text.parse_math": False,  # ids may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "legend.frameon": False,
}
_PANEL = 3.0, 2.5  # inches


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    title: str
    kind: str  # "bars" or a key of _KINDS, whose function says what the series hold
    panels: dict[str, Series]
    axes: tuple[str, str] = ("", "")
    labels: list[str] = field(default_factory=list)  # of the areas on a map, or of the systems beside bars


def _lines(axes: Any, series: Series, plot: Plot) -> None:
    """Each series is (2, points): x and y. A label has the same colour in every panel."""
    labels = list(dict.fromkeys(label for panel in plot.panels.values() for label in panel))
    for label, (x, y) in series.items():
        number = labels.index(label)
        style = {"marker": "o" if plot.kind == "lines" else None, "linestyle": ("-", "--", ":")[number // 10 % 3]}
        axes.plot(x, y, label=label, color=f"C{number % 10}", markersize=3, linewidth=1.2, **style)
    axes.grid()
    if plot.kind == "lines":  # of errors
        top = max(1.0, axes.get_ylim()[1])
        axes.set_ylim(-0.02 * top, top)


def _bars(axes: Any, series: Series, plot: Plot) -> None:
    """Each series is (3, labels): the values, and the low and high ends of their intervals. NaN draws nothing."""
    thickness = 0.8 / len(series)
    for number, (label, (values, low, high)) in enumerate(series.items()):
        places = np.arange(len(values)) - 0.4 + (number + 0.5) * thickness
        axes.barh(places, values, thickness, label=label, color=f"C{number}", alpha=0.75)
        axes.hlines(places, low, high, "0.15", linewidth=0.8)
        for place, value, end in zip(places, values, np.fmax(values, high), strict=True):
            if not np.isnan(value):
                axes.text(end, place, f" {value:.1f}", va="center_baseline", fontsize=7.5)
    axes.set_yticks(range(len(plot.labels)), plot.labels)
    axes.set(xlim=(0, max(1.0, 1.1 * axes.get_xlim()[1])), ylim=(len(plot.labels) - 0.5, -0.5), axisbelow=True)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _det(axes: Any, series: Series, plot: Plot) -> None:
    """Each series is (2, points): miss and false-accept rates."""
    probit, ticks = np.vectorize(NormalDist().inv_cdf), np.array([0.1, 1, 5, 20, 50])
    _lines(axes, {label: probit(rates[::-1].clip(1e-6, 1 - 1e-6)) for label, rates in series.items()}, plot)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(probit(ticks / 100), [f"{tick:g}" for tick in ticks])
    limits = probit([0.0005, 0.7])
    axes.set(xlim=limits, ylim=limits)


def _histogram(axes: Any, series: Series, plot: Plot) -> None:
    """Each series is (2, bins): centres and densities."""
    for label, (centres, density) in series.items():
        axes.fill_between(centres, density, step="mid", alpha=0.55, linewidth=0, label=label)
    axes.set_yticks([])


def _response(axes: Any, series: Series, plot: Plot) -> None:
    """Each series is (2, points): seconds and dB. The first is drawn faintly."""
    for number, (label, (seconds, level)) in enumerate(series.items()):
        axes.plot(seconds, level, label=label, color="C0" if number else "0.7", linewidth=1.5 if number else 0.6)
    axes.set_ylim(-70, 3)


def _floor_plan(axes: Any, series: Series, plot: Plot) -> None:
    """`areas` is (3, areas): x, y and the error; `microphones` is (2, microphones). Colours match across panels."""
    x, y, error = series["areas"]
    top = max(1.0, *(panel["areas"][2].max() for panel in plot.panels.values()))
    axes.scatter(x, y, 400, error, marker="s", cmap="YlOrRd", vmin=0, vmax=1.5 * top, edgecolors="0.6")
    for label, *place, value in zip(plot.labels, x, y, error, strict=True):
        axes.text(*place, f"{label}\n{value:.1f}", ha="center", va="center", fontsize=6.5)
    axes.plot(*series["microphones"], "k^", markersize=4, label="microphones")
    axes.margins(0.14)
    axes.set_aspect("equal", "datalim")


def _confusion(axes: Any, series: Series, plot: Plot) -> None:
    """`counts` is (true, estimated)."""
    counts = series["counts"]
    axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        if count and len(counts) <= 20:
            colour = "white" if count > counts.max() / 2 else "black"
            axes.text(column, row, f"{count:.0f}", ha="center", va="center", fontsize=5.5, color=colour)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(range(len(counts)), plot.labels, fontsize=7)


_KINDS: dict[str, Callable[[Any, Series, Plot], None]] = {
    "lines": _lines,
    "det": _det,
    "histogram": _histogram,
    "response": _response,
    "floor plan": _floor_plan,
    "confusion": _confusion,
}


def _bar_chart(plot: Plot) -> Any:
    """Narrow enough to be read on a phone, and as tall as its systems need."""
    from matplotlib.figure import Figure

    (series,) = plot.panels.values()
    figure: Any = Figure((4.6, 0.9 + len(plot.labels) * (0.08 + 0.125 * len(series))), layout="constrained")
    axes = figure.add_subplot(xlabel=plot.axes[0])
    _bars(axes, series, plot)
    figure.legend(loc="outside upper center", ncols=2, fontsize=8)
    return figure


def draw(plot: Plot) -> Any:
    """A matplotlib figure. Margins are fixed, because automatic layout takes longer than the drawing."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
    if plot.kind == "bars":
        return _bar_chart(plot)
    columns = 2 if len(plot.panels) == 4 else min(3, len(plot.panels))
    rows = math.ceil(len(plot.panels) / columns)
    width, height = _PANEL[0] * columns + 2.4, (_PANEL[1] + 0.5) * rows + 0.3
    figure: Any = Figure((width, height))
    legend: dict[str, Any] = {}
    figure.subplots_adjust(0.65 / width, 0.5 / height, 1 - 2.05 / width, 1 - 0.3 / height, 0.22, 0.32)
    x_label, y_label = ("false accepts, %", "misses, %") if plot.kind == "det" else plot.axes
    for number, (title, series) in enumerate(plot.panels.items()):
        axes = figure.add_subplot(rows, columns, number + 1)
        _KINDS[plot.kind](axes, series, plot)
        axes.set_title(title, y=1)
        lowest, leftmost = number >= len(plot.panels) - columns, number % columns == 0
        axes.set(xlabel=x_label if lowest else "", ylabel=y_label if leftmost else "")
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if legend:
        figure.legend(
            legend.values(), legend, loc="upper left", bbox_to_anchor=(1 - 2.02 / width, 1 - 0.2 / height), fontsize=8
        )
    return figure


def save(plot: Plot, directory: Path) -> None:
    """As PNG and PDF, with no date inside, so that the same results give the same bytes."""
    figure = draw(plot)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's tables still show such names in full
        for kind, settings in (("png", {"dpi": 130}), ("pdf", {"metadata": {"CreationDate": None}})):
            with replacing(directory / f"{plot.name}.{kind}") as file:
                figure.savefig(file, format=kind, **settings)
