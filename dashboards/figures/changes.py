"""A figure beside that of the period before, and whether chance alone could part them so far.

Each test is two-sided at 95%. Copies count as independent mentions: taken as one event, a post that
multiplies a brand's complaints would be within chance.
"""

import math

from msgspec import Struct

from moodwire.records import Counts

Z = 1.96


class Figure(Struct):
    """`change` is None where there is nothing to compare with."""

    value: float | None
    before: float | None = None
    change: float | None = None
    within_chance: bool | None = None


def volume(now: int, before: int | None) -> Figure:
    """Its change is relative. The counts are taken to be Poisson.

    >>> volume(120, 100)
    Figure(value=120, before=100, change=0.2, within_chance=True)
    """
    if not before:
        return Figure(now, before)
    is_chance = abs(now - before) <= Z * math.sqrt(now + before)
    return Figure(now, before, (now - before) / before, is_chance)


def share(now: tuple[int, int], before: tuple[int, int] | None) -> Figure:
    """Each is a part and its whole."""
    return _compared(_mean(now[0], 0, now[1]), before and _mean(before[0], 0, before[1]))


def net_sentiment(now: Counts, before: Counts | None) -> Figure:
    """The positive share less the negative."""
    return _compared(
        _mean(now.positive, now.negative, now.counted),
        _mean(before.positive, before.negative, before.counted) if before else None,
    )


def _mean(plus: int, minus: int, total: int) -> tuple[float, float] | None:
    """Of `total` values that are 1, -1 or 0, with its variance.

    As Agresti and Caffo (2000) do, the variance adds two values, so a few alike prove nothing.
    """
    if not total:
        return None
    up, down = (plus + 1) / (total + 2), (minus + bool(minus)) / (total + 2)
    return (plus - minus) / total, (up + down - (up - down) ** 2) / (total + 2)


def _compared(now: tuple[float, float] | None, before: tuple[float, float] | None) -> Figure:
    if not (now and before):
        return Figure(now[0] if now else None, before[0] if before else None)
    change = now[0] - before[0]
    return Figure(now[0], before[0], change, abs(change) <= Z * math.sqrt(now[1] + before[1]))
