"""Expands the grammar in lessons.toml into labelled tweets."""

import random
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files

from moodwire.records import LABELS, Label

_GRAMMAR = tomllib.loads(files(__package__).joinpath("lessons.toml").read_text("utf-8"))
_PEERS = {name.lower(): _GRAMMAR[kind] for kind in _GRAMMAR["swappable"] for name in _GRAMMAR[kind]}
_NAME = re.compile(rf"(?<![\w@#])({'|'.join(_PEERS)})\b", re.IGNORECASE | re.ASCII)
_SLOT = re.compile(r"\{(\w+)\}")
# Complaints take the most forms, and the public sets have the fewest of them.
_LABEL_WEIGHTS = (4, 3, 3)


def lessons(count: int, neutral_tweets: Sequence[str], seed: int) -> dict[str, Label]:
    """Up to `count` different texts with their labels."""
    rng = random.Random(seed)

    def expand(name: str) -> str:
        if name == "real":
            return rng.choice(neutral_tweets)
        if name == "brand" and rng.random() < 0.5:
            name = "invented_brand"
        return _SLOT.sub(lambda slot: expand(slot[1]), rng.choice(_GRAMMAR[name]))

    drawn = {}
    for label in rng.choices(LABELS, _LABEL_WEIGHTS, k=count):
        text = expand(label).strip()
        drawn[text[0].upper() + text[1:] if rng.random() < 0.5 else text] = label
    return drawn


def echoes() -> list[str]:
    """Replies such as "same here", which mean whatever their parent means."""
    forms = ("{}", "{}.", "{}!", "@user {}", "@user {}!", "@user @user {}")
    return [form.format(echo) for echo in _GRAMMAR["echo"] for form in forms]


def swap_names(text: str, rng: random.Random) -> str:
    """The text with each brand, person and group that we list replaced by one of its peers."""
    return _NAME.sub(lambda name: str(rng.choice(_PEERS[name[0].lower()])), text)
