"""What alerting is told of each stored batch. The cluster routes each signal by its key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from datetime import UTC, datetime
from itertools import starmap
from zlib import crc32

from msgspec import Struct

from moodwire.clock import CLOCK
from moodwire.periods import HOUR_S
from moodwire.records import ALL, Result, Tweet
from moodwire.sources import health_name, is_history, is_invented, is_searched, service_of
from moodwire.streams.alerting.state import BrandState, RuleState, SourceHealth, key_of
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import Vote
from moodwire.text.authors import is_stand_in
from moodwire.text.wording import wording

NEWS_S = 36 * HOUR_S  # An older post is history, and nobody is told of what it shows.


class Votes(Struct, tag=True, array_like=True):
    brand: str
    votes: list[Vote]
    is_new: bool  # False if the posts had been stored before, as in a replay.
    is_history: bool = False  # They were fetched for `since`, and so are news to nobody.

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
    histories = set(filter(is_history, {result.source for result in results}))
    past = [result for result in results if result.source in histories] if histories else []
    present = [result for result in results if result.source not in histories] if past else results
    now_s = CLOCK.now_s()  # An arrival is later than this only while the clock jumps ahead.
    for result, arrival_s in _recent(results, received_s, now_s):
        is_real = result.source not in histories and not is_invented(result.source)
        if is_real and min(arrival_s, now_s) - result.time_s < NEWS_S:
            ages[health_name(result.origin)].append(arrival_s - result.time_s)
            for rule in brands.rules_matching(result) if brands.rules else ():
                matched[rule].append(result.id)
    return [
        *(Votes(b, votes, is_new, True) for b, votes in votes_by_brand(past, brands).items()),
        *(Votes(b, votes, is_new) for b, votes in votes_by_brand(present, brands).items()),
        *outdated_by(
            [result for result in results if result.edits or result.edited_at], brands.watched
        ),
        *(Matched(rule, ids) for rule, ids in matched.items()),
        *(Arrived(source, _newest_dated(some)) for source, some in ages.items() if is_new),
    ]


def _recent(
    results: Sequence[Result], received_s: Sequence[float], now_s: float
) -> list[tuple[Result, float]]:
    """Those that may be news, with their arrivals. It passes quickly over a backlog."""
    since = datetime.fromtimestamp(min([now_s, *received_s]) - NEWS_S, UTC)
    pairs = zip(results, received_s, strict=True)
    return [(r, arrival_s) for r, arrival_s in pairs if r.created_at and r.created_at > since]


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
    """Those with another meaning are among them, marked so. This runs for every post."""
    votes: dict[str, list[Vote]] = {brand: [] for brand in brands.watched}
    is_whole, source, file, searched, service = not brands.queries, None, None, False, ""
    model, version, scorer = None, None, ""
    for result in results:
        if result.muted or not (is_whole or result.mentions):
            continue
        if result.source != source or result.source_file != file:
            source, file = result.source, result.source_file
            searched, service = is_searched(source), service_of(result)
        if result.model_version != version or result.model != model:
            model, version, scorer = result.model, result.model_version, result.scorer
        scores, words = result.scores, crc32(wording(result.text).encode())
        vote = Vote(
            result.time_s, crc32(result.id.encode()), author_of(result), words, result.repost,
            scorer, None, 0, 0, searched, False, service,
        )  # fmt: skip
        if is_whole:
            if scores:
                vote.label, vote.negative = scores.label, scores.negative
                vote.positive = scores.positive
            votes[ALL].append(vote)
            continue
        for mention in result.mentions:
            if mention.brand in votes and mention.excluded in (None, "other meaning"):
                its = copy(vote) if len(result.mentions) > 1 else vote
                if mention.excluded:
                    its.other_meaning = True
                elif scores := mention.scores:
                    its.label, its.negative = scores.label, scores.negative
                    its.positive = scores.positive
                votes[mention.brand].append(its)
    return {brand: its for brand, its in votes.items() if its}


def author_of(post: Tweet) -> int | None:
    """A checksum of the post's author, if known. An id tells apart people who share a name."""
    if name := post.author_id or post.author:
        return None if is_stand_in(name) else crc32(name.encode())
    return None
