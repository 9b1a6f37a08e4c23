"""The MHLSTM as it is served: TorchScript, with no work on padding.

Sequences come flat, with their lengths. They advance together, longest first, and the batch
shrinks as they end. An LSTM's input projection does not depend on its state, so it is looked up
in a table: one row for each word of the vocabulary, or for each different tweet of the batch.
"""

import warnings
from typing import cast

import torch
from torch import Tensor, nn

from moodwire.model.network import MHLSTM, Encoder


class _Level(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        lstm = dict(encoder.lstm.named_parameters())
        self.size = encoder.lstm.hidden_size
        # torch orders the gates input, forget, candidate, output. The three sigmoids go together.
        order = torch.arange(4 * self.size).view(4, -1)[[0, 1, 3, 2]].flatten()
        self.from_input = nn.Buffer(lstm["weight_ih_l0"][order].t().contiguous())
        self.from_state = nn.Buffer(lstm["weight_hh_l0"][order].t().contiguous())
        self.bias = nn.Buffer((lstm["bias_ih_l0"] + lstm["bias_hh_l0"])[order])
        self.project = nn.Buffer(encoder.attention.project.weight.t().contiguous())
        self.project_bias = nn.Buffer(encoder.attention.project.bias.clone())
        self.query = nn.Buffer(encoder.attention.query.weight[0].clone())

    def table(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.from_input)  # (R, 4H)

    def forward(self, table: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
        """One vector for each sequence of table rows. No sequence is empty."""
        size = self.size
        order = lengths.argsort(descending=True)
        starts = (lengths.cumsum(0) - lengths)[order]
        ended: list[int] = torch.bincount(lengths).cumsum(0)[:-1].tolist()  # before each step

        state = table.new_zeros([len(lengths), size])
        cell, digest = torch.zeros_like(state), torch.zeros_like(state)
        log_total = table.new_full([len(lengths)], -1e4)  # of the attention weights so far
        for step in range(len(ended)):
            n = len(lengths) - ended[step]
            gates = table.index_select(0, rows[starts[:n] + step])  # (n, 4H)
            if step > 0:
                gates.addmm_(state[:n], self.from_state)
            keep = gates[:, : 3 * size].sigmoid()
            cell = cell[:n].mul_(keep[:, size : 2 * size])
            cell.addcmul_(keep[:, :size], gates[:, 3 * size :].contiguous().tanh_())
            state = cell.tanh().mul_(keep[:, 2 * size :])  # (n, H)
            # A running softmax: the digest moves toward the state by its share of the weight.
            score = torch.addmm(self.project_bias, state, self.project).tanh_().mv(self.query)
            log_total = torch.logaddexp(log_total[:n], score)
            digest[:n].lerp_(state, (score - log_total).exp_().unsqueeze(1))
        return torch.empty_like(digest).index_copy_(0, order, digest)


class _Words(nn.Module):
    def __init__(self, encoder: Encoder, embeddings: Tensor) -> None:
        super().__init__()
        self.level = _Level(encoder)
        self.table = nn.Buffer(self.level.table(embeddings))

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self.level.forward(self.table, tokens, lengths)


class FastMHLSTM(nn.Module):
    def __init__(self, network: MHLSTM) -> None:
        super().__init__()
        self.words = nn.ModuleList(
            _Words(cast(Encoder, encoder), network.embed.weight) for encoder in network.words
        )
        self.threads = nn.ModuleList(_Level(cast(Encoder, level)) for level in network.threads)
        self.classes = nn.Buffer(network.classify.weight.t().contiguous())
        self.class_bias = nn.Buffer(network.classify.bias.clone())

    @torch.jit.export
    def encode(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """Tweets to their vectors (N, word encoders, H)."""
        return torch.stack([words(tokens, lengths) for words in self.words], 1)

    def forward(self, vectors: Tensor, rows: list[Tensor], lengths: list[Tensor]) -> Tensor:
        """Class probabilities (B, 3). Each thread's `rows` index `vectors`, target last."""
        digests = []
        for n, thread in enumerate(self.threads):
            used, places = torch.unique(rows[n], return_inverse=True)
            table = thread.table(vectors[:, n % vectors.size(1)].index_select(0, used))  # type: ignore[operator]
            digests.append(thread(table, places, lengths[n]))
        return torch.addmm(self.class_bias, torch.cat(digests, 1), self.classes).softmax(1)


def compile_network(network: MHLSTM, device: torch.device) -> FastMHLSTM:
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
        return cast(FastMHLSTM, torch.jit.script(FastMHLSTM(network).to(device).eval()))
