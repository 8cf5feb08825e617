"""Measure each area's error at each alpha, from the gmm-pdcmn and hmm-pdcmn scores of TEST under SCORES.

AREAS is from steps/make_areas.sh. On test speech this is paper 1's figure 3; on held-out speech it fits table 3.
"""

from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.layout import condition_name
from farvoice.jobs.runner import Runner
from farvoice.report.labels import label_scores
from farvoice.scoring.alpha import AlphaSweep, errors_by_alpha
from farvoice.workdir.area_layout import read_layout


def sweep_job(areas: list[tuple[str, list[Path]]]) -> dict[str, np.ndarray]:
    errors = {}
    for area, directories in areas:
        gmm, hmm = (label_scores(directory / "scores", None, directory / "utt2spk") for directory in directories)
        shape = len(gmm.pairs.tests), len(gmm.pairs.models)
        if len(gmm.is_target) == shape[0] * shape[1] and gmm.is_target.any():  # identification needs every pair
            is_target = gmm.is_target.reshape(shape)
            known = is_target.any(1)
            first, second = (trials.pairs.values.reshape(shape)[known] for trials in (gmm, hmm))
            errors[area] = errors_by_alpha(first, second, is_target[known].argmax(1))
    return errors


def run(runner: Runner, areas: Path, scores: Path, test: str, out: Path) -> None:
    found = []
    for area in read_layout(areas).areas:
        directories = [(scores / f"{model}-pdcmn" / test / condition_name(area)).absolute() for model in ("gmm", "hmm")]
        if all(map(runner.knows, directories)):
            found.append((area, directories))
    if output := runner.claim(out, [path for _, directories in found for path in directories], test):
        results = runner.map("sweep", sweep_job, runner.split(output, found)) if found else []
        records.save(
            output.file("alpha.npz"),
            AlphaSweep(test, {area: errors for part in results for area, errors in part.items()}),
        )
        output.commit()
