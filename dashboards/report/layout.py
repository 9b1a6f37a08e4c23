"""The report as a page of HTML, and as a message."""

import functools
import math
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlencode

import jinja2
import msgspec

from moodwire.dashboards.figures import wording
from moodwire.dashboards.figures.overview import BrandFigures, scale_of
from moodwire.dashboards.figures.wording import many, signed
from moodwire.dashboards.report import BrandReport, Report
from moodwire.periods import DAY_S
from moodwire.records import KINDS, Bulletin, Shift
from moodwire.sources import link_to
from moodwire.text.languages import language_name
from moodwire.text.words import clipped

_MOST_BYTES = 1_000_000
_MOST_ROWS, _MOST_RIVALS = 256, 10  # in the table
_MOST_LINES, _MOST_INCIDENTS = 10, 2  # in a chat message
_CHART_PX, _MOST_LABELS = 96, 8


def as_html(report: Report, public_url: str | None = None) -> str:
    """The report as a page, laid out with tables, which mail programs show and printers print.

    If it is too large, the smallest brands lose their sections, and then their rows, until it fits.
    """
    period = report.period

    def page(**view: str) -> str | None:
        view |= {"period": f"{period.start}..{period.end}", "zone": period.zone}
        if report.search or report.topic:
            view |= {"tab": "tweets", "words": report.search, "topic": report.topic}
        query = urlencode({name: value for name, value in view.items() if value})
        return f"{public_url.rstrip('/')}/?{query}" if public_url else None

    def moment(time: datetime | int) -> str:
        return period.moment(time.timestamp() if isinstance(time, datetime) else time)

    rows = sections = min(len(report.brands), _MOST_ROWS)
    while True:
        table = sorted([*report.brands[:rows], *report.rivals[:_MOST_RIVALS]], key=_place)
        html = _template().render(
            report=report, rows=rows, table=table, sections=sections, page=page, moment=moment
        )
        if len(html.encode()) < _MOST_BYTES or not rows:
            return html
        rows, sections = (rows, sections * 2 // 3) if sections else (rows // 2, 0)


def _place(its: BrandFigures) -> float:
    return its.rank or math.inf


def bulletin_of(report: Report, public_url: str | None) -> Bulletin:
    """The report in the forms that a route may send."""
    told = [shift.summary for shift in _gravest_first(report.shifts) if shift.summary]
    lines = [report.summary, *report.notes, *told[:_MOST_INCIDENTS]]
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
    names = ("many", "margin", "percent", "signed", "uncounted", "worded")
    environment.filters |= {name: getattr(wording, name) for name in names}
    environment.filters |= {"clipped": clipped, "commas": "{:,}".format}
    environment.filters |= {"gravest_first": _gravest_first, "language_name": language_name}
    helpers = {"columns": _columns, "link_to": link_to, "scale_of": scale_of}
    return environment.get_template("report.html", globals=helpers)


def _gravest_first(shifts: list[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda shift: (KINDS.index(shift.kind), -shift.reach))


def _columns(report: Report, its: BrandReport) -> Iterator[dict[str, object]]:
    """The chart's columns. A `span` is how many columns a label has room under."""
    steps = [(*labels, rest) for labels, rest in zip(its.series, its.unscored_series, strict=True)]
    tallest, every = max(*map(sum, steps), 1), math.ceil(len(steps) / _MOST_LABELS)
    for n, (start, counts) in enumerate(zip(report.edges, steps, strict=False)):
        negative, neutral, positive, _ = counts
        scored = negative + neutral + positive if its.net_sentiment.value is not None else 0
        yield {
            "label": _step_label(report, start),
            "span": min(every, len(steps) - n),
            "total": sum(counts),
            "net": signed((positive - negative) / scored) if scored else "",
            "heights": [math.ceil(_CHART_PX * count / tallest) for count in counts],
        }


def _step_label(report: Report, start_s: int) -> str:
    local, days = report.period.local(start_s), report.period.length_s / DAY_S
    if report.step_s < DAY_S:
        return f"{local:%a %H:%M}" if days > 1.1 else f"{local:%H:%M}"
    if report.step_s < 28 * DAY_S:
        return f"{local:%a} {local.day}" if days < 8 else f"{local.day} {local:%b}"
    return f"{local:%b %Y}"
