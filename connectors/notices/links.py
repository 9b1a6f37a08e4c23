"""Where a notice leads: the page, and the posts on their own networks."""

import math
import re
from datetime import datetime
from urllib.parse import urlencode

from msgspec import Struct

from moodwire.records import LABELS, Notice, Shift

_SNOWFLAKE = re.compile(r"[1-9][0-9]{14,18}")
_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_MONTH_S = 30 * 86_400
_BLUESKY_POST = re.compile(r"at://([\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)", re.ASCII)


class PostLinks(Struct):
    id: str
    page: str | None
    original: str | None


class Links(Struct):
    page: str | None
    earliest: PostLinks | None
    most_copied: PostLinks | None
    examples: list[PostLinks]


def links_of(notice: Notice, public_url: str | None) -> Links:
    """Without a `public_url`, only the originals are linked."""
    shift, about = notice.shift, notice.shift or notice.matches
    examples = about.examples if about else []
    dates = {example.id: example.created_at for example in examples}
    home = f"{public_url.rstrip('/')}/" if public_url else None

    def post(id: str) -> PostLinks:
        posted_at = dates.get(id) or (shift.started_at if shift else None)
        return PostLinks(id, home and f"{home}?{urlencode({'tweet': id})}", original(id, posted_at))

    return Links(
        page=f"{home}?{_view(shift)}" if home and shift else home,
        earliest=post(shift.earliest_id) if shift and shift.earliest_id else None,
        most_copied=post(shift.most_copied_id) if shift and shift.most_copied_id else None,
        examples=[post(example.id) for example in examples],
    )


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


def _view(shift: Shift) -> str:
    view = {
        "brand": shift.brand,
        "label": shift.kind if shift.kind in LABELS else None,
        "start": math.floor(shift.started_at.timestamp()),
        "end": math.ceil(shift.ended_at.timestamp()) if shift.ended_at else None,
    }
    return urlencode({name: value for name, value in view.items() if value is not None})
