"""Reads a program's strings, dictionaries or data frame, by the code that reads a file."""

import functools
import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, get_args

from msgspec import Struct
from narwhals.dependencies import is_into_dataframe

from moodwire.connectors.columns.dates import DateOrder, Dates
from moodwire.connectors.columns.events import Contents, repair_text, times_in, to_event
from moodwire.connectors.columns.fields import DELETING
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.columns.layouts import Columns, Layouts
from moodwire.connectors.services.recognise import NO_TEXT, Shapes
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.library import frames
from moodwire.periods import zone_named
from moodwire.records import Deletion, Event, Post, Tweet, stamp

log = logging.getLogger("moodwire")

UNREADABLE = "cannot be read"


class GivenRow(Struct, gc=False):
    """What one row holds. A post's result answers it, or else there is a reason why none does."""

    events: tuple[Event, ...]
    answer: Post | str


class Reading:
    """Reads rows with the program's options."""

    def __init__(self, columns: Mapping[str, str], zone: str, date_order: DateOrder | None) -> None:
        if date_order and date_order not in get_args(DateOrder):
            raise MoodwireError(f"no date_order {date_order!r}; give dmy, mdy or ymd")
        with _arguments_named():
            self._columns = Columns.parse([f"{name}={its}" for name, its in columns.items()], _tell)
        self._dates = functools.partial(Dates, zone_named(zone), date_order)

    def whole(self, tweets: Any, call: int | None) -> list[GivenRow]:
        """Read all the rows, which together show what a column holds and how dates are meant."""
        is_frame = is_into_dataframe(tweets)
        rows = frames.checked(tweets).iter_rows(named=True) if is_frame else tweets
        records = list(records_of(rows))

        def times() -> Iterator[str]:
            shapes = Shapes(Layouts(self._columns, sample=records), takes_rows=True)
            return times_in(map(shapes.read_value, records))

        with _arguments_named():
            return list(_rows(self._contents(records, records, is_frame), self._dates(times), call))

    def streamed(self, records: Iterable[object], call: int | None) -> Iterator[GivenRow]:
        return _rows(self._contents(records), self._dates(), call)

    def _contents(
        self, records: Iterable[object], sample: Sequence[object] = (), is_frame: bool = False
    ) -> Iterator[Contents]:
        """What each record holds. If the first has no column of text, the whole call is wrong."""
        shapes = None
        for n, record in enumerate(records):
            if isinstance(record, str):
                repair_text(fields := {"text": record})
                yield [fields]
                continue
            if not shapes:  # It is made only now, to keep a call with a bare text quick.
                shapes = Shapes(Layouts(self._columns, _tell, sample=sample), takes_rows=True)
            contents = shapes.read_value(record)
            post = contents[0] if contents else {}
            if isinstance(post, BadRecordError):
                if not n and isinstance(record, dict) and str(post) == NO_TEXT:
                    raise MoodwireError(
                        f"no text among the columns {list(record)[:30]}; "
                        'name it, as in columns={"text": "Body"}'
                    )
            elif not n and is_frame and self._columns.chosen and "layout" in post:
                shapes.layouts.check(post["layout"])
            if isinstance(post, dict) and post.get("action") in DELETING and post.get("text"):
                del post["action"]  # Beside a text, it is somebody's note, as it is in a sheet.
            yield contents


def records_of(tweets: Any) -> Iterator[object]:
    """Each tweet as a text, or as the value that JSON would hold."""
    if isinstance(tweets, str | bytes | Mapping) or not isinstance(tweets, Iterable):
        raise MoodwireError(
            f"cannot label a {type(tweets).__name__}; "
            "give a list of tweets, even for one, a stream of them, or a data frame"
        )
    return map(_record, tweets)


def _record(tweet: object) -> object:
    if isinstance(tweet, Mapping):
        return {str(key): v if type(v) is str else _value(v) for key, v in tweet.items()}
    return tweet if isinstance(tweet, str | list) else ""


def _value(cell: object) -> object:
    """The cell, or None for what pandas puts in an empty one: NaN, NA or NaT."""
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return None if is_nan or type(cell).__name__ in ("NAType", "NaTType") else cell


def _rows(found: Iterable[Contents], dates: Dates, call: int | None) -> Iterator[GivenRow]:
    """The rows of a kept labeler's numbered `call` are read as Kafka's are, and others as a file's.

    So in such a call, a row without an id is always new unless it has an author and a time. And a
    time in the future, which would expire all context, is replaced by the present.
    """
    ids = DerivedIds() if call is None else DerivedIds(is_stream=True, place=b"%d" % call)
    for contents in found:
        read = [event for fields in contents if (event := to_event(fields, dates, ids))]
        for event in () if call is None else read:
            if isinstance(event, Deletion) or (isinstance(event, Tweet) and event.created_at):
                stamp(event, datetime.now(UTC))
        if len(read) == 1 and isinstance(read[0], Post):
            yield GivenRow((read[0],), read[0])
        else:
            events = tuple(event for event in read if not isinstance(event, BadRecordError))
            yield GivenRow(events, _answer(read))


def _answer(read: Sequence[Event | BadRecordError]) -> Post | str:
    posts = [event for event in read if isinstance(event, Post)]
    if len(posts) > 1:
        return f"holds {len(posts)} posts, but a row has one result; give each post as a row"
    if posts:
        return posts[0]
    if errors := [error for error in read if isinstance(error, BadRecordError)]:
        return f"{UNREADABLE}: {_with_arguments(str(errors[0]))}"
    if not read:
        return "is no public post"
    return "is only context" if isinstance(read[0], Tweet) else "is a deletion"


def _tell(note: str) -> None:
    log.info("%s", _with_arguments(note))


def _with_arguments(message: str) -> str:
    """A reader's message, with the library's arguments in place of the command's options.

    >>> _with_arguments("give --date-order dmy, or --column 'text=Full text'")
    'give date_order="dmy", or columns={"text": "Full text"}'
    """
    message = re.sub(r"--column '?(\w+)=([^';]*)'?", r'columns={"\1": "\2"}', message)
    message = re.sub(r"--(date-order|timezone) ([dmy]{3}|\w+/\w+)", r'--\1="\2"', message)
    for option, argument in ("date-order", "date_order"), ("timezone",) * 2, ("column", "columns"):
        message = message.replace(f"--{option}", argument)
    return message


@contextmanager
def _arguments_named() -> Iterator[None]:
    try:
        yield
    except MoodwireError as error:
        raise MoodwireError(_with_arguments(str(error))) from None
