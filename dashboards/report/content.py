"""All that a report says. As JSON, this is the report."""

import math
from collections.abc import Sequence

from msgspec import Struct, structs

from moodwire.dashboards.figures import BrandFigures, Figures, Hour, People, ToAnswer, verdict
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, Period
from moodwire.ports import Selection, Summarise
from moodwire.records import ALL, Shift, Topic

_MOST_STEPS, _MOST_LISTED = 32, 5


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
    brands: list[BrandReport]  # the largest first; where none is watched, the stream as "all"
    shifts: list[Shift]


def report_of(
    figures: Figures, period: Period, brands: Sequence[str], summarise: Summarise
) -> Report:
    """Without `brands`, on all that are watched. Share of voice is always among all of those."""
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
