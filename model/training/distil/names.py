"""Finds what an unlabelled text could have an opinion of: brands, other names, and handles."""

import importlib
import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwire.model.text import MARKER, MENTION, Target, readings
from moodwire.ports import Span
from moodwire.text.words import unaccented

_LISTED = tomllib.loads(files(__package__).joinpath("names.toml").read_text("utf-8"))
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


BRANDS = _LISTED["brands"].split()
_BRAND = re.compile(rf"(?<![\w/.])[@#]?({'|'.join(BRANDS)})\b", re.IGNORECASE)
_NO_NAMES = frozenset(_LISTED["no_names"].split())
_PEERS = {name.lower(): its.split() for its in _LISTED["peers"].values() for name in its.split()}
_PEER = re.compile(rf"(?<![\w@#])({'|'.join(_PEERS)})\b", re.IGNORECASE | re.ASCII)
_PLAIN_WORD = re.compile(r"(?<![\w@#/.'’$-])[A-Za-z]{3,}(?![\w'’/-])")
_COMMONEST = 250  # words, which are too plain to be anyone's name
MOODS = frozenset(SentimentIntensityAnalyzer().lexicon)


def occurrences(text: str, name: str) -> Target:
    """Each place where `name` stands as whole words, in any case.

    >>> occurrences("Tea, steam and TEA", "tea")
    [(0, 3), (15, 18)]
    """
    pattern = rf"(?<!\w){re.escape(name.strip())}(?!\w)"
    return [found.span() for found in re.finditer(pattern, text, re.I) if found[0]]


def places_of(text: str, brand: str) -> Target:
    """Where a text names the brand in full, or else by its first word in a handle or a hashtag.

    >>> places_of("@AskAcme is slow", "acme bank")
    [(4, 8)]
    """
    first = re.escape(re.split(r"\W", brand)[0])
    tagged = re.finditer(rf"[@#]\w*?({first})", text, re.IGNORECASE)
    return occurrences(text, brand) or [found.span(1) for found in tagged if len(found[1]) > 2]


def overlap(first: Target, second: Target) -> bool:
    return any(a < d and c < b for a, b in first for c, d in second)


def any_brand(rng: random.Random) -> str:
    return MENTION if rng.random() < 0.2 else str(rng.choice(BRANDS))


def with_other_names(text: str, targets: Sequence[Target], rng: random.Random) -> str:
    """The text with any brand for each target, and with a peer for each group of people."""
    text = readings(text, targets, 1)[0] if targets else text
    text = MARKER.sub(lambda _: any_brand(rng), text)
    return _PEER.sub(lambda name: rng.choice(_PEERS[name[0].lower()]), text)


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
        self._commonest = {word for word, _ in self._uses.most_common(_COMMONEST)}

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
            if found[0].lower() not in MOODS and not overlap([found.span()], named)
        ]

    def plain_words(self, text: str) -> list[Span]:
        """The places of words that are neither names nor among the commonest."""
        return [
            found.span()
            for found in _PLAIN_WORD.finditer(text)
            if self._uses[found[0].lower()] > self._uses[found[0].title()]
            and found[0].lower() not in self._commonest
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
