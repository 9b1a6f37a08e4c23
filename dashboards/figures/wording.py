"""The figures in words, so that the page and the report round and say them alike."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from moodwire.dashboards.figures.overview import (
    FEWEST_RANKED,
    BrandFigures,
    Figure,
    Overview,
    scale_of,
    volume_of,
)
from moodwire.periods import DAY_S, HOUR_S, MINUTE_S
from moodwire.records import ALL, Counts
from moodwire.text.languages import language_name

# Whether a rise is good news, bad news, or neither.
_GOOD = {
    "net_sentiment": 1,
    "volume": 0,
    "share_of_voice": 0,
    "negative_share": -1,
    "neutral_share": 0,
    "positive_share": 1,
}
_MOST_LISTED = 3
_MOSTLY_SCORED = 0.9  # Below this share of the volume, the sentence says what the mood rests on.


class Worded(Struct):
    value: str  # such as "+12", "58%" or "2,499"
    change: str  # such as "down 6 points", or "" where there is nothing to compare with
    within_chance: bool
    news: Literal["good", "bad", ""]  # empty for a change that is within chance
    margin: str = ""  # such as "± 3", in points


def worded(its: BrandFigures) -> dict[str, Worded]:
    """Each of a brand's figures in words, by the figure's name."""
    return {name: _worded(name, getattr(its, name)) for name in _GOOD}


def _worded(name: str, figure: Figure) -> Worded:
    if figure.value is None:
        return Worded("–", "", False, "")
    value = {"volume": f"{figure.value:,}", "net_sentiment": signed(figure.value)}
    news = 0 if figure.within_chance else _GOOD[name] * round(100 * (figure.change or 0))
    return Worded(
        value.get(name, percent(figure.value)),
        "" if figure.change is None else _change(figure.change, is_relative=name == "volume"),
        bool(figure.within_chance),
        "good" if news > 0 else "bad" if news < 0 else "",
        margin(figure),
    )


def margin(figure: Figure) -> str:
    return "" if figure.margin is None else f"± {max(round(100 * figure.margin), 1)}"


def _change(change: float, is_relative: bool) -> str:
    if not (size := round(100 * abs(change))):
        return "no change"
    amount = f"{size:,}%" if is_relative else many(size, "point")
    return f"{'up' if change > 0 else 'down'} {amount}"


def signed(net: float) -> str:
    """A net sentiment in points, with its sign.

    >>> signed(-0.544), signed(0.001), signed(1)
    ('−54', '0', '+100')
    """
    return f"{points:+}".replace("-", "−") if (points := round(100 * net)) else "0"


def percent(share: float) -> str:
    """A share that is nearly none or nearly all is not rounded to that."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def many(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """A length of time, rounded as people say it.

    >>> duration(40), duration(840), duration(5400), duration(80_000), duration(300_000)
    ('1 minute', '14 minutes', '90 minutes', '22 hours', '3 days')
    """
    if seconds < 2 * HOUR_S:
        return many(max(round(seconds / MINUTE_S), 1), "minute")
    is_days = seconds >= 3 * DAY_S
    return many(round(seconds / (DAY_S if is_days else HOUR_S)), "day" if is_days else "hour")


def _listed(items: Sequence[str]) -> str:
    """The first few items, and the number of the others.

    >>> _listed("ab"), _listed("abcd"), _listed("abcde")
    ('a and b', 'a, b, c and d', 'a, b, c and 2 more')
    """
    if len(items) > _MOST_LISTED + 1:
        items = [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def uncounted(counts: Counts) -> dict[str, str]:
    """The kinds of the unscored and of the left-out mentions. A kind that has none is ""."""
    languages = [f"{n:,} in {language_name(code)}" for code, n in counts.unscored.items()]
    if len(languages) > _MOST_LISTED + 1:
        rest = sum(list(counts.unscored.values())[_MOST_LISTED:])
        languages[_MOST_LISTED:] = [f"{rest:,} in other languages"]
    reasons = [f"{count:,} {reason}" for reason, count in counts.left_out.items()]
    return {"unscored": ", ".join(languages), "left_out": ", ".join(reasons)}


def notes(overview: Overview, brand: str) -> list[str]:
    """What the reader of a brand's figures must know about the tweets that they lack."""
    period, said = overview.period, []
    if overview.unmatched:
        is_ours = brand == ALL or brand in overview.unmatched
        affected = "these figures" if is_ours else "the shares of voice"
        said.append(unmatched_note(overview.unmatched, affected))
    if overview.silences:
        longest = sorted(overview.silences, key=lambda its: -its.length_s)[:_MOST_LISTED]
        spans = [
            f"from {period.moment(its.start)} to {period.moment(its.end)} "
            f"({duration(its.length_s)})"
            for its in overview.silences
            if its in longest
        ]
        if shorter := [its.length_s for its in overview.silences if its not in longest]:
            spans.append(f"in {many(len(shorter), 'shorter silence')} ({duration(sum(shorter))})")
        said.append(f"Nothing was stored {', nor '.join(spans)}, so the counts may be too low.")
    if overview.before and not overview.is_before_covered:
        said.append(
            f"The stored tweets do not cover {overview.before.words}, so no volume is compared."
        )
    return said


def unmatched_note(brands: Sequence[str], affected: str) -> str:
    return (
        f"The stored tweets are still being matched for {_listed(brands)}, so {affected} are "
        "incomplete. That goes on while watch or a worker runs."
    )


def verdict(overview: Overview, brand: str) -> str:
    """A brand's own figures, and then how it stands among its rivals.

    For `ALL` these are the whole stream's figures, and then how the brands stand.
    """
    its = overview.of(brand)
    if not volume_of(its):
        if brand in overview.unmatched:
            return f"The stored tweets are not yet matched for {brand}, so it has no figures."
        return f"{'The stream' if its.brand == ALL else brand} had no counted mentions."
    sentences = _own_figures(overview, its)
    if len(overview.brands) > 1:
        among = standings(overview) if its.brand == ALL else _among_rivals(its, overview.brands)
        sentences.append(among)
    return " ".join(sentences)


def _own_figures(overview: Overview, its: BrandFigures) -> list[str]:
    words, size, period, before = worded(its), volume_of(its), overview.period, overview.before
    net, volume = words["net_sentiment"], words["volume"]
    other = "the period compared" if before and before != period.before() else "the period before"
    per_day = " a day" if before and scale_of(period, before) != 1 else ""
    count = f"There {'was' if size == 1 else 'were'} {many(size, 'mention')}"
    count += f"{_beside(volume, per_day, 'before')}."
    if its.net_sentiment.value is None:
        scored = f"Only {its.counted:,}" if its.counted else "None"
        return [count, f"{scored} could be scored, so no mood is given."]
    scope = " over all tweets" if its.brand == ALL and overview.brands else ""
    sentences = [
        f"Net sentiment is {_net(its)}{scope}{_beside(net, f' on {other}', other)}.",
        count,
    ]
    if its.counted < _MOSTLY_SCORED * size:
        sentences.append(f"The mood rests on the {its.counted:,} that could be scored.")
    return sentences


def _net(its: BrandFigures) -> str:
    return f"{signed(its.net_sentiment.value or 0)} {margin(its.net_sentiment)}"


def _beside(figure: Worded, unit: str, other: str) -> str:
    if figure.change in ("", "no change"):
        return figure.change and f", the same as {other}"
    return f", {figure.change}{unit}{', which is within chance' if figure.within_chance else ''}"


def _named(brands: Iterable[BrandFigures]) -> str:
    return _listed([f"{its.brand} ({_net(its)})" for its in brands])


def _among_rivals(its: BrandFigures, brands: Sequence[BrandFigures]) -> str:
    """Every rival is accounted for, and the largest of each group are named."""
    rivals, sentences = [rival for rival in brands if rival is not its], []
    if not volume_of(rivals[0]):
        return "No rival was mentioned."
    if (ranked := [rival for rival in rivals if rival.rank]) and not its.rank:
        sentences += _unranked([its])
    elif ranked:
        groups = {
            "behind": [rival for rival in ranked if rival.is_ahead_of(its)],
            "level with": [r for r in ranked if not (its.is_ahead_of(r) or r.is_ahead_of(its))],
            "ahead of": [rival for rival in ranked if its.is_ahead_of(rival)],
        }
        places = [
            f"{place} {_listed([r.brand for r in some])}" for place, some in groups.items() if some
        ]
        sentences.append(f"In net sentiment it is {'; '.join(places)}.")
        sentences += _unranked(rivals)
    voice, largest = (percent(one.share_of_voice.value or 0) for one in (its, rivals[0]))
    rival = f"{rivals[0].brand}{', its largest rival' if len(rivals) > 1 else ''}"
    return " ".join([*sentences, f"Its share of voice is {voice}, against {largest} for {rival}."])


def _unranked(brands: Sequence[BrandFigures]) -> list[str]:
    names = [its.brand for its in brands if its.counted < FEWEST_RANKED]
    verb = "has" if len(names) == 1 else "have"
    return [f"{_listed(names)} {verb} too few scored mentions to compare."] if names else []


def standings(overview: Overview) -> str:
    """Which of the brands moved most, is best and worst liked, and is most talked about."""
    brands, sentences = overview.brands, []
    if not volume_of(brands[0]):
        return "The brands had no counted mentions."
    ranked = sorted((its for its in brands if its.rank), key=lambda its: its.rank or 0)
    if moved := [its for its in brands if worded(its)["net_sentiment"].news]:
        most = max(moved, key=lambda its: (bool(its.rank), abs(its.net_sentiment.change or 0)))
        change = worded(most)["net_sentiment"].change
        sentences.append(f"{most.brand} moved most: its net sentiment is {change}.")
    elif any(its.net_sentiment.change is not None for its in brands):
        sentences.append("No brand's net sentiment moved by more than chance.")
    if len(ranked) > 1:
        sentences += [_best_and_worst(ranked), *_unranked(brands)]
    elif not overview.unmatched:
        sentences.append("Too few mentions were scored to compare the brands' moods.")
    voice = percent(brands[0].share_of_voice.value or 0)
    return " ".join([*sentences, f"{brands[0].brand} has the largest share of voice, {voice}."])


def _best_and_worst(ranked: Sequence[BrandFigures]) -> str:
    """The worst is chosen as the best is, by the end of its interval that is in its favour."""
    best = ranked[0]
    if not (behind := [its for its in ranked if best.is_ahead_of(its)]):
        return "No brand's net sentiment is clearly the highest."
    worst = min(behind, key=lambda its: its.interval[1])

    def with_peers(its: BrandFigures, peers: list[BrandFigures]) -> str:
        return _named([its]) + (f", level with {_named(peers)}" if peers else "")

    top = with_peers(best, [its for its in ranked[1:] if its not in behind])
    low = with_peers(
        worst, [its for its in behind if its is not worst and not its.is_ahead_of(worst)]
    )
    return f"Net sentiment is highest for {top}. It is lowest for {low}."
