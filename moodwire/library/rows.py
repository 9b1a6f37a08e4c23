"""Reads a program's strings, dictionaries or data frame as a file's rows are read."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, get_args

from narwhals.dependencies import is_into_dataframe

from moodwire.connectors.columns.dates import DateOrder, Dates
from moodwire.connectors.columns.fields import DELETING, Fields, to_event, written_time
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.columns.layouts import SAMPLE_ROWS, Columns, Layouts, flattened, set_text
from moodwire.connectors.files.order import Row, Sorter, TweetRow
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.library import frames
from moodwire.library.memory import CONFLICT
from moodwire.periods import zone_named
from moodwire.records import Event, Tweet, stamp
from moodwire.streams.pipeline.reconcile import Outcome

log = logging.getLogger("moodwire")

Record = dict[str, Any] | str  # a flat row, or a text alone
Read = Event | str  # or why there is no event


@dataclass(frozen=True)
class Reading:
    """The options for reading rows."""

    columns: Columns
    zone: tzinfo
    date_order: DateOrder | None

    @classmethod
    def of(cls, columns: Mapping[str, str], zone: str, date_order: DateOrder | None) -> "Reading":
        if date_order and date_order not in get_args(DateOrder):
            raise MoodwireError(f"no date_order {date_order!r}; give dmy, mdy or ymd")
        with _arguments_named():
            chosen = Columns.parse([f"{name}={its}" for name, its in columns.items()], log.info)
        return cls(chosen, zone_named(zone), date_order)

    def whole(self, tweets: Any, call: int | None = None) -> list[Read]:
        """One for each row. All rows have a say in what a column holds, and how dates are meant."""
        is_frame = is_into_dataframe(tweets)
        records = list(records_of(frames.rows_of(tweets) if is_frame else tweets))
        with _arguments_named():
            rows = list(_FieldFinder(self.columns, is_frame).fields(records))
            dates = Dates(self.zone, self.date_order, lambda: _times(rows))
            return list(map(_EventMaker(dates, call), rows))

    def streamed(self, batches: Iterable[list[Record]], call: int) -> Iterator[list[Read]]:
        finder = _FieldFinder(self.columns)
        event_of = _EventMaker(Dates(self.zone, self.date_order), call)
        for records in batches:
            yield list(map(event_of, finder.fields(records)))


def records_of(tweets: Any) -> Iterator[Record]:
    """Each is a copy, so a stream may fill the same dictionary again."""
    if isinstance(tweets, str | bytes | Mapping) or not isinstance(tweets, Iterable):
        raise MoodwireError(
            f"cannot label a {type(tweets).__name__}; "
            "give a list of tweets, even for one, a stream of them, or a data frame"
        )
    # A frame's empty cell is NaN, or another stand-in.
    return (
        flattened(tweet)[0]
        if isinstance(tweet, Mapping)
        else tweet
        if isinstance(tweet, str)
        else ""
        for tweet in tweets
    )


def in_time_order(rows: Sequence[Read]) -> tuple[list[Event], dict[int, str]]:
    """The deletions, then the last version of each tweet; and by row, why one is no event."""
    if len(rows) == 1 and not isinstance(rows[0], str):  # a web server's usual call
        return [rows[0]], {}
    sorter = _RowSorter()
    for n, row in enumerate(rows):
        if isinstance(row, str):
            sorter.reasons[n] = row
        else:
            sorter.add(Row(row, "", n))
    return [row.event for row in sorter.drain()], sorter.reasons


class _RowSorter(Sorter):
    """Keeps the reason for a row that is set aside, where a command would print it."""

    def __init__(self) -> None:
        super().__init__(Ledger(lambda _: None))
        self.reasons: dict[int, str] = {}

    def passed_over(self, row: TweetRow, outcome: Outcome) -> None:
        if outcome.verdict == "conflict":
            self.reasons[row.line] = CONFLICT


class _FieldFinder:
    """For one call. Rows without a text are an error until one has had a text."""

    def __init__(self, columns: Columns, is_frame: bool = False) -> None:
        self._layouts = Layouts(columns, lambda note: log.info("%s", _with_arguments(note)))
        self._is_frame, self._has_text = is_frame, False

    def fields(self, records: Sequence[Record]) -> Iterator[Fields]:
        for record in records:
            fields = self._picked(record, records)
            action, text = fields.pop("action", None), fields.get("text")
            self._has_text |= "text" in fields
            fields["text"] = text if isinstance(text, str) else None
            if fields["text"]:  # beside a text, an action is a note
                set_text(fields, fields["text"])
            elif isinstance(action, str) and action in DELETING:
                fields["action"] = action
            elif not self._has_text:
                raise MoodwireError(
                    f"no text among the columns {list(record)[:30]}; "
                    'name it, as in columns={"text": "Body"}'
                )
            yield fields

    def _picked(self, record: Record, among: Sequence[Record]) -> Fields:
        if isinstance(record, str):
            return {"text": record}
        layouts, keys, cells = self._layouts, tuple(record), list(record.values())
        sample = itertools.islice(among, 0 if ("", keys) in layouts.known else SAMPLE_ROWS)
        alike = (list(r.values()) for r in sample if isinstance(r, dict) and tuple(r) == keys)
        layout = layouts.of(keys, [cells, *alike], former=keys)
        if not layouts.has_told:
            layouts.announce(layout)
            if self._is_frame and layouts.columns.chosen:
                layouts.check(layout)
        return layout.fields(cells)


class _EventMaker:
    """The rows of a kept labeler's numbered `call` are read as Kafka's records, others as a file's.

    So there, a row that lacks an id, and an author or a time, is always new. And a time in the
    future, which would expire all context, gives way to the present.
    """

    def __init__(self, dates: Dates, call: int | None) -> None:
        self._dates, self._is_kept = dates, call is not None
        self._ids = DerivedIds() if call is None else DerivedIds(True, place=b"%d" % call)

    def __call__(self, fields: Fields) -> Read:
        try:
            event = to_event(fields, self._dates, self._ids)
        except BadRecordError as error:
            return f"cannot be read: {_with_arguments(str(error))}"
        if self._is_kept and (event.created_at or not isinstance(event, Tweet)):
            stamp(event, datetime.now(UTC))
        return event


def _times(rows: Iterable[Fields]) -> Iterator[str]:
    for fields in rows:
        with suppress(BadRecordError):
            if written := written_time(fields):
                yield written


def _with_arguments(message: str) -> str:
    """The readers' messages name the command line's options.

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
