"""Finds themes in tweets. Each theme is a query, so its counts and its lists always agree."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from moodwire.records import Result
from moodwire.streams.brands.matcher import Facts, Matcher
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.grouping import BREAK, FEWEST, Word, WordLists, groups_in, read
from moodwire.text.english import is_known
from moodwire.text.queries import parse
from moodwire.text.wording import fingerprint
from moodwire.text.words import terms

# The small words that a name may have before a subject, after one, or between two.
_BEFORE = {"on", "on the", "at the", "no", "not", "never", "can't", "won't", "out of"}
_AFTER = {"up", "in", "out", "down", "off", "back", "is down"}
_BETWEEN = {"", "a", "the", "my", "our", "of", "on the", "in the", "is", "was", "not", "won't"}
_OPENERS = {words.split()[0] for words in _BEFORE}
_OPENS_OBJECT = {"a", "an", "the", "my", "our", "your", "their", "this", "0"}
_LONGEST = 4  # words
_TYPICAL = 0.08  # the share of a theme's tweets that must have a phrase, weighted by `_worth`
_MOST_SPELLINGS = 12
_MOST_USUAL = 500  # the usual tweets only show which words are common, so a sample will do
_OPENING = 6  # texts that begin with this many of the same subject words are taken for copies

_Phrase = tuple[Word, ...]


def name_of(group: Sequence[str], texts: WordLists, taken: Collection[str]) -> str:
    """A theme's name: a phrase that is typical of its texts, or else its commonest word."""
    # Grouped by their other words, so that "lost my parcel" and "package lost" count as one.
    phrases: dict[frozenset[str], Counter[_Phrase]] = defaultdict(Counter)
    for text in texts:
        for others, phrase in {_others(p, group): p for p in _phrases(text, group)}.items():
            phrases[others][phrase] += 1
    ranked = []
    for counts in (counts for counts in phrases.values() if counts.total() >= FEWEST):
        phrase = min(counts, key=lambda p: (-counts[p] * _worth(p, group) / len(p), p))
        if (worth := counts.total() * _worth(phrase, group)) >= _TYPICAL * len(texts):
            ranked.append((-worth, _spelt(phrase)))
    names = (name for _, name in sorted(ranked) if name not in taken)
    return next(names, None) or _spellings(group, texts)[0]


def query_of(group: Sequence[str], texts: WordLists) -> str:
    """A theme's query. Its words are quoted, so that a search and a topic read them alike."""
    words = (spelling.removeprefix("#").removesuffix("'s") for spelling in _spellings(group, texts))
    return " OR ".join(f'"{word}"' for word in list(dict.fromkeys(words))[:_MOST_SPELLINGS])


def _spellings(group: Sequence[str], texts: WordLists) -> list[str]:
    counts = Counter(word.spelling for text in texts for word in text if word.root in group)
    ranked = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    return [spelling for spelling in ranked if counts[spelling] >= counts[ranked[0]] / 50]


def _phrases(text: Sequence[Word], group: Sequence[str]) -> Iterator[_Phrase]:
    for place in [n for n, word in enumerate(text) if word.root in group]:
        for start in range(max(0, place - _LONGEST + 1), place + 1):
            if not (text[start].is_subject or text[start].spelling in _OPENERS):
                continue
            for end in range(max(place + 1, start + 2), min(len(text), start + _LONGEST) + 1):
                phrase = tuple(text[start:end])
                if _reads_well(phrase) and not _is_cut_short(phrase, text[end : end + 1]):
                    yield phrase


def _is_cut_short(phrase: _Phrase, following: Sequence[Word]) -> bool:
    """Whether a last "in" belongs to what follows, as in "kettle in the sink" but not "log in"."""
    has_object = any(word.is_subject or word.spelling in _OPENS_OBJECT for word in following)
    return phrase[-1].spelling == "in" and has_object


def _reads_well(phrase: _Phrase) -> bool:
    if not phrase[0].is_subject:
        return phrase[-1].is_subject and _spelt(phrase[:-1]) in _BEFORE
    if not phrase[-1].is_subject:
        return _spelt(phrase[1:]) in _AFTER
    if BREAK in phrase or "#" in _spelt(phrase):
        return False
    return _spelt(phrase[1:-1]) in _BETWEEN or (len(phrase) == 3 and phrase[1].is_subject)


def _worth(phrase: _Phrase, group: Sequence[str]) -> float:
    """A phrase's weight as a name.

    A small word beside one subject is often there by chance, so it counts for less. A third subject
    counts for only a little more, so it must nearly always be there to win.
    """
    subjects = [word for word in phrase if word.is_subject]
    worth = (0.5, 1, 1.3)[len(subjects) - 1]
    if not all(word.root == group[0] or is_known(word.spelling) for word in subjects):
        worth /= 4  # an unknown word may be a typing error
    says_what_happened = any(word.spelling.endswith(("ed", "ing")) for word in subjects)
    if subjects[-1].root not in group and not says_what_happened:
        worth /= 3  # a "shop assistant" is no kind of shop
    return worth


def _others(phrase: _Phrase, group: Sequence[str]) -> frozenset[str]:
    """The roots that tell a phrase from others, without the one that put it in the group."""
    roots = [w.root for w in phrase if w.is_subject or w in (phrase[0], phrase[-1])]
    roots.remove(next(root for root in group if root in roots))
    return frozenset(roots)


def _spelt(words: Sequence[Word]) -> str:
    return " ".join(word.spelling for word in words)


def find_themes(
    results: Sequence[Result], usual: Sequence[Result], brands: Brands, most: int
) -> dict[str, str]:
    """Each theme's query, by its name. The order of the tweets does not matter.

    A word that is just as common in the `usual` tweets is taken for their setting, and not for a
    theme. Nor is a brand's name a theme.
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
    """The words of each English text. Copies are left out, so that they cannot make a theme."""
    distinct = {}
    english = sorted({result.text for result in results if Facts.of(result).language == "en"})
    for text in english[:: len(english) // most + 1] if most else english:
        words = read(text)
        subjects = tuple([word.root for word in words if word.is_subject][:_OPENING])
        distinct[subjects if len(subjects) == _OPENING else fingerprint(text)] = text, words
    return dict(distinct.values())


def _as_written(name: str, texts: Collection[str]) -> str:
    """The name with capitals, if nearly all of the texts write it so."""
    written = Counter(re.findall(rf"(?<!\w){re.escape(name)}\b", "\n".join(texts), re.IGNORECASE))
    return max([name, *sorted(written)], key=lambda w: written[w] * (3 if w == name else 1))
