"""The deletions that the cluster remembers, so that a replay brings nothing back."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from moodwire.connectors.stores.search.clauses import Json, all_of, with_ids, within
from moodwire.connectors.stores.search.server import MOST_HITS, Operation, Server, versioned
from moodwire.connectors.stores.search.templates import pattern
from moodwire.periods import DAY_S
from moodwire.records import DELETIONS, Deletion, Tweet
from moodwire.streams.pipeline.reconcile import deletable_ids

_BLUESKY_IDS = ("at://", "did:")
_UNMATCHED_KEPT_S = 7 * DAY_S  # for a tweet that its deletion has overtaken, as in a backlog


class RememberedDeletions:
    def __init__(self, server: Server, prefix: str) -> None:
        self._server = server
        self._matched, self._unmatched = pattern(prefix, "deletions"), pattern(prefix, "strangers")

    def of(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        keys = [_key(kind, id) for kind, ids in deletable_ids(tweets).items() for id in ids]
        indices, most, hits = f"{self._matched},{self._unmatched}", MOST_HITS // 2, []
        for start in range(0, len(keys), most):
            query = with_ids(keys[start : start + most])
            hits += self._server.search(indices, query, refresh=False)
        return list(map(_deletion, hits))

    def matched(self) -> Iterator[list[Deletion]]:
        for hits in self._server.pages(self._matched, all_of(), ["id", "created_at"], MOST_HITS):
            yield list(map(_deletion, hits))

    def add(self, deletions: Sequence[Deletion], matched: bool) -> None:
        """Versioned by time, so that an account's latest withdrawal stands."""
        operations: list[Operation] = []
        for deletion in deletions:
            time, index = deletion.created_at or datetime.now(UTC), self._matched
            document = {"id": deletion.id, "kind": deletion.kind, "created_at": time}
            if not matched and deletion.id.startswith(_BLUESKY_IDS):
                index, document["seen_at"] = self._unmatched, datetime.now(UTC)
            place = {"_index": index, "_id": _key(deletion.kind, deletion.id)}
            operations.append((versioned(place, int(time.timestamp())), document))
        self._server.bulk(operations, refresh=True)

    def forget_unmatched(self, now_s: float) -> None:
        self._server.delete(self._unmatched, within("seen_at", lt=now_s - _UNMATCHED_KEPT_S))

    def prune(self, before_s: float) -> None:
        self._server.delete(self._matched, within("created_at", lt=before_s))


def _key(kind: str, id: str) -> str:
    """No id starts with a blank, so an account's key is no post's."""
    return id if kind == "post" else f" {kind} {id}"


def _deletion(hit: Json) -> Deletion:
    source = hit["_source"]
    return msgspec.convert(source, DELETIONS[source.get("kind", "post")])
