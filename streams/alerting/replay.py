"""Finds the shifts that a whole file would have raised, at several sensitivities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from moodwire.periods import HOUR_S
from moodwire.ports import EmbeddedStore, Queries, Selection
from moodwire.records import Shift
from moodwire.streams.alerting.detectors import Detectors
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.state import BrandState, States
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelled

_LONG_AFTER_S = 1e11  # so that every shift is history


def replay(
    batches: Iterable[Labelled],
    brands: Brands,
    policies: Sequence[Policy],
    store: EmbeddedStore,
    queries: Queries,
) -> tuple[list[Shift], set[str]]:
    """The shifts in order, and the brands that have no baseline. The store must be empty."""
    hours = defaultdict(set)
    for items, results in batches:
        store.write(items, results)
        for result in results:
            for mention in brands.votes_in(result):
                hours[mention.brand].add(int(result.time_s // HOUR_S))
    uncovered = set(brands.watched)
    for policy in policies:
        states = States()
        outbox = Outbox(states, store, queries, policy, lambda: _LONG_AFTER_S)
        detectors = Detectors(states, store, queries, outbox, policy)
        detectors.brands, detectors.started_s = brands, _LONG_AFTER_S
        for brand, its_hours in hours.items():
            detectors.recount(brand, its_hours)
        detectors.advance(_LONG_AFTER_S)
        detectors.store_changes(with_tallies=False)
        uncovered -= {b for b, state in states.of(BrandState).items() if state.covered_at_s == 0}
    return queries.shifts(Selection(), most=2**31)[::-1], uncovered
