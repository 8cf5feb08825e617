"""One recording's timeline as a page that needs no other file."""

import math
from dataclasses import dataclass

from farvoice.diarization.formats import clock
from farvoice.diarization.timeline import Timeline
from farvoice.kaldi.rttm import Turn
from farvoice.report.templates import render

# Okabe and Ito's colours, which most colour-blind people can tell apart. Each talker also has a lane.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b5b95", "#555555")
_STRIP_SECONDS = (10, 30, 60, 120, 300, 600, 1200)  # a long recording is drawn in several strips, of one of these
_FEW_STRIPS = 3
_TICKS = 5


@dataclass(frozen=True)
class _Strip:
    start: float
    lanes: dict[str, list[Turn]]  # the turns that reach into it, of each talker who has any


def _time(seconds: float) -> str:
    """Such as 2:03 or 1:02:03."""
    return clock(round(seconds))[:-4].removeprefix("00:").removeprefix("0")


def timeline_page(recording: str, timeline: Timeline) -> str:
    talking = timeline.talking_time
    length = next((each for each in _STRIP_SECONDS if _FEW_STRIPS * each >= timeline.seconds), _STRIP_SECONDS[-1])
    strips = []
    for start in range(0, math.ceil(timeline.seconds), length):
        turns = [turn for turn in timeline.turns if turn.start < start + length and turn.end > start]
        lanes = {speaker: [turn for turn in turns if turn.speaker == speaker] for speaker in talking}
        if turns:
            strips.append(_Strip(start, {speaker: lane for speaker, lane in lanes.items() if lane}))
    colours = {speaker: _COLOURS[at % len(_COLOURS)] for at, speaker in enumerate(talking)}
    values = {"recording": recording, "timeline": timeline, "talking": talking, "colours": colours}
    return render("timeline.html", **values, strips=strips, length=length, ticks=_TICKS, time=_time, clock=clock)
