"""What lies behind a brand's figures: intents, replies, sources, and much-copied posts."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from moodwire.dashboards.figures.overview import Figure, Overview, net_sentiment, volume_of
from moodwire.dashboards.figures.people import Copied, most_copied
from moodwire.dashboards.figures.wording import duration, many, percent, signed
from moodwire.ports import Handling, Queries, Selection
from moodwire.records import ALL, INTENTS, LABELS, Counts

_LEAST_SWAY = 5  # points
_SMALLEST_SWAYING = 0.02  # A smaller share of the mentions cannot move a figure so far.
_MOST_SWAYING = 3  # The most copied post may be as the others are, and so move nothing.


class ReplyFigures(Struct):
    due: int  # the mentions that call for an answer
    answered: int
    share: float
    median_s: float | None
    estimated: bool
    words: str


class Sway(Copied):
    """A post whose copies move a figure."""

    words: str


class Details(Struct):
    intents: dict[str, int]  # empty where the scorer gives none
    replies: ReplyFigures | None  # None where no reply of the brand's own is stored
    copies: Sway | None
    copies_before: Sway | None


class Split(Struct):
    """A brand's mentions from one source, or in one language."""

    name: str | None  # None for those that have none
    volume: int
    negative: int
    neutral: int
    positive: int
    net_sentiment: Figure


def intents_of(queries: Queries, selection: Selection) -> dict[str, int]:
    found = queries.count_by(replace(selection, show="included"), "intent")
    return {name: found.get(name, Counts()).total for name in INTENTS if found}


def replies_of(found: Handling) -> ReplyFigures | None:
    if not found.answered:
        return None
    share = found.answered / found.due
    due = f"{'about ' if found.estimated else ''}{many(found.due, 'mention')}"
    words = f"Of {due} that called for an answer, {percent(share)} got a reply"
    words += "." if found.median_s is None else f", in a median of {duration(found.median_s)}."
    return ReplyFigures(found.due, found.answered, share, found.median_s, found.estimated, words)


def splits_of(queries: Queries, selection: Selection, facet: str, whole: Counts) -> list[Split]:
    """The largest comes first. Together they have all the volume of `whole`."""
    found = queries.count_by(replace(selection, show="included"), facet)
    parts: dict[str | None, Counts] = dict(found.items())
    rest = {n: getattr(whole, n) - sum(getattr(c, n) for c in parts.values()) for n in LABELS}
    unscored = volume_of(whole) - sum(map(volume_of, parts.values())) - sum(rest.values())
    parts[None] = Counts(**rest, unscored={"und": unscored})
    splits = (
        Split(name, volume_of(its), its.negative, its.neutral, its.positive, net_sentiment(its))
        for name, its in parts.items()
        if volume_of(its) > 0
    )
    return sorted(splits, key=lambda split: -split.volume)


def engagement_of(queries: Queries, selection: Selection, overview: Overview) -> Figure:
    """The likes, reposts and replies. A few posts have most of them, so no change is tested."""
    included = replace(selection, show="included")
    figure = Figure(queries.engagement(included) or None)
    if figure.value and overview.before and overview.of(selection.brand).volume.before is not None:
        figure.before = queries.engagement(included.during(overview.before))
    return figure


def sways_of(
    queries: Queries,
    selection: Selection,
    overview: Overview,
    copied: Sequence[Copied] | None = None,
) -> tuple[Sway | None, Sway | None]:
    """The post whose copies move a figure most, in the period and in the one compared.

    A caller that has the period's most `copied` posts passes them, as finding them takes a while.
    """
    its, now, before = overview.of(selection.brand), None, None
    if its.brand != selection.brand:  # It is no longer watched, and so has no figures.
        return None, None
    if its.net_sentiment.value is not None:
        copied = _may_sway(queries, selection, its) if copied is None else copied
        voice = sum(map(volume_of, overview.brands)) if its.brand != ALL else 0
        now = _sway(copied[:_MOST_SWAYING], its, voice, "One post")
    if overview.before and its.net_sentiment.change is not None:
        then = replace(selection, show="counted").during(overview.before)
        was = queries.count(then)
        before = _sway(_may_sway(queries, then, was), was, 0, "In the period compared, one post")
    return now, before


def _may_sway(queries: Queries, selection: Selection, counts: Counts) -> list[Copied]:
    least = max(2, math.floor(_SMALLEST_SWAYING * counts.counted))
    return most_copied(queries, selection, _MOST_SWAYING, least)


def _sway(posts: Sequence[Copied], counts: Counts, voice: int, opening: str) -> Sway | None:
    """`voice` is the volume of all the brands, or 0 to leave the share of voice out."""
    with_them, found = _levels(counts, [0, 0, 0], voice), []
    for post in posts:
        copies = [count * (post.copies - 1) / post.copies for count in post.labels]
        for name, without in _levels(counts, copies, voice).items():
            if abs(points := round(100 * (with_them[name] - without))) >= _LEAST_SWAY:
                is_net, moves = name == "net sentiment", "raises" if points > 0 else "lowers"
                what = f"{moves} {name} by {abs(points)} points"
                level = signed(without) if is_net else percent(without)
                words = (
                    f"{opening} is in {post.copies:,} mentions, and {what}. "
                    f"Without its copies, that would be {level}."
                )
                found.append(((is_net, abs(points)), Sway(**asdict(post), words=words)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _levels(counts: Counts, fewer: Sequence[float], voice: int) -> Mapping[str, float]:
    """The figures that are given in points, with so many `fewer` mentions of each label."""
    negative, positive, gone = counts.negative - fewer[0], counts.positive - fewer[2], sum(fewer)
    counted = max(counts.counted - gone, 1)
    return {
        "net sentiment": (positive - negative) / counted,
        "the negative share": negative / counted,
        "the positive share": positive / counted,
        "the share of voice": (volume_of(counts) - gone) / max(voice - gone, 1) if voice else 0,
    }
