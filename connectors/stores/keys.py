"""What both stores keep beside a result, to sample, group and rank by."""

from msgspec import Struct

from moodwire.records import Tweet
from moodwire.text.wording import hashed, wording

_SHORTEST_COPY = 15  # letters; many write "thanks a lot" without copying anyone


class Keys(Struct, gc=False):
    lot: int
    author: int | None
    wording: int | None
    engagement: int | None  # a repost has none, since its counts are its original's

    @classmethod
    def of(cls, tweet: Tweet) -> "Keys":
        author, words = tweet.author or tweet.author_id, wording(tweet.text)
        return cls(
            tweet.lot,
            hashed(author) if author else None,
            hashed(words) if tweet.repost or len(words) >= _SHORTEST_COPY else None,
            min(tweet.engagement, 2**62) or None,
        )
