"""The port `Queries` on the search server."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, Literal

import msgspec
import regex

from moodwire.connectors.stores.copies import CopyKey
from moodwire.connectors.stores.inbox import URGENT, Candidate
from moodwire.connectors.stores.queries import (
    BaseQueries,
    Counted,
    OwnReply,
    Search,
    counts_by_key,
    cuts_of,
)
from moodwire.connectors.stores.search.documents import Documents, stored
from moodwire.connectors.stores.search.server import (
    MOST_HITS,
    Json,
    all_of,
    among,
    any_of,
    equal,
    none_of,
    present,
    with_ids,
    within,
)
from moodwire.connectors.stores.search.store import SearchKeyValues
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Group, Place, Ranking, Selection, Series, Stored
from moodwire.records import (
    ALL,
    CLOSED_AT,
    FIELD_FACETS,
    LABELS,
    SAMPLE_HASHES,
    Counts,
    Result,
    Shift,
)
from moodwire.text.queries import RESULT_FIELDS, Field
from moodwire.text.words import APOSTROPHES, stem_of

_LATIN_TO_CYRILLIC, _LATIN_ADDITIONAL, _FULL_WIDTH = (
    (0xC0, 0x530),
    (0x1E00, 0x1F00),
    (0xFF41, 0xFF5B),
)
# The server keeps a run of Katakana or Thai as one word, and an emoji with its skin tone.
_CUT_ANYWHERE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Extended_Pictographic}\p{RI}]+"
)
_HALF_WIDTH = "[\uff66-\uff9f]"  # Katakana's other spelling
_BETWEEN = f"[{APOSTROPHES}_\u0300-\u036f]?"
_INVISIBLE = equal("keys.invisible", True)
_PAIRS = re.compile("ss|ae|oe|.")  # each pair may be the plain spelling of one letter

_ACCOUNT = ("author", "author_id", "keys.account")  # the fields that may have an account's name
_SEARCHED_AT_ONCE = 200
_MOST_BUCKETS = 30_000  # in one answer; the server's limit is 65,535
_MOST_STANDINGS = 250  # in one answer, as each may have a bucket for every language
_LEFT_OUT = any_of(present("excluded"), equal("muted", True))
_COUNTED = all_of(present("label"), none_of(_LEFT_OUT))
_SHOWN = {
    "all": all_of(),
    "included": none_of(_LEFT_OUT),
    "counted": _COUNTED,
    "unscored": none_of(present("label"), _LEFT_OUT),
    "left-out": _LEFT_OUT,
}
_LABELS = {"labels": {"terms": {"field": "label"}}}
_LANGUAGES = {"terms": {"field": "language", "missing": "und", "size": MOST_HITS}}
_STANDINGS = {
    "counted": {"filter": _COUNTED, "aggs": _LABELS},
    "unscored": {"filter": _SHOWN["unscored"], "aggs": {"languages": _LANGUAGES}},
    "excluded": {"terms": {"field": "excluded"}},
    "muted": {"filter": all_of(equal("muted", True), none_of(present("excluded")))},
}


class ServerSearch(Search[Json]):
    def with_letters(self, letters: str) -> Json | None:
        if _CUT_ANYWHERE.fullmatch(letters):
            return any_of(all_of(*map(_holding, letters)), _holding(_HALF_WIDTH), _INVISIBLE)
        if not letters.isalnum() or max(map(ord, letters)) >= _LATIN_TO_CYRILLIC[1]:
            return None  # a script whose spellings we do not know
        pattern = _BETWEEN.join(map(_any_spelling, _PAIRS.findall(letters)))
        cuts = ({"match_phrase": {"text": cut}} for cut in cuts_of(letters) if len(letters) < 12)
        return any_of(_holding(pattern), *cuts, _INVISIBLE)

    def with_face(self, eyes: str, mouth: str) -> Json | None:
        return {"regexp": {"text": f"(.*[:;])?{mouth}"}} if mouth.isalnum() else None

    def with_field(self, field: Field) -> Json | None:
        if field.name == "followers":
            side = "gt" if field.value[0] == ">" else "lt"
            return {"range": {"followers": {side: int(field.value[1:])}}}
        if field.name in RESULT_FIELDS and field.value.isascii():
            return equal(field.name, {"value": field.value, "case_insensitive": True})
        if field.name == "from":
            return among([field.value], *_ACCOUNT)
        if field.name == "lang":
            return any_of(equal("language", field.value), none_of(present("language")))
        return equal("conversation_id", field.value) if field.name == "conversation" else None

    def with_any_mention(self, field: Field) -> Json:
        others = equal("keys.other_answers", f"{field.name}={field.value}")
        return any_of(equal(field.name, field.value), others)

    def joined(self, operator: Literal["and", "or"], clauses: list[Json]) -> Json:
        return (all_of if operator == "and" else any_of)(*clauses)


def _holding(pattern: str) -> Json:
    return {"regexp": {"text": f".*{pattern}.*"}}


def _any_spelling(letters: str) -> str:
    each = "".join(f"[{letter}{_accented()[letter]}]" for letter in letters)
    return f"({each}|[{_accented()[letters]}])" if len(letters) > 1 else each


@functools.cache
def _accented() -> dict[str, str]:
    spellings: dict[str, str] = defaultdict(str)
    for start, end in (_LATIN_TO_CYRILLIC, _LATIN_ADDITIONAL, _FULL_WIDTH):
        for letter in filter(str.islower, map(chr, range(start, end))):
            spellings[stem_of(letter)] += letter
    return spellings


class SearchQueries(BaseQueries):
    """The whole stream is read from the tweets, and a brand from its mentions."""

    def __init__(self, documents: Documents) -> None:
        self._documents, self._server = documents, documents.server
        self._shared = SearchKeyValues(documents)

    def span(self) -> tuple[float, float] | None:
        edges = {edge: {edge: {"field": "created_at"}} for edge in ("min", "max")}
        found = self._server.aggregate(self._documents.tweets, all_of(), edges)
        first, last = (found.get(edge, {}).get("value") for edge in edges)
        return None if first is None else (first / 1000, last / 1000)

    def brands(self) -> list[str]:
        every = self._documents.mentions, all_of()
        return sorted(self._server.by_value(*every, "brand", {}, MOST_HITS))

    def tallies(self, edges: Sequence[int]) -> Mapping[str, Series]:
        return _by_label(self._steps_by_brand(_COUNTED, edges, _LABELS))

    def topic_tallies(self, brand: str, edges: Sequence[int]) -> Mapping[str, Series]:
        indices, query = self._chosen(Selection(brand=brand, show="counted"))
        return _by_label(self._steps(indices, query, edges, "topics", _LABELS))

    def unscored(self, edges: Sequence[int]) -> Mapping[str, list[int]]:
        found = self._steps_by_brand(_SHOWN["unscored"], edges, {})
        series = {name: [step["doc_count"] for step in steps] for name, steps in found.items()}
        return {name: counts for name, counts in series.items() if any(counts)}

    def volumes(self, edges: Sequence[int]) -> list[int]:
        found = self._steps(self._documents.tweets, _SHOWN["included"], edges, None, {})
        return [step["doc_count"] for step in found[ALL]]

    def _steps_by_brand(
        self, query: Json, edges: Sequence[int], inner: Json
    ) -> dict[str, list[Json]]:
        whole = self._steps(self._documents.tweets, query, edges, None, inner)
        return whole | self._steps(self._documents.mentions, query, edges, "brand", inner)

    def _steps(
        self, indices: str, query: Json, edges: Sequence[int], by: str | None, inner: Json
    ) -> dict[str, list[Json]]:
        """For each value of a field, or else for `ALL`, a bucket for each step."""
        query = all_of(query, within("created_at", gte=edges[0], lt=edges[-1]))
        ranges = [{"from": 1000 * start, "to": 1000 * end} for start, end in pairwise(edges)]
        steps = {"date_range": {"field": "created_at", "format": "epoch_millis", "ranges": ranges}}
        asked = {"steps": steps | {"aggs": inner}}
        if not by:
            return {ALL: self._server.aggregate(indices, query, asked)["steps"]["buckets"]}
        size = max(1, _MOST_BUCKETS // (4 * len(ranges)))
        buckets = self._server.by_value(indices, query, by, asked, size)
        return {value: bucket["steps"]["buckets"] for value, bucket in buckets.items()}

    def uncounted(self, start_s: int, end_s: int) -> Mapping[str, Counts]:
        query = all_of(none_of(_COUNTED), within("created_at", gte=start_s, lt=end_s))
        buckets = self._standings_by(self._documents.mentions, query, "brand")
        buckets[ALL] = self._server.aggregate(self._documents.tweets, query, _STANDINGS)
        return counts_by_key(_standings(buckets))

    def _standings_by(self, indices: str, query: Json, field: str) -> dict[str, Json]:
        return self._server.by_value(indices, query, field, _STANDINGS, _MOST_STANDINGS)

    def negatives(self, brand: str, start_s: int, end_s: int) -> list[tuple[int, int]]:
        chosen = Selection(brand=brand, label="negative", show="counted", start=start_s, end=end_s)
        minutes = {"time": {"date_histogram": {"field": "created_at", "fixed_interval": "1m"}}}
        groups = self._server.groups(*self._chosen(chosen), minutes)
        return [(key["time"] // 1000, count) for key, count in groups]

    def shifts(self, selection: Selection, most: int = 500) -> list[Shift]:
        query = all_of(
            within("started_at", lt=selection.end),
            none_of(within("ended_at", lt=selection.start)),
            *([] if selection.brand == ALL else [equal("brand", selection.brand)]),
        )
        order: Json = {"size": min(most, MOST_HITS), "sort": [{"started_at": "desc"}]}
        hits = self._server.search(self._documents.shifts, query, refresh=False, **order)
        return [msgspec.convert(hit["_source"], Shift) for hit in hits]

    def load_shift(self, id: str) -> Shift | None:
        reply = self._server.call("GET", f"/{self._documents.shifts}/_doc/{id}")
        return msgspec.convert(reply["_source"], Shift) if reply else None

    def engagement(self, selection: Selection) -> int:
        total = {"total": {"sum": {"field": "keys.engagement"}}}
        return int(self._server.aggregate(*self._chosen(selection), total)["total"]["value"])

    def facet_names(self) -> list[str]:
        indices = f"{self._documents.tweets},{self._documents.mentions}"
        groups = self._server.groups(indices, all_of(), {"term": _by("keys.facets")})
        return sorted({key["term"].partition("=")[0] for key, _ in groups})

    def scan(self, start_s: float = Selection().start) -> Iterator[Sequence[Stored]]:
        since, order = within("created_at", gte=start_s), ["created_at", "id"]
        for hits in self._server.pages(self._documents.posts, since, order):
            yield list(map(stored, hits))

    def update(self, ids: Sequence[str], change: Callable[[Result], object]) -> list[Result]:
        results = [tweet for tweet in self.named(ids) if isinstance(tweet, Result)]
        return self._documents.update(results, change)

    def checked(self) -> list[Result]:
        return self._documents.results(present("checks.brand"))

    def named(self, ids: Sequence[str]) -> list[Stored]:
        pages = self._server.pages(self._documents.posts, with_ids(ids), ["id"], MOST_HITS)
        return [stored(hit) for hits in pages for hit in hits]

    def replies(self, ids: Sequence[str]) -> list[Result]:
        return self._documents.results(among(ids, "reply_to_id"))

    def highest(
        self, selection: Selection, by: Literal["followers", "engagement"], most: int
    ) -> list[Result]:
        indices, query = self._chosen(selection)
        field = by if by == "followers" else f"keys.{by}"
        query, order = all_of(query, _above_zero(field)), [{field: "desc"}, "keys.lot"]
        hits = self._server.search(indices, query, refresh=True, size=most, sort=order)
        return self._documents.results_of(hits)

    def groups(self, selection: Selection, most: int) -> Mapping[Ranking, list[Group]]:
        """Each month's index offers its first 10,000. The best of all are then counted exactly.

        An author's followers are their highest figure, so the most followed posts lead to them.
        """
        indices, query = self._chosen(selection)
        order = [{"_count": "desc"}, {"_key": "asc"}]
        terms = {"field": "keys.author", "size": most, "shard_size": MOST_HITS, "order": order}
        found = self._server.aggregate(indices, query, {"first": {"terms": terms}})
        active = [bucket["key"] for bucket in found["first"]["buckets"]]
        known = all_of(query, _above_zero("followers"), present("keys.author"))
        first: Json = {"sort": [{"followers": "desc"}, "keys.author"], "size": most}
        first |= {"collapse": {"field": "keys.author"}, "_source": False}
        hits = self._server.search(indices, known, refresh=False, **first)
        followed = [hit["fields"]["keys.author"][0] for hit in hits]
        each = {"terms": {"field": "keys.author", "size": 2 * most}, "aggs": _group_by("desc")}
        query = all_of(query, among(active + followed, "keys.author"))
        buckets = self._server.aggregate(indices, query, {"each": each})["each"]["buckets"]
        groups = self._groups({bucket["key"]: bucket for bucket in buckets})
        return {
            "active": [groups[author] for author in active if author in groups],
            "followed": [groups[author] for author in followed if author in groups],
        }

    def _groups(self, buckets: Mapping[int, Json]) -> dict[int, Group]:
        """The groups of buckets that have the aggregations of `_group_by`."""
        hits = {key: hit for key, b in buckets.items() for hit in b["one"]["hits"]["hits"]}
        results = {result.id: result for result in self._documents.results_of([*hits.values()])}
        return {
            key: Group(
                b["doc_count"], _labels(b["counted"]), _whole(b["followers"]["value"]), result
            )
            for key, b in buckets.items()
            if key in hits and (result := results.get(hits[key]["_source"]["id"]))
        }

    def _as_group(self, selection: Selection) -> Group | None:
        every = {"all": {"filter": all_of(), "aggs": _group_by("asc")}}
        bucket = self._server.aggregate(*self._chosen(selection), every)["all"]
        group = self._groups({0: bucket}).get(0)
        return group and msgspec.structs.replace(group, followers=None)

    def _wordings(self, selection: Selection, most: int) -> list[tuple[str, int, int]]:
        order = [{"_count": "desc"}, {"_key": "asc"}]
        terms = {"field": "keys.wording", "size": most, "shard_size": 10 * most, "order": order}
        indices, query = self._chosen(selection)
        found = self._server.aggregate(indices, query, {"first": {"terms": terms}})
        counts = {bucket["key"]: bucket["doc_count"] for bucket in found["first"]["buckets"]}
        one: Json = {"collapse": {"field": "keys.wording"}, "sort": ["created_at"], "size": most}
        query = all_of(query, among(list(counts), "keys.wording"))
        hits = self._server.search(indices, query, refresh=False, _source=["text"], **one)
        texts = {hit["fields"]["keys.wording"][0]: hit["_source"]["text"] for hit in hits}
        return [(texts[key], key, count) for key, count in counts.items() if key in texts]

    def _count_candidates(self, selection: Selection, brands: Sequence[str]) -> int:
        count = {"count": {"value_count": {"field": "keys.urgency"}}}
        return int(
            self._server.aggregate(*self._chosen(selection, brands), count)["count"]["value"]
        )

    def _newest_candidates(
        self, selection: Selection, brands: Sequence[str], urgent: bool
    ) -> Iterator[Candidate]:
        indices, query = self._chosen(msgspec.structs.replace(selection, share=1), brands)
        if selection.share < 1:
            hashes = round(selection.share * SAMPLE_HASHES)
            by_id = all_of(none_of(present("keys.wording")), _below("keys.lot", hashes))
            query = all_of(query, any_of(_below("keys.wording", hashes * SAMPLE_HASHES), by_id))
        query = all_of(query, {"range": {"keys.urgency": {"gte" if urgent else "lt": URGENT}}})
        fields = ["created_at", "id", "brand", "keys.urgency", "edit_id", "keys.wording", "intent"]
        order: Json = {"sort": [{"created_at": "desc"}], "size": self.most_candidates}
        for hit in self._server.columns(indices, query, [*fields, "keys.facets"], **order):
            time_ms, id, brand, place, edit_id, wording, intent = _values(hit, fields)
            facets = dict(term.split("=", 1) for term in hit.get("keys.facets", ()))
            keys = place, edit_id, wording, intent, facets.get(CLOSED_AT)
            yield Candidate(float(time_ms) / 1000, id, brand or ALL, *keys)

    def _own_replies(self, ids: Sequence[str], brands: Sequence[str]) -> Iterator[OwnReply]:
        own = all_of(among(brands, "brand"), among(["own account", "muted"], "excluded"))
        fields = ["created_at", "id", "brand", "reply_to_id", "excluded", "author"]
        hits = self._server.columns(
            self._documents.mentions, all_of(own, among(ids, "reply_to_id")), fields
        )
        if len(hits) == MOST_HITS and (half := len(ids) // 2):
            yield from self._own_replies(ids[:half], brands)
            yield from self._own_replies(ids[half:], brands)
            return
        for time_ms, id, brand, reply_to_id, excluded, author in (
            _values(hit, fields) for hit in hits
        ):
            muted_author = (author or "?") if excluded == "muted" else None
            yield OwnReply(float(time_ms) / 1000, id, brand, reply_to_id, muted_author)

    def _size(self, selection: Selection) -> int:
        every = {"all": {"filter": all_of()}}
        return int(self._server.aggregate(*self._chosen(selection), every)["all"]["doc_count"])

    def _counted(self, selection: Selection, facet: str | None) -> Counted:
        if not facet:
            return _standings({"": self._server.aggregate(*self._chosen(selection), _STANDINGS)})
        field, prefix = _facet(facet)
        found = self._standings_by(*self._chosen(selection), field).items()
        return _standings({t.removeprefix(prefix): b for t, b in found if t.startswith(prefix)})

    def _select(self, selection: Selection, size: int, before: Place | None) -> Iterator[Result]:
        (indices, query), search = self._chosen(selection), ServerSearch(selection)
        if narrowed := search.clause():
            query = all_of(query, narrowed)
        if before:
            time_s = math.floor(round(1000 * before.time_s, 3)) / 1000  # as the index has it
            beside = all_of(within("created_at", lte=time_s), {"range": {"id": {"lt": before.id}}})
            query = all_of(query, any_of(within("created_at", lt=time_s), beside))
        side, spans = ("desc", _spans_before(before.time_s)) if before else ("asc", [all_of()])
        size = max(size, _SEARCHED_AT_ONCE) if selection.words else size
        each = (self._documents.in_order(indices, all_of(query, s), side, size) for s in spans)
        return search.among(chain.from_iterable(each))

    def _chosen(self, selection: Selection, brands: Sequence[str] = ()) -> tuple[str, Json]:
        """The indices, and a query for all but the `words`. Any `brands` stand for its `brand`."""
        indices = self._documents.tweets
        clauses = [within("created_at", gte=selection.start, lt=selection.end)]
        if ALL not in (brands := brands or [selection.brand]):
            indices = self._documents.mentions
            clauses.append(among(brands, "brand"))
        if selection.copies:
            clauses += _copies(CopyKey.read(selection.copies))
        if selection.label:
            clauses.append(equal("label", selection.label))
        if selection.topic:
            clauses.append(equal("topics", selection.topic))
        for name, wanted in selection.facets.items():
            field, prefix = _facet(name)
            clauses.append(among([prefix + value for value in wanted], field))
        if selection.corrected:
            clauses.append(equal("corrected", True))
        if selection.authors:
            clauses.append(among(selection.authors, *_ACCOUNT))
        if selection.share < 1:
            clauses.append(_below("keys.lot", round(selection.share * SAMPLE_HASHES)))
        return indices, all_of(*clauses, _SHOWN[selection.show])


def _spans_before(time_s: float) -> list[Json]:
    """All of time, in spans that grow towards the past.

    The server meets its documents from the oldest on. To find the newest of a long span, it would
    take each of them in turn for one.
    """
    hour, day = time_s - HOUR_S, time_s - DAY_S
    bounds = {"gte": hour}, {"gte": day, "lt": hour}, {"lt": day}
    return [within("created_at", **its) for its in bounds]


def _copies(key: CopyKey) -> Iterator[Json]:
    """The server keeps an apostrophe inside its word, so both kinds are asked for."""
    if key.wording or not key.passage:
        yield equal("keys.wording", key.wording)
    if key.passage:
        spellings = {re.sub("['’]", mark, key.passage) for mark in "'’"} | {key.passage}
        yield any_of(*({"match_phrase": {"text": text}} for text in sorted(spellings)))


def _values(hit: Mapping[str, list[Any]], fields: Iterable[str]) -> list[Any]:
    return [hit[field][0] if field in hit else None for field in fields]


def _by(field: str) -> Json:
    return {"terms": {"field": field}}


def _group_by(side: Literal["asc", "desc"]) -> Json:
    """What a `Group` needs. It is shown by its first tweet in this order of time."""
    return {
        "followers": {"max": {"field": "followers"}},
        "counted": _STANDINGS["counted"],
        "one": {"top_hits": {"size": 1, "sort": [{"created_at": side}, {"keys.lot": side}]}},
    }


def _facet(name: str) -> tuple[str, str]:
    """The field that indexes a facet, and what stands before each of its values there."""
    return (name, "") if name in FIELD_FACETS else ("keys.facets", f"{name}=")


def _below(field: str, bound: int) -> Json:
    return {"range": {field: {"lt": bound}}}


def _above_zero(field: str) -> Json:
    return {"range": {field: {"gt": 0}}}


def _whole(number: float | None) -> int | None:
    return None if number is None else round(number)


def _by_label(found: Mapping[str, list[Json]]) -> dict[str, Series]:
    series = {name: list(map(_labels, steps)) for name, steps in found.items()}
    return {name: counts for name, counts in series.items() if any(map(any, counts))}


def _labels(bucket: Json) -> list[int]:
    counts = {inner["key"]: inner["doc_count"] for inner in bucket["labels"]["buckets"]}
    return [counts.get(label, 0) for label in LABELS]


def _standings(buckets: Mapping[str, Json]) -> Counted:
    """The counts in buckets that have the aggregations of `_STANDINGS`."""
    for key, bucket in buckets.items():
        for its in bucket["counted"]["labels"]["buckets"]:
            yield key, (its["key"], None, None), its["doc_count"]
        for its in bucket["unscored"]["languages"]["buckets"]:
            yield key, (None, None, its["key"]), its["doc_count"]
        for its in bucket["excluded"]["buckets"]:
            yield key, (None, its["key"], None), its["doc_count"]
        if muted := bucket["muted"]["doc_count"]:
            yield key, (None, "muted", None), muted
