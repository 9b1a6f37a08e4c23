"""From what a reader chose, to the mentions that it means and the figures about them."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from moodwire.dashboards.figures.overview import Overview, overview_of
from moodwire.dashboards.figures.people import LinkedPost, People, ToAnswer, people_in, to_answer_in
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S, Period, period_of
from moodwire.ports import Place, Queries, Selection, Show
from moodwire.records import ALL, Label, account_names, spelt_like
from moodwire.text.queries import parse_search

DriverKind = Literal["words", "hashtags", "conversations"]


class View(Struct, kw_only=True):
    """The page's filters, which are also the flags of `export`."""

    period: str = "24h"
    zone: str = "UTC"
    brand: str = ALL
    label: Label | None = None
    show: Show | None = None  # by default "counted" if there is a label, and else "all"
    topic: str = ""
    words: str = ""
    author: str = ""
    corrected: bool = False


class Feed(Struct):
    posts: list[LinkedPost]
    next: str | None  # where the next page starts; None after the last post


class Hour(Struct):
    start: int
    end: int
    negative: int


@dataclass
class Figures:
    queries: Queries
    brands: Callable[[], Sequence[str]]  # returns the names of the watched brands

    def resolve(self, view: View) -> tuple[Period, Selection]:
        """The period and the mentions that a view stands for."""
        parse_search(view.words)  # a bad search is refused before any work is done
        period = period_of(view.period, view.zone, self.queries.span())
        return period, Selection(
            brand=self.brand_named(view.brand),
            label=view.label,
            show=view.show or ("counted" if view.label else "all"),
            topic=view.topic,
            words=view.words,
            authors=account_names(view.author),
            corrected=view.corrected,
            start=period.start,
            end=period.end,
        )

    def selection(self, view: View) -> Selection:
        return self.resolve(view)[1]

    def brand_named(self, name: str) -> str:
        """The store's spelling of a brand's name. Removed brands count if they have mentions."""
        known = {ALL, *self.brands()}
        if spelt_like(name, known) not in known:
            known.update(self.queries.brands())
        if (name := spelt_like(name, known)) not in known:
            listed = ", ".join(sorted(known - {ALL})) or "none"
            raise MoodwireError(f"there is no brand {name[:60]!r}; the store's brands: {listed}")
        return name

    def overview(self, period: Period, steps: int = 100) -> Overview:
        return overview_of(self.queries, self.brands(), period, steps)

    def worst_hour(self, period: Period, brand: str) -> Hour | None:
        """The sixty minutes within the period that have the most negative mentions."""
        found = self.queries.negatives(brand, period.start, period.end)
        minutes = [minute for minute, _ in found]
        so_far = [0, *accumulate(count for _, count in found)]

        def hour_from(minute: int) -> Hour:
            start = max(period.start, min(minute, period.end - HOUR_S))
            end = min(start + HOUR_S, period.end)
            count = so_far[bisect_left(minutes, end)] - so_far[bisect_left(minutes, start)]
            return Hour(start, end, count)

        return max(map(hour_from, reversed(minutes)), key=lambda h: h.negative, default=None)

    def feed(self, selection: Selection, count: int, after: str = "") -> Feed:
        found = self.queries.feed(selection, count + 1, _place(after) if after else None)
        posts = list(map(LinkedPost.of, found[:count]))
        if len(found) <= count:
            return Feed(posts, None)
        return Feed(posts, f"{posts[-1].result.time_s!r}_{posts[-1].result.id}")

    def people(self, selection: Selection, most: int = 10) -> People:
        return people_in(self.queries, selection, most)

    def to_answer(self, selection: Selection, most: int = 10) -> list[ToAnswer]:
        return to_answer_in(self.queries, selection, most)


def _place(written: str) -> Place:
    time, _, id = written.partition("_")
    try:
        time_s = float(time)
    except ValueError:
        time_s = math.nan
    if not (id and abs(time_s) < 1e12):
        raise MoodwireError("that is no place in the feed; start again from its top")
    return Place(time_s, id)


def search_for(term: str, kind: DriverKind) -> str:
    """The search that finds a driver's tweets. For a word, it leaves out handles, tags and authors.

    >>> search_for("delayed", "words"), search_for("fail", "hashtags")
    ('word:delayed', '#fail')
    """
    return {"words": f"word:{term}", "hashtags": f"#{term}", "conversations": term}[kind]
