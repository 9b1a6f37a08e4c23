"""The brands that are watched, and a tweet's mentions of them."""

import functools
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from moodwire import metrics
from moodwire.catalogue import Snapshot, account_name
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.queries import parse_brand
from moodwire.records import ALL, InContext, Mention, Result
from moodwire.streams.matching import Matcher

_MAX_NAME_CHARS = 64


class Brands:
    """One state of the catalogue, ready for use. A brand whose query is None was removed."""

    def __init__(
        self,
        written: Mapping[str, str | None],
        muted: Iterable[str] = (),
        rules: Mapping[str, str] | None = None,
    ) -> None:
        for name in written:
            if name == ALL or not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
                raise MoodwireError(
                    f"{name!r} cannot name a brand; use 1 to {_MAX_NAME_CHARS} characters, "
                    f"other than {ALL!r}"
                )
        self.written, self.muted = written, frozenset(map(account_name, muted))
        self.queries = {n: parse_brand(n, q) for n, q in written.items() if q is not None}
        self._rules = rules and Matcher({n: parse_brand(n, q) for n, q in rules.items()})
        self.named_in = Matcher(self.queries)
        self.named_in_context = functools.lru_cache(20_000)(self.named_in)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Brands":
        return cls(snapshot.latest("brand"), snapshot.present("muted"), snapshot.present("rule"))

    @property
    def watched(self) -> Collection[str]:
        """The names that alerts are raised for."""
        return self.queries.keys() or [ALL]

    def tag(self, result: Result, item: InContext, only: Collection[str] | None = None) -> None:
        """Set the result's mentions: all, or `only` those of some brands.

        A reply also counts for the brands named in its conversation's window and anchors.
        """
        result.muted = result.author in self.muted or result.author_id in self.muted
        named = names = self.named_in(result.text) if self.queries else frozenset()
        for entry in (*item.anchors, *item.conversation):
            names |= self.named_in_context(entry.text)
        if not (names or result.mentions):
            return
        earlier = {mention.brand: mention for mention in result.mentions}
        if only is not None:
            names = names.intersection(only) | (earlier.keys() - only)
        result.brands, result.mentions = sorted(names), []
        for name in result.brands:
            mention = earlier.get(name) or Mention(
                name, result.label, result.scores, "text", corrected=result.corrected
            )
            if only is None or name in only:
                mention.via = "text" if name in named else "conversation"
            mention.excluded = "muted" if result.muted else None
            result.mentions.append(mention)

    def retag(self, result: Result, item: InContext, only: Collection[str] | None = None) -> bool:
        """`tag`, and whether that changed anything."""
        before = _tags(result)
        self.tag(result, item, only)
        return _tags(result) != before

    def rules_matching(self, result: Result) -> Collection[str]:
        return self._rules(result.text) if self._rules and not result.muted else ()

    def votes_in(self, result: Result) -> Sequence[Mention]:
        """The mentions that count towards alerts."""
        mentions = result.mentions if self.queries else [result.whole]
        return mentions and [m for m in mentions if not m.excluded and m.brand in self.watched]


def _tags(result: Result) -> object:
    return result.muted, [(m.brand, m.via, m.excluded) for m in result.mentions]


class CurrentBrands:
    """Follows the stored catalogue. A batch takes `brands` once, and works on that."""

    def __init__(
        self, catalogue: Catalogue, amend: Callable[[Snapshot], Snapshot] = lambda same: same
    ) -> None:
        self._catalogue, self._amend, self._lock = catalogue, amend, threading.Lock()
        self._version, self.brands = -1, Brands({})
        self.refresh()

    def refresh(self) -> Brands:
        snapshot = self._catalogue.read()
        with self._lock:
            if snapshot.version > self._version:
                brands = Brands.of(self._amend(snapshot))
                self.brands, self._version = brands, snapshot.version
                metrics.catalogue_version.set(snapshot.version)
            return self.brands

    def named_in_context(self, text: str) -> frozenset[str]:
        return self.brands.named_in_context(text)
