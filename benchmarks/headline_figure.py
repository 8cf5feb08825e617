"""Draws the README's picture, docs/errors.png, from the accuracy table of `neural` in docs/results.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

table = (DOCS / "results.md").read_text("utf-8").partition("| Test | Plain network's identification error")[2]
rows = [line.strip("| ").split(" | ") for line in table.partition("\n\n")[0].splitlines()[2:]]
figure = Figure((8.5, 3.6), layout="constrained")
axes, places = figure.subplots(), np.arange(len(rows))
for column, (label, colour) in enumerate((("the network alone", "0.7"), ("farvoice", "C0")), 1):
    errors = [float(row[column]) for row in rows]
    axes.bar_label(
        axes.barh(places + 0.4 * column - 0.6, errors, 0.38, label=label, color=colour), fmt="%.1f", padding=3
    )
axes.set_yticks(places, [row[0] for row in rows])
axes.invert_yaxis()
axes.set_xlabel("identification error among 60 speakers, in measured rooms, %")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(DOCS / "errors.png", dpi=110)
