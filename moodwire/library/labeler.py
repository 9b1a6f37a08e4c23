"""A list, a stream or a data frame in, and one result for each row out."""

import itertools
import logging
import os
import tempfile
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args, overload

from narwhals.typing import IntoDataFrame, IntoDataFrameT

from moodwire.connectors.columns.dates import DateOrder
from moodwire.errors import MoodwireError
from moodwire.library import frames
from moodwire.library.ahead import ready_batches
from moodwire.library.memory import DELETED, DELETION, Memory, unlabelled
from moodwire.library.rows import Read, Reading, Record, in_time_order, records_of
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.serving.other_languages import Languages
from moodwire.records import EngineName, Post, Result, Sensitivity, Shift, Tweet
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of

log = logging.getLogger("moodwire")

Given = str | Mapping[str, Any]  # a tweet's text, or a row with a file's column names
Tweets = Iterable[Given] | IntoDataFrame
_BATCH_SIZE = 1024
_EVERY_TWEET = 2**62


class Options(TypedDict, total=False):
    """`Labeler`'s arguments, for the functions that make one."""

    brands: Mapping[str, str] | Iterable[str] | None
    muted: Iterable[str]
    model: str | os.PathLike[str]
    engine: EngineName
    languages: Languages | None
    context: bool
    columns: Mapping[str, str] | None
    timezone: str
    date_order: DateOrder | None


class Labeler:
    """Loads the model once, and reads each tweet with those of earlier calls. Threads may share it.

    `brands` has names, or each name's query. It keeps the last `remember` tweets.

    >>> labeler = Labeler(brands=["Acme"])
    >>> first = labeler.label([{"id": 1, "text": "My Acme kettle broke again, awful"}])
    >>> labeler.label([{"id": 2, "text": "Same here", "reply_to_id": 1}])[0].brands
    ['Acme']
    """

    def __init__(
        self,
        *,
        brands: Mapping[str, str] | Iterable[str] | None = None,
        muted: Iterable[str] = (),
        model: str | os.PathLike[str] = "default",
        engine: EngineName = "auto",
        languages: Languages | None = None,
        context: bool = True,
        columns: Mapping[str, str] | None = None,
        timezone: str = "UTC",
        date_order: DateOrder | None = None,
        remember: int = 50_000,
    ) -> None:
        if remember < 1:
            raise MoodwireError(f"cannot remember {remember} tweets; give 1 or more")
        self._brands, self._has_context = Brands(_queries(brands), _names(muted, "muted")), context
        self._reading = Reading.of(columns or {}, timezone, date_order)
        self._labelling = Labelling(BatchLabeler.load(os.fspath(model), languages, engine))
        self._memory = Memory(self._labelling, self._brands, remember, context)
        self._calls = itertools.count()

    @overload
    def label(self, tweets: Iterator[Given], *, read_ahead: int = ...) -> Generator[Result]: ...
    @overload
    def label(self, tweets: Collection[Given] | IntoDataFrame) -> list[Result]: ...
    @overload
    def label(self, tweets: Iterable[Given], *, read_ahead: int = ...) -> Iterable[Result]: ...

    def label(self, tweets: Tweets, *, read_ahead: int = _BATCH_SIZE) -> Iterable[Result]:
        """One result for each tweet, in the order given. One that has no label gives its `reason`.

        A list or a frame gives a list, and its context follows the tweets' times. What has no
        length is a stream, and gives each result as soon as it can. Another thread reads up to
        `read_ahead` of its tweets; with 0, this one reads each when its result is asked for.
        """
        if isinstance(tweets, Sized):
            return self._whole(tweets, next(self._calls))
        if read_ahead < 0:
            raise MoodwireError(f"cannot read {read_ahead} tweets ahead; give 0 or more")
        return self._streamed(records_of(tweets), read_ahead)

    def label_frame(self, frame: IntoDataFrameT) -> IntoDataFrameT:
        """A copy of the frame, with its rows and its index, and the results as plain columns."""
        return self._frame(frame, next(self._calls))

    def _whole(self, tweets: Any, call: int | None = None) -> list[Result]:
        rows = self._reading.whole(tweets, call)
        events, reasons = in_time_order(rows)
        found: dict[str, Result] = {}
        for start in range(0, len(events), _BATCH_SIZE):
            batch = events[start : start + _BATCH_SIZE]
            results = zip(batch, self._memory.label(batch), strict=True)
            found |= {event.id: result for event, result in results if isinstance(event, Tweet)}
        return [
            found.get(row.id) or unlabelled(DELETED, row.id)
            if isinstance(row, Tweet) and n not in reasons
            else unlabelled(reasons.get(n, DELETION))
            for n, row in enumerate(rows)
        ]

    def _frame(self, frame: IntoDataFrameT, call: int | None = None) -> IntoDataFrameT:
        results = self._whole(frames.checked(frame), call)
        return frames.with_results(frame, results, self._brands.queries)

    def _streamed(self, records: Iterator[Record], read_ahead: int) -> Generator[Result]:
        with closing(ready_batches(records, read_ahead)) as batches:
            for rows in self._reading.streamed(batches, next(self._calls)):
                results = iter(self._memory.label([r for r in rows if not isinstance(r, str)]))
                yield from (unlabelled(r) if isinstance(r, str) else next(results) for r in rows)

    def _shifts(self, rows: Sequence[Read], sensitivity: Sensitivity) -> list[Shift]:
        from moodwire.connectors.stores.sqlite.queries import SqliteQueries
        from moodwire.connectors.stores.sqlite.store import SqliteStore
        from moodwire.streams.alerting.policy import Policy
        from moodwire.streams.alerting.replay import replay

        events, reasons = in_time_order(rows)
        posts, brands = [event for event in events if isinstance(event, Post)], self._brands
        builder = ContextBuilder(len(posts), brands.named_in_context) if self._has_context else None
        batches = self._labelling.each(batches_of(posts, _BATCH_SIZE, builder), brands)
        with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
            queries = SqliteQueries(Path(folder))
            found, uncovered = replay(batches, brands, [Policy(sensitivity)], store, queries)
        if reasons:
            log.warning("rows set aside: %d; row %d %s", len(reasons), *min(reasons.items()))
        if uncovered:
            log.warning("too few dated tweets for a baseline: %s", ", ".join(sorted(uncovered)))
        return found


def label(tweets: Tweets, **options: Unpack[Options]) -> list[Result]:
    """One result for each tweet, in the order given. Context follows their times.

    It loads the model for this call alone. For many calls, keep a `Labeler`.

    >>> [result.label for result in label(["Late again", "I love it", " "])]
    ['negative', 'positive', None]
    """
    return Labeler(**options, remember=_EVERY_TWEET)._whole(tweets)


def label_frame(frame: IntoDataFrameT, **options: Unpack[Options]) -> IntoDataFrameT:
    """A copy of the frame, with its rows and its index, and the results as plain columns."""
    return Labeler(**options, remember=_EVERY_TWEET)._frame(frame)


def shifts(
    tweets: Tweets, *, sensitivity: Sensitivity = "normal", **options: Unpack[Options]
) -> list[Shift]:
    """The shifts that these tweets would have raised, oldest first, as the command finds them."""
    if sensitivity not in get_args(Sensitivity):
        raise MoodwireError(f"no sensitivity {sensitivity!r}; give low, normal or high")
    labeler = Labeler(**options)
    return labeler._shifts(labeler._reading.whole(tweets), sensitivity)


def shifts_frame(
    frame: IntoDataFrameT, *, sensitivity: Sensitivity = "normal", **options: Unpack[Options]
) -> IntoDataFrameT:
    """`shifts` as a frame of the same kind, with a row for each."""
    found = shifts(frames.checked(frame), sensitivity=sensitivity, **options)
    return frames.of_shifts(found, frame)


def _queries(brands: Mapping[str, str] | Iterable[str] | None) -> Mapping[str, str]:
    if not isinstance(brands, Mapping):
        return dict.fromkeys(_names([] if brands is None else brands, "brands"), "")
    _names([*brands, *filter(None, brands.values())], "brands")
    return {name: query or "" for name, query in brands.items()}


def _names(given: Iterable[str], argument: str) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise MoodwireError(f"{argument} holds {wrong[0]!r}; give each as a string")
    return names
