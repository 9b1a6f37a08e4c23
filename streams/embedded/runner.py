"""The embedded runner's loop: from a source to stored results and alerts, in one process."""

import gc
import logging
import time
from collections.abc import Callable, Iterable, Sequence

from moodwire import damage
from moodwire.ledger import Ledger
from moodwire.ports import EmbeddedStore, Source
from moodwire.records import Result
from moodwire.settings import Settings
from moodwire.streams import retention
from moodwire.streams.alerting.alerts import Alerts
from moodwire.streams.alerting.signals import signals_of
from moodwire.streams.alerting.state import decode_state
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.streams.health import Health
from moodwire.streams.pipeline.batching import Batch, Batcher
from moodwire.streams.pipeline.labelling import Labelled, Labelling

_DETECTORS, _POSITION = "detector ", "detector-position"
_SAVE_EVERY_S = 10.0
_LAST_NOTICES_S = 15.0
_QUICK_ANSWER_S = 0.25  # a notice that is answered but not yet saved as sent is one a kill repeats

log = logging.getLogger(__name__)

_AGENT = "the stream"
_TIDY_EVERY_S, _TIDY_AGAIN_S = 3600, 60
_REMATCH_S = 0.1  # between two batches, so that new tweets do not wait for old ones


class StoredAlerts:
    def __init__(self, store: EmbeddedStore, alerts: Alerts, brands: Brands) -> None:
        """Go on from the last save."""
        self._store, self._alerts, self._brands = store, alerts, brands
        self._saved_at_s = time.monotonic()
        saved, position = {}, store.position()
        for key, value in store.state(_DETECTORS).items():
            with damage.skipping(f"the alerts' state {key!r}", "it starts afresh"):
                saved[key] = decode_state(damage.check_packed(value))
        with damage.skipping("the alerts' place", "they go on from the newest tweet"):
            position = int(store.state(_POSITION).get("", 0))
        alerts.restore(saved)
        for results, received_s in store.since(position):
            alerts.hear(signals_of(results, received_s, brands))
        self.follow(brands)

    def follow(self, brands: Brands) -> None:
        """Call when all that was matched with other brands is stored."""
        self._brands = brands
        if self._alerts.rematching.follow(brands):
            self._save()

    def rematch(self, seconds: float) -> bool:
        """Work on past tweets for about this long. True if more is left."""
        self._alerts.rematching.work(seconds)
        return self._alerts.rematching.is_busy

    def hear(self, results: Sequence[Result], received_s: Sequence[float]) -> None:
        """Call after each batch is stored, and each second while none comes."""
        self._alerts.hear(signals_of(results, received_s, self._brands))
        has_shifts = self._alerts.advance()
        if has_shifts or time.monotonic() - self._saved_at_s > _SAVE_EVERY_S:
            self._save()
        if self._alerts.deliver(_QUICK_ANSWER_S * has_shifts) or has_shifts:
            self._save()

    def finish(self) -> None:
        """Test the last tweets, and give each route one more try."""
        self._alerts.advance(is_last=True)
        self._save()
        self._alerts.deliver(_LAST_NOTICES_S, is_last=True)
        self._save()

    def _save(self) -> None:
        changes = self._alerts.states.take_changes().items()
        states = {_DETECTORS + key: state.encode() for key, state in changes}
        self._store.save_state(states | {_POSITION: str(self._store.position()).encode()})
        self._saved_at_s = time.monotonic()


class Runner:
    def __init__(
        self,
        store: EmbeddedStore,
        current: CurrentBrands,
        labelling: Labelling,
        alerts: Alerts,
        settings: Settings,
        ledger: Ledger,
        health: Health,
        show: Callable[[Sequence[Result]], None],
    ) -> None:
        self._store, self._current, self._show = store, current, show
        self._ledger, self._health = ledger, health
        self._retention_days, self._tidy_at_s = settings.retention_days, 0.0
        self._batcher = Batcher(settings.batch_size, settings.batch_wait_ms / 1000)
        brands = current.brands
        self._ingest = Ingest(store, labelling, brands, ledger, settings.window_keys)
        self._alerts = StoredAlerts(store, alerts, brands)

    def run(self, source: Source) -> bool:
        """Until the source ends, and then return True, or until `stop`.

        A batch is stored whole or not at all.
        """
        try:
            self._tidy()  # before any tweet is stored, as it may free a full disk
            self._health.waits("start", False)
            for batch, more in self._batcher.batches(source):
                self._follow_catalogue()
                self._pass_on(self._ingest.process(self._unexpired(batch), more))
                self._batcher.has_other_work = self._alerts.rematch(_REMATCH_S)
                self._health.moved(_AGENT)
                self._health.waits("source", self._ledger.is_stalled)
                if time.time() > self._tidy_at_s:
                    self._tidy()
                    gc.collect()  # under our high threshold, old cycles would wait for weeks
            while not self._batcher.stopped and self._alerts.rematch(_REMATCH_S):
                self._alerts.hear([], [])
                self._health.moved(_AGENT)
            ended = not self._batcher.stopped
            self._alerts.finish()
        except KeyboardInterrupt:
            ended = False
        self._tidy()
        return ended

    def stop(self) -> None:
        """For a signal handler. The first call lets the tweets that wait be stored."""
        if self._batcher.stopped:
            raise KeyboardInterrupt
        self._batcher.stop()

    def _follow_catalogue(self) -> None:
        brands = self._current.refresh()
        if brands is not self._ingest.brands:
            self._pass_on(self._ingest.flush())
            self._ingest.brands = brands
        self._alerts.follow(brands)

    def _unexpired(self, batch: Batch) -> Batch:
        if not (days := self._retention_days):
            return batch
        kept = retention.without_expired(batch, self._store, days, time.time())
        if count := len(batch) - len(kept):
            if not self._ledger.counts["too old"]:
                log.info("skipping the tweets that are older than retention_days (%g)", days)
            self._ledger.skip("too old", count)
        return kept

    def _pass_on(self, batches: Iterable[Labelled]) -> None:
        for items, results in batches:
            self._alerts.hear(results, [item.received_s for item in items])
            self._show(results)

    def _tidy(self) -> None:
        self._health.watch([])  # a first pruning of a large store may take minutes
        if self._retention_days:
            retention.prune(self._store, self._retention_days, time.time())
        if not (is_done := self._store.tidy(time.time())):
            log.info("a program is reading the store, so removed words stay on the disk for now")
        self._tidy_at_s = time.time() + (_TIDY_EVERY_S if is_done else _TIDY_AGAIN_S)
        self._health.watch([_AGENT])
