"""Reads a feed's items, in a process of its own.

feedparser mends the many feeds that are not well-formed XML, but a crafted one can keep it busy for
hours or fill the memory. Only a process can be stopped when that happens.
"""

import io
import re
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.repair import repaired, without_markup
from moodwire.errors import BadRecordError, MoodwireError

MOST_S, MOST_ITEMS, _MOST_MEMORY_BYTES = 30, 5000, 2**29
_TURNS = threading.Semaphore(2)  # Dozens of feeds are all due at the start.
# For a date that they lack, programs write the start of Unix time, or the year 1.
_FIRST_YEAR, _YEAR_ONE = 1995, re.compile(r"\b0001\b")
_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?\]\]>)|((?:&#(?:\d{1,32}|[xX][0-9a-fA-F]{1,32});)+)|&(?!\w{1,32};)", re.DOTALL
)
_WORD = re.compile(r"\w+")
_WEB_PAGE = re.compile(rb"<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
# What Reddit, WordPress and Discourse append to every item. Discourse's changes with each reply.
_FOOTER = re.compile(
    r"(?:(?<!\S)submitted by /u/\S+[^\n]{0,40}\s\[link\](?: \[comments\])?"
    r"|^The post .{1,300} (?:appeared first|first appeared) on .{1,100}"
    r"|^\d+ \D{1,20} - \d+ \D{1,20}\n.{1,40})\Z",
    re.MULTILINE,
)


class Item(msgspec.Struct, array_like=True):
    guid: str
    link: str  # as it is written, which may be relative
    text: str
    author: str
    created_at: datetime | None


class UnreadableError(MoodwireError):
    """The reply is no feed, or is past a limit."""


def read_apart(body: bytes, charset: str) -> list[Item]:
    """What `read` gives, within limits of time and memory."""
    command = [sys.executable, "-P", "-m", __name__, charset]
    try:
        with _TURNS:
            done = subprocess.run(
                command, input=body, capture_output=True, timeout=MOST_S, check=True,
                start_new_session=True,  # so that Ctrl-C does not pass for broken XML
            )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise UnreadableError(f"its XML takes over {MOST_S} seconds to read") from None
    except subprocess.CalledProcessError:
        raise UnreadableError("its XML is broken, or takes too much memory to read") from None
    found: list[Item] | str = msgspec.json.decode(done.stdout, type=list[Item] | str)
    if isinstance(found, str):
        raise UnreadableError(found)
    return found


def read(body: bytes, charset: str) -> list[Item]:
    """The items in the feed's own order. `charset` is that of the reply's header, or empty."""
    import feedparser  # The process that polls has no need of it.

    if b"\0" not in body[:4]:  # It is not UTF-16.
        body = _AMPERSAND.sub(_mended, body)
    kind = f"application/xml; charset={charset}" if charset else "application/xml"
    feed = feedparser.parse(
        io.BytesIO(body),  # It would take plain bytes for the name of a file.
        response_headers={"content-type": kind},
        resolve_relative_uris=False,
        sanitize_html=False,
    )
    if not feed.get("version"):
        raise UnreadableError(
            "the address leads to a web page, and not to a feed; give that of its RSS or Atom link"
            if _WEB_PAGE.search(body, 0, 4096)
            else "the reply is not an RSS or Atom feed"
        )
    if len(feed.entries) > MOST_ITEMS:
        raise UnreadableError(f"it has over {MOST_ITEMS:,} items")
    return list(map(_item, feed.entries))


def _mended(found: re.Match[bytes]) -> bytes:
    """feedparser makes "AT&T;" of a bare ampersand, and fails on an emoji in two halves."""
    if not found[2]:
        return found[1] or b"&amp;"
    written = found[2].lower()[2:-1].split(b";&#")
    points = (int(n[1:], 16) if n.startswith(b"x") else int(n) for n in written)
    halves = "".join(chr(point if 0 < point <= sys.maxunicode else 0xFFFD) for point in points)
    joined = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return b"".join(b"&#%d;" % ord(character) for character in joined)


def _item(entry: Any) -> Item:
    """The text is the title, and then the longest of the bodies. The others are summaries."""
    title = " ".join(_plain(entry.get("title_detail")).split())
    summary = entry.get("summary_detail") or {"value": entry.get("summary"), "type": "text/html"}
    body = max(map(_plain, [*entry.get("content", ()), summary]), key=len)
    if footer := _FOOTER.search(body, max(0, len(body) - 500)):
        body = body[: footer.start()].rstrip()
    opening = _WORD.findall(title)[: -1 if title.endswith(("…", "...")) else None]
    is_repeated = opening and _WORD.findall(body[: 2 * len(title)])[: len(opening)] == opening
    text = body if is_repeated else f"{title}\n{body}"
    author = entry.get("author_detail", {}).get("name") or entry.get("author") or ""
    texts = entry.get("id") or "", entry.get("link") or "", text, author.removeprefix("/u/")
    guid, link, text, author = (t.encode(errors="replace").decode().strip() for t in texts)
    return Item(guid, link, text, author, _time(entry, "published") or _time(entry, "updated"))


def _plain(detail: Any) -> str:
    value, kind = (detail or {}).get("value") or "", (detail or {}).get("type") or ""
    text = without_markup(value) if "html" in kind else value if "text" in kind else ""
    return repaired(text.replace("\0", "").strip())


def _time(entry: Any, name: str) -> datetime | None:
    """Our own reading goes first, since feedparser takes a zone such as CEST for UTC."""
    if not (written := dict.get(entry, name)) or _YEAR_ONE.search(written):
        return None
    time, dates = None, Dates()
    with suppress(ValueError, TypeError):
        time = datetime(*entry[f"{name}_parsed"][:6]).replace(tzinfo=UTC)  # noqa: DTZ001
    with suppress(BadRecordError):
        time = dates.read(dates.respelt(written))
    return time if time and time.year >= _FIRST_YEAR else None


def _main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_S, MOST_S))  # in case its parent is killed
    try:
        found: list[Item] | str = read(sys.stdin.buffer.read(), sys.argv[1])
    except UnreadableError as error:
        found = str(error)
    sys.stdout.buffer.write(msgspec.json.encode(found))


if __name__ == "__main__":
    _main()
