"""Labelling from Python: a list or a data frame in, and one result for each row out."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals
from narwhals.dependencies import is_into_dataframe
from narwhals.typing import IntoDataFrame

from moodwire.connectors.files.order import Row, Sorter
from moodwire.connectors.shapes.columns import Columns
from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.fields import Fields, to_tweet, written_time
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.model.labeler import Labeler
from moodwire.records import InContext, Result, Tweet
from moodwire.streams.brands import Brands
from moodwire.streams.labelling import Labelling
from moodwire.streams.windows import Threader

Tweets = Iterable[str | Mapping[str, Any]] | IntoDataFrame


def label(
    tweets: Tweets,
    *,
    brands: Mapping[str, str] | None = None,
    model: str = "default",
    context: bool = True,
) -> list[Result]:
    """One result for each tweet, in the order given. Context follows their times.

    A tweet is its text, or a row with a file's column names. One that cannot be read has no
    label, and gives its `reason`. `brands` has each name's query, or "" for the name itself.

    >>> [result.label for result in label(["Late again", "I love it", " "])]
    ['negative', 'positive', None]
    """
    labelling = Labelling(Labeler.load(model), Brands(brands or {}))
    rows = list(_rows(tweets))
    dates = Dates(column=lambda: filter(None, map(written_time, rows)))
    sorter, faults, ids = Sorter(Ledger(lambda _: None)), {}, []
    texts: dict[str, str] = {}
    for n, fields in enumerate(rows):
        try:
            tweet = to_tweet(fields, dates, origin=str(n).encode())
            if texts.setdefault(tweet.id, tweet.text) != tweet.text:
                raise BadRecordError("has the id of an earlier row with another text")
            sorter.add(Row(tweet, "", n))
            ids.append(tweet.id)
        except BadRecordError as error:
            faults[n] = str(error)
            ids.append("")
    items = [InContext(row.tweet) for row in sorter.tweets()]
    if context:
        Threader(len(items)).attach(items)
    found = {result.id: result for result in labelling(items)[1]}
    return [found[id] if id else _unread(faults[n]) for n, id in enumerate(ids)]


def _rows(tweets: Any) -> Iterator[Fields]:
    if isinstance(tweets, str | bytes | Mapping):
        raise MoodwireError("give label a list of tweets, even for one, or a data frame")
    if is_into_dataframe(tweets):
        tweets = narwhals.from_native(tweets, eager_only=True).iter_rows(named=True)
    for tweet in tweets:
        row = tweet if isinstance(tweet, Mapping) else {"text": tweet}
        values, places = list(row.values()), Columns().find(tuple(map(str, row)))
        if "text" not in places:
            raise MoodwireError(f"no text among the columns {list(row)}; name one text")
        fields = {name: values[place] for name, place in places.items() if name != "action"}
        # A frame's empty cell is NaN, or another stand-in.
        yield fields if isinstance(fields["text"], str) else fields | {"text": None}


def _unread(cause: str) -> Result:
    result = Result.unscored(InContext(Tweet("", "")))
    result.reason = f"cannot be read: {cause}"
    return result
