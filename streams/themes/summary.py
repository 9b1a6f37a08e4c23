"""What a brand's tweets of a period are about: the user's topics, or else found themes."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from moodwire.ports import Queries, Selection
from moodwire.records import LABELS, Example, Label, Result, Topic, TopicSummary
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.text.wording import wording

MOST_THEMES: dict[Label, int] = {"negative": 12, "positive": 6}
_MOST_READ = 4_000  # if a period has more mentions, a sample of this size stands for them
_EXAMPLES, _CANDIDATES = 3, 30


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
    now, earlier = _Sample(queries, period), _Sample(queries, before) if before else None
    samples = [now, earlier] if earlier else [now]
    is_behind = False
    for result in (result for sample in samples for result in sample.results):
        stored, result.topics = result.topics, brands.topics_of(result)
        is_behind |= stored != result.topics

    left = [result for result in now.results if not result.topics]
    themes = [
        (name, query, label)
        for label, most in MOST_THEMES.items()
        for name, query in find_themes(
            [result for result in left if result.label == label],
            [result for result in left if result.label != label],
            brands,
            most,
        ).items()
    ]
    for sample in samples:
        sample.match({query for _, query, _ in themes})
    found = _in_order([_counted(*theme, now, earlier, edges) for theme in themes])
    if not brands.topics:
        return TopicSummary(found, [], is_behind)
    own = [_counted(*topic, None, now, earlier, edges) for topic in brands.topics.items()]
    if own[0].estimated and not is_behind:
        _make_exact(own, queries, now.selection, before, edges)
    return TopicSummary(_in_order(own), found, is_behind)


class _Sample:
    """A period's counted mentions, each with its brand's label. Each stands for `scale` of them."""

    def __init__(self, queries: Queries, period: Selection) -> None:
        brand = period.brand
        self.selection = Selection(brand=brand, show="counted", start=period.start, end=period.end)
        total = sum(queries.tallies(_ends(period)).get(brand, [[0]])[0])
        self.results = [r.seen_by(brand) for r in queries.sample(self.selection, _MOST_READ)]
        self.scale = total / max(len(self.results), 1) if total > _MOST_READ else 1
        self._matches: dict[str, list[Result]] = {}

    def match(self, themes: set[str]) -> None:
        self._matches = members(themes, self.results)

    def holding(self, name: str, query: str, found_in: Label | None) -> list[Result]:
        """The tweets of a topic, or of a theme that `match` was given, whatever their labels."""
        return self._matches[query] if found_in else [r for r in self.results if name in r.topics]


def _counted(
    name: str,
    query: str,
    found_in: Label | None,
    now: _Sample,
    earlier: _Sample | None,
    edges: Sequence[int],
) -> Topic:
    def its(sample: _Sample) -> list[Result]:
        return [r for r in sample.holding(name, query, found_in) if found_in in (None, r.label)]

    moods = Counter(result.label for result in now.holding(name, query, found_in))
    steps = Counter(bisect.bisect_right(edges, result.time_s) for result in its(now))
    return Topic(
        name=name,
        query=query,
        found_in=found_in,
        count=round(len(its(now)) * now.scale),
        negative=round(moods["negative"] * now.scale),
        neutral=round(moods["neutral"] * now.scale),
        positive=round(moods["positive"] * now.scale),
        before=round(len(its(earlier)) * earlier.scale) if earlier else None,
        series=[round(steps[step] * now.scale) for step in range(1, len(edges))],
        estimated=now.scale != 1 or bool(earlier and earlier.scale != 1),
        examples=_examples(name, its(now)),
    )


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
        if len(topic.examples) < min(_EXAMPLES, topic.count):
            latest = queries.feed(replace(period, topic=topic.name), _CANDIDATES)
            topic.examples = _examples(topic.name, [result.seen_by(brand) for result in latest])


def _ends(period: Selection) -> list[int]:
    return [int(period.start), int(period.end)]


def _in_order(topics: list[Topic]) -> list[Topic]:
    return sorted(topics, key=lambda topic: (topic.found_in or "", -topic.count, topic.name))


def _examples(name: str, results: Sequence[Result]) -> list[Example]:
    """A few tweets that use the name and clearly have the commonest label, without copies."""
    moods = Counter(result.label for result in results)
    mood = max(LABELS, key=moods.__getitem__)

    def rank(r: Result) -> tuple[object, ...]:
        sureness = round(getattr(r.scores, mood, 0), 1)
        return r.label != mood, name.lower() not in r.text.lower(), -sureness, -int(r.time_s), r.id

    copies: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(results, key=rank)[:_CANDIDATES]:
        copies[wording(result.text)].append(result)
    return [Example.of(same) for same in list(copies.values())[:_EXAMPLES]]
