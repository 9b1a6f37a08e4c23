"""Takes a change of the catalogue to past tweets, and to the tallies that it affects.

The job is part of a brand's saved state, so it resumes after a kill, or on another worker. It does
the weeks of the baseline first, since the brand's alerts wait for those, and then the rest.
"""

import functools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import structs

from moodwire import metrics
from moodwire.periods import HOUR_S
from moodwire.ports import Selection, Stored, widened_key
from moodwire.records import ALL, LIVE, X_SEARCH, InContext, Result, TargetAdjustment
from moodwire.streams.alerting.detectors import Detectors
from moodwire.streams.alerting.state import Basis, BrandState, Rematch
from moodwire.streams.backfill.retagging import Retagging
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.baseline import HISTORY_HOURS
from moodwire.streams.detection.tallies import STEP_S
from moodwire.streams.pipeline.labelling import adjustments_in
from moodwire.streams.pipeline.windows import IDLE, Windows, as_event
from moodwire.text.queries import narrows, outline, parse_brand

log = logging.getLogger(__name__)

_RECENT_HOURS = HISTORY_HOURS + 24
_CONVERSATIONS = 100_000
_NEWEST = 100  # tweets, which show whether a live source feeds the store


class Rematching:
    def __init__(self, detectors: Detectors, clock: Callable[[], float]) -> None:
        self._detectors, self._states, self._clock = detectors, detectors.states, clock
        self._store, self._queries = detectors.store, detectors.queries
        self._topics = Retagging(self._states, self._store, self._queries)
        self._brands: Brands | None = None
        self._steps: Iterator[bool] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs()) or self._topics.is_busy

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
        self._steps, self._detectors.brands = None, brands
        wanted = {**brands.written, ALL: None if brands.queries else ""}
        for name in filter(is_ours, wanted):
            basis = Basis(wanted[name], brands.muted, brands.choices_for(name))
            state = self._states.touch(BrandState, name)
            if state.needs_tallies and (span := self._queries.span()):
                last = int(span[1] // HOUR_S)
                self._detectors.recount(name, range(last - _RECENT_HOURS, last + 1))
            if state.basis and self._differs(name, state.basis, basis):
                self._note_widening(name, state.basis.query, basis.query)
                self._start(name, state, is_watched=basis.query is not None)
            elif state.basis and state.basis.is_former and state.basis.query == basis.query:
                basis = structs.replace(basis, is_former=True)
            state.basis, state.needs_tallies = basis, False
        self._topics.follow(brands, is_ours)
        self._brands = brands
        return True

    def work(self, seconds: float) -> None:
        """Go on with the jobs for about this long, and one step at the least."""
        until_s = time.monotonic() + seconds
        while self.is_busy:
            if self._topics.is_busy:
                self._topics.step()
            steps, self._steps = self._steps or self._scan(), None  # an error restarts the scan
            if next(steps, False):
                self._steps = steps
            if time.monotonic() >= until_s:
                break

    def _jobs(self) -> dict[str, Rematch]:
        return {name: s.rematch for name, s in self._states.of(BrandState).items() if s.rematch}

    def _differs(self, name: str, old: Basis, new: Basis) -> bool:
        if old.choices != new.choices:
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

    def _note_widening(self, name: str, old: str | None, new: str | None) -> None:
        """Matching again cannot find what a live source was never asked for."""
        if new is None:
            return
        if old is not None and narrows(parse_brand(name, new), parse_brand(name, old)):
            return
        newest = self._queries.feed(Selection(), _NEWEST)
        if live := next((r for r in newest if r.source in (*LIVE, X_SEARCH)), None):
            self._store.tallies.claim(widened_key(name), int(live.time_s // HOUR_S), name)

    def _start(self, name: str, state: BrandState, is_watched: bool) -> None:
        for shift in [] if is_watched else list(state.open.values()):
            self._detectors.register.end(state, shift, "removed", self._clock())
        if span := self._queries.span():
            oldest_s, until_s = span[0], (span[1] // STEP_S + 1) * STEP_S
            start_s = max(oldest_s, (until_s // HOUR_S - _RECENT_HOURS) * HOUR_S)
            older = (oldest_s, start_s) if oldest_s < start_s else None
            state.rematch = Rematch(start_s, until_s, older, pauses=is_watched)
            state.history_until_s = until_s
            log.info("%s: matching the stored tweets again", name)

    def _scan(self) -> Iterator[bool]:
        """One reading of the store for all the jobs that are due. It yields after each batch."""
        jobs = {name: job for name, job in self._jobs().items() if job.pauses} or self._jobs()
        if not (jobs and (brands := self._brands)):
            return
        for name in jobs:
            metrics.rematching.labels(name).set(1)
        conversations = Windows("conversation", _CONVERSATIONS, brands.named_in_context)
        start_s = min(job.cursor_s for job in jobs.values()) - IDLE.total_seconds()
        for batch in self._store.scan(start_s):
            items = [InContext(as_event(stored)) for stored in batch]
            conversations.attach(items)
            self._match(batch, items, brands, jobs)
            if batch[-1].time_s >= max(job.until_s for job in jobs.values()):
                break
            yield True
        for name, job in jobs.items():
            state = self._states.touch(BrandState, name)
            state.rematch = job.older and Rematch(*job.older, older=None, pauses=False)
            if not state.rematch:
                metrics.rematching.labels(name).set(0)
                log.info("%s: the stored tweets are matched", name)

    def _match(
        self,
        batch: Sequence[Stored],
        items: Sequence[InContext],
        brands: Brands,
        jobs: dict[str, Rematch],
    ) -> None:
        """All hours are counted again, since a job that was killed may have changed any."""
        start_s = min(job.cursor_s for job in jobs.values())
        results = [r for r in batch if isinstance(r, Result) and r.time_s >= start_s]
        tag = functools.partial(_tag, brands, jobs, {item.tweet.id: item for item in items})
        if changed := [result for result in results if tag(None, result)]:
            found = adjustments_in(changed, brands, self._detectors.policy.rescore)
            self._store.update(changed, lambda result: tag(found.get(result.id), result))
        for name, job in jobs.items():
            due = (r.time_s for r in results if job.cursor_s <= r.time_s < job.until_s)
            self._detectors.recount(name, {int(time_s // HOUR_S) for time_s in due})
            job.cursor_s = max(job.cursor_s, batch[-1].time_s)


def _tag(
    brands: Brands,
    names: Collection[str],
    items: dict[str, InContext],
    adjustments: Mapping[str, TargetAdjustment] | None,
    result: Result,
) -> bool:
    """Whether these brands' mentions changed."""
    item = items[result.id]
    # Format 1 of the indices has parents without their text. What a reply inherited then stays.
    if not all(entry.text for entry in (*item.anchors, *item.conversation)):
        inherited = {m.brand for m in result.mentions if m.via == "conversation"}
        names = {name for name in names if name not in inherited or name not in brands.queries}
    return brands.retag(result, item, names, adjustments)
