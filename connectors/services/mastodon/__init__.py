"""Mastodon's statuses."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from moodwire.connectors.columns.fields import Fields
from moodwire.connectors.columns.repair import without_markup
from moodwire.connectors.services.quotes import card_text, nested, quoting

Json = Mapping[str, Any]


def is_status(record: Json) -> bool:
    is_marked = "spoiler_text" in record or "reblog" in record or "visibility" in record
    return is_marked and "content" in record and isinstance(record.get("account"), dict)


def status(post: Json) -> list[Fields]:
    """The fields of a public status, after those of the status that it quotes."""
    quote = nested(post.get("reblog") or post, "quote")
    quoted = nested(quote, "quoted_status") or quote  # Other servers than Mastodon do not wrap it.
    shown = _fields(quoted) if is_status(quoted) else []
    only_id = {"quote_of": _id(quote.get("quoted_status_id"))}
    return [fields for own in _fields(post) for fields in quoting(own | only_id, shown)]


def _fields(post: Json) -> list[Fields]:
    """The fields of a status, or none if it is not public.

    Its id is the one on the server that was asked, because replies name their parent by that.
    """
    if post.get("visibility") in ("direct", "private"):
        return []
    original, account = post.get("reblog"), post["account"]
    source = original or post
    text = "\n".join(filter(None, [source.get("spoiler_text"), without_markup(source["content"])]))
    if not text:
        return []
    name, home = account.get("acct") or account["username"], urlsplit(account.get("url") or "")
    return [
        {
            "id": _id(post["id"]),
            "text": text,
            "author": name if "@" in name or not home.hostname else f"{name}@{home.hostname}",
            "author_id": _id(account.get("id")),
            "created_at": post.get("created_at"),
            "reply_to_id": _id(post.get("in_reply_to_id")),
            "repost_of": _id(original and original["id"]),
            "original_author_id": _id(original and (original.get("account") or {}).get("id")),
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


def _id(number: object) -> str | None:
    """The id with a prefix, since X's ids are numbers of the same length."""
    return f"mastodon:{number}" if number else None
