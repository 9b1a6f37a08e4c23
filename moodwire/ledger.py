"""Accounts for every row that a command reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from moodwire import metrics
from moodwire.records import Result


class Ledger:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self.tell = tell
        self.counts: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()  # mentions, by their reason
        self.source_state = ""

    def count(self, results: Sequence[Result]) -> None:
        self.counts.update("labelled" if result.label else "not scored" for result in results)
        self.left_out.update(m.excluded for r in results for m in r.mentions if m.excluded)

    def report(self, source_state: str) -> None:
        """What a live source is doing, such as waiting out a rate limit."""
        self.source_state = source_state
        self.tell(source_state)

    def set_aside(self, place: str, cause: str) -> None:
        self.counts["set aside"] += 1
        metrics.rejects.labels("read").inc()
        self.tell(f"{place}: {cause}")

    def skip(self, cause: Literal["repeated", "deleted"]) -> None:
        self.counts[cause] += 1
        metrics.skipped.labels(cause).inc()

    def summary(self) -> str:
        left_out = f"; mentions left out of mood: {listed(self.left_out)}" if self.left_out else ""
        return (listed(self.counts) or "no tweets") + left_out


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in (+counts).most_common())
