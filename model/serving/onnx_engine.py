"""The MHLSTM on a CPU, in ONNX Runtime. Its graphs are written from the weights when it starts.

ONNX's own LSTM would work on padding, and project each word anew. This one is a loop whose batch
shrinks as sequences end. No operation mixes two texts, so the batch changes no score.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moodwire.model.folder import Servable, Weights
from moodwire.model.serving.onnx_graph import Graph, Value
from moodwire.model.serving.packing import Indices, Marks, Packed, Work
from moodwire.records import LABELS, THREADS

Floats = NDArray[np.float32]
_GATES = 4  # admit, keep, candidate, show. Apart, they spare a copy at each step.
_STEPS_AT_ONCE = 4096  # more are no quicker, and take more memory
_KEEPS_LABEL = np.eye(len(LABELS) + 1)[
    -1
]  # the adjustment of a target that takes its tweet's label


class OnnxEngine:
    tweets_at_once, steps_at_once = 1024, _STEPS_AT_ONCE

    def __init__(self, model: Servable, cached: int) -> None:
        shape, weights = model.shape, model.weights
        self._words = [WordLevel(weights, n, cached // 8) for n in range(shape.word_encoders)]
        self._threads = _ThreadLevel(weights, shape.word_encoders)
        self._head = _TargetHead(weights) if shape.target else None
        self._vectors = np.empty((shape.word_encoders, cached, shape.hidden), np.float32)
        self._departures = np.empty((cached, len(LABELS) + 1), np.float32)

    def __call__(self, work: Work) -> tuple[Floats, Floats]:
        for first_slot, tokens, marks in work.new:
            fresh = slice(first_slot, first_slot + tokens.counts[0])
            self._departures[fresh] = _KEEPS_LABEL  # as where a marker was cut from a long text
            for n, words in enumerate(self._words):
                self._vectors[n, fresh], states, _ = words(tokens)
                if n == 0 and self._head and marks:
                    self._departures[fresh][marks.texts] = self._head(states, marks)
        return self._threads(self._vectors, work), self._departures[work.targets]


class WordLevel:
    """One word encoder. A word's share of the gates needs no state, so it is kept in a table.

    The table is filled as words come, and starts afresh when it may not hold the next texts.
    """

    def __init__(self, weights: Weights, number: int, kept: int = 0) -> None:
        self._room = max(kept, 2 * _STEPS_AT_ONCE)  # for so many words
        self._embeddings, weights = weights["embed.weight"], _part(weights, f"words.{number}.")
        words, hidden = len(self._embeddings), weights["lstm.weight_hh_l0"].shape[1]
        self._tables = {
            f"gate{n}": np.empty((self._room, hidden), np.float32) for n in range(_GATES)
        }
        self._rows, self._filled = np.full(words, -1), 0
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
        self._judge = graph.open([graph.Softmax(logits)])

    def __call__(self, vectors: Floats, work: Work) -> Floats:
        """The tweets' probabilities (B, 3)."""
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
        label, trust = g.node("Split", 2, logits, [len(LABELS), 1], axis=1)
        own, left = g.Mul(g.Sigmoid(trust), g.Softmax(label)), g.Sigmoid(g.Neg(trust))
        self._judge = g.open([g.Concat(own, left, axis=1)])

    def __call__(self, states: Floats, marks: Marks) -> Floats:
        """Departures (N, 4), as network.py gives them."""
        inputs = {name: getattr(marks, name) for name in self._INPUTS}
        return self._judge(inputs | {"states": states})[0]


def _inputs(level: str, packed: Packed) -> dict[str, Indices]:
    """What `_encode` takes."""
    owners = np.empty_like(packed.owners)
    owners[packed.places] = packed.owners
    return {
        f"{level}.rows": packed.rows,
        f"{level}.counts": packed.counts,
        f"{level}.owners": owners,
    }


def _project(g: Graph, weights: Weights, inputs: Value) -> list[Value]:
    """For each gate, a table (R, H) of what the inputs (R, D) add to it."""
    matrices = np.split(weights["lstm.weight_ih_l0"], _GATES)
    biases = np.split(weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"], _GATES)
    return [g.Gemm(inputs, m, bias, transB=1) for m, bias in zip(matrices, biases, strict=True)]


def _encode(g: Graph, weights: Weights, tables: Sequence[Value], level: str) -> list[Value]:
    """An LSTM over the tables' rows, then attention: the vectors, the states and their shares."""
    rows, counts, owners = (g.input(f"{level}.{n}", np.int64) for n in ("rows", "counts", "owners"))
    steps, matrices = (
        g.SplitToSequence(rows, counts),
        np.split(weights["lstm.weight_hh_l0"], _GATES),
    )

    def step(g: Graph, before: Value, state: Value, cell: Value, states: Value) -> list[Value]:
        rows = g.SequenceAt(steps, g.Add(before, 1))
        state, cell = (g.Slice(part, [0], g.Shape(rows)) for part in (state, cell))  # (n, H)
        admit, keep, candidate, show = (
            g.Gemm(state, matrix, g.Gather(table, rows), transB=1)
            for matrix, table in zip(matrices, tables, strict=True)
        )
        cell = g.Add(g.Mul(g.Sigmoid(keep), cell), g.Mul(g.Sigmoid(admit), g.Tanh(candidate)))
        state = g.Mul(g.Sigmoid(show), g.Tanh(cell))
        return [state, cell, g.SequenceInsert(states, state)]

    # The first step has no state to multiply, and no cell to keep.
    first = g.SequenceAt(steps, 0)
    admit, candidate, show = (g.Gather(tables[n], first) for n in (0, 2, 3))
    cell = g.Mul(g.Sigmoid(admit), g.Tanh(candidate))
    state = g.Mul(g.Sigmoid(show), g.Tanh(cell))
    *_, states = g.loop(g.Sub(g.Size(counts), 1), [state, cell, g.SequenceConstruct(state)], step)
    states = g.ConcatFromSequence(states, axis=0)  # (S, H)
    keys = g.Tanh(_linear(g, _part(weights, "attention.project."), states))
    scores = _linear(g, _part(weights, "attention.query."), keys)
    vectors, shares = _pool(g, states, scores, owners, g.Shape(first))
    return [vectors, states, shares]


def _pool(g: Graph, rows: Value, scores: Value, owners: Value, count: Value) -> tuple[Value, Value]:
    """A softmax of the scores (S, 1) within each owner, and by it the mean of its rows (S, H)."""

    def by_owner(parts: Value, reduction: str, start: float) -> Value:
        blank = g.Expand(
            np.full((1, 1), start, np.float32), g.Concat(count, g.Shape(parts, start=1), axis=0)
        )
        return g.ScatterND(blank, g.Unsqueeze(owners, [1]), parts, reduction=reduction)

    powers = g.Exp(g.Sub(scores, g.Gather(by_owner(scores, "max", -np.inf), owners)))
    shares = g.Div(powers, g.Gather(by_owner(powers, "add", 0), owners))
    return by_owner(g.Mul(rows, shares), "add", 0), shares


def _linear(g: Graph, layer: Weights, inputs: Value) -> Value:
    return g.Gemm(inputs, layer["weight"], layer.get("bias", ""), transB=1)


def _part(weights: Weights, prefix: str) -> Weights:
    """Those of one layer, in full precision."""
    return {
        name.removeprefix(prefix): weight.astype(np.float32, copy=False)
        for name, weight in weights.items()
        if name.startswith(prefix)
    }
