"""The measures of a run, arranged: its tables, which system is best, and whether the difference is real."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from farvoice.report.evaluation import Cell
from farvoice.report.tables import Table, delimited, estimate_fields
from farvoice.scoring.calibration import FALSE_ACCEPT
from farvoice.scoring.metrics import Estimate

TITLES = {
    "id_error": "Identification error, %",
    "accuracy": "Identification accuracy, %",
    "eer": "Equal error rate, %",
    "min_dcf": "Minimum detection cost",
    "cllr": "Cllr, bits",
    "area_accuracy": "Area accuracy, %",
    "preset_fa1": "False accepts at the threshold preset for 1%, %",
    "preset_miss1": "Misses at the threshold preset for 1%, %",
    "preset_fa0.1": "False accepts at the threshold preset for 0.1%, %",
    "open_unknown": "Open set: enrolled talkers called unknown, %",
    "open_miss": "Open set: enrolled talkers called unknown or misnamed, %",
    "open_false_alarm": "Open set: strangers given a name, %",
}
MISSES, FALSE_ACCEPTS = f"preset_miss{FALSE_ACCEPT:g}", f"preset_fa{FALSE_ACCEPT:g}"  # of verify, by default
_AT_DEFAULT_THRESHOLDS = {
    MISSES: "verify: misses",
    FALSE_ACCEPTS: "verify: false accepts",
    "open_unknown": "identify: enrolled called unknown",
    "open_false_alarm": "identify: strangers named",
}
STUDY = re.compile(r"study-(\d+)-(\w+)-(\d+)(-raw)?")  # states, topology, Gaussians; shown as curves, not as rows


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def number(estimate: Estimate | None, metric: str, interval: bool = False) -> str:
    if estimate is None:
        return ""
    digits = 3 if metric in ("min_dcf", "cllr") else 2
    value, low, high = (f"{x:.{digits}f}" for x in (estimate.value, *estimate.interval))
    return f"{value} ({low} to {high})" if interval and low != "nan" else value


@dataclass(frozen=True)
class Comparison:
    test: str
    condition: str
    metric: str
    better: str
    worse: str
    gap: Estimate  # the worse system's error less the better one's

    @property
    def real(self) -> bool:
        return self.gap.interval[0] > 0


class Results:
    def __init__(self, cells: list[Cell]) -> None:
        self.cells = {(c.about.system, c.about.test, c.about.condition): c for c in cells}
        self.tests = unique(cell.about.test for cell in cells)

    def get(self, system: str, test: str, condition: str, metric: str) -> Estimate | None:
        cell = self.cells.get((system, test, condition))
        return cell.measures.get(metric) if cell else None

    def systems(self, test: str) -> list[str]:
        return unique(
            s for (s, t, _), cell in self.cells.items() if t == test and cell.measures and not STUDY.fullmatch(s)
        )

    def conditions(self, test: str) -> list[str]:
        """Clean ones first, and each average after its members."""
        names = unique(condition for _, cell_test, condition in self.cells if cell_test == test)
        noise = unique(name.partition("-snr")[2] for name in names)
        return sorted(
            names, key=lambda name: (noise.index(name.partition("-snr")[2]), name.partition("-snr")[0] == "mean")
        )

    def members(self, test: str, condition: str) -> list[str]:
        """The conditions behind an average; any other condition stands for itself."""
        members = unique(c for (_, t, c), cell in self.cells.items() if t == test and cell.about.mean == condition)
        return members or [condition]

    def main_condition(self, test: str) -> str:
        """The one that the headline is about."""
        return "mean" if "mean" in self.conditions(test) else "asis"

    def main_measure(self, test: str) -> str:
        return "id_error" if self.ranking(test, self.main_condition(test), "id_error") else "eer"

    def where(self, test: str) -> str:
        """The main condition, in words."""
        members = self.members(test, self.main_condition(test))
        if len(members) > 1:
            return f"averaged over {len(members)} conditions"
        return "as given" if members == ["asis"] else f"in {members[0]}"

    def best_first(self, test: str) -> list[str]:
        """The systems that were measured in the main condition."""
        condition = self.main_condition(test)
        ranked = [system for system, _ in self.ranking(test, condition, self.main_measure(test))]
        return ranked or [system for system in self.systems(test) if (system, test, condition) in self.cells]

    def ranking(self, test: str, condition: str, metric: str) -> list[tuple[str, Estimate]]:
        """Best first; the EER breaks ties."""
        found = [(s, e) for s in self.systems(test) if (e := self.get(s, test, condition, metric))]
        return sorted(
            found, key=lambda f: (round(f[1].value, 9), (self.get(f[0], test, condition, "eer") or f[1]).value)
        )

    def comparisons(self, test: str, condition: str, metric: str) -> list[Comparison]:
        """Of every two systems that were resampled alike."""
        return [
            Comparison(test, condition, metric, better, worse, higher - lower)
            for (better, lower), (worse, higher) in itertools.combinations(self.ranking(test, condition, metric), 2)
            if self.cells[better, test, condition].speakers == self.cells[worse, test, condition].speakers
        ]

    def table(
        self, test: str, metric: str, intervals: bool = False, conditions: list[str] | None = None
    ) -> Table | None:
        systems, conditions = self.systems(test), conditions or self.conditions(test)
        conditions = [c for c in conditions if any(self.get(s, test, c, metric) for s in systems)]
        rows = [[s, *(number(self.get(s, test, c, metric), metric, intervals) for c in conditions)] for s in systems]
        if not conditions:
            return None
        title = f"{TITLES[metric]}: {test}"
        return Table(f"{test}.{metric}", title, ["system", *conditions], [row for row in rows if any(row[1:])])

    def summary(self, test: str) -> Table | None:
        """Every system in the main condition, best first."""
        condition = self.main_condition(test)
        shown = [m for m in ("id_error", "eer", "min_dcf", "cllr") if self.ranking(test, condition, m)]
        if not shown:
            return None
        systems = self.best_first(test)
        rows = [[s, *(number(self.get(s, test, condition, m), m, True) for m in shown)] for s in systems]
        return Table(f"{test}.summary", f"{test}, {self.where(test)}", ["system", *(TITLES[m] for m in shown)], rows)

    def at_default_thresholds(self, test: str, intervals: bool = False) -> Table | None:
        """What users of each saved recogniser would meet in the main condition."""
        condition, systems = self.main_condition(test), self.best_first(test)
        shown = [metric for metric in _AT_DEFAULT_THRESHOLDS if self.ranking(test, condition, metric)]
        if not shown:
            return None
        rows = [[s, *(number(self.get(s, test, condition, m), m, intervals) for m in shown)] for s in systems]
        without = ", ".join(row[0] for row in rows if not any(row[1:]))
        return Table(
            f"{test}.thresholds",
            f"Errors at the default thresholds, %: {test}, {self.where(test)}",
            ["system", *map(_AT_DEFAULT_THRESHOLDS.__getitem__, shown)],
            [row for row in rows if any(row[1:])],
            note=without and f"These have no thresholds: {without}.",
        )

    def confusions(self, test: str) -> Table | None:
        """Of the first-ranked system, over the main conditions."""
        condition = self.main_condition(test)
        counts: Counter[tuple[str, str]] = Counter()
        for best, _ in self.ranking(test, condition, "id_error")[:1]:
            for member in self.members(test, condition):
                if cell := self.cells.get((best, test, member)):
                    counts.update({(true, chosen): count for true, chosen, count in cell.confusions})
            if rows := [[*pair, str(count)] for pair, count in counts.most_common(10)]:
                title = f"Most confused speakers: {best} on {test}"
                return Table(f"{test}.confusions", title, ["talker", "taken for", "times"], rows, 2)
        return None

    def results_tsv(self) -> str:
        rows = [
            [*key, name, *estimate_fields(e)] for key, cell in self.cells.items() for name, e in cell.measures.items()
        ]
        return delimited([["system", "test", "condition", "metric", "value", "low", "high", "n"], *rows], "\t")

    def comparisons_tsv(self) -> str:
        rows = [
            [test, c.condition, metric, c.better, c.worse, *estimate_fields(c.gap)[:3], "yes" if c.real else "no"]
            for test in self.tests
            for metric in ("id_error", "eer")
            for c in self.comparisons(test, self.main_condition(test), metric)
        ]
        return delimited(
            [["test", "condition", "metric", "better", "worse", "gap", "low", "high", "real"], *rows], "\t"
        )
