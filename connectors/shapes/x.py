"""X's records: API v2 with twarc2's forms, API v1.1, and the account archive."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from xml.sax.saxutils import unescape

from moodwire.connectors.shapes.fields import Fields

Json = Mapping[str, Any]
# The fields of one post, worked out on call, so that a broken post does not cost its page.
Posts = Iterator[Callable[[], list[Fields]]]

_WITHDRAWALS = ("user_delete", "user_protect", "user_suspend")


def v2_reply(reply: Json) -> Posts:
    """A line of a stream, or a page. What comes only in `includes` did not match."""
    includes = reply.get("includes", {})
    users = {user["id"]: user for user in includes.get("users", ())}
    others = {post["id"]: post for post in includes.get("tweets") or includes.get("posts", ())}
    for post in reply["data"] if isinstance(reply["data"], list) else [reply["data"]]:
        yield functools.partial(v2_post, post, users, others)


def v2_post(post: Json, users: Json, others: Json) -> list[Fields]:
    """In twarc2's flattened form, users and other posts are inside the post."""
    if "id" not in post:
        return _v2_compliance(post)
    fields = _v2_fields(post, users, others)
    parent = _referenced(post, "replied_to", others)
    if "text" not in parent:
        return [fields]
    thread = {"action": "context", "conversation_id": post.get("conversation_id")}
    return [_v2_fields(parent, users, others) | thread, fields]


def _v2_fields(post: Json, users: Json, others: Json) -> Fields:
    original = _referenced(post, "retweeted", others)
    source = original if "text" in original else post  # a repost's own text is cut short
    note = source.get("note_tweet") or source.get("note_post") or source
    author = post.get("author") or users.get(post.get("author_id", ""), {})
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
        "edit_history": post.get("edit_history_tweet_ids") or post.get("edit_history_post_ids"),
    }


def _referenced(post: Json, kind: str, others: Json) -> Json:
    for reference in post.get("referenced_tweets") or post.get("referenced_posts") or ():
        if reference["type"] == kind:
            return {**reference, **others.get(reference["id"], {})}
    return {}


def _v2_compliance(event: Json) -> list[Fields]:
    """An edit notice has no text; the new version comes as a post."""
    ((kind, details),) = event.items()
    if kind != "delete" and kind not in _WITHDRAWALS:
        return []
    action, subject = ("delete", "tweet") if kind == "delete" else ("delete_account", "user")
    return [{"action": action, "id": details[subject]["id"], "created_at": details.get("event_at")}]


def v1_post(post: Json) -> list[Fields]:
    """The archive's posts have this form too, but no user."""
    original = post.get("retweeted_status")
    source = original or post
    text = source.get("extended_tweet", source).get("full_text") or source["text"]
    user = post.get("user") or {}
    edits = post.get("edit_history") or post.get("edit_info", {}).get("edit", {})
    return [
        {
            "id": post.get("id_str") or post["id"],
            "text": unescape(text),
            "author": user.get("screen_name"),
            "author_id": user.get("id_str"),
            "created_at": post.get("created_at"),
            "reply_to_id": post.get("in_reply_to_status_id_str")
            or post.get("in_reply_to_status_id"),
            "lang": post.get("lang"),
            "repost_of": original and (original.get("id_str") or original["id"]),
            "edit_history": edits.get("edit_tweet_ids")
            or edits.get("editControlInitial", {}).get("editTweetIds"),
        }
    ]
