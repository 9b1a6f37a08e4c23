"""Data frames in and out, through Narwhals, so that neither pandas nor Polars is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, Literal, get_args

import narwhals as nw
from narwhals.dependencies import is_into_dataframe
from narwhals.dtypes import DType
from narwhals.exceptions import DuplicateError
from narwhals.typing import IntoDataFrameT

from moodwire.connectors.files.encoders import CellKind, OutputTable
from moodwire.errors import MoodwireError
from moodwire.records import LABELS, Result, Shift, facet_names

Backend = Literal["pandas", "polars"]
Column = tuple[CellKind, list[Any]]
_TYPES: dict[CellKind, DType] = {
    "text": nw.String(),
    "number": nw.Float64(),
    "count": nw.Int64(),
    "flag": nw.Boolean(),
    "time": nw.Datetime("us", "UTC"),
}
_OF_RESULTS = ("intent", "reason", "language", "model")
_OF_MENTIONS = ("label", "intent", "excluded")
_OF_SHIFTS: dict[CellKind, tuple[str, ...]] = {
    "text": ("id", "brand", "kind", "summary", "ending"),
    "time": ("started_at", "detected_at", "ended_at"),
    "number": ("baseline", "peak"),
    "count": ("posts", "authors", "reach"),
    "flag": ("pages",),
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
    columns = {"label": _column("text", results, "label")}
    scores = [result.scores for result in results]
    columns |= {label: _column("number", scores, label) for label in LABELS}
    columns |= {name: _column("text", results, name) for name in _OF_RESULTS}
    columns["muted"] = _column("flag", results, "muted")
    columns["repeated"] = "flag", _repeated(results)
    facets = facet_names(results)
    columns |= {name: ("text", [r.facets_of().get(name) for r in results]) for name in facets}
    for brand in brands:
        mentions = [result.mention_of(brand) for result in results]
        columns |= {f"{key}_{brand}": _column("text", mentions, key) for key in _OF_MENTIONS}
        said = [r.facets_of(brand) if brand in r.brands else {} for r in results]
        columns |= {f"{name}_{brand}": ("text", [its.get(name) for its in said]) for name in facets}
    given, names = checked(frame), {}
    for name in columns.keys() & given.columns:
        names[name] = f"input_{name}"
        while names[name] in given.columns:
            names[name] = f"input_{names[name]}"
    added = _frame(columns, given.implementation).iter_columns()
    return given.rename(names).with_columns(*added).to_native()


def of_shifts(shifts: Sequence[Shift], like: IntoDataFrameT) -> IntoDataFrameT:
    made: IntoDataFrameT = _frame(shift_columns(shifts), checked(like).implementation).to_native()
    return made


def shift_columns(shifts: Sequence[Shift]) -> dict[str, Column]:
    columns = {n: _column(kind, shifts, n) for kind, names in _OF_SHIFTS.items() for n in names}
    about: dict[str, Callable[[Shift], Iterable[str]]] = {
        "themes": lambda shift: (theme.name for theme in shift.themes),
        "words": lambda shift: (driver.term for driver in shift.drivers.words),
        "example": lambda shift: (example.text for example in shift.examples[:1]),
    }
    columns |= {name: ("text", [", ".join(of(s)) for s in shifts]) for name, of in about.items()}
    return columns


def table_columns(table: OutputTable) -> dict[str, Column]:
    columns: dict[str, Column] = {name: (kind, []) for name, kind in table.kinds.items()}
    for batch in table.batches:
        for (_, cells), more in zip(columns.values(), batch, strict=True):
            cells += more
    return columns


def row_columns(
    kinds: Mapping[str, CellKind], rows: Sequence[Sequence[object]]
) -> dict[str, Column]:
    return {name: (kinds[name], [row[n] for row in rows]) for n, name in enumerate(kinds)}


def made_of(columns: Mapping[str, Column], zone: str, backend: Backend | None) -> Any:
    """A frame with its times in the zone. Without a `backend`, pandas is tried and then Polars."""
    wanted = [name for name in get_args(Backend) if backend in (None, name)]
    if not (installed := [name for name in wanted if find_spec(name)]):
        raise MoodwireError(f"a data frame needs {backend or 'pandas or polars'}; pip install it")
    times = [name for name, (kind, _) in columns.items() if kind == "time"]
    frame = _frame(columns, nw.Implementation.from_backend(installed[0]))
    return frame.with_columns(nw.col(name).dt.convert_time_zone(zone) for name in times).to_native()


def _column(kind: CellKind, records: Sequence[object], key: str) -> Column:
    return kind, [record and attrgetter(key)(record) for record in records]


def _repeated(results: Sequence[Result]) -> list[bool]:
    """For each row, whether an earlier row is the same tweet."""
    first: dict[str, int] = {}
    return [bool(r.id) and first.setdefault(r.id, n) != n for n, r in enumerate(results)]


def _frame(columns: Mapping[str, Column], backend: Any) -> nw.DataFrame[Any]:
    def series(name: str, kind: CellKind, cells: list[Any]) -> nw.Series[Any]:
        has_gaps = kind == "count" and backend.is_pandas_like() and None in cells
        # pandas holds whole numbers with gaps as floats, also when it reads them from a file.
        return nw.new_series(name, cells, _TYPES["number" if has_gaps else kind], backend=backend)

    return nw.from_dict({name: series(name, *column) for name, column in columns.items()})
