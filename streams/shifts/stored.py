"""The embedded runner's alerts, saved in its store with the position that they have read to."""

import math
import time
from collections.abc import Sequence

from moodwire.ports import EmbeddedStore
from moodwire.records import Result
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.state import BrandState
from moodwire.streams.shifts.votes import votes_of

_DETECTORS, _POSITION = "detector ", "detector-position"
HOLD_S = 5.0
_SAVE_EVERY_S = 10.0
_LAST_NOTICES_S = 15.0
_QUICK_ANSWER_S = 0.25  # a notice that is answered but not yet saved as sent is one a kill repeats
_LONGEST_START_S = 60.0  # for a source to say anything, such as a large file that is being sorted


class StoredAlerts:
    def __init__(self, store: EmbeddedStore, alerts: Alerts, brands: Brands) -> None:
        """Go on from the last save."""
        self._store, self._alerts, self._brands = store, alerts, brands
        self._saved_at_s = time.monotonic()
        self._paused_until_s = time.monotonic() + _LONGEST_START_S if store.position() else 0.0
        alerts.restore({name: BrandState.decode(s) for name, s in store.state(_DETECTORS).items()})
        for results, received_s in store.since(int(store.state(_POSITION).get("", 0))):
            alerts.detectors.hear(votes_of(results, received_s, brands))

    def follow(self, brands: Brands) -> None:
        """Call when all that was matched with other brands is stored."""
        self._brands = brands
        if self._alerts.rematching.follow(brands):
            self._save()

    def rematch(self, seconds: float) -> bool:
        """Work on past tweets for about this long. True if more is left."""
        self._alerts.rematching.work(seconds)
        return self._alerts.rematching.is_busy

    def hear(
        self, results: Sequence[Result], received_s: Sequence[float], repeats: bool = False
    ) -> None:
        """Call after each batch is stored, and each second while none comes.

        The last run may have stopped within a moment. So after a restart nothing is judged until
        the source has got past its `repeats` of what is stored, and could deliver the rest.
        """
        now_s = time.monotonic()
        if now_s < self._paused_until_s and repeats:
            self._paused_until_s = now_s + HOLD_S
        elif results:
            self._paused_until_s = min(self._paused_until_s, now_s + HOLD_S)
        self._alerts.detectors.hear(votes_of(results, received_s, self._brands))
        self._tick(HOLD_S if now_s >= self._paused_until_s else math.inf, patience_s=0)

    def finish(self) -> None:
        """At the end of the input: judge the last moments, and give the webhook one more try."""
        self._tick(0, _LAST_NOTICES_S)
        self._save()

    def stop(self) -> None:
        """Short of the end: leave the last moments to the next run, and hear the webhook out."""
        self._tick(math.inf, _LAST_NOTICES_S)
        self._save()

    def _tick(self, hold_s: float, patience_s: float) -> None:
        if found := self._alerts.detectors.advance(hold_s):
            patience_s = max(patience_s, _QUICK_ANSWER_S)
        if found or time.monotonic() - self._saved_at_s > _SAVE_EVERY_S:
            self._save()
        if self._alerts.deliver(patience_s):
            self._save()

    def _save(self) -> None:
        changes = self._alerts.states.take_changes().items()
        states = {_DETECTORS + name: state.encode() for name, state in changes}
        self._store.save_state(states | {_POSITION: str(self._store.position()).encode()})
        self._saved_at_s = time.monotonic()
