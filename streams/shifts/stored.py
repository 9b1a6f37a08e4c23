"""The embedded runner's alerts, saved in its store with the position that they have read to."""

import math
import time
from collections.abc import Sequence

from moodwire.ports import Store
from moodwire.records import Result
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.alerts import Alerts, BrandState
from moodwire.streams.shifts.votes import voices

_DETECTORS, _QUERIES, _POSITION = "detector ", "query ", "detector-position"
HOLD_S = 5.0
_SAVE_EVERY_S = 10.0
_LAST_NOTICES_S = 15.0
_QUICK_ANSWER_S = 0.25  # a notice that is answered but not yet saved as sent is one a kill repeats
_LONGEST_START_S = 60.0  # for a source to say anything, such as a large file that is being sorted


class StoredAlerts:
    def __init__(self, store: Store, alerts: Alerts, brands: Brands) -> None:
        self._store, self._alerts, self._brands = store, alerts, brands
        self._saved_at_s = time.monotonic()
        self._paused_until_s = 0.0

    def catch_up(self) -> None:
        """Go on from the last save. A brand that is new or changed is given the stored history."""
        store, watched = self._store, self._brands.watched
        before = {name: query.decode() for name, query in store.state(_QUERIES).items() if query}
        new = {name for name in watched if before.get(name) != watched[name]}
        saved = store.state(_DETECTORS).items()
        self._alerts.restore({name: BrandState.decode(s) for name, s in saved if name not in new})
        for results, received_s in store.since(int(store.state(_POSITION).get("", 0))):
            heard = voices(results, received_s, self._brands)
            self._alerts.hear(voice for voice in heard if voice.brand not in new)
        if before != watched:
            self._match_history(new)
        queries = dict.fromkeys(before, "") | watched
        self._save({_QUERIES + name: query.encode() for name, query in queries.items()})
        if store.position():
            self._paused_until_s = time.monotonic() + _LONGEST_START_S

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
        self._alerts.hear(voices(results, received_s, self._brands))
        self._tick(HOLD_S if now_s >= self._paused_until_s else math.inf, patience_s=0)

    def finish(self) -> None:
        """At the end of the input: judge the last moments, and give the webhook one more try."""
        self._tick(0, _LAST_NOTICES_S)
        self._save({})

    def stop(self) -> None:
        """Short of the end: leave the last moments to the next run, and hear the webhook out."""
        self._tick(math.inf, _LAST_NOTICES_S)
        self._save({})

    def _tick(self, hold_s: float, patience_s: float) -> None:
        if found := self._alerts.advance(hold_s):
            patience_s = max(patience_s, _QUICK_ANSWER_S)
        if found or time.monotonic() - self._saved_at_s > _SAVE_EVERY_S:
            self._save({})
        if self._alerts.deliver(patience_s):
            self._save({})

    def _save(self, more: dict[str, bytes]) -> None:
        states = {_DETECTORS + name: s.encode() for name, s in self._alerts.take_changes().items()}
        self._store.save_state(more | states | {_POSITION: str(self._store.position()).encode()})
        self._saved_at_s = time.monotonic()

    def _match_history(self, new: set[str]) -> None:
        for name in new:
            self._store.drop_shifts(name)
        for results, _ in self._store.since(0):
            earlier = self._store.known([id for r in results for id in r.context.conversation])
            changed = []
            for result in results:
                tags = result.brands, result.muted
                texts = (earlier[id].text for id in result.context.conversation if id in earlier)
                self._brands.tag(result, texts)
                if tags != (result.brands, result.muted):
                    changed.append(result)
            self._store.rewrite(changed)
            # As if they had all come just now, long after their time, so that they page nobody.
            heard = voices(results, [math.inf] * len(results), self._brands)
            self._alerts.hear(voice for voice in heard if voice.brand in new)
            self._alerts.advance(math.inf)  # only what no longer fits the wait
