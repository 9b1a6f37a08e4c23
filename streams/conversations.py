"""Which conversation a reply is in, and which of its older tweets say what the reply is about."""

from collections import OrderedDict
from collections.abc import Callable

from msgspec import structs

from moodwire.records import Entry, Tweet, Window

_MOST_ANCHORS = 8
BrandsIn = Callable[[str], frozenset[str]]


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


class Anchors:
    """Keeps a conversation's opening, and tweets that name a brand, after they leave its window.

    A reply inherits from the opening, and from the nearest tweet that names a brand in its own
    line of replies. So one remark in a busy thread does not claim all that follows it.
    """

    def __init__(self, brands_in: BrandsIn) -> None:
        self._brands_in = brands_in

    def place(self, tweet: Tweet, key: str, earlier: Window) -> tuple[bool, str | None]:
        """The `opens` and `about` of a tweet's entry."""
        if not tweet.reply_to_id:
            return tweet.id == key or not earlier, None
        for parent in earlier:
            if parent.id == tweet.reply_to_id:
                return False, parent.id if self._brands_in(parent.text) else parent.about
        return False, None

    def kept(self, anchors: Window, leaving: Window, staying: Window) -> Window:
        """Those that replies are about come first, and then the first to name each brand."""
        answered = {entry.about for entry in staying}
        named: set[str] = set()
        needed, spare = [], []
        for entry in {entry.id: entry for entry in (*anchors, *leaving)}.values():
            brands = self._brands_in(entry.text)
            if entry.opens or entry.id in answered:
                needed.append(entry)
            elif not brands <= named or (entry.anchor and brands):
                spare.append(entry)
            named |= brands
        chosen = [*needed, *spare][:_MOST_ANCHORS]
        return tuple(e if e.anchor else structs.replace(e, anchor=True) for e in chosen)

    @staticmethod
    def of(entry: Entry, anchors: Window) -> Window:
        return tuple(a for a in anchors if a.id != entry.id and (a.opens or a.id == entry.about))
