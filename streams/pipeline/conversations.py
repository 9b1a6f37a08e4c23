"""Which conversation a reply is in, and which of its older tweets say what the reply is about."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from moodwire.records import Entry, InContext, Tweet, Window
from moodwire.text.wording import excerpt

_MOST_ANCHORS = 8


class Named(NamedTuple):
    """What one tweet says about the subject of its conversation."""

    brands: frozenset[str] = frozenset()  # that its text matches
    companies: frozenset[str] = frozenset()  # that wrote it, or that it is addressed to


NOTHING = Named()
BrandsIn = Callable[[Entry], Named]


class Conversations:
    """Remembers the conversation of the last `max_replies` replies."""

    def __init__(self, max_replies: int) -> None:
        self._max_replies = max_replies
        self._by_reply: OrderedDict[str, str] = OrderedDict()

    def join(self, tweet: Tweet) -> None:
        """Put a reply in its parent's conversation. An unknown parent counts as the first tweet."""
        if tweet.reply_to_id and not tweet.conversation_id:
            parents = self._by_reply.get(tweet.reply_to_id, tweet.reply_to_id)
            tweet.conversation_id = self._by_reply.get(tweet.id, parents)  # if it comes again
        if tweet.conversation_id and tweet.conversation_id != tweet.id:
            self._by_reply[tweet.id] = tweet.conversation_id
            if len(self._by_reply) > self._max_replies:
                self._by_reply.popitem(last=False)


class Anchors:
    """Keeps a conversation's opening, and tweets that name a brand, after they leave its window."""

    def __init__(self, brands_in: BrandsIn) -> None:
        self._brands_in = brands_in

    def entry(self, tweet: Tweet, key: str, earlier: Window) -> Entry:
        opens = not tweet.reply_to_id and (tweet.id == key or not earlier)
        about = None if opens else _about(tweet, earlier, self._brands_in)
        return Entry(
            tweet.id,
            excerpt(tweet.text),
            tweet.created_at,
            tweet.version,
            opens,
            about.id if about else None,
            author=tweet.author,
            author_id=tweet.author_id,
        )

    def kept(self, anchors: Window, leaving: Window, staying: Window) -> Window:
        """The anchors to keep: those that replies are about, then the first to name each brand."""
        answered = {entry.about for entry in staying}
        named: set[str] = set()
        needed, spare = [], []
        for entry in {entry.id: entry for entry in (*anchors, *leaving)}.values():
            brands = frozenset.union(*self._brands_in(entry))
            if entry.opens or entry.id in answered:
                needed.append(entry)
            elif not brands <= named or (entry.anchor and brands):
                spare.append(entry)
            named |= brands
        chosen = [*needed, *spare][:_MOST_ANCHORS]
        return tuple(e if e.anchor else structs.replace(e, anchor=True) for e in chosen)

    @staticmethod
    def of(tweet: Tweet, entry: Entry, anchors: Window) -> Window:
        """The anchors that `inherited` needs for this tweet."""
        line = entry.about, tweet.reply_to_id
        return tuple(a for a in anchors if a.id != entry.id and (a.opens or a.id in line))


def inherited(item: InContext, brands_in: BrandsIn) -> Named:
    """What a reply's conversation is about.

    A conversation with a company is about that company, whatever else comes up in it. Any other is
    about the brands of its opening, and those of the nearest tweet that the reply descends from.
    So one remark in a busy thread does not claim all that follows it. Replies by the person who
    opened it, or about that person's tweets, take the opening's brands alone.
    """
    tweet, earlier = item.tweet, (*item.anchors, *item.conversation)
    opening = next((e for e in earlier if e.opens or e.id == tweet.conversation_id), None)
    about = _about(tweet, earlier, brands_in)
    first, nearest = (brands_in(entry) if entry else NOTHING for entry in (opening, about))
    if nearest.companies or not (opening and any(first)):
        return nearest
    by_opener = opening.author and opening.author in (tweet.author, about and about.author)
    return first if first.companies or by_opener else Named(first.brands | nearest.brands)


def _about(tweet: Tweet, earlier: Window, brands_in: BrandsIn) -> Entry | None:
    """The reply's nearest ancestor that is by or to a company, or else that names a brand."""
    if not earlier:
        return None
    by_id = {entry.id: entry for entry in earlier}
    # Some exports give the conversation, and no parents.
    parent = by_id.get(tweet.reply_to_id) if tweet.reply_to_id else earlier[-1]
    if not parent:
        return None
    named, above = brands_in(parent), by_id.get(parent.about or "")
    if named.companies or (named.brands and not (above and brands_in(above).companies)):
        return parent
    return above
