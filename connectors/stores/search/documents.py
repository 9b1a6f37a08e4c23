"""Results as documents, and the flat copy of each mention that is kept in step with them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import astuple

from moodwire.connectors.stores.inbox import urgency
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
from moodwire.records import ALL, Mention, Parent, Result, Tweet, account_name
from moodwire.text.words import visible

_KEYS = ("lot", "author", "wording", "engagement")  # the stored names of the fields of `Keys`
_MOST_RECENT = 50_000


class Documents:
    def __init__(self, server: Server, prefix: str) -> None:
        self.server, self.prefix = server, prefix
        self.tweets, self.mentions, self.parents, self.shifts = (
            pattern(prefix, kind) for kind in ("tweets", "mentions", "parents", "shifts")
        )
        self.posts = f"{self.tweets},{self.parents}"

    def place_of(self, tweet: Tweet) -> dict[str, str]:
        return {"_index": index_of(self.prefix, "tweets", tweet), "_id": tweet.id}

    def results(self, query: Json) -> list[Result]:
        """All that a query finds among the tweets."""
        pages = self.server.pages(self.tweets, query, ["id"])
        return [result for hits in pages for result in self.results_of(hits)]

    def in_order(self, indices: str, query: Json, side: str, size: int) -> Iterator[Result]:
        """The results behind what a query finds among the tweets or the mentions, by time and id.

        A mention's index and sort values give its tweet's place, so its own document is not read.
        """
        order: list[Json] = [{"created_at": side}, {"id": side}]
        if indices == self.tweets:
            pages = self.server.pages(indices, query, order, size)
        else:
            hits = self.server.pages(indices, query, order, size, stored_fields="_none_")
            pages = (self.server.documents(list(map(self._tweet_place, some))) for some in hits)
        return (msgspec.convert(hit["_source"], Result) for page in pages for hit in page)

    def _tweet_place(self, mention: Json) -> dict[str, str]:
        _, id, index = mention["sort"]
        return {"_index": f"{self.prefix}-tweets-{index.rpartition('-')[2]}", "_id": id}

    def results_of(self, hits: Sequence[Json]) -> list[Result]:
        """The results behind hits among the tweets or among the mentions, in their order."""
        if not hits or "via" not in hits[0]["_source"]:
            return [msgspec.convert(hit["_source"], Result) for hit in hits]
        places = [self.place_of(msgspec.convert(hit["_source"], Tweet)) for hit in hits]
        return [msgspec.convert(d["_source"], Result) for d in self.server.documents(places)]

    def mention_writes(self, results: Iterable[Result], action: str) -> list[Operation]:
        """`create` leaves a copy that is there, and `index` replaces it."""
        return [
            ({action: self._mention_place(result, mention.brand)}, as_document(result, mention))
            for result in results
            for mention in result.mentions
        ]

    def replace_mentions(self, ids: Iterable[str], results: Sequence[Result]) -> None:
        """Leave these tweets with the mentions of `results`, and no others."""
        self.server.bulk(self.mention_writes(results, "index"))
        kept = [self._mention_place(r, m.brand)["_id"] for r in results for m in r.mentions]
        self.server.delete(self.mentions, all_of(among(ids, "id"), none_of(with_ids(kept))))

    def update(self, tweets: Sequence[Tweet], change: Callable[[Result], object]) -> list[Result]:
        """Change stored results. Their mentions go first, so that a failed try is seen as undone.

        If another writer changes a result meanwhile, `change` is applied again to what it wrote.
        """
        done: list[Result] = []
        while tweets:
            found = self.server.documents(list(map(self.place_of, tweets)))
            results = [msgspec.convert(document["_source"], Result) for document in found]
            for result in results:
                change(result)
            self.replace_mentions([tweet.id for tweet in tweets], results)
            writes = [  # A partial update would keep what `change` removed.
                ({"index": unchanged(old)}, as_document(new, alias=old["_source"].get("alias")))
                for old, new in zip(found, results, strict=True)
            ]
            outcomes = self.server.attempt(writes)
            self.server.check(outcomes, "later", "refused")
            states = list(zip(results, outcomes, strict=True))
            done += [result for result, outcome in states if outcome.state == "done"]
            tweets = [result for result, outcome in states if outcome.state != "done"]
        return done

    def _mention_place(self, result: Result, brand: str) -> dict[str, str]:
        short = hashlib.blake2b(brand.encode(), digest_size=8).hexdigest()  # an id has 512 bytes
        return {"_index": index_of(self.prefix, "mentions", result), "_id": f"{result.id} {short}"}


class RecentWrites:
    """Where a worker has written since it last refreshed the tweets, by each id and alias.

    A search may miss those documents, but they can be read from their places. So a worker finds
    its own tweets without a refresh for each batch.
    """

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._places: dict[str, dict[str, str]] | None = None

    def note(self, places: Sequence[dict[str, str]], aliases: Mapping[str, str]) -> None:
        """Call it before the write, which may succeed even if its answer is lost."""
        if self._places is not None:
            self._places |= {place["_id"]: place for place in places}
            self._places |= {aliases[p["_id"]]: p for p in places if p["_id"] in aliases}

    def places(self, tweets: Sequence[Tweet]) -> list[dict[str, str]]:
        """The places under these tweets' ids that a search, if it is made next, may not show."""
        if self._places is None or len(self._places) > _MOST_RECENT:
            self._documents.server.refresh(self._documents.tweets)
            self._places = {}
        return [self._places[id] for tweet in tweets for id in tweet.ids if id in self._places]


def as_document(result: Result, mention: Mention | None = None, alias: str | None = None) -> Json:
    """The result, or the flat copy of one mention, with the `keys` by which queries find it."""
    document = result.flat(mention) if mention else result.as_dict()
    if alias:
        document["alias"] = alias
    document["keys"] = keys = dict[str, object](zip(_KEYS, astuple(Keys.of(result)), strict=True))
    if (mention or not result.mentions) and (place := urgency(result, mention or result.whole)):
        keys["urgency"] = place
    if result.mentions:  # A search may ask about another mention than this document's.
        its, every = mention or result.whole, (result.whole, *result.mentions)
        labels = {f"label={other.label}" for other in every if other.label != its.label}
        intents = {f"intent={other.intent}" for other in every if other.intent != its.intent}
        keys["other_answers"] = sorted(labels | intents)
    if visible(result.text) != result.text:  # The index may then have cut a word anywhere.
        keys["invisible"] = True
    if result.author_id and (account := account_name(result.author_id)) != result.author_id:
        keys["account"] = account
    if result.facets:
        facets = result.facets_of(mention.brand if mention else ALL)
        document["facets"], keys["facets"] = result.facets, list(map("=".join, facets.items()))
    return document


def stored(hit: Json) -> Stored:
    """The result or the parent in a hit."""
    kind: type[Stored] = Result if "context" in hit["_source"] else Parent
    return msgspec.convert(hit["_source"], kind)
