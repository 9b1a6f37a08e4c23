"""Expands the grammar in lessons.toml into labelled tweets."""

import random
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files

from moodwire.records import LABELS, Label

_SLOT = re.compile(r"\{(\w+)\}")
# Complaints take the most forms, and the public sets have the fewest of them.
_LABEL_WEIGHTS = (4, 3, 3)


def lessons(count: int, neutral_tweets: Sequence[str], seed: int) -> dict[str, Label]:
    """Up to `count` different texts with their labels."""
    grammar = tomllib.loads(files(__package__).joinpath("lessons.toml").read_text("utf-8"))
    rng = random.Random(seed)

    def expand(name: str) -> str:
        if name == "real":
            return rng.choice(neutral_tweets)
        return _SLOT.sub(lambda slot: expand(slot[1]), rng.choice(grammar[name]))

    drawn = {}
    for label in rng.choices(LABELS, _LABEL_WEIGHTS, k=count):
        text = expand(label).strip()
        drawn[text[0].upper() + text[1:] if rng.random() < 0.5 else text] = label
    return drawn
