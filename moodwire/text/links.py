"""What a link looks like. Every pattern for links is built from the pieces here.

The pieces differ in where a link ends, and they cannot be merged: the model's text preparation
and a post's fingerprint are stored formats, which must keep giving the same results.
"""

import re

SCHEMES = ("https://", "http://")
SCHEME = "https?://"
LINK = rf"{SCHEME}\S+"  # runs to the next blank
ASCII_REST = "[!-~]*"  # stops at a character outside ASCII too, such as an emoji
ASCII_LINK = SCHEME + ASCII_REST

HOST_LABEL = r"[a-z0-9][a-z0-9-]{0,62}\."
# People forget the blank after a full stop, so only domains that are no everyday word count.
DOMAINS = (
    "com|org|net|edu|gov|info|biz|io|ai|app|dev|social|xyz|tv|fm|ly|gg|gl|co|eu|uk|de|fr|nl|ca|au"
    "|nz|jp|br|ch|cz|pl|ru|gy"
)
_DOMAINS_BEFORE_A_PATH = (
    "news|blog|blue|link|live|page|shop|site|store|tech|online|club|art|[a-z]{2}"
)
_ANY_LINK = re.compile(
    rf"{SCHEME}\S*|(?<![\w@#$.-])(?:"
    rf"www\.\w\S*|(?:{HOST_LABEL}){{1,8}}(?:{DOMAINS}|{_DOMAINS_BEFORE_A_PATH})/\S*"
    rf"|{HOST_LABEL}(?!com?\.)(?:{HOST_LABEL}){{1,7}}(?:{DOMAINS})\b(?:\?\S+)?)",
    re.IGNORECASE,
)
_SAFE_LINK = re.compile(rf"(?i:{SCHEME})\w[^\x00-\x20\x7f]{{0,2000}}")


def without_links(text: str) -> str:
    """The text with blanks in place of each link, whether or not the link has its scheme.

    A name such as Acme.com stays.

    >>> without_links("Acme.com: open.acme.com/x www.acme.de https://t.co/x").split()
    ['Acme.com:']
    """
    return _ANY_LINK.sub(lambda link: " " * len(link[0]), text)


def is_safe_link(address: str) -> bool:
    """Whether a page may link to it: it is a web address, without blanks or control characters."""
    return bool(_SAFE_LINK.fullmatch(address))
