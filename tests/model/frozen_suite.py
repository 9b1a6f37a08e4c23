"""Reads frozen_suite.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from moodwire.records import Label

PATH = Path(__file__).with_suffix(".toml")
_SIGNS: dict[str, Label] = {"-": "negative", "0": "neutral", "+": "positive"}
_BRAND = re.compile(r"\[([^|\]]+)\|([-0+])\]")
_PERSON = re.compile(r"<(\w+)>")


@dataclass(frozen=True)
class Case:
    kind: str
    text: str
    label: Label | None
    targets: list[list[tuple[int, int]]]
    target_labels: list[Label]


def cases(person: str | None = None, brand: str | None = None) -> list[Case]:
    """The suite. `person` stands in for every person's name, and `brand` for each first brand."""
    kinds = tomllib.loads(PATH.read_text("utf-8"))
    return [
        _case(kind, _PERSON.sub(person or r"\1", line), brand)
        for kind, lines in kinds.items()
        for line in lines.splitlines()
    ]


def _case(kind: str, line: str, brand: str | None) -> Case:
    sign, written = line.split(" ", 1)
    text, *parts = _BRAND.split(written)
    if brand and parts:
        parts[0] = brand
    targets, labels = [], []
    for name, verdict, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        targets.append([(len(text), len(text) + len(name))])
        labels.append(_SIGNS[verdict])
        text += name + after
    return Case(kind, text, _SIGNS.get(sign), targets, labels)
