"""Runs the MHLSTM on a CPU, in ONNX Runtime. The graphs are built from the weights at the start.

ONNX's own LSTM would work on padding, and project each word anew. Ours is a loop whose batch
shrinks as sequences end. No operation mixes two texts, so a score does not depend on its batch.
Each level takes a whole batch in one call, since a thread waits long for the GIL after each.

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

from moodwire.model.folder import NEVER, TRUST, Servable, Shape, Weights
from moodwire.model.serving.packing import NewTexts, Work, pack
from moodwire.records import THREADS

# Its wheels report to their maker, and keep an id in the home folder, unless this is set first.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Floats = NDArray[np.float32]
Value = str  # the name of a tensor in a graph
Operand = Value | NDArray[Any] | list[int] | int  # all but a name become constants
Message = dict[str, Any]
Session = Callable[[Mapping[Value, Any]], list[NDArray[Any]]]

_POOL = descriptor_pool.DescriptorPool()
_SCHEMA = _POOL.AddSerializedFile(files(__package__).joinpath("onnx.desc").read_bytes())
_ModelProto: Any = message_factory.GetMessageClass(_SCHEMA.message_types_by_name["ModelProto"])
_VERSIONS = {"ir_version": 9, "opset_import": [{"version": 19}]}
# These are the numbers of TensorProto.DataType.
_TYPES = {np.dtype("f4"): 1, np.dtype("i8"): 7, np.dtype("bool"): 9, np.dtype("f2"): 10}
_ATTRIBUTES = {int: ("INT", "i"), bytes: ("STRING", "s"), dict: ("GRAPH", "g")}  # type and field
_FATAL = 4  # the log's level. Errors are raised too, and we tell them in our own way.
_GATES = 4  # input, forget, cell and output. Keeping them apart spares a copy at each step.
_PACKED = "rows", "counts", "mirror", "places", "owners"  # the parts of a layout that graphs use
_MARKS = "texts", "words", "offsets", "owners", "markers"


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

    def inputs(self, name: Value) -> Value:
        """Add an input that is a list of arrays of indices."""
        each = {"tensor_type": {"elem_type": _TYPES[np.dtype(np.int64)]}}
        self._graph["input"].append({"name": name, "type": {"sequence_type": {"elem_type": each}}})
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

    def open(self, outputs: Sequence[Value]) -> Session:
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
        tensor = {"name": name, "dims": array.shape, "data_type": _TYPES[array.dtype]}
        self._graph["initializer"].append(tensor | {"raw_data": array.tobytes()})
        return name

    def _with_outputs(self, outputs: Sequence[Value]) -> Message:
        return self._graph | {"output": [{"name": name} for name in outputs]}


def _attribute(item: tuple[str, int | bytes | Message]) -> Message:
    name, value = item
    kind, field = _ATTRIBUTES[type(value)]
    return {"name": name, "type": kind, field: value}


class OnnxEngine:
    """A text's row in the cache has the target head's logits, and then its vectors."""

    steps_at_once = 4096  # more are no quicker, and take more memory

    def __init__(self, model: Servable, slots: int) -> None:
        shape, weights = model.shape, model.weights
        self._embeddings = weights["embed.weight"]
        self._words, self._threads = _word_level(weights, shape), _thread_level(weights, shape)
        width = shape.target_outputs + shape.word_encoders * shape.width
        self._cache = np.empty((slots, width), np.float32)

    def encode(self, new: NewTexts) -> Floats:
        inputs = {part: [getattr(g.tokens, part) for g in new.groups] for part in _PACKED}
        inputs |= {f"marks.{p}": [getattr(g.marks, p) for g in new.groups] for p in _MARKS}
        given = {"embeddings": self._embeddings, "pieces": new.pieces, "order": new.places}
        return self._words(inputs | given)[0]

    def keep(self, first_slot: int, encoded: Floats) -> None:
        self._cache[first_slot : first_slot + len(encoded)] = encoded

    def judge(self, work: Work) -> tuple[Floats, Floats]:
        inputs: dict[str, Any] = {"cache": self._cache, "targets": work.targets}
        for thread, slots, packed in zip(THREADS, work.slots, work.threads, strict=True):
            inputs |= {thread: slots} | {f"{thread}.{p}": getattr(packed, p) for p in _PACKED}
        logits, targets = self._threads(inputs)
        return logits, targets


def _word_level(weights: Weights, shape: Shape) -> Session:
    """A graph from the new texts to their rows of the cache."""
    g = Graph()
    table = g.input("embeddings", weights["embed.weight"].dtype)
    words = g.Cast(g.Gather(table, g.input("pieces", np.int64)), to=_TYPES[np.dtype("f4")])
    encoders = [_part(weights, f"words.{n}.") for n in range(shape.word_encoders)]
    # What a word adds to the gates depends on no state, so it is worked out once in a batch.
    tables = [_project(g, its, words) for its in encoders]
    packed, marks = list(map(g.inputs, _PACKED)), [g.inputs(f"marks.{p}") for p in _MARKS]
    unmarked = np.zeros((1, shape.target_outputs), np.float32)
    unmarked[:, TRUST] = NEVER  # This also stands where a long text has lost its marker.

    def group(g: Graph, number: Value, rows: Value) -> list[Value]:
        layout = [g.SequenceAt(part, number) for part in packed]
        read = [_encode(g, *pair, *layout) for pair in zip(encoders, tables, strict=True)]
        targets = g.Expand(unmarked, g.Concat(g.Shape(read[0][0], end=1), [1], axis=0))
        if shape.target:
            texts, *rest = (g.SequenceAt(part, number) for part in marks)
            said = _target_head(g, _part(weights, "target."), read[0][1], g.Shape(texts), *rest)
            targets = g.ScatterND(targets, g.Unsqueeze(texts, [1]), said)
        return [g.SequenceInsert(rows, g.Concat(targets, *(its[0] for its in read), axis=1))]

    (rows,) = g.loop(g.SequenceLength(packed[0]), [g.SequenceEmpty()], group)
    return g.open([g.Gather(g.ConcatFromSequence(rows, axis=0), g.input("order", np.int64))])


def _thread_level(weights: Weights, shape: Shape) -> Session:
    """A graph from the cache to the tweets' logits and the targets'."""
    g, digests = Graph(), []
    cache = g.input("cache", np.float32)
    for n, thread in enumerate(THREADS):
        its, start = _part(weights, f"threads.{n}."), n % shape.word_encoders * shape.width
        start += shape.target_outputs
        used = g.Gather(cache, g.input(thread, np.int64))
        tables = _project(g, its, g.Slice(used, [start], [start + shape.width], [1]))
        layout = (g.input(f"{thread}.{part}", np.int64) for part in _PACKED)
        digests.append(_encode(g, its, tables, *layout)[0])
    logits = _linear(g, _part(weights, "classify."), g.Concat(*digests, axis=1))
    targets = g.Gather(cache, g.input("targets", np.int64))
    return g.open([logits, g.Slice(targets, [0], [shape.target_outputs], [1])])


def word_attention(weights: Weights, encoder: int) -> Callable[[list[int]], Floats]:
    """A function from one text's ids to the share of each in its vector."""
    g, its = Graph(), _part(weights, f"words.{encoder}.")
    tables = _project(g, its, g.input("words", np.float32))
    shares = g.open([_encode(g, its, tables, *(g.input(part, np.int64) for part in _PACKED))[2]])

    def attend(ids: list[int]) -> Floats:
        packed = pack(np.arange(len(ids)), np.array([len(ids)]))
        words = weights["embed.weight"][ids].astype(np.float32)
        return shares({"words": words} | {part: getattr(packed, part) for part in _PACKED})[0]

    return attend


def _target_head(g: Graph, weights: Weights, states: Value, count: Value, *marks: Value) -> Value:
    """The logits of the `count` marked texts, as network.py gives them."""
    words, offsets, owners, markers = marks
    states = g.Gather(states, words)
    alike = g.Expand(np.zeros((1, 1), np.float32), g.Concat(g.Shape(markers), [1], axis=0))
    target, _ = _pool(g, g.Gather(states, markers), alike, g.Gather(owners, markers), count)
    query = g.Gather(_linear(g, _part(weights, "query."), target), owners)
    clues = g.Add(_linear(g, _part(weights, "word."), states), query)
    clues = g.Relu(g.Add(clues, g.Gather(weights["offset.weight"], offsets)))
    digest, _ = _pool(g, clues, _linear(g, _part(weights, "relevance."), clues), owners, count)
    return _linear(g, _part(weights, "verdict."), g.Concat(digest, target, axis=1))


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


def _encode(g: Graph, weights: Weights, tables: Sequence[Value], *layout: Value) -> list[Value]:
    """LSTMs over the tables' rows, then attention: the vectors, states and attention weights."""
    rows, counts, mirror, places, owners = layout
    owners = g.ScatterElements(owners, places, owners)  # in the order of the packed steps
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
