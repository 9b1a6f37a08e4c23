"""Lists, tries and changes the catalogue's brands, topics, watch rules and muted authors."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from aiohttp import web
from msgspec import Struct, field, structs

from moodwire.dashboards.page.server import body, reply
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.records import Change, ChangeKind, Snapshot, account_change, account_name, spelt_like

_Kind = Literal["brand", "topic", "rule", "muted"]


class _Entry(Struct):
    kind: _Kind
    name: str
    query: str | None  # None removes it
    accounts: dict[str, bool | None] = field(default_factory=dict)  # a brand's own, or not
    is_new: bool = False  # so it must not replace another


@dataclass
class Editor:
    catalogue: Catalogue
    check: Callable[[Snapshot], object]  # raises for one that the runners could not use
    preview: Callable[[Snapshot, ChangeKind, str], object]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/catalogue", self._list),
            web.post("/api/catalogue", self._change),
            web.post("/api/preview", self._preview),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        now = await asyncio.to_thread(self.catalogue.read)
        accounts = now.accounts()
        return reply(
            [
                _Entry(kind, name, query, {**accounts.get(name, {})} if kind == "brand" else {})
                for kind in get_args(_Kind)
                for name, query in sorted(now.present(kind).items(), key=lambda e: e[0].casefold())
            ]
        )

    async def _change(self, request: web.Request) -> web.Response:
        changes, _ = await asyncio.to_thread(self._tried, await body(request, _Entry))
        await asyncio.to_thread(self.catalogue.change, changes)
        return reply(changes)

    async def _preview(self, request: web.Request) -> web.Response:
        entry = await body(request, _Entry)
        if entry.query is None or entry.kind == "muted":
            raise MoodwireError("only a query can be previewed")
        (change, *_), trial = await asyncio.to_thread(self._tried, entry)
        return reply(await asyncio.to_thread(self.preview, trial, change.kind, change.name))

    def _tried(self, entry: _Entry) -> tuple[list[Change], Snapshot]:
        """The entry's own change and those of its accounts, and the catalogue after them."""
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
