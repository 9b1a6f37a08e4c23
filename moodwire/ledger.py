"""Accounts for every row that a command reads."""

import copy
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from moodwire import metrics
from moodwire.records import Result

_MOST_LANGUAGES = 4


class Activity(Struct):
    """What a source is doing."""

    state: str
    stalled_s: float | None = None  # Since when it has been unable to bring posts.


class Ledger:
    def __init__(
        self, tell: Callable[[str], None], warn: Callable[[str], None] | None = None
    ) -> None:
        self.tell, self.warn = tell, warn or tell
        self.counts: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()  # mentions, by their reason
        self.unscored: Counter[str] = Counter()  # tweets, by their language
        self.remarks: list[str] = []  # These are printed at the end, with the summary.
        self.failures: list[str] = []  # The files and sources that failed as a whole.
        self._states: dict[str, Activity] = {}
        self._notes: dict[str, dict[str, str]] = {}  # by source, and by what they are about
        self._source = ""

    def of(self, source: str) -> "Ledger":
        """A ledger for one source, which shares these counts and has a state of its own."""
        its = copy.copy(self)
        its._source = source
        return its

    @property
    def activities(self) -> list[Activity]:
        return [
            Activity("; ".join([its.state, *self._notes.get(name, {}).values()]), its.stalled_s)
            for name, its in list(self._states.items())
        ]

    @property
    def is_stalled(self) -> bool:
        """Whether no source can bring tweets."""
        return bool(self._states) and all(its.stalled_s for its in self.activities)

    def set_state(self, state: str) -> None:
        """Note what the source is doing. Only the page shows it."""
        self._states[self._source] = Activity(state)

    def stall(self, state: str) -> None:
        """Note and warn that the source can bring no posts, until it gets another state."""
        earlier = self._states.get(self._source)
        self._states[self._source] = Activity(state, (earlier and earlier.stalled_s) or time.time())
        self.warn(state)

    def set_note(self, note: str, about: str) -> bool:
        """Show a note after each state of the source, until another `about` the same replaces it.

        An empty one removes it. Returns whether the note is new.
        """
        earlier = self._notes.get(self._source, {})
        self._notes[self._source] = {k: v for k, v in (earlier | {about: note}).items() if v}
        return bool(note) and note != earlier.get(about)

    def set_caveat(self, caveat: str, about: str = "") -> None:
        """Note a lasting trouble, and warn of it once."""
        if self.set_note(caveat, about):
            self.warn(f"{self._source}: {caveat}")

    def fail(self, message: str) -> None:
        self.failures.append(message)
        self.stall(message)

    def count(self, results: Sequence[Result]) -> None:
        self.counts.update("labelled" if result.label else "not scored" for result in results)
        self.unscored.update(r.language for r in results if r.language and not r.label)
        self.left_out.update(m.excluded for r in results for m in r.mentions if m.excluded)

    def report(self, source_state: str) -> None:
        """Note what the source is doing, and say so on the terminal too."""
        self.set_state(source_state)
        self.tell(source_state)

    def set_aside(self, place: str, cause: str) -> None:
        self.counts["set aside"] += 1
        metrics.rejects.labels("read").inc()
        self.warn(f"{place}: {cause}")

    def skip(self, cause: Literal["repeated", "deleted", "too old"], count: int = 1) -> None:
        self.counts[cause] += count
        metrics.skipped.labels(cause).inc(count)

    def summary(self) -> str:
        left_out = f"; mentions left out of mood: {listed(self.left_out)}" if self.left_out else ""
        languages = listed(self.unscored, _MOST_LANGUAGES)
        counts = listed(self.counts).replace("not scored", f"not scored ({languages})")
        return (counts or "no tweets") + left_out


def listed(counts: Counter[str], most: int | None = None) -> str:
    """The commonest first. Beyond the `most` commonest, the others are added up.

    >>> listed(Counter(de=5, fr=4, es=2, it=1), most=2)
    '5 de, 4 fr, 3 others'
    """
    shown = (+counts).most_common(most if most and len(counts) > most + 1 else None)
    rest = counts.total() - sum(count for _, count in shown)
    return ", ".join(f"{count:,} {what}" for what, count in [*shown, ("others", rest)] if count)
