"""Bluesky: its links, and its entry in the registry of sources."""

import re
from datetime import datetime

from moodwire.ports import Emit, Service, SourceContext

HISTORY = "bluesky history"
POST_ID = re.compile(r"at://([\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)", re.ASCII)
_POST_LINK = re.compile(r"https://bsky\.app/profile/(did:[\w:.%-]{1,128})/post/(\w{1,64})")


def post_link(did: str, key: str) -> str:
    return f"https://bsky.app/profile/{did}/post/{key}"


def _link_to(id: str, posted_at: datetime | None) -> str | None:
    post = POST_ID.fullmatch(id)
    return post_link(post[1], post[2]) if post else None


def _id_in(address: str) -> str | None:
    link = _POST_LINK.match(address)
    return f"at://{link[1]}/app.bsky.feed.post/{link[2]}" if link else None


def _listen(context: SourceContext, emit: Emit) -> None:
    from moodwire.connectors.services.bluesky.stream import Bluesky  # aiohttp is slow to import

    Bluesky.run(context, emit)


SERVICE = Service(
    "bluesky", _listen, _link_to, _id_in, history_as=HISTORY, firehose_ids=("at://", "did:")
)
