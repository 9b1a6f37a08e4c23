"""Finds the conversation of replies that name only their parent."""

from collections import OrderedDict

from moodwire.records import Tweet


class Conversations:
    """Remembers the conversation of the last `max_replies` replies."""

    def __init__(self, max_replies: int) -> None:
        self._max_replies = max_replies
        self._by_reply: OrderedDict[str, str] = OrderedDict()

    def join(self, tweet: Tweet) -> None:
        """Put a reply in its parent's conversation. An unknown parent counts as the first tweet."""
        if tweet.reply_to_id and not tweet.conversation_id:
            tweet.conversation_id = self._by_reply.get(tweet.reply_to_id, tweet.reply_to_id)
        if tweet.conversation_id and tweet.conversation_id != tweet.id:
            self._by_reply[tweet.id] = tweet.conversation_id
            if len(self._by_reply) > self._max_replies:
                self._by_reply.popitem(last=False)
