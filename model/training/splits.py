"""Splits labelled tweets by their wording, so that a repost never lands on both sides."""

import zlib

from moodwire.text.wording import fingerprint


def held_out(text: str, share: float) -> bool:
    """Whether `text` falls in the held-out part, which is about `share` of all texts."""
    return zlib.crc32(fingerprint(text).encode()) < share * 2**32
