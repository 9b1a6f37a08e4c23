"""The MHLSTM as it is served: TorchScript, in half precision where that is quicker."""

import copy
import warnings
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from moodwire.model.network import MHLSTM, Attention, Encoder
from moodwire.model.packing import Packed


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
        # A softmax within each sequence.
        most = torch.segment_reduce(scores, "max", offsets=packed.bounds, unsafe=True)
        weights = scores.sub_(most.index_select(0, packed.owners)).exp_()
        total = torch.segment_reduce(weights, "sum", offsets=packed.bounds, unsafe=True)
        weights.div_(total.index_select(0, packed.owners)).mul_(self.scale)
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

    def forward(self, tokens: Packed) -> Tensor:
        return self.level.forward(self.table, tokens)


class Work(NamedTuple):
    """A batch, laid out so that one call, which needs no Python, does all the rest."""

    new: Packed | None  # the tokens of the texts that have no vector yet
    first_slot: int  # where their vectors go
    slots: list[Tensor]  # for each thread, the vectors that it uses
    threads: list[Packed]  # of places in those lists, each ending with its target


class FastMHLSTM(nn.Module):
    def __init__(self, network: MHLSTM, recurrence: Recurrence) -> None:
        super().__init__()
        words, threads = cast(list[Encoder], network.words), cast(list[Encoder], network.threads)
        self.words = nn.ModuleList(_Words(e, network.embed.weight, recurrence) for e in words)
        self.threads = nn.ModuleList(_Level(encoder, recurrence) for encoder in threads)
        self.classes = nn.Buffer(network.classify.weight.t().contiguous())
        self.class_bias = nn.Buffer(network.classify.bias.clone())

    def forward(self, vectors: Tensor, work: Work) -> Tensor:
        """Class probabilities (B, 3). `vectors` (slots, word encoders, H) gains the new texts."""
        new = work.new
        if new is not None:
            encoded = torch.stack([words(new) for words in self.words], 1)
            vectors[work.first_slot : work.first_slot + len(encoded)] = encoded
        digests = []
        for n, thread in enumerate(self.threads):
            inputs = vectors[:, n % vectors.size(1)].index_select(0, work.slots[n])
            digests.append(thread(thread.table(inputs), work.threads[n]))  # type: ignore[operator]
        joined = torch.cat(digests, 1).float()
        logits = torch.addmm(self.class_bias.float(), joined, self.classes.float())
        return torch.round(logits.softmax(1).double(), decimals=4)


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
