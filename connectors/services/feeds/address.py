"""What may be shown or stored of a feed's address, any part of which may be a secret."""

import hashlib
import re
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from moodwire.text.links import is_safe_link

_GIVEN_NAME = re.compile(r"\w[\w .-]{0,39}")
_SECRET_NAME = re.compile(r"(?:token|secret|key|auth|pass(?:word)?|sig(?:nature)?)$", re.IGNORECASE)
# No word or slug goes back and forth between letters and digits, or is a long run of mixed case.
_RANDOM = re.compile(r"(?:[A-Za-z]\d.*){2}|(?:[a-z][A-Z].*){3}|[A-Za-z0-9]{24}|\d{12}|[A-Z]{8}.*\d")
_SHORTEST_SECRET = 8


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(errors="replace"), digest_size=12).hexdigest()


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


class Secrets:
    """Keeps the secret parts of an address out of the feed's items, which often repeat them.

    The address does not say which parts those are. We take its password, the values of parameters
    such as `token`, and whatever looks random. A search feed's own words are none of these.
    """

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self._query = set(filter(None, parts.query.split("&")))
        pairs = [pair.partition("=") for pair in self._query]
        named = [value for key, _, value in pairs if _SECRET_NAME.search(key)]
        others = [*re.split("[/.]", parts.path), *(value or key for key, _, value in pairs)]
        found = {parts.password or parts.username or "", *named}
        found |= {part for part in others if _is_token(unquote(part))}
        spelt = {s for part in found for s in (part, unquote(part), quote(unquote(part), safe=""))}
        longest_first = sorted((s for s in spelt if len(s) >= _SHORTEST_SECRET), key=len)[::-1]
        whole = re.escape(address.partition("#")[0]) + r"(?![\w/])"
        hidden = [whole] * bool(self._query or "@" in parts.netloc)
        self._secret = re.compile("|".join([*hidden, *map(re.escape, longest_first)]) or "(?!)")

    def out_of_text(self, text: str) -> str:
        return self._secret.sub("…", text)

    def out_of_link(self, link: str) -> str | None:
        """The link without a login or the feed's own parameters; or None if it still has a secret.

        >>> Secrets("https://a.org/rss?u=ann").out_of_link("https://ann:pw@a.org/7?u=ann&page=2")
        'https://a.org/7?page=2'
        """
        if not (is_safe_link(link) and host_of(link)):
            return None
        parts = urlsplit(link)
        pairs = (pair for pair in parts.query.split("&") if pair not in self._query)
        query = "&".join(pair for pair in pairs if not self._secret.search(pair))
        link = urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query))
        return None if self._secret.search(link) else link
