"""Decides which tweets the model cannot read."""

import re
import unicodedata

import pycld2

from moodwire.records import excerpt

_ENGLISH = {"en", "eng", "english"}
# What X and ISO 639 give to a post with no language, or an unknown one.
_NO_LANGUAGE = {"", "und", "unknown", "zxx", "art", "qam", "qct", "qht", "qme", "qst"}
# Names and tags say nothing of the language around them. The detector refuses control characters.
_NOT_PROSE = re.compile(r"https?://\S+|[@#$]\w*|\d+|[^\w' @#$]+")
# Frequent in English. Another language may share one or two.
_TELLING_WORDS = (
    "about and are at be been but by can for from get got has have his how i'm if is it it's just "
    "like more my new not now of on our out please should that the their they this to up us was "
    "what when who why will with would you your"
)
_TELLING = frozenset(_TELLING_WORDS.split())
_SURE_PERCENT = 80
_SHORTEST_LATIN, _SHORTEST_OTHER = 24, 4  # characters


def foreign_language(text: str, tag: str | None) -> str | None:
    """The source's tag, or else the language that CLD2 is sure of, unless that is English."""
    code = (tag or "").replace("_", "-").partition("-")[0]
    if code not in _NO_LANGUAGE:
        return None if code in _ENGLISH else tag
    if (
        len(text.encode()) < 1.1 * len(text)
        and len(_TELLING.intersection(text.lower().split())) > 1
    ):
        return None  # most tweets, at a fifth of the detector's cost
    prose = " ".join(_NOT_PROSE.sub(" ", unicodedata.normalize("NFKC", excerpt(text))).split())
    # Another script is sign enough. In ours, a few words can look like any language.
    other_script = len(prose.encode()) > 1.5 * len(prose)
    if len(prose) < (_SHORTEST_OTHER if other_script else _SHORTEST_LATIN):
        return None
    found = pycld2.detect(prose, isPlainText=True, bestEffort=other_script)
    reliable, _, ((_, code, percent, _), *_) = found
    sure = reliable and percent >= _SURE_PERCENT
    return code if sure and code not in ("en", "sco", "un") else None
