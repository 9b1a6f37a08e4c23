"""Cuts a text into words, handles, tags, tickers and emoji, and caches what is made of words."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import TypeVar

import regex

from moodwire.text.links import DOMAINS, HOST_LABEL, without_links

APOSTROPHES = "'’‘ʼ´`"
_HOST_ENDING = re.compile(rf"(?<=\w)(?:\.(?:{DOMAINS}))+\b")
_DOTTED_HANDLE = rf"@(?i:(?:{HOST_LABEL}){{1,8}}(?:{DOMAINS})|(?:{HOST_LABEL}){{2,8}}[a-z]{{2,}})\b"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # each letter counts as a word
# Korean joins its words and particles to a name in other letters, so a change of script parts them.
_SPACED = rf"(?:\p{{Hangul}}+|(?!\p{{M}})[^\W\ufe0f\u200dʼ\p{{Hangul}}{_UNSPACED}]+)"
_RUN = r"[^\W\ufe0f\u200d]+"
_EMOJI = r"\p{Extended_Pictographic}|\p{Regional_Indicator}{2}"  # the second is a flag
_WORD = regex.compile(
    rf"(?<![^\W\ufe0f])(?:{_DOTTED_HANDLE}|[@$＠]{_SPACED}|[#＃]{_RUN})"
    rf"|{_SPACED}(?:[{APOSTROPHES}]{_SPACED})*|[{_UNSPACED}]\p{{M}}*|{_EMOJI}"
)
_ASCII_WORD = re.compile(rf"(?<!\w)(?:{_DOTTED_HANDLE}|[@$#]\w+)|\w+(?:['`]\w+)*", re.ASCII)
_HANDLE = re.compile(rf"@(?<![\w/]@)(\w+(?![\w.-])|{_DOTTED_HANDLE[1:]}|\w+)", re.ASCII)
_TERM = regex.compile(rf"(?<!\w)(?:{_DOTTED_HANDLE}|[@#$]{_RUN})|{_RUN}|{_EMOJI}")
_APOSTROPHE = re.compile(f"[{APOSTROPHES}]")
_BARE = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}  # NFKD keeps these whole
_ACCENT = re.compile(f"[\u0300-\u036f{APOSTROPHES}{''.join(_BARE)}]")
_INVISIBLE = regex.compile(r"\p{Cf}")
ZERO_WIDTH_SPACE = "\u200b"
_TRADE_MARKS = re.compile("[™®℠]")
# Line breaks, a terminal's commands, and the marks that make text run backwards.
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# Capitals in a row, a word with at most one capital, or a number. Scripts without case follow.
_CASED_PART = r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\d+"
_CAMEL_PART = regex.compile(rf"{_CASED_PART}|[^\W_\d]+")
_CAMEL_PART_WITH_DIGITS = regex.compile(rf"{_CASED_PART}|[^\W_]+")
_CACHED_WORDS = 85_000  # a dict doubles its table soon after this
_LONGEST_COMMON = 80

V = TypeVar("V")


class WordCache(dict[str, V]):
    """A function's result for each word. A hit costs half of what `lru_cache` would.

    It is emptied when it is full. With `skips_rare`, it does not keep links and very long words,
    which seldom come again.
    """

    __slots__ = ("_function", "_skips_rare")  # which makes each miss quicker

    def __init__(self, function: Callable[[str], V], skips_rare: bool = False) -> None:
        self._function, self._skips_rare = function, skips_rare

    def __missing__(self, word: str) -> V:
        value = self._function(word)
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if not self._skips_rare or (len(word) <= _LONGEST_COMMON and "/" not in word):
            self[word] = value
        return value


def camel_case_parts(name: str, caseless_keeps_digits: bool = False) -> list[str]:
    """The parts that capitals, digits and underscores set apart.

    The model was trained with `caseless_keeps_digits`, which leaves digits attached to a script
    that has no capitals.

    >>> camel_case_parts("BoycottACME_2day"), camel_case_parts("東京2020", True)
    (['Boycott', 'ACME', '2', 'day'], ['東京2020'])
    """
    return (_CAMEL_PART_WITH_DIGITS if caseless_keeps_digits else _CAMEL_PART).findall(name)


def visible(text: str) -> str:
    r"""The text without soft hyphens, joiners, marks of direction and other format characters.

    >>> visible("\u200eAc\xadme")
    'Acme'
    """
    return text if text.isascii() or text.isprintable() else _INVISIBLE.sub("", text)


def words_in(text: str) -> Iterator[tuple[str, int, int]]:
    """Each word as queries see it, in its own letter case, with its start and end.

    >>> [word for word, *_ in words_in("@acme.bsky.social’s #Kettle™ won’t 😡 acme.com/x")]
    ['@acme.bsky.social', 's', '#Kettle', "won't", '😡']
    """
    if "." in text or "/" in text:
        text = without_links(text)
    if text.isascii():
        return ((w[0].replace("`", "'"), *w.span()) for w in _ASCII_WORD.finditer(text))
    found = _WORD.finditer(_TRADE_MARKS.sub(" ", text), concurrent=False)
    return ((unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", w[0])), *w.span()) for w in found)


def handles_in(text: str) -> list[str]:
    """The handles in a text, without their @."""
    return _HANDLE.findall(visible(text)) if "@" in text else []


def terms(text: str) -> list[str]:
    """The terms that are counted to find what stood out in a period: folded words, and emoji.

    >>> terms("@Acme's #Kettle™ is $5 😡 at Acme.com https://acme.com")
    ['@acme', 's', '#kettle', 'is', '$5', '😡', 'at', 'acme']
    """
    if not text.isascii():
        text = visible(_TRADE_MARKS.sub(" ", text).replace(ZERO_WIDTH_SPACE, " "))
        text = unicodedata.normalize("NFKC", text)
    text = text.casefold()
    if "." in text or "/" in text:
        pieces = without_links(text).split()
        text = " ".join(p if "@" in p or "." not in p else _HOST_ENDING.sub(" ", p) for p in pieces)
    return _TERM.findall(text)


def clipped(text: str, most: int = 280) -> str:
    """The text on one line and cut to length, so that it is safe to quote."""
    text = _BREAKS.sub(" ", text).strip()
    return text if len(text) <= most else f"{text[: most - 1]}…"


def unaccented(word: str) -> str:
    """The word without accents and apostrophes, in its own letter case."""
    if word.isascii():
        return word.replace("'", "")
    bare = _ACCENT.sub(lambda found: _BARE.get(found[0], ""), unicodedata.normalize("NFKD", word))
    return unicodedata.normalize("NFC", bare)


def stem_of(word: str) -> str:
    """The word without case, accents and apostrophes, so that its spellings compare equal.

    >>> stem_of("L'Oréal"), stem_of("Straße")
    ('loreal', 'strasse')
    """
    if not word.isascii():
        word = unicodedata.normalize("NFKC", _APOSTROPHE.sub("", visible(word)))
    return unaccented(word.casefold())
