"""From what a reader chose, to the mentions that it means and the figures about them."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from moodwire.dashboards.figures.overview import Overview, overview_of
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S, Period, period_of
from moodwire.ports import Group, Place, Queries, Selection, Show
from moodwire.records import ALL, Label, Result, account_names, spelt_like
from moodwire.sources import link_of
from moodwire.text.queries import parse_search

DriverKind = Literal["words", "hashtags", "conversations"]
_CANDIDATES = 200  # complaints of each kind: the newest, the most followed, the most engaged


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


class LinkedPost(Struct):
    result: Result
    link: str | None  # to the post on its own network

    @classmethod
    def of(cls, result: Result) -> "LinkedPost":
        return cls(result, link_of(result))


class Author(Struct):
    author: str | None
    author_id: str | None
    followers: int | None
    negative: int
    neutral: int
    positive: int
    latest: LinkedPost


class Copied(Struct):
    copies: int  # counting its reposts and the post itself
    post: LinkedPost  # the first of them


class People(Struct):
    most_active: list[Author]
    most_followed: list[Author]
    most_copied: list[Copied]
    most_engaged: list[LinkedPost]


class ToAnswer(Struct):
    post: LinkedPost
    reasons: list[str]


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
        """Who is talking, and which posts travel."""
        counted = replace(selection, show="counted")
        groups = self.queries.groups(counted, most)
        return People(
            list(map(_author, groups["active"])),
            list(map(_author, groups["followed"])),
            [Copied(g.size, LinkedPost.of(g.result)) for g in groups["copied"] if g.size > 1],
            list(map(LinkedPost.of, self.queries.highest(counted, "engagement", most))),
        )

    def to_answer(self, selection: Selection, most: int = 10) -> list[ToAnswer]:
        """Complaints with no stored reply from the brand's own account, one for each author."""
        brand = selection.brand
        complaints = replace(selection, label="negative", show="counted", words="")
        found = self.queries.feed(complaints, _CANDIDATES)
        newest_s = found[0].time_s if found else 0
        found += self.queries.highest(complaints, "followers", _CANDIDATES)
        found += self.queries.highest(complaints, "engagement", _CANDIDATES)
        candidates = {result.id: result for result in found if not result.repost}
        answered = {
            reply.reply_to_id
            for reply in self.queries.replies(list(candidates))
            if any(m.excluded == "own account" and brand in (ALL, m.brand) for m in reply.mentions)
        }
        waiting = [result for id, result in sorted(candidates.items()) if id not in answered]
        first: dict[str, Result] = {}
        for result in sorted(waiting, key=lambda r: -_urgency(r.seen_by(brand), newest_s)):
            first.setdefault(result.author or result.author_id or result.id, result)
        return list(map(_to_answer, first.values()))[:most]


def _author(group: Group) -> Author:
    latest, (negative, neutral, positive) = group.result, group.labels
    who = latest.author, latest.author_id, group.followers
    return Author(*who, negative, neutral, positive, LinkedPost.of(latest))


def _urgency(result: Result, newest_s: float) -> float:
    """A score for ranking complaints.

    It gains a point for ten times the followers or three times the engagement, and loses one for
    each three days of age.
    """
    reach = math.log10(1 + (result.followers or 0)) + 2 * math.log10(1 + result.engagement)
    sure = result.scores.negative if result.scores and not result.corrected else 1
    return reach + 2 * sure + 0.5 * _asks(result) - (newest_s - result.time_s) / (3 * DAY_S)


def _asks(result: Result) -> bool:
    return any(word.endswith("?") for word in result.text.split())


def _to_answer(result: Result) -> ToAnswer:
    reasons = {
        f"{result.followers or 0:,} followers": (result.followers or 0) > 1,
        f"{result.engagement:,} likes, reposts and replies": result.engagement > 1,
        "asks a question": _asks(result),
    }
    return ToAnswer(LinkedPost.of(result), [reason for reason in reasons if reasons[reason]])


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
