"""Each paper's published results, beside this run's. The corpora differ, so compare the pattern, not the level."""

from collections import defaultdict

import numpy as np

from farvoice.report.figures import Plot
from farvoice.report.results import STUDY, Results, number
from farvoice.report.tables import Table

# Paper 1, table 2, the mean of 12 areas: identification error in percent.
_AREAS = {"gmm": (7.94, 13.01, 4.10, 2.86), "hmm": (4.64, 16.15, 3.53, 3.09), "combined": (2.07, 7.83, 0.97, 0.69)}
_AREAS_BY_SYSTEM = {
    f"{model}-{method}": error
    for model, errors in _AREAS.items()
    for method, error in zip(("none", "cmn", "picmn", "pdcmn"), errors, strict=True)
} | {"combined-pdcmn-alpha": 0.61}
# Paper 2, tables 1 and 2: accuracy in percent.
_ROOM_COLUMNS = [f"paper: {c}, {room}" for c in ("TIMIT", "NIST 2002") for room in ("office", "lounge", "conference")]
_ROOMS = {
    "baseline": (74, 74, 62, 24, 22, 19),
    "multi-room": (93, 81, 86, 40, 40, 32),
    "room-ubm": (78, 78, 80, 54, 44, 35),
}
# Paper 3: EER in percent; and its table 1, the best Gaussians and topology for each number of states.
_HYBRID = {"hybrid-raw": 5.57, "hybrid": 1.15}
_STUDY = {10: ("4", "R2", "1.17"), 15: ("2", "R2", "1.15"), 20: ("2", "R3", "1.16"), 30: ("2", "R3", "1.22")}


def _beside(
    results: Results, systems: list[str], metric: str, conditions: dict[str, list[str]]
) -> tuple[list[str], dict[str, list[str]]]:
    """Our columns' headings, and the rows of those of `systems` that ran."""
    places = [(test, condition) for test in results.tests for condition in conditions[test]]
    places = [place for place in places if any(results.get(system, *place, metric) for system in systems)]
    rows = {system: [number(results.get(system, *place, metric), metric) for place in places] for system in systems}
    return [" ".join(place) for place in places], {system: row for system, row in rows.items() if any(row)}


def paper_tables(results: Results) -> list[Table]:
    tables, tests = [], results.tests
    ours, rows = _beside(
        results, list(_AREAS_BY_SYSTEM), "id_error", {test: [results.main_condition(test)] for test in tests}
    )
    if rows:
        body = [[system, f"{_AREAS_BY_SYSTEM[system]:.2f}", *row] for system, row in rows.items()]
        note = "The paper chose each area's alpha on its test speech; here it is fitted on held-out enrolment speech."
        title = "Paper 1, position-dependent CMN: identification error, %"
        tables.append(Table("paper1", title, ["system", "paper", *ours], body, note=note))
    rooms = {
        t: [c for c in results.members(t, results.main_condition(t)) if ("baseline", t, c) in results.cells]
        for t in tests
    }
    ours, rows = _beside(results, list(_ROOMS), "accuracy", rooms)
    if rows:
        body = [[system, *row, *map(str, _ROOMS[system])] for system, row in rows.items()]
        title = "Paper 2, multi-room GMM-UBM: identification accuracy, %"
        tables.append(Table("paper2", title, ["system", *ours, *_ROOM_COLUMNS], body))
    ours, rows = _beside(results, list(_HYBRID), "eer", {test: ["asis"] for test in tests})
    if rows:
        body = [[system, f"{_HYBRID[system]:.2f}", *row] for system, row in rows.items()]
        tables.append(
            Table("paper3", "Paper 3, background HMMs: equal error rate, %", ["system", "paper", *ours], body)
        )
    return tables


def topology_study(results: Results, test: str) -> list[Table | Plot]:
    """Paper 3's table 1 and figure 2."""
    found: dict[int, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for system, cell_test, condition in results.cells:
        match, eer = STUDY.fullmatch(system), results.get(system, cell_test, condition, "eer")
        if match and not match[4] and eer and (cell_test, condition) == (test, "asis"):
            found[int(match[1])][match[2]][int(match[3])] = eer.value
    if not found:
        return []
    rows, panels = [], {}
    for states, topologies in sorted(found.items()):
        _, gaussians, topology = min((eer, g, t) for t, curve in topologies.items() for g, eer in curve.items())
        system = f"study-{states}-{topology}-{gaussians}"
        best, raw = results.get(system, test, "asis", "eer"), results.get(f"{system}-raw", test, "asis", "eer")
        ours = [str(gaussians), topology, number(best, "eer", True), number(raw, "eer")]
        rows.append([str(states), *ours, *_STUDY.get(states, ("", "", ""))])
        panels[f"{states} states"] = {t: np.array(sorted(curve.items())).T for t, curve in topologies.items()}
    header = ["states", "Gaussians", "topology", "EER, %", "raw EER, %", "paper: Gaussians", "topology", "EER, %"]
    note = "Each row is the best of many variants on these trials, as in the paper, so it is optimistic."
    return [
        Table(f"{test}.study", f"The best background HMM of each size: {test}", header, rows, note=note),
        Plot(
            f"{test}.study",
            f"EER against the background HMM's form: {test}",
            "lines",
            panels,
            ("Gaussians a state", "EER, %"),
        ),
    ]
