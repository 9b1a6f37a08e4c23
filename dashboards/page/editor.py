"""Lists, tries and changes the catalogue's brands, topics, watch rules and muted authors."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from aiohttp import web
from msgspec import Struct

from moodwire.dashboards.page.server import get, post
from moodwire.errors import MoodwireError
from moodwire.ports import Catalogue
from moodwire.records import CatalogueEntry, Change, ChangeKind, Snapshot, changes_for, entries_of


class _Edit(CatalogueEntry, kw_only=True):
    was: CatalogueEntry | None = None  # the entry as its editor last saw it; None for a new one


@dataclass
class Editor:
    catalogue: Catalogue
    check: Callable[[Snapshot], object]  # raises if the runners could not use that catalogue
    preview: Callable[[Snapshot, ChangeKind, str], object]
    is_author: Callable[[str], bool]
    rule_statuses: Callable[[Iterable[str]], Mapping[str, object]]
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def routes(self) -> list[web.RouteDef]:
        return [
            get("catalogue", Struct, lambda _: entries_of(self.catalogue.read())),
            get(
                "rules", Struct, lambda _: self.rule_statuses(self.catalogue.read().present("rule"))
            ),
            post("preview", _Edit, self._preview),
            post("catalogue", _Edit, self._change),
        ]

    def _change(self, edit: _Edit) -> list[CatalogueEntry]:
        """Returns the entries that were saved, under the names that they were given."""
        with self._lock:
            changes, trial = self._tried(edit)
            self.catalogue.change(changes)
        changed = {(change.kind, change.name) for change in changes}
        return [entry for entry in entries_of(trial) if (entry.kind, entry.name) in changed]

    def _preview(self, edit: _Edit) -> object:
        if edit.query is None or edit.kind == "muted":
            raise MoodwireError("only a query can be previewed")
        (change, *_), trial = self._tried(edit)
        return self.preview(trial, change.kind, change.name)

    def _tried(self, edit: _Edit) -> tuple[list[Change], Snapshot]:
        """The changes that an edit asks for, and the catalogue as they would leave it."""
        now = self.catalogue.read()
        changes = changes_for(now, edit, edit.was, self.is_author)
        trial = now.after(changes, now.version)
        self.check(trial)
        return changes, trial
