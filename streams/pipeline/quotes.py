"""Gives a quote the words of the post that it quotes.

A quote is stored with only the id of the quoted post, so that no deleted words stay in it. Some
sources give no more than that id either. The words are then looked up where posts are kept.
"""

from collections.abc import Iterable, Sequence
from typing import TypeGuard

from moodwire.records import Entry, Parent, Post, Quoted, Tweet
from moodwire.streams.brands.inheritance import with_card
from moodwire.text.wording import excerpt


def missing_quoted(tweets: Iterable[Tweet]) -> list[Parent]:
    """A blank stand-in for each quoted post whose words are lacking, dated as its quote is."""
    return [
        Parent(tweet.quote_of, "", created_at=tweet.created_at)
        for tweet in tweets
        if tweet.quote_of and _lacks_quoted(tweet)
    ]


def _lacks_quoted(tweet: Tweet) -> TypeGuard[Post]:
    return isinstance(tweet, Post) and not (tweet.quoted and tweet.quoted.text)


def add_quoted(tweets: Sequence[Tweet], found: Iterable[Tweet | Entry]) -> None:
    """Give the quotes the words that they lack, from those `found` or from the tweets at hand."""
    by_id = {post.id: post for posts in (found, tweets) for post in posts if post.text}
    for tweet in tweets:
        if _lacks_quoted(tweet) and (other := by_id.get(tweet.quote_of or "")):
            tweet.quoted = Quoted(excerpt(with_card(other)), other.author, other.author_id)
