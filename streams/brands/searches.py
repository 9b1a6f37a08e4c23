"""Matches labelled tweets against searches and watch rules, which may ask about their labels."""

import functools
from collections.abc import Callable, Collection, Mapping

from moodwire.errors import MoodwireError
from moodwire.records import ALL, INTENTS, LABELS, Mention, Result
from moodwire.streams.brands.matcher import Matcher
from moodwire.text.handles import handle_stems, owners_of
from moodwire.text.queries import RESULT_FIELDS, Combined, Field, Phrase, Query, leaves

# It takes a result, the mention in question, and the names of the parts that its text matches.
_Test = Callable[[Result, Mention, Collection[str]], bool]
_CHOICES: dict[str, Collection[str]] = {"label": LABELS, "intent": INTENTS}


class Searches:
    """`Matcher` tests the parts of each query that ask nothing about the result.

    `label:` and `intent:` ask about the mentions of the brands that the query names. So
    `acme label:negative` does not find "Zenith is awful, Acme is great". If the tweet has no such
    mention, they ask about the mention of the brand in view, or else about the whole tweet.
    """

    def __init__(self, queries: Mapping[str, Query]) -> None:
        self._parts: dict[str, Query] = {}
        self._tests = {name: self._compile(query, True) for name, query in queries.items()}
        self._named = {name: _stems_in(query) for name, query in queries.items()}
        self._matcher = Matcher(self._parts)

    def match(self, result: Result, brand: str = ALL) -> frozenset[str]:
        """The names of the queries that a result matches."""
        parts, names = self._matcher.match(result), []
        in_view = [result.mention_of(brand) or result.whole]
        for name, test in self._tests.items():
            stems = self._named[name]
            named = [m for m in result.mentions if stems & _stems_of(m.brand)] if stems else ()
            for mention in named or in_view:
                if test(result, mention, parts):
                    names.append(name)
        return frozenset(names)

    def _compile(self, query: Query, wanted: bool) -> _Test:
        """Each NOT is taken down to the parts, since the matcher must know what is unwanted."""
        if not _asks(query, RESULT_FIELDS):
            part = str(len(self._parts))
            self._parts[part] = query if wanted else Combined("not", (query,))
            return lambda result, mention, parts: part in parts
        if isinstance(query, Field):
            holds = _field_test(query)
            return lambda result, mention, parts: holds(result, mention) == wanted
        assert isinstance(query, Combined)
        tests = [self._compile(part, wanted != (query.operator == "not")) for part in query.parts]
        joined = any if (query.operator == "or") == wanted else all
        return lambda *asked: joined(test(*asked) for test in tests)


def _asks(query: Query, fields: Collection[str]) -> bool:
    return any(isinstance(leaf, Field) and leaf.name in fields for leaf, _ in leaves(query))


def _field_test(field: Field) -> Callable[[Result, Mention], bool]:
    name, value = field.name, field.value
    if name == "source":
        return lambda result, _: (result.source or "").lower() == value
    if name == "followers":
        bound, side = int(value[1:]), 1 if value[0] == ">" else -1
        return lambda r, _: r.followers is not None and side * (r.followers - bound) > 0
    if value not in _CHOICES[name]:
        raise MoodwireError(f"there is no {name}:{value}; choose from {', '.join(_CHOICES[name])}")
    return lambda _, mention: getattr(mention, name) == value


def _stems_in(query: Query) -> set[str]:
    """The stems of the names that a query looks for, if it asks about a mention at all."""
    found = leaves(query) if _asks(query, _CHOICES) else ()
    phrases = (leaf for leaf, wanted in found if wanted and isinstance(leaf, Phrase))
    spelt = ("".join(term.text for term in phrase.terms).lstrip("@#$") for phrase in phrases)
    return {stem for words in spelt for stem in owners_of(words)}


_stems_of = functools.lru_cache(1000)(handle_stems)
