"""The multi-thread hierarchical LSTM of Keramatfar et al., "Multi-thread hierarchical deep model
for context-aware sentiment analysis". Equation numbers are the paper's.

We add a backward pass over the words, and three answers for each mention. The target head gives
the mood and the intent for one marked brand (text.py), from the same word states. The thread level
gives them for a brand that is not named. The meaning head says whether a name is the brand at all.

This is the reference, which training uses. The engines serve the same weights.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, cast

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from moodwire.model.folder import (
    INTENT,
    MOOD,
    NEVER,
    OWN_INTENT,
    OWN_MOOD,
    POST,
    REACH,
    SENSE,
    TRUST,
    Shape,
)
from moodwire.model.meaning import SPELLINGS
from moodwire.records import THREADS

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
        return scores.masked_fill(~real, NEVER).softmax(1)


class Encoder(nn.Module):
    """One level: an LSTM (equation 3) and attention over its states."""

    def __init__(self, inputs: int, shape: Shape, dropout: float = 0.0, backward: int = 0) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, shape.hidden, batch_first=True)
        self.back = nn.LSTM(inputs, backward, batch_first=True) if backward else None
        self.attention = Attention(shape.hidden + backward, shape.attention)
        self.dropout = nn.Dropout(dropout)

    def forward(self, steps: Tensor, real: Tensor) -> Tensor:
        """`steps` (B, T, D) is padded at the end; `real` (B, T) is false there."""
        return self.pool(self.states(steps, real), real)

    def states(self, steps: Tensor, real: Tensor) -> Tensor:
        states: Tensor = self.lstm(steps)[0]
        if self.back is None:
            return states
        # The mirror turns each sequence round, and leaves its padding at the end.
        at = torch.arange(real.numel(), device=real.device).view_as(real)
        mirror = torch.where(real, 2 * at[:, :1] + real.sum(1, keepdim=True) - 1 - at, at)
        back = self.back(nn.functional.embedding(mirror, steps.flatten(0, 1)))[0]
        return torch.cat([states, nn.functional.embedding(mirror, back.flatten(0, 1))], 2)

    def pool(self, states: Tensor, real: Tensor) -> Tensor:
        digest: Tensor = self.dropout(self.attention(states, real))  # (B, H)
        return digest


class TargetHead(nn.Module):
    """Attention over the word states, with the target as its query.

    The head gives answers of its own, and how far to trust them over the thread level's.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.word = nn.Linear(shape.width, shape.target)
        self.query = nn.Linear(shape.width, shape.target, bias=False)
        self.offset = nn.Embedding(2 * REACH + 1, shape.target)
        self.relevance = nn.Linear(shape.target, 1, bias=False)
        self.verdict = nn.Linear(shape.target + shape.width, shape.target_outputs)
        nn.init.normal_(self.offset.weight, std=0.1)

    def forward(self, states: Tensor, real: Tensor, marked: Tensor) -> Tensor:
        """Logits, for `answers`. `marked` (B, T) is true at the target's markers, if it has any."""
        shares = marked / marked.sum(1, keepdim=True).clamp(min=1)
        target = (shares.unsqueeze(2) * states).sum(1)  # (B, H)
        clues = self.word(states) + self.query(target).unsqueeze(1) + self.offset(offsets(marked))
        clues = clues.relu()  # (B, T, size)
        weights = self.relevance(clues).masked_fill(~real.unsqueeze(2), NEVER).softmax(1)
        logits: Tensor = self.verdict(torch.cat([(weights * clues).sum(1), target], 1)).float()
        unmarked = torch.zeros_like(logits)
        unmarked[:, TRUST] = NEVER
        return logits.where(marked.any(1, keepdim=True), unmarked)


class MeaningHead(nn.Module):
    """meaning.py explains it, and serves it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.key = nn.Linear(shape.embedding + SPELLINGS, shape.sense)
        self.everyday = nn.Buffer(torch.zeros(shape.vocabulary))  # 1 for each piece that is one
        self.margin = nn.Buffer(torch.zeros(1))  # the benefit of the doubt, which the brand gets

    def forward(self, targets: Tensor, words: Tensor, spellings: Tensor) -> Tensor:
        """The probabilities (B, 2) that each name is the brand, and that it is not."""
        keys: Tensor = self.key(torch.cat([words, spellings], 1))
        other = (targets[:, SENSE] * keys).sum(1) - self.margin
        return torch.stack([-other, other], 1).sigmoid()


def offsets(marked: Tensor) -> Tensor:
    """Each word's place beside its nearest marker, from 0 to 2 * REACH. The earlier wins a tie.

    >>> (offsets(torch.tensor([[False, True, False, False, False, True]])) - REACH).tolist()
    [[-1, 0, 1, 2, -1, 0]]
    """
    at, far = torch.arange(marked.size(1), device=marked.device), 2 * marked.size(1)
    since = at - torch.where(marked, at, -far).cummax(1).values
    until = torch.where(marked, at, far).flip(1).cummin(1).values.flip(1) - at
    return torch.where(since <= until, since, -until).clamp(-REACH, REACH) + REACH


class Answers(NamedTuple):
    """Probabilities. A model without intents has no columns for them."""

    posts: Tensor  # (B, 3)
    moods: Tensor  # (B, 3)
    intents: Tensor  # (B, 9)


def answers(logits: Tensor, targets: Tensor | None = None) -> Answers:
    """From the thread level's logits, and the target head's for a brand that is named."""
    posts, moods, intents = (logits[:, part].float().softmax(1) for part in (POST, MOOD, INTENT))
    moods = moods if moods.size(1) else posts
    if targets is not None:
        trust = targets[:, TRUST].sigmoid()
        moods = moods.lerp(targets[:, OWN_MOOD].softmax(1), trust)
        intents = intents.lerp(targets[:, OWN_INTENT].softmax(1), trust)
    return Answers(posts, moods, intents)


class MHLSTM(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embed = nn.Embedding(shape.vocabulary, shape.embedding, padding_idx=PAD)
        self.dropout = nn.Dropout(0.0)  # Training sets the rate, here and in the encoders.
        self.words = nn.ModuleList(
            Encoder(shape.embedding, shape, backward=shape.backward)
            for _ in range(shape.word_encoders)
        )
        self.threads = nn.ModuleList(Encoder(shape.width, shape) for _ in THREADS)
        self.classify = nn.Linear(len(THREADS) * shape.hidden, shape.thread_outputs)
        self.target = TargetHead(shape) if shape.target else None
        self.meaning = MeaningHead(shape) if shape.sense else None

    @classmethod
    def of(cls, shape: Shape, weights: Mapping[str, NDArray[Any]]) -> Self:
        network = cls(shape).eval()
        network.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        return network

    def forward(self, tokens: Tensor) -> Tensor:
        """The paper's pass, read literally: every place of every thread is encoded.

        `tokens` is (B, 3 threads, S tweets, T words). A thread runs from its oldest tweet to the
        judged one, and is then padded. Returns logits, for `answers`.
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
        states = [encoder.states(embedded, tokens != PAD) for encoder in words]
        vectors = [e.pool(found, tokens != PAD) for e, found in zip(words, states, strict=True)]
        return torch.stack(vectors), states[0]

    def judge(self, vectors: Tensor, threads: Tensor) -> Tensor:
        """Logits from encoded tweets. `threads` (B, 3, S) indexes them, and pads with -1."""
        digests = [
            thread(vectors[n % len(vectors)][threads[:, n]], threads[:, n] >= 0)
            for n, thread in enumerate(self.threads)
        ]
        logits: Tensor = self.classify(torch.cat(digests, 1))
        return logits
