"""A voice as a vector, by a pretrained speaker network that runs on Kaldi's filterbanks."""

import math
from dataclasses import dataclass

import numpy as np

from farvoice.embeddings.base import Extractor
from farvoice.features.cepstra import LOG_FLOOR, CepstraOptions
from farvoice.models.onnx_runtime import OnnxGraph

_SHORTEST = 30  # frames; less speech is repeated, since a network's strides must leave something to pool
_SAME_NETWORK = 0.999  # the least cosine between the fingerprints of two exports of one checkpoint


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def same_network(fingerprint: np.ndarray, other: np.ndarray) -> bool:
    return fingerprint.shape == other.shape and cosine(fingerprint, other) >= _SAME_NETWORK


def pool(frames: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean and the unbiased standard deviation of (frames, channels), end to end. Weights may have any scale."""
    shares = (np.full(len(frames), 1 / len(frames)) if weights is None else weights / weights.sum()).astype(np.float32)
    mean = shares @ frames
    variance = shares @ np.square(frames - mean) / max(1 - shares @ shares, 1e-6)
    return np.concatenate([mean, np.sqrt(variance)])


@dataclass(frozen=True)
class Head:
    """The linear layer from pooled statistics to the embedding."""

    weight: np.ndarray  # (statistics, dimension)
    bias: np.ndarray

    def __call__(self, statistics: np.ndarray) -> np.ndarray:
        return statistics @ self.weight + self.bias


@dataclass(frozen=True)
class NetworkExtractor(Extractor):
    """`neural`'s extractor. With a `head`, the graph stops before the pooling, and callers may pool as they like."""

    TAG = "network"
    longest = 30.0

    graph: OnnxGraph
    features: CepstraOptions  # what the front end must compute
    sample_scale: float  # the network was trained on Kaldi's 16-bit samples times this
    fingerprint: np.ndarray  # the original export's embedding of a fixed signal, whatever became of its graph
    head: Head | None = None

    @property
    def frame_seconds(self) -> float:
        return self.features.hop / self.features.sample_frequency

    @property
    def blocks(self) -> list[int]:
        return [len(self.fingerprint)]

    def network_input(self, fbank: np.ndarray) -> np.ndarray:
        """Kaldi's log filterbank (frames, bins) at the network's scale, less its mean over time."""
        x = np.maximum(fbank + 2 * math.log(self.sample_scale), LOG_FLOOR, dtype=np.float32)
        return np.resize(x - x.mean(0), (max(len(x), _SHORTEST), x.shape[1]))

    def frames(self, fbank: np.ndarray) -> np.ndarray:
        """(fewer frames, channels), evenly spaced over the input, such that `head(pool(frames))` is the embedding.

        Without a head there is one row, which is the embedding.
        """
        return np.atleast_2d(self.graph.run(self.network_input(fbank)[None])[0][0])

    def embed(self, frames: np.ndarray) -> np.ndarray:
        output = self.frames(frames)
        return self.head(pool(output)) if self.head else output[0]
