"""The layers of CAM++ (Wang et al., 2023), read from an ONNX export, and the ranges of their activations.

Exporters differ in the names of nodes and in how they spell the pooling, but not in the order of the layers that hold
weights. So only those are read. Whoever builds on the result must check it against the export's own output.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from farvoice.models.onnx_graph import attributes, constants, parse, with_outputs
from farvoice.models.onnx_runtime import OnnxGraph


@dataclass(frozen=True)
class BatchNorm:
    """y = scale x + shift"""

    scale: np.ndarray
    shift: np.ndarray
    mean: np.ndarray  # of x, in training
    deviation: np.ndarray
    input: str


@dataclass(frozen=True)
class Convolution:
    weight: np.ndarray  # (outputs, inputs, time) or (outputs, inputs, frequency, time)
    bias: np.ndarray
    geometry: dict[str, list[int]]  # ONNX's strides, pads and dilations
    input: str  # the names of its tensors in the export
    output: str

    def followed_by(self, norm: BatchNorm) -> "Convolution":
        return replace(self, weight=(self.weight.T * norm.scale).T, bias=self.bias * norm.scale + norm.shift)


@dataclass(frozen=True)
class ResidualBlock:
    first: Convolution
    second: Convolution
    shortcut: Convolution | None


@dataclass(frozen=True)
class DenseLayer:
    """Reads all the channels so far, and adds a few: a local convolution, times a mask from the wider context."""

    norm: BatchNorm
    bottleneck: Convolution
    local: Convolution
    context: Convolution
    mask: Convolution


@dataclass(frozen=True)
class DenseBlock:
    layers: list[DenseLayer]
    norm: BatchNorm
    transition: Convolution


@dataclass(frozen=True)
class CamPlusPlus:
    stem: Convolution  # this and the next two work on time and frequency
    residual_blocks: list[ResidualBlock]
    last_2d: Convolution
    tdnn: Convolution
    dense_blocks: list[DenseBlock]
    segment: int  # frames over which a mask's context is averaged
    head: Convolution  # from the pooled mean and standard deviation to the embedding

    def _convolutions(self) -> Iterator[Convolution]:
        yield from (self.stem, self.last_2d, self.tdnn)
        for residual in self.residual_blocks:
            yield from filter(None, (residual.first, residual.second, residual.shortcut))
        for block in self.dense_blocks:
            yield block.transition
            for layer in block.layers:
                yield from (layer.bottleneck, layer.local)

    def activations(self) -> list[tuple[str, int]]:
        """The name and channels of each tensor whose range matters, in an order that is the same for every export."""
        found = [(block.norm.input, len(block.norm.scale)) for block in self.dense_blocks]
        for layer in self._convolutions():
            found += [(layer.input, layer.weight.shape[1]), (layer.output, len(layer.weight))]
        return found


def _layers(source: OnnxGraph) -> tuple[list[Convolution | BatchNorm], set[int]]:
    """The layers with weights, each batch norm folded into a convolution where it can be; and the pools' lengths."""
    graph = parse(source).graph
    values, readers = constants(graph), Counter(name for node in graph.node for name in node.input)
    layers: list[Convolution | BatchNorm] = []
    for node in graph.node:
        if node.op_type not in ("Conv", "BatchNormalization"):
            continue
        settings, weights = attributes(node), [values[name].astype(float) for name in node.input[1:]]
        if node.op_type == "Conv":
            geometry: dict = {key: settings[key] for key in ("strides", "pads", "dilations") if key in settings}
            bias = weights[1] if len(weights) > 1 else np.zeros(len(weights[0]))
            layers.append(Convolution(weights[0], bias, geometry, node.input[0], node.output[0]))
            continue
        gain, shift, mean, variance = weights
        deviation = np.sqrt(variance + settings.get("epsilon", 1e-5))
        norm = BatchNorm(gain / deviation, shift - mean * gain / deviation, mean, deviation, node.input[0])
        previous = layers[-1]
        if isinstance(previous, Convolution) and previous.output == norm.input and readers[norm.input] == 1:
            layers[-1] = replace(previous.followed_by(norm), output=node.output[0])
        else:
            layers.append(norm)
    return layers, {attributes(node)["kernel_shape"][0] for node in graph.node if node.op_type == "AveragePool"}


def _residual_blocks(layers: list[Convolution]) -> Iterator[ResidualBlock]:
    shortcuts = {layer.input: layer for layer in layers if layer.weight.shape[2:] == (1, 1)}
    wide = [layer for layer in layers if layer.weight.shape[2:] != (1, 1)]
    for first, second in zip(wide[::2], wide[1::2], strict=True):
        yield ResidualBlock(first, second, shortcuts.get(first.input))


def read_campplus(source: OnnxGraph) -> CamPlusPlus:
    """Raises ValueError or LookupError for a network of another shape."""
    layers, (segment,) = _layers(source)
    last = layers.pop()
    head = layers.pop() if isinstance(last, BatchNorm) else last
    if not isinstance(head, Convolution):
        raise ValueError("no linear layer after the pooling")
    starts = [n for n, layer in enumerate(layers) if isinstance(layer, BatchNorm)]
    stem, *residual, last_2d, tdnn = (layer for layer in layers[: starts[0]] if isinstance(layer, Convolution))
    blocks: list[DenseBlock] = []
    dense: list[DenseLayer] = []
    for start, end in itertools.pairwise([*starts, len(layers)]):
        match layers[start:end]:
            case [BatchNorm() as norm, Convolution() as transition]:
                blocks.append(DenseBlock(dense, norm, transition))
                dense = []
            case [BatchNorm() as norm, Convolution() as bottleneck, *others]:
                convolutions = (layer for layer in others if isinstance(layer, Convolution))
                local, context, mask = sorted(convolutions, key=lambda layer: -layer.weight.shape[2])
                dense.append(DenseLayer(norm, bottleneck, local, context, mask))
            case _:
                raise ValueError("a batch norm without a convolution")
    head = head.followed_by(last) if isinstance(last, BatchNorm) else head
    return CamPlusPlus(stem, list(_residual_blocks(residual)), last_2d, tdnn, blocks, segment, head)


def measure_ranges(source: OnnxGraph, inputs: Iterable[np.ndarray]) -> np.ndarray:
    """(3, channels): the least, mean and greatest value of each channel of `activations`, over the network's inputs."""
    names = [name for name, _ in read_campplus(source).activations()]
    distinct = sorted(set(names))
    graph, measured = with_outputs(source, distinct), []
    for features in inputs:
        outputs = dict(zip(distinct, graph.run(features[None]), strict=True))
        channels = [outputs[name].reshape(outputs[name].shape[1], -1) for name in names]
        measured.append(np.hstack([[x.min(1), x.mean(1), x.max(1)] for x in channels]))
    lows, means, highs = np.swapaxes(measured, 0, 1)
    return np.array([lows.min(0), means.mean(0), highs.max(0)], np.float16)
