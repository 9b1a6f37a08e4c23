"""Accounts for every row that a command reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from moodwire import metrics
from moodwire.records import Result


class Ledger:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self.counts: Counter[str] = Counter()
        self.source_state = ""

    def count(self, results: Sequence[Result]) -> None:
        self.counts.update("labelled" if result.label else "not scored" for result in results)

    def report(self, source_state: str) -> None:
        """What a live source is doing, such as waiting out a rate limit."""
        self.source_state = source_state
        self._tell(source_state)

    def set_aside(self, place: str, cause: str) -> None:
        self.counts["set aside"] += 1
        metrics.rejects.labels("read").inc()
        self._tell(f"{place}: {cause}")

    def skip(self, cause: Literal["repeated", "deleted"]) -> None:
        self.counts[cause] += 1
        metrics.skipped.labels(cause).inc()

    def summary(self) -> str:
        parts = [f"{count:,} {what}" for what, count in (+self.counts).most_common()]
        return ", ".join(parts) or "no tweets"
