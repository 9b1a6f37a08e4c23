"""Where a post gets a brand that it does not name: its conversation, a quote or a link card.

A conversation's window keeps its last five tweets, and before them its anchors: the older tweets
that say what its replies are about.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from moodwire.records import Entry, InContext, Post, Tweet, Via, Window
from moodwire.text.wording import excerpt

_MOST_ANCHORS = 8


class Named(NamedTuple):
    """What one tweet says about the subject of its conversation."""

    brands: frozenset[str] = frozenset()  # that its text matches
    companies: frozenset[str] = frozenset()  # that wrote it, or that it is addressed to

    @property
    def subjects(self) -> frozenset[str]:
        """All that the tweet is about, which is what a quote of it is about too."""
        return self.brands | self.companies


NOTHING = Named()
BrandsIn = Callable[[Entry], Named]


def no_brands(_: Entry) -> Named:
    return NOTHING


def with_card(post: Tweet | Entry) -> str:
    return f"{post.text}\n{post.link_card}" if post.link_card else post.text


def shown_in(tweet: Tweet) -> dict[Via, Entry]:
    """Its link card and the post that it quotes, each as an earlier post to inherit brands from."""
    shown: dict[Via, Entry] = {}
    if tweet.link_card:
        shown["card"] = Entry(f"{tweet.id} card", tweet.link_card, None)
    if isinstance(tweet, Post) and (quoted := tweet.quoted):
        id = f"{tweet.quote_of} quoted"
        shown["quote"] = Entry(
            id, quoted.text, None, author=quoted.author, author_id=quoted.author_id
        )
    return shown


def inherited(item: InContext, brands_in: BrandsIn) -> Named:
    """What a reply's conversation is about.

    A conversation with a company is about that company, whatever else comes up in it. Any other is
    about the brands of its opening, and those of the nearest tweet that the reply descends from.
    So one remark in a busy thread does not claim all that follows it. Replies by the person who
    opened it, or about that person's tweets, take the opening's brands alone.
    """
    tweet, (opening, about) = item.tweet, ancestors(item, brands_in)
    first, nearest = (brands_in(entry) if entry else NOTHING for entry in (opening, about))
    if nearest.companies or not (opening and any(first)):
        return nearest
    by_opener = opening.author and opening.author in (tweet.author, about and about.author)
    return first if first.companies or by_opener else Named(first.brands | nearest.brands)


def ancestors(item: InContext, brands_in: BrandsIn) -> tuple[Entry | None, Entry | None]:
    """The two tweets that a reply may inherit from: the opening, and the one that it is about."""
    tweet, earlier = item.tweet, (*item.anchors, *item.conversation)
    opening = next((e for e in earlier if e.opens or e.id == tweet.conversation_id), None)
    return opening, _about(tweet, earlier, brands_in)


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


def conversation_entry(tweet: Tweet, key: str, earlier: Window, brands_in: BrandsIn) -> Entry:
    """What a conversation's window remembers of a tweet, for the replies that follow it."""
    opens = not tweet.reply_to_id and (tweet.id == key or not earlier)
    about = None if opens else _about(tweet, earlier, brands_in)
    quoted = shown_in(tweet).get("quote") if tweet.quote_of else None
    return Entry(
        tweet.id,
        excerpt(tweet.text),
        tweet.created_at,
        tweet.version,
        opens,
        about.id if about else None,
        author=tweet.author,
        author_id=tweet.author_id,
        link_card=tweet.link_card or None,
        quoted_brands=tuple(sorted(brands_in(quoted).subjects)) if quoted else (),
    )


def anchors_among(older: Window, staying: Window, brands_in: BrandsIn) -> Window:
    """The entries that a conversation keeps as anchors, after they have left its window.

    Its opening and those that replies are about come first, and then the first to name each brand.
    """
    answered = {entry.about for entry in staying}
    named: set[str] = set()
    needed, spare = [], []
    for entry in {entry.id: entry for entry in older}.values():
        brands = brands_in(entry).subjects
        if entry.opens or entry.id in answered:
            needed.append(entry)
        elif not brands <= named or (entry.anchor and brands):
            spare.append(entry)
        named |= brands
    chosen = [*needed, *spare][:_MOST_ANCHORS]
    return tuple(e if e.anchor else structs.replace(e, anchor=True) for e in chosen)
