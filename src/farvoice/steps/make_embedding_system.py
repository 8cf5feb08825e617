"""Put an embedding system called NAME together, for the enrolment embeddings under DATA.

--extractor DIR   what made the embeddings; without it they are another toolkit's, and the system takes no audio
--back-end DIR    from steps/train_back_end.sh; without it, the score is the cosine: a pretrained network's plain one,
                  or else that about the mean enrolment embedding
"""

from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.embeddings.base import mean_vector
from farvoice.embeddings.network import NetworkExtractor
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.runner import Runner
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.calibration import Calibration
from farvoice.scoring.cohort_geometry import CohortGeometry
from farvoice.systems.embedding import AnyExtractor, EmbeddingSystem
from farvoice.systems.embedding_plans import PLANS
from farvoice.systems.embedding_training import LEAST_SPEAKERS
from farvoice.systems.neural import plain_cosine
from farvoice.workdir.embedding_dirs import (
    BACK_END_CALIBRATION,
    BACK_END_FILE,
    EmbeddingReader,
    check_extractor,
    read_extractor,
)
from farvoice.workdir.feature_dirs import XVECTORS, FeatureDir, inputs_of
from farvoice.workdir.model_dirs import commit_model, enrolment_digest


def _cosine(extractor: AnyExtractor | None, enrolment: FeatureDir) -> BackEnd:
    if isinstance(extractor, NetworkExtractor):
        return plain_cosine(extractor)
    if (centre := mean_vector(map(EmbeddingReader(), enrolment.utterances(XVECTORS)))) is None:
        raise FarvoiceError(f"{enrolment.path}: has no embeddings")
    return BackEnd.cosine(centre)


def _weights(enrolment: list[FeatureDir]) -> np.ndarray:
    """Conditions other than the usual ones count equally."""
    names = [directory.condition().name for directory in enrolment]
    usual = (plan.weights for plan in PLANS.values() if names == list(plan.enrolment))
    return next(usual, np.full(len(names), 1 / len(names), np.float32))


def run(
    runner: Runner, name: str, data: Path, out: Path, *, extractor: Path | None = None, back_end: Path | None = None
) -> None:
    enrolment = FeatureDir.under(data)
    inputs = inputs_of([] if back_end else enrolment[:1], extractor, back_end)
    output = runner.claim(out, inputs, name, enrolment_digest(enrolment))
    if output is None:
        return
    loaded, thresholds = read_extractor(extractor) if extractor else None, {}
    check_extractor(loaded, extractor or out, [*filter(None, [back_end]), *(directory.path for directory in enrolment)])
    if back_end and (back_end / BACK_END_CALIBRATION).exists():
        thresholds[name] = records.load(back_end / BACK_END_CALIBRATION, Calibration)
    elif back_end:
        lack = f"scores are not log-likelihood ratios: that needs {LEAST_SPEAKERS} background speakers of 8 s each"
        write_notes(output.file(), [(lack, name)])
    scoring = records.load(back_end / BACK_END_FILE, BackEnd) if back_end else _cosine(loaded, enrolment[0])
    system = EmbeddingSystem(name, loaded, scoring, _weights(enrolment), geometry=CohortGeometry.of(scoring))
    commit_model(output, system, enrolment, thresholds=thresholds)
