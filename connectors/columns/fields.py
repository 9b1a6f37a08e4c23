"""Reads the fields that any format gives as a tweet or a deletion, and checks their values."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import UNSET

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.services.x import snowflake_ms
from moodwire.errors import BadRecordError
from moodwire.records import DeleteAccount, DeletePost, Deletion, Parent, Post, Quoted, Tweet
from moodwire.sources import linked_id
from moodwire.text.links import SCHEME
from moodwire.text.wording import excerpt

MAX_TEXT_CHARS = 30_000  # X's longest posts have 25,000
MAX_KEY_BYTES = 256
UNDECODABLE = "holds bytes that do not decode; save it as UTF-8, or give --encoding, such as cp1252"

BLANKS = {"", "null", "none", "nan", "nat", "n/a", "na", "<na>", "#n/a", "-", "\\n"}
# Nat and Nan are also people's names, so only these exact spellings mean that there is no author.
_BLANK_AUTHORS = {"null", "NULL", "None", "NaN", "NaT", "NA"}
DELETING = ("delete", "delete_account")
_EXACT_ID = re.compile("[1-9][0-9]{0,99}")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?e\+\d+", re.IGNORECASE)
# As a spreadsheet or a data frame writes a whole number: 17.0, '17, ="17", 1,234
_DRESSED_NUMBER = re.compile(r"""(?:'|="|")?(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.0+|")?""")
# Prefixes that keep a sheet from rounding an id, as in x17, ID:17 and tag:twitter.com,2005:17
_LETTERED = re.compile(r"(?:x|(?i:id|tid)[:_]? ?|(?i:[\w:.]{0,20}twitter)[\w.,]{0,20}[:_])(\d+)")
# Reddit writes a parent as t1_ID or t3_ID, and the id of the row itself mostly without that mark.
_REDDIT_NAME = re.compile(r"t[13]_([0-9a-z]{1,13})")
_COUNT = re.compile(
    r"(\d{1,3}(?:[,. \xa0]\d{3}){1,3}|\d{1,12})(?:\.0)?|(\d{1,3}(?:[.,]\d\d?)?) ?([KkMm])"
)
_EXPONENT = re.compile(r"[0-9](?:\.[0-9]{1,20})?[Ee]\+?0?[0-9]")
_MOST_COUNTED = 2**31 - 1  # the largest count that the search index holds
_WEB_LINK = re.compile(rf"{SCHEME}\S{{1,2048}}")
POINTERS = ("reply_to_id", "conversation_id", "repost_of")
COUNTS = ("followers", "likes", "reposts", "replies")
_EXTRAS = {"url", "source", "alias", "other_ids", "other_texts", *COUNTS}
_EXTRAS |= {"quote_of", "link_card"}
_USER_NAME = re.compile(r"""(?:(?:twitter|x)\.com/|['"]username['"]: ['"])(\w{1,64})""")
_OFFSET = re.compile(r"[+-]\d\d:?\d\d")
_HOUR_MARK = re.compile(r"(?<=\d) ?[hH] ?(?=\d\d$)")  # as in 09h05
SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_OTHERS = 16
_QUOTED = re.compile(r"""=?['"‘“`]([^\s'"]+)['"’”`]""")
QUOTES = frozenset("'\"’”`")

# A row's cells by field. These further keys serve events.py:
# - "written" has the fields that needed no guess, where those differ from the others.
# - "revisions" has the values that each `revise` replaced, latest first.
# - "reviewed" has the cells of the columns that review.py prefers.
# - "unrepaired" has the text as it stood, in a row that another program wrote.
Fields = dict[str, Any]


def unquoted(id: str) -> str:
    """An id without the quotation marks that keep a spreadsheet from rounding it."""
    return found[1] if (found := _QUOTED.fullmatch(id)) else id


def time_of(fields: Fields, dates: Dates) -> tuple[datetime | None, bool]:
    """The row's time, and whether it had to be spelt in another way to be read."""
    time = written = written_time(fields)
    if "time" in fields:
        time = written_time(fields | {"time": _HOUR_MARK.sub(":", short(fields, "time") or "")})
    zone = optional(fields, "timezone")
    time = time and dates.respelt(time, zone, None if time[4:5] == "-" else _id_time_s(fields))
    return dates.read(time) if time else None, time != written


def deletion_of(fields: Fields, created_at: datetime | None) -> Deletion:
    id, of_account = _own_id(fields), fields["action"] == "delete_account"
    if of_account:
        id = _id(fields, "author_id") or id
    if not id:
        raise BadRecordError("is a deletion without an exact id")
    # An id that starts with "did:" is always a Bluesky account's.
    return (DeleteAccount if of_account or id.startswith("did:") else DeletePost)(id, created_at)


def tweet_of(fields: Fields, created_at: datetime | None) -> Post | Parent:
    """The row as a tweet. For speed, a field that most rows lack is read only if it is there."""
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
    if tweet.repost and fields.get("original_author_id"):
        with suppress(BadRecordError):
            tweet.original_author_id = _id(fields, "original_author_id") or UNSET
            if written_at := short(fields, "original_at"):
                tweet.original_at = Dates().read(written_at)
    if fields.get("edits") or fields.get("edit_history"):
        _note_edit(tweet, fields)
    if edited_at := optional(fields, "edited_at"):
        with suppress(BadRecordError):
            tweet.edited_at = Dates().read(edited_at)
    return tweet


def literal_tweet(cells: Fields, dates: Dates) -> Tweet:
    """The id, text, author and time just as they are spelt, on which the oldest ids rest."""
    time, linked = written_time(cells), linked_id(cells.get("url")) or ""
    id = _number(cells, "id") or (linked if linked.isdigit() else "")
    is_blank = str(cells.get("author")).strip().lower() in BLANKS
    author = (None if is_blank else _author(cells)) or _number(cells, "author_id")
    return Tweet(id, _text(cells), author, dates.read(time) if time else None)


def _add_extras(tweet: Tweet, fields: Fields) -> None:
    """Fill in the fields that a tweet can do without. A bad value in one is ignored."""
    link = fields.get("url")
    if isinstance(link, str) and _WEB_LINK.fullmatch(link := link.strip()) and link.isprintable():
        tweet.url = link
    tweet.source = optional(fields, "source")
    if tweet.source and "source_file" in fields:
        tweet.source_file = optional(fields, "source_file") or UNSET
    tweet.followers, tweet.likes, tweet.reposts, tweet.replies = map(
        count_in, map(fields.get, COUNTS)
    )
    if fields.get("link_card"):
        tweet.link_card = _shown(fields["link_card"]) or UNSET
    if fields.get("quote_of"):
        _add_quote(tweet, fields)
    if isinstance(tweet, Post):
        tweet.alias = optional(fields, "alias")
        tweet.other_ids = _strings(fields.get("other_ids"), MAX_KEY_BYTES)
        tweet.other_texts = _strings(fields.get("other_texts"), MAX_TEXT_CHARS)


def _add_quote(tweet: Tweet, fields: Fields) -> None:
    with suppress(BadRecordError):
        tweet.quote_of = _pointer(fields, "quote_of") or UNSET
    if isinstance(tweet, Post) and isinstance(quoted := fields.get("quoted"), list) and quoted:
        tweet.quoted = Quoted(*map(_shown, quoted[:3]))


def _shown(value: object) -> str:
    """What is kept of words that a post only shows, and its author did not write."""
    return excerpt(value.strip()) if isinstance(value, str) and not SURROGATE.search(value) else ""


def _strings(value: object, most_chars: int) -> tuple[str, ...]:
    """The sound strings in a list that `produce` wrote."""
    if not isinstance(value, list):
        return ()
    texts = (item for item in value[:_MOST_OTHERS] if isinstance(item, str))
    return tuple(t for t in texts if 0 < len(t) <= most_chars and not SURROGATE.search(t))


def count_in(value: object) -> int | None:
    """The whole number that a cell stands for, however a site has abbreviated it.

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
    """A short value that a tweet can do without, or None where it is blank or bad."""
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
    if "\0" in written or (not written.isascii() and SURROGATE.search(written)):
        raise BadRecordError(UNDECODABLE)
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
    if not text.isascii() and SURROGATE.search(text):
        raise BadRecordError(UNDECODABLE)
    return text.replace("\r\n", "\n").strip()


def _author(fields: Fields) -> str | None:
    """The handle in lower case. Scrapers give a name, a profile's link, or a whole profile."""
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
    return snowflake_ms(id) / 1000 if id.isdecimal() and 17 < len(id) < 20 else None


def _pointer(fields: Fields, name: str) -> str | None:
    """Another post's id, which may be given as its link."""
    value = fields.get(name)
    if value is None or (type(value) is str and (not value or _EXACT_ID.fullmatch(value))):
        return value or None
    if type(value) is str and value[-1] in QUOTES:
        fields = fields | {name: (value := unquoted(value))}
    if (named := _REDDIT_NAME.fullmatch(str(value))) and "_" not in str(fields.get("id")):
        return named[1]
    return linked_id(value) or _id(fields, name)


def _id(fields: Fields, name: str) -> str | None:
    """An id without a prefix such as `x` or `ID:`, if it or the row's id has over nine digits."""
    id = _number(fields, name)
    if id and not id.isdigit() and (lettered := _LETTERED.fullmatch(id)):
        own = _LETTERED.fullmatch(str(fields.get("id")))
        if len(lettered[1]) > 9 or (own and len(own[1]) > 9):
            return lettered[1]
    return id


def _number(fields: Fields, name: str) -> str | None:
    """An id as it is written. A rounded one counts as missing, since other tweets may share it."""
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


def _note_edit(tweet: Tweet, fields: Fields) -> None:
    """Mark an edit. X gives each version its own id and time, and we keep those of the first."""
    history = re.findall(r"\d{1,20}", str(fields.get("edit_history") or ""))
    if tweet.id in history[1:]:
        tweet.id, tweet.edit_id, tweet.edits = history[0], tweet.id, history.index(tweet.id)
        if len(tweet.id) > 15:
            tweet.created_at = datetime.fromtimestamp(snowflake_ms(tweet.id) // 1000, UTC)
    elif re.fullmatch("[0-9]{1,9}", edits := short(fields, "edits") or ""):
        tweet.edits, tweet.edit_id = int(edits), _id(fields, "edit_id")
