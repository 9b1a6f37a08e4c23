"""Which conversation each reply is in, shared through a topic, so that no restart forgets it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from moodwire.records import Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.pipeline.conversations import Conversations


class SharedConversations:
    """`read` gives the records of the replies topic that are new since its last call."""

    def __init__(self, max_replies: int, read: Callable[[], Iterable[list[Any]]]) -> None:
        self._conversations, self._read = Conversations(max_replies), read

    def join(self, tweets: Sequence[Tweet]) -> None:
        """Put each reply in its parent's conversation. It asks Kafka only if one lacks its own."""
        if any(tweet.reply_to_id and not tweet.conversation_id for tweet in tweets):
            for records in self._read():
                self._learn(records)
        for tweet in tweets:
            self._conversations.join(tweet)

    def _learn(self, records: list[Any]) -> None:
        for record in records:
            for reply in wire.decode_replies(record.value or b""):
                if isinstance(reply, tuple):
                    self._conversations.join(Tweet(reply[0], "", conversation_id=reply[1]))


def replies_in(tweets: Sequence[Tweet], topic: str) -> list[wire.Outgoing]:
    replies = (t for t in tweets if t.conversation_id and t.conversation_id != t.id)
    return wire.route([(0, None, (t.id, t.conversation_id)) for t in replies], topic, 1)
