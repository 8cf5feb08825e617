"""Find what would make the results on the data directories TESTS look better than they are.

That is test audio which is also in ENROLL or in the background, and test speakers who are in the background. Audio is
compared by its samples, so a renamed file, a cut, a converted copy or an overlapping segment is found. OUT/notes.tsv
lists each case, and the report gives their number beside the result. With --trials, audio in ENROLL counts only if a
trial compares it with its copy, since published lists use one recording as a model and as a test of other models.

--background DIR   the speech that background models are trained on
"""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import resample
from farvoice.corpora.trial_list import TrialOptions, trials_by_test
from farvoice.features.landmarks import landmarks
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, decision_groups
from farvoice.kaldi.utterances import read_utterances
from farvoice.report.provenance import CAUTIONS
from farvoice.settings import DecisionOptions
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir, split_audio

_RATE = 16000
_BRIEF_SECONDS = 1800
Compared = Callable[[str, str], bool]  # by their ids: does a trial compare this test and this enrolment utterance?


def landmarks_job(utterances: list[Utterance]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The utterances' ids, all their landmarks, and for each landmark the index of its utterance."""
    found = {u.id: landmarks(resample(x[:, 0], rate, _RATE), _RATE) for u, x, rate in read_utterances(utterances)}
    indices = np.arange(len(found), dtype=np.int32).repeat([len(marks) for marks in found.values()])
    return list(found), np.concatenate(list(found.values())), indices


def _landmarks(
    runner: Runner, output: Output, name: str, utterances: list[Utterance]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One job's landmarks at a time, and the id of the utterance that each is in."""
    seconds = sum(float(utterance.tables.get("utt2dur", "inf")) for utterance in utterances)
    parts = split_audio(runner, output, utterances, brief=seconds < _BRIEF_SECONDS)
    for ids, marks, indices in runner.map(name, landmarks_job, parts):
        yield marks, np.array(ids, object)[indices]


def _copies(
    test: tuple[np.ndarray, np.ndarray], other: tuple[np.ndarray, np.ndarray], compared: Compared | None
) -> dict[str, str]:
    """For each test utterance that shares a landmark with another utterance, the id of that one.

    With `compared`, only the pairs that it is true of count.
    """
    (test_marks, test_ids), (other_marks, other_ids) = test, other
    order, copied, copies = np.argsort(other_marks, kind="stable"), np.isin(test_marks, other_marks), {}
    other_marks, other_ids = other_marks[order], other_ids[order]
    starts, ends = (np.searchsorted(other_marks, test_marks[copied], side) for side in ("left", "right"))
    for test_id, start, end in zip(test_ids[copied], starts, ends, strict=True):
        for other_id in other_ids[start:end]:
            if compared is None or compared(test_id, other_id):
                copies[test_id] = other_id
                break
    return copies


def _compared_by(listed: Path, enrolment: list[Utterance], tests: list[Utterance], group: int) -> Compared:
    """A trial names a speaker and the first utterance of a decision, and compares all the speech of both."""
    speaker_of = {utterance.id: utterance.speaker for utterance in enrolment}
    speakers = sorted(set(speaker_of.values()))
    trials, models_of = trials_by_test(listed, speakers, tests), dict[str, set[str]]()
    for decision in decision_groups(tests, group):
        models = {speakers[model] for model, _, _ in trials.get(decision[0].id, ())}
        models_of |= dict.fromkeys((utterance.id for utterance in decision), models)
    return lambda test, enrolled: speaker_of[enrolled] in models_of.get(test, ())


def run(
    runner: Runner,
    out: Path,
    enroll: Path,
    *tests: Path,
    listed: TrialOptions,
    decisions: DecisionOptions,
    background: Path | None = None,
) -> None:
    training = {"enrolment": enroll} | ({"background": background} if background else {})
    sets = {path: read_audio_dir(path) for path in (*training.values(), *tests)}
    inputs, audio = [*sets, *filter(None, [listed.trials])], audio_digest(itertools.chain(*sets.values()))
    output = runner.claim(out, inputs, list(training), audio, listed.trials and decisions)
    if output is None:
        return
    tested = {}
    for number, test in enumerate(tests, 1):
        marks, ids = zip(*_landmarks(runner, output, f"test{number}", sets[test]), strict=True)
        tested[test] = np.concatenate(marks), np.concatenate(ids)

    notes: list[Note] = []
    cautions: dict[str, list[str]] = {test.name: [] for test in tests}
    for role, path in training.items():
        copies: dict[Path, dict[str, str]] = {test: {} for test in tests}
        compared: dict[Path, Compared] = {}
        if role == "enrolment" and listed.trials:
            compared = {test: _compared_by(listed.trials, sets[enroll], sets[test], decisions.group) for test in tests}
        for part, test in ((part, test) for part in _landmarks(runner, output, role, sets[path]) for test in tests):
            copies[test] |= _copies(tested[test], part, compared.get(test))
        for test in filter(copies.get, tests):
            notes += [(f"test audio that is also in the {role}", f"{a} (in {b})") for a, b in copies[test].items()]
            cautions[test.name].append(
                f"the {role} holds audio of {len(copies[test])} of the {len(sets[test])} test utterances"
            )
    for test in tests if background else ():
        speakers = {utterance.speaker for utterance in sets[test]}
        if shared := speakers.intersection(utterance.speaker for utterance in sets[training["background"]]):
            notes += [("test speaker who is also in the background", speaker) for speaker in shared]
            cautions[test.name].append(f"the background holds {len(shared)} of the {len(speakers)} test speakers")
    write_notes(output.file(), notes)
    output.labels[CAUTIONS] = cautions
    output.commit()
