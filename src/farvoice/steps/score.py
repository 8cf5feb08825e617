"""Score the test set called TEST, whose features or embeddings are in DATA, against the model directory SPEAKERS.

The scores go to OUT/SYSTEM/TEST/CONDITION, for each of the model's systems and each condition under DATA.

--room NAME         only the conditions of this room
--calibration DIR   thresholds and log-likelihood ratios, from steps/calibrate.sh
--site DIR          what steps/learn_site.sh learnt of each condition
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.corpora.trial_list import TrialOptions, trials_by_test
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, decision_groups, left_over
from farvoice.report.score_dirs import UNKNOWN, About
from farvoice.scoring.decision import VERIFY_SECONDS
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.settings import DecisionOptions, OpenSetOptions
from farvoice.store.directory import CALIBRATION, ModelDir, read_calibration
from farvoice.systems.frontend import SOMEWHERE, FrontEnd, Speech
from farvoice.workdir.feature_dirs import FeatureDir, costs, inputs_of
from farvoice.workdir.model_dirs import at_site, check_inputs, input_reader, input_utterances, read_speaker_list
from farvoice.workdir.score_files import Decision, Pieces, ScoreFormat, join_pieces

_BATCH_FRAMES = 30_000
_LEAST_FRAMES = 50  # what an embedding counts as
_SPARSE = 0.1  # a test that meets fewer of the speakers than this is scored alone, against just those


def _batches(decisions: list[Decision], speakers: int) -> Iterator[list[Decision]]:
    batch: list[Decision] = []
    frames = 0.0
    for decision, following in itertools.zip_longest(decisions, decisions[1:]):
        batch.append(decision)
        frames += sum(max(cost, _LEAST_FRAMES) for cost in costs(decision.utterances))
        sparse = decision.trials is not None and len(decision.trials) < _SPARSE * speakers and speakers > 200
        full = frames > _BATCH_FRAMES or len(batch) * speakers > 1 << 20
        if sparse or full or following is None or following.condition != decision.condition:
            yield batch
            batch, frames = [], 0.0


def _areas(batch: list[Decision], tests: list[list[Speech]], front_end: FrontEnd | None) -> dict[str, list[str]]:
    if front_end is None or tests[0][0].located is None:
        return {}
    pairs = ((UNKNOWN if test[0].area == SOMEWHERE else test[0].area, front_end.area_of(test[0])) for test in tests)
    return {"areas": [f"{decision.id} {true} {found}\n" for decision, (true, found) in zip(batch, pairs, strict=True)]}


def _too_little(seconds: float, scored: bool) -> str:
    if not scored:
        return "no speech: counted as an error"
    if not seconds:
        return "does not sound like speech: scored, but never accepted"
    return f"under {VERIFY_SECONDS:g} s of speech: scored, but too short to verify"


def score_job(
    decisions: list[Decision], model: Path, site: Path | None, form: ScoreFormat, scratch: Path
) -> tuple[Pieces, list[tuple[str, Note]]]:
    """The job's pieces of the score directories, and its notes with the condition of each."""
    store, pieces, notes = ModelDir(model), Pieces(scratch, {}), []
    gallery, read = store.gallery(form.speakers), input_reader(store.model)
    for batch in _batches(decisions, len(form.speakers)):
        condition, tests = batch[0].condition, [list(map(read, decision.utterances)) for decision in batch]
        gallery.model = at_site(store.model, site, condition)
        listed = [at for decision in batch for at, _, _ in decision.trials or ()]
        scores = gallery.score(tests, np.unique(listed) if listed else None)
        areas = _areas(batch, tests, store.model.front_end)
        for number, name in enumerate(store.model.system.names):
            pieces.append(condition, name, form.lines(name, batch, scores.of(number)) | areas)
        for at in np.flatnonzero(scores.seconds < VERIFY_SECONDS):
            note = _too_little(scores.seconds[at], scores.raw[0, at].max() > NO_SPEECH)
            notes.append((condition, (note, batch[at].id)))
    print(f"{len(decisions)} decisions among {len(form.speakers)} speakers")
    return pieces, notes


def _unscored(
    utterances: list[Utterance], groups: list[list[Utterance]], enrolled: list[str], grouping: DecisionOptions
) -> Iterator[Note]:
    tested = {utterance.speaker for utterance in utterances}
    if not tested.isdisjoint(enrolled):
        yield from (("tested but not enrolled: a stranger", name) for name in tested.difference(enrolled))
    left = left_over(utterances, groups)
    yield from ((f"left over from groups of {grouping.group}: not scored", utterance.id) for utterance in left)


def run(
    runner: Runner,
    speakers: Path,
    data: Path,
    test: str,
    out: Path,
    listed: TrialOptions,
    grouping: DecisionOptions,
    threshold: OpenSetOptions,
    *,
    room: str | None = None,
    calibration: Path | None = None,
    site: Path | None = None,
) -> None:
    store, stale = ModelDir(speakers), []
    for directory in FeatureDir.under(data):
        condition = directory.condition()
        if room in (None, condition.room):
            inputs = inputs_of([directory], speakers, listed.trials, calibration, site)
            claims = {
                n: runner.claim(out / n / test / condition.name, inputs, grouping, threshold) for n in store.names
            }
            if outputs := {name: output for name, output in claims.items() if output}:
                stale.append((directory, condition, outputs))
    if not stale:
        return
    check_inputs(store, [directory for directory, _, _ in stale])
    ids = read_speaker_list(speakers)
    trials = trials_by_test(listed.trials, ids, input_utterances(store.model, stale[0][0])) if listed.trials else {}
    decisions, notes = [], []
    for directory, condition, _ in stale:
        utterances = input_utterances(store.model, directory)
        groups = decision_groups(utterances, grouping.group)
        notes += [(condition.name, note) for note in _unscored(utterances, groups, [] if trials else ids, grouping)]
        wanted = (group for group in groups if not trials or group[0].id in trials)
        decisions += [Decision(condition.name, group, trials.get(group[0].id)) for group in wanted]

    keeper = [*stale[-1][2].values()][-1]  # the last to be committed keeps the jobs
    parts = runner.split(keeper, decisions, [sum(costs(decision.utterances)) for decision in decisions])
    calibrations = read_calibration(calibration / CALIBRATION) if calibration else {}
    form, scratch = ScoreFormat(ids, calibrations, store.model.system.caution, threshold.false_alarm), keeper.scratch
    jobs = list(runner.map("score", score_job, parts, model=speakers, site=site, form=form, scratch=scratch))
    notes += [note for _, job_notes in jobs for note in job_notes]
    for _, condition, outputs in stale:
        for name, output in outputs.items():
            join_pieces((pieces for pieces, _ in jobs), condition.name, name, output.file())
            ratios = name in calibrations and calibrations[name].affine is not None
            records.save(output.file("about.npz"), About(name, test, condition.name, condition.mean, ratios))
            write_notes(output.file(), (note for at, note in notes if at == condition.name))
            output.commit()
