"""What the steps that put a system together have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.files import read_lines
from farvoice.jobs.outputs import Output, digest
from farvoice.kaldi.datadir import Utterance
from farvoice.scoring.calibration import Calibration
from farvoice.store.directory import ModelDir
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.model import AnySystem, Model, Site
from farvoice.workdir.embedding_dirs import EmbeddingReader, check_extractor
from farvoice.workdir.feature_dirs import FEATS, XVECTORS, FeatureDir, SpeechReader

SPEAKER_LIST = "speakers.txt"


def commit_model(
    output: Output,
    system: AnySystem,
    enrolment: Sequence[FeatureDir],
    front_end: FrontEnd | None = None,
    thresholds: dict[str, Calibration] | None = None,
) -> None:
    """The model takes its enrolment conditions, and by default its front end, from the enrolment features."""
    conditions = [directory.condition() for directory in enrolment]
    ModelDir.create(output.file(), Model(system, front_end or enrolment[0].front_end(), conditions), thresholds)
    output.commit()


def read_speaker_list(directory: Path) -> list[str]:
    """All whom steps/enroll.sh was given, with or without speech."""
    return [speaker for _, speaker in read_lines(directory / SPEAKER_LIST)]


def _single_channel(front_end: FrontEnd) -> FrontEnd:
    return replace(front_end, mics=0, reference=0, array=None, beamform=False, adaptive_beam=None)


def check_front_end(model: FrontEnd | None, path: Path, directories: Sequence[FeatureDir]) -> None:
    for directory in directories:
        if (
            model
            and (used := directory.front_end())
            and digest(_single_channel(used)) != digest(_single_channel(model))
        ):
            raise FarvoiceError(f"{directory.path} was made with another front end than the model in {path}")


def check_inputs(store: ModelDir, directories: Sequence[FeatureDir]) -> None:
    """Refuse features or embeddings that were not made as the model's own were."""
    check_front_end(store.model.front_end, store.path, directories)
    if isinstance(system := store.model.system, EmbeddingSystem):
        check_extractor(system.extractor, store.path, [directory.path for directory in directories])


def input_utterances(model: Model, directory: FeatureDir) -> list[Utterance]:
    return directory.utterances(XVECTORS if isinstance(model.system, EmbeddingSystem) else FEATS)


def input_reader(model: Model) -> Callable[[Utterance], Any]:
    """Reads an utterance as the model's system takes it: its `Embedding`, or its `Speech`."""
    return EmbeddingReader() if isinstance(model.system, EmbeddingSystem) else SpeechReader()


def enrolment_digest(enrolment: Sequence[FeatureDir]) -> str:
    """Of what `commit_model` takes from the features, so that a new speaker does not make a new model."""
    return digest([enrolment[0].front_end(), [directory.condition() for directory in enrolment]])


def at_site(model: Model, site: Path | None, condition: str) -> Model:
    """The model with what steps/learn_site.sh left in `site` for a condition."""
    return model.at_site(records.load(site / f"{condition}.npz", Site)) if site else model
