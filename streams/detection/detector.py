"""One brand's detector. A tweet changes its own hour's tally, and the test runs again from there.

So what it finds depends on the tweets, and not on when or in what order they came.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from moodwire.periods import HOUR_S
from moodwire.streams.detection.baseline import HISTORY_HOURS, Baseline, History
from moodwire.streams.detection.course import LONGEST_S, Course
from moodwire.streams.detection.cusum import Scan, Scanner
from moodwire.streams.detection.evidence import Thresholds
from moodwire.streams.detection.tallies import HourOfVotes, Moods, Vote, count
from moodwire.streams.detection.timeline import Timeline

# The brand's stored votes from one hour to before another, in time order.
ReadVotes = Callable[[int, int], Iterable[Vote]]
_HOURS_OF_VOTES = 4  # kept in memory; a tweet for another hour has that one read from the store
_SETTLED_VOTES = 500
_REACH_HOURS = HISTORY_HOURS + 2 * LONGEST_S // HOUR_S  # how far on a tweet can make a difference


class Retest(NamedTuple):
    """All the incidents of a period that was tested again."""

    start_s: int
    end_s: int
    incidents: list[Course]
    had_incidents: bool  # when it was last tested


class Detector:
    def __init__(self, timeline: Timeline, read_votes: ReadVotes, thresholds: Thresholds) -> None:
        self.timeline, self._read_votes, self._thresholds = timeline, read_votes, thresholds
        self._heard: dict[int, list[Vote]] = defaultdict(list)
        self._votes: LRUCache[int, HourOfVotes] = LRUCache(_HOURS_OF_VOTES)
        self._stale: set[int] = set()
        self._untested: set[int] = set()
        self._settled_scorers: set[str] = set()
        self.latest_s = 0  # the last step that was tested
        self.baseline: Baseline | None = None  # as it was then

    @property
    def unfinished(self) -> set[int]:
        """The hours that a restart would have to count again."""
        return self._heard.keys() | self._stale | self._untested | self.timeline.unsaved

    @property
    def has_work(self) -> bool:
        return bool(self._heard or self._stale or self._untested)

    def hear(self, votes: Iterable[Vote]) -> None:
        """Their tweets must be in the store by now."""
        for vote in votes:
            self._heard[vote.hour].append(vote)

    def recount(self, hours: Iterable[int]) -> None:
        """Take these hours from the store again."""
        self._stale.update(hours)
        self._settled_scorers.clear()  # their tweets may have been relabelled

    def count(self) -> None:
        """Bring the tallies up to date. After an error, it may be called again."""
        for hours in _runs(self._heard.keys() | self._stale, apart=HISTORY_HOURS):
            known = self.timeline.between(hours[0], hours[-1])
            self._stale.update(h for h in hours if h in known and h not in self._votes)
            # One reading for each run of them that no sound tally parts.
            among = sorted({*known, *hours})
            for is_stale, run in [
                (k, list(g)) for k, g in itertools.groupby(among, self._stale.__contains__)
            ]:
                if is_stale:
                    self._count_stored(run)
        for hour in sorted(self._heard, key=lambda hour: (hour not in self._votes, hour)):
            if hour not in self._votes and self.timeline.get(hour):  # it has just been let go
                self._count(hour, HourOfVotes(), self._read_votes(hour, hour + 1))
            else:
                self._count(hour, self._votes.get(hour) or HourOfVotes(), ())

    def _count_stored(self, hours: Sequence[int]) -> None:
        stored = self._read_votes(hours[0], hours[-1] + 1)
        for hour, votes in itertools.groupby(stored, lambda vote: vote.hour):
            self._count(hour, HourOfVotes(), votes)
        for hour in self._stale.intersection(hours):
            self._count(hour, HourOfVotes(), ())

    def _count(self, hour: int, votes: HourOfVotes, stored: Iterable[Vote]) -> None:
        rest = iter(stored)
        while some := list(itertools.islice(rest, 10_000)):
            votes.add(some)
        votes.add(self._heard.get(hour, ()))
        tally, earlier = count(votes), self.timeline.get(hour)
        if tally and earlier:
            tally.scan = earlier.scan
        if tally or earlier:
            self.timeline.put(hour, tally)
            self._votes[hour] = votes
            self._untested.add(hour)
        self._heard.pop(hour, None)
        self._stale.discard(hour)

    def new_scorers(self, carried: Collection[str]) -> Iterator[tuple[str, int]]:
        """Those that have little history where others have more, each with its first new hour."""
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
        """A tweet that is dated after `now_s` waits for its time, so it can move no clock."""
        due = {hour for hour in self._untested if hour * HOUR_S <= now_s}
        for hours in _runs(due, apart=_REACH_HOURS):
            yield self._test(hours[0], hours[-1], now_s, carried)
            last = self.timeline.get(hours[-1])
            self._untested.difference_update(hours[: -1 if last and last.last_s > now_s else None])

    def _test(self, first: int, last: int, now_s: float, carried: Mapping[str, Moods]) -> Retest:
        end = int(min(last + _REACH_HOURS, now_s / HOUR_S))
        tallies = self.timeline.between(first - HISTORY_HOURS, end)
        history = History(tallies, carried)
        earlier = [hour for hour in history.hours if hour < first]
        scan = Scan.decode(tallies[earlier[-1]].scan if earlier else b"")
        scanner = Scanner(scan, tallies, history, self._thresholds)
        found: list[Course] = []
        start_s = min(first * HOUR_S, scan.incident.start_s if scan.incident else 2**62)
        had_incidents = len(history.hours) == len(earlier) or first not in tallies
        for hour in history.hours[len(earlier) :]:
            found += scanner.hour(hour, now_s)
            tally, state = tallies[hour], scan.encode()
            if state != tally.scan:
                before = Scan.decode(tally.scan)
                had_incidents |= bool(before.incident) or before.ended_s > start_s
                tally.scan = state
                self.timeline.put(hour, tally)
            if hour > last + HISTORY_HOURS and not scan.incident:
                end = hour
                break
        if scan.last_s is not None and scan.last_s >= self.latest_s:
            self.latest_s, self.baseline = scan.last_s, scanner.baseline or self.baseline
        found += [scan.incident] if scan.incident else []
        return Retest(start_s, (end + 1) * HOUR_S, found, had_incidents)


def _runs(hours: Iterable[int], apart: int) -> list[Sequence[int]]:
    """In order, cut wherever two are more than `apart`."""
    runs: list[list[int]] = []
    for hour in sorted(hours):
        if not runs or hour - runs[-1][-1] > apart:
            runs.append([])
        runs[-1].append(hour)
    return list(runs)
