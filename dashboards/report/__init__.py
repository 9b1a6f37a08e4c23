"""The report: all that it says, which is its JSON. layout.py makes a page and a message of it."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct, structs

from moodwire.dashboards.figures import Hour, View
from moodwire.dashboards.figures.analysis import Analysis
from moodwire.dashboards.figures.details import (
    ReplyFigures,
    Split,
    Sway,
    engagement_of,
    intents_of,
    replies_of,
    splits_of,
    sways_of,
)
from moodwire.dashboards.figures.overview import BrandFigures, Figure, Overview
from moodwire.dashboards.figures.people import People, ToAnswer
from moodwire.dashboards.figures.wording import notes, standings, verdict
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, WEEK_S, Period
from moodwire.ports import Selection
from moodwire.records import ALL, Shift, Topic
from moodwire.text.words import clipped

_MOST_STEPS, _MOST_LISTED, _MOST_SWAYS = 32, 5, 3
_FEWEST_EXPLAINED = 5  # complaints in the worst hour; fewer have no story


class BrandReport(BrandFigures, kw_only=True):
    summary: str
    worst_hour: Hour | None
    engagement: Figure
    intents: dict[str, int]
    replies: ReplyFigures | None
    sources: list[Split]
    languages: list[Split]
    copies: Sway | None
    copies_before: Sway | None
    topics: list[Topic]
    suggested: list[Topic]
    people: People
    to_answer: list[ToAnswer]


class Report(Struct, kw_only=True):
    title: str
    name: str  # for its file, without a suffix
    summary: str
    notes: list[str]  # on the tweets that its figures lack, and on copies that move them
    search: str
    topic: str
    period: Period
    before: Period | None
    silences: list[Period]
    unmatched: list[str]
    edges: list[int]
    step_s: int
    whole: BrandFigures
    brands: list[BrandReport]  # the largest first; without brands, the whole stream as "all"
    rivals: list[BrandFigures]  # the other watched brands
    shifts: list[Shift]


def report_of(analysis: Analysis, view: View, brands: Sequence[str] = ()) -> Report:
    """The report on the view's period, search and topic.

    It is on `brands`, or else on the view's brand, or else on all that are watched.
    """
    period, found = analysis.exact(view)
    compared, search = analysis.compared(view, period), view.words.strip()
    names = set(map(analysis.brand_named, brands or [view.brand])) - {ALL}
    if unwatched := names.difference(analysis.brands()):
        raise MoodwireError(f"{min(unwatched)} is no longer watched, so there is no report on it")
    days, topic = period.length_s / DAY_S, found.topic or view.topic
    steps = math.ceil(days) if 5 <= days < _MOST_STEPS else _MOST_STEPS
    usual = Period(period.start - WEEK_S, period.start)  # A summary sets the talk against this.
    with analysis.narrowed(found, period, compared or period.before(), usual) as part:
        overview = analysis.overview(period, steps, compared, part)
        chosen = [its for its in overview.brands if its.brand in names or not names]
        scope = Selection(words=found.words, topic=found.topic).during(period)
        in_full = [
            _in_full(analysis, part, overview, structs.replace(scope, brand=its.brand), topic)
            for its in chosen or [overview.whole]
        ]
        shifts = [shift for shift in overview.shifts if shift.brand in names or not names]
        if part is not analysis:
            shifts = [s for s in shifts if part.queries.named([post.id for post in s.examples])]
    only = in_full[0].brand if len(in_full) == 1 else ALL
    subject = " and ".join(f"“{clipped(words, 60)}”" for words in (topic, search) if words)
    title = f"{'Brand' if only == ALL else only} report{subject and f' on {subject}'}"
    rivals = [its for its in overview.brands if names and its.brand not in names]
    if len(in_full) == 1:
        summary = in_full[0].summary
    else:  # A rival in the table may be ahead of them all, so the reader is told who is compared.
        summary = standings(structs.replace(overview, brands=chosen))
        summary += f" This compares only the {len(chosen)} chosen brands." if rivals else ""
    return Report(
        title=f"{title}, {period.words}",
        name=period.file_name("brand" if only == ALL else only, topic, search, "report"),
        summary=summary,
        notes=[*notes(overview, only), *islice(_swayed(in_full), _MOST_SWAYS)],
        search=search,
        topic=topic,
        period=period,
        before=overview.before,
        silences=overview.silences,
        unmatched=overview.unmatched,
        edges=overview.edges,
        step_s=overview.step_s,
        whole=overview.whole,
        brands=in_full,
        rivals=rivals,
        shifts=shifts,
    )


def _swayed(brands: Sequence[BrandReport]) -> Iterator[str]:
    for its in brands:
        for sway in filter(None, (its.copies, its.copies_before)):
            opening = f"{its.brand}: " if len(brands) > 1 else ""
            yield f"{opening}{sway.words} It reads: “{clipped(sway.post.result.text, 140)}”"


def _in_full(
    whole: Analysis, part: Analysis, overview: Overview, scope: Selection, topic: str
) -> BrandReport:
    """`part` holds only the tweets in the `scope`, so replies are looked for in the `whole`."""
    brand, period, queries, watched = scope.brand, overview.period, part.queries, whole.brands()
    its, now = overview.of(brand), Selection(brand=brand).during(period)
    before = now.during(overview.before) if overview.before else None
    topics = part.summarise(queries, now, before, overview.edges, not topic)
    if (hour := part.worst_hour(period, brand)) and hour.negative >= _FEWEST_EXPLAINED:
        complaints = Selection(brand=brand, label="negative", start=hour.start, end=hour.end)
        hour.summary = part.explain(queries, complaints).summary
    inbox = whole.queries.inbox(scope, watched, _MOST_LISTED)
    people = part.people(now, _MOST_LISTED)
    copies, copies_before = sways_of(queries, now, overview, people.most_copied)
    return BrandReport(
        **structs.asdict(its),
        summary=verdict(overview, brand),
        worst_hour=hour,
        engagement=engagement_of(queries, now, overview),
        intents=intents_of(queries, now),
        replies=replies_of(inbox.answers or whole.queries.answers(scope, watched)),
        sources=splits_of(queries, now, "source", its),
        languages=splits_of(queries, now, "language", its),
        copies=copies,
        copies_before=copies_before,
        topics=topics.topics,
        suggested=topics.suggested,
        people=people,
        to_answer=list(map(ToAnswer.of, inbox.items)),
    )
