"""Running an ONNX graph that is held in memory, on one thread."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from farvoice.errors import FarvoiceError


def _refusal(error: Exception) -> FarvoiceError:
    reason = " ".join(str(error).split()).removeprefix("[ONNXRuntimeError] : ")
    return FarvoiceError(f"ONNX Runtime cannot run the network ({reason[:300]})")


@dataclass(frozen=True, eq=False)
class OnnxGraph:
    content: np.ndarray  # the bytes of an ONNX file
    optimised: bool = False  # it is already as it should run, so loading it skips ONNX Runtime's slow optimiser

    @classmethod
    def from_bytes(cls, content: bytes, optimised: bool = False) -> "OnnxGraph":
        return cls(np.frombuffer(content, np.uint8), optimised)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OnnxGraph) and np.array_equal(self.content, other.content)

    def __hash__(self) -> int:
        return len(self.content)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, bool]]:
        """A session cannot be copied to another process, which makes its own."""
        return OnnxGraph, (self.content, self.optimised)

    @functools.cached_property
    def session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised, so they need not be printed too
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        if self.optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # A graph may name files that hold its weights. They are looked for where there can be none.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            return onnxruntime.InferenceSession(
                self.content.tobytes(),
                options,
                ["CPUExecutionProvider"],
                enable_fallback=False,
                read_config_from_model=0,
            )
        except Exception as error:  # ONNX Runtime's errors have no common base class
            raise _refusal(error) from None

    def run(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Inputs and outputs are in the graph's order."""
        session = self.session
        try:
            return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
        except Exception as error:
            raise _refusal(error) from None
