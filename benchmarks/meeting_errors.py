"""The errors of `diarize` and `listen` with a new `neural` model, on real and simulated meetings. Not a timing.

MEETING and EARLIER are audio files of the same people, each with an RTTM file of the same name beside it. Everyone is
enrolled on up to 30 s of EARLIER. A simulated meeting has five enrolled people and a stranger, all from --test.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scenes import RATE, as_recorded, heading, measured_rooms, percentages, read_mono, speech_by_speaker, with_noise

from farvoice import Recogniser, diarize, listen, read_rttm
from farvoice.diarization.error import diarization_errors
from farvoice.diarization.timeline import solo_spans
from farvoice.kaldi.rttm import Turn

SNR, SIMULATED_SECONDS = 15, 300


@dataclass(frozen=True)
class Meeting:
    samples: np.ndarray
    turns: list[Turn]
    enrolments: dict[str, np.ndarray]


def real_meeting(audio: Path, earlier: Path) -> Meeting:
    (turns,), (earlier_turns,) = (read_rttm(path.with_suffix(".rttm")).values() for path in (audio, earlier))
    samples, enrolments = read_mono(earlier), {}
    for speaker in sorted({turn.speaker for turn in earlier_turns}):
        spans = (RATE * np.array(solo_spans(earlier_turns, speaker))).astype(int)
        enrolments[speaker] = np.concatenate([samples[start:end] for start, end in spans])[: 30 * RATE]
    return Meeting(read_mono(audio), turns, enrolments)


def simulated_meeting(enrolments: dict, tests: dict, rooms: list, rng: np.random.Generator) -> Meeting:
    """Turns last 1 to 6 s and are up to 0.5 s apart. Each talker keeps their room and their level."""
    people = rng.choice([name for name, own in tests.items() if sum(map(len, own)) >= 70 * RATE], 6, replace=False)
    unsaid, turns, now = {name: np.concatenate(tests[name]) for name in people.tolist()}, [], 0
    samples = np.zeros((SIMULATED_SECONDS + 7) * RATE, np.float32)
    while now < SIMULATED_SECONDS * RATE:
        length, last = rng.integers(RATE, 6 * RATE), turns[-1].speaker if turns else None
        speaker = str(rng.choice([name for name, rest in unsaid.items() if name != last and len(rest) >= length]))
        seat, said, unsaid[speaker] = list(unsaid).index(speaker), unsaid[speaker][:length], unsaid[speaker][length:]
        heard = rooms[seat % len(rooms)](np.pad(said / said.std(), (0, RATE // 2)))
        samples[now : now + len(heard)] += heard * 10 ** (-2 * (seat // 2) / 20)
        loud = np.flatnonzero(np.abs(said) > said.std() / 2)
        turns.append(Turn((now + loud[0]) / RATE, (now + loud[-1]) / RATE, speaker))
        now += length + rng.integers(RATE // 2)
    return Meeting(samples, turns, {name: np.concatenate(enrolments[name]) for name in list(unsaid)[:5]})


def timelines(meeting: Meeting) -> tuple[list[Turn], list[Turn]]:
    """By diarize and by listen."""
    samples = as_recorded(meeting.samples)
    with tempfile.TemporaryDirectory() as directory:
        recogniser = Recogniser.new(directory)
        for speaker, speech in meeting.enrolments.items():
            recogniser.enroll(speaker, (speech, RATE))
        events = listen(recogniser, np.array_split(samples, 1000), RATE)
        heard = [Turn(event.start, event.end, event.speaker or "unknown") for event in events if event.final]
        return diarize(recogniser, (samples, RATE)).turns, heard


def error_rate(meeting: Meeting, found: list[Turn]) -> float:
    """The DER with names."""
    errors = diarization_errors(meeting.turns, found, meeting.enrolments)
    return (errors.missed + errors.false_alarm + errors.misnamed) / errors.speech


def share_named(meeting: Meeting, speaker: str, found: list[Turn], names: set[str]) -> float:
    """Of the time in which `speaker` speaks alone, the share that has one of these `names`."""
    alone = [Turn(start, end, speaker) for start, end in solo_spans(meeting.turns, speaker)]
    errors = diarization_errors(alone, [replace(turn, speaker=speaker) for turn in found if turn.speaker in names])
    return 1 - errors.missed / errors.speech


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("meeting", "earlier"):
        parser.add_argument(name, type=Path)
    for name in ("enroll", "test", "test-rooms", "noise"):
        parser.add_argument(f"--{name}", type=Path, required=True, help="as for run.sh")
    parser.add_argument("--simulated", type=int, default=4, help="the number of simulated meetings")
    given = parser.parse_args()
    rooms, rng = list(measured_rooms(given.test_rooms).values()), np.random.default_rng(0)
    noisy = partial(with_noise, read_mono(given.noise), SNR, rng)
    real, speech = real_meeting(given.meeting, given.earlier), list(map(speech_by_speaker, (given.enroll, given.test)))
    meetings = {
        "Real": real,
        "Real, nobody enrolled": replace(real, enrolments={}),
        "Real, in the last room with noise": replace(real, samples=noisy(rooms[-1](real.samples))),
    }
    for number in range(given.simulated):
        simulated = simulated_meeting(*speech, rooms, rng)
        meetings[f"Simulated {number + 1}"] = replace(simulated, samples=noisy(simulated.samples))
    found = {label: timelines(meeting) for label, meeting in meetings.items()}
    heading("Meeting", "DER with names, diarize", "DER with names, listen")
    for label, meeting in meetings.items():
        percentages(label, (error_rate(meeting, turns) for turns in found[label]))
    heading("Talker", "Has an enrolled name, diarize", "Has an enrolled name, listen")
    for label, meeting in meetings.items():
        people = sorted({turn.speaker for turn in meeting.turns})
        for speaker in people if meeting.turns is real.turns else set(people) - set(meeting.enrolments):
            names = {speaker} if speaker in meeting.enrolments else set(meeting.enrolments)
            if names:
                percentages(f"{label}: {speaker}", (share_named(meeting, speaker, x, names) for x in found[label]))


if __name__ == "__main__":
    main()
