"""The answer to "who spoke when"."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from farvoice.kaldi.rttm import Turn
from farvoice.vad.flags import stretches

# A pause belongs to the turn around it if it is shorter than this many seconds, as people who mark turns have it.
PAUSE_IN_TURN = 1.4
_PAUSE_BETWEEN_TURNS = 0.3  # a shorter one is shared between the two talkers


@dataclass(frozen=True)
class Timeline:
    turns: list[Turn]  # in order of time; they do not overlap
    seconds: float  # the length of the recording
    remarks: list[str] = field(default_factory=list)  # sentences that the user should see

    @property
    def talking_time(self) -> dict[str, float]:
        """Each talker's seconds, the most first."""
        totals = Counter[str]()
        for turn in self.turns:
            totals[turn.speaker] += round(1000 * (turn.end - turn.start))
        return {speaker: milliseconds / 1000 for speaker, milliseconds in totals.most_common()}


def join_turns(parts: Iterable[Turn]) -> list[Turn]:
    """Close the short pauses between parts that are in order of time, and round the times to milliseconds."""
    turns: list[Turn] = []
    for part in parts:
        last = turns[-1] if turns else None
        if last and (last.speaker, last.area) == (part.speaker, part.area) and part.start - last.end < PAUSE_IN_TURN:
            turns[-1] = replace(last, end=part.end)
        elif last and part.start - last.end < _PAUSE_BETWEEN_TURNS:
            middle = (last.end + part.start) / 2
            turns[-1:] = replace(last, end=middle), replace(part, start=middle)
        else:
            turns.append(part)
    return [replace(turn, start=round(turn.start, 3), end=round(turn.end, 3)) for turn in turns]


def edges_of(turns: Iterable[Turn]) -> np.ndarray:
    """Every time at which a turn starts or ends, in order."""
    return np.unique([time for turn in turns for time in (turn.start, turn.end)])


def activity(turns: Sequence[Turn], edges: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The speakers; and whether each speaks between each two of `edges`, as (intervals, speakers)."""
    speakers = sorted({turn.speaker for turn in turns})
    speaking = np.zeros((max(len(edges) - 1, 0), len(speakers)), bool)
    for turn in turns:
        speaking[slice(*np.searchsorted(edges, (turn.start, turn.end))), speakers.index(turn.speaker)] = True
    return speakers, speaking


def solo_spans(turns: Sequence[Turn], speaker: str) -> list[list[float]]:
    """The start and end of each time in which `speaker` speaks and nobody else does."""
    edges = edges_of(turns)
    speakers, speaking = activity(turns, edges)
    return edges[stretches(speaking[:, speakers.index(speaker)] & (speaking.sum(1) == 1))].tolist()
