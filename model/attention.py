"""Where the model looked, when it labelled a tweet."""

import functools
import re
from collections.abc import Sequence
from typing import cast

import torch

from moodwire.model import folder
from moodwire.model.folder import Model
from moodwire.model.marking import Target, readings
from moodwire.model.network import Encoder
from moodwire.ports import FindBrands
from moodwire.records import Result, excerpt

Attention = list[tuple[str, float]]  # the tweet's words, each with its share

_load = functools.cache(folder.load)


def attention_in(model_name: str, result: Result, find: FindBrands | None) -> Attention | None:
    """None if another version of the model labelled the tweet."""
    model = _load(model_name)
    return attention(model, result.text, find) if model.version == result.model_version else None


@torch.inference_mode()
def attention(model: Model, text: str, find: FindBrands | None) -> Attention:
    text, network = excerpt(text), model.network
    targets = list(find(text).values()) if find and network.target else []
    words = list(re.finditer(r"\S+", text))
    pieces = [
        [id for part in _as_read(word, targets).split() for id in model.tokens.of_word(part)]
        for word in words
    ]
    if not any(pieces):
        return [(word[0], 0.0) for word in words]
    embedded = network.embed(torch.tensor([[id for word in pieces for id in word]]))
    real = torch.ones(embedded.shape[:2], dtype=torch.bool)
    encoders = cast(list[Encoder], network.words)
    weights = torch.cat([e.attention.weights(e.lstm(embedded)[0], real) for e in encoders]).mean(0)
    shares = weights.split([len(word) for word in pieces])
    return [(word[0], float(share.sum())) for word, share in zip(words, shares, strict=True)]


def _as_read(word: re.Match[str], targets: Sequence[Target]) -> str:
    """With the markers of the text's first reading."""
    start, end = word.span()
    inside = [
        [(max(a, start) - start, min(b, end) - start) for a, b in spans if a < end and start < b]
        for spans in targets
    ]
    return readings(word[0], inside, 1)[0] if targets else word[0]
