"""A timeline as text, for other programs. In each format a name stays text, whatever characters it has."""

import html
import json
from collections.abc import Callable
from dataclasses import asdict

from farvoice.diarization.timeline import Timeline
from farvoice.kaldi.rttm import Turn, rttm_lines

# SRT cannot escape the characters with which players start markup, so their full-width forms stand in for them.
_NOT_MARKUP = str.maketrans({character: ord(character) + 0xFEE0 for character in "<>{}\\"})


def clock(seconds: float, decimal_mark: str = ".") -> str:
    """Such as 01:02:03.450."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"


def _caption(turn: Turn) -> str:
    return f"{turn.speaker} ({turn.area})" if turn.area else turn.speaker


def _rttm(recording: str, timeline: Timeline) -> str:
    return "".join(f"{line}\n" for line in rttm_lines(recording, timeline.turns))


def _json(recording: str, timeline: Timeline) -> str:
    return json.dumps({"recording": recording, "talking_time": timeline.talking_time, **asdict(timeline)}) + "\n"


def _srt(recording: str, timeline: Timeline) -> str:
    return "".join(
        f"{number}\n{clock(turn.start, ',')} --> {clock(turn.end, ',')}\n{_caption(turn).translate(_NOT_MARKUP)}\n\n"
        for number, turn in enumerate(timeline.turns, 1)
    )


def _vtt(recording: str, timeline: Timeline) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{clock(turn.start)} --> {clock(turn.end)}\n"
        f"<v {html.escape(turn.speaker, quote=False)}>{html.escape(_caption(turn), quote=False)}\n\n"
        for turn in timeline.turns
    )


FORMATS: dict[str, Callable[[str, Timeline], str]] = {"rttm": _rttm, "json": _json, "srt": _srt, "vtt": _vtt}
