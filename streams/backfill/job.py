"""The job that a runner does between batches, to bring the stored posts up to date.

Its cursors are part of the saved states, so it resumes after a kill, or on another worker. It does
the recent posts first, because a brand's detection and the page's usual view wait for those.
"""

import functools
import logging
import math
import time
from collections.abc import Iterator, Sequence

from msgspec import structs

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.periods import HOUR_S
from moodwire.ports import Selection, Stored, mark_widened
from moodwire.records import ALL, InContext, Result
from moodwire.sources import is_selective
from moodwire.streams.alerting.alerter import Alerter
from moodwire.streams.alerting.explanation import hours_of
from moodwire.streams.alerting.state import Basis, BrandState, Rematch, TopicsState
from moodwire.streams.backfill.progress import TOPICS, note_progress
from moodwire.streams.backfill.revisions import (
    Rematching,
    Rescorer,
    Revision,
    in_context,
    retag,
    revise,
)
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.baseline import HISTORY_HOURS
from moodwire.streams.detection.tallies import STEP_S, Moods
from moodwire.streams.migrations import outline
from moodwire.streams.pipeline.labelling import ancestors_of, in_conversations
from moodwire.streams.pipeline.windows import IDLE
from moodwire.text.languages import ENGLISH
from moodwire.text.queries import narrows, parse_brand
from moodwire.text.wording import wording

log = logging.getLogger(__name__)

_BASELINE_HOURS, _LATEST_HOURS = HISTORY_HOURS + 24, 24
_MOST_SHIFTS = 10_000
_NEWEST_POSTS = 100  # These show whether a live source feeds the store.
_SLICES, _SLICE_POSTS, _SLICES_APART_S = 6, 250, 4 * HOUR_S
_CARRIED_SCORERS = 32  # Each language may have a scorer, and all of them run at once.


def _step_after(time_s: float) -> float:
    return (time_s // STEP_S + 1) * STEP_S


class Backfill:
    """It changes posts and calls the model, and tells the alerter which hours to count again."""

    def __init__(self, alerter: Alerter, model: Rescorer) -> None:
        self._alerter, self._model, self._states = alerter, model, alerter.states
        self._store, self._queries = alerter.store, alerter.queries
        self._brands: Brands | None = None
        self._walk: Iterator[bool] | None = None

    @property
    def is_busy(self) -> bool:
        return any(state.rematch for state in self._jobs().values())

    def resume(self) -> None:
        """Forget the walk in progress. Call it when the alerter has been given other states."""
        self._brands = self._walk = None
        metrics.rematching.clear()

    def follow(self, brands: Brands) -> bool:
        """Start on whatever the catalogue has changed. Returns False if it is the same one."""
        if brands is self._brands:
            return False
        self._walk, self._alerter.brands = None, brands
        wanted = {**brands.written, ALL: None if brands.queries else ""}
        for name in filter(self._alerter.is_ours, wanted):
            if name in brands.watched:
                self._follow_relabel(name, brands.relabel)
            self._follow_brand(name, Basis(wanted[name], brands.muted, brands.choices_for(name)))
        earlier = self._states.of(TopicsState).get("", TopicsState())
        if self._alerter.is_ours(TOPICS) and brands.topics != earlier.topics:
            cursor = self._start(TOPICS, _LATEST_HOURS, pauses=False)
            self._states[TOPICS] = TopicsState(topics=brands.topics, rematch=cursor)
        self._note_progress(brands)
        self._brands = brands
        return True

    def _note_progress(self, brands: Brands) -> None:
        busy = {key for key, state in self._jobs().items() if state.rematch}
        ours = filter(self._alerter.is_ours, [*brands.queries, TOPICS])
        note_progress(self._store.shared, brands, {key: key not in busy for key in ours})

    def work(self, seconds: float) -> None:
        """Go on for about this long, and for one batch at the least."""
        until_s = time.monotonic() + seconds
        while self.is_busy:
            walk, self._walk = self._walk or self._new_walk(), None  # An error starts it afresh.
            if next(walk, False):
                self._walk = walk
            if time.monotonic() >= until_s:
                break

    def carry_baseline(self, brand: str, scorer: str, first_hour: int) -> None:
        """Give a new scorer a baseline, by having it score a sample of the brand's past.

        What it would leave out as another meaning is no part of that, as it will get no vote.
        """
        brands, items = self._alerter.brands, self._calm_sample(brand, first_hour * HOUR_S)
        asked = {item.tweet.id: item for item in (*ancestors_of(items, brands), *items)}
        if (verdicts := self._model.rescore(scorer, list(asked.values()), brands.places)) is None:
            return
        moods, state = Moods(), self._states.named(BrandState, brand)
        for verdict in in_conversations(verdicts, items, brands).values():
            if brand not in verdict.other_meanings or "other meaning" in brands.counted:
                scores = verdict.on(brand)
                moods.add(scores.label, scores.negative, scores.positive)
        state.carried = dict([*state.carried.items(), (scorer, moods)][-_CARRIED_SCORERS:])

    def _calm_sample(self, brand: str, before_s: float) -> list[InContext]:
        """Posts from all times of day and from no shift, since one busy minute is not typical.

        Unscored posts are among them, as the new scorer may be the first to read their language.
        """
        spans = [
            (s.started_at.timestamp(), s.ended_at.timestamp() if s.ended_at else before_s)
            for s in self._queries.shifts(Selection(brand=brand, end=before_s))
            if s.brand == brand
        ]
        sample = {
            wording(result.text): result
            for end_s in (before_s - n * _SLICES_APART_S for n in range(_SLICES))
            for result in self._store.sample(brand, 0, end_s, _SLICE_POSTS, latest=True)
            if not result.repost and not any(a <= result.time_s <= b for a, b in spans)
        }
        return list(in_context(list(sample.values()), self._queries, ["conversation"]))

    def _follow_relabel(self, name: str, request: str | None) -> None:
        """Count the hours again once every post is relabelled, and new ones get the same model.

        Models differ in what they leave out. So any sooner, the posts of the other model would
        look like a surge beside the relabelled ones.
        """
        state, scorer = self._states.named(BrandState, name), (request or "").partition(" ")[2]
        if request == state.relabel:
            return
        if span := self._queries.span():
            state.history_until_s = _step_after(span[1])
        if request and (not scorer or self._labels_all(scorer)):
            state.relabel, state.rematch = request, self._start(name, _BASELINE_HOURS, pauses=True)
        elif request:
            log.info("%s: its baseline waits until %s has labelled all the tweets", name, scorer)

    def _labels_all(self, scorer: str) -> bool:
        """Whether we have this scorer for English, and no other has labelled the newest posts."""
        newest = self._queries.feed(Selection(), _NEWEST_POSTS)
        is_mixed = any(r.language == ENGLISH and r.scorer != scorer for r in newest)
        return not is_mixed and self._model.rescore(scorer, [], None) is not None

    def _follow_brand(self, name: str, basis: Basis) -> None:
        state = self._states.named(BrandState, name)
        if state.needs_tallies and (span := self._queries.span()):
            last = int(span[1] // HOUR_S)
            self._alerter.recount(name, range(last - _BASELINE_HOURS, last + 1))
        if state.has_former_shifts:
            shifts = self._queries.shifts(Selection(brand=name), _MOST_SHIFTS)
            self._alerter.recount(name, (h for s in shifts if s.brand == name for h in hours_of(s)))
        if state.basis and self._differs(name, state.basis, basis):
            self._note_widening(name, state.basis.query, basis.query)
            if basis.query is None:
                self._alerter.register.release(name, state, self._alerter.clock.now_s())
            if cursor := self._start(name, _BASELINE_HOURS, pauses=basis.query is not None):
                state.rematch, state.history_until_s = cursor, cursor.until_s
        elif state.basis and state.basis.is_former and state.basis.query == basis.query:
            basis = structs.replace(basis, is_former=True)
        state.basis, state.needs_tallies, state.has_former_shifts = basis, False, False

    def _differs(self, name: str, old: Basis, new: Basis) -> bool:
        """Whether the brand's stored mentions may be other than the new basis would give."""
        if old.choices != new.choices or (old.query is None) != (new.query is None):
            return True
        if old.query is not None and new.query is not None:
            before, now = parse_brand(name, old.query), parse_brand(name, new.query)
            if outline(before) != outline(now) if old.is_former else before != now:
                return True
        authors = tuple(old.muted ^ new.muted)
        return bool(authors and self._queries.feed(Selection(brand=name, authors=authors), 1))

    def _note_widening(self, name: str, old: str | None, new: str | None) -> None:
        """A live source never brought the past of a wider query, so its rise is no growth."""
        if new is None or (old is None and self._alerter.brands.former.get(name)):
            return
        if old is not None and narrows(parse_brand(name, new), parse_brand(name, old)):
            return
        newest = self._queries.feed(Selection(), _NEWEST_POSTS)
        if live := next((result for result in newest if is_selective(result.origin)), None):
            mark_widened(self._store.shared, name, live.time_s / HOUR_S)

    def _start(self, key: str, recent_hours: int, pauses: bool) -> Rematch | None:
        """A cursor over all that is stored, which begins with the last `recent_hours`."""
        if not (span := self._queries.span()):
            return None
        log.info("%s: matching the stored tweets again", key.strip())
        oldest_s, until_s = span[0], _step_after(span[1])
        start_s = max(oldest_s, (until_s // HOUR_S - recent_hours) * HOUR_S)
        older = (oldest_s, start_s) if oldest_s < start_s else None
        return Rematch(start_s, until_s, older, pauses)

    def _jobs(self) -> dict[str, BrandState | TopicsState]:
        """The states that may have a cursor, by their keys."""
        return {k: s for k, s in self._states.items() if isinstance(s, BrandState | TopicsState)}

    def _new_walk(self) -> Iterator[bool]:
        """One reading of the store serves the most urgent cursors. It yields between batches."""
        if not (brands := self._brands):
            return
        jobs = self._jobs()
        cursors = {key: state.rematch for key, state in jobs.items() if state.rematch}
        most_urgent = max(cursor.urgency for cursor in cursors.values())
        cursors = {key: c for key, c in cursors.items() if c.urgency == most_urgent}
        start_s = min(cursor.cursor_s for cursor in cursors.values())
        revisions: list[Revision] = [functools.partial(retag, brands)] * (TOPICS in cursors)
        if names := cursors.keys() - {TOPICS}:
            revisions.append(Rematching(brands, names, start_s, self._model, self._queries))
            start_s -= IDLE.total_seconds()  # The conversations' windows fill up in this time.
        for name in names:
            metrics.rematching.labels(name).set(1)
        for n, batch in enumerate(self._queries.scan(start_s)):
            if n:  # Pausing here lets the step that does the last batch also end the job.
                yield True
            revise(batch, revisions, self._queries)
            for key, cursor in cursors.items():
                self._pass(key, cursor, batch)
            if batch[-1].time_s >= max(cursor.until_s for cursor in cursors.values()):
                break
        for key, cursor in cursors.items():
            jobs[key].rematch = cursor.older and Rematch(*cursor.older, older=None, pauses=False)
            if not cursor.older:
                log.info("%s: the stored tweets are matched", key.strip())
                if key in names:
                    metrics.rematching.labels(key).set(0)
        try:
            self._note_progress(brands)
        except UnavailableError:
            self._brands = None  # The next call of `follow` notes it.
            raise

    def _pass(self, key: str, cursor: Rematch, batch: Sequence[Stored]) -> None:
        """Every hour is counted again, since a walk that was killed may have changed any."""
        if key != TOPICS:
            times_s = (post.time_s for post in batch if isinstance(post, Result))
            due = (time_s for time_s in times_s if cursor.cursor_s <= time_s < cursor.until_s)
            self._alerter.recount(key, {int(time_s // HOUR_S) for time_s in due})
        # The search server orders posts by milliseconds, so the cursor keeps to whole seconds.
        cursor.cursor_s = max(cursor.cursor_s, math.floor(batch[-1].time_s))
