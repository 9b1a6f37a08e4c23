"""What the labelling step tells the alerts of each stored batch. The cluster sends it by key."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from moodwire.periods import HOUR_S
from moodwire.records import DEMO, X_SEARCH, Result
from moodwire.streams.alerting.state import BrandState, RuleState, SourceHealth, key_of
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.tallies import Vote, votes_by_brand

NEWS_S = 36 * HOUR_S  # what is older is history, and nobody is told of it


class Votes(Struct, tag=True, array_like=True):
    brand: str
    votes: list[Vote]
    is_new: bool  # or the tweets were stored before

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
    age_s: float | None  # of its newest dated tweet

    @property
    def key(self) -> str:
        return key_of(SourceHealth, self.source)


Signal = Votes | Matched | Arrived


def signals_of(
    results: Sequence[Result], received_s: Sequence[float], brands: Brands, is_new: bool = True
) -> list[Signal]:
    matched, ages = defaultdict(list), defaultdict(list)
    for result, arrival_s in zip(results, received_s, strict=True):
        if (age_s := arrival_s - result.time_s) < NEWS_S and result.source != DEMO:
            ages["x" if result.source == X_SEARCH else result.source or ""].append(age_s)
            for rule in brands.rules_matching(result):
                matched[rule].append(result.id)
    return [
        *(Votes(brand, votes, is_new) for brand, votes in votes_by_brand(results, brands).items()),
        *(Matched(rule, ids) for rule, ids in matched.items()),
        *(Arrived(source, _newest_dated(some)) for source, some in ages.items() if is_new),
    ]


def _newest_dated(ages_s: list[float]) -> float | None:
    """A tweet without a time was given that of its arrival."""
    return min((age_s for age_s in ages_s if age_s > 1e-3), default=None)
