"""Decides which language a tweet is in, from its words and its source's tag.

A list of common English words settles most tweets. The detector, which is slower, has the rest.
"""

import functools
import io
import lzma
import re
import string
import threading
import unicodedata
from importlib.resources import files

import numpy as np
import regex
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

from moodwire.model.text import straighten
from moodwire.records import Tweet
from moodwire.text.languages import ENGLISH, code_of
from moodwire.text.links import ASCII_LINK, without_links
from moodwire.text.wording import excerpt

_COMMON = frozenset(files(__package__).joinpath("english.txt").read_bytes().split())
_SIGNS = (string.punctuation.replace("'", "") + string.digits).encode()
_BLANK_FOR_SIGNS = bytes.maketrans(_SIGNS, b" " * len(_SIGNS))
# The quick test drops most of what `words_in` would: links, handles, tags, symbols and emoji.
_NOISE = re.compile(ASCII_LINK.encode() + rb"|@[\w.]*|#\w*|\$\w*|\xe2[\x80-\xaf].|\xf0\x9f..")
# Handles and tags say nothing of the language around them.
_WORD = regex.compile(r"@[\w.]*|[#$]\w*|(\p{L}[\p{L}\p{M}']*)")
# Nor do laughter, "RT", the stump of a link, and the letter that a face such as ¯\_(ツ)_/¯ borrows.
_NO_WORD = re.compile(r"rt|https?|.?(?:[hj]+[aei]+){2,}h*|[^A-ÿ]", re.IGNORECASE)
_STRETCH = re.compile(r"(.)\1{2,}")
_LAST_LATIN = "ɏ"
_MOST_WORDS = 24  # for the detector, whose time grows with them
# In log-likelihood, how far another language must lead English, and English a source's tag.
_OVER_ENGLISH, _OVER_TAG = 8, 4
# Noise tends to look like some rare language, so all but these start with a handicap.
_WIDESPREAD, _HANDICAP = "ar de en es fr hi id it ja ko nl pl pt ru th tl tr zh", 6
# These rare languages attract a neighbour's tweets. Those with three-letter codes are left out too.
_LEFT_OUT = "an eo la lb nn oc vo wa"
_LOADING = threading.Lock()


def language_of(tweet: Tweet) -> str:
    """The language's code. An untagged text is English unless another clearly fits it better.

    >>> language_of(Tweet("1", "Schon wieder kaputt")), language_of(Tweet("2", "😡"))
    ('de', 'en')
    """
    tag = code_of(tweet.lang)
    # On Bluesky the poster's app sets the tag, and many apps set English for everyone.
    if tag == ENGLISH and not tweet.id.startswith("at://"):
        return ENGLISH
    text = excerpt(tweet.text)
    if tag and tag != ENGLISH:
        words = words_in(text)
        is_english = words and _are_english(" ".join(words)) and _best_other(words)[1] < -_OVER_TAG
        return ENGLISH if is_english else tag
    if _are_english(text):  # settles most tweets without the cost of finding their words
        return ENGLISH
    words = words_in(text)
    if _are_english(" ".join(words)) or _are_english_but_for_names(words):
        return ENGLISH
    other, lead = _best_other(words)
    return other if lead > _OVER_ENGLISH else ENGLISH


def words_in(text: str) -> list[str]:
    """The words of a text that say something of its language.

    >>> words_in("RT @ann: Hahaha it’s SOOOO late #fail https://t.co/x")
    ["it's", 'SOO', 'late']
    """
    plain = text if text.isascii() else unicodedata.normalize("NFKC", straighten(text))
    words = _WORD.findall(_STRETCH.sub(r"\1\1", without_links(plain)), concurrent=False)
    return [word for word in words if word and not _NO_WORD.fullmatch(word)]


def _are_english(text: str) -> bool:
    """Whether common English words make up half of the text, in bytes, so other scripts count."""
    text = text.lower().removeprefix("rt ").replace("’", "'")
    pieces = _NOISE.sub(b" ", text.encode(errors="replace")).translate(_BLANK_FOR_SIGNS).split()
    return 2 * len(b"".join(filter(_COMMON.__contains__, pieces))) >= len(b"".join(pieces))


def _are_english_but_for_names(words: list[str]) -> bool:
    """Whether all is English but for names, as in "Deutsche Bank sucks" or "Nutella 😍"."""
    others = " ".join(word for word in words if not word.istitle() or word[0] > _LAST_LATIN)
    return len(others) > 3 and _are_english(others) if others else len(words) == 1


def _best_other(words: list[str]) -> tuple[str, float]:
    """The language that fits best apart from English, and its lead over English."""
    detector = _detector()
    # The public method, `rank`, would sort these scores and take twice as long.
    scores = detector._decide(f" {' '.join(words[:_MOST_WORDS]).lower()} ")
    at = detector.nb_classes.index(ENGLISH)
    english, scores[at] = float(scores[at]), -np.inf
    return detector.nb_classes[best := scores.argmax()], float(scores[best]) - english


def load_detector_meanwhile() -> None:
    """Load the detector in a thread. Unpacking it takes a second, and releases the GIL."""
    threading.Thread(target=_detector, name="detector", daemon=True).start()


def _detector() -> LanguageIdentifier:
    with _LOADING:
        return _loaded_detector()


@functools.cache
def _loaded_detector() -> LanguageIdentifier:
    """Unpack the detector in memory. py3langid's loader would write a 68 MB temporary file."""
    model = np.load(io.BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes())))
    codes = model["classes"]
    kept = (np.char.str_len(codes) == 2) & ~np.isin(codes, _LEFT_OUT.split())
    priors = model["pc"] - _HANDICAP * ~np.isin(codes, _WIDESPREAD.split())
    moves = model["nextmove"]
    return LanguageIdentifier(
        np.ascontiguousarray(model["ptc"][:, kept]),
        priors[kept],
        codes[kept].tolist(),
        moves.data,
        model["out_feat"].data,
        tk_row=model["nextmove_row"].data,
    )
