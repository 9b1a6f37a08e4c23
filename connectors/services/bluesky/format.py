"""Bluesky's records: Jetstream's events in both versions, and the API's posts and feeds."""

from collections.abc import Mapping
from typing import Any

from cachetools import FIFOCache

from moodwire.connectors.columns.fields import Fields
from moodwire.connectors.services.bluesky import post_link
from moodwire.connectors.services.quotes import card_text, nested, quoting
from moodwire.text.links import without_links

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"
_REMEMBERED_POSTS = _REMEMBERED_HANDLES = 50_000
# An account in one of these states is gone. Others, such as throttled, pass by themselves.
_WITHDRAWN = (None, "deactivated", "deleted", "suspended", "takendown")
_Remembered = tuple[str, Any, Fields]  # a post's text and time, and what `_shared` gave
_FORGOTTEN: _Remembered = ("", None, {})


def is_event(record: Mapping[str, Any]) -> bool:
    kind = record.get("$type")
    is_v2 = kind in ("message", "error") or str(kind).startswith("network.bsky.jetstream.")
    return "time_us" in record or is_v2


def is_view(post: Mapping[str, Any]) -> bool:
    """Whether it is a post as Bluesky's API gives it, or as its author's repository lists it."""
    record = post.get("record") or post.get("value")
    return f"/{POSTS}/" in str(post.get("uri")) and isinstance(record, dict) and "text" in record


def view(post: Mapping[str, Any]) -> list[Fields]:
    """The fields of such a post, after those of the post that it quotes."""
    quoted = _embedded(post, "record")
    shown = _view_fields(quoted) if is_view(quoted) else []
    return [fields for own in _view_fields(post) for fields in quoting(own, shown)]


def _embedded(holder: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    """The `record` or the `external` link that a post or its view embeds, or else nothing.

    A quote that also has media holds each of the two a level further down.
    """
    if nested(holder, "embed", "media"):
        return nested(holder, "embed", "record" if kind == "record" else "media", kind)
    return nested(holder, "embed", kind)


def _shared(record: Mapping[str, Any]) -> Fields:
    """The fields for what a post quotes and links to. It may also embed a list or a feed."""
    uri, card = str(_embedded(record, "record").get("uri")), _embedded(record, "external")
    return {"quote_of": uri if f"/{POSTS}/" in uri else None, "link_card": card_text(card)}


def _did(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]


def _view_fields(post: Mapping[str, Any]) -> list[Fields]:
    """Python's client spells the keys with underscores."""
    record, author = post.get("record") or post["value"], post.get("author") or {}
    if not (text := text_with_links(record)).strip():
        return []
    did, _, key = post["uri"].removeprefix("at://").split("/")
    reply, handle = record.get("reply") or {}, author.get("handle")
    return [
        {
            "id": post["uri"],
            "text": text,
            "author": None if handle == "handle.invalid" else handle,
            "author_id": did,
            "created_at": record.get("createdAt") or record.get("created_at"),
            "reply_to_id": reply.get("parent", {}).get("uri"),
            "conversation_id": reply.get("root", {}).get("uri"),
            "url": post_link(did, key),
            "followers": author.get("followersCount", author.get("followers_count")),
            "likes": post.get("likeCount", post.get("like_count")),
            "reposts": post.get("repostCount", post.get("repost_count")),
            "replies": post.get("replyCount", post.get("reply_count")),
            **_shared(record),
        }
    ]


def feed_item(item: Mapping[str, Any]) -> list[Fields]:
    """The posts of a feed's item or of a thread.

    A feed shows a reply's parent only as its context. A thread was asked for whole, so all of its
    posts are labelled.
    """
    shown = (item.get("reply") or {}).get("parent") or {}
    context = [fields | {"action": "context"} for fields in view(shown)] if is_view(shown) else []
    thread = (part for part in [item.get("parent"), *(item.get("replies") or ())] if part)
    around = [fields for part in thread if "post" in part for fields in feed_item(part)]
    return [*context, *view(item["post"]), *around]


class Jetstream:
    """Reads Jetstream's events.

    A repost comes without a text, and a quote without the words that it quotes. So we remember
    recent posts, and keep a repost only if its original came by before.
    """

    def __init__(self) -> None:
        self._posts: FIFOCache[str, _Remembered] = FIFOCache(_REMEMBERED_POSTS)
        # Handles by DID. A post lacks its author's handle, but a new handle is announced.
        self._announced: FIFOCache[str, str] = FIFOCache(_REMEMBERED_HANDLES)
        self.looked_up: dict[str, str] = {}

    def forget(self, id: str) -> None:
        self._posts.pop(id, None)

    def read(self, event: Mapping[str, Any]) -> list[Fields]:
        event = event.get("payload", event)
        seen_at = event.get("time_us") or event.get("time")
        account = event.get("account", event)
        if account.get("active") is False and account.get("status") in _WITHDRAWN:
            return [{"action": "delete_account", "id": event["did"], "created_at": seen_at}]
        handle = event.get("identity", event).get("handle")
        if isinstance(handle, str) and handle != "handle.invalid":
            self._announced[event["did"]] = handle
        commit = event.get("commit", event)
        if commit.get("collection") not in (POSTS, REPOSTS):
            return []
        id = f"at://{event['did']}/{commit['collection']}/{commit['rkey']}"
        if commit["operation"] == "delete":
            self.forget(id)
            return [{"action": "delete", "id": id, "created_at": seen_at}]

        record = commit["record"]
        original = record["subject"]["uri"] if commit["collection"] == REPOSTS else None
        created_at = record.get("createdAt") or seen_at
        if original:
            text, original_at, shared = self._posts.get(original, _FORGOTTEN)
        else:
            text, original_at = text_with_links(record), None
            shared = _shared(record) if "embed" in record else {}
        if not text.strip():
            return []
        if not original:
            self._posts[id] = text, created_at, shared
        reply, edited = record.get("reply") or {}, commit["operation"] == "update"
        # No `lang`: the poster's app sets it, often to the phone's language.
        return [
            {
                "id": id,
                "text": text,
                "author": self._handle(event["did"]),
                "author_id": event["did"],
                "created_at": created_at,
                "reply_to_id": reply.get("parent", {}).get("uri"),
                "conversation_id": reply.get("root", {}).get("uri"),
                "repost_of": original,
                "original_author_id": original and _did(original),
                "original_at": original_at,
                "edits": int(edited),
                "edited_at": seen_at if edited else None,
                **shared,
                "quoted": (quote_of := shared.get("quote_of")) and self._quoted(quote_of),
            }
        ]

    def _handle(self, did: str) -> str | None:
        return self.looked_up.get(did) or self._announced.get(did)

    def _quoted(self, uri: str) -> list[str | None]:
        """The words and author of a quoted post. Its address gives the author in any case."""
        text, _, shared = self._posts.get(uri, _FORGOTTEN)
        return [f"{text}\n{shared.get('link_card') or ''}", self._handle(_did(uri)), _did(uri)]


def text_with_links(record: Mapping[str, Any]) -> str:
    """The post's text with each link in full, since apps drop the scheme and cut the rest short.

    Ordinary words that link somewhere stay as they are, and so does a name such as Acme.com.
    """
    text: str = record.get("text", "")
    try:
        links = sorted(
            (facet["index"]["byteStart"], facet["index"]["byteEnd"], feature["uri"])
            for facet in record.get("facets") or ()
            for feature in facet["features"]
            if feature.get("$type") == "app.bsky.richtext.facet#link"
        )
        if not links:
            return text
        written, parts, done = text.encode(), [], 0
        for start, end, uri in links:
            shown = written[start:end].decode().rstrip(".…")
            is_address = "/" in shown or without_links(shown) != shown or shown.count(".") > 1
            if start >= done and is_address and shown.lower() in uri.lower() and "://" in uri:
                gap = " " * bool(written[end : end + 1].strip())
                parts += [written[done:start].decode(), *uri.split()[:1], gap]
                done = end
        return "".join([*parts, written[done:].decode()])
    except (LookupError, TypeError, AttributeError, UnicodeError):
        return text  # any app may write facets, and bad ones must not cost the post
