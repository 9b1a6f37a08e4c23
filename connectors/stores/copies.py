"""Finds what the copies of a post have in common, although many add a remark or a tag to it.

An index groups only equal wordings. The commonest of those are joined here by the passage that
they share, and the text index then finds every tweet with that passage.
"""

import difflib
import re
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from moodwire.errors import MoodwireError
from moodwire.text.links import LINK
from moodwire.text.wording import fingerprint

SHORTEST_COPY = 15  # letters; many write "thanks a lot" without copying anyone
_FEWEST_WORDS = 8  # A shorter passage occurs in other posts by chance, unless it is a quotation.
_MOST_WORDS = 16  # A repost may cut off the rest.
_LEAST_SHARE = 0.6  # of a copy's words, so that what it adds is small

_QUOTED = re.compile(r'(?:\b[RM]T\s*|[“"])@[\w.]+:?')
# What differs between copies: links, handles, tags at either end, and a word that is cut off.
_BETWEEN = re.compile(rf'{LINK}|[^\s@]*@\S+|\bRT\b|[“”"]|\S*(?:…|\.\.\.)\s*$')
_EDGE_TAGS = re.compile(r"^[\s:]*(?:#\w+\s+)*|(?:\s+(?:#\w+|via|[^\w\s]+))+\s*$")


class CopyKey(NamedTuple):
    """A post's copies have its `passage`. If that is short, they must also have its `wording`."""

    wording: int
    passage: str

    @classmethod
    def read(cls, key: str) -> "CopyKey":
        if not (found := re.fullmatch(r"(\d{1,15})(?: (.{1,1000}))?", key.strip())):
            raise MoodwireError("that names no post's copies; open them from the list again")
        return cls(int(found[1]), found[2] or "")

    def __str__(self) -> str:
        return f"{self.wording} {self.passage[:1000]}".strip()


@dataclass
class _Original:
    words: list[str]
    wording: int  # 0 where the words alone tell its copies
    seen: int

    def __post_init__(self) -> None:
        self._bare = list(map(_bare, self.words))

    def takes(self, other: "_Original") -> bool:
        """If the two are copies of one post, keep only the words that they share."""
        if self.wording or other.wording:
            return False
        ours, theirs = self._bare, other._bare
        fewest = max(_FEWEST_WORDS, _LEAST_SHARE * max(len(ours), len(theirs)))
        fewest = min(fewest, len(ours), len(theirs))
        if sum(map(set(theirs).__contains__, ours)) < fewest:
            return False
        start, _, size = difflib.SequenceMatcher(None, ours, theirs, False).find_longest_match()
        if size >= fewest:
            self.words, self._bare = self.words[start : start + size], ours[start : start + size]
            self.seen += other.seen
        return size >= fewest


def originals_among(wordings: Iterable[tuple[str, int, int]]) -> dict[CopyKey, int]:
    """The keys of the posts behind some wordings, with how often each was seen, the most first.

    Each wording is given as one of its texts, its number in the index, and how often it was seen.

    >>> texts = "Why “@acme: Our lids are on fleek.”", "RT @acme: Our lids are on fleek #ugh"
    >>> [str(key) for key in originals_among((text, 7, 2) for text in texts)]
    ['0 Our lids are on fleek.']
    """
    found: list[_Original] = []
    for text, wording, seen in wordings:
        quoted = _QUOTED.search(text := text[:1000])
        runs = _BETWEEN.split(text[quoted.end() :] if quoted else text)
        words = _EDGE_TAGS.sub("", max(runs, key=len)).split()
        is_long = (
            any(map(str.isalnum, words)) and len(fingerprint(" ".join(words))) >= SHORTEST_COPY
        )
        is_enough = is_long and (quoted or len(words) >= _FEWEST_WORDS)
        new = _Original(words if is_long else [], 0 if is_enough else wording, seen)
        if not any(original.takes(new) for original in found):
            found.append(new)
    keys = Counter[CopyKey]()
    for original in found:
        keys[CopyKey(original.wording, " ".join(original.words[:_MOST_WORDS]))] += original.seen
    return dict(keys.most_common())


def _bare(word: str) -> str:
    return word.lower().replace("’", "'").strip(string.punctuation)
