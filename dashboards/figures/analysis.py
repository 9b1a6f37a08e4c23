"""The figures, joined with what takes reading the posts: themes, summaries and exports."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from dataclasses import replace as with_fields
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from moodwire.dashboards.figures import Figures, View, known_name
from moodwire.dashboards.figures.overview import covers
from moodwire.dashboards.figures.wording import unmatched_note
from moodwire.periods import Period
from moodwire.ports import Queries, Selection
from moodwire.records import ALL, Explanation, Result, TopicSummary
from moodwire.text.queries import Field, leaves, parse_search, written_out

_TREND_STEPS, _BATCH = 30, 1000
Batches = Iterable[Sequence[Result]]


@dataclass
class Export:
    """A view's results in time order, and what a table of them must know."""

    name: str  # for its file, without a suffix
    batches: Batches
    brand: str  # the one that the view is about
    brands: Sequence[str]  # those that get columns, or rows
    by_mention: bool
    facets: Sequence[str]
    zone: str
    notes: list[str]


@dataclass
class Analysis(Figures):
    topics: Callable[[], Mapping[str, str]]  # returns the user's topics, with their queries
    are_topics_matched: Callable[[], bool]  # whether the stored tweets have the present ones
    # It takes the period, the one to compare with, the trends' edges, and whether to count the
    # user's topics. Themes are found only in the tweets that those leave over.
    summarise: Callable[[Queries, Selection, Selection | None, Sequence[int], bool], TopicSummary]
    explain: Callable[[Queries, Selection], Explanation]
    store_for_now: Callable[[Batches], AbstractContextManager[Queries]]

    def exact(self, view: View) -> tuple[Period, Selection]:
        """Like `resolve`, but the topic must exist, and holds whatever its query matches now.

        Stored tweets follow a change of the topics only while a runner runs.
        """
        period, selection = self.resolve(view)
        if not view.topic:
            return period, selection
        topics = self.topics()
        name = known_name("topic", view.topic, topics)
        if self.are_topics_matched():
            return period, replace(selection, topic=name)
        searches = filter(str.strip, (written_out(name, topics[name]), selection.words))
        return period, replace(selection, topic="", words=" ".join(f"( {s} )" for s in searches))

    @contextmanager
    def narrowed(self, selection: Selection, *periods: Period) -> Iterator["Analysis"]:
        """The same over only the tweets that the selection's search and topic find.

        Those of the periods are copied to a store of their own, so that every figure is made by its
        usual rule.
        """
        if not (selection.words.strip() or selection.topic):
            yield self
            return

        def found() -> Batches:
            part = Selection(words=selection.words, topic=selection.topic, end=Selection().start)
            for its in sorted(periods, key=lambda its: its.start):  # They may overlap.
                part = replace(part, start=max(its.start, part.end), end=max(its.end, part.end))
                yield from self._for_each([ALL, *self.brands()], part)

        with self.store_for_now(found()) as queries:
            yield with_fields(self, queries=queries)

    def themes(self, view: View) -> TopicSummary:
        """The topics and themes of the view's brand and period, whatever its filters."""
        period, selection = self.resolve(view)
        now, before = Selection(brand=selection.brand).during(period), self.compared(view, period)
        if not before and covers(self.queries, period.before()):
            before = period.before()
        then = now.during(before) if before else None
        return self.summarise(self.queries, now, then, period.edges(_TREND_STEPS), True)

    def story(self, view: View) -> Explanation:
        """What happened in any stretch of time, told as a shift is."""
        return self.explain(self.queries, self.selection(view))

    def export(self, view: View, by_mention: bool = False) -> Export:
        period, selection = self.exact(view)
        brand, brands = selection.brand, sorted({*self.brands(), *self.queries.brands()})
        batches: Batches = self.queries.in_time_order(selection)
        if by_mention and brand == ALL:
            batches = self._for_each(brands, selection)
        unmatched = [name for name in self.unmatched() if brand in (ALL, name)]
        subjects = "" if brand == ALL else brand, view.label or "", view.topic, view.words
        return Export(
            period.file_name(*subjects, "tweets"),
            batches,
            brand,
            [brand] if by_mention and brand != ALL else brands,
            by_mention,
            self.queries.facet_names(),
            view.zone,
            [unmatched_note(sorted(unmatched), "these rows")] if unmatched else [],
        )

    def _for_each(self, brands: Sequence[str], selection: Selection) -> Batches:
        """The results that the selection chooses for any of the brands, with only those mentions.

        A tweet's own label does not tell its mentions', so each brand is then asked for apart.
        """
        if not _asks_of_mentions(selection):
            yield from self.queries.in_time_order(selection)
            return

        def found_for(brand: str) -> Iterator[tuple[int, str, Result]]:
            for results in self.queries.in_time_order(replace(selection, brand=brand)):
                yield from ((math.floor(result.time_s), brand, result) for result in results)

        batch: list[Result] = []
        second = itemgetter(0)  # Within a second, the stores order tweets in ways of their own.
        for _, group in groupby(heapq.merge(*map(found_for, brands), key=second), second):
            found = {(result.id, brand): result for _, brand, result in group}
            different = {result.id: result for result in found.values()}
            for result in sorted(different.values(), key=lambda result: result.time_s):
                result.mentions = [m for m in result.mentions if (result.id, m.brand) in found]
                result.brands = [mention.brand for mention in result.mentions]
                batch.append(result)
            if len(batch) >= _BATCH:
                yield batch
                batch = []
        yield batch


def _asks_of_mentions(selection: Selection) -> bool:
    """Whether it may choose one of a tweet's mentions, and not another."""
    parts = leaves(query) if (query := parse_search(selection.words)) else ()
    asked = {*selection.facets, *(part.name for part, _ in parts if isinstance(part, Field))}
    return bool(
        selection.show != "all"
        or selection.label
        or selection.corrected
        or asked & {"label", "intent"}
    )
