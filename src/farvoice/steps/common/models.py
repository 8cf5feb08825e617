"""What the steps that put a system together have in common."""

from collections.abc import Sequence
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output, digest
from farvoice.live.store import ModelDir
from farvoice.steps.common.feature_dirs import FeatureDir
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.model import AnySystem, Model


def commit_model(output: Output, system: AnySystem, enrolment: Sequence[FeatureDir]) -> None:
    """The model takes its front end and its enrolment conditions from the enrolment features."""
    ModelDir.create(output.file(), Model(system, enrolment[0].front_end(), [d.condition() for d in enrolment]))
    output.commit()


def check_front_end(model: FrontEnd | None, path: Path, directories: Sequence[FeatureDir]) -> None:
    for directory in directories:
        if model and (own := directory.front_end()) and digest(own) != digest(model):
            raise FarvoiceError(f"{directory.path} was made with another front end than the model in {path}")


def enrolment_digest(enrolment: Sequence[FeatureDir]) -> str:
    """Of what `commit_model` takes from the features, so that a new speaker does not make a new model."""
    return digest([enrolment[0].front_end(), [directory.condition() for directory in enrolment]])
