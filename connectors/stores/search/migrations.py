"""Creates the indices, and brings those of an earlier release up to date."""

import functools
import logging
from collections.abc import Collection

import msgspec

from moodwire.connectors.columns.ids import PREFIX, DerivedIds
from moodwire.connectors.stores.migrations import add_mentions, language_in
from moodwire.connectors.stores.search.documents import Documents
from moodwire.connectors.stores.search.server import Server, all_of, none_of, present
from moodwire.connectors.stores.search.store import RememberedDeletions
from moodwire.connectors.stores.search.templates import FORMAT, MAPPINGS, pattern, template
from moodwire.errors import MoodwireError, check_format
from moodwire.records import DeleteAccount, Result
from moodwire.settings import Settings

log = logging.getLogger(__name__)


def open_indices(settings: Settings) -> Documents:
    documents = Documents(Server(settings), settings.prefix)
    if any(_format(documents, kind) < FORMAT for kind in MAPPINGS):
        raise MoodwireError(
            f"{documents.server.address} lacks this release's index templates for "
            f"{settings.prefix}; run `moodwire setup` first"
        )
    return documents


def set_up(settings: Settings) -> None:
    """The tweets' template goes last and marks the end, so a run that was cut short is redone."""
    documents = Documents(Server(settings), settings.prefix)
    formats = {kind: _format(documents, kind) for kind in MAPPINGS}
    for kind in MAPPINGS.keys() - {"tweets"}:
        _put_template(documents, kind)
    if 0 < formats["tweets"] < FORMAT:
        log.info("upgrading the indices to format %d", FORMAT)
        _put_mappings(documents)
    if formats["tweets"] == 1:
        _tell_accounts_from_posts(documents)
        _complete_results(documents)
    _put_template(documents, "tweets")


def _format(documents: Documents, kind: str) -> int:
    reply = documents.server.call("GET", f"/_index_template/{documents.prefix}-{kind}")
    version: int = reply["index_templates"][0]["index_template"].get("version", 0) if reply else 0
    check_format("the index template", version, FORMAT)
    return version


def _put_template(documents: Documents, kind: str) -> None:
    server, prefix = documents.server, documents.prefix
    server.call("PUT", f"/_index_template/{prefix}-{kind}", template(prefix, kind))
    # Kibana shows errors for fields that no index has yet.
    index = pattern(prefix, kind).replace("2*", "2005.12")
    if not server.call("GET", f"/{index}/_settings"):
        server.call("PUT", f"/{index}")


def _put_mappings(documents: Documents) -> None:
    for kind in MAPPINGS:
        mappings = template(documents.prefix, kind)["template"]["mappings"]
        documents.server.call("PUT", f"/{pattern(documents.prefix, kind)}/_mapping", mappings)


def _tell_accounts_from_posts(documents: Documents) -> None:
    """A deletion reached both a post and an account. Only Bluesky's ids say which they name."""
    remembered = RememberedDeletions(documents.server, documents.prefix)
    query = none_of(present("kind"), {"prefix": {"id": "at://"}})
    for kind in ("deletions", "strangers"):
        for hits in documents.server.pages(pattern(documents.prefix, kind), query, ["id"]):
            accounts = [msgspec.convert(hit["_source"], DeleteAccount) for hit in hits]
            remembered.add(accounts, matched=kind == "deletions")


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
                if result.id.startswith(PREFIX)
            ]
        )


def _complete(result: Result) -> None:
    result.language = language_in(result)
    add_mentions(result, functools.partial(_names_in, result.brands))


def _names_in(brands: Collection[str], text: str) -> list[str]:
    """The cluster did not store its queries, so a brand's name stands in for its query."""
    return [brand for brand in brands if brand.casefold() in text.casefold()]
