"""Train a back end on EMBEDDINGS, from steps/extract_training_embeddings.sh, into OUT/back_end.npz.

--cohort true        the speakers are not the enrolled ones: also normalise scores against them, and calibrate the
                     scores on folds of them that are held out in turn
--other-voices DIR   such embeddings of other kinds of voice, such as children, which a network then tells apart better
--leave-out KIND     do without the copies through one kind of distortion, to test a network on what it has not heard:
                     filter, overload, codec or processing
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.distortions import KINDS
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.options import Options, option
from farvoice.scoring.calibration import Calibration
from farvoice.settings import SeedOptions
from farvoice.systems.embedding_plans import PLANS
from farvoice.systems.embedding_training import FOLDS, LEAST_SPEAKERS, Background, folds_of
from farvoice.training.background import COPY_TABLE
from farvoice.workdir.embedding_dirs import BACK_END_CALIBRATION, BACK_END_FILE, EmbeddingReader, Origin
from farvoice.workdir.feature_dirs import XVECTORS, FeatureDir

_ALL = -1  # the fold that holds nobody out


@dataclass(frozen=True)
class BackEndOptions(Options):
    """The embedding system's back end."""

    session_discount: float = option(
        0.75,
        "for calibration: how much of a target's score survives to another day; 1 if the background has several days",
        0.1,
        1,
    )


def _listing(directory: Path) -> tuple[list[Utterance], np.ndarray]:
    """The entries in order of person, piece and copy; and each piece's speaker, numbered from 0."""
    entries = FeatureDir(directory).utterances(XVECTORS)
    if COPY_TABLE not in entries[0].tables:
        raise FarvoiceError(f"{directory}: has no {COPY_TABLE}; make it with steps/extract_training_embeddings.sh")
    entries.sort(key=lambda entry: list(map(int, entry.tables[COPY_TABLE].split())))
    places = [entry.tables[COPY_TABLE].split() for entry in entries]
    people = [int(person) for person, _, copy in places if copy == "0"]
    return entries, np.unique(people, return_inverse=True)[1]


def _load(directories: list[Path], leave_out: str) -> Background:
    """The first directory holds the ordinary voices."""
    listings, origin, read = list(map(_listing, directories)), Origin.needed(directories[0]), EmbeddingReader()
    plan, entries, speakers = PLANS[origin.kind], list[Utterance](), np.empty(0, int)
    for own_entries, own_speakers in listings:
        entries, speakers = entries + own_entries, np.r_[speakers, own_speakers + len(set(speakers))]
    copies = len(plan.copies)
    embeddings = np.empty((copies, len(speakers), sum(origin.blocks)), np.float16)
    for number, entry in enumerate(entries):
        embeddings[number % copies, number // copies] = read(entry).vector
    if leave_out:
        kept = [number for number, copy in enumerate(plan.copies) if copy.distortion != leave_out]
        embeddings, plan = embeddings[kept], replace(plan, copies=tuple(plan.copies[number] for number in kept))
    return Background(embeddings, origin.blocks, speakers, plan, np.arange(len(speakers)) < len(listings[0][1]))


def fold_job(
    folds: list[int], embeddings: list[Path], leave_out: str, cohort: bool, out: Path, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Writes the back end of all the speakers, and returns the target and impostor scores of each other fold."""
    background, trials = _load(embeddings, leave_out), []
    for fold in folds:
        held_out = (folds_of(background.speakers) == fold) & background.ordinary
        back_end = background.fit(~held_out, cohort, seed)
        if fold == _ALL:
            records.save(out / BACK_END_FILE, back_end)
        else:
            trials.append(background.trials(back_end, held_out))
    return trials


def run(
    runner: Runner,
    embeddings: Path,
    out: Path,
    options: BackEndOptions,
    random: SeedOptions,
    *,
    cohort: bool = False,
    other_voices: Path | None = None,
    leave_out: str = "",
) -> None:
    if leave_out and leave_out not in KINDS:
        raise FarvoiceError(f"--leave-out must be one of {', '.join(KINDS)}, not '{leave_out}'")
    directories = [embeddings, other_voices] if other_voices else [embeddings]
    output = runner.claim(out, directories, options, random, cohort, leave_out)
    if output is None:
        return
    pieces = np.bincount(_listing(embeddings)[1])
    origin = Origin.needed(embeddings)
    if other_voices and Origin.needed(other_voices) != origin:
        raise FarvoiceError(f"{other_voices}: was made by another extractor than {embeddings}")
    cohort = cohort and len(pieces) >= LEAST_SPEAKERS
    folds = [_ALL, *range(FOLDS)] if cohort and (pieces > 1).sum() >= LEAST_SPEAKERS else [_ALL]
    results = runner.map(
        "fold",
        fold_job,
        runner.split(output, folds),
        embeddings=[directory.absolute() for directory in directories],
        leave_out=leave_out,
        cohort=cohort,
        out=output.file(),
        seed=random.seed,
    )
    if trials := [fold for result in results for fold in result]:
        calibration = Calibration.of_folds(trials, PLANS[origin.kind].piece_seconds, options.session_discount)
        records.save(output.file(BACK_END_CALIBRATION), calibration)
    origin.write(output.file())
    output.commit()
