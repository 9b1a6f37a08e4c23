"""From what a person typed for one entry of the catalogue, to the changes that store it."""

from collections.abc import Callable
from typing import Literal, get_args

from msgspec import Struct, field

from moodwire.errors import MoodwireError
from moodwire.records.catalogue import (
    Change,
    Snapshot,
    account_change,
    account_name,
    accounts_in,
    query_change,
    spelt_like,
)
from moodwire.text.words import visible

EntryKind = Literal["brand", "topic", "rule", "muted"]


class ConflictError(MoodwireError):
    """Someone else has changed the same thing meanwhile, and their change stands."""


class CatalogueEntry(Struct):
    kind: EntryKind
    name: str
    query: str | None  # None removes it
    accounts: dict[str, bool] = field(default_factory=dict)  # a brand's: whether each is its own


def entries_of(now: Snapshot) -> list[CatalogueEntry]:
    accounts = now.accounts()
    return [
        CatalogueEntry(kind, name, query, accounts.get(name, {}) if kind == "brand" else {})
        for kind in get_args(EntryKind)
        for name, query in sorted(now.present(kind).items(), key=lambda e: e[0].casefold())
    ]


def changes_for(
    now: Snapshot,
    entry: CatalogueEntry,
    was: CatalogueEntry | None,
    is_author: Callable[[str], bool] | None = None,
) -> list[Change]:
    """The changes that put `entry` in place of the one that `was` shown, or that add it.

    The entry's own change comes first. Another name than before renames it.
    """
    kind, name = entry.kind, visible(entry.name).strip()
    if was and was not in entries_of(now):
        raise ConflictError(f"someone else has changed or removed {was.name!r} meanwhile")
    if entry.query is None:
        return [Change(kind, (was or entry).name, None)]
    if not (account_name(name).strip(",; ") if kind == "muted" else name):
        raise MoodwireError("give it a name")
    if kind == "muted":
        return [Change(kind, author, "") for author in accounts_in(name, is_author)]
    others = now.present(kind).keys() - {was and was.name}
    if not (was and was.name == name) and (other := spelt_like(name, others)) in others:
        raise MoodwireError(f"{other!r} is there already; edit it, or choose another name")
    if not was:  # A removed entry comes back under its old name, which its corrections have.
        name = spelt_like(name, now.latest(kind).keys() - now.present("renamed").keys())
    changes = [query_change(kind, name, entry.query)]
    if was and was.name != name:
        changes.append(Change(kind, was.name, None))
    if kind == "brand":
        changes += _former_names(now, name, was.name if was else name)
        changes += _accounts(name, entry, was)
    return changes


def _former_names(now: Snapshot, name: str, old: str) -> list[Change]:
    """Each former name leads straight to the present one. A name that is in use leads nowhere."""
    renamed = now.present("renamed")
    changes = [Change("renamed", name, None)] if name in renamed else []
    if old != name:
        former = [old, *(each for each, present in renamed.items() if present == old)]
        changes += [Change("renamed", each, name) for each in former if each != name]
    return changes


def _accounts(name: str, entry: CatalogueEntry, was: CatalogueEntry | None) -> list[Change]:
    before = [account_change(was.name, account, None) for account in was.accounts] if was else []
    wanted = [account_change(name, account, own) for account, own in entry.accounts.items()]
    return list({change.key: change for change in (*before, *wanted)}.values())
