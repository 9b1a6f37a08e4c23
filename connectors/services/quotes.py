"""How a service's format says what a post quotes, and what its link card shows."""

import re
from collections.abc import Sequence
from typing import Any

from moodwire.connectors.columns.fields import Fields

_ADDRESS_KEYS = ("url", "uri", "expanded_url", "unwound_url")
_POSTS_PAGE = re.compile(r"/(?:status|statuses|@[^/]+)/\d{6,}(?![\w-])|/profile/[^/]+/post/")


def nested(holder: object, *path: str) -> dict[str, Any]:
    """The object at this path, or an empty one. A broken quote or card must not cost its post."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def card_text(card: object) -> str | None:
    """A link card's title and description, under those keys.

    The card of a link to another post is left out. It repeats that post's words, and no deletion
    would reach them there.

    >>> card_text({"title": "Acme recalls kettles", "description": None, "url": "https://a.b"})
    'Acme recalls kettles'
    """
    card = nested(card)
    if any(_POSTS_PAGE.search(str(card[key])[:300]) for key in _ADDRESS_KEYS if key in card):
        return None
    parts = map(card.get, ("title", "description"))
    return "\n".join(part for part in parts if isinstance(part, str) and part) or None


def quoting(fields: Fields, quoted: Sequence[Fields]) -> list[Fields]:
    """A post after the one that it quotes, which is the last of `quoted`, if the service sent it.

    The quoted post is stored as context, under its own id, so that its deletion reaches it. The
    quote carries a copy of its words only as far as the step that matches the brands.
    """
    if not (quoted and (other := quoted[-1])["text"].strip()):
        return [fields]
    words = "\n".join(filter(None, [other["text"], other.get("link_card")]))
    copy = {"quote_of": other["id"], "quoted": [words, other.get("author"), other.get("author_id")]}
    return [other | {"action": "context"}, fields | copy]
