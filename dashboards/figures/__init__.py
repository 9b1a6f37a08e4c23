"""From what a reader chose, to the mentions that it means and the figures about them."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec import Struct

from moodwire.dashboards.figures.details import Details, intents_of, replies_of, sways_of
from moodwire.dashboards.figures.overview import Overview, overview_of
from moodwire.dashboards.figures.people import LinkedPost, People, people_of
from moodwire.errors import MoodwireError
from moodwire.periods import HOUR_S, Period, period_compared, period_of
from moodwire.ports import Place, Queries, Selection, Show
from moodwire.records import ALL, FIELD_FACETS, Intent, Label, account_names, spelt_like
from moodwire.text.queries import parse_search


class View(Struct, kw_only=True):
    """The page's filters, which are also the flags of `report` and `export`."""

    period: str = "24h"
    compare: str = ""  # by default, the period before
    zone: str = "UTC"
    brand: str = ALL
    label: Label | None = None
    show: Show | None = None  # by default "counted" with a label, "included" with a facet, or "all"
    topic: str = ""
    words: str = ""
    author: str = ""
    corrected: bool = False
    intent: Intent | None = None
    source: str = ""
    language: str = ""
    copies: str = ""  # the key of one post's copies


class Feed(Struct):
    posts: list[LinkedPost]
    next: str | None  # where the next page starts; None after the last post


class Hour(Struct):
    start: int
    end: int
    negative: int
    summary: str = ""  # of its complaints; only a report fills it in


@dataclass
class Figures:
    queries: Queries
    brands: Callable[[], Sequence[str]]  # returns the names of the watched brands
    # It returns those brands whose stored mentions do not yet follow their queries.
    unmatched: Callable[[], Collection[str]] = field(default=tuple, kw_only=True)

    def resolve(self, view: View) -> tuple[Period, Selection]:
        """The period and the mentions that a view stands for."""
        parse_search(view.words)  # a bad search is refused before any work is done
        period = period_of(view.period, view.zone, self.queries.span())
        facets = {name: [value] for name in FIELD_FACETS if (value := getattr(view, name))}
        return period, Selection(
            brand=self.brand_named(view.brand),
            label=view.label,
            show=view.show or ("counted" if view.label else "included" if facets else "all"),
            topic=view.topic,
            facets=facets,
            words=view.words,
            authors=account_names(view.author),
            corrected=view.corrected,
            copies=view.copies,
            start=period.start,
            end=period.end,
        )

    def selection(self, view: View) -> Selection:
        return self.resolve(view)[1]

    def brand_named(self, name: str) -> str:
        """A brand that was removed is still known while it has mentions."""
        known = {ALL, *self.brands()}
        if spelt_like(name, known) not in known:
            known.update(self.queries.brands())
        return known_name("brand", name, known)

    def compared(self, view: View, period: Period) -> Period | None:
        """The period that the reader chose to compare with."""
        return period_compared(view.compare, period, self.queries.span()) if view.compare else None

    def overview(
        self,
        period: Period,
        steps: int = 100,
        compared: Period | None = None,
        part: "Figures | None" = None,
    ) -> Overview:
        """`part` may hold only some of the tweets, and the figures are then theirs."""
        brands, unmatched = self.brands(), self.unmatched()
        counting = part.queries if part and part is not self else None
        return overview_of(self.queries, brands, period, steps, compared, unmatched, counting)

    def details(self, view: View) -> Details:
        """These are of the view's brand and period, like the overview, whatever its filters."""
        period, chosen = self.resolve(view)
        scope = Selection(brand=chosen.brand).during(period)
        with ThreadPoolExecutor(1) as pool:  # The store does its work outside Python's lock.
            handling = pool.submit(self.queries.answers, scope, self.brands())
            overview = self.overview(period, 1, self.compared(view, period))
            intents = intents_of(self.queries, scope)
            sways = sways_of(self.queries, scope, overview)
        return Details(intents, replies_of(handling.result()), *sways)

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
        return people_of(self.queries, selection, most)


def _place(written: str) -> Place:
    time, _, id = written.partition("_")
    try:
        time_s = float(time)
    except ValueError:
        time_s = math.nan
    if not (id and abs(time_s) < 1e12):
        raise MoodwireError("that is no place in the feed; start again from its top")
    return Place(time_s, id)


def known_name(kind: str, name: str, known: Collection[str]) -> str:
    """The store's spelling of the name of a brand or a topic, which must be among the `known`."""
    if (name := spelt_like(name, known)) not in known:
        listed = ", ".join(sorted(set(known) - {ALL})) or "none"
        raise MoodwireError(f"there is no {kind} {name[:60]!r}; the store's {kind}s: {listed}")
    return name
