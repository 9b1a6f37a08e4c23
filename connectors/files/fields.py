"""The plain record: which names mean which field, and what their values may be."""

import functools
import hashlib
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from moodwire.connectors.files.dates import Dates
from moodwire.errors import BadRecordError
from moodwire.records import Tweet

MAX_TEXT_CHARS = 30_000  # X's longest posts have 25,000
MAX_KEY_BYTES = 256

# Each field's names, best first, without case, blanks or punctuation.
_NAMES = {
    "text": "text fulltext tweettext tweet posttext content message body comment",
    "id": "idstr tweetid postid statusid id",
    "author": "author authorusername username screenname userscreenname handle user authorid",
    "created_at": "createdat tweetcreated timestamp datetime created publishedat date time",
    "time": "time",
    "reply_to_id": "replytoid inreplytoid inreplytostatusid inreplytotweetid parentid",
    "conversation_id": "conversationid threadid",
    "lang": "lang language",
    "label": "label sentiment polarity",
    "split": "split",
}
_NOT_A_NAME = re.compile(r"[\W_]+")
_BLANKS = {"", "null", "none", "nan", "nat", "n/a", "na", "#n/a", "-", "\\n"}
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?e\+\d+|\d{16,}[.,]0+", re.IGNORECASE)
# As a spreadsheet or a data frame writes a whole number: 17.0, '17, ="17", 1,234
_DRESSED_NUMBER = re.compile(r"""(?:'|=")?(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.0+|")?""")
_SURROGATE = re.compile("[\ud800-\udfff]")

Fields = dict[str, Any]


@functools.lru_cache(256)
def find_fields(names: tuple[str, ...]) -> Mapping[str, int]:
    """Where each field is among a header's cells, or an object's keys."""
    plain = [_NOT_A_NAME.sub("", name).lower() for name in names]
    places: dict[str, int] = {}
    for field, aliases in _NAMES.items():
        place = next((plain.index(alias) for alias in aliases.split() if alias in plain), None)
        if place is not None and place not in places.values():
            places[field] = place
    return places


def json_fields(record: object) -> Fields:
    if not isinstance(record, dict):
        raise BadRecordError('not a JSON object; write a tweet as {"text": "..."}')
    values = list(record.values())
    return {field: values[place] for field, place in find_fields(tuple(record)).items()}


def parse_json(line: str | bytes) -> Fields:
    try:
        return json_fields(msgspec.json.decode(line))
    except UnicodeError:
        raise undecodable() from None
    except (msgspec.MsgspecError, RecursionError) as error:
        raise BadRecordError(f"not valid JSON ({error})") from None


def undecodable() -> BadRecordError:
    return BadRecordError(
        "holds bytes that do not decode; save it as UTF-8, or give --encoding, such as cp1252"
    )


def to_tweet(fields: Fields, dates: Dates, origin: bytes) -> Tweet:
    """Without an id, one is derived. `origin` tells apart tweets that have no author and time."""
    text = fields.get("text")
    if text is not None and not isinstance(text, str):
        raise BadRecordError(f"the text is a JSON {type(text).__name__}, not a string")
    if not text or text.isspace():
        raise BadRecordError("has no text")
    if len(text) > MAX_TEXT_CHARS:
        raise BadRecordError(f"the text has {len(text):,} characters, over {MAX_TEXT_CHARS:,}")
    if not text.isascii() and _SURROGATE.search(text):
        raise undecodable()
    time, author, lang = written_time(fields), short(fields, "author"), short(fields, "lang")
    tweet = Tweet(
        id=_id(fields, "id") or "",
        text=text.replace("\r\n", "\n").strip(),
        author=(author and author.removeprefix("@").lower()) or None,
        created_at=dates.read(time) if time else None,
        reply_to_id=_id(fields, "reply_to_id"),
        conversation_id=_id(fields, "conversation_id"),
        lang=lang and lang.lower(),
    )
    if not tweet.id:
        unique = b"" if tweet.author and tweet.created_at else origin
        tweet.id = "mw-" + digest(unique, tweet).hex()
    return tweet


def digest(before: bytes, tweet: Tweet) -> bytes:
    """Part of the stored format: derived ids must come out the same in every release."""
    time = tweet.created_at.isoformat() if tweet.created_at else ""
    content = "\n".join([tweet.author or "", time, tweet.text]).encode()
    return hashlib.blake2b(before + content, digest_size=12).digest()


def written_time(fields: Fields) -> str | None:
    """The time as it is written, with the time of day if that has a column of its own."""
    date, clock = short(fields, "created_at"), short(fields, "time")
    if date and clock and ":" not in date and ":" in clock:
        return f"{date} {clock}"
    return date


def short(fields: Fields, name: str) -> str | None:
    """A short value as a string, or None where it is blank."""
    value = fields.get(name)
    if value is None:
        return None
    if isinstance(value, bool | list | dict):
        raise BadRecordError(f"the {name} is a JSON {type(value).__name__}, not a string or number")
    written = str(value).strip()
    if not written.isascii() and _SURROGATE.search(written):
        raise undecodable()
    if len(written.encode()) > MAX_KEY_BYTES:
        raise BadRecordError(f"the {name} is longer than {MAX_KEY_BYTES} bytes")
    return None if written.lower() in _BLANKS else written


def _id(fields: Fields, name: str) -> str | None:
    """A rounded id has lost digits, and may be other tweets' too. It counts as missing."""
    value = short(fields, name)
    if value is None or value.isdigit():
        return None if value == "0" and name != "id" else value
    if _ROUNDED.fullmatch(value):
        return None
    number = _DRESSED_NUMBER.fullmatch(value)
    return number[1].replace(",", "") if number else value
