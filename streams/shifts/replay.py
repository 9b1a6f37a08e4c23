"""Finds the shifts that sorted tweets would have raised, at several sensitivities at once."""

import math
from collections.abc import Iterable, Sequence

from moodwire.ports import EmbeddedStore, Queries, Selection
from moodwire.records import Sensitivity, Shift
from moodwire.streams.brands import Brands
from moodwire.streams.labelling import Labelled
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.votes import votes_of


def replay(
    batches: Iterable[Labelled],
    brands: Brands,
    levels: Sequence[Sensitivity],
    store: EmbeddedStore,
    queries: Queries,
) -> tuple[list[Shift], set[str]]:
    """The shifts in order, and the brands that never had a baseline. The store must be empty."""
    each = [Alerts(store, queries, None, level) for level in levels]
    uncovered = set(brands.watched)

    def advance(alerts: Alerts, hold_s: float) -> None:
        alerts.detectors.advance(hold_s)
        changed = alerts.states.take_changes().items()
        uncovered.difference_update(name for name, state in changed if state.detector.rate)

    for items, results in batches:
        store.write(items, results)
        votes = list(votes_of(results, [math.inf] * len(results), brands))
        for alerts in each:
            alerts.detectors.hear(votes)
            advance(alerts, math.inf)  # only what no longer fits the wait
    for alerts in each:
        advance(alerts, 0)
        alerts.deliver()
    return queries.shifts(Selection(), most=2**31)[::-1], uncovered
