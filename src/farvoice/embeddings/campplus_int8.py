"""CAM++ written again as an 8-bit, channels-last graph, from filterbanks to the frames before its pooling.

Activations are unsigned bytes with a step for each channel. The steps are folded into the weights that read them, so
ONNX Runtime sees a scale of 1 nearly everywhere.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx

from farvoice.embeddings.campplus import BatchNorm, CamPlusPlus, Convolution, DenseBlock, DenseLayer, ResidualBlock
from farvoice.models.onnx_graph import CONTRIB, GraphWriter
from farvoice.models.onnx_runtime import OnnxGraph

# Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, and saturates. Neighbouring weights of one
# sign that add up to at most 128 cannot make it do so, and then every CPU gives the same sums. Rounding may add 2.
_PAIR_LIMIT = 126

# Ranges, as multiples of the measured ones. The 2-D layers lose more by rounding than by clipping; the dense layers,
# whose rare peaks carry much of a voice, lose more by clipping.
_MARGIN_2D, _MARGIN_DENSE = 0.9, 1.25
_DEVIATIONS = 12  # a dense block's channels have room for at least this many standard deviations above their means
_NARROWEST = 0.1  # of a tensor's widest channel: the range of a channel that was seldom active
_NEGATIVE_KEPT = 0.5  # of the range below 0 of a residual term; the ReLU after the sum hides the rest
_SPLIT_SHARE = 16  # a transition reads one channel in so many twice
_INPUT_RANGE = 24.0  # of log energies about their mean
_INPUT_COPIES = 4  # each rounded with another offset, so that their sum has 10 bits


class _Range(NamedTuple):
    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class _Grid:
    """A byte b stands for step (b - zero) + offset. Padding is `zero`, so what is padded must have no offset."""

    step: np.ndarray  # (channels,)
    zero: int = 0
    offset: np.ndarray | float = 0.0


class _Tensor(NamedTuple):
    name: str
    grid: _Grid


def round_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers (outputs, taps, inputs), and each output's step.

    A kernel's taps see nearly the same values, so they are rounded such that their errors cancel.
    """
    pairs = weights.reshape(len(weights), -1, 2)
    largest = np.maximum(pairs.clip(min=0).sum(2), -pairs.clip(max=0).sum(2)).max(1)
    step = np.maximum(largest, 1e-6 * largest.max()) / _PAIR_LIMIT
    exact = weights / step[:, None, None]
    errors = exact - np.round(exact)
    excess = np.round(errors.sum(1, keepdims=True))
    worst_first = np.argsort(np.argsort(-errors * np.sign(excess), 1), 1)
    return np.round(exact) + np.sign(excess) * (worst_first < np.abs(excess)), step


def _time_first(layer: Convolution) -> Convolution:
    """For tensors of (time, frequency, channels). The padding is the same on every side."""
    geometry = {key: values[::-1] for key, values in layer.geometry.items()}
    return replace(layer, weight=layer.weight.swapaxes(2, 3), geometry=geometry)


class _Writer(GraphWriter):
    def __init__(self, network: CamPlusPlus, ranges: np.ndarray) -> None:
        super().__init__()
        names, sizes = zip(*network.activations(), strict=True)
        if sum(sizes) != ranges.shape[1]:
            raise ValueError("the ranges are another network's")
        parts = np.split(ranges.astype(float), np.cumsum(sizes)[:-1], 1)
        self.ranges = {name: _Range(*part) for name, part in zip(names, parts, strict=True)}

    def scale_and_zero(self, zero: int = 0, scale: float = 1) -> tuple[str, str]:
        return self.constant(scale), self.constant(zero, np.uint8)

    def rectified(self, name: str, margin: float) -> _Grid:
        """A grid that starts at 0, so that rounding to it is also the ReLU."""
        high = self.ranges[name].high
        return _Grid(margin * np.maximum(high, _NARROWEST * high.max()) / 255)

    def shared(self, name: str) -> _Grid:
        """One step for all channels, as an addition needs."""
        low, _, high = self.ranges[name]
        span = high.max() - _NEGATIVE_KEPT * min(low.min(), 0)
        return _Grid(np.full(len(high), _MARGIN_2D * span / 255), round(255 * (1 - high.max() / span)))

    def integer_convolution(
        self, x: _Tensor, layer: Convolution, weight: np.ndarray, step: np.ndarray, bias: np.ndarray, grid: _Grid
    ) -> _Tensor:
        inputs = [x.name, *self.scale_and_zero(x.grid.zero)]
        inputs += [self.constant(weight, np.int8), self.constant(step / grid.step), self.constant(0, np.int8)]
        inputs += [*self.scale_and_zero(grid.zero), self.constant(np.round((bias - grid.offset) / step), np.int32)]
        return _Tensor(self.node("QLinearConv", *inputs, domain=CONTRIB, channels_last=1, **layer.geometry), grid)

    def convolution(self, x: _Tensor, layer: Convolution, grid: _Grid) -> _Tensor:
        """The bias takes up what rounding the weights does to the mean input."""
        weight = np.moveaxis(layer.weight, 1, -1)
        taps = weight.reshape(len(weight), -1, weight.shape[-1])
        integers, step = round_weights(taps * x.grid.step)
        mean = self.ranges[layer.input].mean
        bias = layer.bias + taps.sum(1) @ mean - step * (integers.sum(1) @ ((mean - x.grid.offset) / x.grid.step))
        return self.integer_convolution(x, layer, np.moveaxis(integers.reshape(weight.shape), -1, 1), step, bias, grid)

    def stem(self, features: str, bins: int, layer: Convolution) -> _Tensor:
        """The kernels take four channels in the time of one, so the single channel is spread over four."""
        step, copies = _INPUT_RANGE / 128, np.arange(_INPUT_COPIES)
        spread = self.constant(np.repeat(np.eye(bins), _INPUT_COPIES, 1))
        offsets = self.constant(np.tile((copies - copies.mean()) / _INPUT_COPIES * step, bins))
        x = self.node("Gemm", self.node("Reshape", features, self.integers(-1, bins)), spread, offsets)
        x = self.node("Reshape", x, self.integers(1, -1, bins, _INPUT_COPIES))
        rounded = _Tensor(self.node("QuantizeLinear", x, *self.scale_and_zero(128, step)), _Grid(np.array(step), 128))
        weight_step = np.abs(layer.weight).max((1, 2, 3), keepdims=True) / (_INPUT_COPIES * _PAIR_LIMIT // 2)
        shares = (np.round(layer.weight / weight_step) + copies[:, None, None]) // _INPUT_COPIES
        grid = self.rectified(layer.output, _MARGIN_2D)
        return self.integer_convolution(rounded, layer, shares, weight_step.ravel() * step, layer.bias, grid)

    def residual_block(self, x: _Tensor, block: ResidualBlock, output: str) -> _Tensor:
        y = self.convolution(x, _time_first(block.first), self.rectified(block.first.output, _MARGIN_2D))
        y = self.convolution(y, _time_first(block.second), self.shared(block.second.output))
        if block.shortcut:
            x = self.convolution(x, _time_first(block.shortcut), self.shared(block.shortcut.output))
        grid = self.shared(output)
        terms = [
            name for term in (x, y) for name in (term.name, *self.scale_and_zero(term.grid.zero, term.grid.step[0]))
        ]
        return _Tensor(self.node("QLinearAdd", *terms, *self.scale_and_zero(0, grid.step[0]), domain=CONTRIB), grid)

    def flattened(self, x: _Tensor, reader: Convolution) -> tuple[_Tensor, Convolution]:
        """Frequency joins the channels. Here it varies slowest and in the export fastest, so `reader` is reordered."""
        width, channels = reader.weight.shape[1], len(x.grid.step)
        order = np.arange(width).reshape(channels, -1).T.ravel()
        self.ranges[reader.input] = _Range(*(values[order] for values in self.ranges[reader.input]))
        flat = self.node("Reshape", x.name, self.integers(1, -1, width))
        grid = _Grid(np.tile(x.grid.step, width // channels))
        return _Tensor(flat, grid), replace(reader, weight=reader.weight[:, order])

    def without_outliers(self, x: _Tensor, reader: Convolution) -> tuple[_Tensor, Convolution]:
        """A few channels' large weights would coarsen the step of all. Copies of those channels share their weights."""
        width = len(x.grid.step)
        sizes, copies = np.abs(reader.weight[..., 0] * x.grid.step), np.ones(width, int)
        sizes /= np.sqrt(np.square(sizes).mean(1, keepdims=True)) + 1e-30
        harm = (sizes**4).sum(0)
        for _ in range(width // _SPLIT_SHARE):
            copies[(harm / copies**4).argmax()] += 1
        extra = np.arange(width).repeat(copies - 1)
        order = np.r_[:width, extra]
        self.ranges[reader.input] = _Range(*(values[order] for values in self.ranges[reader.input]))
        wider = self.node("Concat", x.name, self.node("Gather", x.name, self.integers(*extra), axis=2), axis=2)
        grid = _Grid(x.grid.step[order], 0, np.asarray(x.grid.offset)[order])
        return _Tensor(wider, grid), replace(reader, weight=(reader.weight / copies[:, None])[:, order])

    def segments(self, x: str, length: int) -> tuple[str, str]:
        """Each frame's segment; and a matrix (segments, frames) that adds each segment's mean to the overall mean."""
        zero, one = self.constant(0, np.int64), self.constant(1, np.int64)
        frames = self.node("Range", zero, self.node("Gather", self.node("Shape", x), one), one)
        segment = self.node("Div", frames, self.constant(length, np.int64))
        count = self.node("Add", self.node("ReduceMax", segment, keepdims=0), one)
        rows = self.node("Unsqueeze", self.node("Range", zero, count, one), self.integers(1))
        member = self.node("Cast", self.node("Equal", rows, segment), to=onnx.TensorProto.FLOAT)
        within = self.node("Div", member, self.node("ReduceSum", member, self.integers(1)))
        return segment, self.node("Add", within, self.node("Reciprocal", self.node("ReduceSum", member)))

    def dense_grid(self, block: DenseBlock) -> _Grid:
        """One grid for all the readers of a block's channels. It starts where the first of their ReLUs opens."""
        low, _, high = self.ranges[block.norm.input]
        mean = block.norm.mean
        top = mean + np.maximum(_MARGIN_DENSE * (high - mean), _DEVIATIONS * block.norm.deviation)
        bottom = mean.copy()
        for norm in [block.norm, *(layer.norm for layer in block.layers)]:
            opens = np.where(norm.scale > 0, -norm.shift / norm.scale, -np.inf)
            bottom[: len(opens)] = np.minimum(bottom[: len(opens)], opens)
        bottom = np.maximum(bottom, mean - _MARGIN_DENSE * np.abs(mean - low))
        return _Grid((top - bottom) / 255, 0, bottom)

    def norm_and_relu(self, x: str, grid: _Grid, norm: BatchNorm, output: str) -> _Tensor:
        """relu(a x + b) is a (max(x, t) - t) with t = -b / a, or the same with min if a < 0. Only max need be run."""
        step, bottom = grid.step[: len(norm.scale)], np.asarray(grid.offset)[: len(norm.scale)]
        exact = (-norm.shift / norm.scale - bottom) / step
        threshold, rising = np.round(exact).clip(0, 255), norm.scale > 0
        x = self.node("Max", x, self.constant(np.where(rising, threshold, 0), np.uint8))
        if not rising.all():
            x = self.node("Min", x, self.constant(np.where(rising, 255, threshold), np.uint8))
        # Rounding the threshold shifts the output only while the ReLU is open. A Gaussian input would keep it open for
        # about this share of the time.
        open_share = (1.25 * self.ranges[output].mean / np.abs(norm.scale * norm.deviation)).clip(0, 1)
        open_share[np.where(rising, exact < 0, exact > 255)] = 1
        offset = norm.scale * step * (open_share * (threshold - exact) - threshold)
        return _Tensor(x, _Grid(norm.scale * step, 0, offset))

    def dense_layer(self, x: str, grid: _Grid, layer: DenseLayer, segment: str, averages: str) -> str:
        """The mask is the same throughout a segment, so it is computed once for each."""
        rectified = self.norm_and_relu(x, grid, layer.norm, layer.bottleneck.input)
        hidden = self.convolution(rectified, layer.bottleneck, self.rectified(layer.bottleneck.output, _MARGIN_DENSE))
        low, _, high = self.ranges[layer.local.output]
        local = self.convolution(hidden, layer.local, _Grid(_MARGIN_DENSE * np.maximum(high, -low) / 127, 128))

        context = self.node("MatMul", averages, self.node("DequantizeLinear", hidden.name, *self.scale_and_zero()))
        context = self.node("Squeeze", context, self.integers(0))
        weights = self.constant((layer.context.weight[..., 0] * hidden.grid.step).T), self.constant(layer.context.bias)
        context = self.node("FusedGemm", context, *weights, activation="Relu", domain=CONTRIB)
        mask = self.node("Gemm", context, self.constant(layer.mask.weight[..., 0].T), self.constant(layer.mask.bias))

        added = slice(len(layer.norm.scale), len(layer.norm.scale) + len(high))
        mask = self.node("Mul", self.node("Sigmoid", mask), self.constant(local.grid.step / grid.step[added]))
        y = self.node("DequantizeLinear", local.name, *self.scale_and_zero(local.grid.zero))
        y = self.node("Mul", y, self.node("Gather", mask, segment))
        y = self.node("Sub", y, self.constant((grid.offset / grid.step)[added]))
        return self.node("Concat", x, self.node("QuantizeLinear", y, *self.scale_and_zero()), axis=2)


def write_int8(network: CamPlusPlus, ranges: np.ndarray, bins: int) -> OnnxGraph:
    """Takes (1, frames, bins) and gives (1, fewer frames, channels). `ranges` are those of `measure_ranges`."""
    writer = _Writer(network, ranges)
    x = writer.stem(writer.input("features", [1, "frames", bins]), bins, _time_first(network.stem))
    readers = [*(block.first for block in network.residual_blocks[1:]), network.last_2d]
    for residual, reader in zip(network.residual_blocks, readers, strict=True):
        x = writer.residual_block(x, residual, reader.input)
    x = writer.convolution(x, _time_first(network.last_2d), writer.rectified(network.last_2d.output, _MARGIN_2D))
    x, entry = writer.flattened(x, network.tdnn)
    segments = None
    for block in network.dense_blocks:
        grid, width = writer.dense_grid(block), len(entry.weight)
        bottom = np.array(grid.offset)
        if entry.input == network.tdnn.input:  # a ReLU follows it, which is a grid that starts at 0
            bottom[:width] = bottom[:width].clip(min=0)
            grid = replace(grid, offset=bottom)
        channels = writer.convolution(x, entry, _Grid(grid.step[:width], 0, bottom[:width])).name
        segments = segments or writer.segments(channels, network.segment)
        for layer in block.layers:
            channels = writer.dense_layer(channels, grid, layer, *segments)
        x = writer.norm_and_relu(channels, grid, block.norm, block.transition.input)
        x, entry = writer.without_outliers(x, block.transition)
    x = writer.convolution(x, entry, writer.rectified(entry.output, _MARGIN_DENSE))
    frames = writer.node("DequantizeLinear", x.name, *writer.scale_and_zero())
    return writer.finish(writer.node("Mul", frames, writer.constant(x.grid.step)))
