"""Finds what an unlabelled text could have an opinion of: brands, other names, and handles."""

import importlib
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.model.text import Target
from moodwire.ports import Span
from moodwire.text.words import unaccented

_LISTED = files(__package__).joinpath("names.toml")
_MOST_TARGETS = 3
_LOCALES = "en", "en_IE", "en_IN", "en_KE", "en_NG", "en_PK", "es_MX", "ja_JP"
_WORD = re.compile(r"\b[A-Za-z]{2,}\b")
_CAPITALISED = re.compile(r"(?<![\w@#/.'’-])[A-Z][A-Za-z]+(?: [A-Z][a-z]+)?\b")
_HANDLE = re.compile(r"(?<!\w)(?<!RT )@\w+")
_SUBJECT = re.compile(
    r"(?<=\b(?:the|our) )[A-Za-z]{3,}"
    r"(?=[.,!?:;]| (?:is|are|was|has|have|will|and|in|to|for|with|but|of|on)\b)"
    r"|(?<!\w)(?<!RT )[#@]\w+"
)


def _listed(kind: str) -> list[str]:
    return list(tomllib.loads(_LISTED.read_text("utf-8"))[kind].split())


_BRAND = re.compile(rf"(?<![\w/.])[@#]?({'|'.join(_listed('brands'))})\b", re.IGNORECASE)
_NO_NAMES = frozenset(_listed("no_names"))
MOODS = frozenset(SentimentIntensityAnalyzer().lexicon)


def occurrences(text: str, name: str) -> Target:
    """Each place where `name` stands as whole words, in any case.

    >>> occurrences("Tea, steam and TEA", "tea")
    [(0, 3), (15, 18)]
    """
    pattern = rf"(?<!\w){re.escape(name.strip())}(?!\w)"
    return [found.span() for found in re.finditer(pattern, text, re.I) if found[0]]


def brands(text: str) -> list[Target]:
    """The well-known brands that the text names."""
    return _grouped((found[1], found.span()) for found in _BRAND.finditer(text))


def handles(text: str) -> list[Target]:
    return _grouped((found[0], found.span()) for found in _HANDLE.finditer(text))


def addressee(text: str) -> list[Target]:
    """The handle that the text opens with, unless others follow."""
    found = _HANDLE.match(text)
    return [[found.span()]] if found and "@" not in text[1:] else []


class ProperNames:
    """Finds the words that a corpus hardly ever writes in lower case."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._uses = Counter(word for text in texts for word in _WORD.findall(text))

    def __call__(self, text: str) -> list[Target]:
        found = []
        for run in _CAPITALISED.finditer(text):
            if name := " ".join(filter(self._is_name, run[0].split())):
                start = run.start() + run[0].index(name)
                found.append((name, (start, start + len(name))))
        return _grouped(found)

    def with_subjects(self, text: str) -> list[Span]:
        """Each name's place, and those of handles, hashtags and nouns as in "the economy is"."""
        named = [span for target in self(text) for span in target]
        return named + [
            found.span()
            for found in _SUBJECT.finditer(text)
            if found[0].lower() not in MOODS
            and not any(start < found.end() and found.start() < end for start, end in named)
        ]

    def first_names(self) -> list[str]:
        """Faker's first names in lower case, without any that is also a word, such as Joy."""
        modules = (importlib.import_module(f"faker.providers.person.{at}") for at in _LOCALES)
        listed = {
            unaccented(name)
            for people in (module.Provider for module in modules)
            for name in getattr(people, "first_romanized_names", people.first_names)
        }
        return sorted(name.lower() for name in listed if self._is_only_a_name(name))

    def _is_only_a_name(self, name: str) -> bool:
        lower, uses = name.lower(), self._uses
        is_word = 2 * (uses[lower] + uses[name.upper()]) > uses[name] + 2
        is_known = lower in _NO_NAMES or lower in MOODS
        return len(name) > 2 and bool(_WORD.fullmatch(name)) and not (is_word or is_known)

    def _is_name(self, word: str) -> bool:
        lower = word.lower()
        return lower not in _NO_NAMES and self._uses[word] > 2 + 2 * self._uses[lower]


def _grouped(found: Iterable[tuple[str, Span]]) -> list[Target]:
    """Group the spans by name. A text with many names is only a list, so it gets no targets."""
    spans: dict[str, list[Span]] = {}
    for name, span in found:
        spans.setdefault(name.lower(), []).append(span)
    return list(spans.values()) if len(spans) <= _MOST_TARGETS else []
