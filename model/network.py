"""The multi-thread hierarchical LSTM of Keramatfar et al., "Multi-thread hierarchical deep model
for context-aware sentiment analysis". Equation numbers are the paper's.

This is the reference, which training uses. fast.py serves the same weights.
"""

from typing import Literal

import torch
from msgspec import Struct
from torch import Tensor, nn

from moodwire.records import LABELS, THREADS

PAD = 0


class Shape(Struct, frozen=True):
    vocabulary: int
    embedding: int = 200
    hidden: int = 200
    attention: int = 200
    word_encoders: Literal[1, 3] = 1  # one shared by the threads, or the paper's one for each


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
        states, _ = self.lstm(steps)  # (B, T, H)
        digest: Tensor = self.dropout(self.attention(states, real))
        return digest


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

    def forward(self, tokens: Tensor) -> Tensor:
        """The paper's pass, read literally: every place of every thread is encoded.

        `tokens` is (B, 3 threads, S tweets, T words). A thread runs from its oldest tweet to the
        target, then padding. Returns logits (B, 3).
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
        embedded = self.dropout(self.embed(tokens))
        return torch.stack([encoder(embedded, tokens != PAD) for encoder in self.words])

    def judge(self, vectors: Tensor, threads: Tensor) -> Tensor:
        """Logits (B, 3) from encoded tweets. `threads` (B, 3, S) indexes them, and pads with -1."""
        digests = [
            thread(vectors[n % len(vectors)][threads[:, n]], threads[:, n] >= 0)
            for n, thread in enumerate(self.threads)
        ]
        logits: Tensor = self.classify(torch.cat(digests, 1))
        return logits
