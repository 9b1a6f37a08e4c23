"""Writes an ONNX graph in memory, and opens it in ONNX Runtime.

The `onnx` package could write it, but importing that takes half a second, which is as long as all
the rest of our start. The field numbers below are those of onnx.proto, which never change.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Its wheels report to their maker, and keep an id in the home folder, unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Value = str  # the name of a tensor in a graph
Operand = Value | NDArray[Any] | list[int] | int  # all but a name become constants
Tensors = Mapping[Value, NDArray[Any]]

_FILE_VERSION, _OPERATORS_VERSION = 9, 19
_TYPES = {np.dtype(t): n for t, n in [("f4", 1), ("i8", 7), ("bool", 9)]}
_FATAL = 4  # the log's level. Errors are raised too, and we tell them in our own way.


class Graph:
    """Each of ONNX's operators is a method: `graph.Softmax(scores, axis=1)`."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self._names: Iterator[Value] = (
            outer._names if outer else map("v{}".format, itertools.count())
        )
        self._parts: list[bytes] = []

    def input(self, name: Value, dtype: DTypeLike, single: bool = False) -> Value:
        """A tensor of any shape, or a single number."""
        tensor = _field(1, _TYPES[np.dtype(dtype)]) + _field(2, b"") * single
        self._parts.append(_field(11, _field(1, name) + _field(2, _field(1, tensor))))
        return name

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: self.node(operator, 1, *inputs, **attributes)[0]

    def node(self, operator: str, outputs: int, *inputs: Operand, **attributes: Any) -> list[Value]:
        """For an operator that has several outputs."""
        names = self._new(outputs)
        self._parts.append(
            _field(
                1,
                _field(1, *map(self.constant, inputs))
                + _field(2, *names)
                + _field(4, operator)
                + _field(5, *itertools.starmap(_attribute, attributes.items())),
            )
        )
        return names

    def constant(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array, (name,) = np.asarray(operand), self._new(1)
        kind = _field(1, *array.shape) + _field(2, _TYPES[array.dtype])
        self._parts.append(_field(5, kind + _field(8, name) + _field(9, array.tobytes())))
        return name

    def loop(
        self, times: Value, first: Sequence[Operand], body: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """`body(graph, number, *values)` writes one round, and gives the next round's values."""
        inner = Graph(self)
        number, going, *values = self._new(2 + len(first))
        inner.input(number, np.int64, single=True)
        inner.input(going, np.bool, single=True)
        inner._parts += [_field(11, _field(1, name)) for name in values]  # typed as `first` is
        written = inner._written([going, *body(inner, number, *values)])
        return self.node("Loop", len(first), times, "", *first, body=written)

    def open(self, outputs: Sequence[Value]) -> Callable[[Tensors], list[NDArray[Any]]]:
        """The graph as a function. It works in its caller's thread, without the GIL."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL
        # These keep memory for shapes that seldom come again. Rewriting only slows the start.
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        operators = _field(8, _field(2, _OPERATORS_VERSION))
        model = _field(1, _FILE_VERSION) + _field(7, self._written(outputs)) + operators
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return functools.partial(session.run, None)

    def _new(self, count: int) -> list[Value]:
        return list(itertools.islice(self._names, count))

    def _written(self, outputs: Sequence[Value]) -> bytes:
        named = _field(2, *self._new(1)) + _field(12, *(_field(1, name) for name in outputs))
        return b"".join([*self._parts, named])


def _attribute(name: str, value: int | str | bytes) -> bytes:
    """A whole number, a word, or a graph."""
    field, kind = {int: (3, 2), str: (4, 3), bytes: (6, 5)}[type(value)]
    return _field(1, name) + _field(field, value) + _field(20, kind)


def _field(number: int, *values: int | str | bytes) -> bytes:
    r"""A field of a protocol buffer, once for each value.

    >>> _field(1, 150), _field(2, "a", "bc")
    (b'\x08\x96\x01', b'\x12\x01a\x12\x02bc')
    """
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first. It must not be negative."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
