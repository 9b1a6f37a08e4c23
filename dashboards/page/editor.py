"""Lists, tries and changes the catalogue's brands, topics, watch rules and muted authors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from aiohttp import web
from msgspec import Struct, field, structs

from moodwire.dashboards.page.server import get, post
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.records import Change, ChangeKind, Snapshot, account_change, account_name, spelt_like

_Kind = Literal["brand", "topic", "rule", "muted"]


class _CatalogueEntry(Struct):
    kind: _Kind
    name: str
    query: str | None  # None removes it
    accounts: dict[str, bool | None] = field(default_factory=dict)  # whether each is its own
    is_new: bool = False  # a new entry must not replace one of the same name


@dataclass
class Editor:
    catalogue: Catalogue
    check: Callable[[Snapshot], object]  # raises if the runners could not use that catalogue
    preview: Callable[[Snapshot, ChangeKind, str], object]

    def routes(self) -> list[web.RouteDef]:
        return [
            get("catalogue", Struct, lambda _: self._entries()),
            post("catalogue", _CatalogueEntry, self._change),
            post("preview", _CatalogueEntry, self._preview),
        ]

    def _entries(self) -> list[_CatalogueEntry]:
        now = self.catalogue.read()
        accounts = now.accounts()
        return [
            _CatalogueEntry(
                kind, name, query, {**accounts.get(name, {})} if kind == "brand" else {}
            )
            for kind in get_args(_Kind)
            for name, query in sorted(now.present(kind).items(), key=lambda e: e[0].casefold())
        ]

    def _change(self, entry: _CatalogueEntry) -> list[Change]:
        changes, _ = self._tried(entry)
        self.catalogue.change(changes)
        return changes

    def _preview(self, entry: _CatalogueEntry) -> object:
        if entry.query is None or entry.kind == "muted":
            raise MoodwireError("only a query can be previewed")
        (change, *_), trial = self._tried(entry)
        return self.preview(trial, change.kind, change.name)

    def _tried(self, entry: _CatalogueEntry) -> tuple[list[Change], Snapshot]:
        """The changes that an entry asks for, and the catalogue as they would leave it."""
        now, kind = self.catalogue.read(), entry.kind
        name = account_name(entry.name) if kind == "muted" else entry.name.strip()
        name = spelt_like(name, now.latest(kind))
        if not name:
            raise MoodwireError("give it a name")
        if entry.is_new and name in now.present(kind):
            raise MoodwireError(f"{name!r} is there already; edit it, or choose another name")
        changes = [Change(kind, name, entry.query)]
        for account, is_own in entry.accounts.items() if kind == "brand" else ():
            change = account_change(name, account, bool(is_own))
            changes.append(structs.replace(change, value=None) if is_own is None else change)
        trial = now.after(changes, now.version)
        self.check(trial)
        return changes, trial
