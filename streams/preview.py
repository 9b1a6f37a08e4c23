"""What a brand's query finds among some tweets, what it nearly finds, and what it may mistake."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moodwire.handles import is_service_word, label_of
from moodwire.records import Result, excerpt, fingerprint
from moodwire.streams.brands import Brands
from moodwire.streams.matching.english import is_grammar, is_opinion, parts_of, words_beside
from moodwire.streams.near_misses import NearMisses
from moodwire.words import words_in

_SAMPLE, _MOST_LISTED = 10, 8
_FEWEST_TWEETS, _LEAST_SHARE = 2, 0.01
_POSSESSIVE = re.compile("['’]s$")
_SIGNS = ("@", "#", "$")


class Finding(NamedTuple):
    term: str
    tweets: int
    example: str


class _Tally:
    """Tweets by term, in any letter case, with the first spelling and the first text of each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, tuple[str, str]] = {}

    def add(self, terms: Iterable[str], text: str) -> None:
        for key, term in {term.casefold(): term for term in terms}.items():
            self.counts[key] += 1
            self._first.setdefault(key, (term, text))

    def frequent(self, fewest: float = 0) -> list[Finding]:
        return [
            Finding(self._first[key][0], count, self._first[key][1])
            for key, count in self.counts.most_common(_MOST_LISTED)
            if count >= max(fewest, _FEWEST_TWEETS)
        ]


class Preview:
    def __init__(self, name: str, brands: Brands) -> None:
        self.name, self._brands, self._misses = name, brands, NearMisses(brands)
        self.tweets = self.matched = self.by_conversation = 0
        self.labels: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.sample: list[Result] = []
        self.own_accounts: Counter[str] = Counter()
        self.likely_accounts: Counter[str] = Counter()  # authors that may be its own too
        self._missed: dict[str, _Tally] = defaultdict(_Tally)  # by sign
        self._neighbours, self._wordings = _Tally(), set[int]()
        self._as_written: Counter[str] = Counter()
        self._random = random.Random(0)

    def add(self, results: Sequence[Result]) -> None:
        """They must have their mentions."""
        self.tweets += len(results)
        for result in results:
            if result.author and self.name in self._misses.of(result.author):
                self.likely_accounts[result.author] += 1
            if not (mention := result.mention_of(self.name)):
                self._note_misses(result.text)
                continue
            self.matched += 1
            self.by_conversation += mention.via == "conversation"
            if mention.excluded:
                self.left_out[mention.excluded] += 1
                if mention.excluded == "own account":
                    self.own_accounts[result.author or ""] += 1
                continue
            self.labels[mention.label or "not scored"] += 1
            if (place := self._random.randrange(self.labels.total())) < _SAMPLE:
                replaced = len(self.sample) == _SAMPLE
                self.sample[place : place + replaced] = [result.seen_by(self.name)]
            if (wording := hash(fingerprint(result.text))) not in self._wordings:
                self._wordings.add(wording)
                self._note_neighbours(excerpt(result.text))

    def missed(self, sign: str) -> list[Finding]:
        """The frequent handles (@) or tags (#) that hold its name, in tweets that it lacks."""
        return self._missed[sign].frequent()

    def other_meanings(self) -> list[Finding]:
        """Longer names that its words are often part of, such as Manchester United."""
        return self._neighbours.frequent(_LEAST_SHARE * len(self._wordings))

    def lower_case_share(self) -> float:
        """Of the places where it stands as a plain word. It is high for an everyday word."""
        return self._as_written["lower"] / max(1, self._as_written.total())

    def _note_misses(self, text: str) -> None:
        if "@" not in text and "#" not in text:
            return
        signed = (piece for piece in text.split() if "@" in piece or "#" in piece)
        for word in {word for piece in signed for word, _, _ in words_in(piece)}:
            if word[0] in "@#" and self._is_near(word):
                self._missed[word[0]].add([word], text)

    def _is_near(self, word: str) -> bool:
        if word[0] == "@" and self.name in self._misses.of(word[1:]):
            return True
        stems = [stem for stem, name in self._misses.holding(word) if name == self.name]
        parts = parts_of(label_of(word[1:])) if stems else []
        return any(
            "".join(parts).startswith(stem) or words_beside(stem, parts) is not None
            for stem in stems
        )

    def _note_neighbours(self, text: str) -> None:
        words, found = list(words_in(text)), []
        for start, end in self._brands.named_in.spans(text, self.name):
            ours = text[start:end]
            if ours.startswith("#"):
                parts = [part.capitalize() for part in parts_of(ours)]
                others = [p for p in parts if not self._brands.named_in.knows(p, self.name)]
                if len(parts) == 2 and len(others) == 1 and _is_name(others[0]):
                    found.append(" ".join(parts))
            if ours.startswith(_SIGNS):
                continue
            self._as_written["lower" if ours.islower() else "other"] += 1
            for word, first, last in words:
                if last == start - 1 and text[last] in " -" and _is_name(word):
                    found.append(f"{word} {_POSSESSIVE.sub('', ours)}")
                elif first == end + 1 and text[end] in " -" and _is_name(word):
                    found.append(f"{ours} {_POSSESSIVE.sub('', word)}")
        self._neighbours.add(found, text)


def _is_name(word: str) -> bool:
    lower = word.casefold()
    says_nothing = is_grammar(lower) or is_opinion(lower) or is_service_word(lower)
    return word[0].isupper() and len(word) > 2 and not says_nothing
