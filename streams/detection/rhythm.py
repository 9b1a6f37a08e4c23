"""What comes again each day or each week. Only a pattern that has repeated counts as usual.

Hours are counted from 1970 in UTC. A pattern is learnt from the posts, so it needs no time zone.
"""

import numpy as np
from numpy.typing import NDArray

WEEK_HOURS, WEEKS = 7 * 24, 4
Floats = NDArray[np.float64]
Hours = NDArray[np.int64]
Mask = NDArray[np.bool_]

_CHANCE, _CERTAIN = 0.3, 0.7  # Between these reliabilities, a weekly pattern is trusted in part.
_PRIOR, _FARTHEST = 2.0, 4
_ALIKE_FACTOR, _ALIKE_SHARE = 1.8, 0.05


def kernel(width: float, period: int = 24) -> Floats:
    """Gaussian weights between the hours of a cycle."""
    apart = abs(np.arange(period)[:, None] - np.arange(period))
    weights: Floats = np.exp(-0.5 * (np.minimum(apart, period - apart) / width) ** 2)
    weights[weights < 1e-30] = 0  # Arithmetic on numbers near the smallest float is very slow.
    return weights


# Each stage has its kernel, and the number of weeks or days that it needs to have seen.
_STAGES = [
    (kernel(12, WEEK_HOURS), 1.7),
    (kernel(5, WEEK_HOURS), 1.7),
    (np.eye(24), 3.5),
    (kernel(2.5, WEEK_HOURS), 1.7),
    (kernel(0.6, WEEK_HOURS), 1.7),
]
_SLOTS = np.arange(WEEK_HOURS)
TIMES_OF_DAY = _SLOTS % 24
_AROUND = (_SLOTS + np.arange(-_FARTHEST, _FARTHEST + 1)[:, None]) % WEEK_HOURS


def nearby(week: Floats, reach: int) -> Floats:
    """For each hour of the week, the values from `reach` hours before it to as many after."""
    return week[_AROUND[_FARTHEST - reach : _FARTHEST + reach + 1]]


def ceiling(week: Floats) -> Floats:
    """For each hour of the week, what it may reach when the clocks change.

    People's habits then move by an hour, so an hour may look like the next. For some weeks after
    that, a peak has been learnt as two halves, of which either hour may take both.
    """
    earlier, before, own, after, later = nearby(week, 2)
    halves = np.maximum(before - (earlier + after) / 2, after - (before + later) / 2)
    highest: Floats = np.max([before, own, after, own + halves], axis=0)
    return highest


def weekly(daily: Floats, hours: Hours, found: Floats, exposure: Floats, now: int) -> Floats:
    """A value for each hour of the week: the daily profile, adjusted where the weeks agree.

    In each of the `hours`, `found` would be `exposure` times the value. The adjustment goes from
    broad to fine. At each width it is trusted as far as one week or day predicts the others, so a
    brand without such a rhythm keeps its smooth daily profile, and gains no noise.
    """
    week: Floats = daily[TIMES_OF_DAY]
    if not len(hours) or now - hours[0] < 4 * 24:
        return week
    cells = (now - 1 - hours) // WEEK_HOURS * WEEK_HOURS + hours % WEEK_HOURS
    found, exposure = (
        np.bincount(cells, values, WEEKS * WEEK_HOURS).astype(float).reshape(WEEKS, WEEK_HOURS)
        for values in (found, exposure)
    )
    overall = (exposure @ week).sum()
    for near, fewest in _STAGES:
        # Each week is held to its own level, so that growth is not taken for a rhythm.
        usual = exposure * week
        usual *= (found.sum(axis=1, keepdims=True) + 1) / (usual.sum(axis=1, keepdims=True) + 1)
        excess, usual = (values.reshape(-1, len(near)) @ near for values in (found - usual, usual))
        all_excess, all_usual = excess.sum(axis=0), usual.sum(axis=0)
        squares, usual_squares = all_excess @ all_excess, all_usual @ all_usual
        apart = (usual**2).sum()
        if usual_squares <= fewest * apart:
            continue
        covariance = (squares - (excess**2).sum()) / (usual_squares - apart)
        reliability = covariance * usual_squares / (squares + 1e-9)
        if (trust := min(1, (reliability - _CHANCE) / (_CERTAIN - _CHANCE))) > 0:
            week = week * (1 + trust * all_excess / (all_usual + _PRIOR))[_SLOTS % len(near)]
    return week * float(overall / (exposure @ week).sum())


def recurring(is_unusual: Mask, counts: Floats) -> Mask:
    """The stretches of unusual hours that look like the same hours of most other days or weeks.

    `counts` has each hour's posts, votes, and sums of negative and of positive scores. The first
    busy weekend is a shift. Once it has come again, both belong in the baseline.
    """
    span, found = len(is_unusual), np.zeros_like(is_unusual)
    if span <= 48 or not is_unusual.any():
        return found
    stretches = np.flatnonzero(np.diff(is_unusual, prepend=False, append=False)).reshape(-1, 2)
    totals = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    overall = totals[2:, -1, None, None] / (totals[1, -1] + 1)
    for period, reach, fewest in ((24, 7, 2), (WEEK_HOURS, WEEKS - 1, 1)):
        # The axes are the figure, the stretch and the offset. The stretch itself is in the middle.
        starts, ends = stretches.T[:, :, None] + period * np.arange(-reach, reach + 1)
        sums = totals[:, ends.clip(0, span)] - totals[:, starts.clip(0, span)]
        own, shares = sums[:, :, reach, None], sums[2:] / np.maximum(sums[1], 1)
        own_shares = shares[:, :, reach, None]
        departure = abs(own_shares - overall)
        is_ordinary = departure < _ALIKE_SHARE + 0.6 / np.sqrt(own[1] + 1)
        is_alike = (is_ordinary | (abs(shares - own_shares) < departure / 2)).all(axis=0)
        is_alike &= abs(np.log((sums[0] + 3) / (own[0] + 3))) < np.log(_ALIKE_FACTOR)
        is_seen = (starts >= -1) & (ends <= span + 1)
        alike, others = (is_alike & is_seen).sum(axis=1) - 1, is_seen.sum(axis=1) - 1
        is_brief = stretches[:, 1] - stretches[:, 0] <= period / 2
        for start, end in stretches[is_brief & (alike >= fewest) & (2 * alike >= others)].tolist():
            found[start:end] = True
    return found
