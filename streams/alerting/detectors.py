"""Every brand's detector, joined to the store, the saved states and the register of shifts."""

import functools
from collections.abc import Iterable, Iterator

from moodwire.periods import HOUR_S
from moodwire.ports import FindBrands, Queries, Rescore, Selection, Store
from moodwire.records import InContext, Post
from moodwire.streams.alerting.health import covered_at_s
from moodwire.streams.alerting.outbox import Outbox
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.register import Register
from moodwire.streams.alerting.signals import NEWS_S, Votes
from moodwire.streams.alerting.state import BrandState, States
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.detector import Detector
from moodwire.streams.detection.evidence import THRESHOLDS
from moodwire.streams.detection.tallies import Moods, Vote, votes_by_brand
from moodwire.streams.detection.timeline import Timeline
from moodwire.text.wording import wording

_SLICES, _SLICE_TWEETS, _SLICES_APART_S = 6, 250, 4 * HOUR_S

_CLOCK_ERROR_S = 60
_CARRIED_SCORERS = 32  # each language may have one, and all of them run at once


def carried_moods(
    brand: str,
    scorer: str,
    before_s: float,
    store: Store,
    queries: Queries,
    rescore: Rescore,
    find: FindBrands | None,
) -> Moods | None:
    """From calm tweets of all times of day, since one busy minute need not be typical.

    Unscored tweets are offered too: the scorer takes those in its own languages.
    """
    shifts = [s for s in queries.shifts(Selection(brand=brand, end=before_s)) if s.brand == brand]
    spans = [
        (s.started_at.timestamp(), s.ended_at.timestamp() if s.ended_at else before_s)
        for s in shifts
    ]
    sample = {
        wording(result.text): result
        for n in range(_SLICES)
        for result in store.sample(brand, 0, before_s - n * _SLICES_APART_S, _SLICE_TWEETS, True)
        if not result.repost
        and not any(start_s <= result.time_s <= end_s for start_s, end_s in spans)
    }
    verdicts = rescore(scorer, [InContext(Post.of(result)) for result in sample.values()], find)
    if verdicts is None:
        return None
    moods = Moods()
    for scores in (verdict.on(brand) for verdict in verdicts.values()):
        moods.add(scores.label, scores.negative, scores.positive)
    return moods


class Detectors:
    def __init__(
        self, states: States, store: Store, queries: Queries, outbox: Outbox, policy: Policy
    ) -> None:
        self.states, self.store, self.queries, self.policy = states, store, queries, policy
        self.register = Register(store, queries, outbox, policy)
        self.brands, self.started_s = Brands({}), 0.0
        self._detectors: dict[str, Detector] = {}

    def resume(self, now_s: float) -> None:
        """After the states were restored."""
        self._detectors, self.started_s = {}, now_s
        for brand, state in self.states.of(BrandState).items():
            self._of(brand).recount(state.unfinished)

    def hear(self, heard: Votes, now_s: float) -> None:
        state = self.states.touch(BrandState, heard.brand)
        self._of(heard.brand).hear(heard.votes)
        for vote in heard.votes:
            state.unfinished.add(hour := vote.hour)
            if heard.is_new and now_s - NEWS_S < vote.time_s <= state.history_until_s:
                first_s, last_s = state.news.get(hour, (vote.time_s, vote.time_s))
                state.news[hour] = min(first_s, vote.time_s), max(last_s, vote.time_s)
        state.pulse.beat(now_s, self.started_s)

    def recount(self, brand: str, hours: Iterable[int]) -> None:
        self._of(brand).recount(hours := set(hours))
        self.states.touch(BrandState, brand).unfinished |= hours

    def advance(self, now_s: float) -> None:
        """It reads the store, and writes only the states. After an error, call it again."""
        for brand, state in self.states.of(BrandState).items():
            detector = self._of(brand)
            if state.is_paused:
                continue
            if detector.has_work:
                self._test(brand, self.states.touch(BrandState, brand), detector, now_s)
            if opened := len(state.open):
                quiet_s = state.pulse.quiet_s(now_s, self.started_s)
                self.register.end_lost(state, detector.latest_s, quiet_s, now_s)
                if len(state.open) < opened:
                    self.states.touch(BrandState, brand)

    def store_changes(self, with_tallies: bool) -> None:
        """The shifts first, since the tallies' scans say that they were found."""
        for brand, state in self.states.of(BrandState).items():
            if state.unstored:
                self.register.store_changes(self.states.touch(BrandState, brand))
            if with_tallies and (detector := self._of(brand)).timeline.unsaved:
                detector.timeline.save()
                self.states.touch(BrandState, brand).unfinished = detector.unfinished

    def _test(self, brand: str, state: BrandState, detector: Detector, now_s: float) -> None:
        detector.count()
        for scorer, hour in detector.new_scorers(state.carried):
            before_s = hour * HOUR_S
            moods = carried_moods(
                brand,
                scorer,
                before_s,
                self.store,
                self.queries,
                self.policy.rescore,
                self.brands.places,
            )
            if moods:
                state.carried = dict([*state.carried.items(), (scorer, moods)][-_CARRIED_SCORERS:])
        for found in detector.test(now_s + _CLOCK_ERROR_S, state.carried):
            self.register.enter(brand, state, found, now_s)
        state.news, state.unfinished = {}, detector.unfinished
        if detector.latest_s:
            state.covered_at_s = covered_at_s(detector.baseline, detector.latest_s)
        if detector.baseline:
            state.pulse.per_hour = min(detector.baseline.rate.by_hour)

    def _of(self, brand: str) -> Detector:
        if brand not in self._detectors:
            self._detectors[brand] = Detector(
                Timeline(brand, self.store.tallies),
                functools.partial(self._stored_votes, brand),
                THRESHOLDS[self.policy.sensitivity],
            )
        return self._detectors[brand]

    def _stored_votes(self, brand: str, first: int, end: int) -> Iterator[Vote]:
        if brand in self.brands.watched:
            period = Selection(brand=brand, start=first * HOUR_S, end=end * HOUR_S)
            for results in self.queries.in_time_order(period):
                yield from votes_by_brand(results, self.brands).get(brand, ())
