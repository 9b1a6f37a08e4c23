"""The report: all that it says, which is its JSON, and the same as HTML."""

import functools
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import urlencode

import jinja2
import msgspec
from msgspec import Struct, structs

from moodwire.dashboards.figures import Figures, Hour, People, ToAnswer
from moodwire.dashboards.figures.overview import BrandFigures
from moodwire.dashboards.figures.wording import many, percent, signed, verdict, worded
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, Period
from moodwire.ports import Selection, Summarise
from moodwire.records import ALL, KINDS, Bulletin, Shift, Topic
from moodwire.sources import link_to
from moodwire.text.words import clipped

_MOST_STEPS, _MOST_LISTED = 32, 5
_MOST_BYTES = 1_000_000
_MOST_ROWS, _MOST_LINES = 256, 10  # brands in the table, and in a chat message
_CHART_PX, _MOST_LABELS = 96, 8


class BrandReport(BrandFigures, kw_only=True):
    summary: str
    worst_hour: Hour | None
    topics: list[Topic]
    suggested: list[Topic]
    people: People
    to_answer: list[ToAnswer]


class Report(Struct, kw_only=True):
    title: str
    summary: str
    period: Period
    before: Period | None
    silences: list[Period]
    edges: list[int]
    step_s: int
    whole: BrandFigures
    brands: list[BrandReport]  # the largest first; without brands, the whole stream as "all"
    shifts: list[Shift]


def report_of(
    figures: Figures, period: Period, brands: Sequence[str], summarise: Summarise
) -> Report:
    """The report on some brands, or on all that are watched if none is given.

    Share of voice is always among all the watched brands.
    """
    days = (period.end - period.start) / DAY_S
    overview = figures.overview(period, math.ceil(days) if 5 <= days < _MOST_STEPS else _MOST_STEPS)
    names = {figures.brand_named(brand) for brand in brands} - {ALL}
    chosen = [its for its in overview.brands if its.brand in names or not names]

    def in_full(its: BrandFigures) -> BrandReport:
        now = _during(its.brand, period)
        before = _during(its.brand, overview.before) if overview.before else None
        topics = summarise(now, before, overview.edges)
        return BrandReport(
            **structs.asdict(its),
            summary=verdict(overview, its.brand),
            worst_hour=figures.worst_hour(period, its.brand),
            topics=topics.topics,
            suggested=topics.suggested,
            people=figures.people(now, _MOST_LISTED),
            to_answer=figures.to_answer(now, _MOST_LISTED),
        )

    if unwatched := names.difference(its.brand for its in chosen):
        raise MoodwireError(f"{min(unwatched)} is no longer watched, so there is no report on it")
    only = chosen[0].brand if len(chosen) == 1 else ALL
    return Report(
        title=f"{'Brand' if only == ALL else only} report, {period.words}",
        summary=verdict(
            structs.replace(overview, brands=chosen) if only == ALL else overview, only
        ),
        period=period,
        before=overview.before,
        silences=overview.silences,
        edges=overview.edges,
        step_s=overview.step_s,
        whole=overview.whole,
        brands=list(map(in_full, chosen or [overview.whole])),
        shifts=[shift for shift in overview.shifts if shift.brand in names or not names],
    )


def _during(brand: str, period: Period) -> Selection:
    return Selection(brand=brand, show="counted", start=period.start, end=period.end)


def as_html(report: Report, public_url: str | None = None) -> str:
    """The report as a page, laid out with tables, which mail programs show and printers print.

    If it is too large, the smallest brands lose their sections, and then their rows, until it fits.
    """

    def page(**view: str) -> str | None:
        period = f"{report.period.start}..{report.period.end}"
        query = urlencode(view | {"period": period})
        return f"{public_url.rstrip('/')}/?{query}" if public_url else None

    rows = sections = min(len(report.brands), _MOST_ROWS)
    while True:
        html = _template().render(report=report, rows=rows, sections=sections, page=page)
        if len(html.encode()) < _MOST_BYTES or not rows:
            return html
        rows, sections = (rows, sections * 2 // 3) if sections else (rows // 2, 0)


def bulletin_of(report: Report, public_url: str | None) -> Bulletin:
    """The report in the forms that a route may send."""
    lines = [report.summary]
    if len(report.brands) > 1:
        lines += [f"{its.brand}: {its.summary}" for its in report.brands[:_MOST_LINES]]
    if (more := len(report.brands) - _MOST_LINES) > 0:
        lines.append(f"And {many(more, 'smaller brand')}.")
    return Bulletin(report.title, lines, as_html(report, public_url), msgspec.to_builtins(report))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clipped": clipped,
        "commas": "{:,}".format,
        "gravest_first": _gravest_first,
        "many": many,
        "moment": _moment,
        "percent": percent,
        "worded": worded,
    }
    helpers = {"columns": _columns, "link_to": link_to}
    return environment.get_template("report.html", globals=helpers)


def _moment(time: datetime | int, period: Period) -> str:
    local = period.local(time.timestamp() if isinstance(time, datetime) else time)
    year = f" {local.year}" if period.end - period.start > 300 * DAY_S else ""
    return f"{local:%a} {local.day} {local:%b}{year}, {local:%H:%M}"


def _gravest_first(shifts: list[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda shift: (KINDS.index(shift.kind), -shift.reach))


def _columns(report: Report, its: BrandReport) -> Iterator[dict[str, object]]:
    """The chart's columns. A `span` is how many columns a label has room under."""
    tallest, every = max(map(sum, its.series)), math.ceil(len(its.series) / _MOST_LABELS)
    for n, (start, counts) in enumerate(zip(report.edges, its.series, strict=False)):
        (negative, _, positive), total = counts, sum(counts)
        yield {
            "label": _step_label(report, start),
            "span": min(every, len(its.series) - n),
            "total": total,
            "net": signed((positive - negative) / total) if total else "",
            "heights": [math.ceil(_CHART_PX * count / max(tallest, 1)) for count in counts],
        }


def _step_label(report: Report, start_s: int) -> str:
    local, days = report.period.local(start_s), (report.period.end - report.period.start) / DAY_S
    if report.step_s < DAY_S:
        return f"{local:%a %H:%M}" if days > 1.1 else f"{local:%H:%M}"
    if report.step_s < 28 * DAY_S:
        return f"{local:%a} {local.day}" if days < 8 else f"{local.day} {local:%b}"
    return f"{local:%b %Y}"
