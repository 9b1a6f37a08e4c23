"""Accounts for every row that a command reads."""

from collections import Counter
from collections.abc import Callable, Sequence

from moodwire import metrics
from moodwire.records import Result, Tweet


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

    def seen_again(self, tweet: Tweet, known: Tweet, place: str) -> None:
        """A repeat is counted. Another tweet under a used id would vanish, so it is named."""
        if tweet.action == "context":
            return
        if (
            tweet.text.split() == known.text.split()
            or tweet.edits != known.edits
            # Two exports of one tweet may differ in how they cut its text or spell its links.
            or (
                tweet.author
                and (tweet.author, tweet.time_s or None) == (known.author, known.time_s)
            )
        ):
            self.counts["repeated"] += 1
        else:
            self.set_aside(
                place,
                f"the id {tweet.id!r} belongs to an earlier tweet with another text; "
                "give each tweet its own id, or none",
            )

    def summary(self) -> str:
        parts = [f"{count:,} {what}" for what, count in (+self.counts).most_common()]
        return ", ".join(parts) or "no tweets"
