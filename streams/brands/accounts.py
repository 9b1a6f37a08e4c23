"""Which accounts are a brand's own, and which accounts a post is written to."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from moodwire.records import account_name
from moodwire.streams.brands.matcher import Screen
from moodwire.text.handles import handle_stems, is_help_desk, owners_of
from moodwire.text.words import handles_in

ANOTHER_COMPANY = ""  # stands among the brands' names for any company that is not watched
_NONE: frozenset[str] = frozenset()
_OPENING_HANDLES = re.compile(r"[.\s]*(?:@[\w.-]+[\s,:]*)*")


def addressees_of(text: str) -> list[str]:
    """The handles that a text is written to: those that open it, and any company's help desk.

    >>> addressees_of("@ann @Acme is worse than @Zenith, isn't it, @AskZenith?")
    ['ann', 'Acme', 'AskZenith']
    """
    if "@" not in text or not (opening := _OPENING_HANDLES.match(text)):
        return []
    return [*handles_in(opening[0]), *filter(is_help_desk, handles_in(text[opening.end() :]))]


class Accounts:
    """Tells which brands own an account.

    A brand owns the handles that are its name, alone or with a service word. What the user has
    `given` overrides that: for each brand, whether each of some accounts is its own.
    """

    def __init__(
        self, former: Mapping[str, Collection[str]], given: Mapping[str, Mapping[str, bool]]
    ) -> None:
        """`former` has each brand's former names, whose handles it still owns."""
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._given: dict[str, dict[str, bool]] = defaultdict(dict)
        for name, others in former.items():
            for stem in handle_stems(name).union(*map(handle_stems, others)):
                self._by_stem[stem].add(name)
            for account, is_own in given.get(name, {}).items():
                self._given[account][name] = is_own
        self._screen = Screen(self._by_stem)

    def brands_of(self, account: str | None) -> frozenset[str]:
        """The brands that own a handle or an account's id."""
        given = self._given.get(account_name(account)) if account and self._given else None
        if not (account and (given or self._screen.passes(account))):
            return _NONE
        stems = self._by_stem.keys() & owners_of(account)
        own = {name: True for stem in stems for name in self._by_stem[stem]} | (given or {})
        return frozenset(name for name, is_own in own.items() if is_own)

    def companies_of(self, account: str) -> frozenset[str]:
        """Its brands, or else `ANOTHER_COMPANY` if it looks like a help desk."""
        other = frozenset([ANOTHER_COMPANY]) if is_help_desk(account) else _NONE
        return self.brands_of(account) or other
