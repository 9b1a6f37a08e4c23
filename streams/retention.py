"""What `retention_days` removes, for both runners, and what it keeps out of `watch`."""

from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import EmbeddedStore, Store
from moodwire.records import Erasure, InContext, Post
from moodwire.streams.detection.baseline import HISTORY_HOURS
from moodwire.streams.pipeline.batching import Batch


def prune(store: Store, days: float, now_s: float) -> InContext:
    """Prune the store, and return what does the same to the windows.

    Tallies hold no post. They stay for as long as the oldest post's baseline needs them, so that
    its hour gives the same shifts when it is tested again.
    """
    store.prune(before_s := _oldest_s(days, now_s))
    store.tallies.prune(int(before_s // HOUR_S) - HISTORY_HOURS - 7 * 24)
    return InContext(Erasure.of_all_before(before_s))


def without_expired(batch: Batch, store: EmbeddedStore, days: float, now_s: float) -> Batch:
    """Drop the posts that were pruned or would be. An edit of a post that is kept stays."""
    posts, oldest_s = [e for e, _ in batch if isinstance(e, Post)], _oldest_s(days, now_s)
    undated = [post for post in posts if not post.created_at or post.time_s > now_s]
    pruned = store.pruned([name for post in undated for name in post.ids]) if undated else set()
    old = [post for post in posts if post.created_at and post.time_s < oldest_s]
    old += [post for post in undated if not pruned.isdisjoint(post.ids)]
    if not old:
        return batch
    kept = store.known([post for post in old if post.version])
    expired = {id(post) for post in old if not (post.version and post.id in kept)}
    return [arrival for arrival in batch if id(arrival[0]) not in expired]


def _oldest_s(days: float, now_s: float) -> float:
    return now_s - days * DAY_S
