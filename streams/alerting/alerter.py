"""Joins the parts of alerting, for both runners and for the replay of a file."""

import functools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from moodwire import metrics
from moodwire.clock import CLOCK, Clock
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import EmbeddedStore, Queries, Selection, Store, widened_hours
from moodwire.records import ALL, Example, Matches, Notice, Shift, SourceState
from moodwire.streams.alerting.detector import Detector, Timeline
from moodwire.streams.alerting.health import Coverages, covered_at_s, on_arrival, source_notice
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.register import Policy, Register
from moodwire.streams.alerting.reports import Reports
from moodwire.streams.alerting.rules import Rules
from moodwire.streams.alerting.signals import (
    NEWS_S,
    Matched,
    Outdated,
    Signal,
    Votes,
    votes_by_brand,
)
from moodwire.streams.alerting.state import (
    BrandState,
    SourceHealth,
    State,
    States,
    Unsent,
)
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.baseline import HISTORY_HOURS
from moodwire.streams.detection.course import silence_s
from moodwire.streams.detection.evidence import THRESHOLDS
from moodwire.streams.detection.tallies import STEP_S, Vote
from moodwire.streams.pipeline.labelling import Labelled
from moodwire.text.wording import excerpt

log = logging.getLogger(__name__)

_TEST_EVERY_S = 1.0
# A slow test is followed by a rest of ten times its length, so that it cannot starve the stream.
_REST_FACTOR, _LONGEST_REST_S = 10, 20.0
_TALLIES_EVERY_S = 60.0  # A restart counts the hours of unsaved tallies again from the store.
_CLOCK_ERROR_S = 60
_OUTDATED_HOURS = HISTORY_HOURS + 48  # One test goes back over this span, so that it stays short.
# While only old posts come, the test waits for a pause or for a minute. An import is then tested in
# few passes, and a shift that is over within it is announced as such.
_OLD_S, _PAUSE_S, _CATCHING_UP_S = 15 * 60, 2.0, 60.0
_LONG_AFTER_S = 1e11  # A replay's clock stands here, so that every shift is history.

# It takes a brand, a scorer that is new to it, and the first hour in which that scorer voted.
CarryBaseline = Callable[[str, str, int], None]


class Alerter:
    """Turns the signals of stored posts into shifts and notices. It never changes a post.

    A runner calls `hear` after each batch, and `advance` whenever `is_due`. It saves `to_save`, and
    only then calls `deliver`. So a shift that anyone has been told of is in the saved state, and a
    restart does not raise it again.
    """

    def __init__(
        self, store: Store, queries: Queries, policy: Policy, clock: Clock = CLOCK
    ) -> None:
        self.store, self.queries, self.clock, self._policy = store, queries, clock, policy
        self.states, self.coverages, self.brands = States(), Coverages(), Brands({})
        self.is_ours: Callable[[str], bool] = bool  # A worker keeps only its partitions' states.
        self._outbox = Outbox(self.states, policy.routes, self._composed, clock.timer_s)
        self.register = Register(
            store, queries, self._outbox, policy, clock.timer_s, self._names_of
        )
        self._reports = Reports(self.states, policy.schedules, queries, store.shared)
        self._test_at_s = self._tallies_at_s = 0.0
        self.restore({})

    def _names_of(self, brand: str) -> list[str]:
        """A brand's present name and its former ones. A former name itself stands for none."""
        return [] if brand in self.brands.renamed else [brand, *self.brands.former.get(brand, ())]

    def restore(self, saved: Mapping[str, State]) -> None:
        """Take over these states, and give up all others."""
        self.states.clear()
        self.states.update(saved)
        self._detectors: dict[str, Detector] = {}
        self._waits_s: dict[str, tuple[float, float]] = {}  # for a pause, and at the longest
        self._rules = Rules(self.states, self._policy.routes, self.store.shared)
        self.register.forget()
        self._started_s = self.clock.timer_s()
        self.states.rewind(self._started_s)
        for brand, state in self.states.of(BrandState).items():
            self._detector(brand).recount(state.unfinished)
        self.coverages.show(self.states.of(BrandState), self._started_s, self._started_s)

    def to_save(self) -> Mapping[str, State]:
        """The states, each brand's with the hours that a restart would have to count again."""
        for brand, state in self.states.of(BrandState).items():
            state.unfinished = self._detector(brand).unfinished
        return self.states

    def hear(self, signals: Iterable[Signal]) -> None:
        timer_s = self.clock.timer_s()
        for signal in signals:
            if isinstance(signal, Votes):
                self._hear_votes(signal, self.clock.now_s(), timer_s)
            elif isinstance(signal, Outdated):
                self.recount(signal.brand, signal.hours)
            elif isinstance(signal, Matched):
                self._rules.hear(signal, self.brands.rules, self.clock.now_s())
            else:
                source = self.states.named(SourceHealth, signal.source)
                for unsent in on_arrival(source, signal, timer_s, self._started_s):
                    self._announce(source, unsent)

    def recount(self, brand: str, hours: Iterable[int]) -> None:
        """Have all that was made from these hours made again, because their posts have changed."""
        self.states.named(BrandState, brand).outdated.update(hours)

    @property
    def has_outdated_hours(self) -> bool:
        return any(state.outdated for state in self._unpaused().values())

    @property
    def is_due(self) -> bool:
        return self.clock.timer_s() >= self._test_at_s

    @property
    def has_unstored_shifts(self) -> bool:
        return any(map(self.register.has_unstored, self.states.of(BrandState).values()))

    def _count(self, carry_baseline: CarryBaseline) -> None:
        """Bring the tallies up to date, and have each new scorer given a baseline."""
        for brand, state in self._unpaused().items():
            detector = self._detector(brand)
            if state.outdated:
                self._count_outdated(state, detector)
            if detector.has_work:
                detector.count()
                self._count_shared_names(brand, state, detector)
                for scorer, first_hour in detector.new_scorers(state.carried):
                    carry_baseline(brand, scorer, first_hour)

    def _count_outdated(self, state: BrandState, detector: Detector) -> None:
        """The latest hours go first."""
        first = max(state.outdated) - _OUTDATED_HOURS
        hours = {hour for hour in state.outdated if hour >= first}
        detector.recount(self._unpruned(hours))
        detector.count()
        self.register.outdate(state, detector.timeline, hours)
        state.outdated -= hours

    def _count_shared_names(self, brand: str, state: BrandState, detector: Detector) -> None:
        for mark, hours in detector.new_shared_names().items():
            log.info("%s: most posts have one author's name, so each counts as a person's", brand)
            state.shared_names.add(mark)
            detector.recount(self._unpruned(hours))
            detector.count()

    def _unpruned(self, hours: Iterable[int]) -> list[int]:
        """An hour whose posts may have been pruned must keep its tally."""
        days = self._policy.retention_days
        pruned_s = self.clock.now_s() - days * DAY_S if days else -math.inf
        return [hour for hour in hours if hour * HOUR_S >= pruned_s]

    def advance(self, carry_baseline: CarryBaseline, is_last: bool = False) -> None:
        """Count and test what was heard, and queue the notices. It may be repeated after errors."""
        begun_s = time.monotonic()
        self._count(carry_baseline)
        timer_s = self.clock.timer_s()
        for state, unsent in self._rules.due(timer_s, is_last):
            self._announce(state, unsent)
        self._announce_silences(timer_s)
        self._test_brands(is_last)
        rest_s = _REST_FACTOR * (time.monotonic() - begun_s)
        self._test_at_s = self.clock.timer_s() + max(_TEST_EVERY_S, min(rest_s, _LONGEST_REST_S))
        self.coverages.show(self.states.of(BrandState), timer_s, self._started_s)
        self._reports.advance(self.clock.now_s(), self.is_ours)

    def _test_brands(self, is_last: bool) -> None:
        now_s, timer_s = self.clock.now_s(), self.clock.timer_s()
        for brand, state in self._unpaused().items():
            if not is_last and timer_s < min(self._waits_s.get(brand, [0])):
                continue
            if (detector := self._detector(brand)).has_work:
                self._test(state, detector, now_s)
            self._waits_s.pop(brand, None)
            self.register.catch_up(state, now_s, is_last)
            quiet_s = state.pulse.quiet_s(timer_s, self._started_s)
            self.register.end_lost(
                state, detector.latest_s, quiet_s, silence_s(detector.baseline), now_s
            )

    def deliver(self, patience_s: float = 0, is_last: bool = False) -> bool:
        """Store shifts and tallies, and send notices. Returns whether any left the outbox."""
        if with_tallies := is_last or self.clock.timer_s() >= self._tallies_at_s:
            self._tallies_at_s = self.clock.timer_s() + _TALLIES_EVERY_S
        self._store_changes(with_tallies)
        has_sent = self._outbox.send(patience_s)
        with suppress(UnavailableError):  # What was sent must still be saved.
            self._rules.publish(self.brands.rules, self._outbox.failures, self.is_ours)
        return has_sent

    def _store_changes(self, with_tallies: bool) -> None:
        """The shifts go first, because a saved tally says that its shifts have been found."""
        for brand, state in self.states.of(BrandState).items():
            self.register.store_changes(state)
            if with_tallies and (timeline := self._detector(brand).timeline).unsaved:
                timeline.save()

    def _unpaused(self) -> dict[str, BrandState]:
        return {b: state for b, state in self.states.of(BrandState).items() if not state.is_paused}

    def _hear_votes(self, heard: Votes, now_s: float, timer_s: float) -> None:
        state = self.states.named(BrandState, heard.brand)
        self._detector(heard.brand).hear(heard.votes)
        if heard.is_history:
            last_step = max(vote.time_s for vote in heard.votes) // STEP_S
            state.history_until_s = max(state.history_until_s, (last_step + 1) * STEP_S)
        elif heard.is_new and state.history_until_s > now_s - NEWS_S:
            for vote in heard.votes:
                if now_s - NEWS_S < vote.time_s <= state.history_until_s:
                    first_s, last_s = state.news.get(vote.hour, (vote.time_s, vote.time_s))
                    state.news[vote.hour] = min(first_s, vote.time_s), max(last_s, vote.time_s)
        newest_s = max((v.time_s for v in heard.votes if not v.other_meaning), default=None)
        if newest_s is not None:
            state.pulse.beat(timer_s, self._started_s)
            _, latest_s = self._waits_s.get(heard.brand, (0, timer_s + _CATCHING_UP_S))
            is_old = now_s - newest_s > _OLD_S
            self._waits_s[heard.brand] = timer_s + _PAUSE_S, latest_s if is_old else 0

    def _test(self, state: BrandState, detector: Detector, now_s: float) -> None:
        for retest in detector.test(now_s + _CLOCK_ERROR_S, state.carried):
            self.register.enter(state, detector.timeline, retest, now_s)
        state.news = {}
        if detector.latest_s:
            state.covered_at_s = covered_at_s(detector.baseline, detector.latest_s)
        if detector.baseline:
            state.pulse.per_hour = min(detector.baseline.rate.by_hour)

    def _detector(self, brand: str) -> Detector:
        if brand not in self._detectors:
            self._detectors[brand] = Detector(
                Timeline(brand, self.store.tallies),
                functools.partial(self._stored_votes, brand),
                THRESHOLDS[self._policy.sensitivity],
                self.states.named(BrandState, brand).shared_names,
                functools.partial(self._widened_hours, brand),
            )
        return self._detectors[brand]

    def _widened_hours(self, brand: str) -> list[float]:
        by_name = widened_hours(self.store.shared, self._names_of(brand))
        return [hour for hours in by_name.values() for hour in hours]

    def _stored_votes(self, brand: str, first: int, end: int) -> Iterator[Vote]:
        if brand in self.brands.watched:
            period = Selection(brand=brand, start=first * HOUR_S, end=end * HOUR_S)
            for results in self.queries.in_time_order(period):
                yield from votes_by_brand(results, self.brands).get(brand, ())

    def _announce_silences(self, timer_s: float) -> None:
        sources = self.states.of(SourceHealth)
        for name, source in sources.items():
            if not source.is_silent and source.pulse.has_stopped(timer_s, self._started_s):
                source.is_silent = True
                self._announce(source, source_notice(name, source, "silent", timer_s))
        metrics.source_silent.set(sum(source.is_silent for source in sources.values()))

    def _announce(self, state: State, unsent: Unsent) -> None:
        """Log and queue a notice about a rule or a source. The register does so for shifts."""
        self._policy.log(_bare(unsent))
        if unsent.event == "matched":
            self._outbox.add(state, unsent, self._rules.routes_of(unsent.subject))
        else:
            self._outbox.add(state, unsent, self._outbox.routes_for("source"))

    def _composed(self, unsent: Unsent) -> Notice:
        """The saved states hold no post's text, so a notice is put together as it is sent."""
        notice = _bare(unsent)
        if notice.matches:
            stored = (found[0] for found in map(self.queries.thread, unsent.ids) if found)
            notice.matches.examples = [
                Example(r.id, excerpt(r.text), r.author, r.created_at, r.label, 1) for r in stored
            ]
        elif unsent.event == "report":
            notice.report = self._reports.write(unsent)
        elif not notice.source:
            notice.shift = self.queries.load_shift(unsent.subject)
            if not notice.shift:
                raise MoodwireError("a notice waited until its shift was pruned")
        return notice


def _bare(unsent: Unsent) -> Notice:
    """The notice, with as much as can be said without reading the store."""
    notice = Notice(unsent.notice_id, unsent.event)
    if unsent.event == "matched":
        notice.matches = Matches(unsent.subject, int(unsent.amount), [])
    elif unsent.event in ("silent", "resumed", "delayed"):
        notice.source = SourceState(unsent.subject or None, unsent.amount)
    return notice


def replay(
    batches: Iterable[Labelled],
    brands: Brands,
    policies: Sequence[Policy],
    store: EmbeddedStore,
    queries: Queries,
) -> tuple[list[Shift], set[str]]:
    """The shifts that the posts would have raised under each policy, the oldest first.

    It also returns the brands that got no baseline. The store must be empty.
    """
    hours = defaultdict(set)
    for items, results in batches:
        store.write(items, results)
        for result in results:
            for brand in result.brands if brands.queries else [ALL]:
                hours[brand].add(int(result.time_s // HOUR_S))
    uncovered = set(brands.watched)
    for policy in policies:
        alerter = Alerter(store, queries, policy, Clock(lambda: _LONG_AFTER_S, lambda: 0))
        alerter.brands = brands
        for brand, its_hours in hours.items():
            alerter._detector(brand).recount(its_hours)
        alerter._count(lambda *_: None)
        alerter._test_brands(is_last=True)
        alerter._store_changes(with_tallies=False)
        states = alerter.states.of(BrandState)
        uncovered -= {brand for brand, state in states.items() if state.covered_at_s == 0}
    return queries.shifts(Selection(), most=2**31)[::-1], uncovered
