"""Labelling from Python: a list or a data frame in, and one result for each row out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals
from narwhals.dependencies import is_into_dataframe
from narwhals.typing import IntoDataFrame

from moodwire.connectors.files.order import Row, Sorter, TweetRow
from moodwire.connectors.shapes.columns import SAMPLE_ROWS, Layouts, set_text
from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.fields import DELETING, Fields, to_event, written_time
from moodwire.connectors.shapes.ids import DerivedIds
from moodwire.connectors.shapes.nested import flattened
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.model.labeler import Labeler
from moodwire.model.other_languages import Languages
from moodwire.records import InContext, Post, Result, Tweet
from moodwire.streams.brands import Brands
from moodwire.streams.labelling import Labelling
from moodwire.streams.lifecycle import Outcome
from moodwire.streams.windows import ContextBuilder

Tweets = Iterable[str | Mapping[str, Any]] | IntoDataFrame


def label(
    tweets: Tweets,
    *,
    brands: Mapping[str, str] | None = None,
    model: str = "default",
    context: bool = True,
    languages: Languages | None = None,
) -> list[Result]:
    """One result for each tweet, in the order given. Context follows their times.

    A tweet is its text, or a row with a file's column names. One that cannot be read has no
    label, and gives its `reason`. `brands` has each name's query, or "" for the name itself.

    >>> [result.label for result in label(["Late again", "I love it", " "])]
    ['negative', 'positive', None]
    """
    watched, labelling = Brands(brands or {}), Labelling(Labeler.load(model, languages))
    rows = list(_rows(tweets))
    dates = Dates(column=lambda: filter(None, map(written_time, rows)))
    sorter, derived = _RowSorter(), DerivedIds()
    ids: dict[int, str] = {}
    for n, fields in enumerate(rows):
        try:
            sorter.add(Row(event := to_event(fields, dates, derived), "", n))
            ids[n] = event.id
            if not isinstance(event, Tweet):
                sorter.reasons[n] = "is a deletion"
        except BadRecordError as error:
            sorter.reasons[n] = f"cannot be read: {error}"
    items = [InContext(row.event) for row in sorter.tweets()]
    if context:
        ContextBuilder(len(items), watched.named_in_context).attach(items)
    found = {result.id: result for result in labelling(items, watched)[1]}
    return [
        _unlabelled(sorter.reasons[n])
        if n in sorter.reasons
        else found.get(ids[n]) or _unlabelled("was deleted", ids[n])
        for n in range(len(rows))
    ]


class _RowSorter(Sorter):
    """Keeps the reason for each row that has no result, where a command would print it."""

    def __init__(self) -> None:
        super().__init__(Ledger(lambda _: None))
        self.reasons: dict[int, str] = {}

    def passed_over(self, row: TweetRow, outcome: Outcome) -> None:
        if outcome.verdict == "conflict":
            self.reasons[row.line] = (
                "cannot be read: has the id of an earlier row with another text"
            )


def _rows(tweets: Any) -> Iterator[Fields]:
    if isinstance(tweets, str | bytes | Mapping):
        raise MoodwireError("give label a list of tweets, even for one, or a data frame")
    if is_into_dataframe(tweets):
        tweets = narwhals.from_native(tweets, eager_only=True).iter_rows(named=True)
    rows = [
        flattened(tweet if isinstance(tweet, Mapping) else {"text": tweet})[0] for tweet in tweets
    ]
    layouts, sample = Layouts(), rows[:SAMPLE_ROWS]
    for row in rows:
        keys, cells = tuple(row), list(row.values())
        alike = [] if ("", keys) in layouts.known else [r for r in sample if tuple(r) == keys]
        layout = layouts.of(keys, [cells, *(list(r.values()) for r in alike)], former=keys)
        fields = layout.fields(cells)
        action, text = fields.pop("action", None), fields.get("text")
        # A frame's empty cell is NaN, or another stand-in. Beside a text, an action is a note.
        fields["text"] = text if isinstance(text, str) else None
        if not fields["text"] and isinstance(action, str) and action in DELETING:
            fields["action"] = action
        elif "text" not in layout.places:
            raise MoodwireError(f"no text among the columns {list(row)}; name one text")
        if fields["text"]:
            set_text(fields, fields["text"])
        yield fields


def _unlabelled(reason: str, id: str = "") -> Result:
    result = Result.unscored(InContext(Post(id, "")))
    result.reason = reason
    return result
