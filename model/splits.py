"""Splits labelled tweets by their wording, so that a repost never lands on both sides."""

import re
import zlib

_NOISE = re.compile(r"https?://\S+|@\w+|\brt\b|[\W_]")


def fingerprint(text: str) -> str:
    """The text without links, handles, "RT", case and symbols; all of it, if that leaves nothing.

    >>> fingerprint("RT @acme: Late AGAIN! https://t.co/x")
    'lateagain'
    """
    return _NOISE.sub("", text.lower()) or text


def held_out(text: str, share: float) -> bool:
    """Whether `text` falls in the held-out part, which is about `share` of all texts."""
    return zlib.crc32(fingerprint(text).encode()) < share * 2**32
