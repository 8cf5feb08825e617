"""Train a back end on EMBEDDINGS, from steps/extract_training_embeddings.sh, into OUT/back_end.npz.

--cohort true   the speakers are not the enrolled ones: also normalise scores against them, and calibrate the scores on
                folds of them that are held out in turn
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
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


def _load(directory: Path) -> Background:
    (entries, speakers), read = _listing(directory), EmbeddingReader()
    origin = Origin.needed(directory)
    copies = len(PLANS[origin.kind].copies)
    embeddings = np.empty((copies, len(speakers), sum(origin.blocks)), np.float16)
    for number, entry in enumerate(entries):
        embeddings[number % copies, number // copies] = read(entry).vector
    return Background(embeddings, origin.blocks, speakers, PLANS[origin.kind])


def fold_job(
    folds: list[int], embeddings: Path, cohort: bool, out: Path, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Writes the back end of all the speakers, and returns the target and impostor scores of each other fold."""
    background, trials = _load(embeddings), []
    for fold in folds:
        held_out = folds_of(background.speakers) == fold
        back_end = background.fit(~held_out, cohort, seed)
        if fold == _ALL:
            records.save(out / BACK_END_FILE, back_end)
        else:
            trials.append(background.trials(back_end, held_out))
    return trials


def run(
    runner: Runner, embeddings: Path, out: Path, options: BackEndOptions, random: SeedOptions, *, cohort: bool = False
) -> None:
    output = runner.claim(out, [embeddings], options, random, cohort)
    if output is None:
        return
    pieces = np.bincount(_listing(embeddings)[1])
    origin = Origin.needed(embeddings)
    cohort = cohort and len(pieces) >= LEAST_SPEAKERS
    folds = [_ALL, *range(FOLDS)] if cohort and (pieces > 1).sum() >= LEAST_SPEAKERS else [_ALL]
    results = runner.map(
        "fold",
        fold_job,
        runner.split(output, folds),
        embeddings=embeddings.absolute(),
        cohort=cohort,
        out=output.file(),
        seed=random.seed,
    )
    if trials := [fold for result in results for fold in result]:
        calibration = Calibration.of_folds(trials, PLANS[origin.kind].piece_seconds, options.session_discount)
        records.save(output.file(BACK_END_CALIBRATION), calibration)
    origin.write(output.file())
    output.commit()
