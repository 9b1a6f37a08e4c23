"""Finds themes in tweets. Each is a query, so whatever counts or lists its tweets agrees."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from moodwire.records import Result
from moodwire.streams.brands.matcher import Facts, Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.grouping import groups_in
from moodwire.streams.themes.naming import name_of, query_of
from moodwire.streams.themes.vocabulary import Word, read
from moodwire.text.queries import parse
from moodwire.text.wording import fingerprint
from moodwire.text.words import terms

_MOST_USUAL = 500  # they only say which words are common
_OPENING = 6  # texts that begin with the same subject words, and so many, are copies


def find_themes(
    results: Sequence[Result], usual: Sequence[Result], brands: Brands, most: int
) -> dict[str, str]:
    """The query of each, by its name. The tweets' order does not matter.

    A word that is as common in the `usual` tweets may be their setting. No brand is a theme.
    """
    texts, names = _texts(results), {word for name in brands.queries for word in terms(name)}

    def is_name(word: str) -> bool:
        return word in names or bool(brands.named_in(word))

    roots = {text: {word.root for word in words} for text, words in texts.items()}
    themes: dict[str, tuple[str, str]] = {}
    usual_texts = _texts(usual, _MOST_USUAL)
    for group in groups_in([*texts.values()], [*usual_texts.values()], is_name, most):
        its = {text: words for text, words in texts.items() if not roots[text].isdisjoint(group)}
        name = name_of(group, [*its.values()], themes)
        themes[name] = _as_written(name, its), query_of(group, [*its.values()])
    return dict(themes.values())


def members(queries: Collection[str], results: Sequence[Result]) -> dict[str, list[Result]]:
    """For each query, the tweets that it matches."""
    matcher = Matcher({query: parse(query) for query in queries})
    found: dict[str, list[Result]] = {query: [] for query in queries}
    for result in results if queries else ():
        for query in matcher.match(result):
            found[query].append(result)
    return found


def _texts(results: Sequence[Result], most: int | None = None) -> dict[str, list[Word]]:
    """Those in English, without copies, which make no theme."""
    distinct = {}
    english = sorted({result.text for result in results if Facts.of(result).language == "en"})
    for text in english[:: len(english) // most + 1] if most else english:
        words = read(text)
        subjects = tuple([word.root for word in words if word.is_subject][:_OPENING])
        distinct[subjects if len(subjects) == _OPENING else fingerprint(text)] = text, words
    return dict(distinct.values())


def _as_written(name: str, texts: Collection[str]) -> str:
    """With capitals, if nearly all of the texts write it so."""
    written = Counter(re.findall(rf"(?<!\w){re.escape(name)}\b", "\n".join(texts), re.IGNORECASE))
    return max([name, *sorted(written)], key=lambda w: written[w] * (3 if w == name else 1))
