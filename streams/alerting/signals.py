"""What alerting is told of each stored batch. The cluster routes each signal by its key."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import starmap

from msgspec import Struct

from moodwire.clock import CLOCK
from moodwire.periods import HOUR_S
from moodwire.records import ALL, Result, Tweet
from moodwire.sources import health_name, is_invented, is_searched
from moodwire.streams.alerting.state import BrandState, RuleState, SourceHealth, key_of
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import Vote
from moodwire.text.wording import wording

NEWS_S = 36 * HOUR_S  # An older post is history, and nobody is told of what it shows.


class Votes(Struct, tag=True, array_like=True):
    brand: str
    votes: list[Vote]
    is_new: bool  # False if the posts had been stored before, as in a replay.

    @property
    def key(self) -> str:
        return key_of(BrandState, self.brand)


class Outdated(Struct, tag=True, array_like=True):
    """Posts of these hours have been deleted or edited, and the store no longer gives them."""

    brand: str
    hours: set[int]

    @property
    def key(self) -> str:
        return key_of(BrandState, self.brand)


class Matched(Struct, tag=True, array_like=True):
    rule: str
    ids: list[str]

    @property
    def key(self) -> str:
        return key_of(RuleState, self.rule)


class Arrived(Struct, tag=True, array_like=True):
    source: str
    age_s: float | None  # The age of its newest dated post.

    @property
    def key(self) -> str:
        return key_of(SourceHealth, self.source)


Signal = Votes | Outdated | Matched | Arrived


def signals_of(
    results: Sequence[Result], received_s: Sequence[float], brands: Brands, is_new: bool = True
) -> list[Signal]:
    matched, ages = defaultdict(list), defaultdict(list)
    now_s = CLOCK.now_s()  # An arrival is later than this only while the clock jumps ahead.
    for result, arrival_s in zip(results, received_s, strict=True):
        if min(arrival_s, now_s) - result.time_s < NEWS_S and not is_invented(result.source):
            ages[health_name(result.source)].append(arrival_s - result.time_s)
            for rule in brands.rules_matching(result):
                matched[rule].append(result.id)
    return [
        *(Votes(brand, votes, is_new) for brand, votes in votes_by_brand(results, brands).items()),
        *outdated_by([result for result in results if result.version], brands.watched),
        *(Matched(rule, ids) for rule, ids in matched.items()),
        *(Arrived(source, _newest_dated(some)) for source, some in ages.items() if is_new),
    ]


def outdated_by(posts: Iterable[Tweet], watched: Collection[str] = ()) -> list[Outdated]:
    """The signals for posts that have changed. Give `watched` if their old brands are unknown."""
    hours = defaultdict(set)
    for post in posts:
        for brand in (ALL, *watched, *(post.brands if isinstance(post, Result) else ())):
            hours[brand].add(int(post.time_s // HOUR_S))
    return list(starmap(Outdated, hours.items()))


def _newest_dated(ages_s: list[float]) -> float | None:
    """A post without a time was given that of its arrival, so an age of zero says nothing."""
    return min((age_s for age_s in ages_s if age_s > 1e-3), default=None)


def votes_by_brand(results: Iterable[Result], brands: Brands) -> dict[str, list[Vote]]:
    votes = defaultdict(list)
    for result in results:
        if mentions := brands.votes_in(result):
            author = _checksum(result.author) if result.author else None
            marks = _checksum(result.id), author, _checksum(wording(result.text)), result.repost
            for mention in mentions:
                scores = mention.scores
                mood = (scores.label, scores.negative, scores.positive) if scores else (None, 0, 0)
                vote = Vote(result.time_s, *marks, result.scorer, *mood)
                vote.searched = is_searched(result.source)
                votes[mention.brand].append(vote)
    return votes


def _checksum(value: str) -> int:
    return zlib.crc32(value.encode())
