"""Data frames in and out, through Narwhals, so that neither pandas nor Polars is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import narwhals as nw
from narwhals.dependencies import is_into_dataframe
from narwhals.dtypes import DType
from narwhals.exceptions import DuplicateError
from narwhals.typing import IntoDataFrameT

from moodwire.errors import MoodwireError
from moodwire.records import LABELS, Result, Shift, facet_names

Column = tuple[DType, list[Any]]
_TEXT, _NUMBER, _COUNT, _FLAG = nw.String(), nw.Float64(), nw.Int64(), nw.Boolean()
_TIME = nw.Datetime("us", "UTC")
_OF_RESULTS = ("intent", "reason", "language", "model")
_OF_MENTIONS = ("label", "intent", "excluded")
_OF_SHIFTS: dict[DType, tuple[str, ...]] = {
    _TEXT: ("id", "brand", "kind", "ending"),
    _TIME: ("started_at", "detected_at", "ended_at"),
    _NUMBER: ("baseline", "peak"),
    _COUNT: ("posts", "authors", "reach"),
    _FLAG: ("pages",),
}


def checked(frame: IntoDataFrameT) -> nw.DataFrame[IntoDataFrameT]:
    if not is_into_dataframe(frame):
        kind = type(frame).__name__
        raise MoodwireError(f"a {kind} is no data frame; give a DataFrame of pandas or Polars")
    try:
        return nw.from_native(frame, eager_only=True)
    except DuplicateError:
        raise MoodwireError("two of the frame's columns have one name; rename one") from None


def with_results(
    frame: IntoDataFrameT, results: Sequence[Result], brands: Iterable[str]
) -> IntoDataFrameT:
    """The frame with the results' columns. One of its own whose name is taken gains "input_"."""
    columns = {"label": _column(_TEXT, results, "label")}
    scores = [result.scores for result in results]
    columns |= {label: _column(_NUMBER, scores, label) for label in LABELS}
    columns |= {name: _column(_TEXT, results, name) for name in _OF_RESULTS}
    columns |= {"muted": _column(_FLAG, results, "muted"), "repeated": (_FLAG, _repeated(results))}
    facets = facet_names(results)
    columns |= {name: (_TEXT, [r.facets_of().get(name) for r in results]) for name in facets}
    for brand in brands:
        mentions = [result.mention_of(brand) for result in results]
        columns |= {f"{key}_{brand}": _column(_TEXT, mentions, key) for key in _OF_MENTIONS}
        said = [r.facets_of(brand) if brand in r.brands else {} for r in results]
        columns |= {f"{name}_{brand}": (_TEXT, [its.get(name) for its in said]) for name in facets}
    given, names = checked(frame), {}
    for name in columns.keys() & given.columns:
        names[name] = f"input_{name}"
        while names[name] in given.columns:
            names[name] = f"input_{names[name]}"
    added = _frame(columns, given).iter_columns()
    return given.rename(names).with_columns(*added).to_native()


def of_shifts(shifts: Sequence[Shift], like: IntoDataFrameT) -> IntoDataFrameT:
    columns = {n: _column(kind, shifts, n) for kind, names in _OF_SHIFTS.items() for n in names}
    about: dict[str, Callable[[Shift], Iterable[str]]] = {
        "themes": lambda shift: (theme.name for theme in shift.themes),
        "words": lambda shift: (driver.term for driver in shift.drivers.words),
        "example": lambda shift: (example.text for example in shift.examples[:1]),
    }
    columns |= {name: (_TEXT, [", ".join(of(s)) for s in shifts]) for name, of in about.items()}
    made: IntoDataFrameT = _frame(columns, checked(like)).to_native()
    return made


def _column(kind: DType, records: Sequence[object], key: str) -> Column:
    return kind, [record and attrgetter(key)(record) for record in records]


def _repeated(results: Sequence[Result]) -> list[bool]:
    """For each row, whether an earlier row is the same tweet."""
    first: dict[str, int] = {}
    return [bool(r.id) and first.setdefault(r.id, n) != n for n, r in enumerate(results)]


def _frame(columns: Mapping[str, Column], like: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    backend = like.implementation
    series = {n: nw.new_series(n, cells, of, backend=backend) for n, (of, cells) in columns.items()}
    return nw.from_dict(series)
