"""The embedded runner's loop: from a source to stored results and alerts, in one process."""

import gc
import logging
import time
from collections.abc import Callable, Iterable, Sequence

from moodwire import damage
from moodwire.clock import CLOCK
from moodwire.ledger import Ledger
from moodwire.ports import EmbeddedStore, Source
from moodwire.records import Result
from moodwire.settings import Settings
from moodwire.streams import retention
from moodwire.streams.alerting.alerter import Alerter
from moodwire.streams.alerting.signals import outdated_by, signals_of
from moodwire.streams.alerting.state import decode_state
from moodwire.streams.backfill.job import Backfill
from moodwire.streams.backfill.revisions import Rescorer
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.streams.health import Health
from moodwire.streams.pipeline.batching import Batch, Batcher
from moodwire.streams.pipeline.labelling import Labelled, Labelling

log = logging.getLogger(__name__)

_DETECTORS, _POSITION = "detector ", "detector-position"
_SAVE_EVERY_S = 10.0
# The last notices get this long in all. Docker kills a process ten seconds after asking it to stop.
_NOTICES_AT_STOP_S, _NOTICES_AT_END_S = 5.0, 60.0
_QUICK_ANSWER_S = 0.25  # Until an answer is saved, a kill would make us send its notice again.
_AGENT = "the stream"
_TIDY_EVERY_S, _TIDY_AGAIN_S = 3600, 60
_BACKFILL_S = 0.1  # This is spent between two batches, so new posts never wait long.


class SavedAlerting:
    """Runs the alerter and the backfill, and saves their states with the position read so far."""

    def __init__(
        self, store: EmbeddedStore, alerter: Alerter, model: Rescorer, brands: Brands
    ) -> None:
        self._store, self._alerter, self._backfill = store, alerter, Backfill(alerter, model)
        self._saved_at_s, self._saved = time.monotonic(), dict[str, bytes]()
        saved, position = {}, store.position()
        for key, value in store.state(_DETECTORS).items():
            with damage.skipping(f"the alerts' state {key!r}", "it starts afresh"):
                saved[key] = decode_state(damage.check_packed(value))
        with damage.skipping("the alerts' place", "they go on from the newest tweet"):
            position = int(store.state(_POSITION).get("", 0))
        alerter.restore(saved)
        for results, received_s in store.since(position):
            alerter.hear(signals_of(results, received_s, brands))
        self.follow(brands)

    def follow(self, brands: Brands) -> None:
        """Call it only when every post that was matched with the earlier brands is stored."""
        if self._backfill.follow(brands):
            self._save()

    def backfill(self, seconds: float) -> bool:
        """Work on the stored posts for about this long. Returns whether more is left to do."""
        self._backfill.work(seconds)
        return self._backfill.is_busy

    def hear(self, results: Sequence[Result], received_s: Sequence[float]) -> None:
        """Call it after each batch is stored, and each second while none comes."""
        alerter = self._alerter
        alerter.hear(signals_of(results, received_s, alerter.brands))
        if is_due := alerter.is_due:
            alerter.advance(self._backfill.carry_baseline)
        has_shifts = alerter.has_unstored_shifts
        has_notices = is_due and any(state.unsent for state in alerter.states.values())
        if has_shifts or has_notices or time.monotonic() - self._saved_at_s > _SAVE_EVERY_S:
            self._save()
        if alerter.deliver(_QUICK_ANSWER_S * has_shifts) or has_shifts:
            self._save()

    def outdate(self, results: Sequence[Result]) -> None:
        """Call it just before they are deleted, so that no kill can come between unnoticed."""
        self._alerter.hear(outdated_by(results))
        self._save()

    def finish(self, goes_on: Callable[[], bool] = lambda: True) -> None:
        """Test the last posts, and older hours while it `goes_on`. Each route gets one more try."""
        while True:
            self._alerter.advance(self._backfill.carry_baseline, is_last=True)
            self._save()
            if not (self._alerter.has_outdated_hours and goes_on()):
                break
        self._alerter.deliver(_NOTICES_AT_END_S if goes_on() else _NOTICES_AT_STOP_S, is_last=True)
        self._save()

    def _save(self) -> None:
        states = self._alerter.to_save()
        values = {_DETECTORS + key: state.encode() for key, state in states.items()}
        values[_POSITION] = str(self._store.position()).encode()
        self._store.save_state(dict(values.items() - self._saved.items()))
        self._saved_at_s, self._saved = time.monotonic(), values


class Runner:
    def __init__(
        self,
        store: EmbeddedStore,
        current: CurrentBrands,
        labelling: Labelling,
        alerter: Alerter,
        settings: Settings,
        ledger: Ledger,
        health: Health,
        show: Callable[[Sequence[Result]], None],
    ) -> None:
        self._store, self._current, self._show = store, current, show
        self._ledger, self._health, self._labelling = ledger, health, labelling
        self._retention_days, self._tidy_at_s = settings.retention_days, 0.0
        self._batcher = Batcher(settings.batch_size, settings.batch_wait_ms / 1000)
        brands = current.brands
        self._alerting = SavedAlerting(store, alerter, labelling.labeler, brands)
        self._ingest = Ingest(
            store, labelling, brands, ledger, settings.window_keys, self._alerting.outdate
        )

    def run(self, source: Source) -> bool:
        """Run until the source ends or `stop` is called. Returns whether the source ended.

        A batch is stored whole or not at all.
        """
        try:
            self._tidy()  # This comes before any post is stored, as it may free a full disk.
            self._health.waits("start", False)
            for batch, more in self._batcher.batches(source):
                self._follow_catalogue()
                self._pass_on(self._ingest.process(self._unexpired(batch), more))
                self._batcher.has_other_work = self._alerting.backfill(_BACKFILL_S)
                self._health.moved(_AGENT)
                self._health.waits("source", self._ledger.is_stalled)
                if time.monotonic() > self._tidy_at_s:
                    self._tidy()
                    gc.collect()  # Our high threshold would leave old cycles for weeks.
            while self._goes_on() and self._alerting.backfill(_BACKFILL_S):
                self._alerting.hear([], [])
            ended = not self._batcher.stopped
            self._alerting.finish(self._goes_on)
        except KeyboardInterrupt:
            ended = False
        finally:
            self._labelling.close()
        self._tidy()
        return ended

    def stop(self) -> None:
        """A signal handler calls this. The first call still lets the waiting posts be stored."""
        if self._batcher.stopped:
            raise KeyboardInterrupt
        self._batcher.stop()

    def _goes_on(self) -> bool:
        self._health.moved(_AGENT)
        return not self._batcher.stopped

    def _follow_catalogue(self) -> None:
        brands = self._current.refresh()
        if brands is not self._ingest.brands:
            self._pass_on(self._ingest.flush())
            self._ingest.brands = brands
        self._alerting.follow(brands)

    def _unexpired(self, batch: Batch) -> Batch:
        if not (days := self._retention_days):
            return batch
        kept = retention.without_expired(batch, self._store, days, CLOCK.now_s())
        if count := len(batch) - len(kept):
            if not self._ledger.counts["too old"]:
                log.info("skipping the tweets that are older than retention_days (%g)", days)
            self._ledger.skip("too old", count)
        return kept

    def _pass_on(self, batches: Iterable[Labelled]) -> None:
        for items, results in batches:
            self._alerting.hear(results, [item.received_s for item in items])
            self._show(results)

    def _tidy(self) -> None:
        self._health.watch([])  # The first pruning of a large store may take minutes.
        if self._retention_days:
            self._ingest.erase([retention.prune(self._store, self._retention_days, CLOCK.now_s())])
        if not (is_done := self._store.tidy(CLOCK.now_s())):
            log.info("a program is reading the store, so removed words stay on the disk for now")
        self._tidy_at_s = time.monotonic() + (_TIDY_EVERY_S if is_done else _TIDY_AGAIN_S)
        self._health.watch([_AGENT])
