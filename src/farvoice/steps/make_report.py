"""Measure the scores under the work directory WORK, write WORK/exp/report, and print the main table.

Within run.sh the report covers that run's scores; alone, all that the directory holds.
"""

import itertools
from pathlib import Path

from farvoice import __version__, records
from farvoice.errors import FarvoiceError
from farvoice.files import write_text
from farvoice.jobs.outputs import STAMP, Output, read_stamp
from farvoice.jobs.runner import Runner
from farvoice.report import figures, papers, plots, provenance
from farvoice.report.area_views import area_views
from farvoice.report.evaluation import Cell, MeasureOptions, evaluate_directory, with_means
from farvoice.report.figures import Plot
from farvoice.report.headline import headline
from farvoice.report.meetings import RESULTS_FILE, MeetingResults, meetings_table
from farvoice.report.page import Page, section
from farvoice.report.results import TITLES, Results
from farvoice.report.tables import Table, delimited
from farvoice.scoring.alpha import AlphaSweep
from farvoice.settings import SeedOptions, ThresholdOptions
from farvoice.workdir.area_layout import LAYOUT_FILE, read_layout
from farvoice.workdir.conditions import INDEX, read_conditions


def evaluate_job(directories: list[Path], p_target: float, false_accept: float, seed: int) -> list[Cell]:
    return [evaluate_directory(directory, p_target, false_accept, seed) for directory in directories]


def draw_job(plots_to_draw: list[Plot], directory: Path) -> None:
    for plot in plots_to_draw:
        figures.save(plot, directory)


def _areas(results: Results, test: str, stamps: provenance.Stamps) -> list[Table | Plot | None]:
    layouts = [read_layout(path) for path in stamps if (path / LAYOUT_FILE).exists()]
    sweeps = [records.load(path / "alpha.npz", AlphaSweep) for path in stamps if (path / "alpha.npz").exists()]
    fitted: dict[str, float] = next((stamp["alphas"] for stamp in stamps.values() if stamp.get("alphas")), {})
    return area_views(results, test, layouts[0], sweeps, fitted) if layouts else []


def _meetings(stamps: provenance.Stamps) -> list[Table]:
    files = [path / RESULTS_FILE for path in stamps]
    return [meetings_table(records.load(file, MeetingResults)) for file in files if file.exists()]


def _page(results: Results, stamps: provenance.Stamps, skipped: Table | None) -> Page:
    conditions = [
        c for path in stamps if (path / "asis.npz").exists() and (path / INDEX).exists() for c in read_conditions(path)
    ]
    responses = {c.name: c.mono().positions[0] for c in conditions if len(c.positions) == 1 and c.snr is None}
    summaries = ((results.summary(test), results.at_default_thresholds(test, True)) for test in results.tests)
    sections = [
        section("Summary", itertools.chain(*summaries)),
        section("Who spoke when", _meetings(stamps)),
        section("Beside the papers", papers.paper_tables(results)),
    ]
    for test in results.tests:
        wide = len(results.conditions(test)) > 6
        tables = [results.table(test, metric, not wide) for metric in TITLES]
        extras = [*papers.topology_study(results, test), results.confusions(test)]
        sections.append(
            section(
                f"Test set {test}",
                [*tables[:1], *_areas(results, test, stamps), *plots.score_plots(results, test), *tables[1:], *extras],
            )
        )
    sections += [
        section("Rooms", plots.response_plot(responses)),
        section("Notes", [skipped]),
        section(
            "Time, options and versions", [provenance.times(stamps), *provenance.options_and_versions(stamps)], True
        ),
    ]
    toy = any(stamp.get("toy") for stamp in stamps.values())
    headlines = [headline(results, test, provenance.cautions(stamps, test)) for test in results.tests]
    return Page(headlines, {test: plots.comparison_plots(results, test) for test in results.tests}, sections, toy)


def _main_table(results: Results, page: Page, meetings: list[Table]) -> str:
    blocks = [page.warning, *(table.plain() for table in meetings)]
    for test, summary in zip(results.tests, page.headlines, strict=True):
        conditions = results.conditions(test)
        if len(conditions) > 6:
            conditions = [name for name in conditions if name.partition("-snr")[0] in ("asis", "mean", "offgrid")]
        tables = [results.table(test, metric, conditions=conditions) for metric in ("id_error", "eer")]
        tables.append(results.at_default_thresholds(test))
        blocks += [*(table.plain() for table in tables if table), "\n".join(summary.paragraphs)]
    return "\n\n".join(filter(None, blocks))


def _write(runner: Runner, output: Output, results: Results, stamps: provenance.Stamps) -> None:
    skipped, notes = provenance.skipped(stamps)
    page = _page(results, stamps, skipped)
    if drawn := page.plots():
        output.file("figures").mkdir(exist_ok=True)
        parts = runner.split(output, drawn, [1 + len(plot.panels) for plot in drawn])
        runner.map("draw", draw_job, parts, directory=output.file("figures"))
    texts = {
        "results.tsv": results.results_tsv(),
        "comparisons.tsv": results.comparisons_tsv(),
        "notes.tsv": delimited([notes.header, *notes.rows], "\t"),
        "RESULTS.md": page.markdown(),
        "index.html": page.html(output.file("figures")),
        "summary.txt": _main_table(results, page, _meetings(stamps)) + "\n",
    }
    for table in page.tables():
        texts |= {f"tables/{table.name}.csv": table.csv(), f"tables/{table.name}.tex": table.latex()}
    for name, text in texts.items():
        write_text(output.file(name), text)


def run(runner: Runner, work: Path, measure: MeasureOptions, threshold: ThresholdOptions, random: SeedOptions) -> None:
    out = (work / "exp" / "report").absolute()
    found = list(runner.claimed) or [
        p.parent.absolute() for top in ("data", "exp") for p in sorted((work / top).rglob(STAMP))
    ]
    stamps = {path: stamp for path in found if path != out and (stamp := read_stamp(path)).get("key")}
    stamps = {path: stamp for path, stamp in stamps.items() if stamp["farvoice"] == __version__}
    scores = [path for path in stamps if (path / "about.npz").exists() and path.is_relative_to(out.parent / "scores")]
    meetings = [path for path in stamps if (path / RESULTS_FILE).exists()]
    if not scores and not meetings:
        raise FarvoiceError(f"{work}: there are no scores from farvoice {__version__} to report")
    checks = [path for path, stamp in stamps.items() if provenance.CAUTIONS in stamp]
    if output := runner.claim(out, [*scores, *meetings, *checks], measure, threshold, random):
        output.private = False  # the report holds no voice data, and is for showing to others
        parts = runner.split(output, scores, [(path / "scores").stat().st_size + 300_000 for path in scores])
        shared = {"p_target": measure.p_target, "false_accept": threshold.false_accept, "seed": random.seed}
        evaluated = runner.map("evaluate", evaluate_job, parts, **shared) if scores else ()
        cells = [cell for part in evaluated for cell in part]
        _write(runner, output, Results(with_means(cells)), stamps)
        output.commit()
    print(f"\n{(out / 'summary.txt').read_text('utf-8')}\nReport: {out / 'index.html'}")
