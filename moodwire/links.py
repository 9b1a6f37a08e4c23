"""Where a post is on its own network."""

import re
from datetime import datetime

from moodwire.periods import DAY_S
from moodwire.records import Tweet

_SNOWFLAKE = re.compile(r"[1-9][0-9]{14,18}")
_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_MONTH_S = 30 * DAY_S
_BLUESKY_POST = re.compile(r"at://([\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)", re.ASCII)
_WEB_ADDRESS = re.compile(r"(?i:https?)://\w[^\x00-\x20\x7f]{0,2000}")


def link_of(tweet: Tweet) -> str | None:
    """The source's own link if it is http or https, and else the one that the id tells."""
    if tweet.url and _WEB_ADDRESS.fullmatch(tweet.url):
        return tweet.url
    reposted = tweet.repost_of and original(tweet.repost_of, tweet.created_at)
    return original(tweet.id, tweet.created_at) or reposted or None


def original(id: str, posted_at: datetime | None) -> str | None:
    """The post's address on its network, if the id tells it.

    Other systems have long numbers too. X's hold the time of posting, so that must fit.

    >>> original("at://did:plc:abc/app.bsky.feed.post/3k4", None)
    'https://bsky.app/profile/did:plc:abc/post/3k4'
    """
    if found := _BLUESKY_POST.fullmatch(id):
        return f"https://bsky.app/profile/{found[1]}/post/{found[2]}"
    if posted_at and _SNOWFLAKE.fullmatch(id):
        minted_s = ((int(id) >> 22) + _SNOWFLAKE_EPOCH_MS) / 1000
        if abs(minted_s - posted_at.timestamp()) < _MONTH_S:
            return f"https://x.com/i/status/{id}"
    return None
