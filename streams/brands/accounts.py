"""Whose an account is: a watched brand's, another company's support, or anyone's."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from moodwire.streams.brands.screen import Screen
from moodwire.text.handles import handle_stems, is_help_desk, owners_of
from moodwire.text.words import handles_in

ANOTHER_COMPANY = ""  # stands beside the brands' names
_NOBODY: frozenset[str] = frozenset()
_OPENING_HANDLES = re.compile(r"[.\s]*(?:@[\w.-]+[\s,:]*)*")


def addressees_of(text: str) -> list[str]:
    """The handles that it opens with, and any company's support. Others are only spoken of.

    >>> addressees_of("@ann @Acme is worse than @Zenith, isn't it, @AskZenith?")
    ['ann', 'Acme', 'AskZenith']
    """
    if "@" not in text or not (opening := _OPENING_HANDLES.match(text)):
        return []
    return [*handles_in(opening[0]), *filter(is_help_desk, handles_in(text[opening.end() :]))]


class Accounts:
    """A brand owns its name alone or with a service word, unless the user has said otherwise."""

    def __init__(self, names: Collection[str], given: Mapping[str, Mapping[str, bool]]) -> None:
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._given: dict[str, dict[str, bool]] = defaultdict(dict)
        for name in names:
            for stem in handle_stems(name):
                self._by_stem[stem].add(name)
            for account, is_own in given.get(name, {}).items():
                self._given[account][name] = is_own
        self._screen = Screen(self._by_stem)

    def brands_of(self, account: str | None) -> frozenset[str]:
        """By a handle in any letter case, or by an account's id."""
        if not (account and (account.lower() in self._given or self._screen.passes(account))):
            return _NOBODY
        stems, given = self._by_stem.keys() & owners_of(account), self._given.get(account.lower())
        own = {name: True for stem in stems for name in self._by_stem[stem]} | (given or {})
        return frozenset(name for name, is_own in own.items() if is_own)

    def companies_of(self, account: str | None) -> frozenset[str]:
        if brands := self.brands_of(account):
            return brands
        return frozenset([ANOTHER_COMPANY]) if account and is_help_desk(account) else _NOBODY
