"""What the values of a column look like."""

import re
from collections.abc import Callable, Sequence

from moodwire.connectors.columns.dates import is_time, is_zone
from moodwire.connectors.columns.fields import BLANKS, count_in, linked_id

_HANDLE = re.compile(r"'?@?(?!\d+$)[\w.-]{1,64}(?:@[\w.-]+)?")
_ID = re.compile(r"""(?:'|=?")?(?:(?=\D*\d)[\w:/.,+-]+|(?:at://|did:)\S+)"?""")
_GLOBAL_ID = re.compile(r"""(?:'|=?"|[A-Za-z]{1,5}[:_]? ?)?\d{17,19}"?|at://\S+/app\.bsky\.\S+""")
_CLOCK = re.compile(r"\d\d?(?::| ?[hH] ?)\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[Ee]\+\d+)?")
_DATED = re.compile(r"\d+[/.-]\d+[/.-]\d|.*\d:\d\d")
_FLAGS = {"true", "false", "yes", "no"}
_MOST = 0.6  # a few bad cells do not change what a column is

Test = Callable[[str], object]


def filled(cells: Sequence[object]) -> list[str]:
    """Those that are not blank, as text. A list or an object stands as a mark that fits nothing."""
    written = ("[]" if isinstance(c, list | dict) else str(c).strip()[:300] for c in cells)
    return [value for value in written if value.lower() not in BLANKS]


def mostly(test: Test, values: Sequence[str]) -> bool:
    return bool(values) and sum(bool(test(value)) for value in values) >= _MOST * len(values)


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_link(value: str) -> bool:
    return value.startswith(("http://", "https://")) and " " not in value


def is_global_id(value: str) -> bool:
    return bool(_GLOBAL_ID.fullmatch(value))


def is_id(value: str) -> bool:
    return bool(
        linked_id(value) or is_global_id(value) or (_ID.fullmatch(value) and not is_link(value))
    )


def is_name(value: str) -> bool:
    return (
        len(value) <= 64
        and is_words(value)
        and value.lower() not in _FLAGS
        and not _DATED.match(value)
    )


def is_handle(value: str) -> bool:
    return bool(_HANDLE.fullmatch(value)) and value.lower() not in _FLAGS


def is_words(value: str) -> bool:
    return not (is_number(value) or is_link(value) or value == "[]")


def is_date(value: str) -> bool:
    """A number is a time only under a heading that says so."""
    return not is_number(value) and is_time(value)


def is_prose(values: Sequence[str]) -> bool:
    words = sum(len(value.split()) for value in values)
    return bool(values) and words >= 3 * len(values) and not mostly(is_date, values[:5])


def kind_of(value: str) -> str:
    tests = {"number": is_number, "link": is_link, "id": is_global_id, "time": is_date}
    return next((kind for kind, test in tests.items() if test(value)), "words")


FITS: dict[str, Test] = {
    "text": is_words,
    "id": is_id,
    "url": is_link,
    "author": is_name,
    "author_id": is_id,
    "created_at": is_time,
    "time": _CLOCK.fullmatch,
    "timezone": is_zone,
    "lang": is_name,
    **dict.fromkeys(("reply_to_id", "conversation_id", "repost_of"), is_id),
    **dict.fromkeys(
        ("followers", "likes", "reposts", "replies"), lambda value: count_in(value) is not None
    ),
}
