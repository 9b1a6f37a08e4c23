"""Results, shifts and deletions in the search server. `Index` in ports.py has the promises."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from moodwire.connectors.search.server import MOST_HITS, Operation, Server
from moodwire.connectors.search.templates import FORMAT, MAPPINGS, index_of, pattern, template
from moodwire.errors import MoodwireError, check_format
from moodwire.ports import Receipt
from moodwire.records import ALL, Result, Shift, Tweet
from moodwire.settings import Settings

_BLUESKY_IDS = ("at://", "did:")
_STRANGERS_KEPT_S = 7 * 86_400  # as long as the tweets topic keeps what they may have overtaken


class SearchIndex:
    def __init__(self, settings: Settings) -> None:
        self._prefix, self._server = settings.prefix, Server(settings)
        self._tweets, self._shifts, self._parents, self._deletions, self._strangers = (
            pattern(settings.prefix, kind) for kind in MAPPINGS
        )
        self._posts = f"{self._tweets},{self._parents}"

    def set_up(self) -> None:
        for kind in MAPPINGS:
            self._has_template(kind)
            path = f"/_index_template/{self._prefix}-{kind}"
            self._server.call("PUT", path, template(self._prefix, kind))
            # Kibana shows errors for fields that no index has yet.
            index = pattern(self._prefix, kind).replace("2*", "2005.12")
            if not self._server.call("GET", f"/{index}/_settings"):
                self._server.call("PUT", f"/{index}")

    def check(self) -> None:
        if not all(self._has_template(kind) for kind in MAPPINGS):
            raise MoodwireError(
                f"{self._server.address} lacks index templates for {self._prefix}; "
                "run `moodwire setup` first"
            )

    def _has_template(self, kind: str) -> bool:
        reply = self._server.call("GET", f"/_index_template/{self._prefix}-{kind}")
        for found in reply["index_templates"] if reply else ():
            check_format("the index template", found["index_template"].get("version", 0), FORMAT)
        return bool(reply)

    def ping(self) -> None:
        self._server.call("GET", f"/{self._shifts}/_count")

    def write(self, results: Sequence[Result], parents: Sequence[Tweet], receipt: Receipt) -> None:
        results = [result for result in results if not receipt.has(result.id)]
        outcomes = self._server.attempt(
            [(_put(index_of(self._prefix, r), r.id, r.edits), r) for r in results]
        )
        duplicates = []
        for result, outcome in zip(results, outcomes, strict=True):
            if outcome.state == "done":
                receipt.new.add(result.id)
            elif outcome.state == "duplicate":
                duplicates.append({"_index": index_of(self._prefix, result), "_id": result.id})
            elif outcome.state == "refused":
                receipt.refused[result.id] = "{type}: {reason}".format_map(outcome.error)
        for source in self._server.documents(duplicates):
            receipt.earlier[source["id"]] = msgspec.convert(source, Result)
        self._server.check(outcomes, "later")
        keys = MAPPINGS["parents"]["properties"]
        self._server.bulk(
            [
                (_put(self._parents, p.id, p.edits), {name: getattr(p, name) for name in keys})
                for p in parents
            ]
        )

    def versions(self, edits: Sequence[Tweet], others: Sequence[Tweet]) -> list[Tweet]:
        """Their own month's index is the busy one, and a write there meets its duplicate anyway."""
        months = {index_of(self._prefix, tweet) for tweet in others}
        elsewhere = f"{self._tweets},-{months.pop()}*" if len(months) == 1 else self._tweets
        return [
            _tweet(hit)
            for indices, tweets in ((self._posts, edits), (elsewhere, others))
            if tweets
            for hit in self._server.search(indices, _with_ids([t.id for t in tweets]), refresh=True)
        ]

    def deletions(self, tweets: Sequence[Tweet]) -> Mapping[str, float]:
        aliases = list({alias for tweet in tweets for alias in tweet.aliases})
        indices, most, hits = f"{self._deletions},{self._strangers}", MOST_HITS // 2, []
        for start in range(0, len(aliases), most):
            query = _with_ids(aliases[start : start + most])
            hits += self._server.search(indices, query, refresh=False)
        return _latest(map(_tweet, hits))

    def remember(self, deletions: Sequence[Tweet], ours: bool) -> None:
        """Versioned by time, so that an account's latest withdrawal stands."""
        operations: list[Operation] = []
        for deletion in deletions:
            index, document = (
                self._deletions,
                {"id": deletion.id, "created_at": deletion.created_at},
            )
            if not ours and deletion.id.startswith(_BLUESKY_IDS):
                index, document["seen_at"] = self._strangers, datetime.now(UTC)
            operations.append((_put(index, deletion.id, max(0, int(deletion.time_s))), document))
        self._server.bulk(operations, refresh=True)

    def forget_strangers(self, now_s: float) -> None:
        self._delete(self._strangers, _within("seen_at", lt=now_s - _STRANGERS_KEPT_S))

    def reached_by(self, deletions: Sequence[Tweet]) -> list[Tweet]:
        times = _latest(deletions)
        query = _any_of(list(times), "id", "edit_id", "repost_of", "author_id")
        found: list[Tweet] = []
        page: dict[str, Any] = {"sort": ["id", "_index"]}
        # Some hits are an account's later tweets, which stay.
        while not found and (hits := self._server.search(self._posts, query, refresh=True, **page)):
            found = [tweet for tweet in map(_tweet, hits) if tweet.is_deleted(times)]
            if len(hits) < MOST_HITS:
                break
            page["search_after"] = hits[-1]["sort"]
        return found

    def erase(self, tweets: Sequence[Tweet]) -> None:
        gone = {tweet.id for tweet in tweets}
        for hit in self._server.search(
            self._shifts, _any_of(list(gone), "examples.id"), refresh=False
        ):
            shift = msgspec.convert(hit["_source"], Shift)
            shift.examples = [example for example in shift.examples if example.id not in gone]
            self.save_shift(shift)
        self._delete(self._posts, _any_of(list(gone), "id"))

    def prune(self, before_s: float) -> None:
        self._delete(f"{self._posts},{self._deletions}", _within("created_at", lt=before_s))
        self._delete(self._shifts, _within("started_at", lt=before_s))

    def _delete(self, indices: str, query: dict[str, Any]) -> None:
        while hits := self._server.search(indices, query, refresh=True, _source=False):
            targets = [({"delete": {"_index": hit["_index"], "_id": hit["_id"]}},) for hit in hits]
            self._server.bulk(targets)

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        filters = [_within("created_at", gte=start_s, lt=end_s), {"term": {"muted": False}}]
        filters += [] if brand == ALL else [{"term": {"brands": brand}}]
        sort = [{"created_at": "desc" if latest else "asc"}]
        query = {"bool": {"filter": filters}}
        hits = self._server.search(self._tweets, query, refresh=True, size=most, sort=sort)
        return [msgspec.convert(hit["_source"], Result) for hit in hits]

    def save_shift(self, shift: Shift) -> None:
        action = {"index": {"_index": self._shifts, "_id": shift.id}}
        self._server.bulk([(action, shift)], refresh=True)

    def load_shift(self, id: str) -> Shift | None:
        reply = self._server.call("GET", f"/{self._shifts}/_doc/{id}")
        return msgspec.convert(reply["_source"], Shift) if reply else None


def _put(index: str, id: str, version: int) -> dict[str, Any]:
    """Answered with 409 unless the version is higher than any written before."""
    return {"index": {"_index": index, "_id": id, "version": version, "version_type": "external"}}


def _tweet(hit: dict[str, Any]) -> Tweet:
    return msgspec.convert({"text": ""} | hit["_source"], Tweet)


def _latest(deletions: Iterable[Tweet]) -> dict[str, float]:
    return {deletion.id: deletion.time_s for deletion in sorted(deletions, key=lambda d: d.time_s)}


def _with_ids(ids: list[str]) -> dict[str, Any]:
    return {"ids": {"values": ids}}


def _any_of(values: list[str], *fields: str) -> dict[str, Any]:
    return {"bool": {"should": [{"terms": {field: values}} for field in fields]}}


def _within(field: str, **seconds: float) -> dict[str, Any]:
    bounds = {side: round(1000 * time_s) for side, time_s in seconds.items()}
    return {"range": {field: {**bounds, "format": "epoch_millis"}}}
