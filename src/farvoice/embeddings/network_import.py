"""From an ONNX export of WeSpeaker or 3D-Speaker to an extractor: checked, fingerprinted and, if it can be, fast."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.embeddings.campplus import read_campplus
from farvoice.embeddings.campplus_int8 import write_int8
from farvoice.embeddings.network import Head, NetworkExtractor, cosine, same_network
from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.features.framing import FULL_SCALE
from farvoice.features.probe import probe_signal
from farvoice.models.onnx_graph import parse
from farvoice.models.onnx_runtime import OnnxGraph

PACKAGED_RANGES = Path(__file__).with_name("campplus_ranges.npz")
_FAITHFUL = 0.98  # the least cosine between a rewritten graph's embedding of the probe and the original's
_PROBE_FRAMES = 400  # a whole number of CAM++'s segments: releases of ONNX Runtime disagree about the mean of a part


@dataclass(frozen=True)
class ActivationRanges:
    """What 8-bit arithmetic must know of one checkpoint."""

    fingerprint: np.ndarray
    ranges: np.ndarray  # of `campplus.measure_ranges`


def _not_a_speaker_network(reason: str) -> FarvoiceError:
    return FarvoiceError(f"not a speaker network of WeSpeaker or 3D-Speaker: {reason}")


def _features(graph: OnnxGraph) -> tuple[CepstraOptions, float]:
    """The filterbank and the scale of samples, from the metadata that sherpa-onnx adds, or else the makers' habits."""
    inputs, outputs = graph.session.get_inputs(), graph.session.get_outputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 3 or not isinstance(inputs[0].shape[2], int) or len(outputs) != 1:
        takes = ", ".join(f"{port.name} {port.shape}" for port in inputs)
        raise _not_a_speaker_network(f"it should take (batch, frames, bins) and give one output, but takes {takes}")
    metadata = graph.session.get_modelmeta().custom_metadata_map
    framework = metadata.get("framework", "wespeaker" if inputs[0].name == "feats" else "3d-speaker")
    if framework not in ("wespeaker", "3d-speaker"):
        raise _not_a_speaker_network(f"its metadata names the framework '{framework}'")
    rate = metadata.get("sample_rate", "16000")
    if not rate.isdecimal():
        raise _not_a_speaker_network(f"its metadata gives the sample rate '{rate}'")
    wespeaker = framework == "wespeaker"
    features = CepstraOptions(
        feature_type="fbank",
        sample_frequency=int(rate),
        window_type="hamming" if wespeaker else "povey",
        num_mel_bins=inputs[0].shape[2],
        use_energy=False,
    )
    unit_samples = metadata.get("normalize_samples", "0" if wespeaker else "1") == "1"
    return features, 1 / FULL_SCALE if unit_samples else 1.0


def _probe(features: CepstraOptions) -> np.ndarray:
    return cepstra(probe_signal(features.sample_frequency), features)[0][:_PROBE_FRAMES]


def as_exported(content: bytes) -> NetworkExtractor:
    """The extractor that runs an ONNX file as it is."""
    graph = OnnxGraph.from_bytes(content)
    parse(graph)
    extractor = NetworkExtractor(graph, *_features(graph), fingerprint=np.empty(0))
    probe = _probe(extractor.features)
    whole, part = (graph.run(extractor.network_input(x)[None])[0] for x in (probe, probe[: len(probe) // 4]))
    if np.ndim(whole) != 2 or whole.shape != part.shape or whole.size < 2 or whole.dtype != np.float32:
        raise _not_a_speaker_network(f"it should give one vector for speech of any length, but gives {np.shape(whole)}")
    if not np.isfinite(whole).all() or np.array_equal(whole, part):
        raise _not_a_speaker_network("its output is not finite, or does not depend on the speech")
    return replace(extractor, fingerprint=whole[0])


def accelerated(extractor: NetworkExtractor, measured: ActivationRanges) -> NetworkExtractor:
    """In 8 bits if it is the CAM++ that was measured and the result agrees with the original; otherwise unchanged."""
    if not same_network(extractor.fingerprint, measured.fingerprint):
        return extractor
    try:
        network = read_campplus(extractor.graph)
        head = Head(network.head.weight[..., 0].T.astype(np.float32), network.head.bias.astype(np.float32))
        fast = replace(
            extractor, graph=write_int8(network, measured.ranges, extractor.features.num_mel_bins), head=head
        )
        agreement = cosine(fast.embed(_probe(fast.features)), extractor.fingerprint)
    except (ValueError, LookupError, FarvoiceError):  # an exporter laid the layers out in a way that we do not know
        return extractor
    return fast if agreement >= _FAITHFUL else extractor


def import_network(content: bytes) -> NetworkExtractor:
    return accelerated(as_exported(content), records.load(PACKAGED_RANGES, ActivationRanges))
