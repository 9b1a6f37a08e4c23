"""Gathers each watch rule's matches into notices, and shows how the rule is doing."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct, field, json

from moodwire.ports import KeyValues, Route
from moodwire.streams.alerting.signals import Matched
from moodwire.streams.alerting.state import RuleState, States, Unsent, key_of

_FOLD_S = 600  # A rule's matches are gathered into one notice for this long.
_EXAMPLES, _REMEMBERED_MATCHES = 5, 200
_ROUTES = "routes of rules"


class RuleStatus(Struct):
    routes: list[str] = field(default_factory=list)  # Those that take its notices.
    matches: int = 0  # The new posts that it has matched, since it got its present query.
    last_match_at: datetime | None = None
    waiting: int = 0  # Its notices that are yet to be delivered.
    dropped: int = 0  # Those that never will be.
    failures: dict[str, str] = field(default_factory=dict)  # Why each failing route last failed.


def rule_statuses(shared: KeyValues, names: Iterable[str]) -> dict[str, RuleStatus]:
    """The status of each rule, saved or not. It is empty if alerting has never run on this store.

    The routes are those of the process that sends the notices, which need not be the caller.
    """
    keys = {name: _key(name) for name in names}
    saved = shared.get([_ROUTES, *keys.values()])
    if _ROUTES not in saved:
        return {}
    routes, statuses = json.decode(saved[_ROUTES], type=dict[str, set[str] | None]), {}
    for name, key in keys.items():
        status = statuses[name] = json.decode(saved.get(key, b"{}"), type=RuleStatus)
        status.routes = [r for r, its in routes.items() if its is None or name.casefold() in its]
    return statuses


class Rules:
    def __init__(self, states: States, routes: Sequence[Route], shared: KeyValues) -> None:
        self._states, self._routes, self._shared = states, routes, shared
        self._published: dict[str, bytes] = {}

    def hear(self, matched: Matched, queries: Mapping[str, str], now_s: float) -> None:
        state = self._current(matched.rule, queries)
        seen = set(state.seen)
        new = [id for id in matched.ids if id not in seen]
        state.count += len(new)
        state.waiting = (state.waiting + new)[:_EXAMPLES]
        state.seen = (state.seen + new)[-_REMEMBERED_MATCHES:]
        if new:
            state.matches, state.matched_s = state.matches + len(new), now_s

    def due(self, timer_s: float, is_last: bool) -> Iterator[tuple[RuleState, Unsent]]:
        """A rule's first match is announced at once, and later ones are gathered."""
        for name, state in self._states.of(RuleState).items():
            if state.count and (is_last or timer_s - state.told_s >= _FOLD_S):
                id = hashlib.sha256(f"{name} {state.waiting[0]}".encode()).hexdigest()[:16]
                yield state, Unsent("matched", name, id, amount=state.count, ids=state.waiting)
                state.told_s, state.count, state.waiting = timer_s, 0, []

    def routes_of(self, rule: str) -> list[str]:
        return [r.name for r in self._routes if r.rules is None or rule.casefold() in r.rules]

    def publish(
        self,
        queries: Mapping[str, str],
        failures: Mapping[str, str],
        is_ours: Callable[[str], bool],
    ) -> None:
        """Store what has changed, for `rule_statuses`. `failures` is by route."""
        if is_ours(key_of(RuleState, "")):
            routes = {r.name: None if r.rules is None else sorted(r.rules) for r in self._routes}
            self._put(_ROUTES, routes)
        for name in self._states.of(RuleState):
            state = self._current(name, queries)
            names = {*self.routes_of(name)}
            status = RuleStatus(
                matches=state.matches,
                last_match_at=datetime.fromtimestamp(int(state.matched_s), UTC)
                if state.matches
                else None,
                waiting=sum(unsent.route in names for unsent in state.unsent),
                dropped=state.dropped,
                failures={route: cause for route, cause in failures.items() if route in names},
            )
            self._put(_key(name), status)

    def _current(self, name: str, queries: Mapping[str, str]) -> RuleState:
        """A rule's counts start afresh when it gets another query."""
        state = self._states.named(RuleState, name)
        if (query := queries.get(name, state.query)) != state.query:
            state.query, state.matches, state.dropped = query, 0, 0
        return state

    def _put(self, key: str, value: object) -> None:
        if (encoded := json.encode(value)) != self._published.get(key):
            self._shared.put(key, encoded)
            self._published[key] = encoded


def _key(rule: str) -> str:
    return f"rule {rule}"
