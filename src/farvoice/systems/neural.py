"""`neural`: the embedding system on a pretrained speaker network, and the back end that comes with the package."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.embeddings.network import NetworkExtractor, same_network
from farvoice.features.stream import Stream, StreamOptions
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.calibration import Calibration
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.embedding_plans import NEURAL_PLAN
from farvoice.systems.frontend import FrontEnd
from farvoice.systems.model import Model
from farvoice.vad.silero import SileroDetector

NEURAL = "neural"
PACKAGED_BACK_END = Path(__file__).with_name("neural_back_end.npz")


@dataclass(frozen=True)
class PackagedBackEnd:
    fingerprint: np.ndarray  # of the network that it was trained for
    back_end: BackEnd
    calibration: Calibration


def packaged_back_end(extractor: NetworkExtractor) -> PackagedBackEnd | None:
    """None for any network but the one that it was trained for."""
    packaged: PackagedBackEnd = records.load(PACKAGED_BACK_END, PackagedBackEnd)
    return packaged if same_network(packaged.fingerprint, extractor.fingerprint) else None


def plain_cosine(extractor: NetworkExtractor) -> BackEnd:
    """How the network's makers compare its embeddings."""
    return BackEnd.cosine(np.zeros_like(extractor.fingerprint))


def neural_front_end(extractor: NetworkExtractor, detector: SileroDetector, channel: int = 0) -> FrontEnd:
    return FrontEnd([Stream(extractor.features, StreamOptions())], detector, channel)


def ready_model(extractor: NetworkExtractor, detector: SileroDetector) -> tuple[Model, dict[str, Calibration]]:
    """A model that needs no training, and its thresholds. Without a packaged back end there are none."""
    packaged = packaged_back_end(extractor)
    back_end = packaged.back_end if packaged else plain_cosine(extractor)
    system = EmbeddingSystem(NEURAL, extractor, back_end, NEURAL_PLAN.weights)
    model = Model(system, neural_front_end(extractor, detector), NEURAL_PLAN.conditions())
    return model, {NEURAL: packaged.calibration} if packaged else {}
