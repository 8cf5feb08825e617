"""Which plots the report has, and their data."""

import numpy as np

from farvoice.acoustics.decay import decay_curve, measure_rt60
from farvoice.acoustics.signals import Position
from farvoice.report.figures import Plot
from farvoice.report.results import FALSE_ACCEPTS, MISSES, Results

_MOST_BARS = 20  # systems in one picture


def comparison_plots(results: Results, test: str) -> list[Plot]:
    """Every system's errors in the main condition: without thresholds, and at the default ones."""
    condition, systems, plots = results.main_condition(test), results.best_first(test), []
    for name, title, measures in (
        ("systems", "Telling voices apart", {"id_error": "identification error", "eer": "equal error rate"}),
        ("thresholds", "Verifying at the default threshold", {MISSES: "misses", FALSE_ACCEPTS: "false accepts"}),
    ):
        shown = [system for system in systems if any(results.get(system, test, condition, m) for m in measures)]
        series = {}
        for metric, label in measures.items():
            estimates = [results.get(system, test, condition, metric) for system in shown[:_MOST_BARS]]
            if any(estimates):
                series[label] = np.array([(e.value, *e.interval) if e else [np.nan] * 3 for e in estimates]).T
        if series:
            title += f": the first {_MOST_BARS} of {len(shown)} systems" if len(shown) > _MOST_BARS else ""
            axes = f"errors, %, {results.where(test)}", ""
            plots.append(Plot(f"{test}.{name}", title, "bars", {"": series}, axes, shown[:_MOST_BARS]))
    return plots


def score_plots(results: Results, test: str) -> list[Plot]:
    """Every system's DET curve, and the scores of the one with the lowest EER: as given, and in the first few rooms."""
    main = results.main_condition(test)
    systems = [system for system, _ in results.ranking(test, main, "eer")]
    conditions = list(dict.fromkeys(["asis", *results.members(test, main)]))[:4]
    curves, histograms = {}, {}
    for condition in conditions:
        cells = {system: cell for system in systems if (cell := results.cells.get((system, test, condition)))}
        if drawn := {system: cell.det for system, cell in cells.items() if cell.det is not None}:
            curves[condition] = drawn
        if systems and systems[0] in cells and (counts := cells[systems[0]].histogram) is not None:
            histograms[condition] = {"impostors": counts[[0, 2]], "targets": counts[[0, 1]]}
    plots = (
        [Plot(f"{test}.det", f"DET curves (a system without errors has none): {test}", "det", curves)] if curves else []
    )
    if histograms:
        plots.append(
            Plot(f"{test}.scores", f"Scores of {systems[0]}: {test}", "histogram", histograms, ("score", "density"))
        )
    return plots


def response_plot(positions: dict[str, Position]) -> list[Plot]:
    panels = {}
    for name, position in list(positions.items())[:6]:
        response = position.response[:, 0]
        step = max(1, len(response) // 500)
        starts = np.arange(0, len(response), step)
        peaks = np.maximum.reduceat(np.abs(response), starts) / np.abs(response).max()
        levels = {"response": 20 * np.log10(np.maximum(peaks, 1e-6)), "decay curve": decay_curve(response)[starts]}
        title = f"{name}: RT60 {measure_rt60(response, position.rate):.2f} s"
        panels[title] = {label: np.array([starts / position.rate, level]) for label, level in levels.items()}
    title = "Test responses; RT60 is the broadband T30"
    return [Plot("responses", title, "response", panels, ("s", "dB"))] if panels else []
