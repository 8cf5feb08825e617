"""Score the test set called TEST, whose features are in DATA, against the model directory SPEAKERS.

The scores go to OUT/SYSTEM/TEST/CONDITION, for each of the model's systems and each condition under DATA.

--room NAME         only the conditions of this room
--calibration DIR   thresholds and log-likelihood ratios, from steps/calibrate.sh
--site DIR          what steps/learn_site.sh learnt of each condition
"""

import itertools
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.files import read_lines, replacing
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, decision_groups
from farvoice.kaldi.notes import Note, write_notes
from farvoice.live.gallery import Gallery
from farvoice.live.store import CALIBRATION, ModelDir, read_calibration
from farvoice.report.score_dirs import FALSE_ACCEPT_RATES, UNKNOWN, About
from farvoice.scoring.calibration import Calibration
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.steps.common.feature_dirs import FeatureDir, SpeechReader, costs, inputs_of
from farvoice.steps.common.models import at_site, check_front_end
from farvoice.steps.common.settings import DecisionOptions, OpenSetOptions
from farvoice.steps.common.trial_list import TrialOptions, trials_by_test
from farvoice.systems.frontend import SOMEWHERE, FrontEnd, Speech

_BATCH_FRAMES = 30_000
_SPARSE = 0.1  # a test that meets fewer of the speakers than this is scored alone, against just those


@dataclass(frozen=True)
class Decision:
    condition: str
    utterances: list[Utterance]
    trials: list[tuple[int, int, int]] | None  # None is every speaker


def _batches(decisions: list[Decision], speakers: int) -> Iterator[list[Decision]]:
    batch: list[Decision] = []
    frames = 0.0
    for decision, following in itertools.zip_longest(decisions, decisions[1:]):
        batch.append(decision)
        frames += sum(costs(decision.utterances))
        sparse = decision.trials is not None and len(decision.trials) < _SPARSE * speakers and speakers > 200
        full = frames > _BATCH_FRAMES or len(batch) * speakers > 1 << 20
        if sparse or full or following is None or following.condition != decision.condition:
            yield batch
            batch, frames = [], 0.0


def _lines(
    decision: Decision,
    scores: np.ndarray,
    speakers: list[str],
    calibration: Calibration | None,
    seconds: np.ndarray,
    rate: float,
) -> dict[str, str]:
    """What one decision adds to each file of a score directory."""
    key, truth = decision.utterances[0].id, decision.utterances[0].speaker
    met = range(len(speakers)) if decision.trials is None else [trial[0] for trial in decision.trials]
    values, threshold, lines = scores.tolist(), NO_SPEECH, {}
    if calibration:
        values = calibration.apply(scores[None], seconds)[0].tolist()
        threshold = calibration.threshold(rate / 100, seconds, len(met))[0]
        fixed = (f"{calibration.threshold(each / 100, seconds)[0]:.6f}" for each in FALSE_ACCEPT_RATES)
        lines["thresholds"] = f"{key} {' '.join(fixed)}\n"
    best = max(met, key=values.__getitem__)
    lines["scores"] = "".join([f"{speakers[at]} {key} {values[at]:.6f}\n" for at in met])
    lines["decisions"] = f"{key} {speakers[best] if values[best] > threshold else UNKNOWN} {values[best]:.6f}\n"
    lines["utt2spk"] = f"{key} {truth}\n"
    if decision.trials is not None:
        labels = ((speakers[at], label if label >= 0 else speakers[at] == truth) for at, label, _ in decision.trials)
        lines["trials"] = "".join(f"{name} {key} {'target' if label else 'nontarget'}\n" for name, label in labels)
    return lines


def _area_line(decision: Decision, speech: Speech, front_end: FrontEnd | None) -> dict[str, str]:
    if speech.located is None or front_end is None:
        return {}
    true = UNKNOWN if speech.area == SOMEWHERE else speech.area
    return {"areas": f"{decision.utterances[0].id} {true} {front_end.area_of(speech)}\n"}


def score_job(
    decisions: list[Decision],
    model: Path,
    speakers: list[str],
    calibrations: dict[str, Calibration],
    rate: float,
    site: Path | None,
    scratch: Path,
) -> tuple[dict[str, Path], list[tuple[str, Note]]]:
    """Pieces of the score directories' files, by 'condition/system/file'; and notes for each condition."""
    store, read, notes = ModelDir(model), SpeechReader(), []
    gallery, names = Gallery.on_disk(store, speakers), store.model.system.names
    pieces: dict[str, Path] = defaultdict(lambda: scratch / f"{secrets.token_hex(8)}.txt")
    for batch in _batches(decisions, len(speakers)):
        gallery.model = at_site(store.model, site, batch[0].condition)
        wanted = None if batch[0].trials is None else np.unique([t[0] for d in batch for t in d.trials or ()])
        tests = [list(map(read, decision.utterances)) for decision in batch]
        seconds, scores = gallery.score(tests, wanted)
        texts = defaultdict(list)
        for row, decision in enumerate(batch):
            if not seconds[row]:
                notes.append((decision.condition, ("no speech: counted as an error", decision.utterances[0].id)))
            located = _area_line(decision, tests[row][0], store.model.front_end)
            for name, own in zip(names, scores[:, row], strict=True):
                for file, text in (
                    _lines(decision, own, speakers, calibrations.get(name), seconds[[row]], rate) | located
                ).items():
                    texts[f"{decision.condition}/{name}/{file}"].append(text)
        for piece, parts in texts.items():
            with pieces[piece].open("a", encoding="utf-8") as out:
                out.writelines(parts)
    print(f"{len(decisions)} decisions among {len(speakers)} speakers")
    return dict(pieces), notes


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
    check_front_end(store.model.front_end, speakers, [directory for directory, _, _ in stale])
    ids = [speaker for _, speaker in read_lines(speakers / "speakers.txt")]
    trials = trials_by_test(listed.trials, ids) if listed.trials else {}
    decisions, notes = [], []
    for directory, condition, _ in stale:
        utterances = directory.utterances()
        groups = decision_groups(utterances, grouping.group)
        left = {u.id for u in utterances}.difference(u.id for group in groups for u in group)
        notes += [(condition.name, (f"left over from groups of {grouping.group}: not scored", key)) for key in left]
        decisions += [
            Decision(condition.name, g, trials.get(g[0].id)) for g in groups if not trials or g[0].id in trials
        ]

    keeper = [*stale[-1][2].values()][-1]  # the last to be committed keeps the jobs
    parts = runner.split(keeper, decisions, [sum(costs(decision.utterances)) for decision in decisions])
    calibrations = read_calibration(calibration / CALIBRATION) if calibration else {}
    shared = {
        "model": speakers.absolute(),
        "speakers": ids,
        "calibrations": calibrations,
        "rate": threshold.false_alarm,
    }
    pieces = defaultdict(list)
    for job_pieces, job_notes in runner.map(
        "score", score_job, parts, **shared, site=site and site.absolute(), scratch=keeper.scratch
    ):
        notes += job_notes
        for piece, path in job_pieces.items():
            pieces[piece].append(path)
    for _, condition, outputs in stale:
        for name, output in outputs.items():
            for piece in [piece for piece in pieces if piece.startswith(f"{condition.name}/{name}/")]:
                with replacing(output.file(piece.rpartition("/")[2])) as whole:
                    for path in pieces[piece]:
                        with path.open("rb") as part:
                            shutil.copyfileobj(part, whole)
            ratios = name in calibrations and calibrations[name].affine is not None
            records.save(output.file("about.npz"), About(name, test, condition.name, condition.mean, ratios))
            write_notes(output.file(), (note for at, note in notes if at == condition.name))
            output.commit()
