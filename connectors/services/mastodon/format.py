"""Mastodon's statuses.

A status has a number on each server that it has reached, and one `uri` on all of them. Replies and
deletions give only the number.
"""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from moodwire.connectors.columns.fields import Fields
from moodwire.connectors.columns.ids import hex_digest
from moodwire.connectors.columns.repair import without_markup
from moodwire.connectors.services.mastodon import PREFIX
from moodwire.connectors.services.quotes import card_text, nested, quoting

Json = Mapping[str, Any]
# Gives our id for a status's number, and for its `uri` where that is known.
Naming = Callable[[object, object], str | None]


def file_id(number: object, uri: object = None) -> str | None:
    """A file does not say which server it came from, and its replies must find their parents."""
    return f"{PREFIX}{number}" if number else None


def global_id(uri: object) -> str | None:
    """The id that a status has through any server. A `uri` may be too long to be one itself."""
    return f"{PREFIX}uri:{hex_digest(str(uri), 12)}" if uri else None


def is_status(record: Json) -> bool:
    is_marked = "spoiler_text" in record or "reblog" in record or "visibility" in record
    return is_marked and "content" in record and isinstance(record.get("account"), dict)


def quoted_by(post: Json) -> Json:
    """The status that a status quotes, or that its original does if it is a boost."""
    quote = nested(post.get("reblog") or post, "quote")
    return nested(quote, "quoted_status") or quote  # Other servers than Mastodon do not wrap it.


def status(post: Json, name: Naming = file_id) -> list[Fields]:
    """The fields of a public status, after those of the status that it quotes."""
    quoted = quoted_by(post)
    shown = _fields(quoted, name) if is_status(quoted) else []
    only_id = {"quote_of": name(quoted.get("quoted_status_id"), None)}
    return [fields for own in _fields(post, name) for fields in quoting(own | only_id, shown)]


def _fields(post: Json, name: Naming) -> list[Fields]:
    """The fields of a status, or none if it is not public."""
    if post.get("visibility") in ("direct", "private"):
        return []
    original, account = post.get("reblog"), post["account"]
    source = original or post
    text = "\n".join(filter(None, [source.get("spoiler_text"), without_markup(source["content"])]))
    if not text:
        return []
    user, home = account.get("acct") or account["username"], urlsplit(account.get("url") or "")
    return [
        {
            "id": name(post["id"], post.get("uri")),
            "alias": global_id(post.get("uri")),
            "text": text,
            "author": user if "@" in user or not home.hostname else f"{user}@{home.hostname}",
            "author_id": file_id(account.get("id")),
            "created_at": post.get("created_at"),
            "reply_to_id": name(post.get("in_reply_to_id"), None),
            "repost_of": name(original["id"], original.get("uri")) if original else None,
            "original_author_id": file_id(original and (original.get("account") or {}).get("id")),
            "original_at": original and original.get("created_at"),
            "link_card": card_text(source.get("card")),
            "edits": int(bool(post.get("edited_at"))),
            "edited_at": post.get("edited_at"),
            "url": post.get("url") or post.get("uri"),
            "followers": account.get("followers_count"),
            "likes": post.get("favourites_count"),
            "reposts": post.get("reblogs_count"),
            "replies": post.get("replies_count"),
        }
    ]
