"""Results, shifts and deletions in the search server. The port `ClusterStore` has the promises."""

import base64
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from moodwire.clock import CLOCK
from moodwire.connectors.stores.search.documents import Documents, RecentWrites, as_document, stored
from moodwire.connectors.stores.search.server import (
    MOST_HITS,
    Json,
    Operation,
    all_of,
    among,
    any_of,
    equal,
    none_of,
    present,
    unchanged,
    versioned,
    with_ids,
    within,
)
from moodwire.connectors.stores.search.templates import MAPPINGS, pattern
from moodwire.periods import DAY_S
from moodwire.ports import Receipt, Stored
from moodwire.records import (
    ALL,
    DELETIONS,
    DERIVED,
    DeletePost,
    Deletion,
    InContext,
    Parent,
    Post,
    Result,
    Shift,
    Tweet,
)
from moodwire.sources import is_from_firehose
from moodwire.streams.pipeline.reconcile import Deletions, deletable_ids

_UNMATCHED_KEPT_S = 7 * DAY_S  # for a tweet that its deletion has overtaken, as in a backlog
# Each correction or rematch raises a document's version by 1. An edit raises it by this, to win.
_UPDATES = 1024
# By default, a segment is written anew only once a tenth of its documents are deleted.
_EXPUNGE_ALL = {"index.merge.policy.expunge_deletes_allowed": 0}
_PRUNED_FIELDS = [name for name in MAPPINGS["pruned"]["properties"] if name != "pruned_at"]


def _key(kind: str, id: str) -> str:
    """A deletion's `_id`. An account's starts with a blank, which no post's id does."""
    return id if kind == "post" else f" {kind} {id}"


def _deletion(hit: Json) -> Deletion:
    return msgspec.convert(hit["_source"], DELETIONS[hit["_source"]["kind"]])


def _stored_or_pruned(hit: Json) -> Stored:
    return stored({"_source": {"text": ""} | hit["_source"]})


class SearchTallies:
    def __init__(self, documents: Documents) -> None:
        self._server, self._index = documents.server, pattern(documents.prefix, "hours")

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        query = all_of(equal("key", brand), {"range": {"hour": {"gte": first, "lt": end}}})
        pages = self._server.pages(self._index, query, ["hour"])
        return {hit["_source"]["hour"]: value_in(hit) for hits in pages for hit in hits}

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        operations: list[Operation] = []
        for hour, value in hours.items():
            place = {"_index": self._index, "_id": f"{hour} {brand}"}
            document = {"key": brand, "hour": hour, "value": value}
            operations.append(({"index": place}, document) if value else ({"delete": place},))
        self._server.bulk(operations)

    def prune(self, before: int) -> None:
        self._server.delete(self._index, {"range": {"hour": {"lt": before}}})


class SearchKeyValues:
    """Each key is a document. It is read by its id, so no refresh is needed to see a write."""

    def __init__(self, documents: Documents) -> None:
        self._server, self._index = documents.server, pattern(documents.prefix, "shared")

    def get(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        found = self._server.documents(list(map(self._place, keys)))
        return {document["_id"]: value_in(document) for document in found if _is_present(document)}

    def put(self, key: str, value: bytes, expires_s: float | None = None) -> None:
        self._server.bulk([({"index": self._place(key)}, {"value": value, "expires_s": expires_s})])

    def claim(self, key: str, owner: str, expires_s: float | None = None) -> bool:
        place, claim = self._place(key), {"value": owner.encode(), "expires_s": expires_s}
        while True:
            found = self._server.documents([place])
            if found and _is_present(found[0]):
                return value_in(found[0]) == owner.encode()
            action = {"index": unchanged(found[0])} if found else {"create": place}
            (outcome,) = self._server.attempt([(action, claim)])
            self._server.check([outcome], "later", "refused")
            if outcome.state == "done":
                return True

    def forget_expired(self, now_s: float) -> None:
        """A key that is written again meanwhile stays."""
        expired = {"range": {"expires_s": {"lte": now_s}}}
        hits = self._server.search(self._index, expired, refresh=True, seq_no_primary_term=True)
        self._server.bulk([({"delete": unchanged(hit)},) for hit in hits])

    def _place(self, key: str) -> dict[str, str]:
        return {"_index": self._index, "_id": key}


def value_in(document: Json) -> bytes:
    return base64.b64decode(document["_source"]["value"])


def _is_present(document: Json) -> bool:
    expires_s = document["_source"]["expires_s"]
    return expires_s is None or expires_s > CLOCK.now_s()


class SearchStore:
    def __init__(self, documents: Documents) -> None:
        self._documents, self._server = documents, documents.server
        self._matched = pattern(documents.prefix, "deletions")
        self._unmatched = pattern(documents.prefix, "strangers")
        self._pruned = pattern(documents.prefix, "pruned")
        self.tallies, self.shared = SearchTallies(documents), SearchKeyValues(documents)
        self._recent = RecentWrites(documents)

    def ping(self) -> None:
        self._server.call("GET", f"/{self._documents.shifts}/_count")

    def known(self, tweets: Sequence[Tweet]) -> dict[str, Stored]:
        """It does not search their own month's index, which is busy. `write` finds those there."""
        documents, server = self._documents, self._server
        months = {documents.place_of(tweet)["_index"] for tweet in tweets}
        elsewhere = documents.tweets + (f",-{months.pop()}*" if len(months) == 1 else "")
        doubtful = [tweet for tweet in tweets if tweet.version or isinstance(tweet, Parent)]
        places = [{"_index": documents.parents, "_id": tweet.id} for tweet in doubtful]
        places += [*map(documents.place_of, doubtful), *self._recent.places(tweets)]
        hits = server.search(elsewhere, with_ids(tweet.id for tweet in tweets), refresh=False)
        aliased = (t for t in tweets if t.id.startswith(DERIVED) or len(t.ids) > 1)
        if derived := [id for tweet in aliased for id in tweet.ids]:
            query = any_of(with_ids(derived), among(derived, "alias"))
            hits += server.search(documents.tweets, query, refresh=False)
        hits += server.documents(places)  # These go last, as they are the most recent.
        known = {hit["_source"]["alias"]: stored(hit) for hit in hits if "alias" in hit["_source"]}
        found = sorted(map(stored, hits), key=lambda t: (isinstance(t, Result), t.version))
        return known | {tweet.id: tweet for tweet in found}

    def reposts(self, ids: Sequence[str]) -> list[Result]:
        return self._documents.results(among(ids, "repost_of"))

    def write(
        self, items: Sequence[InContext], results: Sequence[Result], receipt: Receipt
    ) -> None:
        tweets = [item.tweet for item in items]
        aliases = {t.id: t.alias for t in tweets if isinstance(t, Post) and t.alias}
        parents = [tweet for tweet in tweets if isinstance(tweet, Parent)]
        self._write_results([r for r in results if not receipt.has(r.id)], aliases, receipt)
        now = [receipt.earlier.get(r.id, r) for r in results if r.id not in receipt.refused]
        place = {"_index": self._documents.parents}
        self._server.bulk(
            self._documents.mention_writes(now, "create")
            + [(_put(place | {"_id": p.id}, p), p.as_dict()) for p in parents]
        )
        if edits := [result for result in now if result.version]:
            self._remove_older(edits)

    def _write_results(
        self, results: Sequence[Result], aliases: dict[str, str], receipt: Receipt
    ) -> None:
        places = list(map(self._documents.place_of, results))
        if edits := {result.id: result for result in results if result.version}:
            for found in self._server.documents([p for p in places if p["_id"] in edits]):
                edits[found["_id"]].succeed(msgspec.convert(found["_source"], Result))
        self._recent.note(places, aliases)
        writes = [
            (_put(place, r), as_document(r, alias=aliases.get(r.id)))
            for place, r in zip(places, results, strict=True)
        ]
        outcomes, duplicates = self._server.attempt(writes), []
        for result, place, outcome in zip(results, places, outcomes, strict=True):
            if outcome.state == "done":
                receipt.new.add(result.id)
            elif outcome.state == "duplicate":
                duplicates.append(place)
            elif outcome.state == "refused":
                receipt.refused[result.id] = "{type}: {reason}".format_map(outcome.error)
        for document in self._server.documents(duplicates):
            receipt.earlier[document["_id"]] = msgspec.convert(document["_source"], Result)
        self._server.check(outcomes, "later")

    def _remove_older(self, edits: Sequence[Result]) -> None:
        """Remove each copy of the versions that these edits replace."""
        ids = [edit.id for edit in edits]
        self._documents.replace_mentions(ids, edits)
        self._server.delete(self._documents.parents, with_ids(ids))

    def update(self, results: Sequence[Result], change: Callable[[Result], object]) -> list[Result]:
        return self._documents.update(results, change)

    def deletions(self, tweets: Sequence[Tweet]) -> list[Deletion]:
        keys = [_key(kind, id) for kind, ids in deletable_ids(tweets).items() for id in ids]
        indices, most, hits = f"{self._matched},{self._unmatched}", MOST_HITS // 2, []
        for start in range(0, len(keys), most):
            query = with_ids(keys[start : start + most])
            hits += self._server.search(indices, query, refresh=False)
        return list(map(_deletion, hits))

    def remember(self, deletions: Sequence[Deletion], matched: bool) -> None:
        """Each document's version is its time, so that an account's latest deletion stands."""
        operations: list[Operation] = []
        now = datetime.fromtimestamp(CLOCK.now_s(), UTC)
        for deletion in deletions:
            when, index = deletion.created_at or now, self._matched
            document = {"id": deletion.id, "kind": deletion.kind, "created_at": when}
            if not matched and is_from_firehose(deletion.id):
                index, document["seen_at"] = self._unmatched, now
            place = {"_index": index, "_id": _key(deletion.kind, deletion.id)}
            operations.append((versioned(place, int(when.timestamp())), document))
        self._server.bulk(operations, refresh=True)

    def forget_expired(self, now_s: float) -> None:
        self._server.delete(self._unmatched, within("seen_at", lt=now_s - _UNMATCHED_KEPT_S))
        self.shared.forget_expired(now_s)

    def reached_by(self, deletions: Sequence[Deletion]) -> list[Stored]:
        """The mentions are searched too, as one may be written just as its tweet is erased."""
        posts, mentions = f"{self._documents.posts},{self._pruned}", self._documents.mentions
        return self._reached(posts, deletions) or self._reached(mentions, deletions)

    def _reached(self, indices: str, deletions: Sequence[Deletion]) -> list[Stored]:
        named = Deletions(deletions)
        query = any_of(
            among(named.posts, "id", "edit_id", "repost_of", "alias"),
            among(named.accounts, "author_id", "original_author_id"),
        )
        for hits in self._server.pages(indices, query, ["id"], MOST_HITS):
            # Some hits are an account's later tweets, which stay.
            if found := [
                tweet
                for hit, tweet in zip(hits, map(_stored_or_pruned, hits), strict=True)
                if named.reach(tweet) or hit["_source"].get("alias") in named.posts
            ]:
                return found
        return []

    def leftovers(self) -> list[Deletion]:
        pages = self._server.pages(self._matched, all_of(), ["id", "created_at"], MOST_HITS)
        groups, mentions = (list(map(_deletion, hits)) for hits in pages), self._documents.mentions
        return [
            deletion for group in groups if self._reached(mentions, group) for deletion in group
        ]

    def hide(self, tweets: Sequence[Tweet]) -> None:
        """A brand is read from its mentions, and the whole stream from the unmuted tweets."""
        self._server.delete(self._documents.mentions, among([tweet.id for tweet in tweets], "id"))
        places = [self._documents.place_of(tweet) for tweet in tweets if isinstance(tweet, Result)]
        self._server.bulk([({"update": place}, {"doc": {"muted": True}}) for place in places])

    def erase(self, tweets: Sequence[Tweet]) -> None:
        if derived := [tweet.id for tweet in tweets if tweet.id.startswith(DERIVED)]:
            query = all_of(with_ids(derived), present("alias"))
            hits = self._server.search(self._documents.tweets, query, refresh=False)
            self.remember([DeletePost(hit["_source"]["alias"]) for hit in hits], matched=True)
        self._remove([tweet.id for tweet in tweets], f"{self._documents.posts},{self._pruned}")

    def _remove(self, ids: Sequence[str], posts: str) -> None:
        """The `posts` go last, since they are how a second try finds their mentions."""
        for indices in (self._documents.mentions, posts):
            self._server.delete(indices, among(ids, "id"))

    def purge(self) -> bool:
        """A removed document stays in the log until a flush, and in its segment until a merge.

        The server keeps it for its replicas for about a minute, and then the next call gets it.
        """
        indices = f"{self._documents.posts},{self._documents.mentions},{self._documents.shifts}"
        merge = "_forcemerge?only_expunge_deletes=true&wait_for_completion=false"
        steps = ("PUT", "_settings", _EXPUNGE_ALL), ("POST", "_flush", None), ("POST", merge, None)
        call = self._server.call_if_allowed
        return all(call(method, f"/{indices}/{path}", body) for method, path, body in steps)

    def forget_pruned(self, before_s: float) -> None:
        self._server.delete(self._pruned, within("pruned_at", lt=before_s))

    def prune(self, before_s: float) -> None:
        documents, old = self._documents, within("created_at", lt=before_s)
        uncorrected = all_of(old, none_of(equal("corrected", True), present("checks.brand")))
        while hits := self._server.search(
            documents.tweets, uncorrected, refresh=True, _source=_PRUNED_FIELDS
        ):
            place, now = {"_index": self._pruned}, {"pruned_at": round(1000 * CLOCK.now_s())}
            self._server.bulk(
                [({"index": place | {"_id": hit["_id"]}}, hit["_source"] | now) for hit in hits]
            )
            self._remove([hit["_id"] for hit in hits], documents.posts)
        self._server.delete(documents.parents, old)
        self._server.delete(documents.shifts, within("started_at", lt=before_s))
        self._server.delete(self._matched, old)

    def sample(
        self, brand: str, start_s: float, end_s: float, most: int, latest: bool
    ) -> list[Result]:
        indices, counted = self._documents.tweets, equal("muted", False)
        if brand != ALL:
            indices = self._documents.mentions
            counted = all_of(equal("brand", brand), none_of(present("excluded")))
        query = all_of(within("created_at", gte=start_s, lt=end_s), counted)
        sort = [{"created_at": "desc" if latest else "asc"}]
        hits = self._server.search(indices, query, refresh=True, size=most, sort=sort)
        return [msgspec.convert(hit["_source"], Result) for hit in hits]

    def save_shift(self, shift: Shift) -> None:
        action = {"index": {"_index": self._documents.shifts, "_id": shift.id}}
        self._server.bulk([(action, shift)], refresh=True)

    def drop_shifts(self, ids: Sequence[str]) -> None:
        self._server.delete(self._documents.shifts, with_ids(ids))


def _put(place: dict[str, str], tweet: Tweet) -> dict[str, object]:
    return versioned(place, tweet.version * _UPDATES)
