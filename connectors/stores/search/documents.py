"""Results as documents, and the flat copy of each mention that is kept in step with them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

import msgspec

from moodwire.connectors.stores.queries import Keys
from moodwire.connectors.stores.search.server import (
    Json,
    Operation,
    Server,
    all_of,
    among,
    none_of,
    unchanged,
    with_ids,
)
from moodwire.connectors.stores.search.templates import index_of, pattern
from moodwire.ports import Stored
from moodwire.records import Parent, Result, Tweet


class Documents:
    def __init__(self, server: Server, prefix: str) -> None:
        self.server, self.prefix = server, prefix
        self.tweets, self.mentions, self.parents, self.shifts, self.hours = (
            pattern(prefix, kind) for kind in ("tweets", "mentions", "parents", "shifts", "hours")
        )
        self.posts = f"{self.tweets},{self.parents}"

    def place_of(self, tweet: Tweet) -> dict[str, str]:
        return {"_index": index_of(self.prefix, "tweets", tweet), "_id": tweet.id}

    def named(self, ids: Iterable[str]) -> list[Stored]:
        """Results and parents, of whatever month."""
        return list(map(stored, self.server.search(self.posts, with_ids(ids), refresh=True)))

    def results_of(self, hits: Sequence[Json]) -> list[Result]:
        """For hits among the tweets or among the mentions, in their order."""
        if not hits or "via" not in hits[0]["_source"]:
            return [msgspec.convert(hit["_source"], Result) for hit in hits]
        places = [self.place_of(msgspec.convert(hit["_source"], Tweet)) for hit in hits]
        return [msgspec.convert(d["_source"], Result) for d in self.server.documents(places)]

    def mention_writes(self, results: Iterable[Result], action: str) -> list[Operation]:
        """`create` leaves a copy that is there, and `index` replaces it."""
        return [
            ({action: self._mention_place(result, mention.brand)}, result.flat(mention) | keys)
            for result in results
            if result.mentions and (keys := {"keys": Keys.of(result)})
            for mention in result.mentions
        ]

    def replace_mentions(self, ids: Iterable[str], results: Sequence[Result]) -> None:
        """Leave these tweets with the mentions of `results`, and no others."""
        self.server.bulk(self.mention_writes(results, "index"))
        kept = [self._mention_place(r, m.brand)["_id"] for r in results for m in r.mentions]
        self.server.delete(self.mentions, all_of(among(ids, "id"), none_of(with_ids(kept))))

    def update(self, tweets: Sequence[Tweet], change: Callable[[Result], object]) -> list[Result]:
        """The copies go first, so that a writer which dies finds its work still to do.

        One that another writer overtakes starts again from what that one wrote.
        """
        done: list[Result] = []
        while tweets:
            found = self.server.documents(list(map(self.place_of, tweets)))
            results = [msgspec.convert(document["_source"], Result) for document in found]
            for result in results:
                change(result)
            self.replace_mentions([tweet.id for tweet in tweets], results)
            pairs = zip(found, results, strict=True)
            writes = [({"update": unchanged(old)}, {"doc": as_document(new)}) for old, new in pairs]
            outcomes = self.server.attempt(writes)
            self.server.check(outcomes, "later", "refused")
            states = list(zip(results, outcomes, strict=True))
            done += [result for result, outcome in states if outcome.state == "done"]
            tweets = [result for result, outcome in states if outcome.state != "done"]
        return done

    def _mention_place(self, result: Result, brand: str) -> dict[str, str]:
        short = hashlib.blake2b(brand.encode(), digest_size=8).hexdigest()  # an id has 512 bytes
        return {"_index": index_of(self.prefix, "mentions", result), "_id": f"{result.id} {short}"}


def as_document(result: Result) -> Json:
    document = msgspec.structs.asdict(result) | {"keys": Keys.of(result)}
    if not result.facets:
        del document["facets"]
    return document


def stored(hit: Json) -> Stored:
    """Format 1 kept no text for a parent."""
    source = hit["_source"]
    if "context" in source:
        return msgspec.convert(source, Result)
    return msgspec.convert({"text": ""} | source, Parent)
