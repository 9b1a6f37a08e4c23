"""Prepares texts, for training and for serving. Stored models rely on its exact output.

Each blank-separated word is prepared on its own, so the tokenizer can cache by word. Brands are
replaced by markers, so that the model knows none of them by name. A marked text is an ordinary
string, since each marker is a plain word with a place of its own in the vocabulary.
"""

import html
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence

import regex

from moodwire.ports import Span
from moodwire.text.english import split_run
from moodwire.text.links import ASCII_REST, SCHEME, SCHEMES
from moodwire.text.wording import EMOJI
from moodwire.text.words import camel_case_parts

MENTION = "@user"

# An emoticon becomes the emoji that means the same, so that the two share what is learnt.
_EMOTICONS = {
    "💔": r"</3",
    "❤": r"<3+(?!\d)",
    "😢": r"[:;=]'-?\(+|;-?\(+|\bT[_.]T\b",
    "😠": r">:-?\(+",
    "😞": r"[:=]-?[(\[]+(?!\w)|^\)-?:$",
    "😊": r"[:=]'?[-^]?[)\]]+|^\(-?:$|\^[_.-]?\^",
    "😉": r";-?[)D]+(?!\w)",
    "😃": r"[:=]-?D+(?!\w)|^[xX]D+$",
    "😛": r"[:;]-?[pP](?!\w)",
    "😕": r"[:=]-?[/\\]+(?![\w/])",
    "😑": r"-[_.]+-|:-?\|",
}
_FACES = list(_EMOTICONS)
_EMOTICON = regex.compile("|".join(f"({pattern})" for pattern in _EMOTICONS.values()))
_QUOTES = str.maketrans("’‘ʼ´`′“”„", "''''''\"\"\"")
_LINK = regex.compile(rf"(?:{SCHEME}|\bwww\.|\bpic\.twitter\.com/){ASCII_REST}", regex.IGNORECASE)
_MENTION = regex.compile(r"(?<!\w)@\w+(?:\.\w+){2,}|(?<!\w)@\w+")
_HASHTAG = regex.compile(r"(?<![\w&])#(\w+)")
# Skin tone, gender, flags and presentation marks carry no mood; joined emoji fall into their parts.
_EMOJI_TRIM = regex.compile(
    r"\u200d[♀♂]|[\p{Emoji_Modifier}\p{Regional_Indicator}\p{Variation_Selector}\p{Cf}\u20e3]"
)
_LETTERS = regex.compile(r"[A-Za-z]+")
_STRETCH = regex.compile(r"([a-z])\1{2,}", regex.IGNORECASE)
_SYMBOL_RUN = regex.compile(r"([^\w\s])\1{3,}")
# These quick tests let most words skip most of the patterns above.
_TRIPLE = re.compile(r"(.)\1\1", re.IGNORECASE)
_MAY_BE_FACE = re.compile(r"[:;=<^]|[T-][_.]|^[xX]D")
_PLAIN = re.compile(r"(?!.*(.)\1\1|xd)[\"($]?[a-z\d']+[.,!?\")]*", re.IGNORECASE | re.ASCII)
# These two match whole words. Each starts with a literal, which `re` finds quickly.
_PLAIN_LINK = re.compile(rf"{SCHEME}(?<!\Shttp://)(?<!\Shttps://){ASCII_REST}(?!\S)")
_PLAIN_HANDLE = re.compile(r"@(?<!\S@)[A-Za-z0-9_]+(?=:?(?!\S))")

Target = Sequence[Span]  # each place where a text names one brand
BrandSpans = Mapping[str, Target]  # by brand

TARGET, OTHER = "xxtarget", "xxother"
MARKERS = TARGET, OTHER
MARKER = re.compile("|".join(MARKERS), re.IGNORECASE)

_IN_WORD = re.compile(r"[\w@#＃]")
_REST_OF_HANDLE = re.compile(r"\w*", re.ASCII)
_REST_OF_LINK = re.compile(ASCII_REST)
_OPEN_WORD = re.compile(rf"(?:(?<!\w)[@#＃$]\w*|(?:{SCHEME}|\bwww\.){ASCII_REST})\Z")
_LONGEST_WORD = 300


def split(text: str) -> list[str]:
    """The words, with plain links dropped and plain handles masked. They would flood a cache.

    >>> split("RT @ann: late https://t.co/x")
    ['RT', '@user:', 'late']
    """
    text = _PLAIN_LINK.sub("", text) if "://" in text else text
    return (_PLAIN_HANDLE.sub(MENTION, text) if "@" in text else text).split()


def prepare(text: str) -> str:
    """Drop links, mask handles, open hashtags, and spell each face and apostrophe one way.

    >>> prepare("@Acme I don’t loooove it :( #WorstServiceEver https://t.co/x")
    "@user I don't love it 😞 # Worst Service Ever"
    """
    return " ".join(filter(None, map(prepare_word, text.split())))


def prepare_word(word: str) -> str:
    """Prepare one blank-separated word. It may become several words, or none."""
    if _PLAIN.fullmatch(word):
        return word
    if word.startswith(SCHEMES) and word.isascii():
        return ""
    word = html.unescape(word) if ";" in word else word
    if not word.isascii():
        word = unicodedata.normalize("NFKC", straighten(_EMOJI_TRIM.sub("", word)))
    word = word.replace("`", "'")
    word = _LINK.sub(" ", word) if "." in word or "/" in word else word
    word = _MENTION.sub(f" {MENTION} ", word) if "@" in word else word
    if _MAY_BE_FACE.search(word):
        word = _EMOTICON.sub(lambda face: _FACES[(face.lastindex or 1) - 1], word)
    word = _HASHTAG.sub(lambda tag: f" # {_open_hashtag(tag[1])} ", word) if "#" in word else word
    if _TRIPLE.search(word):
        word = _LETTERS.sub(lambda letters: _unstretch(letters[0]), word)
        word = _SYMBOL_RUN.sub(r"\1\1\1", word)
    return " ".join((word if word.isascii() else EMOJI.sub(r" \g<0> ", word)).split())


def straighten(text: str) -> str:
    """Spell each kind of apostrophe and quotation mark the straight way."""
    return text.translate(_QUOTES)


def _open_hashtag(tag: str) -> str:
    """Cut at changes of case, then by word frequency, which also opens #worstserviceever."""
    words: list[str] = []
    for part in camel_case_parts(tag, caseless_keeps_digits=True):
        part = _unstretch(part)
        run_together = len(part) > 5 and part.isascii() and part.isalpha()
        pieces = split_run(part) if run_together else [part]
        # A name that the word list lacks comes back in tiny pieces, and is better left whole.
        words += pieces if len(part) >= 2.6 * len(pieces) else [part]
    return " ".join(words)


def _unstretch(word: str) -> str:
    """Shorten each run of a letter to two or to one, whichever makes a known word."""
    parts = _STRETCH.split(word)  # stem, letter, stem, letter, ..., stem
    if len(parts) == 1:
        return word
    if len(parts) <= 7 and len(word) <= 40:
        for lengths in itertools.product((2, 1), repeat=len(parts) // 2):
            runs = [letter * n for letter, n in zip(parts[1::2], lengths, strict=True)]
            spelling = "".join(a + b for a, b in zip(parts[::2], [*runs, ""], strict=True))
            if len(split_run(spelling)) == 1:
                return spelling
    return _STRETCH.sub(r"\1\1", word)


def readings(text: str, targets: Sequence[Target], most: int | None = None) -> list[str]:
    """The text once for each target, with that one marked as the target and the rest as others.

    >>> readings("Left @AcmeHelp for Zenith's #ZenithRocks", [[(6, 10)], [(19, 25), (29, 35)]])[1]
    "Left xxother for xxtarget's xxtarget #Rocks"

    Where spans of two targets overlap, each is the target in its own reading. With `most`, only
    that many of the first targets get a reading.
    """
    # A marker that the author typed is defaced, at the same length so that the spans still fit.
    if "xx" in text.lower():
        text = MARKER.sub(lambda typed: "x " + typed[0][2:], text)
    places = [[_place(text, span) for span in target] for target in targets]
    return [_reading(text, places, n) for n in range(len(targets))[:most]]


def number_readings(
    text: str, named: BrandSpans | None, numbers: dict[str, int], most: int
) -> tuple[int, dict[str, int]]:
    """Number a text's readings, and return the number for the whole text and for each brand.

    The whole text is read as for its first brand, or plainly if it names none. Only the first
    `most` brands get a reading. Readings that are new are added to `numbers`.
    """
    if not named:
        return numbers.setdefault(text, len(numbers)), {}
    marked = readings(text, list(named.values()), most)
    found = [numbers.setdefault(reading, len(numbers)) for reading in marked]
    return found[0], dict(zip(named, found, strict=False))


def is_address(text: str, span: Span) -> bool:
    """Whether the span is a handle, a ticker or a link, or lies in one.

    >>> [is_address(text, (1, 5)) for text in ("@Ring", "$RING", "#Ring", " Ring")]
    [True, True, False, False]
    """
    start = _place(text, span)[0]
    return text[start] in "@$" or bool(_LINK.match(text, start))


def _place(text: str, span: Span) -> tuple[int, int, str]:
    """The span that a marker replaces, and a "#" to put after it if a hashtag goes on there."""
    start, end = span
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the span {span} is not inside a text of {len(text)} characters")
    opening = start + (text[start] in "@#＃$")
    earliest = max(text.rfind(" ", 0, opening) + 1, opening - _LONGEST_WORD)
    word = _OPEN_WORD.search(text, earliest, opening)
    if word is None:
        return start, end, ""
    if word[0][0] in "#＃":
        goes_on = text[end : end + 1].isalnum()
        return (word.start() if len(word[0]) == 1 else start), end, " #" * goes_on
    # The marker takes the whole of a handle, a ticker or a link.
    rest = (_REST_OF_HANDLE if word[0][0] in "@$" else _REST_OF_LINK).match(text, end)
    return word.start(), rest.end() if rest else end, ""


def _reading(text: str, places: list[list[tuple[int, int, str]]], chosen: int) -> str:
    own = places[chosen]
    others = [
        place
        for target in places
        if target is not own
        for place in target
        if not any(place[0] < end and start < place[1] for start, end, _ in own)
    ]
    parts, at = [], 0
    for start, end, sign in sorted([*own, *others], key=lambda place: (place[0], -place[1])):
        if start >= at:
            marker = TARGET if (start, end, sign) in own else OTHER
            touches = start > 0 and (start == at or _IN_WORD.match(text, start - 1))
            parts += [text[at:start], " " if touches else "", marker, ""]
        if end > at:
            parts[-1], at = sign or (" " if _IN_WORD.match(text, end) else ""), end
    return "".join([*parts, text[at:]])
