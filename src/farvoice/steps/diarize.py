"""Find who spoke when in the long recordings of DATA, with the recogniser MODEL.

DATA is a Kaldi data directory, of which wav.scp is enough, or a folder of audio files. It may hold reference turns, in
files called rttm or *.rttm, and the number of talkers in each recording, in reco2num_spk.

OUT/rttm has the turns, and OUT/pages a timeline of each recording. OUT/errors.csv has the diarisation error rates.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from farvoice import records
from farvoice.corpora.meetings import Meeting, read_meetings
from farvoice.diarization.error import diarization_errors
from farvoice.diarization.timeline import Timeline
from farvoice.errors import naming
from farvoice.files import write_lines, write_text
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.outputs import digest, status_digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.rttm import rttm_field, rttm_lines
from farvoice.kaldi.wavscp import files_of, open_entry
from farvoice.live.diarize import diarize
from farvoice.live.recogniser import Recogniser
from farvoice.report.meetings import RESULTS_FILE, MeetingResult, MeetingResults, meetings_table
from farvoice.report.timeline import timeline_page
from farvoice.settings import OpenSetOptions


def diarize_job(meetings: list[Meeting], model: Path, false_alarm: float) -> list[Timeline]:
    recogniser, timelines = Recogniser(model), []
    for meeting in meetings:
        with naming(f"recording {meeting.id}"):
            if meeting.audio.endswith("|"):
                with open_entry(meeting.audio) as piped:
                    timelines.append(diarize(recogniser, piped, meeting.speakers, false_alarm))
            else:
                timelines.append(diarize(recogniser, meeting.audio, meeting.speakers, false_alarm))
    return timelines


def _result(meeting: Meeting, timeline: Timeline, enrolled: list[str]) -> MeetingResult:
    """A reference spells names as RTTM must, without spaces."""
    found = [replace(turn, speaker=rttm_field(turn.speaker)) for turn in timeline.turns]
    names = set(map(rttm_field, enrolled))
    errors = None if meeting.reference is None else diarization_errors(meeting.reference, found, names)
    return MeetingResult(meeting.id, timeline.seconds, len(timeline.talking_time), errors)


def _page_name(recording: str) -> str:
    """Whatever the id, this is one file in its folder."""
    return re.sub(r"^\.|[/%]", lambda match: f"%{ord(match[0]):02X}", recording) + ".html"


def run(runner: Runner, model: Path, data: Path, out: Path, open_set: OpenSetOptions) -> None:
    meetings, recogniser = read_meetings(data), Recogniser(model)
    files = [files_of(meeting.audio) for meeting in meetings]
    voices = sorted(map(str, (model / "speakers").glob("*")))
    changing = status_digest([*voices, *(file for each in files for file in each)])
    if output := runner.claim(out, [model], digest(meetings), changing, open_set):
        sizes = [1 + sum(os.path.getsize(file) for file in each if os.path.isfile(file)) for each in files]
        shared = {"model": model.absolute(), "false_alarm": open_set.false_alarm}
        parts = runner.map("diarize", diarize_job, runner.split(output, meetings, sizes), **shared)
        done = list(zip(meetings, (timeline for part in parts for timeline in part), strict=True))
        write_lines(output.file("rttm"), (line for m, timeline in done for line in rttm_lines(m.id, timeline.turns)))
        notes: list[Note] = []
        for meeting, timeline in done:
            write_text(output.file(f"pages/{_page_name(meeting.id)}"), timeline_page(meeting.id, timeline))
            notes += [(remark, meeting.id) for remark in timeline.remarks]
        if any(meeting.reference is not None for meeting in meetings):
            notes += [("has no reference turns, and is not scored", m.id) for m in meetings if m.reference is None]
        enrolled = recogniser.speakers()
        each = [_result(meeting, timeline, enrolled) for meeting, timeline in done]
        results = MeetingResults(recogniser.system, data.resolve().name, each)
        records.save(output.file(RESULTS_FILE), results)
        write_text(output.file("errors.csv"), meetings_table(results).csv())
        write_notes(output.file(), notes)
        output.commit()
    if runner.stage is None:  # within run.sh, the report shows it
        print(meetings_table(records.load(out / RESULTS_FILE, MeetingResults)).plain())
