"""What the user has chosen for alerts, and what they need from outside the core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moodwire.ports import Rescore, Route
from moodwire.records import Notice, Sensitivity


@dataclass(frozen=True)
class Policy:
    sensitivity: Sensitivity = "normal"
    all_spreading_pages: bool = False
    routes: Sequence[Route] = ()
    report: Callable[[Notice], None] = lambda notice: None  # each, whether it is sent or not
    rescore: Rescore = lambda scorer, items, find: None
