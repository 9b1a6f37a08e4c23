"""Counts the posts that X sends in a day, since it bills each."""

import math
from collections.abc import Callable

from moodwire.connectors.services.connection import DroppedError
from moodwire.periods import DAY_S
from moodwire.records import Bookmark

BOOKMARK = "x-posts"


class CapReachedError(DroppedError):
    """The stream stays closed until `reset_at_s`."""


class DailyCap:
    def __init__(self, most: int | None, saved: bytes, now: Callable[[], float]) -> None:
        self._most, self._now = most, now
        self._day, self._count = map(int, saved.split()) if saved else (0, 0)

    @property
    def bookmarks(self) -> list[Bookmark]:
        return [Bookmark(BOOKMARK, f"{self._day} {self._count}")] if self._most else []

    def add(self, posts: int) -> float:
        """Returns how many more may come today."""
        if not self._most:
            return math.inf
        if (day := int(self._now() // DAY_S)) != self._day:  # X's day is UTC's
            self._day, self._count = day, 0
        self._count += posts
        return self._most - self._count

    def check(self, posts: int = 0) -> None:
        if self.add(posts) <= 0:
            why = f"stopped at the daily cap of {self._most:,} posts (x_daily_posts)"
            raise CapReachedError(why, reset_at_s=(self._day + 1) * DAY_S)
