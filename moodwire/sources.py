"""The registry of sources. The rest of the code asks it, and knows no network by name.

A service is a package in connectors/services, and one entry of `SOURCES`. Code outside moodwire
adds its own with `register`, before a command starts. The packages load their clients only when
they are opened, so this module is quick to import.
"""

import itertools
from collections.abc import Sequence
from datetime import datetime

from moodwire.connectors.services import bluesky, demo, feeds, mastodon, x
from moodwire.ports import Service
from moodwire.records import Tweet
from moodwire.text.links import is_safe_link

SOURCES: dict[str, Service] = {}
_BY_STORED_NAME: dict[str | None, Service] = {}


def register(*services: Service) -> None:
    for service in services:
        SOURCES[service.name] = _BY_STORED_NAME[service.stored_as or service.name] = service
        _BY_STORED_NAME.update(dict.fromkeys(service.fetched_as, service))


register(bluesky.SERVICE, mastodon.SERVICE, x.SERVICE, feeds.SERVICE, demo.SERVICE)


def service_named(name: str) -> Service | None:
    """The service that a command's argument names, or None if the argument is a path."""
    for service in SOURCES.values():
        if name.lower().startswith(service.schemes) if service.schemes else name == service.name:
            return service
    return None


def shown_names(names: Sequence[str]) -> dict[str, str]:
    """The name under which each live source among a command's arguments is shown and stored.

    >>> [*shown_names(["https://a.org/rss?key=s3cret", "a.csv", "x", "https://a.org/atom"]).values()]
    ['a.org', 'x', 'a.org (2)']
    """
    shown: dict[str, str] = {}
    for name in names:
        if (service := service_named(name)) and service.schemes:
            wanted = service.name_of(name) if service.name_of else service.name
            taken = {*names, *shown.values(), *_BY_STORED_NAME} - {service.name}
            choices = (f"{wanted} ({n})" if n > 1 else wanted for n in itertools.count(1))
            shown[name] = next(choice for choice in choices if choice not in taken)
        elif service:
            shown[name] = service.name
    return shown


def is_from_firehose(id: str) -> bool:
    """Whether a deletion with this id may be one of a whole network's."""
    return any(id.startswith(service.firehose_ids) for service in SOURCES.values())


def is_selective(source: str | None) -> bool:
    """Whether a post with this `source` came from a feed of only what the brands asked for."""
    return source in _BY_STORED_NAME and _BY_STORED_NAME[source].is_selective


def is_invented(source: str | None) -> bool:
    """Whether a post with this `source` was generated, so that nobody is to be alerted to it."""
    return source in _BY_STORED_NAME and bool(_BY_STORED_NAME[source].invented_brands)


def is_searched(source: str | None) -> bool:
    """Whether a post with this `source` was fetched by a search, which brings no reposts."""
    return source in _BY_STORED_NAME and source in _BY_STORED_NAME[source].fetched_as


def is_history(source: str | None) -> bool:
    """Whether a post with this `source` was fetched for `since`, so that it is news to nobody."""
    return source in _BY_STORED_NAME and _BY_STORED_NAME[source].history_as == source


def service_of(tweet: Tweet) -> str:
    """The name of the live service that brought a post, or nothing if a file did."""
    if service := _BY_STORED_NAME.get(tweet.origin):
        return service.name
    named = (s.name for s in SOURCES.values() if s.id_prefix and tweet.id.startswith(s.id_prefix))
    return "" if tweet.source_file else next(named, "")


def health_name(source: str | None) -> str:
    """The source whose health a post counts for. A search counts for its service."""
    return _BY_STORED_NAME[source].name if source in _BY_STORED_NAME else source or ""


def link_of(tweet: Tweet) -> str | None:
    """The link that the post came with if it is safe to show, or else one made from its id."""
    if tweet.url and is_safe_link(tweet.url):
        return tweet.url
    reposted = tweet.repost_of and link_to(tweet.repost_of, tweet.created_at)
    return link_to(tweet.id, tweet.created_at) or reposted or None


def link_to(id: str, posted_at: datetime | None) -> str | None:
    """A post's address on its own network, if some service recognises the id.

    >>> link_to("at://did:plc:abc/app.bsky.feed.post/3k4", None)
    'https://bsky.app/profile/did:plc:abc/post/3k4'
    """
    for service in SOURCES.values():
        if link := service.link_to(id, posted_at):
            return link
    return None


def linked_id(value: object) -> str | None:
    """The id of the post that a cell links to, if some service recognises the address.

    >>> linked_id("https://twitter.com/ann/status/17?s=20"), linked_id(17)
    ('17', None)
    """
    if value is not None and "://" in (address := str(value)):
        for service in SOURCES.values():
            if id := service.id_in(address):
                return id
    return None
