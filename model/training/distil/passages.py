"""A text as the teacher and the student read it: once for each of its targets, or once plain."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from moodwire.model.text import OTHER, TARGET, Target, readings
from moodwire.records import Label

_JOINTS = (" ", " ", ". ", ", but ", " but ", ", and ", " while ", ". Meanwhile ", "... ", " - ")


@dataclass(frozen=True)
class Passage:
    readings: tuple[str, ...]
    label: Label | None = None  # of the whole text
    verdicts: tuple[Label | None, ...] = ()  # a label for each reading's target, if any is known

    @classmethod
    def of(
        cls,
        text: str,
        targets: Sequence[Target] = (),
        label: Label | None = None,
        verdicts: Sequence[Label | None] = (),
    ) -> "Passage":
        return cls(tuple(readings(text, targets)) or (text,), label, tuple(verdicts))


def join(first: str, second: str, rng: random.Random) -> tuple[str, str]:
    """Two readings as one text, read for the first one's target and for the second one's."""
    joint = rng.choice(_JOINTS)
    first = first if joint == " " else first.rstrip(".!, ")
    return (
        first + joint + second.replace(TARGET, OTHER),
        first.replace(TARGET, OTHER) + joint + second,
    )
