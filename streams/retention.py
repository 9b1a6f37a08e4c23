"""What `retention_days` removes, for both runners."""

from moodwire.ports import Store
from moodwire.streams.shifts.baseline import HISTORY_HOURS
from moodwire.streams.shifts.votes import HOUR_S


def prune(store: Store, days: float, now_s: float) -> None:
    """Tallies hold no tweet, and stay for as long as a baseline needs them."""
    store.prune(before_s := now_s - days * 86_400)
    store.tallies.prune(int(min(before_s // HOUR_S, now_s // HOUR_S - HISTORY_HOURS - 7 * 24)))
