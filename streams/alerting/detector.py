"""Keeps one brand's tallies current, and has the test run again wherever they change.

A post changes only its own hour's tally, and the test runs on from there. So what is found depends
on the posts, and not on when or in what order they came.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from datetime import UTC, datetime

from cachetools import LRUCache

from moodwire import damage
from moodwire.periods import HOUR_S
from moodwire.ports import Tallies
from moodwire.streams.detection.baseline import (
    HISTORY_HOURS,
    LOOKBACK_HOURS,
    Baseline,
    History,
    Learnt,
)
from moodwire.streams.detection.cusum import REACH_HOURS, Retest, last_hour_reached, retest
from moodwire.streams.detection.evidence import Thresholds
from moodwire.streams.detection.rhythm import WEEK_HOURS
from moodwire.streams.detection.scan import Scan
from moodwire.streams.detection.signs import ReadWidened
from moodwire.streams.detection.tallies import HourOfVotes, Moods, Tally, Vote

# The brand's stored votes from one hour to before another, in time order.
ReadVotes = Callable[[int, int], Iterable[Vote]]
_HOURS_OF_VOTES = 4  # These stay in memory. Any other hour is read from the store again.
_BASELINES = 6
_SETTLED_VOTES = 500
_SHARED_HOURS, _SHARED_PRAISE = 12, 0.1


class Timeline:
    """One brand's tallies by hour. They are in the store, and the weeks in use are in memory."""

    def __init__(self, brand: str, stored: Tallies) -> None:
        self.brand, self._stored = brand, stored
        self._tallies: dict[int, Tally | None] = {}  # None is one that has been removed.
        self._loaded_weeks, self._used_weeks = set[int](), set[int]()
        self.unsaved: set[int] = set()

    def between(self, first: int, last: int) -> dict[int, Tally]:
        weeks = set(range(first // WEEK_HOURS, last // WEEK_HOURS + 1))
        if missing := weeks - self._loaded_weeks:
            self._load(missing)
        self._used_weeks |= weeks
        return {hour: t for hour in range(first, last + 1) if (t := self._tallies.get(hour))}

    def get(self, hour: int) -> Tally | None:
        if (week := hour // WEEK_HOURS) not in self._loaded_weeks:
            self._load({week})
        self._used_weeks.add(week)
        return self._tallies.get(hour)

    def put(self, hour: int, tally: Tally | None) -> None:
        """Replace what `get` or `between` has given for this hour since the last `save`."""
        self._tallies[hour] = tally
        self.unsaved.add(hour)

    def save(self) -> None:
        """Store the changed tallies, and forget the weeks that were unused since the last call."""
        tallies, used = ((hour, self._tallies[hour]) for hour in self.unsaved), self._used_weeks
        self._stored.save(self.brand, {h: t.encode() if t else None for h, t in tallies})
        self._tallies = {h: t for h, t in self._tallies.items() if h // WEEK_HOURS in used}
        self.unsaved, self._loaded_weeks, self._used_weeks = set(), used, set()

    def _load(self, weeks: set[int]) -> None:
        first, end = min(weeks) * WEEK_HOURS, (max(weeks) + 1) * WEEK_HOURS
        for hour, value in self._stored.load(self.brand, first, end).items():
            if hour // WEEK_HOURS in weeks:
                when = datetime.fromtimestamp(hour * HOUR_S, UTC)
                with damage.skipping(f"{self.brand}'s tally for {when:%Y-%m-%d %H:%M} UTC"):
                    self._tallies[hour] = _decoded(value)
        self._loaded_weeks |= weeks


class Detector:
    """`shared_names` has the marks of the names that stand for many authors. It may grow."""

    def __init__(
        self,
        timeline: Timeline,
        read_votes: ReadVotes,
        thresholds: Thresholds,
        shared_names: Set[int] = frozenset(),
        read_widened: ReadWidened = tuple,
    ) -> None:
        self.timeline, self._read_votes, self._thresholds = timeline, read_votes, thresholds
        self._heard: dict[int, list[Vote]] = defaultdict(list)
        self._votes: LRUCache[int, HourOfVotes] = LRUCache(_HOURS_OF_VOTES)
        self._stale: set[int] = set()
        self._untested: set[int] = set()
        self._settled_scorers: set[str] = set()
        self._learnt: Learnt = LRUCache(_BASELINES)
        self._shared_names, self._read_widened = shared_names, read_widened
        self._busy_names: dict[int, int] = {}  # Each mark that has filled an hour, with that hour.
        self.latest_s = 0  # The time of the last step that was tested.
        self.baseline: Baseline | None = None  # The baseline at that time.

    @property
    def unfinished(self) -> set[int]:
        """The hours that a restart would have to count again."""
        return self._heard.keys() | self._stale | self._untested | self.timeline.unsaved

    @property
    def has_work(self) -> bool:
        return bool(self._heard or self._stale or self._untested)

    def hear(self, votes: Iterable[Vote]) -> None:
        """Take new votes, whose posts must already be in the store."""
        heard = self._heard
        for vote in votes:
            heard[int(vote.time_s // HOUR_S)].append(vote)

    def recount(self, hours: Iterable[int]) -> None:
        """Take these hours from the store again. What was heard of them may be out of date."""
        for hour in hours:
            self._stale.add(hour)
            self._heard.pop(hour, None)
        self._settled_scorers.clear()  # The posts of these hours may have been relabelled.

    def count(self) -> None:
        """Bring the tallies up to date. After an error, it may be called again."""
        for hours in _runs(self._heard.keys() | self._stale, apart=HISTORY_HOURS):
            known = self.timeline.between(hours[0], hours[-1])
            self._stale.update(h for h in hours if h in known and h not in self._votes)
            # Stale hours with no current tally between them are read from the store together.
            runs = itertools.groupby(sorted({*known, *hours}), self._stale.__contains__)
            for run in [list(run) for is_stale, run in runs if is_stale]:
                self._count_stored(run)
        for hour in sorted(self._heard, key=lambda hour: (hour not in self._votes, hour)):
            if hour not in self._votes and self.timeline.get(hour):  # It has just left the cache.
                self._count(hour, self._read_votes(hour, hour + 1))
            else:
                self._count(hour, (), self._votes.get(hour))

    def _count_stored(self, hours: Sequence[int]) -> None:
        stored = self._read_votes(hours[0], hours[-1] + 1)
        for hour, votes in itertools.groupby(stored, lambda vote: vote.hour):
            self._count(hour, votes)
        for hour in self._stale.intersection(hours):
            self._count(hour, ())

    def _count(self, hour: int, stored: Iterable[Vote], votes: HourOfVotes | None = None) -> None:
        votes, rest = votes or HourOfVotes(self._shared_names), iter(stored)
        while some := list(itertools.islice(rest, 10_000)):
            votes.add(some)
        votes.add(self._heard.get(hour, ()))
        tally, earlier = votes.count(), self.timeline.get(hour)
        if tally and earlier:
            tally.scan = earlier.scan
        if tally or earlier:
            self.timeline.put(hour, tally)
            self._votes[hour] = votes
            self._untested.add(hour)
            for key in [key for key in self._learnt if key[0] > hour]:
                del self._learnt[key]
        if tally and (most := tally.majority) and most.posts > 1:
            self._busy_names[most.mark] = max(hour, self._busy_names.get(most.mark, hour))
        self._heard.pop(hour, None)
        self._stale.discard(hour)

    def new_shared_names(self) -> dict[int, Collection[int]]:
        """The marks of the names that have turned out to stand for many authors, with their hours.

        Such a name has most of the posts in most hours, and they are not all of one mood. An
        account that floods a brand for some hours is not like that, nor is a bot or a troll.
        """
        found: dict[int, Collection[int]] = {}
        for mark, hour in self._busy_names.items():
            weeks = self.timeline.between(hour - HISTORY_HOURS, hour).values()
            its = [t.majority for t in weeks if t.majority and t.majority.mark == mark]
            if len(its) >= max(_SHARED_HOURS, sum(tally.posts > 0 for tally in weeks) / 2):
                praise = sum(most.positive / most.posts for most in its) / len(its)
                if _SHARED_PRAISE <= praise <= 1 - _SHARED_PRAISE:
                    around = self.timeline.between(hour - LOOKBACK_HOURS, hour + REACH_HOURS)
                    found[mark] = around.keys() | self._untested
        self._busy_names.clear()
        return found

    def new_scorers(self, carried: Collection[str]) -> Iterator[tuple[str, int]]:
        """The scorers that have far less history than the others, each with its first hour."""
        tallies = ((hour, self.timeline.get(hour)) for hour in sorted(self._untested, reverse=True))
        firsts = {scorer: hour for hour, tally in tallies if tally for scorer in tally.moods}
        for scorer in firsts.keys() - {"", *carried, *self._settled_scorers}:
            hour, votes = firsts[scorer], Counter[str]()
            for tally in self.timeline.between(hour - HISTORY_HOURS, hour - 1).values():
                votes.update({name: moods.votes for name, moods in tally.moods.items()})
            if votes[scorer] < min(_SETTLED_VOTES, votes.total() / 3):
                yield scorer, hour
            else:
                self._settled_scorers.add(scorer)

    def test(self, now_s: float, carried: Mapping[str, Moods]) -> Iterator[Retest]:
        """Test the changed hours. A post dated after `now_s` waits until its time has come."""
        due = {hour for hour in self._untested if hour * HOUR_S <= now_s}
        for hours in _runs(due, apart=REACH_HOURS):
            yield self._test(hours[0], hours[-1], now_s, carried)
            last = self.timeline.get(hours[-1])
            self._untested.difference_update(hours[: -1 if last and last.last_s > now_s else None])

    def _test(self, first: int, last: int, now_s: float, carried: Mapping[str, Moods]) -> Retest:
        tallies = self.timeline.between(first - LOOKBACK_HOURS, last_hour_reached(last, now_s))
        history = History(tallies, carried, self._learnt)
        read_widened = functools.cache(self._read_widened)
        found = retest(tallies, first, last, now_s, history, self._thresholds, read_widened)
        for hour, scan in found.scans.items():
            tallies[hour].scan = scan
            self.timeline.put(hour, tallies[hour])
        if found.last_s is not None and found.last_s >= self.latest_s:
            self.latest_s, self.baseline = found.last_s, found.baseline or self.baseline
        return found


def _runs(hours: Iterable[int], apart: int) -> list[list[int]]:
    """The hours in order, in runs that end wherever two are more than `apart`."""
    runs: list[list[int]] = []
    for hour in sorted(hours):
        if not runs or hour - runs[-1][-1] > apart:
            runs.append([])
        runs[-1].append(hour)
    return runs


def _decoded(value: bytes) -> Tally:
    """The packed parts are decoded once now, so that damage in them cannot stop a later test."""
    tally = Tally.decode(damage.check_packed(value))
    _ = tally.steps, Scan.decode(tally.scan)
    return tally
