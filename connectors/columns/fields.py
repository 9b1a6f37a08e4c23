"""Makes an event of the fields that any format gives, and checks their values."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.records import DeleteAccount, DeletePost, Deletion, Event, Parent, Post, Tweet

MAX_TEXT_CHARS = 30_000  # X's longest posts have 25,000
MAX_KEY_BYTES = 256

BLANKS = {"", "null", "none", "nan", "nat", "n/a", "na", "<na>", "#n/a", "-", "\\n"}
# Nat and Nan are also names, so an author is blank only as programs spell it.
_BLANK_AUTHORS = {"null", "NULL", "None", "NaN", "NaT", "NA"}
DELETING = ("delete", "delete_account")
_EXACT_ID = re.compile("[1-9][0-9]{0,99}")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?e\+\d+", re.IGNORECASE)
# As a spreadsheet or a data frame writes a whole number: 17.0, '17, ="17", 1,234
_DRESSED_NUMBER = re.compile(r"""(?:'|="|")?(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.0+|")?""")
_STATUS_LINK = re.compile(
    r"https?://(?:\w+\.)?(?:twitter|x)\.com/\S{1,64}?/status(?:es)?/(\d{1,20})\b"
)
_BLUESKY_LINK = re.compile(r"https://bsky\.app/profile/(did:[\w:.%-]{1,128})/post/(\w{1,64})")
# What keeps a spreadsheet from rounding an id: x17, ID:17, or a reseller's tag:twitter.com,2005:17
_LETTERED = re.compile(r"(?:x|(?i:id|tid)[:_]? ?|(?i:[\w:.]{0,20}twitter)[\w.,]{0,20}[:_])(\d+)")
# Reddit writes a parent as t1_ID or t3_ID, and the id of the row itself mostly without that mark.
_REDDIT_NAME = re.compile(r"t[13]_([0-9a-z]{1,13})")
_COUNT = re.compile(
    r"(\d{1,3}(?:[,. \xa0]\d{3}){1,3}|\d{1,12})(?:\.0)?|(\d{1,3}(?:[.,]\d\d?)?) ?([KkMm])"
)
_EXPONENT = re.compile(r"[0-9](?:\.[0-9]{1,20})?[Ee]\+?0?[0-9]")
_MOST_COUNTED = 2**31 - 1  # what the index holds
_WEB_LINK = re.compile(r"https?://\S{1,2048}")
_COUNTS = ("followers", "likes", "reposts", "replies")
_EXTRAS = {"url", "source", "alias", "former_id", "former_text", *_COUNTS}
_USER_NAME = re.compile(r"""(?:(?:twitter|x)\.com/|['"]username['"]: ['"])(\w{1,64})""")
_OFFSET = re.compile(r"[+-]\d\d:?\d\d")
_HOUR_MARK = re.compile(r"(?<=\d) ?[hH] ?(?=\d\d$)")  # as in 09h05
_SURROGATE = re.compile("[\ud800-\udfff]")
_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657

Fields = dict[str, Any]


def undecodable() -> BadRecordError:
    return BadRecordError(
        "holds bytes that do not decode; save it as UTF-8, or give --encoding, such as cp1252"
    )


def to_event(
    fields: Fields, dates: Dates, ids: DerivedIds, former_dates: Dates | None = None
) -> Event:
    """`former_dates` reads the times that release 0.1 took, which may be another column's."""
    try:
        written = written_time(fields)
        zone = optional(fields, "timezone") if "timezone" in fields else None
        time = written_time(_with_colon(fields)) if "time" in fields else written
        time = time and dates.respelt(time, zone, None if time[4:5] == "-" else _id_time_s(fields))
        created_at = dates.read(time) if time else None
        if fields.get("action") in DELETING:
            ids.pass_over(deletion := _deletion(fields, created_at))
            return deletion
        tweet = _tweet(fields, created_at)
        if "former" in fields or time != written or _is_id_new(fields, tweet):
            ids.give(tweet, _as_before(fields.get("former", fields), former_dates or dates))
        elif tweet.author in BLANKS and not short(fields, "author"):
            ids.give(tweet, structs.replace(tweet, author=tweet.author_id))
        else:
            ids.give(tweet, tweet)
    except RecursionError:  # in spelling out a value that was only just shallow enough to decode
        raise BadRecordError("is nested too deeply") from None
    return tweet


def _is_id_new(fields: Fields, tweet: Tweet) -> bool:
    """Whether its id, or that of its author, may have come from a form that 0.1 did not know."""
    if tweet.author_id and tweet.author == tweet.author_id != fields.get("author_id"):
        return True
    return tweet.id != str(fields.get("id")) and tweet.id != "" and not tweet.edit_id


def _as_before(fields: Fields | None, dates: Dates) -> Tweet | None:
    """The id, text, author and time that release 0.1 read. None if it set the row aside."""
    if fields is None:
        return None
    try:
        time, link = written_time(fields), _STATUS_LINK.search(str(fields.get("url")))
        id = _number(fields, "id") or (link[1] if link else "")
        author = (
            _author(fields) if str(fields.get("author")).strip().lower() not in BLANKS else None
        )
        author = author or _number(fields, "author_id")
        return Tweet(id, _text(fields), author, dates.read(time) if time else None)
    except MoodwireError:
        return None


def _deletion(fields: Fields, created_at: datetime | None) -> Deletion:
    id, of_account = _own_id(fields), fields["action"] == "delete_account"
    if of_account:
        id = _id(fields, "author_id") or id
    if not id:
        raise BadRecordError("is a deletion without an exact id")
    # On Bluesky, an id says itself what it names.
    return (DeleteAccount if of_account or id.startswith("did:") else DeletePost)(id, created_at)


def _tweet(fields: Fields, created_at: datetime | None) -> Post | Parent:
    """Most rows have few of the fields, so each is looked for before it is read."""
    text, lang = _text(fields), short(fields, "lang") if "lang" in fields else None
    author_id = _id(fields, "author_id") if "author_id" in fields else None
    tweet = (Parent if fields.get("action") == "context" else Post)(
        _own_id(fields) or "",
        text,
        _author(fields) or author_id,
        created_at,
        _pointer(fields, "reply_to_id") if "reply_to_id" in fields else None,
        _pointer(fields, "conversation_id") if "conversation_id" in fields else None,
        lang and lang.lower(),
        author_id,
        repost_of=_pointer(fields, "repost_of") if "repost_of" in fields else None,
    )
    if not _EXTRAS.isdisjoint(fields):
        _add_extras(tweet, fields)
    marked = "repost" in fields and str(fields["repost"]).lower() == "true"
    tweet.repost = marked or bool(tweet.repost_of) or text.startswith("RT @")
    if fields.get("edits") or fields.get("edit_history"):
        _note_edit(tweet, fields)
    if "edited_at" in fields and (edited_at := optional(fields, "edited_at")):
        with suppress(BadRecordError):
            tweet.edited_at = Dates().read(edited_at)
    return tweet


def _add_extras(tweet: Tweet, fields: Fields) -> None:
    """Whatever is in these must not cost the tweet."""
    link = fields.get("url")
    if isinstance(link, str) and _WEB_LINK.fullmatch(link := link.strip()) and link.isprintable():
        tweet.url = link
    tweet.source = optional(fields, "source")
    tweet.followers, tweet.likes, tweet.reposts, tweet.replies = map(
        count_in, map(fields.get, _COUNTS)
    )
    if isinstance(tweet, Post):
        tweet.alias, tweet.former_id = optional(fields, "alias"), optional(fields, "former_id")
        with suppress(BadRecordError):
            if "former_text" in fields:
                tweet.former_text = _text({"text": fields["former_text"]})


def count_in(value: object) -> int | None:
    """
    >>> [count_in(value) for value in (7, "1,234", "1.2K", "12.0", "many")]
    [7, 1234, 1200, 12, None]
    """
    if isinstance(value, str) and _EXPONENT.fullmatch(value):
        value = round(float(value))
    found = isinstance(value, str | int | float) and _COUNT.fullmatch(str(value).strip())
    if not found:
        return None
    if found[1]:
        return min(int(re.sub(r"\D", "", found[1])), _MOST_COUNTED)
    return round(float(found[2].replace(",", ".")) * (1e3 if found[3] in "Kk" else 1e6))


def _with_colon(fields: Fields) -> Fields:
    return fields | {"time": _HOUR_MARK.sub(":", short(fields, "time") or "")}


def written_time(fields: Fields) -> str | None:
    """The time as it is written, with the time of day if that has a column of its own."""
    written = short(fields, "created_at")
    if "time" in fields and (clock := short(fields, "time")):
        date, offset = short(fields, "date") or written, short(fields, "timezone") or ""
        if date and ":" in clock and ":" not in date.removesuffix("00:00:00"):
            zone = offset if _OFFSET.fullmatch(offset) else ""
            if zone or date == written:
                return f"{date.removesuffix(' 00:00:00')} {clock} {zone}".rstrip()
    return written


def short(fields: Fields, name: str) -> str | None:
    """A short value as a string, or None where it is blank."""
    written = _written(fields, name)
    return None if written is None or written.lower() in BLANKS else written


def optional(fields: Fields, name: str) -> str | None:
    """A short value that a tweet can do without. Whatever is in it must not cost the tweet."""
    try:
        return short(fields, name) if name in fields else None
    except BadRecordError:
        return None


def _written(fields: Fields, name: str) -> str | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) is str and len(value) <= MAX_KEY_BYTES and value.isascii() and "\0" not in value:
        return value.strip()
    if type(value) in (bool, list, dict):
        raise BadRecordError(f"the {name} is a JSON {type(value).__name__}, not a string or number")
    written = str(value).strip()
    # SQLite cuts a string at a NUL, so that one id would stand for another.
    if "\0" in written or (not written.isascii() and _SURROGATE.search(written)):
        raise undecodable()
    if len(written.encode()) > MAX_KEY_BYTES:
        raise BadRecordError(f"the {name} is longer than {MAX_KEY_BYTES} bytes")
    return written


def _text(fields: Fields) -> str:
    text = fields.get("text")
    if text is not None and not isinstance(text, str):
        raise BadRecordError(f"the text is a JSON {type(text).__name__}, not a string")
    if not text or text.isspace():
        raise BadRecordError("has no text")
    if len(text) > MAX_TEXT_CHARS:
        raise BadRecordError(f"the text has {len(text):,} characters, over {MAX_TEXT_CHARS:,}")
    if not text.isascii() and _SURROGATE.search(text):
        raise undecodable()
    return text.replace("\r\n", "\n").strip()


def _author(fields: Fields) -> str | None:
    """Scrapers give a name, a profile's link, or a whole profile."""
    value = fields.get("author")
    if value is None:
        return None
    if str(value).startswith(("http", "{")) and (named := _USER_NAME.search(str(value))):
        return named[1].lower()
    name = _written(fields, "author") or ""
    is_name = isinstance(value, str) and name.isalpha() and name not in _BLANK_AUTHORS
    if name.lower() in BLANKS and not is_name:
        return None
    return name.removeprefix("'").removeprefix("@").lower() or None


def _own_id(fields: Fields) -> str | None:
    return _id(fields, "id") or linked_id(fields.get("url"))


def _id_time_s(fields: Fields) -> float | None:
    id = _own_id(fields) or ""
    return _snowflake_ms(id) / 1000 if id.isdecimal() and 17 < len(id) < 20 else None


def _snowflake_ms(id: str) -> int:
    return (int(id) >> 22) + _SNOWFLAKE_EPOCH_MS


def _pointer(fields: Fields, name: str) -> str | None:
    """Another post's id, which may be given as its link."""
    value = fields.get(name)
    if value is None or (type(value) is str and (not value or _EXACT_ID.fullmatch(value))):
        return value or None
    if (named := _REDDIT_NAME.fullmatch(str(value))) and "_" not in str(fields.get("id")):
        return named[1]
    return linked_id(value) or _id(fields, name)


def _id(fields: Fields, name: str) -> str | None:
    """A letter is a guard only before a number as long as X's, or beside such an id."""
    id = _number(fields, name)
    if id and not id.isdigit() and (lettered := _LETTERED.fullmatch(id)):
        own = _LETTERED.fullmatch(str(fields.get("id")))
        if len(lettered[1]) > 9 or (own and len(own[1]) > 9):
            return lettered[1]
    return id


def _number(fields: Fields, name: str) -> str | None:
    """A rounded id has lost digits, and may be other tweets' too. It counts as missing."""
    value = fields.get(name)
    if value is None or (type(value) is str and _EXACT_ID.fullmatch(value)):
        return value
    value = short(fields, name)
    if value is None or value.isdigit():
        return None if value == "0" and name != "id" else value
    if _ROUNDED.fullmatch(value):
        return None
    number = _DRESSED_NUMBER.fullmatch(value)
    if not number:
        return value
    digits = number[1].replace(",", "")
    # With a point, it may have been a float, unless no float has these digits.
    through_float = "." in value and len(digits) > 15 and float(digits) == int(digits)
    return None if through_float else digits


def linked_id(value: object) -> str | None:
    if value is None:
        return None
    if link := _STATUS_LINK.search(str(value)):
        return link[1]
    link = _BLUESKY_LINK.match(str(value))
    return f"at://{link[1]}/app.bsky.feed.post/{link[2]}" if link else None


def _note_edit(tweet: Tweet, fields: Fields) -> None:
    """X gives each version an id and a time of its own. We keep those of the first."""
    history = re.findall(r"\d{1,20}", str(fields.get("edit_history") or ""))
    if tweet.id in history[1:]:
        tweet.id, tweet.edit_id, tweet.edits = history[0], tweet.id, history.index(tweet.id)
        if len(tweet.id) > 15:
            tweet.created_at = datetime.fromtimestamp(_snowflake_ms(tweet.id) // 1000, UTC)
    elif re.fullmatch("[0-9]{1,9}", edits := short(fields, "edits") or ""):
        tweet.edits, tweet.edit_id = int(edits), _id(fields, "edit_id")
