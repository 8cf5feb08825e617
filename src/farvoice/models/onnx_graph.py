"""Reading and writing ONNX graphs. Only the making of a model needs this; using one does not."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from farvoice.errors import FarvoiceError
from farvoice.models.onnx_runtime import OnnxGraph

CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators


def subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph itself, and the branches and loop bodies within it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from subgraphs(attribute.g)


def _tensors(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].type == onnx.AttributeProto.TENSOR:
            found[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in found:  # PyTorch stores equal weights once
            found[node.output[0]] = found[node.input[0]]
    return found


def parse(source: OnnxGraph) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(source.content.tobytes())
    except DecodeError:
        raise FarvoiceError("not an ONNX file") from None
    if not model.graph.node:
        raise FarvoiceError("not an ONNX file")
    for graph in subgraphs(model.graph):
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _tensors(graph).values()):
            raise FarvoiceError("keeps its weights in other files; export the network as a single file")
    return model


def constants(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {name: numpy_helper.to_array(tensor) for name, tensor in _tensors(graph).items()}


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def with_outputs(source: OnnxGraph, tensors: Sequence[str]) -> OnnxGraph:
    """The same graph, which gives these inner tensors in place of its outputs."""
    model = parse(source)
    del model.graph.output[:]
    model.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in tensors)
    return OnnxGraph.from_bytes(model.SerializeToString(), optimised=True)


class GraphWriter:
    """Builds a graph node by node. Tensors are known by the names that the methods return."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple, onnx.TensorProto] = {}

    def input(self, name: str, shape: Sequence[int | str], kind: int = onnx.TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        array = np.asarray(value).astype(dtype)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"c{len(self._constants)}")
        return self._constants[key].name

    def integers(self, *values: int) -> str:
        """A shape, or a list of axes."""
        return self.constant(values, np.int64)

    def node_with_outputs(self, count: int, operator: str, *inputs: str, **settings: Any) -> list[str]:
        outputs = [f"t{len(self._nodes)}.{n}" for n in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **settings))
        return outputs

    def node(self, operator: str, *inputs: str, **settings: Any) -> str:
        return self.node_with_outputs(1, operator, *inputs, **settings)[0]

    def model(self, *outputs: str) -> onnx.ModelProto:
        ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "farvoice", self._inputs, ports, list(self._constants.values()))
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)

    def finish(self, *outputs: str) -> OnnxGraph:
        return OnnxGraph.from_bytes(self.model(*outputs).SerializeToString(), optimised=True)
