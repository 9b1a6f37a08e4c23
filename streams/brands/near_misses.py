"""Handles and tags that hold a brand's name, and that its query did not match."""

import functools
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from moodwire.records import Result
from moodwire.streams.brands.matcher import Screen
from moodwire.streams.brands.mentions import Brands
from moodwire.text.english import is_known, is_opinion, parts_of
from moodwire.text.handles import handle_stems, is_service_word, label_of, owners_of
from moodwire.text.queries import Phrase, leaves, written_out
from moodwire.text.words import handles_in, stem_of, words_in

_FEWEST_LETTERS = 3
_FEWEST_TWEETS, _LEAST_SHARE = 5, 0.02  # a hint needs this many tweets, and this share
_BRANCH_WORDS = """
uk us usa ca au aus nz ie in de fr es it nl br mx jp za ke ng eu africa america asia australia
brasil canada europe france global india ireland italia japan kenya mexico news nigeria pay press
pt group groupe hilfe hilft ayuda responde ajuda atende aide conseil sav
"""
_BRANCHES = frozenset(_BRANCH_WORDS.split())


class NearMisses:
    """Finds the handles and tags that hold a brand's name, but that its query does not match."""

    def __init__(self, brands: Brands) -> None:
        self.brands = brands
        self._by_start: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._by_first_word: dict[str, set[str]] = defaultdict(set)
        for name in brands.queries:
            for stem in self._stems(name):
                if len(stem) >= _FEWEST_LETTERS:
                    self._by_start[stem[:_FEWEST_LETTERS]].add((stem, name))
            for first, _, _ in list(words_in(name))[:1]:
                self._by_first_word[stem_of(first)].add(name)
        stems = {stem for pairs in self._by_start.values() for stem, _ in pairs}
        self.screen = Screen(stems | self._by_first_word.keys())
        self.of = functools.lru_cache(50_000)(self._of)

    def _stems(self, name: str) -> Iterator[str]:
        """The stems of the name, and of each phrase that is enough for its query to match."""
        yield from handle_stems(name)
        for leaf, wanted in leaves(self.brands.queries[name]):
            if wanted and isinstance(leaf, Phrase) and name in self.brands.named_in(leaf.written):
                yield from handle_stems(leaf.written)

    def holding(self, word: str) -> set[tuple[str, str]]:
        """Each stem inside a handle or a tag, with its brand, if that brand's query misses it."""
        whole = stem_of(word).replace("_", "")
        starts = self._by_start.keys() & [whole[n : n + _FEWEST_LETTERS] for n in range(len(whole))]
        return {
            (stem, name)
            for start in starts
            for stem, name in self._by_start[start]
            if stem in whole and not self.brands.named_in.knows(word, name)
        }

    def _of(self, handle: str) -> tuple[str, ...]:
        """The brands that might own a handle: it is their name, and then a country or a branch.

        Any other word may be a critic's, as in @DeleteAcme, or a fan's. But after a name that is no
        word, one that holds no opinion may come before the branch, as in @AcmeHomeUK.
        """
        names, parts = set(), parts_of(label_of(handle))
        for stem, name in self.holding(f"@{handle}"):
            whole = stem_of(label_of(handle)).replace("_", "")
            if not whole.startswith(stem):
                continue
            rests = {*owners_of(whole[len(stem) :])}
            if not is_known(stem) and not any(map(is_opinion, parts)):
                rests.update(parts[-1:])
            if any(not rest or rest in _BRANCHES or is_service_word(rest) for rest in rests):
                names.add(name)
        for stem in self._by_first_word.keys() & owners_of(handle):  # @AcmeCares, for Acme Kettles
            unknown = self._by_first_word[stem]
            names.update(n for n in unknown if not self.brands.named_in.knows(f"@{handle}", n))
        return tuple(name for name in sorted(names) if not self.brands.is_settled(name, handle))


class Hints:
    """Tells the user, once for each brand, of a handle that its query often misses."""

    def __init__(self, brands: Callable[[], Brands], tell: Callable[[str], None]) -> None:
        self._brands, self._tell, self._misses = brands, tell, NearMisses(brands())
        self._matched: Counter[str] = Counter()
        self._missed: dict[str, Counter[str]] = defaultdict(Counter)
        self._told: set[str] = set()

    def count(self, results: Sequence[Result]) -> None:
        if (brands := self._brands()) is not self._misses.brands:
            self._misses = NearMisses(brands)
            self._missed.clear()
        if self._told.issuperset(brands.queries):
            return
        self._matched.update([name for result in results for name in result.brands])
        handles = set(handles_in(" ".join([r.text for r in results if "@" in r.text])))
        for handle in filter(self._misses.of, filter(self._misses.screen.passes, handles)):
            for result in [r for r in results if handle in r.text and handle in handles_in(r.text)]:
                for name in set(self._misses.of(handle)).difference(result.brands):
                    self._missed[name][handle.lower()] += 1

    def tell(self) -> None:
        for name in sorted(self._missed.keys() - self._told):
            ((handle, count),) = self._missed[name].most_common(1)
            if count >= max(_FEWEST_TWEETS, _LEAST_SHARE * self._matched[name]):
                self._told.add(name)
                query = written_out(
                    name, self._misses.brands.written[name] or "", self._misses.brands.former[name]
                )
                self._tell(
                    f"Hint: {name} misses {count:,} tweets to @{handle}. If that is its account, "
                    f"use --brand {shlex.quote(f'{name}={query} OR @{handle}')}; "
                    "`moodwire brands --preview` shows more."
                )
