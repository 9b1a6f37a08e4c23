"""The catalogue: what a store watches, kept as a list of explicit changes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct

Kind = Literal["brand", "muted", "topic", "rule"]


class Change(Struct, frozen=True):
    """A store need keep only the latest change for each `key`, in their order."""

    kind: Kind
    name: str
    value: str | None  # a query, or "" where none is needed; None removes
    from_settings: bool = False

    @property
    def key(self) -> str:
        return f"{'settings' if self.from_settings else 'user'} {self.kind} {self.name}"


class Snapshot(Struct, frozen=True):
    """The catalogue at one moment. Its version grows with each change."""

    version: int = 0
    changes: tuple[Change, ...] = ()

    def latest(self, kind: Kind) -> dict[str, str | None]:
        """Each name's value, or None if it was removed."""
        return {change.name: change.value for change in self.changes if change.kind == kind}

    def present(self, kind: Kind) -> dict[str, str]:
        return {name: value for name, value in self.latest(kind).items() if value is not None}

    def after(self, changes: Iterable[Change], version: int) -> "Snapshot":
        latest: dict[str, Change] = {}
        for change in (*self.changes, *changes):
            latest.pop(change.key, None)
            latest[change.key] = change
        return Snapshot(version, tuple(latest.values()))

    def due(
        self,
        brands: Mapping[str, str],
        muted: Iterable[str],
        rules: Mapping[str, str] | None = None,
    ) -> list[Change]:
        """The settings that differ from those last applied, so a restart undoes no later edit."""
        applied = {change.key: change for change in self.changes}
        known = self.latest("brand").keys() - brands.keys()
        wanted = [Change("brand", spelt_like(n, known), q, True) for n, q in brands.items()]
        wanted += [Change("muted", account_name(author), "", True) for author in muted]
        wanted += [Change("rule", name, query, True) for name, query in (rules or {}).items()]
        return [change for change in wanted if applied.get(change.key) != change]


def spelt_like(name: str, known: Collection[str]) -> str:
    """A known name that differs only in letter case, or else `name`."""
    if name in known:
        return name
    return next((other for other in sorted(known) if other.casefold() == name.casefold()), name)


def account_name(author: str) -> str:
    return author.strip().removeprefix("@").lower()
