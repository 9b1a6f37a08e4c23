"""What we know of English: small words, plurals, and the words that a hashtag runs together."""

import functools
import itertools
import math
from collections.abc import Mapping

from moodwire.text.handles import is_service_word
from moodwire.text.words import camel_case_parts, stem_of

# These are ranks in wordninja's list of words, which is ordered by frequency.
_EVERYDAY, _VERY_COMMON = 10_000, 500
_EVERYDAY_PLURAL = 30_000  # takes in "visas", and not "iphones"
_KNOWN = 30_000
_UNKNOWN_NAME = 20_000  # a name that is being looked for is taken to be at least this common
_SHORT_WORD = 3_000  # a rarer word of one or two letters is only a fragment of another
_SURE_LETTERS = 4  # a shorter name occurs in many rare words by chance
_COINED_LETTERS = 6  # a made-up name of this length does not occur in a tag by chance
_LONGEST_RUN = 60
_REMARKS = """
again are at down fly flew flying flight flights delay delayed delays from has i is me my never not
on outage why with you your
"""
_REMARK_WORDS = frozenset(_REMARKS.split())

_GRAMMAR = """
about after all and are but can did does for from had has have how its just not now our that the
then these they this was were what when why will with you your
"""
_OPENERS = "hey may new those"
# These are no part of a name, though they have a capital when they open a sentence.
_GRAMMAR_WORDS = frozenset(f"{_GRAMMAR} {_OPENERS}".split())


def plural_of(stem: str, is_name: bool) -> str | None:
    """A word's plural, unless it is a name whose plural is an everyday word, as "apples" is."""
    if len(stem) < 3 or not stem[-1].isalpha():
        return None
    if stem.endswith(("s", "x", "z", "ch", "sh")):
        plural = f"{stem}es"
    else:
        plural = f"{stem[:-1]}ies" if stem[-1] == "y" and stem[-2] not in "aeiou" else f"{stem}s"
    return None if is_name and _is_among(plural, _EVERYDAY_PLURAL) else plural


def parts_of(tag: str) -> list[str]:
    """The stems of a tag's camel-case parts.

    >>> parts_of("BoycottACME_2day")
    ['boycott', 'acme', '2', 'day']
    """
    return [stem_of(part) for part in camel_case_parts(tag)]


def words_beside(stem: str, parts: list[str]) -> list[str] | None:
    """The tag's other words if it holds the stem as whole words, and None if it does not.

    >>> words_beside("united", ["unitedsucks"]), words_beside("united", ["reunited"])
    (['sucks'], None)
    """
    whole, edges = "".join(parts), [0, *itertools.accumulate(map(len, parts))]
    start = -1
    if len(stem) < 3:  # too short to be told from the letters around it
        return [part for part in parts if part != stem] if stem in (*parts, whole) else None
    while (start := whole.find(stem, start + 1)) >= 0:
        end = start + len(stem)
        first, last = max(e for e in edges if e <= start), min(e for e in edges if e >= end)
        beside = _cut_off(whole[first:start], stem, whole[end:last])
        if beside is not None:
            return [*parts[: edges.index(first)], *beside, *parts[edges.index(last) :]]
    return None


def speaks_of(name: str, beside: list[str]) -> bool:
    """Whether a tag with these words beside the name is about the brand.

    A name as common as United is in countless tags. It counts only beside a word that remarks on a
    company, as in #UnitedSucks.
    """
    if not beside or not _is_among(name, _VERY_COMMON):
        return True
    words = [word for part in beside for word in _split(part[:_LONGEST_RUN])]
    return any(w in _REMARK_WORDS or is_service_word(w) or is_opinion(w) for w in words)


def is_grammar(word: str) -> bool:
    return word.partition("'")[0] in _GRAMMAR_WORDS


def is_known(word: str) -> bool:
    return _is_among(word, _KNOWN)


def is_opinion(word: str) -> bool:
    """Whether the word is in VADER's lexicon."""
    return word in _opinions()


def _cut_off(before: str, stem: str, after: str) -> list[str] | None:
    """The words before and after the stem, if cutting there is the likeliest reading."""
    if not (before or after):
        return []
    if len(run := before + stem + after) > _LONGEST_RUN or not run.isascii():
        return None
    its_cost = min(_cost([stem]), _cost_at(_UNKNOWN_NAME))
    if len(after) == 1 or _cost([run]) < its_cost + _cost_at(1):  # one word, as "reunited"
        return None
    words = [*_split(before), *_split(after)]
    if len(stem) < _SURE_LETTERS and not all(
        _is_among(w, _EVERYDAY) or is_opinion(w) for w in words
    ):
        return None
    if any(len(w) < 3 and not _is_among(w, _SHORT_WORD) for w in words):
        return None
    if any(len(w) == 1 and w not in "iau" for w in words):
        return None
    is_coined = len(stem) >= _COINED_LETTERS and stem not in _costs()
    is_plain = len(words) == 1 and len(words[0]) > 3 and _is_among(words[0], _EVERYDAY)
    if (is_coined or is_plain) and run not in _costs():
        return words  # other readings are not worth the search
    return words if _cost(words) + its_cost <= _cost(_split(run)) + 1e-6 else None


@functools.lru_cache(20_000)
def split_run(letters: str) -> list[str]:
    """The likeliest words in a run of letters, by their frequencies.

    >>> split_run("worstserviceever")
    ['worst', 'service', 'ever']
    """
    import wordninja  # its list is slow to load, and --help needs none

    return list(wordninja.split(letters))


def _split(run: str) -> list[str]:
    """Like `split_run`, but an everyday word stays whole."""
    if not run:
        return []
    return [run] if _is_among(run, _EVERYDAY) else split_run(run)


@functools.cache
def _costs() -> Mapping[str, float]:
    """Each word's negative log probability, which wordninja derives from its rank."""
    import wordninja

    costs: Mapping[str, float] = wordninja.DEFAULT_LANGUAGE_MODEL._wordcost
    return costs


def _cost(words: list[str]) -> float:
    return sum(_costs().get(word, math.inf) for word in words)


@functools.cache
def _cost_at(rank: int) -> float:
    return math.log(rank * math.log(len(_costs())))


def _is_among(word: str, commonest: int) -> bool:
    return _cost([word]) <= _cost_at(commonest)


@functools.cache
def _opinions() -> frozenset[str]:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return frozenset(SentimentIntensityAnalyzer().lexicon)
