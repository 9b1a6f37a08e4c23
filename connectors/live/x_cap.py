"""Counts the posts that X sends in a day, since it bills each."""

from moodwire.connectors.live.connection import DroppedError
from moodwire.records import Bookmark

BOOKMARK = "x-posts"
_DAY_S = 86_400  # X's day is UTC's


class CapReachedError(DroppedError):
    """The stream stays closed until `reset_at_s`."""


class DailyCap:
    def __init__(self, most: int | None, saved: bytes = b"") -> None:
        self._most = most
        self._day, self._count = map(int, saved.split()) if saved else (0, 0)

    @property
    def bookmarks(self) -> list[Bookmark]:
        return [Bookmark(BOOKMARK, f"{self._day} {self._count}")] if self._most else []

    def add(self, posts: int, now_s: float) -> None:
        if (day := int(now_s // _DAY_S)) != self._day:
            self._day, self._count = day, 0
        self._count += posts

    def left(self, now_s: float) -> float:
        self.add(0, now_s)
        return self._most - self._count if self._most else float("inf")

    def check(self, now_s: float) -> None:
        if self.left(now_s) <= 0:
            why = f"stopped at the daily cap of {self._most:,} posts (x_daily_posts)"
            raise CapReachedError(why, reset_at_s=(self._day + 1) * _DAY_S)
