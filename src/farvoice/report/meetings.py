"""The report's part on who spoke when."""

from dataclasses import dataclass

from farvoice.diarization.error import Errors
from farvoice.report.tables import Table

RESULTS_FILE = "diarization.npz"
_NOTE = (
    "Errors are percentages of the reference's speech, with overlapped speech counted and no collar. DER is missed "
    "plus false alarm plus confused. In DER with names, an enrolled person is right only under their name."
)


@dataclass(frozen=True)
class MeetingResult:
    recording: str
    seconds: float
    talkers: int  # that were found
    errors: Errors | None  # None without a reference


@dataclass(frozen=True)
class MeetingResults:
    system: str
    name: str  # of the set of recordings
    each: list[MeetingResult]


def _percentages(errors: Errors | None) -> list[str]:
    if errors is None or not errors.speech:
        return ["-"] * 5
    detection = errors.missed + errors.false_alarm
    parts = errors.missed, errors.false_alarm, errors.confused, detection + errors.confused, detection + errors.misnamed
    return [f"{100 * part / errors.speech:.2f}" for part in parts]


def meetings_table(results: MeetingResults) -> Table:
    scored = [result.errors for result in results.each if result.errors]
    rows = [[r.recording, f"{r.seconds / 60:.1f}", str(r.talkers), *_percentages(r.errors)] for r in results.each]
    rows.append(["all", f"{sum(r.seconds for r in results.each) / 60:.1f}", "-", *_percentages(sum(scored, Errors()))])
    header = ["Recording", "Minutes", "Talkers found", "Missed", "False alarm", "Confused", "DER", "DER with names"]
    columns, note = (len(header), _NOTE) if scored else (3, "There is no reference RTTM, so errors were not measured.")
    title = f"Who spoke when in {results.name}, by {results.system}"
    return Table(f"diarization-{results.system}", title, header[:columns], [row[:columns] for row in rows], note=note)
