"""A store's mentions and figures, for a notebook or a script."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict, Unpack, get_args

import msgspec

from moodwire import wiring
from moodwire.connectors.files.encoders import CellKind
from moodwire.dashboards.figures import View
from moodwire.dashboards.figures.analysis import Analysis
from moodwire.dashboards.figures.overview import Steps, net_sentiment, volume_of
from moodwire.dashboards.figures.wording import unmatched_note
from moodwire.dashboards.report import Report, report_of
from moodwire.errors import MoodwireError
from moodwire.library import frames
from moodwire.periods import DAY_S, HOUR_S, MINUTE_S, MONTH_S, WEEK_S
from moodwire.ports import Selection, Show
from moodwire.records import ALL, LABELS, Counts, Intent, Label, Topic

log = logging.getLogger("moodwire")

Step = Literal["minute", "hour", "day", "week", "month"]
_STEPS_S = dict(zip(get_args(Step), (MINUTE_S, HOUR_S, DAY_S, WEEK_S, MONTH_S), strict=True))
_MOST_STEPS, _STEPS_AT_ONCE = 200_000, 500
_MOST_SHIFTS = 10_000


class Scope(TypedDict, total=False):
    """The arguments that choose a part of the talk. They are the commands' flags."""

    period: str
    zone: str
    search: str
    topic: str


class StoreReader:
    """`moodwire.Store` reads what `watch` or the cluster has stored, also while they run.

    It holds nothing open between calls, so each call sees the store as it is then.
    """

    def __init__(
        self,
        data_dir: str | os.PathLike[str] | None = None,
        *,
        cluster: bool = False,
        config: str | os.PathLike[str] | None = None,
        backend: frames.Backend | None = None,
    ) -> None:
        if backend not in (None, *get_args(frames.Backend)):
            raise MoodwireError(f"there is no backend {backend!r}; give pandas or polars")
        self._settings = wiring.load_settings(data_dir=data_dir, config=config)
        self._cluster, self._backend = cluster, backend
        self.brands()  # A store that is not there is told of now.

    def brands(self) -> list[str]:
        """The watched brands."""
        with self._opened() as analysis:
            return list(analysis.brands())

    def mentions(
        self,
        brand: str = ALL,
        *,
        label: Label | None = None,
        intent: Intent | None = None,
        show: Show | None = None,
        author: str = "",
        **scope: Unpack[Scope],
    ) -> Any:
        """A frame with the rows and columns of `export --mentions`, in time order.

        Without `show`, it has the mentions that the figures count. Where no brand is watched, it
        has a row for each tweet.
        """
        show = show or ("counted" if label else "included")
        view = _view(scope, brand=brand, label=label, intent=intent, show=show, author=author)
        with self._opened() as analysis:
            export = analysis.export(view, by_mention=bool(analysis.brands()) or brand != ALL)
            for note in export.notes:
                log.warning("%s", note)
            table = wiring.layout_of(export).table(export.batches)
            return frames.made_of(frames.table_columns(table), view.zone, self._backend)

    def series(self, brand: str = ALL, *, step: Step = "day", **scope: Unpack[Scope]) -> Any:
        """A frame with a row for each brand and step. The steps follow the zone's clock."""
        if step not in _STEPS_S:
            raise MoodwireError(f"there is no step {step!r}; give {', '.join(_STEPS_S)}")
        view = _view(scope, brand=brand)
        with self._opened() as analysis:
            period, selection = analysis.exact(view)
            if period.length_s > _MOST_STEPS * _STEPS_S[step]:
                raise MoodwireError(f"over {_MOST_STEPS:,} steps of a {step}; give a longer step")
            edges, names = period.edges_every(_STEPS_S[step]), _named(analysis, selection)
            with analysis.narrowed(selection, period) as part:
                firsts = range(0, len(edges) - 1, _STEPS_AT_ONCE)
                runs = [Steps(part.queries, edges[n : n + _STEPS_AT_ONCE + 1]) for n in firsts]
        rows = [row for name in names for run in runs for row in _steps_of(name, run)]
        return frames.made_of(frames.row_columns(_OF_SERIES, rows), view.zone, self._backend)

    def themes(self, brand: str = ALL, **scope: Unpack[Scope]) -> Any:
        """A frame with a row for each of a brand's topics and found themes."""
        view, rows = _view(scope, brand=brand), []
        with self._opened() as analysis:
            period, selection = analysis.exact(view)
            with analysis.narrowed(selection, period) as part:
                for name in _named(analysis, selection):
                    now = Selection(brand=name).during(period)
                    found = part.summarise(part.queries, now, None, (), not view.topic)
                    rows += [_theme_row(name, its) for its in (*found.topics, *found.suggested)]
        return frames.made_of(frames.row_columns(_OF_THEMES, rows), view.zone, self._backend)

    def shifts(self, brand: str = ALL, *, period: str = "all", zone: str = "UTC") -> Any:
        """A frame with a row for each shift that touches the period, the oldest first."""
        with self._opened() as analysis:
            selection = analysis.selection(_view({"period": period, "zone": zone}, brand=brand))
            found = analysis.queries.shifts(selection, _MOST_SHIFTS)
        return frames.made_of(frames.shift_columns(found[::-1]), zone, self._backend)

    def report(
        self, brand: str | Iterable[str] = ALL, *, compare: str = "", **scope: Unpack[Scope]
    ) -> dict[str, Any]:
        """The report's JSON. As for the command, the period is the last seven days by default."""
        encoded = msgspec.json.encode(self._report(brand, compare, scope))
        return msgspec.json.decode(encoded, type=dict[str, Any])

    def report_html(
        self, brand: str | Iterable[str] = ALL, *, compare: str = "", **scope: Unpack[Scope]
    ) -> str:
        from moodwire.dashboards.report.layout import as_html

        return as_html(self._report(brand, compare, scope), self._settings.public_address)

    def _report(self, brand: str | Iterable[str], compare: str, scope: Scope) -> Report:
        view = _view({"period": "7d", **scope}, compare=compare)
        with self._opened() as analysis:
            return report_of(analysis, view, [brand] if isinstance(brand, str) else list(brand))

    @contextmanager
    def _opened(self) -> Iterator[Analysis]:
        with wiring.open_stores(self._settings, self._cluster) as stores:
            yield wiring.analysis_of(stores)


def _view(scope: Scope, **more: object) -> View:
    if unknown := scope.keys() - Scope.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    given = {"period": "all", "words": scope.get("search"), **scope, **more}
    try:
        return msgspec.convert({k: v for k, v in given.items() if v is not None}, View)
    except msgspec.ValidationError as error:
        name = str(error).rpartition("$.")[2].rstrip("`")
        written = f"{name.replace('words', 'search')}={given[name]!r}"
        raise MoodwireError(f"{written} is not understood; see docs/library.md") from None


def _named(analysis: Analysis, selection: Selection) -> list[str]:
    """The chosen brand, or else each that is watched, or else the whole stream."""
    names = list(analysis.brands() or [ALL]) if selection.brand == ALL else [selection.brand]
    if unmatched := [name for name in names if name in analysis.unmatched()]:
        log.warning("%s", unmatched_note(unmatched, "these rows"))
    return names


_OF_SERIES: dict[str, CellKind] = {
    "brand": "text",
    "start": "time",
    **dict.fromkeys(("volume", *LABELS, "unscored"), "count"),
    "net_sentiment": "number",
}
_OF_THEMES: dict[str, CellKind] = {
    **dict.fromkeys(("brand", "name", "found_in"), "text"),
    **dict.fromkeys(("count", *LABELS), "count"),
    "estimated": "flag",
    **dict.fromkeys(("query", "example"), "text"),
}


def _steps_of(brand: str, steps: Steps) -> Iterator[tuple[object, ...]]:
    each = zip(steps.edges, steps.counted(brand), steps.unscored(brand), strict=False)
    for start, labels, unscored in each:
        counts = Counts(unscored={"und": unscored})
        counts.negative, counts.neutral, counts.positive = labels
        time, net = datetime.fromtimestamp(start, UTC), net_sentiment(counts).value
        yield brand, time, volume_of(counts), *labels, unscored, net


def _theme_row(brand: str, its: Topic) -> tuple[object, ...]:
    counts = its.count, its.negative, its.neutral, its.positive
    example = its.examples[0].text if its.examples else None
    return brand, its.name, its.found_in, *counts, its.estimated, its.query, example
