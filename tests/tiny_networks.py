"""Small ONNX networks with the interfaces of the real ones, so that tests need no download."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from farvoice.models.onnx_graph import GraphWriter
from farvoice.store.networks import MODELS_VARIABLE, SPEAKER_NETWORK, SPEECH_DETECTOR

REAL = Path(os.environ[MODELS_VARIABLE]).absolute() if os.environ.get(MODELS_VARIABLE) else None
needs_real_networks = pytest.mark.skipif(not REAL, reason=f"{MODELS_VARIABLE} is not set")


def serialised(writer, *outputs, **metadata):
    model = writer.model(*outputs)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def speaker_network(seed=0, name="x", bins=80, **metadata):
    """The logarithms of the variances of 96 random projections of the spectrum's ripple, less their mean."""
    rng, writer = np.random.default_rng(seed), GraphWriter()
    projections = np.zeros((bins, 96))
    for column in range(96):
        projections[rng.integers(bins - 4) + np.arange(4), column] = np.diff(rng.normal(size=3), prepend=0, append=0)
    x = writer.node("MatMul", writer.input(name, ["batch", "frames", bins]), writer.constant(projections))
    x = writer.node("ReduceMean", writer.node("Mul", x, x), writer.integers(1), keepdims=0)
    x = writer.node(
        "Log",
        writer.node(
            "Add", writer.node("Div", x, writer.constant(np.square(projections).sum(0))), writer.constant(0.01)
        ),
    )
    return serialised(writer, writer.node("Sub", x, writer.node("ReduceMean", x, writer.integers(1))), **metadata)


def speech_detector():
    """Takes any step above 60 dB below full scale for speech."""
    writer = GraphWriter()
    x, state = writer.input("input", [1, "samples"]), writer.input("state", [2, 1, 128])
    writer.input("sr", [], onnx.TensorProto.INT64)
    power = writer.node("ReduceMean", writer.node("Mul", x, x), writer.integers(1))
    probability = writer.node("Div", power, writer.node("Add", power, writer.constant(2e-6)))
    return serialised(writer, probability, writer.node("Identity", state))


def write_networks(folder):
    """A folder for FARVOICE_MODELS."""
    folder.mkdir(exist_ok=True)
    (folder / SPEAKER_NETWORK.name).write_bytes(speaker_network())
    (folder / SPEECH_DETECTOR.name).write_bytes(speech_detector())
    return folder


def campplus(segment=20, last_activation="Relu"):
    """CAM++'s layers with random weights. Its batch norms are not folded, and some of their scales are negative."""
    rng, writer = np.random.default_rng(0), GraphWriter()
    node, integers = writer.node, writer.integers

    def convolve(x, outputs, inputs, *kernel, **geometry):
        weight = rng.normal(size=(outputs, inputs, *kernel)) / np.sqrt(inputs * np.prod(kernel))
        pads = [size // 2 * geometry.get("dilations", [1])[0] for size in kernel] * 2
        return node("Conv", x, writer.constant(weight), pads=pads, **geometry)

    def norm(x, size):
        gain = rng.uniform(0.8, 1.5, size) * rng.choice([1, -1], size, p=[0.9, 0.1])
        values = gain, rng.normal(0.2, 0.3, size), rng.normal(0, 0.2, size), rng.uniform(0.7, 1.3, size)
        return node("BatchNormalization", x, *map(writer.constant, values))

    def rectify(x, size):
        return node("Relu", norm(x, size))

    x = node("Unsqueeze", node("Transpose", writer.input("x", [1, "frames", 80]), perm=[0, 2, 1]), integers(1))
    x = rectify(convolve(x, 8, 1, 3, 3), 8)
    for stride in (2, 1):
        y = norm(convolve(rectify(convolve(x, 8, 8, 3, 3, strides=[stride, 1]), 8), 8, 8, 3, 3), 8)
        x = node("Relu", node("Add", y, norm(convolve(x, 8, 8, 1, 1, strides=[2, 1]), 8) if stride == 2 else x))
    x = node("Reshape", rectify(convolve(x, 8, 8, 3, 3, strides=[2, 1]), 8), integers(1, 160, -1))
    x = rectify(convolve(x, 16, 160, 5, strides=[2]), 16)
    for dilation in (1, 2):
        for width in (16, 24):
            hidden = rectify(convolve(rectify(x, width), 16, width, 1), 16)
            local = convolve(hidden, 8, 16, 3, dilations=[dilation])
            means = node("AveragePool", hidden, kernel_shape=[segment], strides=[segment], ceil_mode=1)
            means = node(
                "Reshape",
                node("Tile", node("Unsqueeze", means, integers(3)), integers(1, 1, 1, segment)),
                integers(1, 16, -1),
            )
            means = node("Slice", means, integers(0), node("Shape", hidden, start=2), integers(2))
            context = node("Add", means, node("ReduceMean", hidden, integers(2)))
            mask = node("Sigmoid", convolve(node("Relu", convolve(context, 8, 16, 1)), 8, 8, 1))
            x = node("Concat", x, node("Mul", local, mask), axis=1)
        x = convolve(rectify(x, 32), 16, 32, 1)
    x = node(last_activation, norm(x, 16))
    mean = node("ReduceMean", x, integers(2))
    centred = node("Sub", x, mean)
    deviation = node("Sqrt", node("ReduceMean", node("Mul", centred, centred), integers(2)))
    embedding = node("Squeeze", convolve(node("Concat", mean, deviation, axis=1), 24, 32, 1), integers(2))
    return serialised(writer, norm(embedding, 24))
