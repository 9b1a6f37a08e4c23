"""Where events come from, and where notices go."""

from collections.abc import Callable
from typing import Literal, Protocol

from moodwire.records import (
    Bookmark,
    Event,
    Kind,
    Notice,
)

Emit = Callable[[Event | Bookmark], None]
# Hands each event to `emit`, and returns when there will be no more.
Source = Callable[[Emit], None]


class Route(Protocol):
    """A place that notices go to."""

    @property
    def name(self) -> str:
        """Saved with the notices that wait for it. The webhook's is empty."""

    def wants(self, kind: Kind | Literal["rule", "source"], brand: str | None) -> bool:
        """Only a shift has a brand."""

    def send(self, notice: Notice) -> None:
        """Returns when the receiver has it. After `UnavailableError`, send it again.

        After another `MoodwireError`, it will never be accepted.
        """
