"""What may be shown or stored of a feed's address, any part of which may be a secret."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from moodwire.text.links import is_safe_link

_GIVEN_NAME = re.compile(r"\w[\w .-]{0,39}")
_SECRET_NAME = re.compile(r"(?:token|secret|key|auth|pass(?:word)?|sig(?:nature)?)$", re.IGNORECASE)
# No word or slug goes back and forth between letters and digits, or is a long run of mixed case.
_RANDOM = re.compile(r"(?:[A-Za-z]\d.*){2}|(?:[a-z][A-Z].*){3}|[A-Za-z0-9]{24}|\d{12}|[A-Z]{8}.*\d")
_SHORTEST_SECRET = 8


def host_of(address: str) -> str:
    """The host without "www", or any label that looks like a token. A bad address has none."""
    try:
        parts = urlsplit(address)
        _ = parts.port  # This raises if a password has a / or a #, and so passes for a port.
    except ValueError:
        return ""
    labels = (parts.hostname or "").removeprefix("www.").split(".")
    return ".".join([*(label for label in labels[:-2] if not _is_token(label)), *labels[-2:]])


def name_of(address: str) -> str:
    """The name that the user has put after a #, or else the host.

    >>> name_of("https://ann:pw@www.example.org/s3cr3t/rss?key=1"), name_of("https://a.org/#Press")
    ('example.org', 'Press')
    """
    host, given = host_of(address), _GIVEN_NAME.fullmatch(unquote(address.partition("#")[2]))
    return given[0].strip() if host and given else host or "feed"


def _is_token(part: str) -> bool:
    return len(part) >= _SHORTEST_SECRET and " " not in part and bool(_RANDOM.search(part[:200]))


def _spellings(secrets: Iterable[str]) -> list[str]:
    """Patterns for the secrets with and without escapes, the longest first."""
    spelt = {s for one in secrets for s in (one, unquote(one), quote(unquote(one), safe=""))}
    return [re.escape(s) for s in sorted(spelt, key=len)[::-1] if len(s) >= _SHORTEST_SECRET]


class Secrets:
    """Keeps the secret parts of an address out of the feed's items, which often repeat them.

    The address does not say which parts those are. We take its password, the values of parameters
    such as `token`, and whatever looks random. A search feed's own words are none of these.
    """

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        pairs = [pair.partition("=") for pair in parts.query.split("&")]
        named = {value for key, _, value in pairs if _SECRET_NAME.search(key)}
        self._pairs = {"".join(p) for p in pairs if p[2] in named or len(p[2]) >= _SHORTEST_SECRET}
        others = [*re.split("[/.]", parts.path), *(value or key for key, _, value in pairs)]
        guessed = {part for part in others if _is_token(unquote(part))}
        sure = {parts.password or parts.username or "", *named}
        sure |= {part for part in guessed if len(part) >= 2 * _SHORTEST_SECRET}
        # A short one may be a product's name, such as WH1000XM5, so it counts only within a link.
        patterns = [*_spellings(sure), *(f"(?<=[/=]){s}" for s in _spellings(guessed - sure))]
        whole = [re.escape(address) + r"(?![\w/])"] if parts.query or parts.username else []
        self._secret = re.compile("|".join(whole + patterns) or "(?!)")

    def out_of_text(self, text: str) -> str:
        return self._secret.sub("…", text)

    def out_of_link(self, link: str) -> str | None:
        """The link without a login or the feed's own parameters; or None if it still has a secret.

        >>> Secrets("https://a.org/rss?key=k1").out_of_link("https://ann:pw@a.org/7?key=k1&page=2")
        'https://a.org/7?page=2'
        """
        if not (is_safe_link(link) and host_of(link)):
            return None
        parts = urlsplit(link)
        pairs = (pair for pair in parts.query.split("&") if pair not in self._pairs)
        query = "&".join(pair for pair in pairs if not self._secret.search(pair))
        link = urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query))
        return None if self._secret.search(link) else link
