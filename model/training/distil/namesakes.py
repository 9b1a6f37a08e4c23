"""Makes all first names one word to a model, so that none can carry a mood."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from msgspec import structs

from moodwire.model.folder import Model
from moodwire.model.network import MHLSTM
from moodwire.model.text import MENTION
from moodwire.model.tokens import Tokens


def with_names_alike(model: Model, names: Sequence[str]) -> Model:
    """A copy where each name is one piece, with the mean embedding of known ones and "@user"."""
    tokens, old = Tokens.of([*model.tokens.pieces, *names]), model.network
    known = old.embed.weight.detach()
    rows = torch.tensor([tokens.vocabulary[name] for name in names])
    table = torch.cat([known, known.new_empty(len(tokens.vocabulary) - len(known), known.size(1))])
    table[rows] = known[[tokens.vocabulary[MENTION], *rows[rows < len(known)].tolist()]].mean(0)
    network = MHLSTM(structs.replace(old.shape, vocabulary=len(table)))
    network.load_state_dict(old.state_dict() | {"embed.weight": table})
    return replace(model, network=network.eval(), tokens=tokens, version="unsaved")
