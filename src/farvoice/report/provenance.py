"""How a run came about, from the stamps and notes of its outputs."""

import platform
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from farvoice import records
from farvoice.errors import some
from farvoice.jobs.notes import read_notes
from farvoice.options import Options, flag
from farvoice.report.tables import Table

_PACKAGES = ("farvoice", "numpy", "scipy", "numba", "soundfile", "soxr", "kaldiio", "pyroomacoustics", "joblib")
CAUTIONS = "cautions"  # in a stamp: for each test set, the reasons why its results will be too good
Stamps = dict[Path, dict[str, Any]]


def skipped(stamps: Stamps) -> tuple[Table | None, Table]:
    """A summary of all notes, if there are any, and the full list."""
    items, rows = defaultdict(set), []
    for directory in stamps:
        for what, item in read_notes(directory):
            items[what].add(item)
            rows.append([what, item, str(Path(*directory.parts[-4:]))])
    summary = [[what, some(sorted(names), 8), str(len(names))] for what, names in sorted(items.items())]
    table = Table(
        "skipped", "Skipped, changed or in doubt", ["what", "which", "count"], summary, 2, "notes.tsv lists every one."
    )
    return table if summary else None, Table("notes", "", ["what", "item", "where"], rows)


def cautions(stamps: Stamps, test: str) -> list[str]:
    """Experiments that share their data give the same ones, and each is listed once."""
    return list(dict.fromkeys(text for stamp in stamps.values() for text in stamp.get(CAUTIONS, {}).get(test, [])))


def times(stamps: Stamps) -> Table:
    """The outputs of one step are made together, so their times overlap and are counted once."""
    spans = defaultdict(list)
    for stamp in stamps.values():
        spans[stamp.get("stage")].append(stamp["times"])
    rows = []
    for stage in sorted(stage for stage in spans if stage is not None):
        seconds = counted = 0.0
        for start, end in sorted(spans[stage]):
            seconds, counted = seconds + max(0, end - max(start, counted)), max(counted, end)
        rows.append([str(stage), f"{seconds:.1f}"])
    return Table("times", "Time for each stage, when it last ran", ["stage", "wall seconds"], rows)


def _collect(value: Any, found: dict[str, dict[str, None]]) -> None:
    if isinstance(value, dict) and value.get(records.TYPE) == Options.TAG:
        for name, item in value.items():
            if name != records.TYPE and item not in (None, []):
                found[flag(name)][str(item).lower() if isinstance(item, bool) else str(item)] = None
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _collect(item, found)


def options_and_versions(stamps: Stamps) -> list[Table]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for directory, stamp in stamps.items():
        _collect(stamp["options"], found)
        found[f"data: {directory.name}"] |= dict.fromkeys(stamp.get("sources", []))
    rows = [[name, some(values, 8)] for name, values in sorted(found.items()) if values]
    versions = [["python", platform.python_version()], *([name, version(name)] for name in _PACKAGES)]
    note = (
        "Several values mean that experiments or streams differ. Each output's stamp.json has the values that made it."
    )
    return [
        Table("options", "Options", ["option", "values used"], rows, 2, note),
        Table("versions", "Versions", ["package", "version"], versions, 2),
    ]
