"""Finds themes in posts. The name comes first, and the theme is the posts that say as much.

Each theme is a query for its name's words and their synonyms, or for the phrases of a listed
trouble. So its posts bear out its name, and its counts and its lists always agree.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moodwire.records import Result
from moodwire.streams.brands.matcher import Matcher
from moodwire.streams.themes.posts import GAP, Flags, Posts, unit
from moodwire.streams.themes.reading import DENIAL, PROBLEMS, Name, heading, hints_of, tells_trouble
from moodwire.text.queries import MAX_CHARS, parse
from moodwire.text.subjects import Vectors

FEWEST = 3  # different posts, for a name or a theme
_MOST_NAMES, _MOST_SPELLINGS = 150, 24
# These were chosen on one half of the sets; see benchmarks/README.md.
_SYNONYM, _SAME_SUBJECT, _RELATED, _WITH_COMPANY = 0.75, 0.6, 0.45, 1.08  # cosines of words
_SAME_COMPANY = 0.45  # the cosine of a trouble's posts and those that only have its hint
_IMPLIED = 0.6  # At least this share of a theme's posts have each word of its name, or a synonym.
_IMPLIED_TROUBLE = 0.75  # the same for a listed trouble, whose name claims more
_SAID = 0.2  # A phrase is worth less if under this share of its posts have it word for word.
_PHRASE, _PROPER_NAME, _LEAST_WORTH = 1.5, 0.4, 0.3
_LARGE = 0.1  # Only a theme with this share of the complaints may have a name without a trouble.
_SETTING = 0.15  # A word in this share of all the talk is its setting, and no theme.
_SAME_THEME = 0.75  # the cosine of two themes' centres
_OWN_CAPITALS = re.compile(r"[A-Z]{2,3}s?|[A-Z]?[a-z]+[A-Z]\w*")  # as in IPO and iOS

_Groups = list[list[str]]  # for each word of a name, the stems that may stand for it


class FoundTheme(NamedTuple):
    name: str
    query: str
    held: Flags  # its posts
    usual: float  # its share of the usual posts
    worth: float  # of each of its posts
    fewest: float  # the posts that it must add to the other themes'
    centre: Vectors
    stems: frozenset[str]

    def repeats(self, other: "FoundTheme") -> bool:
        is_part = self.stems <= other.stems or self.stems >= other.stems
        return is_part or bool(self.centre @ other.centre >= _SAME_THEME)


def find_themes(posts: Posts, usual: Posts, most: int, rising: bool = False) -> list[FoundTheme]:
    """Greedily take the theme that best covers the posts that the earlier ones have left.

    With `rising`, a theme is worth more the rarer it is in the `usual` posts, and it keeps the
    posts that it shares with another. Otherwise, a theme of complaints must name a trouble, or be
    too large to leave out.
    """
    options = list(_Naming(posts).themes(usual, rising)) if len(posts) >= FEWEST else []
    chosen: list[FoundTheme] = []
    left = np.ones(len(posts), bool)

    def gain(theme: FoundTheme) -> float:
        new = np.count_nonzero(theme.held & left)
        return float(new * theme.worth * (new >= theme.fewest))

    while options and len(chosen) < most and gain(best := max(options, key=gain)):
        chosen.append(best)
        left &= ~best.held
        options = [theme for theme in options if not theme.repeats(best)]
    if rising:
        return chosen
    chosen.sort(key=lambda theme: -theme.worth)
    apart = (_without(theme, chosen[:place]) for place, theme in enumerate(chosen))
    return [
        theme for theme in apart if theme.held.sum() >= FEWEST and len(theme.query) <= MAX_CHARS
    ]


def _without(theme: FoundTheme, earlier: Sequence[FoundTheme]) -> FoundTheme:
    """A post belongs to the first of its themes. A slight overlap is not worth a longer query."""
    shared = [other for other in earlier if 50 * (other.held & theme.held).sum() > theme.held.sum()]
    if not shared:
        return theme
    query = f"{_bracketed(theme.query)} NOT {_bracketed(' OR '.join(t.query for t in shared))}"
    return theme._replace(query=query, held=theme.held & ~np.any([t.held for t in shared], 0))


class _Naming:
    """Makes a theme of each phrase that the posts often use."""

    def __init__(self, posts: Posts) -> None:
        self._posts, self._vectors = posts, unit(posts.vectors - posts.vectors.mean(0))
        self._synonyms = functools.cache(self._synonyms_of)

    def themes(self, usual: Posts, rising: bool) -> Iterator[FoundTheme]:
        names = list(self._names())
        needs_trouble = not rising and self._posts.copies[0][0].label == "negative"
        for stems, name, said in names:
            is_listed, is_thing = any(word.trouble for word in name), name[-1] is PROBLEMS
            is_trouble = is_listed or is_thing or tells_trouble(name)
            if needs_trouble and not is_trouble and said < _SAID * _LARGE * len(self._posts):
                continue
            groups = self._groups(stems, _IMPLIED_TROUBLE if is_listed else _IMPLIED)
            held = self._posts.holding(groups)
            size, share = held.sum(), held.mean()
            usually = usual.holding(groups).sum() / (len(usual) + 1)
            is_proper = all(word.tag in "M0" for word in name)
            is_setting = len(stems) == 1 and not is_listed and _SETTING < share < 2 * usually
            if size < FEWEST or (is_setting and (is_proper or not rising)):
                continue
            fewest = max(FEWEST, size / 3, len(held) / 300)
            is_praised = not (is_listed or is_thing) and share < 2 * usually  # as "waterproof" is
            if needs_trouble and (is_praised or not is_trouble):
                fewest = max(fewest, len(held) * max(_LARGE, 2 * usually))
            # A theme's coherence is the root of the mean cosine between two of its posts. That is
            # measured from the centre of all posts, so it is low for a theme that most are in.
            total = self._vectors[held].sum(0)
            worth = max((max(total @ total - size, 0) / (size * (size - 1))) ** 0.5, share)
            worth *= min(said / size / _SAID, 1) if len(name) > 1 else 1
            if rising:
                worth = (1 + worth) * max(1 - usually / share, 0.3)
            elif is_proper:
                worth *= _PROPER_NAME
            if size >= fewest and (rising or is_listed or worth >= _LEAST_WORTH):
                every = frozenset(stems).union(*groups)
                # A phrase says more than a word. Of two that are equal, the longer is taken.
                says_more = is_listed or (" " in heading(name) and not is_thing)
                worth *= (_PHRASE + len(stems) / 100) if says_more else 1
                # Two of its own words may say more than one, as "phone calls" does.
                fuller = (n for its, n, _ in names if len(its) > len(stems) and every >= set(its))
                title = heading(name if is_listed or is_thing else next(fuller, name))
                query = self._query(groups)
                yield FoundTheme(title, query, held, usually, worth, fewest, unit(total), every)

    def _names(self) -> Iterator[tuple[list[str], Name, int]]:
        """The commonest phrases: the stems of each, its best form, and how many posts have it."""
        posts, forms = self._posts, defaultdict[tuple[str, ...], list[Name]](list)
        for reading in posts.readings:
            for stems, name in reading.names.items():
                forms[stems].append(name)
        free = [s for s in forms if len(forms[s]) >= FEWEST and posts.names.isdisjoint(s)]
        for stems in sorted(free, key=lambda stems: -len(forms[stems]))[:_MOST_NAMES]:
            name, said = _best_form(forms[stems]), len(forms[stems])
            # A few people write any word with a capital, which does not make it a name.
            uses = posts.counts[posts.rows[name[0].stem]]
            if len(name) > 1 or name[0].tag != "M" or said >= uses / 3:
                yield list(dict.fromkeys(w.stem for w in name if w.stem in stems)), name, said

    def _groups(self, stems: Sequence[str], implied: float) -> _Groups:
        """The stems' synonyms. A stem that mostly comes with the others anyway is left out."""
        holding, taken, groups = self._posts.holding, set(stems), []
        for stem in stems:
            groups.append([stem, *(other for other in self._synonyms(stem) if other not in taken)])
            taken.update(groups[-1])
        ways = [(1.0, groups)]  # each with the share of its posts that have every stem
        for spare in groups:
            rest = [group for group in groups if group is not spare]
            if rest and spare != [DENIAL] and rest != [[DENIAL]] and (held := holding(rest)).any():
                ways.append((holding([spare])[held].mean(), rest))
        # A much lower share is a much wider way. Among the widest, the truest to the name is taken.
        shorter = [way for way in ways[1:] if way[0] >= implied] or ways[:1]
        return max(way for way in shorter if way[0] <= min(shorter)[0] + 0.2)[1]

    def _synonyms_of(self, stem: str) -> list[str]:
        """The rarer stems that mean the same, or much the same and keep the same company."""
        posts, row = self._posts, self._posts.rows[stem]
        count, held = posts.counts[row], posts.holding([[stem]])
        company = self._company(row, held)

        def shares_company(other: int) -> float:
            its_posts = posts.holding([[posts.words[other].stem]]) & ~held
            return float(company @ self._company(other, its_posts))

        if posts.words[row].trouble:
            hints = (hint for hint in hints_of(posts.words[row]) if hint in posts.rows)
            rarer = (hint for hint in hints if (posts.holding([[hint]]) & ~held).sum() <= count)
            return [hint for hint in rarer if shares_company(posts.rows[hint]) >= _SAME_COMPANY]

        alike = posts.meanings @ posts.meanings[row]

        def is_synonym(other: int) -> bool:
            tags = {posts.words[other].tag, posts.words[row].tag}
            if tags & set("M#XTU") or not max(2, count / 30) <= posts.counts[other] <= count:
                return False
            least = _SAME_SUBJECT if tags <= {"S", "Q"} else _SYNONYM
            cosine = float(alike[other])
            return cosine >= least or cosine + shares_company(other) >= _WITH_COMPANY

        related = np.flatnonzero(alike >= _RELATED).tolist()
        return [posts.words[other].stem for other in related if is_synonym(other)]

    def _company(self, row: int, held: Flags) -> Vectors:
        """What these posts are about, apart from the word in this row."""
        meaning, total = self._posts.meanings[row], self._vectors[held].sum(0)
        return unit(total - meaning * (total @ meaning))

    def _query(self, groups: _Groups) -> str:
        """Its words are quoted, so that a search and a topic read them alike."""
        sides = []
        for group in groups:
            counts = Counter[str]()
            for word, count in (use for stem in group for use in self._posts.forms[stem].items()):
                counts[word.spelling] += count
            common = counts.most_common(_MOST_SPELLINGS)
            kept = (w for w, count in common if " " in w or 50 * count >= common[0][1])
            sides.append(" OR ".join(f'"{w}"' for w in kept))
        pairs = itertools.pairwise(map(_bracketed, sides))
        return " AND ".join(f"{first} NEAR/{GAP} {second}" for first, second in pairs) or sides[0]


def _best_form(names: Sequence[Name]) -> Name:
    """The commonest form, but a heading would rather end in a plural, and no needless capitals."""
    counts = Counter(names)

    def merit(name: Name) -> float:
        own = sum(w.tag.isupper() and bool(_OWN_CAPITALS.fullmatch(w.written)) for w in name)
        miscased = sum(word.written.islower() == word.needs_capital for word in name)
        plurals = name[-1].is_plural - any(word.is_plural for word in name[:-1])
        return counts[name] * 6.0**plurals * 3.0 ** (2 * own - miscased)

    return max(counts, key=merit)


def _bracketed(query: str) -> str:
    return f"({query})" if '" ' in query else query


def members(queries: Collection[str], results: Sequence[Result]) -> dict[str, list[Result]]:
    """For each query, the tweets that it matches."""
    matcher = Matcher({query: parse(query) for query in queries})
    found: dict[str, list[Result]] = {query: [] for query in queries}
    for result in results if queries else ():
        for query in matcher.match(result):
            found[query].append(result)
    return found
