"""Which handles are a company's own, going by their shape."""

import functools
import re

from moodwire.text.words import stem_of, words_in

_HELP = "support|cares?|helps?|helpers|helpdesk|assist|service"
_TRADE = "airlines?|airways|inc|corp"
_SERVICE = f"{_HELP}|{_TRADE}|air|services|customer|official|hq|team|tweets|status|app"
PREFIXES = ("ask", "official")
_ENDING = re.compile(f"(?<=..)(?:{_SERVICE})$")
_TRADE_ENDING = re.compile(f"(?<=....)(?:{_TRADE})$")
_HELP_DESK = re.compile(rf"..(?i:{_HELP}|airlines|airways)$|[a-z_]Air$|^[Aa]sk[A-Z_]")
_HOSTED = re.compile(r"([^.]+)\.bsky\.social|(?:.*?\.)??([^.]+)(?:\.com?|\.org)?\.[^.]+")


def label_of(handle: str) -> str:
    """The part of a handle that its holder chose. On Bluesky, a handle is a host name.

    >>> [label_of(h) for h in ("Acme_Help", "acme.bsky.social", "help.acme.co.uk")]
    ['Acme_Help', 'acme', 'acme']
    """
    found = _HOSTED.fullmatch(handle) if "." in handle else None
    return (found[1] or found[2]) if found else handle


@functools.lru_cache(20_000)
def owners_of(handle: str) -> frozenset[str]:
    """The stems of the names that could own a handle: the handle with and without service words.

    >>> sorted(owners_of("Acme_Cares")), sorted(owners_of("AcmeSucks"))
    (['acme', 'acmecares'], ['acmesucks'])
    """
    stems = [stem_of(label_of(handle)).replace("_", "").replace("-", "")]
    while len(stems) < 3 and (shorter := _ENDING.sub("", stems[-1])) != stems[-1]:
        stems.append(shorter)
    stems += [stem[len(p) :] for p in PREFIXES for stem in stems if stem.startswith(p)]
    return frozenset(stems)


def handle_stems(name: str) -> set[str]:
    """The stems that a name's own handles are made of, apart from service words.

    >>> sorted(handle_stems("Acme Airlines")), sorted(handle_stems("Q & Zed"))
    (['acme', 'acmeairlines'], ['qandzed', 'qzed'])
    """
    spellings = {name, name.replace("&", " and ")}
    stems = {"".join(stem_of(w).lstrip("@#$") for w, *_ in words_in(s)) for s in spellings}
    return stems | {_TRADE_ENDING.sub("", stem) for stem in stems}


def is_help_desk(handle: str) -> bool:
    """Whether it looks like some company's support, such as @ZenithCares or @AskZenith."""
    return bool(_HELP_DESK.search(label_of(handle)))


def is_service_word(word: str) -> bool:
    return word in PREFIXES or bool(re.fullmatch(_SERVICE, word))
