"""Builds an ONNX graph in memory, and opens it in ONNX Runtime.

The graph is a plain dictionary in the shape of ONNX's messages, and protobuf encodes it. The file
onnx.desc holds those messages' schema, compiled, from the `onnx` package (Apache-2.0). We do not
import that package, since that would take as long as all the rest of our start.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory
from numpy.typing import DTypeLike, NDArray

# Its wheels report to their maker, and keep an id in the home folder, unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Value = str  # the name of a tensor in a graph
Operand = Value | NDArray[Any] | list[int] | int  # all but a name become constants
Message = dict[str, Any]

_POOL = descriptor_pool.DescriptorPool()
_SCHEMA = _POOL.AddSerializedFile(files(__package__).joinpath("onnx.desc").read_bytes())
_ModelProto: Any = message_factory.GetMessageClass(_SCHEMA.message_types_by_name["ModelProto"])
_VERSIONS = {"ir_version": 9, "opset_import": [{"version": 19}]}
_TYPES = {np.dtype("f4"): 1, np.dtype("i8"): 7, np.dtype("bool"): 9}  # TensorProto.DataType
_ATTRIBUTES = {int: ("INT", "i"), bytes: ("STRING", "s"), dict: ("GRAPH", "g")}  # type and field
_FATAL = 4  # the log's level. Errors are raised too, and we tell them in our own way.


class Graph:
    """Each of ONNX's operators is a method: `graph.Softmax(scores, axis=1)`."""

    def __init__(self, names: Iterator[Value] | None = None) -> None:
        self._names = names or map("v{}".format, itertools.count())
        self._graph: Message = {"name": "graph", "input": [], "initializer": [], "node": []}

    def input(self, name: Value, dtype: DTypeLike, single: bool = False) -> Value:
        """Add an input, which is a tensor of any shape or a single number."""
        tensor: Message = {"elem_type": _TYPES[np.dtype(dtype)], "shape": {} if single else None}
        self._graph["input"].append({"name": name, "type": {"tensor_type": tensor}})
        return name

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: self.node(operator, 1, *inputs, **attributes)[0]

    def node(self, operator: str, outputs: int, *inputs: Operand, **attributes: Any) -> list[Value]:
        """Add an operator that has several outputs, and return their names."""
        names = list(itertools.islice(self._names, outputs))
        node = {"op_type": operator, "input": list(map(self._constant, inputs)), "output": names}
        self._graph["node"].append(node | {"attribute": list(map(_attribute, attributes.items()))})
        return names

    def loop(
        self, times: Value, first: Sequence[Operand], body: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """Add a loop. `body(graph, number, *values)` writes a round and returns the next values."""
        inner = Graph(self._names)
        number, going, *values = itertools.islice(self._names, 2 + len(first))
        inner.input(number, np.int64, single=True)
        inner.input(going, np.bool, single=True)
        inner._graph["input"] += [{"name": name} for name in values]  # typed as `first` is
        finished = inner._with_outputs([going, *body(inner, number, *values)])
        return self.node("Loop", len(first), times, "", *first, body=finished)

    def open(self, outputs: Sequence[Value]) -> Callable[[Mapping[Value, Any]], list[NDArray[Any]]]:
        """Return the graph as a function, which works in its caller's thread without the GIL."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL
        # These two would keep memory for shapes that seldom come again.
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        # Rewriting these graphs gains nothing, and would slow the start.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        model = _ModelProto(graph=self._with_outputs(outputs), **_VERSIONS).SerializeToString()
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return functools.partial(session.run, None)

    def _constant(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array, name = np.asarray(operand), next(self._names)
        tensor = {
            "dims": array.shape,
            "data_type": _TYPES[array.dtype],
            "raw_data": array.tobytes(),
        }
        self._graph["initializer"].append(tensor | {"name": name})
        return name

    def _with_outputs(self, outputs: Sequence[Value]) -> Message:
        return self._graph | {"output": [{"name": name} for name in outputs]}


def _attribute(item: tuple[str, int | bytes | Message]) -> Message:
    name, value = item
    kind, field = _ATTRIBUTES[type(value)]
    return {"name": name, "type": kind, field: value}
