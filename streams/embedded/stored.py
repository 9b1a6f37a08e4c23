"""The embedded runner's alerts, saved in its store with the position that they have read to."""

import time
from collections.abc import Sequence

from moodwire import damage
from moodwire.ports import EmbeddedStore
from moodwire.records import Result
from moodwire.streams.alerting.alerts import Alerts
from moodwire.streams.alerting.signals import signals_of
from moodwire.streams.alerting.state import decode_state
from moodwire.streams.brands.mentions import Brands

_DETECTORS, _POSITION = "detector ", "detector-position"
_SAVE_EVERY_S = 10.0
_LAST_NOTICES_S = 15.0
_QUICK_ANSWER_S = 0.25  # a notice that is answered but not yet saved as sent is one a kill repeats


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
