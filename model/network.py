"""The multi-thread hierarchical LSTM of Keramatfar et al., "Multi-thread hierarchical deep model
for context-aware sentiment analysis". Equation numbers are the paper's.

The target head is our addition: it labels one marked brand (text.py) from the same word states.

This is the reference, which training uses. The engines serve the same weights.
"""

from collections.abc import Mapping
from typing import Any, Self, cast

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwire.model.folder import REACH, Shape
from moodwire.records import LABELS, THREADS

PAD = 0


class Attention(nn.Module):
    """Equations 4 to 6: a weighted mean of the states."""

    def __init__(self, hidden: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(hidden, size)
        self.query = nn.Linear(size, 1, bias=False)

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        return (self.weights(states, real).unsqueeze(2) * states).sum(1)  # (B, H)

    def weights(self, states: Tensor, real: Tensor) -> Tensor:
        scores: Tensor = self.query(self.project(states).tanh()).squeeze(2)  # (B, T)
        # Not -inf, which would make a sequence of nothing but padding NaN.
        return scores.masked_fill(~real, -1e4).softmax(1)


class Encoder(nn.Module):
    """One level: an LSTM (equation 3) and attention over its states."""

    def __init__(self, inputs: int, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, shape.hidden, batch_first=True)
        self.attention = Attention(shape.hidden, shape.attention)
        self.dropout = nn.Dropout(dropout)

    def forward(self, steps: Tensor, real: Tensor) -> Tensor:
        """`steps` (B, T, D) is padded at the end; `real` (B, T) is false there."""
        return self.pool(self.lstm(steps)[0], real)

    def pool(self, states: Tensor, real: Tensor) -> Tensor:
        digest: Tensor = self.dropout(self.attention(states, real))  # (B, H)
        return digest


class TargetHead(nn.Module):
    """Attention over the word states, with the target as its query.

    The state at a marker holds what came before it, and attention reaches what comes after. The
    head gives a label of its own, and how far to trust that over the tweet's.
    """

    def __init__(self, hidden: int, size: int) -> None:
        super().__init__()
        self.word = nn.Linear(hidden, size)
        self.query = nn.Linear(hidden, size, bias=False)
        self.offset = nn.Embedding(2 * REACH + 1, size)
        self.relevance = nn.Linear(size, 1, bias=False)
        self.verdict = nn.Linear(size + hidden, len(LABELS) + 1)
        nn.init.normal_(self.offset.weight, std=0.1)
        self.verdict.bias.data[-1] = -2  # so that a new head mostly keeps the tweet's label

    def forward(self, states: Tensor, real: Tensor, marked: Tensor) -> Tensor:
        """Adjustments (B, 4), for `adjust`. `marked` (B, T) is true at the target's markers."""
        shares = marked / marked.sum(1, keepdim=True).clamp(min=1)
        target = (shares.unsqueeze(2) * states).sum(1)  # (B, H)
        clues = self.word(states) + self.query(target).unsqueeze(1) + self.offset(offsets(marked))
        clues = clues.relu()  # (B, T, size)
        weights = self.relevance(clues).masked_fill(~real.unsqueeze(2), -1e4).softmax(1)
        logits = self.verdict(torch.cat([(weights * clues).sum(1), target], 1)).float()
        trust = logits[:, -1:].sigmoid() * marked.any(1, keepdim=True)
        return torch.cat([trust * logits[:, :-1].softmax(1), 1 - trust], 1)


def offsets(marked: Tensor) -> Tensor:
    """Each word's place beside its nearest marker, from 0 to 2 * REACH. The earlier wins a tie.

    >>> (offsets(torch.tensor([[False, True, False, False, False, True]])) - REACH).tolist()
    [[-1, 0, 1, 2, -1, 0]]
    """
    at, far = torch.arange(marked.size(1), device=marked.device), 2 * marked.size(1)
    since = at - torch.where(marked, at, -far).cummax(1).values
    until = torch.where(marked, at, far).flip(1).cummin(1).values.flip(1) - at
    return torch.where(since <= until, since, -until).clamp(-REACH, REACH) + REACH


def adjust(tweets: Tensor, adjustments: Tensor) -> Tensor:
    """The targets' probabilities (B, 3): the head's own share, and the share left to the tweet."""
    return adjustments[:, :-1] + adjustments[:, -1:] * tweets


class MHLSTM(nn.Module):
    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embed = nn.Embedding(shape.vocabulary, shape.embedding, padding_idx=PAD)
        self.dropout = nn.Dropout(dropout)
        self.words = nn.ModuleList(
            Encoder(shape.embedding, shape, dropout) for _ in range(shape.word_encoders)
        )
        self.threads = nn.ModuleList(Encoder(shape.hidden, shape, dropout) for _ in THREADS)
        self.classify = nn.Linear(len(THREADS) * shape.hidden, len(LABELS))
        self.target = TargetHead(shape.hidden, shape.target) if shape.target else None

    @classmethod
    def of(cls, shape: Shape, weights: Mapping[str, NDArray[Any]]) -> Self:
        network = cls(shape).eval()
        network.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        return network

    def forward(self, tokens: Tensor) -> Tensor:
        """The paper's pass, read literally: every place of every thread is encoded.

        `tokens` is (B, 3 threads, S tweets, T words). A thread runs from its oldest tweet to the
        judged one, and is then padded. Returns logits (B, 3).
        """
        batch, _, places, _ = tokens.shape
        digests = []
        for n, thread in enumerate(self.threads):
            words = tokens[:, n].flatten(0, 1)  # (B * S, T)
            vectors = self.words[n % len(self.words)](self.embed(words), words != PAD)
            digests.append(thread(vectors.view(batch, places, -1), tokens[:, n, :, 0] != PAD))
        logits: Tensor = self.classify(torch.cat(digests, 1))  # equation 7
        return logits

    def encode(self, tokens: Tensor) -> Tensor:
        """Tweets (N, T) to their vectors (word encoders, N, H)."""
        return self.read(tokens)[0]

    def read(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The same vectors, and the first encoder's word states (N, T, H) for the target head."""
        embedded, words = self.dropout(self.embed(tokens)), cast(list[Encoder], self.words)
        states = [encoder.lstm(embedded)[0] for encoder in words]
        vectors = [e.pool(found, tokens != PAD) for e, found in zip(words, states, strict=True)]
        return torch.stack(vectors), states[0]

    def judge(self, vectors: Tensor, threads: Tensor) -> Tensor:
        """Logits (B, 3) from encoded tweets. `threads` (B, 3, S) indexes them, and pads with -1."""
        digests = [
            thread(vectors[n % len(vectors)][threads[:, n]], threads[:, n] >= 0)
            for n, thread in enumerate(self.threads)
        ]
        logits: Tensor = self.classify(torch.cat(digests, 1))
        return logits
