"""Brand queries as rules for X's filtered stream."""

from moodwire.errors import MoodwireError
from moodwire.queries import Phrase, Query

MAX_RULE_CHARS = 1024


def rule_for(brand: str, query: Query) -> str:
    """A rule that lets through at least what the query matches. We apply the query itself later."""
    rule = _rule(query, negated=False)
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
