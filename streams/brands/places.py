"""Finds where a text names each brand, so that the model can judge what is said of it."""

import functools
import re
from collections.abc import Mapping

from moodwire.ports import Span
from moodwire.streams.brands.matcher import LONGEST_REMEMBERED, REMEMBERED_TEXTS, Facts, Matcher
from moodwire.text.english import is_opinion
from moodwire.text.queries import Combined, Near, Phrase, Query
from moodwire.text.words import APOSTROPHES, stem_of

_BY_ANYONE = Facts(authors=None)
_POSSESSIVE = re.compile(rf"(?<=.)[{APOSTROPHES}][sS]\Z")


class Places:
    """Finds the spans of each brand in a text.

    They depend on the text alone, so a tweet is read the same way when it is another's context.

    >>> from moodwire.text.queries import parse
    >>> Places(Matcher({"Acme": parse("late AND acme")}))("Acme's late #AcmeFail")
    {'Acme': [(0, 4), (13, 17)]}
    """

    def __init__(self, brands: Matcher) -> None:
        self._brands = brands
        named = {brand: _names_in(query, brand) for brand, query in brands.queries.items()}
        self._finders = {brand: brands.finder(names) for brand, names in named.items()}
        self._in_tags = {
            brand: [
                re.compile(re.escape(s), re.I) for s in (_stem(brand), *map(_spelt, names)) if s
            ]
            for brand, names in named.items()
        }
        self._recent = functools.lru_cache(REMEMBERED_TEXTS)(self._find)

    def __call__(self, text: str) -> Mapping[str, list[Span]]:
        """Each brand's spans, in the order in which the text first names the brands."""
        brands = self._brands(text, _BY_ANYONE)
        if not brands:
            return {}
        return (self._recent if len(text) <= LONGEST_REMEMBERED else self._find)(text, brands)

    def _find(self, text: str, brands: frozenset[str]) -> Mapping[str, list[Span]]:
        found = [
            ([self._name_within(text, span, brand) for span in spans], brand)
            for brand in brands
            if (spans := self._finders[brand](text))
        ]
        return {brand: spans for spans, brand in sorted(found)}

    def _name_within(self, text: str, span: Span, brand: str) -> Span:
        """Narrow a span to the name, so that the model still reads a hashtag's rest or an 's."""
        start, end = span
        if text[start] in "#＃":
            found = (name.search(text, start, end) for name in self._in_tags[brand])
            return next((name.span() for name in found if name), span)
        return start, end - 2 * bool(_POSSESSIVE.search(text[start:end]))


def _names_in(query: Query, brand: str) -> list[Phrase]:
    """The query's phrases that name the brand. Its other words may carry the mood, so they stay."""
    if isinstance(query, Phrase):
        if _spells(query, brand):
            return [query]
        first, *more = query.terms
        return [] if first.sign == "#" or (not more and is_opinion(first.text)) else [query]
    if isinstance(query, Near):
        query = Combined("and", (Combined("or", query.left), Combined("or", query.right)))
    if not isinstance(query, Combined) or query.operator == "not":
        return []
    parts = [names for part in query.parts if (names := _names_in(part, brand))]
    if query.operator == "and":
        parts = [p for p in parts if any(_spells(name, brand) for name in p)] or parts[:1]
    return [name for names in parts for name in names]


def _spells(phrase: Phrase, brand: str) -> bool:
    return _spelt(phrase) in _stem(brand) or _stem(brand) in _spelt(phrase)


def _spelt(phrase: Phrase) -> str:
    return _stem("".join(term.text for term in phrase.terms))


def _stem(words: str) -> str:
    return "".join(filter(str.isalnum, stem_of(words)))
