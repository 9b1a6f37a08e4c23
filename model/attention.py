"""Where the model looked, when it labelled a tweet."""

import functools
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from moodwire.model import folder
from moodwire.model.folder import Model
from moodwire.model.network import Encoder
from moodwire.records import THREADS, InContext, excerpt


@dataclass
class Attention:
    words: list[tuple[str, float]]  # the tweet's words, each with its share
    threads: dict[str, list[float]]  # each thread's tweets, the tweet itself last


_load = functools.cache(folder.load)


def attention_in(model_name: str, version: str | None, item: InContext) -> Attention | None:
    """None if another version of the model labelled the tweet."""
    model = _load(model_name)
    return attention(model, item) if model.version == version else None


@torch.inference_mode()
def attention(model: Model, item: InContext) -> Attention:
    network = model.network
    words = excerpt(item.tweet.text).split()
    pieces = [model.tokens.of_word(word) for word in words]
    shares = [0.0] * len(words)
    if ids := [piece for word in pieces for piece in word]:
        embedded = network.embed(torch.tensor(ids))
        weights = torch.stack([_weights(encoder, embedded) for encoder in network.words]).mean(0)
        shares = [float(part.sum()) for part in weights.split([len(word) for word in pieces])]

    threads: dict[str, list[float]] = {}
    for n, (name, window) in enumerate(zip(THREADS, item.threads, strict=True)):
        texts = [*(entry.text for entry in window), item.tweet.text]
        vectors = torch.cat([network.encode(torch.tensor([model.tokens(t)])) for t in texts], 1)
        threads[name] = _weights(network.threads[n], vectors[n % len(vectors)]).tolist()
    return Attention(list(zip(words, shares, strict=True)), threads)


def _weights(level: torch.nn.Module, steps: Tensor) -> Tensor:
    encoder = cast(Encoder, level)
    states, _ = encoder.lstm(steps.unsqueeze(0))
    return encoder.attention.weights(states, torch.ones(1, len(steps), dtype=torch.bool))[0]
