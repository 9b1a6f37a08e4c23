"""The MHLSTM as it is served: TorchScript, in half precision where that is quicker."""

import copy
import warnings
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from moodwire.model.network import MHLSTM, Attention, Encoder, TargetHead
from moodwire.model.packing import Marks, Packed


class Stepwise(nn.Module):
    """An LSTM for a CPU, whose batch shrinks as sequences end.

    The inputs' projection does not depend on the state, so it is made once for each different
    input. tanh(x) is taken as 2 * sigmoid(2x) - 1, which is several times quicker, and the twos are
    folded into the weights: the cell is kept doubled, and the state halved.
    """

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        weights = dict(lstm.named_parameters())
        self.size, self.scale = lstm.hidden_size, 2.0
        doubling = torch.tensor([1.0, 1.0, 2.0, 1.0]).repeat_interleave(self.size)
        self.from_input = nn.Buffer((weights["weight_ih_l0"].t() * doubling).contiguous())
        self.from_state = nn.Buffer((weights["weight_hh_l0"].t() * doubling * 2).contiguous())
        self.bias = nn.Buffer((weights["bias_ih_l0"] + weights["bias_hh_l0"]) * doubling)

    def table(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.from_input)  # (R, 4H)

    def forward(self, table: Tensor, packed: Packed) -> Tensor:
        states = table.new_empty([len(packed.rows), self.size])  # (S, H)
        cell = table.new_zeros([packed.counts[0], self.size])
        before, at = 0, 0
        for n in packed.counts:
            gates = table.index_select(0, packed.rows[at : at + n])  # (n, 4H)
            if at > 0:
                gates.addmm_(states[before : before + n], self.from_state)
            admit, keep, candidate, show = gates.sigmoid_().chunk(4, 1)
            cell = cell[:n].mul_(keep).addcmul_(admit, candidate.sub_(0.5), value=4)
            torch.mul(cell.sigmoid().sub_(0.5), show, out=states[at : at + n])
            before, at = at, at + n
        states[at:] = 0
        return states


class Fused(nn.Module):
    """An LSTM for a GPU, where cuDNN takes all the steps in one call."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.lstm, self.scale = copy.deepcopy(lstm), 1.0

    def table(self, inputs: Tensor) -> Tensor:
        return inputs

    def forward(self, table: Tensor, packed: Packed) -> Tensor:
        steps = table.index_select(0, packed.rows[: sum(packed.counts)])
        sequences = nn.utils.rnn.PackedSequence(steps, torch.tensor(packed.counts), None, None)
        states: Tensor = self.lstm(sequences)[0].data
        return states


Recurrence = type[Stepwise] | type[Fused]


def _softmax_within(scores: Tensor, owners: Tensor, bounds: Tensor) -> Tensor:
    """A softmax within each sequence, in place."""
    most = torch.segment_reduce(scores, "max", offsets=bounds, unsafe=True)
    weights = scores.sub_(most.index_select(0, owners)).exp_()
    total = torch.segment_reduce(weights, "sum", offsets=bounds, unsafe=True)
    return weights.div_(total.index_select(0, owners))


class _Pooling(nn.Module):
    """Attention over states that are 1 / `scale` of their true size. Its tanh is a sigmoid too."""

    def __init__(self, attention: Attention, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.project = nn.Buffer((attention.project.weight.t() * 2 * scale).contiguous())
        self.bias = nn.Buffer(attention.project.bias * 2)
        self.query = nn.Buffer(attention.query.weight[0] * 2)

    def forward(self, states: Tensor, packed: Packed) -> Tensor:
        keys = torch.addmm(self.bias, states, self.project).sigmoid_().sub_(0.5)
        scores = keys.mul_(self.query).sum(1).index_select(0, packed.places).float()
        weights = _softmax_within(scores, packed.owners, packed.bounds).mul_(self.scale)
        return nn.functional.embedding_bag(
            packed.places,
            states,
            packed.bounds[:-1],
            mode="sum",
            per_sample_weights=weights.to(states.dtype),
        )


class _Level(nn.Module):
    def __init__(self, encoder: Encoder, recurrence: Recurrence) -> None:
        super().__init__()
        self.lstm = recurrence(encoder.lstm)
        self.pool = _Pooling(encoder.attention, self.lstm.scale)

    def table(self, inputs: Tensor) -> Tensor:
        return self.lstm.table(inputs)

    def forward(self, table: Tensor, packed: Packed) -> Tensor:
        """One vector for each sequence of the table's rows."""
        return self.pool.forward(self.lstm.forward(table, packed), packed)


class _Words(nn.Module):
    def __init__(self, encoder: Encoder, embeddings: Tensor, recurrence: Recurrence) -> None:
        super().__init__()
        self.level = _Level(encoder, recurrence)
        self.table = nn.Buffer(self.level.table(embeddings.clone()))

    def forward(self, tokens: Packed) -> tuple[Tensor, Tensor]:
        """The texts' vectors, and the word states."""
        states = self.level.lstm.forward(self.table, tokens)
        return self.level.pool.forward(states, tokens), states


class _Target(nn.Module):
    """The target head, over states that are 1 / `scale` of their true size."""

    def __init__(self, head: TargetHead, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.word = nn.Buffer((head.word.weight.t() * scale).contiguous())
        self.query = nn.Buffer(head.query.weight.t().contiguous())
        self.offset = nn.Buffer(head.offset.weight + head.word.bias)
        self.relevance = nn.Buffer(head.relevance.weight[0].clone())
        self.verdict = nn.Buffer(head.verdict.weight.t().contiguous())
        self.verdict_bias = nn.Buffer(head.verdict.bias.clone())

    def forward(self, states: Tensor, packed: Packed, marks: Marks) -> Tensor:
        """Departures (N, 4). What is done once for a text is done in float32, at any shape."""
        states = states.index_select(0, packed.places.index_select(0, marks.words))  # (S, H)
        target = nn.functional.embedding_bag(marks.markers, states, marks.marker_starts).float()
        query = (target.mul_(self.scale) @ self.query.float()).to(states.dtype)  # (N, size)
        clues = self.offset.index_select(0, marks.offsets).add_(query.index_select(0, marks.owners))
        clues = clues.addmm_(states, self.word).relu_()[: marks.total]
        scores = (clues * self.relevance).sum(1).float()
        weights = _softmax_within(scores, marks.owners[: marks.total], marks.bounds)
        digest = nn.functional.embedding_bag(
            torch.arange(marks.total, device=clues.device),
            clues,
            marks.bounds[:-1],
            mode="sum",
            per_sample_weights=weights.to(clues.dtype),
        )
        joined = torch.cat([digest.float(), target], 1)
        logits = torch.addmm(self.verdict_bias.float(), joined, self.verdict.float())
        trust = logits[:, -1:].sigmoid()
        return torch.cat([trust * logits[:, :-1].softmax(1), 1 - trust], 1)


class Work(NamedTuple):
    """A batch, laid out so that one call, which needs no Python, does all the rest."""

    new: Packed | None  # the tokens of the texts that have no vector yet
    first_slot: int  # where their vectors go
    slots: list[Tensor]  # for each thread, the vectors that it uses
    threads: list[Packed]  # of places in those lists, each ending with its tweet
    marks: Marks | None  # the targets in the new texts
    targets: Tensor  # (M,): the slots of the readings that the batch's brands have


class FastMHLSTM(nn.Module):
    def __init__(self, network: MHLSTM, recurrence: Recurrence) -> None:
        super().__init__()
        words, threads = cast(list[Encoder], network.words), cast(list[Encoder], network.threads)
        self.words = nn.ModuleList(_Words(e, network.embed.weight, recurrence) for e in words)
        self.threads = nn.ModuleList(_Level(encoder, recurrence) for encoder in threads)
        self.classes = nn.Buffer(network.classify.weight.t().contiguous())
        self.class_bias = nn.Buffer(network.classify.bias.clone())
        scale = cast(_Words, self.words[0]).level.lstm.scale
        self.target = _Target(network.target, scale) if network.target else None

    def forward(self, vectors: Tensor, departures: Tensor, work: Work) -> tuple[Tensor, Tensor]:
        """The tweets' probabilities (B, 3), and the targets' departures (M, 4).

        `vectors` (slots, word encoders, H) and `departures` (slots, 4) gain the new texts.
        """
        new, marks = work.new, work.marks
        if new is not None:
            read = [words(new) for words in self.words]
            encoded = torch.stack([pair[0] for pair in read], 1)
            vectors[work.first_slot : work.first_slot + len(encoded)] = encoded
            if self.target is not None:
                fresh = departures[work.first_slot : work.first_slot + len(encoded)]
                # Where a marker was cut from a long text, its target keeps the tweet's label.
                fresh.zero_()[:, -1] = 1
                if marks is not None:
                    fresh.index_copy_(0, marks.texts, self.target(read[0][1], new, marks))
        digests = []
        for n, thread in enumerate(self.threads):
            inputs = vectors[:, n % vectors.size(1)].index_select(0, work.slots[n])
            digests.append(thread(thread.table(inputs), work.threads[n]))  # type: ignore[operator]
        joined = torch.cat(digests, 1).float()
        logits = torch.addmm(self.class_bias.float(), joined, self.classes.float())
        return torch.round(logits.softmax(1).double(), decimals=4), departures[work.targets]


def quickest_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    # The second is what torch will use, which ATEN_CPU_CAPABILITY can lower.
    native = torch.cpu._is_avx512_bf16_supported()
    allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return torch.bfloat16 if native and allowed else torch.float32


def compile_network(
    network: MHLSTM, device: torch.device, dtype: torch.dtype, recurrence: Recurrence
) -> FastMHLSTM:
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
        served = FastMHLSTM(network, recurrence).to(device, dtype).eval()
        return cast(FastMHLSTM, torch.jit.script(served))
