"""The catalogue: what a store watches, kept as a list of explicit changes."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct, structs

from moodwire.errors import MoodwireError
from moodwire.text.queries import has_operators
from moodwire.text.words import visible

# An "account" has the name BRAND=HANDLE, and the value "own" or "other". A "counted" change turns
# off the exclusion that it names. A "rematch" names a brand, and has a new value for each request.
# A "relabel" has no name. Its value is "" while that runs, then a new word and English's scorer.
# A "renamed" has a brand's former name, and its present one as the value.
ChangeKind = Literal[
    "brand", "muted", "account", "counted", "rematch", "relabel", "renamed", "topic", "rule"
]

_PROFILE = re.compile(
    r"(?:https?://)?(?:www\.)?([\w-]+(?:\.[\w-]+)+)/(?:(?:profile|users?|u|channel)/)?([^/?#]+)\S*"
)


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

    def name_now(self, name: str, apart_from: Collection[str] = ()) -> str:
        """A brand's present name, given any that it has had, in any letter case."""
        present = self.present("brand").keys() - apart_from
        if (name := spelt_like(name, present)) in present:
            return name
        name = spelt_like(name, self.latest("brand").keys() - apart_from)
        return self.present("renamed").get(name, name)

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
        renamed = self.present("renamed")
        applied = {c.key: c for c in (_as_named_now(change, renamed) for change in self.changes)}
        names = {name: self.name_now(name, brands.keys() - {name}) for name in brands}
        wanted = [query_change("brand", names[name], query) for name, query in brands.items()]
        wanted += [Change("muted", name, "") for typed in muted for name in accounts_in(typed)]
        wanted += [query_change("rule", name, query) for name, query in (rules or {}).items()]
        wanted += [query_change("topic", name, query) for name, query in (topics or {}).items()]
        wanted += [Change("counted", exclusion, "") for exclusion in counted]
        wanted += [
            account_change(
                names.get(spelt_like(brand, names)) or self.name_now(brand), account, True
            )
            for brand, accounts in (own_accounts or {}).items()
            for account in accounts
        ]
        wanted = [structs.replace(change, from_settings=True) for change in wanted]
        return [change for change in wanted if applied.get(change.key) != change]


def _as_named_now(change: Change, renamed: Mapping[str, str]) -> Change:
    """The settings go on naming a brand as they did before it was renamed."""
    brand, *rest = change.name.rpartition("=") if change.kind == "account" else [change.name]
    if change.kind in ("brand", "account") and brand in renamed:
        return structs.replace(change, name="".join([renamed[brand], *rest]))
    return change


def query_change(kind: ChangeKind, name: str, query: str) -> Change:
    """The change that saves a brand, topic or rule. Its query may have been typed as its name.

    Otherwise a name stands for its words in a row. But a rule's words may come in any order, since
    nobody would notice a rule that waits for a phrase which is never written.

    >>> [query_change(kind, "acme sued", "").value for kind in ("topic", "rule")]
    ['', 'acme sued']
    """
    signs = {"topic": '[,"“]', "rule": '[,"“ ]'}.get(kind)
    if not query.strip() and (has_operators(name) or (signs and re.search(signs, name))):
        query = name
    return Change(kind, visible(name), query)


def account_change(brand: str, account: str, own: bool | None) -> Change:
    """The change that says whether an account is a brand's own. None takes that back."""
    name = _accounts_at(account.strip())[-1]
    if not re.fullmatch(r"\w[\w.:@-]*", name):
        raise MoodwireError(f"{account!r} is no account of {brand!r}; give a handle, or an id")
    return Change("account", f"{brand}={name}", {True: "own", False: "other", None: None}[own])


def accounts_in(typed: str, is_author: Callable[[str], bool] | None = None) -> list[str]:
    """The accounts that someone means by handles, ids or links to profiles.

    Some sources give authors' full names. `is_author` tells whether the store has such a name.

    >>> accounts_in("@Ann https://x.com/Bob?s=20"), accounts_in("Ann B")
    (['ann', 'bob'], ['ann b'])
    """
    pieces, whole = re.findall(r"[^\s,;]+", typed), account_name(typed)
    are_marked = all(piece[0] == "@" or _PROFILE.fullmatch(piece) for piece in pieces)
    if len(pieces) > 1 and not are_marked:
        if not is_author or is_author(whole):
            return [whole]
        if len(re.findall(r"[^\s,;][^,;]*", typed)) < len(pieces):
            raise MoodwireError(
                f"no stored tweet is by {typed.strip()!r}; for several authors, write @ann @bob"
            )
    return list(dict.fromkeys(name for piece in pieces for name in _accounts_at(piece) if name))


def _accounts_at(piece: str) -> list[str]:
    """A link to /@ann may be on a federated server, whose authors are known with its name."""
    if not (link := _PROFILE.fullmatch(piece)):
        return [account_name(piece)]
    name = account_name(link[2])
    is_local = link[2][0] == "@" and "@" not in name
    return [f"{name}@{link[1].lower()}", name] if is_local else [name]


def spelt_like(name: str, known: Collection[str]) -> str:
    """A known name that differs only in letter case, or else `name`.

    A pasted name may hold invisible characters, which are dropped.
    """
    if (name := visible(name)) in known:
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
