"""The catalogue: what a store watches, kept as a list of explicit changes."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from moodwire.errors import MoodwireError

# An "account" has the name BRAND=HANDLE, and the value "own" or "other". A "counted" change turns
# off the exclusion that it names. A "rematch" names a brand, and has a new value for each request.
# A "relabel" has no name. Its value is "" while that runs, then a new word and English's scorer.
# A "renamed" has a brand's former name, and its present one as the value.
ChangeKind = Literal[
    "brand", "muted", "account", "counted", "rematch", "relabel", "renamed", "topic", "rule"
]


class Change(Struct, frozen=True):
    """One edit of the catalogue. A store need keep only the latest for each `key`, in order."""

    kind: ChangeKind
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

    def latest(self, kind: ChangeKind) -> dict[str, str | None]:
        """Each name's value, or None if it was removed."""
        return {change.name: change.value for change in self.changes if change.kind == kind}

    def present(self, kind: ChangeKind) -> dict[str, str]:
        return {name: value for name, value in self.latest(kind).items() if value is not None}

    def accounts(self) -> dict[str, dict[str, bool]]:
        """For each brand, the accounts that were said to be its own, or not to be."""
        accounts: dict[str, dict[str, bool]] = {}
        for name, value in self.present("account").items():
            brand, _, account = name.rpartition("=")
            accounts.setdefault(brand, {})[account] = value == "own"
        return accounts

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
        own_accounts: Mapping[str, Iterable[str]] | None = None,
        counted: Iterable[str] = (),
        topics: Mapping[str, str] | None = None,
    ) -> list[Change]:
        """The changes that apply these settings.

        A setting that was applied before is left out, so that a restart undoes no later edit.
        """
        applied = {change.key: change for change in self.changes}
        known = self.latest("brand").keys() - brands.keys()
        wanted = [Change("brand", spelt_like(n, known), q, True) for n, q in brands.items()]
        wanted += [Change("muted", account_name(author), "", True) for author in muted]
        wanted += [Change("rule", name, query, True) for name, query in (rules or {}).items()]
        wanted += [Change("topic", name, query, True) for name, query in (topics or {}).items()]
        wanted += [Change("counted", exclusion, "", True) for exclusion in counted]
        wanted += [
            account_change(spelt_like(brand, {*known, *brands}), account, True, from_settings=True)
            for brand, accounts in (own_accounts or {}).items()
            for account in accounts
        ]
        return [change for change in wanted if applied.get(change.key) != change]


def account_change(brand: str, account: str, own: bool, from_settings: bool = False) -> Change:
    name = account_name(account)
    if not re.fullmatch(r"\w[\w.:-]*", name):
        raise MoodwireError(f"{account!r} is no account of {brand!r}; give a handle, or an id")
    return Change("account", f"{brand}={name}", "own" if own else "other", from_settings)


def spelt_like(name: str, known: Collection[str]) -> str:
    """A known name that differs only in letter case, or else `name`."""
    if name in known:
        return name
    return next((other for other in sorted(known) if other.casefold() == name.casefold()), name)


def account_name(account: str) -> str:
    """The form in which a handle or an account's id is compared, wherever it was written.

    A post keeps its author's id as its source wrote it, so both sides go through this.

    >>> account_name(" @Ann"), account_name("UCxYz9")
    ('ann', 'ucxyz9')
    """
    return account.strip().removeprefix("@").lower()


def account_names(*accounts: str | None) -> tuple[str, ...]:
    return tuple([account_name(account) for account in accounts if account])
