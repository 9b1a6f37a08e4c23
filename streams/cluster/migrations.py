"""Reads the batches that release 0.1 left in the topics, where one record served every event."""

from typing import Literal

from msgspec import Struct

from moodwire.records import (
    DeleteAccount,
    DeletePost,
    Deletion,
    Erasure,
    InContext,
    Parent,
    Post,
    Tweet,
    Window,
)


class _Event(Tweet):
    action: Literal["label", "context", "delete"] = "label"


class Item(Struct, array_like=True):
    event: _Event
    author: Window = ()
    hashtag: Window = ()
    conversation: Window = ()
    received_s: float = 0.0

    def in_context(self) -> InContext:
        event = self.event
        tweet: Post | Parent | Erasure = (Parent if event.action == "context" else Post).of(event)
        if event.action == "delete":
            tweet = Erasure.of_version(event)
        return InContext(tweet, self.author, self.hashtag, self.conversation, self.received_s)

    def deletions(self) -> list[Deletion]:
        """It reached both a post and an account."""
        return [kind(self.event.id, self.event.created_at) for kind in (DeletePost, DeleteAccount)]
