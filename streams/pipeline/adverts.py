"""Tells lists of tickers and repeated advertisements from what people say of a brand.

An advertisement is recognised by its copies, which the windows hold. So the outcome does not depend
on how tweets are batched, or on which worker has them.
"""

import functools
import hashlib
import re

from moodwire.records import InContext, Tweet
from moodwire.text.links import without_links
from moodwire.text.wording import excerpt

_FEWEST_TICKERS = 4
_FREE_COPIES = 2  # any copy after these is a repeat
_FEWEST_WORDS, _CHARS_READ = 4, 1000
_TICKER = re.compile(r"(?<![\w$])\$[A-Za-z][A-Za-z0-9]{0,5}\b")
# This table lowers the case, blanks punctuation, and makes a letter of each byte beyond ASCII. It
# keeps the signs of links, handles, tags and numbers, so that those words, which vary between
# copies, can be told and left out.
_LETTERS = re.sub(rb"[^a-z0-9@#$/%]", b" ", bytes(range(128)).lower())
_LETTERS += bytes(ord("a") + n % 26 for n in range(128))
_OFFER = re.compile(
    rb"\b(?:giveaway|sweepstakes|(?:chance|enter|rt|retweet|repost|follow|like) to (?:win|enter)"
    rb"|(?:promo|discount|coupon|referral|use|using|with)(?: my| our)? code|\d+%? off"
    rb"|(?:buy|shop|order|book|apply|download|join|subscribe|register) (?:now|today|here|yours)"
    rb"|click (?:here|the link)|free (?:shipping|delivery|trial|gift)|(?:get|win) (?:a |your )?free"
    rb"|get yours|limited time|link in (?:my )?bio"
    rb"|gewinnspiel|verlosung|verlosen|(?:rabatt|gutschein)code|sortei?o|sorteamos|jeu concours"
    rb"|tente[rz] de gagner|code promo|(?:\d+%|cupom) (?:rabatt|de descuento|de desconto))\b"
)
# Every match of `_OFFER` has one of these words, which are quicker to look for.
_OFFER_WORDS = frozenset(
    b"""giveaway sweepstakes win enter code off buy shop order book apply download join subscribe
    register click free yours limited bio gewinnspiel verlosung verlosen rabattcode gutscheincode
    rabatt sorteo sorteio sorteamos descuento desconto concours gagner""".split()
)
_CALLS_TO_ACTION = frozenset(
    b"""buy check claim discover download earn enter follow grab join order save shop sign
    subscribe try visit win""".split()
)
_SALES_WORDS = frozenset(
    b"""bargain cheap coupon coupons deal deals discount discounts free promo sale voucher
    win""".split()
)
_PITCH_WORDS = frozenset(b"best get now our today you your".split())
_SIGNS = _OFFER_WORDS | _CALLS_TO_ACTION | _SALES_WORDS


def is_ticker_list(text: str) -> bool:
    """Whether the text has at least four different stock tickers.

    >>> is_ticker_list("Movers: $AAPL $F $T $ko"), is_ticker_list("$AAPL: $1, $2, $3, $AAPL")
    (True, False)
    """
    if text.count("$") < _FEWEST_TICKERS:
        return False
    return len({ticker.upper() for ticker in _TICKER.findall(text)}) >= _FEWEST_TICKERS


def offer_in(tweet: Tweet) -> str | None:
    """A key for a tweet's wording if it sells something. A much-shared headline has none."""
    words = _words(tweet.text)
    if not (signs := _SIGNS.intersection(words)):
        return None
    selling = len(signs & _SALES_WORDS)
    pitches = selling > 1 or (selling and not _PITCH_WORDS.isdisjoint(words))
    opening = next((word for word in words if word.isalpha() and word != b"rt"), b"")
    sells = (pitches or opening in _CALLS_TO_ACTION) and _has_link(tweet.text)
    if not (sells or (signs & _OFFER_WORDS and _OFFER.search(b" ".join(words)))):
        return None
    wording = _wording(tweet.text).removeprefix(b"rt ")
    return hashlib.blake2b(wording, digest_size=8).hexdigest() if wording else None


def is_promotional(item: InContext) -> bool:
    """Whether a tweet repeats an advertisement.

    It does if it is an offer that anyone has posted twice before, or a text with a link that its
    own author has posted twice before.
    """
    if item.copies >= _FREE_COPIES:
        return True
    if len(item.author) < _FREE_COPIES or not _has_link(item.tweet.text):
        return False
    # Copies share every word, and looking for one word is far quicker than comparing wordings.
    text = excerpt(item.tweet.text)
    word = max(filter(str.isalpha, text[:_CHARS_READ].split()), key=len, default="")
    alike = [entry.text for entry in item.author if word in entry.text]
    if len(alike) < _FREE_COPIES or not (wording := _wording(text)):
        return False
    return list(map(_wording, alike)).count(wording) >= _FREE_COPIES


def _has_link(text: str) -> bool:
    return "://" in text or ("/" in text and without_links(text) != text)


def _words(text: str) -> list[bytes]:
    return text[:_CHARS_READ].encode().translate(_LETTERS).split()


@functools.lru_cache(20_000)
def _wording(text: str) -> bytes:
    pieces = text[:_CHARS_READ].encode().split()
    prose = b" ".join([piece for piece in pieces if b"/" not in piece])
    words = list(filter(bytes.isalpha, prose.translate(_LETTERS).split()))
    return b" ".join(words) if len(words) >= _FEWEST_WORDS else b""
