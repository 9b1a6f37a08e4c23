"""The figures in words, so that the page and the report round and say them alike."""

from typing import Literal

from msgspec import Struct

from moodwire.dashboards.figures.overview import BrandFigures, Figure, Overview
from moodwire.records import ALL

# Whether a rise is good news, bad news, or neither.
_GOOD = {
    "net_sentiment": 1,
    "volume": 0,
    "share_of_voice": 0,
    "negative_share": -1,
    "neutral_share": 0,
    "positive_share": 1,
}
_FEWEST_RANKED = 30  # with fewer mentions, a brand's net sentiment is too unsure to rank


class Worded(Struct):
    value: str  # such as "+12", "58%" or "2,499"
    change: str  # such as "down 6 points", or "" where there is nothing to compare with
    within_chance: bool
    news: Literal["good", "bad", ""]  # empty for a change that is within chance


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
    )


def _change(change: float, is_relative: bool) -> str:
    if not (size := round(100 * abs(change))):
        return "no change"
    return (
        f"{'up' if change > 0 else 'down'} {f'{size:,}%' if is_relative else many(size, 'point')}"
    )


def signed(net: float) -> str:
    """A net sentiment in points, with its sign.

    >>> signed(-0.544), signed(0.001), signed(1)
    ('−54', '0', '+100')
    """
    return f"{points:+}".replace("-", "−") if (points := round(100 * net)) else "0"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def many(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def verdict(overview: Overview, brand: str) -> str:
    """How a brand did, against the period before and its rivals. For `ALL`, how they all did."""
    its = next((each for each in overview.brands if each.brand == brand), overview.whole)
    if its.brand == ALL and any(each.counted for each in overview.brands):
        only, *others = overview.brands
        return _of_all(overview) if others else verdict(overview, only.brand)
    if not its.counted:
        return f"{'The stream' if its.brand == ALL else brand} had no counted mentions."
    words, ranked = worded(its), _ranked(overview)
    net, volume = words["net_sentiment"], words["volume"]
    sentences = [
        f"Net sentiment is {net.value}{_beside(net)}.",
        f"There {'was' if its.counted == 1 else 'were'} "
        f"{many(its.counted, 'mention')}{_beside(volume, briefly=True)}.",
    ]
    if its in ranked and len(ranked) > 1:
        place, voice = ranked.index(its) + 1, words["share_of_voice"].value
        sentences.append(
            f"{brand} is number {place} of {len(ranked)} brands by net sentiment, "
            f"with {voice} of the voice."
        )
    return " ".join(sentences)


def _beside(figure: Worded, briefly: bool = False) -> str:
    before = "" if briefly else " the period before"
    if not figure.change:
        return ""
    if figure.change == "no change":
        return f", the same as{before or ' before'}"
    chance = ", which is within chance" if figure.within_chance else ""
    return f", {figure.change}{before and ' on' + before}{chance}"


def _ranked(overview: Overview) -> list[BrandFigures]:
    sure = [its for its in overview.brands if its.counted >= _FEWEST_RANKED]
    return sorted(sure, key=lambda its: -(its.net_sentiment.value or 0))


def _of_all(overview: Overview) -> str:
    loudest, ranked = overview.brands[0], _ranked(overview)
    voice = worded(loudest)["share_of_voice"].value
    moved, sentences = [its for its in overview.brands if worded(its)["net_sentiment"].news], []
    if moved:
        most = max(moved, key=lambda its: abs(its.net_sentiment.change or 0))
        net = worded(most)["net_sentiment"]
        sentences.append(f"{most.brand} moved most: its net sentiment is {net.change}.")
    elif overview.before:
        sentences.append("No brand's net sentiment moved by more than chance.")
    if len(ranked) > 1:
        best, worst = (
            f"{its.brand} ({worded(its)['net_sentiment'].value})" for its in (ranked[0], ranked[-1])
        )
        sentences.append(f"Net sentiment is highest for {best} and lowest for {worst}.")
    return " ".join([*sentences, f"{loudest.brand} has the largest share of voice, {voice}."])
