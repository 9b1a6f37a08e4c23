"""Brand queries as rules for X's filtered stream."""

import re
from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec

from moodwire.connectors.live.connection import DroppedError
from moodwire.connectors.live.x_api import Api
from moodwire.errors import MoodwireError
from moodwire.queries import Combined, Phrase, Query

MAX_RULE_CHARS = 1024
_PATH = "/stream/rules"


class Rule(msgspec.Struct):
    id: str | int
    value: str = ""
    tag: str | None = None


async def set_rules(
    api: Api, session: aiohttp.ClientSession, wanted: Mapping[str, str], tag: str
) -> dict[str, str]:
    """Give X each wanted rule, tagged with its brand. Only rules under `tag` are changed.

    Returns, by id, the rules whose posts we want: with none wanted, all of the user's.
    """

    async def change(body: object) -> list[Rule]:
        answer = await api.call(session, "POST", _PATH, json=body)
        if answer.get("errors"):
            raise MoodwireError(f"X refused a rule: {str(answer['errors'][0])[:300]}")
        return _rules_in(answer)

    rules = [rule async for page in api.pages(session, _PATH, {}) for rule in _rules_in(page)]
    if wanted:
        stale = [r for r in rules if (r.tag or "").startswith(tag) and r.value not in wanted]
        if stale:
            await change({"delete": {"ids": [str(rule.id) for rule in stale]}})
        # X refuses a rule that it has under another tag, so the user's own then serves us too.
        rules = [rule for rule in rules if rule.value in wanted]
        kept = {rule.value for rule in rules}
        if new := [{"value": v, "tag": tag + name} for v, name in wanted.items() if v not in kept]:
            rules += await change({"add": new})
    if not rules:
        raise MoodwireError("X has no rules for this app; give at least one --brand")
    return {str(rule.id): rule.value for rule in rules}


def _rules_in(answer: dict[str, Any]) -> list[Rule]:
    try:
        return msgspec.convert(answer.get("data", []), list[Rule])
    except msgspec.ValidationError:
        raise DroppedError("sent rules that cannot be read", 200) from None


def rule_for(brand: str, query: Query, written: str = "") -> str:
    """A rule that lets through what the query matches, and more. We apply the query itself later.

    X also looks for a barred word in the post that a post quotes, and then drops the quoting one.
    """
    # Our terms are case-folded, which makes "ss" of "ß". X would take that for another word.
    spellings = {word.casefold(): word.lower() for word in re.findall(r"\w+", written or brand)}
    rule = _rule(_respelt(query, spellings), negated=False)
    if not rule:
        raise MoodwireError(
            f"brand {brand!r}: X needs a word that each tweet must have, not just NOT"
        )
    if len(rule) > MAX_RULE_CHARS:
        raise MoodwireError(
            f"brand {brand!r} makes a rule of {len(rule):,} characters, and X takes "
            f"{MAX_RULE_CHARS:,}; split it into two brands"
        )
    return rule


def _respelt(query: Query, spellings: Mapping[str, str]) -> Query:
    if isinstance(query, Phrase):
        return Phrase(
            tuple(re.sub(r"\w+", lambda w: spellings.get(w[0], w[0]), term) for term in query.terms)
        )
    return Combined(query.operator, tuple(_respelt(part, spellings) for part in query.parts))


def _rule(query: Query, negated: bool) -> str:
    """Empty if it could match anything. X takes a dash only on one term, beside one without."""
    if isinstance(query, Phrase):
        if negated:
            return ""
        word = _written(query)
        return f"({word} OR @{word} OR #{word})" if word.isidentifier() and word.isascii() else word
    if query.operator == "not":
        return _rule(query.parts[0], not negated)
    rules = [_rule(part, negated) for part in query.parts]
    if (query.operator == "or") != negated:
        return f"({' OR '.join(rules)})" if all(rules) else ""
    if not any(rules):
        return ""
    barred = [] if negated else [phrase for part in query.parts for phrase in _barred(part)]
    return f"({' '.join([*filter(None, rules), *(f'-{_written(p)}' for p in barred)])})"


def _barred(query: Query) -> list[Phrase]:
    if isinstance(query, Phrase) or query.operator != "not":
        return []
    (inner,) = query.parts
    either = inner.parts if not isinstance(inner, Phrase) and inner.operator == "or" else [inner]
    return [part for part in either if isinstance(part, Phrase)]


def _written(phrase: Phrase) -> str:
    quoted = len(phrase.terms) > 1 or phrase.terms[0] in ("and", "or")
    return f'"{" ".join(phrase.terms)}"' if quoted else phrase.terms[0]
