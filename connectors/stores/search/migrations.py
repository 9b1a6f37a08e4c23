"""Creates the indices, checks their format, and upgrades those of an earlier release.

Release 0.1 wrote format 1, and release 0.2 wrote format 2. Each step is safe to repeat.
"""

import functools
import logging
from collections.abc import Collection

import msgspec

from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.stores.migrations import (
    add_mentions,
    language_in,
    name_routes,
    shared_values,
)
from moodwire.connectors.stores.search.documents import Documents
from moodwire.connectors.stores.search.server import (
    Json,
    Server,
    all_of,
    equal,
    none_of,
    present,
    with_ids,
)
from moodwire.connectors.stores.search.store import SearchKeyValues, SearchStore, value_in
from moodwire.connectors.stores.search.templates import MAPPINGS, pattern
from moodwire.errors import MoodwireError, check_format
from moodwire.records import DERIVED, DeleteAccount, Result, Shift
from moodwire.settings import Settings

log = logging.getLogger(__name__)

FORMAT = 3


def open_indices(settings: Settings, may_lag: bool = False) -> Documents:
    documents = Documents(Server(settings, may_lag), settings.prefix)
    if any(_format(documents, kind) < FORMAT for kind in MAPPINGS):
        raise MoodwireError(
            f"{documents.server.address} lacks this release's index templates for "
            f"{settings.prefix}; run `moodwire setup` first"
        )
    return documents


def set_up(settings: Settings) -> None:
    """Create or upgrade the indices.

    The tweets' template is written last and marks the end, so a run that was cut short is redone.
    """
    documents = Documents(Server(settings), settings.prefix)
    formats = {kind: _format(documents, kind) for kind in MAPPINGS}
    for kind in MAPPINGS.keys() - {"tweets"}:
        _create(documents, kind)
    if 0 < formats["tweets"] < FORMAT:
        log.info("upgrading the indices to format %d", FORMAT)
        for kind in MAPPINGS:
            path = f"/{pattern(documents.prefix, kind)}/_mapping"
            documents.server.call("PUT", path, _mappings(kind))
        if formats["tweets"] == 1:
            _tell_accounts_from_posts(documents)
            _complete_results(documents)
        else:
            _write_keys(documents)
        _fill_in(documents, "deletions", "kind", "post")
        _fill_in(documents, "strangers", "kind", "post")
        _fill_in(documents, "parents", "text", "")
        _fill_shared(documents)
        _name_routes(documents)
    _create(documents, "tweets")


def _format(documents: Documents, kind: str) -> int:
    reply = documents.server.call("GET", f"/_index_template/{documents.prefix}-{kind}")
    version: int = reply["index_templates"][0]["index_template"].get("version", 0) if reply else 0
    check_format("the index template", version, FORMAT)
    return version


def _mappings(kind: str) -> Json:
    return {"dynamic": "strict", "_meta": {"format": FORMAT}, **MAPPINGS[kind]}


def _create(documents: Documents, kind: str) -> None:
    """Write a template and make a first index, since Kibana shows errors until there is one."""
    server, prefix = documents.server, documents.prefix
    template = {
        "index_patterns": [pattern(prefix, kind)],
        "version": FORMAT,
        # Two templates of one priority may not overlap, as those of nested prefixes might.
        "priority": 200 + len(prefix),
        # No settings: Elastic Cloud Serverless refuses those for shards and replicas.
        "template": {"mappings": _mappings(kind)},
    }
    server.call("PUT", f"/_index_template/{prefix}-{kind}", template)
    index = pattern(prefix, kind).replace("2*", "2005.12")
    if not server.call("GET", f"/{index}/_mapping"):  # Serverless may show none of its settings.
        server.call("PUT", f"/{index}")


def _fill_in(documents: Documents, kind: str, field: str, value: str) -> None:
    """Add a field that release 0.1 did not store, and that release 0.2 left missing."""
    server, index = documents.server, pattern(documents.prefix, kind)
    for hits in server.pages(index, none_of(present(field)), ["id"]):
        places = [{"_index": index, "_id": h["_id"]} for h in hits if field not in h["_source"]]
        server.bulk([({"update": at}, {"doc": {field: value}}) for at in places], refresh=True)


def _fill_shared(documents: Documents) -> None:
    server, hours = documents.server, pattern(documents.prefix, "hours")
    pages = server.pages(hours, all_of(), ["key", "hour"])
    found = ((hit["_source"], value_in(hit)) for hits in pages for hit in hits)
    values, moved = shared_values((row["key"], row["hour"], value) for row, value in found)
    shared = SearchKeyValues(documents)
    for key in values.keys() - shared.get(list(values)):  # an earlier, cut-off run saw more rows
        shared.put(key, values[key])
    server.delete(hours, with_ids(f"{hour} {key}" for key, hour in moved))


def _write_keys(documents: Documents) -> None:
    """Write each result again, since it lacks the keys for its account and for the inbox."""
    for hits in documents.server.pages(documents.tweets, all_of(), ["id"]):
        documents.update(documents.results_of(hits), lambda _: None)


def _name_routes(documents: Documents) -> None:
    for hits in documents.server.pages(documents.shifts, equal("live", True), ["id"]):
        for shift in filter(name_routes, (msgspec.convert(hit["_source"], Shift) for hit in hits)):
            SearchStore(documents).save_shift(shift)


def _tell_accounts_from_posts(documents: Documents) -> None:
    """An old deletion reached both a post and an account. Only Bluesky's ids say which it is."""
    query = none_of(present("kind"), {"prefix": {"id": "at://"}})
    for kind in ("deletions", "strangers"):
        for hits in documents.server.pages(pattern(documents.prefix, kind), query, ["id"]):
            accounts = [msgspec.convert(hit["_source"], DeleteAccount) for hit in hits]
            SearchStore(documents).remember(accounts, matched=kind == "deletions")


def _complete_results(documents: Documents) -> None:
    """Give each its mentions and keys, and today's derived id as its alias."""
    ids = DerivedIds()
    for hits in documents.server.pages(documents.tweets, all_of(), ["created_at", "id"]):
        results = documents.results_of(hits)
        documents.update(results, _complete)
        documents.server.bulk(
            [
                ({"update": documents.place_of(result)}, {"doc": {"alias": ids.by_content(result)}})
                for result in results
                if result.id.startswith(DERIVED)
            ]
        )


def _complete(result: Result) -> None:
    result.language = language_in(result)
    add_mentions(result, functools.partial(_names_in, result.brands))


def _names_in(brands: Collection[str], text: str) -> list[str]:
    """The cluster did not store its queries, so a brand's name stands in for its query."""
    return [brand for brand in brands if brand.casefold() in text.casefold()]
