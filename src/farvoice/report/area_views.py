"""What the report shows of a room with areas."""

import numpy as np

from farvoice.acoustics.layout import Layout, condition_name
from farvoice.report.figures import Plot
from farvoice.report.results import Results, number
from farvoice.report.tables import Table
from farvoice.scoring.alpha import ALPHAS, AlphaSweep

_METHODS = ("none", "cmn", "picmn", "pdcmn")
_LOCATED, _FITTED = "combined-pdcmn-located", "combined-pdcmn-alpha"


def _by_area(results: Results, test: str, layout: Layout, systems: list[str]) -> dict[str, list[str]]:
    conditions = [*map(condition_name, layout.areas), "mean"]
    return {c: [number(results.get(system, test, c, "id_error"), "id_error") for system in systems] for c in conditions}


def _floor_plans(results: Results, test: str, layout: Layout) -> Plot | None:
    ranked = [system for system, _ in results.ranking(test, "mean", "id_error")]
    shown = [system for system in ("gmm-none", "combined-pdcmn") if system in ranked] + ranked[:1]
    if layout.places is None or not shown or condition_name(layout.areas[0]) not in results.conditions(test):
        return None
    panels = {}
    for system in shown:
        errors = (results.get(system, test, condition_name(area), "id_error") for area in layout.areas)
        values = [error.value if error else np.nan for error in errors]
        mics = np.zeros((2, 0)) if layout.mics is None else layout.mics[:, :2].T
        panels[system] = {"areas": np.array([*layout.places[:, :2].T, values]), "microphones": mics}
    title = f"Identification error in each area, %: {test}"
    return Plot(f"{test}.floor", title, "floor plan", panels, ("x, m", "y, m"), layout.areas)


def _confusion_map(results: Results, test: str, layout: Layout) -> Plot | None:
    panels: dict[str, dict[str, np.ndarray]] = {}
    for (system, cell_test, condition), cell in results.cells.items():
        if (system, cell_test) == (_LOCATED, test) and cell.areas:
            title = cell.about.mean.replace("mean", "calibrated points") or condition
            counts = panels.setdefault(title, {"counts": np.zeros((len(layout.areas),) * 2)})["counts"]
            for true, estimated, count in cell.areas:
                counts[layout.areas.index(true), layout.areas.index(estimated)] += count
    if not panels:
        return None
    axes = "estimated area", "true area"
    return Plot(f"{test}.located", f"Localisation, decisions: {test}", "confusion", panels, axes, layout.areas)


def area_views(
    results: Results, test: str, layout: Layout, sweeps: list[AlphaSweep], fitted: dict[str, float]
) -> list[Table | Plot | None]:
    """Paper 1's table 2, table 3 and figure 3, a floor plan, and where the talkers were located."""
    views: list[Table | Plot | None] = [_floor_plans(results, test, layout), _confusion_map(results, test, layout)]
    systems = [f"{model}-{method}" for model in ("gmm", "hmm", "combined") for method in _METHODS]
    if results.get(systems[0], test, "mean", "id_error"):
        rows = [[name, *row] for name, row in _by_area(results, test, layout, systems).items()]
        views.append(
            Table(f"{test}.areas", f"Paper 1's table 2, identification error, %: {test}", ["area", *systems], rows)
        )
    if fitted and results.get(_FITTED, test, "mean", "id_error"):
        alphas = [f"{fitted[area]:.1f}" if area in fitted else "" for area in [*layout.areas, ""]]
        errors = _by_area(results, test, layout, [_FITTED, "combined-pdcmn"]).items()
        rows = [[name, alpha, *row] for (name, row), alpha in zip(errors, alphas, strict=True)]
        title = f"Paper 1's table 3, with alpha fitted on held-out enrolment speech: {test}"
        views.append(Table(f"{test}.alphas", title, ["area", "alpha", "error, %", "with one alpha"], rows))
    for sweep in sweeps:
        if sweep.test == test and sweep.errors:
            curve = np.array([ALPHAS, np.mean([errors[0] for errors in sweep.errors.values()], 0)])
            axes = "alpha: 0 is the GMMs alone, 1 the HMMs", "identification error, %"
            panels = {"mean of the areas": {"PDCMN": curve}}
            views.append(Plot(f"{test}.alpha", f"Paper 1's figure 3: {test}", "lines", panels, axes))
    return views
