"""The embedded runner's loop: from a source to stored results and alerts, in one process."""

import time
from collections.abc import Callable, Iterable, Sequence

from moodwire.ledger import Ledger
from moodwire.ports import EmbeddedStore, Source
from moodwire.records import Result
from moodwire.settings import Settings
from moodwire.streams import retention
from moodwire.streams.brands import CurrentBrands
from moodwire.streams.inbox import Inbox
from moodwire.streams.labelling import Labelled, Labelling
from moodwire.streams.monitor import Monitor
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.stored import StoredAlerts

_TIDY_EVERY_S = 3600
_REMATCH_S = 0.1  # between two batches, so that new tweets do not wait for old ones


class Runner:
    def __init__(
        self,
        store: EmbeddedStore,
        current: CurrentBrands,
        labelling: Labelling,
        alerts: Alerts,
        settings: Settings,
        ledger: Ledger,
        show: Callable[[Sequence[Result]], None],
    ) -> None:
        self._store, self._current, self._show = store, current, show
        self._retention_days, self._tidy_at_s = settings.retention_days, 0.0
        self._inbox = Inbox(settings.batch_size, settings.batch_wait_ms / 1000)
        brands = current.brands
        self._monitor = Monitor(store, labelling, brands, ledger, settings.window_keys)
        self._alerts = StoredAlerts(store, alerts, brands)

    def run(self, source: Source) -> bool:
        """Until the source ends, and then return True, or until `stop`.

        A batch is stored whole or not at all.
        """
        try:
            for batch, more in self._inbox.batches(source):
                self._follow_catalogue()
                self._pass_on(self._monitor.process(batch, more))
                self._inbox.has_other_work = self._alerts.rematch(_REMATCH_S)
                if time.time() > self._tidy_at_s:
                    self._tidy()
            while not self._inbox.stopped and self._alerts.rematch(_REMATCH_S):
                self._alerts.hear([], [])
            ended = not self._inbox.stopped
            self._alerts.finish()
        except KeyboardInterrupt:
            ended = False
        self._tidy()
        return ended

    def stop(self) -> None:
        """For a signal handler. The first call lets the tweets that wait be stored."""
        if self._inbox.stopped:
            raise KeyboardInterrupt
        self._inbox.stop()

    def _follow_catalogue(self) -> None:
        brands = self._current.refresh()
        if brands is not self._monitor.brands:
            self._pass_on(self._monitor.flush())
            self._monitor.brands = brands
        self._alerts.follow(brands)

    def _pass_on(self, batches: Iterable[Labelled]) -> None:
        for items, results in batches:
            self._alerts.hear(results, [item.received_s for item in items])
            self._show(results)

    def _tidy(self) -> None:
        if self._retention_days:
            retention.prune(self._store, self._retention_days, time.time())
        self._store.tidy(time.time())
        self._tidy_at_s = time.time() + _TIDY_EVERY_S
