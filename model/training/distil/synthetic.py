"""Expands the three files of templates into synthetic examples, which are labelled tweets."""

import random
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files

from moodwire.model.text import MARKER
from moodwire.model.training.distil.corpus import Passage
from moodwire.ports import Span
from moodwire.records import LABELS, Label


def _read(name: str) -> dict[str, list[str]]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


_GRAMMAR = _read("templates")
_TARGET_GRAMMAR = _GRAMMAR | _read("target_templates") | _read("written_templates")
_KINDS = {name.lower(): kind for kind in _GRAMMAR["swappable"] for name in _GRAMMAR[kind]}
_NAME = re.compile(rf"(?<![\w@#])({'|'.join(map(re.escape, _KINDS))})\b", re.IGNORECASE | re.ASCII)
_SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\[([^][]*\|[^][]*)\]")
# Complaints take the most forms, and the public sets have the fewest of them.
_LABEL_WEIGHTS = (4, 3, 3)
_TARGET_WEIGHTS = (10, 3, 6, 7)  # the last is for tweets whose brands are opposed
_BRAND = re.compile(r"<([-0+=]2?)>")
_SIGNS: dict[str, Label] = dict(zip("-0+", LABELS, strict=True))


def plain_examples(count: int, neutral_tweets: Sequence[str], seed: int) -> dict[str, Label]:
    """Up to `count` different texts with their labels."""
    rng = random.Random(seed)
    brands = _GRAMMAR["brand"] + ["{invented_brand}"] * len(_GRAMMAR["brand"])
    grammar = _GRAMMAR | {"brand": brands, "real": _literal(neutral_tweets)}
    labels = rng.choices(LABELS, _LABEL_WEIGHTS, k=count)
    return {_draw(grammar, label, rng): label for label in labels}


def target_examples(
    count: int, neutral_tweets: Sequence[str], complaints: Sequence[str], seed: int
) -> list[Passage]:
    """Up to `count` different texts, with a label for each brand in them."""
    rng, drawn = random.Random(seed), []
    real = {"real": _literal(neutral_tweets), "complaint": _literal(complaints)}
    grammar = _TARGET_GRAMMAR | real
    for label in rng.choices([*LABELS, None], _TARGET_WEIGHTS, k=count):
        written = _draw(grammar, f"tweet_{label or 'mixed'}", rng)
        spans: dict[str, list[Span]] = {}
        for brand in _BRAND.finditer(written):
            spans.setdefault(brand[1], []).append(brand.span())
        if spans:
            verdicts = [_SIGNS.get(sign[0], label) for sign in spans]
            drawn.append(Passage.of(written, list(spans.values()), label, verdicts))
    return list(dict.fromkeys(drawn))


def _literal(texts: Sequence[str]) -> list[str]:
    """The texts that can fill a slot, which are those with no slot or brand of their own."""
    return [text for text in texts if not (_SLOT.search(text) or _BRAND.search(text))] or [""]


def _draw(grammar: Mapping[str, list[str]], name: str, rng: random.Random) -> str:
    def expand(name: str) -> str:
        form = _CHOICE.sub(lambda some: rng.choice(some[1].split("|")), rng.choice(grammar[name]))
        return _SLOT.sub(lambda slot: expand(slot[1]), form)

    text = " ".join(expand(name).split())
    return text[:1].upper() + text[1:] if rng.random() < 0.5 else text


def echoes() -> list[str]:
    """Replies such as "same here", which mean whatever their parent means."""
    forms = ("{}", "{}.", "{}!", "@user {}", "@user {}!", "@user @user {}")
    return [form.format(echo) for echo in _GRAMMAR["echo"] for form in forms]


def fill_markers(text: str, rng: random.Random, markers: re.Pattern[str] = MARKER) -> str:
    """The text with a random handle, or a person's or a brand's name, for each marker."""
    kinds = "person", "brand", "invented_brand", "handle"
    return markers.sub(lambda _: _draw(_GRAMMAR, rng.choice(kinds), rng), text)


def swap_names(text: str, rng: random.Random) -> str:
    """The text with each brand, person and group that we list replaced by one of its peers."""
    return _NAME.sub(lambda name: _draw(_GRAMMAR, _KINDS[name[0].lower()], rng), text)
