"""A list, a stream or a data frame in, and one result for each row out."""

import itertools
import logging
import os
import threading
from collections import ChainMap, OrderedDict, deque
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from typing import Any, TypedDict, Unpack, get_args, overload

from narwhals.typing import IntoDataFrame, IntoDataFrameT

from moodwire import wiring
from moodwire.connectors.columns.dates import DateOrder
from moodwire.connectors.files.order import Row, Sorter, TweetRow
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.library import frames
from moodwire.library.rows import UNREADABLE, GivenRow, Reading, records_of
from moodwire.ports import Languages
from moodwire.records import (
    Deletion,
    EngineName,
    Erasure,
    Event,
    InContext,
    Parent,
    Post,
    Result,
    Sensitivity,
    Shift,
    Tweet,
)
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.batching import Batcher
from moodwire.streams.pipeline.labelling import Labelled, Labelling
from moodwire.streams.pipeline.reconcile import (
    Deletions,
    Outcome,
    edited_reposts,
    reconcile,
    replaced_versions,
)
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.text.words import visible

log = logging.getLogger("moodwire")

Given = str | Mapping[str, Any]  # a tweet's text, or a row with a file's column names
Tweets = Iterable[Given] | IntoDataFrame
_BATCH_SIZE = 1024
_DELETED = "was deleted"
_CONFLICT = f"{UNREADABLE}: has the id of an earlier row with another text"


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
    cores: int | None


class Labeler:
    """Loads the model once, and reads each tweet with those of earlier calls. Threads may share it.

    `brands` is a list of names, or maps each name to its query. The labeler keeps the last
    `remember` tweets.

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
        cores: int | None = None,
        remember: int = 50_000,
    ) -> None:
        if remember < 1:
            raise MoodwireError(f"cannot remember {remember} tweets; give 1 or more")
        self._brands, self._has_context = Brands(_queries(brands), _names(muted, "muted")), context
        self._reading = Reading(columns or {}, timezone, date_order)
        self._labelling = wiring.open_labelling(os.fspath(model), languages, engine, cores=cores)
        self._memory = _Memory(self._labelling, self._brands, remember, context)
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
            return self._whole(tweets)
        if read_ahead < 0:
            raise MoodwireError(f"cannot read {read_ahead} tweets ahead; give 0 or more")
        return self._streamed(records_of(tweets), read_ahead)

    def label_frame(self, frame: IntoDataFrameT) -> IntoDataFrameT:
        """A copy of the frame, with its rows and its index, and the results as plain columns."""
        results = self._whole(frames.checked(frame))
        return frames.with_results(frame, results, self._brands.queries)

    def _whole(self, tweets: Any) -> list[Result]:
        rows = self._reading.whole(tweets, next(self._calls))
        events = _in_time_order(rows)
        batches = (events[n : n + _BATCH_SIZE] for n in range(0, len(events), _BATCH_SIZE))
        found = {post.id: result for batch in batches for post, result in self._memory.label(batch)}
        return _answers(rows, found)

    def _once(self, tweets: Any) -> list[Result]:
        """Label the rows as a file's, and remember nothing of them."""
        rows = self._reading.whole(tweets, None)
        return _answers(rows, {r.id: r for _, results in self._each(rows) for r in results})

    def _each(self, rows: list[GivenRow]) -> Iterator[Labelled]:
        posts, brands = [e for e in _in_time_order(rows) if isinstance(e, Tweet)], self._brands
        builder = ContextBuilder(len(posts), brands.named_in_context) if self._has_context else None
        return self._labelling.each(batches_of(posts, _BATCH_SIZE, builder), brands, len(posts))

    def _streamed(self, records: Iterator[object], read_ahead: int) -> Generator[Result]:
        rows = self._reading.streamed(records, next(self._calls))
        batches = ([row] for row in rows)
        if read_ahead:
            batches = Batcher(read_ahead, wait_s=0, ahead=1).read_ahead(rows)
        with closing(batches):
            for batch in batches:
                labelled = self._memory.label([event for row in batch for event in row.events])
                found = {id(post): result for post, result in labelled}
                for its in (row.answer for row in batch):
                    yield _unlabelled(its) if isinstance(its, str) else found[id(its)]

    def _shifts(self, tweets: Tweets, sensitivity: Sensitivity) -> list[Shift]:
        rows = self._reading.whole(tweets, None)
        found, uncovered = wiring.find_shifts(self._each(rows), self._brands, [sensitivity])
        reasons = [(n, row.answer) for n, row in enumerate(rows) if isinstance(row.answer, str)]
        if unread := [(n, reason) for n, reason in reasons if reason.startswith(UNREADABLE)]:
            log.warning("rows set aside: %d; row %d %s", len(unread), *unread[0])
        if uncovered:
            log.warning("too few dated tweets for a baseline: %s", ", ".join(sorted(uncovered)))
        return found


def label(tweets: Tweets, **options: Unpack[Options]) -> list[Result]:
    """One result for each tweet, in the order given. Context follows their times.

    It loads the model for this call alone. For many calls, keep a `Labeler`.

    >>> [result.label for result in label(["Late again", "I love it", " "])]
    ['negative', 'positive', None]
    """
    return Labeler(**options)._once(tweets)


def label_frame(frame: IntoDataFrameT, **options: Unpack[Options]) -> IntoDataFrameT:
    """A copy of the frame, with its rows and its index, and the results as plain columns."""
    labeler = Labeler(**options)
    return frames.with_results(frame, labeler._once(frames.checked(frame)), labeler._brands.queries)


def shifts(
    tweets: Tweets, *, sensitivity: Sensitivity = "normal", **options: Unpack[Options]
) -> list[Shift]:
    """The shifts that these tweets would have raised, oldest first, as the command finds them."""
    if sensitivity not in get_args(Sensitivity):
        raise MoodwireError(f"no sensitivity {sensitivity!r}; give low, normal or high")
    return Labeler(**options)._shifts(tweets, sensitivity)


def shifts_frame(
    frame: IntoDataFrameT, *, sensitivity: Sensitivity = "normal", **options: Unpack[Options]
) -> IntoDataFrameT:
    """`shifts` as a frame of the same kind, with a row for each."""
    found = shifts(frames.checked(frame), sensitivity=sensitivity, **options)
    return frames.of_shifts(found, frame)


class _Memory:
    """The last `size` tweets with their results and windows, and as many deletions.

    A tweet that is forgotten leaves the windows too, so a deletion reaches all that is left of it.
    Threads take turns, a batch at a time.
    """

    def __init__(self, labelling: Labelling, brands: Brands, size: int, context: bool) -> None:
        self._labelling, self._brands, self._size = labelling, brands, size
        self._contexts = ContextBuilder(size, brands.named_in_context) if context else None
        self._known: OrderedDict[str, Tweet] = OrderedDict()
        self._latest_deletions: deque[Deletion] = deque(maxlen=size)
        self._deletions = Deletions()
        self._turn = threading.Lock()

    def label(self, events: Sequence[Event]) -> Iterator[tuple[Post, Result]]:
        """Each post among the events, with its result. A repeat gets the result that it had."""
        with self._turn:
            self._delete([event for event in events if not isinstance(event, Tweet)])
            tweets = [event for event in events if isinstance(event, Tweet)]
            self._delete(self._deletions.implied(t for t in tweets if t.id not in self._known))
            results = self._label(tweets)
            known = self._known
            if edits := [known[t.id] for t in tweets if t.version and t.id in known]:
                self._label([*edited_reposts(known.values(), edits)])
            self._erase([known.popitem(last=False)[1] for _ in range(len(known) - self._size)])
        return zip((e for e in events if isinstance(e, Post)), results, strict=True)

    def _label(self, tweets: list[Post | Parent]) -> list[Result]:
        # What is new is remembered only once it has its result, in case the model fails.
        outcomes = reconcile(tweets, ChainMap({}, self._known), self._deletions)
        fresh = []
        for tweet, (verdict, earlier) in zip(tweets, outcomes, strict=True):
            if verdict in ("new", "edit"):
                fresh.append(InContext(tweet))
            elif earlier and isinstance(tweet, Parent):  # It may have left its window since.
                fresh.append(InContext(Parent.of(earlier)))
        if self._contexts:
            self._contexts.attach([*fresh, *map(InContext, replaced_versions(outcomes))])
        results = self._labelling(fresh, self._brands)[1]
        pairs = zip(tweets, outcomes, strict=True)
        self._known.update((t.id, t) for t, its in pairs if isinstance(t, Parent) and its.is_kept)
        self._known.update((result.id, result) for result in results)
        pairs = zip(tweets, outcomes, strict=True)
        return [self._answer(t, its) for t, its in pairs if isinstance(t, Post)]

    def _answer(self, post: Post, outcome: Outcome) -> Result:
        if outcome.verdict == "conflict":
            return _unlabelled(_CONFLICT)
        result = self._known.get((outcome.earlier or post).id)
        return result if isinstance(result, Result) else _unlabelled(_DELETED, post.id)

    def _delete(self, deletions: list[Deletion]) -> None:
        if deletions:
            self._latest_deletions += deletions
            self._deletions = Deletions(self._latest_deletions)
            gone = list(filter(Deletions(deletions).reach, self._known.values()))
            self._erase([self._known.pop(tweet.id) for tweet in gone])
            self._delete(self._deletions.implied(gone))

    def _erase(self, tweets: Iterable[Tweet]) -> None:
        if self._contexts and (erasures := [InContext(Erasure.of(tweet)) for tweet in tweets]):
            self._contexts.attach(erasures)


def _in_time_order(rows: list[GivenRow]) -> list[Event]:
    """The deletions, then each tweet's last version. A row whose id is taken gets that reason."""
    if len(rows) == 1 and len(rows[0].events) == 1:  # A web server's usual call needs no sorting.
        return list(rows[0].events)

    def note_dropped(row: TweetRow, outcome: Outcome) -> None:
        if outcome.verdict == "conflict" and isinstance(rows[row.line].answer, Post):
            rows[row.line] = GivenRow((), _CONFLICT)
        elif rows[row.line].answer == row.event and isinstance(outcome.earlier, Post):
            rows[row.line] = GivenRow((), outcome.earlier)

    sorter = Sorter(Ledger(lambda _: None), note_dropped)
    for n, row in enumerate(rows):
        for event in row.events:
            sorter.add(Row(event, "", n))
    return [row.event for row in sorter.drain()]


def _answers(rows: list[GivenRow], found: Mapping[str, Result]) -> list[Result]:
    def answer(its: Post | str) -> Result:
        if isinstance(its, str):
            return _unlabelled(its)
        return found.get(its.id) or _unlabelled(_DELETED, its.id)

    return [answer(row.answer) for row in rows]


def _unlabelled(reason: str, id: str = "") -> Result:
    result = Result.unscored(InContext(Post(id, "")))
    result.reason = reason
    return result


def _queries(brands: Mapping[str, str] | Iterable[str] | None) -> Mapping[str, str]:
    if not isinstance(brands, Mapping):
        return dict.fromkeys(map(visible, _names([] if brands is None else brands, "brands")), "")
    _names([*brands, *filter(None, brands.values())], "brands")
    return {visible(name): query or "" for name, query in brands.items()}


def _names(given: Iterable[str], argument: str) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise MoodwireError(f"{argument} holds {wrong[0]!r}; give each as a string")
    return names
