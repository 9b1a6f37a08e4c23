"""Runs the MHLSTM on a CPU, in ONNX Runtime. The graphs are built from the weights at the start.

ONNX's own LSTM would work on padding, and project each word anew. Ours is a loop whose batch
shrinks as sequences end. No operation mixes two texts, so a score does not depend on its batch.

A graph is a plain dictionary in the shape of ONNX's messages, and protobuf encodes it. The file
onnx.desc holds their compiled schema, from the `onnx` package (Apache-2.0). We do not import that
package, since that would take as long as all the rest of our start.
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

from moodwire.model.folder import NEVER, TRUST, Servable, Weights
from moodwire.model.serving.packing import Indices, Marks, Packed, Work
from moodwire.records import THREADS

# Its wheels report to their maker, and keep an id in the home folder, unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Floats = NDArray[np.float32]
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
_GATES = 4  # input, forget, cell and output. Keeping them apart spares a copy at each step.
_STEPS_AT_ONCE = 4096  # more are no quicker, and take more memory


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


class OnnxEngine:
    tweets_at_once, steps_at_once = 1024, _STEPS_AT_ONCE

    def __init__(self, model: Servable, cached: int) -> None:
        shape, weights = model.shape, model.weights
        self._words = [WordLevel(weights, n, cached // 8) for n in range(shape.word_encoders)]
        self._threads = _ThreadLevel(weights, shape.word_encoders)
        self._head = _TargetHead(weights) if shape.target else None
        self._vectors = np.empty((shape.word_encoders, cached, shape.width), np.float32)
        self._targets = np.empty((cached, shape.target_outputs), np.float32)

    def __call__(self, work: Work) -> tuple[Floats, Floats]:
        for first_slot, tokens, marks in work.new:
            fresh = slice(first_slot, first_slot + tokens.counts[0])
            # This stands where a long text has lost its marker.
            self._targets[fresh], self._targets[fresh, TRUST] = 0, NEVER
            for n, words in enumerate(self._words):
                self._vectors[n, fresh], states, _ = words(tokens)
                if n == 0 and self._head and marks:
                    self._targets[fresh][marks.texts] = self._head(states, marks)
        return self._threads(self._vectors, work), self._targets[work.targets]


class WordLevel:
    """One word encoder. What a word adds to the gates depends on no state, so a table keeps it.

    The table is filled as words come, and is emptied when the next texts might not fit.
    """

    def __init__(self, weights: Weights, number: int, kept: int = 0) -> None:
        self._room = max(kept, 2 * _STEPS_AT_ONCE)  # in words
        self._embeddings, weights = weights["embed.weight"], _part(weights, f"words.{number}.")
        sizes = [lstm["weight_hh_l0"].shape[1] for lstm in _lstms(weights) for _ in range(_GATES)]
        self._tables = {
            f"gate{n}": np.empty((self._room, size), np.float32) for n, size in enumerate(sizes)
        }
        self._rows, self._filled = np.full(len(self._embeddings), -1), 0
        graph = Graph()
        self._project = graph.open(_project(graph, weights, graph.input("words", np.float32)))
        graph = Graph()
        tables = [graph.input(name, np.float32) for name in self._tables]
        self._encode = graph.open(_encode(graph, weights, tables, "words"))

    def __call__(self, tokens: Packed) -> list[Floats]:
        """The texts' vectors (N, H), and each step's state (S, H) and attention (S, 1)."""
        if self._filled + np.count_nonzero(self._rows[tokens.rows] < 0) > self._room:
            self._rows[:], self._filled = -1, 0
        if len(new := np.unique(tokens.rows[self._rows[tokens.rows] < 0])):
            gates = self._project({"words": self._embeddings[new].astype(np.float32)})
            rows = np.arange(self._filled, self._filled + len(new))
            for table, gate in zip(self._tables.values(), gates, strict=True):
                table[rows] = gate
            self._rows[new], self._filled = rows, self._filled + len(new)
        steps = tokens._replace(rows=self._rows[tokens.rows])
        return self._encode(self._tables | _inputs("words", steps))


class _ThreadLevel:
    def __init__(self, weights: Weights, word_encoders: int) -> None:
        graph, digests = Graph(), []
        vectors = [graph.input(f"vectors{n}", np.float32) for n in range(word_encoders)]
        for n, thread in enumerate(THREADS):
            its = _part(weights, f"threads.{n}.")
            used = graph.Gather(vectors[n % word_encoders], graph.input(thread, np.int64))
            digests.append(_encode(graph, its, _project(graph, its, used), thread)[0])
        logits = _linear(graph, _part(weights, "classify."), graph.Concat(*digests, axis=1))
        self._judge = graph.open([logits])

    def __call__(self, vectors: Floats, work: Work) -> Floats:
        """The tweets' logits."""
        inputs: dict[str, Any] = {f"vectors{n}": its for n, its in enumerate(vectors)}
        for thread, slots, packed in zip(THREADS, work.slots, work.threads, strict=True):
            inputs |= {thread: slots} | _inputs(thread, packed)
        return self._judge(inputs)[0]


class _TargetHead:
    _INPUTS = "texts", "words", "offsets", "owners", "markers"

    def __init__(self, weights: Weights) -> None:
        g, weights = Graph(), _part(weights, "target.")
        texts, words, offsets, owners, markers = (g.input(name, np.int64) for name in self._INPUTS)
        states, count = g.Gather(g.input("states", np.float32), words), g.Shape(texts)
        marked = g.Gather(states, markers)
        alike = g.Expand(np.zeros((1, 1), np.float32), g.Concat(g.Shape(markers), [1], axis=0))
        target, _ = _pool(g, marked, alike, g.Gather(owners, markers), count)  # their mean
        query = g.Gather(_linear(g, _part(weights, "query."), target), owners)
        clues = g.Add(_linear(g, _part(weights, "word."), states), query)
        clues = g.Relu(g.Add(clues, g.Gather(weights["offset.weight"], offsets)))
        digest, _ = _pool(g, clues, _linear(g, _part(weights, "relevance."), clues), owners, count)
        logits = _linear(g, _part(weights, "verdict."), g.Concat(digest, target, axis=1))
        self._judge = g.open([logits])

    def __call__(self, states: Floats, marks: Marks) -> Floats:
        """The targets' logits, as network.py gives them."""
        inputs = {name: getattr(marks, name) for name in self._INPUTS}
        return self._judge(inputs | {"states": states})[0]


def _inputs(level: str, packed: Packed) -> dict[str, Indices]:
    """A layout as the inputs that `_encode` declares for that level."""
    owners = np.empty_like(packed.owners)
    owners[packed.places] = packed.owners
    return {
        f"{level}.rows": packed.rows,
        f"{level}.counts": packed.counts,
        f"{level}.mirror": packed.mirror,
        f"{level}.owners": owners,
    }


def _lstms(weights: Weights) -> list[Weights]:
    """An encoder's forward LSTM, and its backward one if it has that."""
    return [lstm for name in ("lstm.", "back.") if (lstm := _part(weights, name))]


def _project(g: Graph, weights: Weights, inputs: Value) -> list[Value]:
    """For each gate of each LSTM, a table (R, H) of what the inputs (R, D) add to it."""
    return [
        g.Gemm(inputs, matrix, bias, transB=1)
        for lstm in _lstms(weights)
        for matrix, bias in zip(
            np.split(lstm["weight_ih_l0"], _GATES),
            np.split(lstm["bias_ih_l0"] + lstm["bias_hh_l0"], _GATES),
            strict=True,
        )
    ]


def _encode(g: Graph, weights: Weights, tables: Sequence[Value], level: str) -> list[Value]:
    """LSTMs over the tables' rows, then attention: the vectors, states and attention weights."""
    parts = "rows", "counts", "mirror", "owners"
    rows, counts, mirror, owners = (g.input(f"{level}.{part}", np.int64) for part in parts)
    forward, *backward = _lstms(weights)
    states = _recur(g, forward, tables[:_GATES], rows, counts)
    for lstm in backward:
        back = _recur(g, lstm, tables[_GATES:], g.Gather(rows, mirror), counts)
        states = g.Concat(states, g.Gather(back, mirror), axis=1)
    keys = g.Tanh(_linear(g, _part(weights, "attention.project."), states))
    scores = _linear(g, _part(weights, "attention.query."), keys)
    vectors, shares = _pool(g, states, scores, owners, g.Slice(counts, [0], [1]))
    return [vectors, states, shares]


def _recur(g: Graph, lstm: Weights, tables: Sequence[Value], rows: Value, counts: Value) -> Value:
    """An LSTM's state (S, H) at each step."""
    steps = g.SplitToSequence(rows, counts)
    matrices = np.split(lstm["weight_hh_l0"], _GATES)

    def step(g: Graph, before: Value, state: Value, cell: Value, states: Value) -> list[Value]:
        rows = g.SequenceAt(steps, g.Add(before, 1))
        state, cell = (g.Slice(part, [0], g.Shape(rows)) for part in (state, cell))  # (n, H)
        input_gate, forget_gate, cell_gate, output_gate = (
            g.Gemm(state, matrix, g.Gather(table, rows), transB=1)
            for matrix, table in zip(matrices, tables, strict=True)
        )
        kept = g.Mul(g.Sigmoid(forget_gate), cell)
        cell = g.Add(kept, g.Mul(g.Sigmoid(input_gate), g.Tanh(cell_gate)))
        state = g.Mul(g.Sigmoid(output_gate), g.Tanh(cell))
        return [state, cell, g.SequenceInsert(states, state)]

    # The first step has no state to multiply, and no cell to forget.
    first = g.SequenceAt(steps, 0)
    input_gate, cell_gate, output_gate = (g.Gather(tables[n], first) for n in (0, 2, 3))
    cell = g.Mul(g.Sigmoid(input_gate), g.Tanh(cell_gate))
    state = g.Mul(g.Sigmoid(output_gate), g.Tanh(cell))
    *_, states = g.loop(g.Sub(g.Size(counts), 1), [state, cell, g.SequenceConstruct(state)], step)
    return g.ConcatFromSequence(states, axis=0)


def _pool(g: Graph, rows: Value, scores: Value, owners: Value, count: Value) -> tuple[Value, Value]:
    """Each owner's mean of its rows (S, H), weighted by a softmax of their scores (S, 1)."""

    def by_owner(parts: Value, reduction: bytes, start: float) -> Value:
        blank = g.Expand(
            np.full((1, 1), start, np.float32), g.Concat(count, g.Shape(parts, start=1), axis=0)
        )
        return g.ScatterND(blank, g.Unsqueeze(owners, [1]), parts, reduction=reduction)

    powers = g.Exp(g.Sub(scores, g.Gather(by_owner(scores, b"max", -np.inf), owners)))
    shares = g.Div(powers, g.Gather(by_owner(powers, b"add", 0), owners))
    return by_owner(g.Mul(rows, shares), b"add", 0), shares


def _linear(g: Graph, layer: Weights, inputs: Value) -> Value:
    return g.Gemm(inputs, layer["weight"], layer.get("bias", ""), transB=1)


def _part(weights: Weights, prefix: str) -> Weights:
    """The weights of one layer, in full precision and named without its prefix."""
    return {
        name.removeprefix(prefix): weight.astype(np.float32, copy=False)
        for name, weight in weights.items()
        if name.startswith(prefix)
    }
