"""X, formerly Twitter: its ids and links, and its entry in the registry of sources."""

import re
import threading
from datetime import datetime

from moodwire.clock import CLOCK
from moodwire.periods import MONTH_S
from moodwire.ports import Emit, Service, SourceContext
from moodwire.text.links import SCHEME

SEARCHED = "x search"  # the `source` of the posts that fill a gap in the stream
HISTORY = "x history"
_SNOWFLAKE = re.compile(r"[1-9][0-9]{14,18}")
_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_STATUS_LINK = re.compile(
    rf"{SCHEME}(?:\w+\.)?(?:twitter|x)\.com/\S{{1,64}}?/status(?:es)?/(\d{{1,20}})\b"
)


def snowflake_ms(id: str) -> int:
    """The Unix time in milliseconds at which X made an id. The id's upper bits hold it."""
    return (int(id) >> 22) + _SNOWFLAKE_EPOCH_MS


def _link_to(id: str, posted_at: datetime | None) -> str | None:
    """Other systems have long numbers too, so the time in the id must fit the post's."""
    if not (posted_at and _SNOWFLAKE.fullmatch(id)):
        return None
    fits = abs(snowflake_ms(id) / 1000 - posted_at.timestamp()) < MONTH_S
    return f"https://x.com/i/status/{id}" if fits else None


def _id_in(address: str) -> str | None:
    link = _STATUS_LINK.search(address)
    return link[1] if link else None


def _listen(context: SourceContext, emit: Emit) -> None:
    from moodwire.connectors.services.x import compliance, stream  # aiohttp is slow to import

    check = compliance.ComplianceCheck(context, emit, CLOCK)
    threading.Thread(target=check.run, name="x compliance", daemon=True).start()
    stream.FilteredStream.run(context, emit)


SERVICE = Service("x", _listen, _link_to, _id_in, searched_as=SEARCHED, history_as=HISTORY)
