"""Takes a change of the catalogue to past tweets, and learns the baselines that it affects again.

The job is part of a brand's saved state, so it resumes after a kill, or on another worker. It
reads the last eight days first, since the brand's alerts wait for those, and then everything.
"""

import functools
import logging
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import structs

from moodwire import metrics
from moodwire.ports import Queries, Selection, Store, Stored
from moodwire.queries import outline, parse_brand
from moodwire.records import ALL, InContext, Result, Sensitivity
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.detector import HISTORY_S, MOMENT_S, Detector
from moodwire.streams.shifts.state import Basis, BrandState, Rematch, States
from moodwire.streams.shifts.votes import votes_of
from moodwire.streams.windows import IDLE, Windows, as_event

log = logging.getLogger(__name__)

_RECENT_S = HISTORY_S + 86_400
_CONVERSATIONS = 100_000
_MOST_HOLDS = 10


class Rematching:
    def __init__(
        self,
        states: States,
        store: Store,
        queries: Queries,
        sensitivity: Sensitivity,
        clock: Callable[[], float],
    ) -> None:
        self._states, self._store, self._queries = states, store, queries
        self._clock, self._changed_s = clock, 0.0
        self._sensitivity: Sensitivity = sensitivity
        self._brands: Brands | None = None
        self._steps: Iterator[bool] | None = None

    @property
    def is_busy(self) -> bool:
        return any(state.rematch for state in self._states.values())

    def resume(self) -> None:
        """After the states were restored."""
        self._brands = self._steps = None
        metrics.rematching.clear()

    def follows(self, brands: Brands) -> bool:
        return brands is self._brands

    def follow(self, brands: Brands, is_ours: Callable[[str], bool] = bool) -> bool:
        """Start a job for each brand whose mentions may have changed. True if any was looked at."""
        if self.follows(brands):
            return False
        self._steps, self._changed_s = None, self._clock()
        wanted = {**brands.written, ALL: None if brands.queries else ""}
        for name in filter(is_ours, wanted):
            basis = Basis(wanted[name], brands.muted, brands.rules_of(name))
            state = self._states.touch(name)
            if state.basis and self._differs(name, state.basis, basis):
                self._start(name, state, is_watched=basis.query is not None)
            elif state.basis and state.basis.is_former and state.basis.query == basis.query:
                basis = structs.replace(basis, is_former=True)
            state.basis = basis
        self._brands = brands
        return True

    def work(self, seconds: float, hold_s: float = 0) -> None:
        """Go on with the jobs for about this long, once late tweets have had `hold_s` to come."""
        until_s = time.monotonic() + seconds
        while self.is_busy and time.monotonic() < until_s:
            if not (self._steps or self._is_settled(hold_s)):
                return
            steps, self._steps = self._steps or self._scan(), None  # an error restarts the scan
            if next(steps, False):
                self._steps = steps

    def _is_settled(self, hold_s: float) -> bool:
        """A partition that lags may still be storing tweets from before the change."""
        touched_s = (
            tally.touched_s
            for state in self._states.values()
            if state.rematch and state.rematch.replaces
            for moment, tally in state.detector.waiting.items()
            if moment < state.rematch.until_s
        )
        last_s = max([self._changed_s, *touched_s])
        return self._clock() >= min(last_s, self._changed_s + _MOST_HOLDS * hold_s) + hold_s

    def _differs(self, name: str, old: Basis, new: Basis) -> bool:
        if old.rules != new.rules:
            return True
        if old.query is None or new.query is None:
            if old.query != new.query:
                return True
        else:
            before, now = parse_brand(name, old.query), parse_brand(name, new.query)
            if outline(before) != outline(now) if old.is_former else before != now:
                return True
        authors = tuple(old.muted ^ new.muted)
        return bool(authors and self._queries.feed(Selection(brand=name, authors=authors), 1))

    def _start(self, name: str, state: BrandState, is_watched: bool) -> None:
        span = self._queries.span()
        shifts = [s for s in self._queries.shifts(Selection(brand=name), 10_000) if s.brand == name]
        self._store.drop_shifts([shift.id for shift in shifts if not shift.live])
        if not is_watched:
            state.unstored += state.detector.end_all("removed")
            state.detector = Detector.of(name)
        state.unstored = [shift for shift in state.unstored if shift.live]
        if span:
            announced = [
                (
                    str(s.kind),
                    s.started_at.timestamp(),
                    s.ended_at.timestamp() if s.ended_at else math.inf,
                )
                for s in {shift.id: shift for shift in (*shifts, *state.unstored)}.values()
                if s.live
            ]
            start_s = max(span[0], span[1] - _RECENT_S) if is_watched else span[0]
            until_s = (span[1] // MOMENT_S + 1) * MOMENT_S
            state.rematch = Rematch(
                Detector.of(name), start_s, until_s, announced, start_s == span[0], is_watched
            )
            log.info("%s: matching the stored tweets again", name)

    def _scan(self) -> Iterator[bool]:
        """One reading of the store for all the jobs that are due. It yields after each batch."""
        jobs = {name: state.rematch for name, state in self._states.items() if state.rematch}
        jobs = {name: job for name, job in jobs.items() if job.replaces} or jobs
        if not (jobs and (brands := self._brands)):
            return
        for name in jobs:
            metrics.rematching.labels(name).set(1)
        conversations = Windows("conversation", _CONVERSATIONS, brands.named_in_context)
        start_s = min(job.cursor_s for job in jobs.values()) - IDLE.total_seconds()
        for batch in self._store.scan(start_s):
            items = [InContext(as_event(stored)) for stored in batch]
            conversations.attach(items)
            results = self._match(batch, items, brands, jobs)
            for name, job in jobs.items():
                self._learn(name, job, results, brands)
                job.cursor_s = max(job.cursor_s, batch[-1].time_s)
            if batch[-1].time_s >= max(job.until_s for job in jobs.values()):
                break
            yield True
        for name, job in jobs.items():
            self._finish(name, job)

    def _match(
        self,
        batch: Sequence[Stored],
        items: Sequence[InContext],
        brands: Brands,
        jobs: dict[str, Rematch],
    ) -> list[Result]:
        """The batch's results with their new mentions, which are stored too."""
        start_s = min(job.cursor_s for job in jobs.values())
        results = [r for r in batch if isinstance(r, Result) and r.time_s >= start_s]
        tag = functools.partial(_tag, brands, jobs, {item.tweet.id: item for item in items})
        if changed := [result for result in results if tag(result)]:
            self._store.update(changed, tag)
        return results

    def _learn(self, name: str, job: Rematch, results: list[Result], brands: Brands) -> None:
        """As if they had all come long after their time, so that they page nobody."""
        state = self._states.touch(name)
        end_s = min(job.until_s, state.detector.first_fresh_s) if job.replaces else job.until_s
        due = [r for r in results if job.cursor_s <= r.time_s < end_s and name in (ALL, *r.brands)]
        for vote in votes_of(due, [math.inf] * len(due), brands):
            if vote.brand == name:
                job.detector.hear(vote, 0)
        self._judge(state, job, keep_last=True)

    def _judge(self, state: BrandState, job: Rematch, keep_last: bool) -> None:
        for shift in job.detector.catch_up(self._sensitivity, keep_last):
            if job.is_whole and shift.ended_at and not job.overlaps(shift):
                state.unstored.append(shift)

    def _finish(self, name: str, job: Rematch) -> None:
        state, span = self._states.touch(name), self._queries.span()
        self._judge(state, job, keep_last=False)
        if job.replaces:
            job.detector.carry_on_from(state.detector, job.until_s)
            state.detector = job.detector
            found = filter(None, (incident.shift for incident in job.detector.incidents))
            state.unstored += [s for s in found if not s.live and not job.overlaps(s)]
        state.rematch = None
        if span and not job.is_whole:
            state.rematch = Rematch(
                Detector.of(name), span[0], job.until_s, job.announced, True, False
            )
        else:
            metrics.rematching.labels(name).set(0)
            log.info("%s: the stored tweets are matched", name)


def _tag(
    brands: Brands, names: Collection[str], items: dict[str, InContext], result: Result
) -> bool:
    """Whether these brands' mentions changed."""
    item = items[result.id]
    # Format 1 of the indices has parents without their text. What a reply inherited then stays.
    if not all(entry.text for entry in (*item.anchors, *item.conversation)):
        inherited = {m.brand for m in result.mentions if m.via == "conversation"}
        names = {name for name in names if name not in inherited or name not in brands.queries}
    return brands.retag(result, item, names)
