"""Sends requests to Elasticsearch or OpenSearch, and sorts out their ways of failing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import elasticsearch
import msgspec

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.settings import Settings

Json = dict[str, Any]
Operation = Sequence[object]  # a bulk action, and its document if it has one
# Takes a method, a path and a body, which is NDJSON if it is bytes. Returns the status and the
# reply, or raises `UnavailableError` if there is none.
Request = Callable[[str, str, bytes | Json | None], tuple[int, Any]]

_TIMEOUT_S = 30
MOST_HITS = 10_000
_PAGE = 1000
_DUPLICATE = 409
# Only these errors are the document's fault. Others, such as a closed index, may go away.
_DOCUMENT_FAULTS = {
    "document_parsing_exception",
    "mapper_parsing_exception",
    "strict_dynamic_mapping_exception",
}
# Only for these is a failed write's reason shown, since any other may quote the document.
_SERVER_FAULTS = {
    "circuit_breaking_exception",
    "cluster_block_exception",
    "index_closed_exception",
    "security_exception",
    "unavailable_shards_exception",
    "validation_exception",  # as for too many shards
}
_REASON_CHARS = 400
_NO_INDEX = {"type": "index_not_found_exception"}

_BULK = "/_bulk?filter_path=errors,items.*.status,items.*.error"
_lines = msgspec.json.Encoder().encode_lines


def with_ids(ids: Iterable[str]) -> Json:
    return any_of(*({"ids": {"values": some}} for some in _lists(ids)))


def among(values: Iterable[str], *fields: str) -> Json:
    return any_of(*({"terms": {field: some}} for some in _lists(values) for field in fields))


def _lists(values: Iterable[str]) -> list[list[str]]:
    """A clause may hold only so many values. There is always one, as `any_of()` matches all."""
    listed = list(values)
    return [listed[start : start + MOST_HITS] for start in range(0, len(listed) or 1, MOST_HITS)]


def equal(field: str, value: object) -> Json:
    return {"term": {field: value}}


def within(field: str, **seconds: float) -> Json:
    bounds = {side: round(1000 * time_s) for side, time_s in seconds.items()}
    return {"range": {field: {**bounds, "format": "epoch_millis"}}}


def present(field: str) -> Json:
    return {"exists": {"field": field}}


def all_of(*clauses: Json) -> Json:
    return {"bool": {"filter": clauses}}


def any_of(*clauses: Json) -> Json:
    return {"bool": {"should": clauses}}


def none_of(*clauses: Json) -> Json:
    return {"bool": {"must_not": clauses}}


class BulkOutcome(NamedTuple):
    state: Literal["done", "duplicate", "refused", "later"]
    status: int
    error: Mapping[str, str]


_DONE = BulkOutcome("done", 200, {})


def _outcome(item: Json) -> BulkOutcome:
    status, error = item["status"], item.get("error")
    if not error:
        return _DONE
    if status == _DUPLICATE or error["type"] == "document_missing_exception":
        return BulkOutcome("duplicate", status, error)
    return BulkOutcome("refused" if error["type"] in _DOCUMENT_FAULTS else "later", status, error)


def versioned(place: Mapping[str, str], version: int) -> dict[str, object]:
    """A write that is a duplicate unless its version is higher than any written before."""
    number = min(max(0, version), 2**62)
    return {"index": {**place, "version": number, "version_type": "external"}}


def unchanged(document: Json) -> Json:
    """The place of a document that was read. A write there fails if another has come between."""
    seen = {"if_seq_no": document["_seq_no"], "if_primary_term": document["_primary_term"]}
    return {"_index": document["_index"], "_id": document["_id"], **seen}


class Server:
    """A search sees a write only after a refresh, and Serverless throttles those that are forced.

    `may_lag` suits a process that mostly reads. It refreshes with each of its own writes, and
    before its first read of an index. It sees later tweets after the server's own next refresh.
    """

    def __init__(self, settings: Settings, may_lag: bool = False) -> None:
        self.address = _address(settings)
        self._request, self._may_lag = _connect(settings), may_lag
        self._refreshed: set[str] = set()

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        """The reply, or None if a GET finds nothing."""
        status, reply = self._request(method, path, body)
        return None if (method, status) == ("GET", 404) else self._checked(status, reply)

    def call_if_allowed(self, method: str, path: str, body: Json | None = None) -> bool:
        """Whether the server did it. Serverless lacks some calls, and a login may lack a right."""
        status, reply = self._request(method, path, body)
        return status not in (400, 403, 405, 410) and self._checked(status, reply) is not None

    def bulk(self, operations: Sequence[Operation], refresh: bool = False) -> None:
        """Carry out all the operations. A refusal is an error, as it means a broken index.

        A busy server may never take them all at once, so the rest follow as long as it takes any.
        """
        while outcomes := self.attempt(operations, refresh):
            self.check(outcomes, "refused")
            if all(outcome.state == "later" for outcome in outcomes):
                self.check(outcomes, "later")
            pairs = zip(operations, outcomes, strict=True)
            operations = [operation for operation, outcome in pairs if outcome.state == "later"]

    def attempt(self, operations: Sequence[Operation], refresh: bool = False) -> list[BulkOutcome]:
        """Send the operations once, and return the outcome of each."""
        if not operations:
            return []
        body = _lines([line for operation in operations for line in operation])
        path = _BULK + "&refresh=true" * (refresh or self._may_lag)
        status, reply = self._request("POST", path, body)
        if status == 413 and len(operations) > 1:
            half = len(operations) // 2
            return self.attempt(operations[:half], refresh) + self.attempt(
                operations[half:], refresh
            )
        items = self._checked(status, reply, sent_tweets=True)["items"]
        if not reply["errors"]:
            return [_DONE] * len(items)
        return [_outcome(*item.values()) for item in items]

    def check(self, outcomes: Sequence[BulkOutcome], *failures: str) -> None:
        for outcome in outcomes:
            if outcome.state in failures:
                raise self._unavailable(outcome.status, {"error": outcome.error}, sent_tweets=True)

    def documents(self, places: list[dict[str, str]]) -> list[Any]:
        """The documents that exist in these places now, whether or not a refresh has shown them."""
        found = self.call("POST", "/_mget", {"docs": places})["docs"] if places else []
        for document in found:
            if document.get("error", _NO_INDEX)["type"] != _NO_INDEX["type"]:
                raise self._unavailable(200, document)
        return [document for document in found if document.get("found")]

    def search(self, indices: str, query: Json, *, refresh: bool, **more: Any) -> list[Any]:
        """The hits. With `refresh`, they include all that has been written."""
        body = {"query": query, "size": MOST_HITS} | more
        return list(self._search(indices, body, refresh)["hits"]["hits"])

    def columns(
        self, indices: str, query: Json, fields: Sequence[str], **more: Any
    ) -> list[dict[str, list[Any]]]:
        """Each hit's indexed values of these fields, which come far sooner than its document."""
        asked = [{"field": f, "format": "epoch_millis"} if f.endswith("_at") else f for f in fields]
        more |= {"docvalue_fields": asked, "stored_fields": "_none_"}
        body = {"query": query, "size": MOST_HITS} | more
        found = self._search(indices, body, True, "&filter_path=hits.hits.fields")
        return [hit["fields"] for hit in found.get("hits", {}).get("hits", ())]

    def pages(
        self, indices: str, query: Json, order: Sequence[str | Json], size: int = _PAGE, **more: Any
    ) -> Iterator[list[Any]]:
        """All hits, however many. `order` must tell apart the documents of an index."""
        page: Json = {"size": size, "sort": [*order, "_index"]} | more
        while hits := self.search(indices, query, refresh="search_after" not in page, **page):
            yield hits
            if len(hits) < size:
                return
            page["search_after"] = hits[-1]["sort"]

    def aggregate(self, indices: str, query: Json, aggregations: Json) -> Json:
        body = {"query": query, "size": 0, "aggs": aggregations}
        return dict(self._search(indices, body, refresh=True).get("aggregations", {}))

    def groups(self, indices: str, query: Json, keys: Json) -> Iterator[tuple[Json, int]]:
        """Each combination of the keys' values that there is, with its count."""
        return ((b["key"], b["doc_count"]) for b in self.buckets(indices, query, keys, {}))

    def by_value(
        self, indices: str, query: Json, field: str, inner: Json, size: int
    ) -> dict[str, Json]:
        """A bucket for each value of a field. Only over `size` are paged, which is far slower."""
        asked = {"all": {"terms": {"field": field, "size": size}, "aggs": inner}}
        found = self.aggregate(indices, query, asked)["all"]
        if not found["sum_other_doc_count"]:
            return {bucket["key"]: bucket for bucket in found["buckets"]}
        paged = self.buckets(indices, query, {field: {"terms": {"field": field}}}, inner, size)
        return {bucket["key"][field]: bucket for bucket in paged}

    def buckets(
        self, indices: str, query: Json, keys: Json, inner: Json, size: int = MOST_HITS
    ) -> Iterator[Json]:
        """The same, each with its `inner` aggregations. `size` of them are fetched at once."""
        page: Json = {"size": size, "sources": [{name: key} for name, key in keys.items()]}
        while True:
            asked = {"all": {"composite": page, "aggs": inner}}
            found = self.aggregate(indices, query, asked)["all"]
            yield from found["buckets"]
            if len(found["buckets"]) < size:
                return
            page["after"] = found["after_key"]

    def delete(self, indices: str, query: Json) -> None:
        """Remove all that the query finds, whoever wrote it. No later search finds them."""
        while True:
            self.refresh(indices)
            if not (hits := self.search(indices, query, refresh=False, _source=False)):
                return
            self.bulk([({"delete": {"_index": h["_index"], "_id": h["_id"]}},) for h in hits])

    def refresh(self, indices: str) -> None:
        self.call("POST", f"/{indices}/_refresh?ignore_unavailable=true")
        self._refreshed.update(indices.split(","))

    def _search(self, indices: str, body: Json, refresh: bool, options: str = "") -> Any:
        if refresh and not (self._may_lag and self._refreshed.issuperset(indices.split(","))):
            self.refresh(indices)
        path = f"/{indices}/_search?ignore_unavailable=true&allow_partial_search_results=false"
        return self.call("POST", path + options, body | {"track_total_hits": False})

    def _checked(self, status: int, reply: Any, sent_tweets: bool = False) -> Any:
        if status >= 300 or not isinstance(reply, dict):
            raise self._unavailable(status, reply, sent_tweets)
        return reply

    def _unavailable(self, status: int, reply: Any, sent_tweets: bool = False) -> UnavailableError:
        """The error to raise. It gives the server's reason, unless that may quote a tweet."""
        error = reply.get("error") if isinstance(reply, dict) else None
        message = f"the search server at {self.address} answered {status}"
        kind = error.get("type") if isinstance(error, dict) else None
        if isinstance(error, dict):
            message += f" {kind}"
            reason = (error.get("root_cause") or [error])[0].get("reason")
            if reason and (kind in _SERVER_FAULTS or not sent_tweets):
                message += f" ({' '.join(reason.split())[:_REASON_CHARS]})"
        if status in (401, 403) and kind != "cluster_block_exception":
            message += "; check the elasticsearch password or API key"
        elif kind == "media_type_header_exception":
            message += "; moodwire needs Elasticsearch 9, or OpenSearch"
        return UnavailableError(message)


def _connect(settings: Settings) -> Request:
    """An adapter for whichever server answers. Elasticsearch's client refuses OpenSearch."""
    request = _elasticsearch(settings)
    try:
        request("GET", "/", None)
    except elasticsearch.UnsupportedProductError:
        return _opensearch(settings)
    return request


def _elasticsearch(settings: Settings) -> Request:
    options: dict[str, Any] = {}
    if settings.elasticsearch_ca_file:
        options["ca_certs"] = str(settings.elasticsearch_ca_file)
    if settings.elasticsearch_api_key:
        options["api_key"] = settings.elasticsearch_api_key.get_secret_value()
    try:
        client = elasticsearch.Elasticsearch(
            _address(settings),
            basic_auth=_login(settings),
            request_timeout=_TIMEOUT_S,
            max_retries=0,
            **options,
        )
    except elasticsearch.SSLError as error:
        raise _unreachable(settings, error) from error

    def request(method: str, path: str, body: bytes | Json | None) -> tuple[int, Any]:
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = _media_type(body)
        try:
            reply = client.perform_request(method, path, headers=headers, body=body)
        except elasticsearch.UnsupportedProductError:
            raise
        except elasticsearch.ApiError as error:
            return error.status_code, error.body
        except elasticsearch.TransportError as error:
            raise _unreachable(settings, error) from error
        return reply.meta.status, reply.body

    return request


def _opensearch(settings: Settings) -> Request:
    try:
        import opensearchpy
    except ImportError:
        raise MoodwireError(
            f"the server at {_address(settings)} is not Elasticsearch; "
            'for OpenSearch, run pip install ".[opensearch]" in the checkout'
        ) from None
    key, ca_file = settings.elasticsearch_api_key, settings.elasticsearch_ca_file
    client = opensearchpy.OpenSearch(
        _address(settings),
        http_auth=_login(settings),
        headers={"authorization": f"ApiKey {key.get_secret_value()}"} if key else None,
        ca_certs=ca_file and str(ca_file),
        timeout=_TIMEOUT_S,
        max_retries=0,
    )

    def request(method: str, path: str, body: bytes | Json | None) -> tuple[int, Any]:
        headers = {"content-type": _media_type(body)}
        try:
            return 200, client.transport.perform_request(method, path, body=body, headers=headers)
        except opensearchpy.TransportError as error:
            if isinstance(error.status_code, int):
                return error.status_code, error.info
            raise _unreachable(settings, error) from error
        except opensearchpy.SerializationError as error:
            raise _unreachable(settings, error) from error

    return request


def _address(settings: Settings) -> str:
    """The URL with its port spelt out, since the clients do not agree on a default."""
    url = settings.elasticsearch_url
    return f"{url.scheme}://{url.host}:{url.port}{url.path or ''}".rstrip("/")


def _login(settings: Settings) -> tuple[str, str] | None:
    password = settings.elasticsearch_password
    return (settings.elasticsearch_username, password.get_secret_value()) if password else None


def _media_type(body: object) -> str:
    return "application/x-ndjson" if isinstance(body, bytes) else "application/json"


def _unreachable(settings: Settings, error: Exception) -> UnavailableError:
    kind = type(error).__name__
    advice = "its certificate, and MOODWIRE_ELASTICSEARCH_CA_FILE"
    if kind not in ("TlsError", "SSLError"):
        advice = "that it runs, and MOODWIRE_ELASTICSEARCH_URL"
    return UnavailableError(
        f"cannot reach the search server at {_address(settings)} ({kind}); check {advice}"
    )
