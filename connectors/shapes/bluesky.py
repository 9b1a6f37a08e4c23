"""Bluesky's Jetstream events, in both versions."""

from collections.abc import Mapping
from typing import Any

from cachetools import FIFOCache

from moodwire.connectors.shapes.fields import Fields

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"
_REMEMBERED_POSTS = 50_000
# Other states, such as throttled and desynchronized, are a host's passing trouble.
_WITHDRAWN = (None, "deactivated", "deleted", "suspended", "takendown")


class Jetstream:
    """A repost comes without text, so it can be scored only if its original came by before."""

    def __init__(self) -> None:
        self._texts: FIFOCache[str, str] = FIFOCache(_REMEMBERED_POSTS)

    def forget(self, id: str) -> None:
        self._texts.pop(id, None)

    def read(self, event: Mapping[str, Any]) -> list[Fields]:
        event = event.get("payload", event)
        seen_at = event.get("time_us") or event.get("time")
        account = event.get("account", event)
        if account.get("active") is False and account.get("status") in _WITHDRAWN:
            return [{"action": "delete_account", "id": event["did"], "created_at": seen_at}]
        commit = event.get("commit", event)
        if commit.get("collection") not in (POSTS, REPOSTS):
            return []
        id = f"at://{event['did']}/{commit['collection']}/{commit['rkey']}"
        if commit["operation"] == "delete":
            self.forget(id)
            return [{"action": "delete", "id": id, "created_at": seen_at}]

        record = commit["record"]
        original = record["subject"]["uri"] if commit["collection"] == REPOSTS else None
        text = self._texts.get(original, "") if original else record.get("text", "")
        if not text.strip():
            return []
        if not original:
            self._texts[id] = text
        reply, edited = record.get("reply") or {}, commit["operation"] == "update"
        # No `lang`: the poster's app sets it, often to the phone's language.
        return [
            {
                "id": id,
                "text": text,
                "author_id": event["did"],
                "created_at": record.get("createdAt") or seen_at,
                "reply_to_id": reply.get("parent", {}).get("uri"),
                "conversation_id": reply.get("root", {}).get("uri"),
                "repost_of": original,
                "edits": int(edited),
                "edited_at": seen_at if edited else None,
            }
        ]
