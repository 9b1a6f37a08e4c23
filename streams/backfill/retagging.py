"""Takes a change of the topics to past tweets, the newest first.

The job is a saved state, so it resumes after a kill, or on another worker.
"""

import logging
from collections.abc import Callable

from moodwire.ports import Place, Queries, Selection, Store
from moodwire.records import Result
from moodwire.streams.alerting.state import States, TopicsState, key_of
from moodwire.streams.brands.mentions import Brands

log = logging.getLogger(__name__)

_BATCH = 1000


class Retagging:
    def __init__(self, states: States, store: Store, queries: Queries) -> None:
        self._states, self._store, self._queries = states, store, queries
        self._brands = Brands({})

    @property
    def is_busy(self) -> bool:
        return self._state.is_due

    @property
    def _state(self) -> TopicsState:
        return self._states.of(TopicsState).get("", TopicsState())

    def follow(self, brands: Brands, is_ours: Callable[[str], bool]) -> None:
        self._brands = brands
        if is_ours(key_of(TopicsState, "")) and brands.topics != self._state.topics:
            state = self._states.touch(TopicsState, "")
            state.topics, state.is_due, state.done_to = brands.topics, True, None
            log.info("topics: matching the stored tweets again")

    def step(self) -> None:
        state = self._states.touch(TopicsState, "")
        results = self._queries.feed(Selection(), _BATCH, state.done_to)
        if changed := list(filter(self._retag, results)):
            self._store.update(changed, self._retag)
        if results:
            state.done_to = Place(results[-1].time_s, results[-1].id)
        else:
            state.is_due, state.done_to = False, None
            log.info("topics: the stored tweets are matched")

    def _retag(self, result: Result) -> bool:
        before, result.topics = result.topics, self._brands.topics_of(result)
        return result.topics != before
