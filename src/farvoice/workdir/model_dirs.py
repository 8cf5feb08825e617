"""What the steps that put a system together have in common."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.files import read_lines
from farvoice.jobs.outputs import Output, digest
from farvoice.store.directory import ModelDir
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.model import AnySystem, Model
from farvoice.systems.robust import Robust
from farvoice.workdir.feature_dirs import FeatureDir

SPEAKER_LIST = "speakers.txt"


def commit_model(
    output: Output, system: AnySystem, enrolment: Sequence[FeatureDir], front_end: FrontEnd | None = None
) -> None:
    """The model takes its enrolment conditions, and by default its front end, from the enrolment features."""
    conditions = [directory.condition() for directory in enrolment]
    ModelDir.create(output.file(), Model(system, front_end or enrolment[0].front_end(), conditions))
    output.commit()


def read_speaker_list(directory: Path) -> list[str]:
    """All whom steps/enroll.sh was given, with or without speech."""
    return [speaker for _, speaker in read_lines(directory / SPEAKER_LIST)]


def _single_channel(front_end: FrontEnd) -> FrontEnd:
    return replace(front_end, mics=0, reference=0, array=None, beamform=False)


def check_front_end(model: FrontEnd | None, path: Path, directories: Sequence[FeatureDir]) -> None:
    for directory in directories:
        if model and (own := directory.front_end()) and digest(_single_channel(own)) != digest(_single_channel(model)):
            raise FarvoiceError(f"{directory.path} was made with another front end than the model in {path}")


def enrolment_digest(enrolment: Sequence[FeatureDir]) -> str:
    """Of what `commit_model` takes from the features, so that a new speaker does not make a new model."""
    return digest([enrolment[0].front_end(), [directory.condition() for directory in enrolment]])


def at_site(model: Model, site: Path | None, condition: str) -> Model:
    """The model with what steps/learn_site.sh left in `site` for a condition."""
    if site is None or not isinstance(model.system, Robust):
        return model
    return replace(model, system=model.system.at_site(records.load(site / f"{condition}.npz", list[np.ndarray])))
