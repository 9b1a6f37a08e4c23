"""What the user has chosen for alerts, and what they need from outside the core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moodwire.ports import Route
from moodwire.records import InContext, Notice, Scores, Sensitivity

# Scores tweets with the scorer of that name and version. None if it cannot be had now.
Rescore = Callable[[str, Sequence[InContext]], Sequence[Scores] | None]


@dataclass(frozen=True)
class Policy:
    sensitivity: Sensitivity = "normal"
    all_spreading_pages: bool = False
    routes: Sequence[Route] = ()
    report: Callable[[Notice], None] = lambda notice: None  # each, whether it is sent or not
    rescore: Rescore = lambda scorer, items: None
