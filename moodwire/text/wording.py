"""What is kept of a text to compare it with others: its hashtags, its excerpt and its wording."""

import functools
import re
from hashlib import blake2b

import regex

from moodwire.text.links import LINK

EMOJI = regex.compile(r"\p{Extended_Pictographic}")
_HASHTAG = regex.compile(r"[#＃](?<![\w&/].)(?=\d*+\w)(\w{1,140})")
_ASCII_HASHTAG = re.compile(_HASHTAG.pattern.replace("[#＃]", "#"), re.ASCII)  # which is quicker
_NOISE = re.compile(rf"{LINK}|@\w+|r(?<!\wr)t\b")  # a leading \b would be slower
_SIGNS, _ASCII_SIGNS = re.compile(r"[\W_]+"), bytes(n for n in range(128) if not chr(n).isalnum())
_EMOTICON = re.compile(r"[:;]-?([()])")
_EXCERPT_HEAD, _EXCERPT_TAIL = 700, 300


def hashtags(text: str) -> list[str]:
    """The text's hashtags in order, case-folded, each once.

    >>> hashtags("We are #1 in delays #Rail #rail #Delay https://t.co/#x")
    ['rail', 'delay']
    """
    if "#" not in text and "＃" not in text:
        return []
    tags = (
        _ASCII_HASHTAG.findall(text) if text.isascii() else _HASHTAG.findall(text, concurrent=False)
    )
    return list(dict.fromkeys(map(str.casefold, tags)))


def fingerprint(text: str) -> str:
    """The text without links, handles, "RT", case and symbols, unless that leaves nothing.

    >>> fingerprint("RT @acme: Late AGAIN! https://t.co/x")
    'lateagain'
    """
    words = _NOISE.sub("", text.lower())
    if words.isascii():  # this gives the same result in a fraction of the time
        return words.encode().translate(None, _ASCII_SIGNS).decode() or text
    return _SIGNS.sub("", words) or text


def wording(text: str) -> str:
    """A key that the copies of a text share. It keeps faces, as they may carry all of the mood.

    >>> wording("RT @ann: Acme 😡😡 https://t.co/x"), wording("acme ❤️"), wording("ACME :(")
    ('acme😡', 'acme❤', 'acme(')
    """
    return _wording(text[:400])


@functools.lru_cache(4096)  # the store and the votes both ask, and reposts repeat
def _wording(text: str) -> str:
    words = fingerprint(text)[:100]
    if len(words) == 100:
        return words
    faces = _EMOTICON.findall(text) if "(" in text or ")" in text else []
    faces += [] if text.isascii() else EMOJI.findall(text, concurrent=False)
    return words + "".join(sorted(set(faces)))


def hashed(text: str) -> int:
    """A 48-bit hash that is the same in every process and release."""
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest())


def excerpt(text: str) -> str:
    """What scorers and windows see of a text: a long post's opening and its close."""
    if len(text) <= _EXCERPT_HEAD + _EXCERPT_TAIL + 1:
        return text
    return f"{text[:_EXCERPT_HEAD]} {text[-_EXCERPT_TAIL:]}"
