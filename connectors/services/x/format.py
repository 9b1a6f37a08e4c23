"""X's records: API v2 with twarc2's forms, API v1.1, and the account archive."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from xml.sax.saxutils import unescape

from moodwire.connectors.columns.fields import Fields
from moodwire.connectors.services.quotes import card_text, nested, quoting

Json = Mapping[str, Any]
# Each post's fields are worked out by a call of their own, so a broken post does not lose its page.
Posts = Iterator[Callable[[], list[Fields]]]

V2_KEYS = {"referenced_tweets", "referenced_posts", "note_tweet", "note_post", "public_metrics"}
V2_KEYS |= {"edit_history_tweet_ids", "edit_history_post_ids", "__twarc"}
_V2_FIELDS = {"id", "text", "author_id", "created_at", "conversation_id", "lang", "entities", "geo"}
_V2_FIELDS |= {"in_reply_to_user_id", "possibly_sensitive", "reply_settings", "source", "withheld"}
_V2_FIELDS |= {"attachments", "context_annotations", *V2_KEYS}
_WITHDRAWALS = ("user_delete", "user_protect", "user_suspend")


def is_v2_reply(record: Json) -> bool:
    """Whether it is a reply of API v2. Many other programs also put results under "data"."""
    data = record.get("data")
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, dict):
        return False
    if "includes" in record or "matching_rules" in record:
        return True
    if len(first) == 1 and isinstance(details := next(iter(first.values())), dict):
        return "event_at" in details or not first.keys().isdisjoint(("delete", *_WITHDRAWALS))
    return "id" in first and first.keys() <= _V2_FIELDS and "schema" not in record


def has_text(post: Json) -> bool:
    return "full_text" in post or "text" in post


def is_archived(post: Json) -> bool:
    is_v1 = "id_str" in post or ("id" in post and "full_text" in post)
    return is_v1 and has_text(post)


def v2_reply(reply: Json) -> Posts:
    """The posts of a stream's line or of a page. Those only in `includes` matched no rule."""
    includes = reply.get("includes", {})
    users = {user["id"]: user for user in includes.get("users", ())}
    others = {post["id"]: post for post in includes.get("tweets") or includes.get("posts", ())}
    for post in reply["data"] if isinstance(reply["data"], list) else [reply["data"]]:
        yield functools.partial(v2_post, post, users, others)


def v2_post(post: Json, users: Json, others: Json) -> list[Fields]:
    """A post, after its parent and the post that it quotes, if X sent those.

    twarc2 nests users and other posts in it.
    """
    if "id" not in post:
        return _v2_compliance(post)
    quoted = _referenced(_v2_source(post, others), "quoted", others)
    shown = [_v2_fields(quoted, users, others)] if "text" in quoted else []
    found = quoting(_v2_fields(post, users, others), shown)
    parent = _referenced(post, "replied_to", others)
    if "text" not in parent:
        return found
    thread = {"action": "context", "conversation_id": post.get("conversation_id")}
    return [_v2_fields(parent, users, others) | thread, *found]


def _v2_source(post: Json, others: Json) -> Json:
    """The post that has the words. A repost's own text is cut short."""
    original = _referenced(post, "retweeted", others)
    return original if "text" in original else post


def _v2_fields(post: Json, users: Json, others: Json) -> Fields:
    original, source = _referenced(post, "retweeted", others), _v2_source(post, others)
    note = source.get("note_tweet") or source.get("note_post") or source
    author = post.get("author") or users.get(post.get("author_id", ""), {})
    counts = post.get("public_metrics") or {}
    return {
        "id": post["id"],
        "text": unescape(note["text"]),
        "author": author.get("username"),
        "author_id": post.get("author_id") or author.get("id"),
        "created_at": post.get("created_at"),
        "reply_to_id": _referenced(post, "replied_to", {}).get("id"),
        "conversation_id": post.get("conversation_id"),
        "lang": post.get("lang"),
        "repost_of": original.get("id"),
        "original_author_id": original.get("author_id") or (original.get("author") or {}).get("id"),
        "original_at": original.get("created_at"),
        "quote_of": _referenced(source, "quoted", {}).get("id"),
        "link_card": _card(source),
        "edit_history": post.get("edit_history_tweet_ids") or post.get("edit_history_post_ids"),
        "url": post.get("url"),
        "followers": (author.get("public_metrics") or {}).get("followers_count"),
        "likes": counts.get("like_count"),
        "reposts": None if original else counts.get("retweet_count", counts.get("repost_count")),
        "replies": counts.get("reply_count"),
    }


def _referenced(post: Json, kind: str, others: Json) -> Json:
    for reference in post.get("referenced_tweets") or post.get("referenced_posts") or ():
        if reference["type"] == kind:
            return {**reference, **others.get(reference["id"], {})}
    return {}


def _card(post: Json) -> str | None:
    """The card of the last link that has one, as X shows it. Version 1.1 puts it in "unwound"."""
    links = _objects(nested(post, "entities").get("urls"))
    cards = (card_text(link.get("unwound") or link) for link in reversed(links))
    return next(filter(None, cards), None)


def _objects(listed: object) -> list[Json]:
    return list(map(nested, listed)) if isinstance(listed, list) else []


def _v2_compliance(event: Json) -> list[Fields]:
    """The deletion that a notice asks for. An edit's notice is ignored, as the post comes again."""
    ((kind, details),) = event.items()
    if kind != "delete" and kind not in _WITHDRAWALS:
        return []
    action, subject = ("delete", "tweet") if kind == "delete" else ("delete_account", "user")
    return [{"action": action, "id": details[subject]["id"], "created_at": details.get("event_at")}]


def v1_post(post: Json) -> list[Fields]:
    """A post of API v1.1, after the one that it quotes. The archive's are alike, with no user."""
    quoted = nested(post.get("retweeted_status") or post, "quoted_status")
    return quoting(_v1_fields(post), [_v1_fields(quoted)] if is_archived(quoted) else [])


def _v1_fields(post: Json) -> Fields:
    original = post.get("retweeted_status")
    source = original or post
    whole = source.get("extended_tweet") or source
    user = post.get("user") or {}
    edits = post.get("edit_history") or (post.get("edit_info") or {}).get("edit") or {}
    return {
        "id": post.get("id_str") or post["id"],
        "text": unescape(whole.get("full_text") or source["text"]),
        "author": user.get("screen_name"),
        "author_id": _v1_author_id(post),
        "created_at": post.get("created_at"),
        "reply_to_id": post.get("in_reply_to_status_id_str") or post.get("in_reply_to_status_id"),
        "lang": post.get("lang"),
        "repost_of": original and (original.get("id_str") or original["id"]),
        "original_author_id": original and _v1_author_id(original),
        "original_at": original and original.get("created_at"),
        "quote_of": source.get("quoted_status_id_str"),
        "link_card": _card(whole),
        "edit_history": edits.get("edit_tweet_ids")
        or edits.get("editControlInitial", {}).get("editTweetIds"),
        "conversation_id": post.get("conversation_id_str"),
        "url": post.get("url"),
        "followers": user.get("followers_count"),
        "likes": post.get("favorite_count"),
        "reposts": None if original else post.get("retweet_count"),  # it has the original's
        "replies": post.get("reply_count"),
    }


def _v1_author_id(post: Json) -> Any:
    return (post.get("user") or {}).get("id_str") or post.get("user_id_str")


def is_web_post(record: Json) -> bool:
    return isinstance(record.get("legacy"), dict) and "full_text" in record["legacy"]


def web_post(result: Json) -> list[Fields]:
    """A post as X's own pages get it: v1.1 under "legacy", with its user and long text beside."""
    return v1_post(_as_v1(result))


def _inner_post(holder: Json, key: str) -> dict[str, Any] | None:
    """The post that another reposts or quotes. One with limited visibility is wrapped again."""
    result = nested(holder, key, "result", "tweet") or nested(holder, key, "result")
    return _as_v1(result) if is_web_post(result) else None


def _as_v1(result: Json) -> dict[str, Any]:
    core = result.get("core", {})
    user = (core.get("user_results") or core.get("user_result") or {}).get("result", {})
    note = result.get("note_tweet", {}).get("note_tweet_results", {}).get("result", {})
    edits = result.get("edit_control", {})
    card = _objects(nested(result, "card", "legacy").get("binding_values"))
    shown = {str(part.get("key")): nested(part, "value").get("string_value") for part in card}
    return {
        "id_str": result.get("rest_id"),
        **result["legacy"],
        "full_text": note.get("text") or result["legacy"]["full_text"],
        "user": {"id_str": user.get("rest_id"), **user.get("legacy", {}), **user.get("core", {})},
        "edit_history": edits.get("edit_control_initial", edits),
        "retweeted_status": _inner_post(result["legacy"], "retweeted_status_result"),
        "quoted_status": _inner_post(result, "quoted_status_result"),
        "entities": {"urls": [shown]},
    }
