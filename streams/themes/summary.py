"""What a brand's tweets of a period are about: the user's topics, or else found themes."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from moodwire.ports import Queries, Selection
from moodwire.records import LABELS, Example, Label, Result, Topic, TopicSummary
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.streams.themes.posts import Posts
from moodwire.text.wording import hashed

MOST_THEMES: dict[Label, int] = {"negative": 16, "positive": 6}
_MOST_COUNTED = 4_000  # If a period has more complaints and praise, a sample stands for them.
_MOST_READ: dict[Label, int] = {"negative": 2_400, "positive": 600}  # to find the themes in
_EXAMPLES, _CANDIDATES = 3, 40


def summarise(
    queries: Queries,
    brands: Brands,
    period: Selection,
    before: Selection | None = None,
    edges: Sequence[int] = (),
) -> TopicSummary:
    """The topics and themes of a period, with their counts before it and between the `edges`.

    Only the brand and the times of a selection matter. All times must be whole minutes.
    """
    now = _Sample(queries, brands, period, _MOST_COUNTED)
    room = _MOST_COUNTED // 2 if now.is_partial else _MOST_COUNTED
    earlier = _Sample(queries, brands, before, room) if before else None
    is_behind = now.is_behind or bool(earlier and earlier.is_behind)
    own = [now.topic(name, query, now.tagged(name), edges) for name, query in brands.topics.items()]
    if earlier:
        own = [earlier.compared(topic, earlier.tagged(topic.name)) for topic in own]
    if own and not is_behind and (now.is_partial or (earlier and earlier.is_partial)):
        _make_exact(own, queries, period, before, edges)
    for topic in own:
        its = now.tagged(topic.name)
        if len(its) < min(_EXAMPLES, topic.count):
            latest = queries.feed(replace(now.selection, topic=topic.name), _CANDIDATES)
            its = [result.seen_by(period.brand) for result in latest]
        moods = Counter(result.label for result in its)
        its = sorted(its, key=lambda result: (-moods[result.label], result.id))[:_CANDIDATES]
        topic.examples = _typical(topic.name, its, Posts(its, brands))
    found = list(_themes(now, earlier, brands, edges))
    for topics in (own, found):
        topics.sort(key=lambda topic: (topic.found_in or "", -topic.count, topic.name))
    return TopicSummary(own, found, is_behind) if own else TopicSummary(found, [], is_behind)


def themes_in(
    results: Mapping[Label, Sequence[Result]], brands: Brands
) -> Iterator[tuple[Label, Posts, dict[str, str]]]:
    """For complaints and for praise: the posts that were read, and each theme's query by name."""
    posts = {}
    for label, most in _MOST_READ.items():
        its = sorted(results[label], key=lambda result: hashed(result.id))
        posts[label] = Posts(its[:most], brands)
    for label, other in itertools.permutations(MOST_THEMES):
        themes = find_themes(posts[label], posts[other], MOST_THEMES[label])
        yield label, posts[label], {theme.name: theme.query for theme in themes}


def _themes(
    now: "_Sample", earlier: "_Sample | None", brands: Brands, edges: Sequence[int]
) -> Iterator[Topic]:
    left = {label: [r for r in its if not r.topics] for label, its in now.results.items()}
    for label, posts, themes in themes_in(left, brands):
        # The two periods are matched together, so that each word is looked up once.
        before = earlier.results[label] if earlier else []
        held, past = members(themes.values(), now.results[label] + before), set(map(id, before))
        for name, query in themes.items():
            its, were = (
                [r for r in held[query] if (id(r) in past) == was] for was in (False, True)
            )
            topic = now.topic(name, query, its, edges)
            topic.found_in, topic.examples = label, _typical(name, its, posts)
            if topic.examples:
                yield earlier.compared(topic, were) if earlier else topic


class _Sample:
    """A period's counted mentions, by their labels. Neutral ones serve only the user's topics."""

    def __init__(self, queries: Queries, brands: Brands, period: Selection, room: int) -> None:
        brand = period.brand
        self.selection = Selection(brand=brand, show="counted", start=period.start, end=period.end)
        negative, neutral, positive = queries.tallies(_ends(period)).get(brand, [[0, 0, 0]])[0]
        # Complaints come first, but leave a quarter of the room to praise if it needs that.
        praise = max(room // 4, room - negative)
        complaints = room - min(positive, praise)
        rest = max(room // 4, praise - positive) if brands.topics else 0
        sizes = (negative, complaints), (neutral, rest), (positive, praise)
        self.results: dict[Label, list[Result]] = {}
        self._scales: dict[Label | None, float] = {}  # how many mentions a result stands for
        self.is_behind = False
        for label, (total, most) in zip(LABELS, sizes, strict=True):
            sample = queries.sample(replace(self.selection, label=label), most) if most else []
            self.results[label] = [result.seen_by(brand) for result in sample]
            self._scales[label] = total / max(len(sample), 1) if total > most > 0 else 1
            for result in self.results[label]:
                stored, result.topics = result.topics, brands.topics_of(result)
                self.is_behind |= stored != result.topics

    @property
    def is_partial(self) -> bool:
        return set(self._scales.values()) != {1}

    def tagged(self, topic: str) -> list[Result]:
        return [r for r in itertools.chain(*self.results.values()) if topic in r.topics]

    def topic(self, name: str, query: str, its: Sequence[Result], edges: Sequence[int]) -> Topic:
        """Its moods and its series each add up to its count, even where that is an estimate."""
        weights = [self._scales[result.label] for result in its]
        estimated = any(scale != 1 for scale in weights or self._scales.values())
        count = int(float(f"{sum(weights):.2g}")) if estimated else len(its)
        moods = _parts(count, [LABELS.index(r.label or "neutral") for r in its], weights, 3)
        steps = [bisect.bisect_right(edges, result.time_s) - 1 for result in its]
        return Topic(
            name=name,
            query=query,
            found_in=None,
            count=count,
            **dict(zip(LABELS, moods, strict=True)),
            before=None,
            series=_parts(count, steps, weights, len(edges) - 1) if edges else [],
            estimated=estimated,
            examples=[],
        )

    def compared(self, topic: Topic, its: Sequence[Result]) -> Topic:
        """A later period's topic, with the count that it has in this one."""
        was = self.topic(topic.name, topic.query, its, ())
        return replace(topic, before=was.count, estimated=topic.estimated or was.estimated)


def _parts(total: int, places: Sequence[int], weights: Sequence[float], size: int) -> list[int]:
    """Whole numbers that add up to the total, in proportion to the weight in each place."""
    sums = np.bincount(np.clip(places, 0, size - 1).astype(int), weights, size).cumsum()
    return [int(part) for part in np.diff((sums * total / (sums[-1] or 1)).round(), prepend=0)]


def _make_exact(
    topics: list[Topic],
    queries: Queries,
    period: Selection,
    before: Selection | None,
    edges: Sequence[int],
) -> None:
    """Replace the sample's estimates by the store's tallies, which count the user's topics."""
    brand, none = period.brand, [[0, 0, 0]]
    moods = queries.topic_tallies(brand, _ends(period))
    earlier = queries.topic_tallies(brand, _ends(before)) if before else {}
    trends = queries.topic_tallies(brand, edges) if edges else {}
    for topic in topics:
        topic.negative, topic.neutral, topic.positive = counts = moods.get(topic.name, none)[0]
        topic.count, topic.estimated = sum(counts), False
        topic.before = sum(earlier.get(topic.name, none)[0]) if before else None
        topic.series = list(map(sum, trends.get(topic.name, none * len(topic.series))))


def _ends(period: Selection) -> list[int]:
    return [int(period.start), int(period.end)]


def _typical(name: str, its: Sequence[Result], posts: Posts) -> list[Example]:
    """The few of its posts that are nearest to their centre, above all those that use the name."""
    ids, words = {result.id for result in its}, name.casefold().removesuffix("s")
    rows = [row for row, (first, *_) in enumerate(posts.copies) if first.id in ids]
    merits = np.zeros(len(posts), np.float32)
    merits[rows] = [1.3 if words in posts.copies[row][0].text.casefold() else 1 for row in rows]
    merits *= (posts.vectors @ (merits @ posts.vectors)).clip(1e-6)
    return list(map(posts.example, posts.best(merits, _EXAMPLES)))
