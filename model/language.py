"""Decides which tweets the model cannot read."""

import re

import pycld2

from moodwire.records import excerpt

_ENGLISH = {"en", "eng", "english"}
# What X and ISO 639 give to a post with no language, or an unknown one.
_NO_LANGUAGE = {"", "und", "unknown", "zxx", "art", "qam", "qct", "qht", "qme", "qst"}
# Names and tags say nothing of the language around them. The detector refuses control characters.
_NOT_PROSE = re.compile(r"https?://\S+|[@#$]\w+|[^\w']+")
_SURE_PERCENT = 80


def foreign_language(text: str, tag: str | None) -> str | None:
    """The source's tag, or else the language that CLD2 is sure of, unless that is English."""
    code = (tag or "").replace("_", "-").partition("-")[0]
    if code not in _NO_LANGUAGE:
        return None if code in _ENGLISH else tag
    prose = _NOT_PROSE.sub(" ", excerpt(text))
    reliable, _, ((_, code, percent, _), *_) = pycld2.detect(prose, isPlainText=True)
    return code if reliable and percent >= _SURE_PERCENT and code not in ("en", "un") else None
