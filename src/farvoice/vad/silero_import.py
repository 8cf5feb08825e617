"""From Silero's ONNX file to a detector. The file takes one step at a time, so it is written again to take many."""

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.features.probe import probe_signal
from farvoice.models.onnx_graph import GraphWriter, constants, parse, subgraphs
from farvoice.models.onnx_runtime import OnnxGraph
from farvoice.vad.silero import RATE, STATE_SHAPE, SileroDetector

_WINDOWS, _BINS = 4, 129  # of the spectra of one step
_STRIDES = (1, 2, 2, 1)  # of the convolutions over those windows
_TOLERANCE = 1e-3  # between the probabilities of the two graphs


def _weights(source: OnnxGraph) -> list[np.ndarray]:
    """Those of the 16 kHz branch after its Fourier transform, in the order of its layers."""
    for graph in subgraphs(parse(source).graph):
        arrays = [array for array in constants(graph).values() if array.dtype == np.float32 and array.ndim]
        if arrays and arrays[0].shape[0] == 2 * _BINS:
            return arrays[1:]
    raise ValueError("no Fourier transform")


def _as_matrix(kernel: np.ndarray, length: int, stride: int) -> np.ndarray:
    """A padded convolution over so few positions is one small matrix: (length x inputs, new length x outputs)."""
    outputs, inputs, taps = kernel.shape
    starts = range(0, length, stride)
    matrix = np.zeros((length + taps - 1, inputs, len(starts), outputs))
    for position, start in enumerate(starts):
        matrix[start : start + taps, :, position] = kernel.T
    return matrix[taps // 2 :][:length].reshape(length * inputs, -1)


def _onnx_gate_order(weight: np.ndarray) -> np.ndarray:
    entry, forget, cell, output = np.split(weight, 4)
    return np.concatenate([entry, output, forget, cell])[None]


def _for_sequences(source: OnnxGraph) -> OnnxGraph:
    *encoder, from_input, from_state, input_bias, state_bias, decoder, decoder_bias = _weights(source)
    writer, length = GraphWriter(), _WINDOWS
    x, state = writer.input("spectra", ["steps", _WINDOWS * _BINS]), writer.input("state", STATE_SHAPE)
    for kernel, bias, stride in zip(encoder[::2], encoder[1::2], _STRIDES, strict=True):
        matrix = _as_matrix(kernel, length, stride)
        length = matrix.shape[1] // len(bias)
        x = writer.node("Relu", writer.node("Gemm", x, writer.constant(matrix), writer.constant(np.tile(bias, length))))
    biases = np.hstack([_onnx_gate_order(input_bias), _onnx_gate_order(state_bias)])
    weights = map(writer.constant, (_onnx_gate_order(from_input), _onnx_gate_order(from_state), biases))
    before = writer.node_with_outputs(2, "Split", state, num_outputs=2)
    x = writer.node("Unsqueeze", x, writer.integers(1))
    x, *after = writer.node_with_outputs(3, "LSTM", x, *weights, "", *before, hidden_size=STATE_SHAPE[2])
    x = writer.node("Reshape", writer.node("Relu", x), writer.integers(-1, STATE_SHAPE[2]))
    x = writer.node("Gemm", x, writer.constant(decoder.reshape(-1, 1)), writer.constant(decoder_bias))
    return writer.finish(writer.node("Sigmoid", x), writer.node("Concat", *after, axis=0))


def import_silero(content: bytes) -> SileroDetector:
    """Any graph with the inputs of Silero 5 or 6 will do. It is run as it is unless ours gives the same output."""
    original, probe = SileroDetector(OnnxGraph.from_bytes(content)), probe_signal(RATE)
    parse(original.graph)
    if [port.name for port in original.graph.session.get_inputs()] != ["input", "state", "sr"]:
        raise FarvoiceError("not Silero VAD 5 or 6, whose inputs are input, state and sr")
    expected = original.probabilities(probe, RATE)
    try:
        fast = SileroDetector(_for_sequences(original.graph), takes_sequences=True)
        return fast if np.abs(fast.probabilities(probe, RATE) - expected).max() < _TOLERANCE else original
    except (ValueError, FarvoiceError):  # its layers are not the ones that we know
        return original
