"""Writes each brand's query as a rule in X's own syntax, and keeps those rules up to date."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from moodwire.connectors.services.web import DroppedError
from moodwire.connectors.services.x.api import BadRequestError, XApi
from moodwire.errors import MoodwireError
from moodwire.text.english import plural_of
from moodwire.text.handles import handle_stems
from moodwire.text.queries import Combined, Field, Near, Phrase, Query, leaves
from moodwire.text.words import stem_of, unaccented, words_in

MAX_RULE_CHARS = 1024
_SEARCH_CHARS = 512  # the longest rule that X's search takes, which we need to fill gaps
_HANDLE = re.compile(r"[a-z0-9_]{1,15}")
_USUAL_HANDLES = ("{}support", "{}_support", "{}cares", "{}care", "{}help", "{}air", "ask{}")

_NEVER = "\0"  # stands for the rule of a query that no post on X can match
_PATH = "/stream/rules"


def rule_for(brand: str, query: Query) -> str:
    """A rule that brings what the query matches, as far as X can. We apply the query afterwards.

    X also looks for an excluded word in the post that a post quotes, and then drops the quoting
    one.
    """
    rule = _RuleWriter(brand, guesses=True).of(query)
    if len(rule) > _SEARCH_CHARS:
        rule = _RuleWriter(brand, guesses=False).of(query)
    if rule == _NEVER:
        raise MoodwireError(f"brand {brand!r} asks only for accounts of other networks")
    if not rule:
        raise MoodwireError(
            f"brand {brand!r}: X needs a word that each tweet must have, not just NOT or lang:"
        )
    if len(rule) > MAX_RULE_CHARS:
        raise MoodwireError(
            f"brand {brand!r} makes a rule of {len(rule):,} characters, and X takes "
            f"{MAX_RULE_CHARS:,}; split it into two brands"
        )
    return rule


def shortfall(brand: str, query: Query) -> str:
    """In words, what the query matches but its rule cannot bring, as X knows only whole words."""
    phrases = [leaf for leaf, wanted in leaves(query) if wanted and isinstance(leaf, Phrase)]
    missing = [f"all that {t.text}* starts" for p in phrases for t in p.terms if t.prefix]
    if wide := [phrase for phrase in phrases if _is_wide(phrase)]:
        guessed = len(_RuleWriter(brand, guesses=True).of(query)) <= _SEARCH_CHARS
        word = stem_of("".join(term.text for term in wide[0].terms))
        missing += [f"longer tags (#{word}fail)", f"model numbers ({word}6)", "other accents"]
        missing.append("unusual handles of its own" if guessed else "plurals or its own handles")
    elif any(len(phrase.terms) > 1 for phrase in phrases):
        missing.append("a phrase inside a tag")
    return ", ".join(dict.fromkeys(missing))


class _RuleWriter:
    """Writes rules. With `guesses`, it also asks for plurals and for the name's usual handles."""

    def __init__(self, brand: str, guesses: bool) -> None:
        self._stems, self._guesses = handle_stems(brand), guesses

    def of(self, query: Query, negated: bool = False) -> str:
        """The rule for a query, or an empty one if the query could match anything.

        X allows a dash only before a single term, and only beside a term that has none.
        """
        if isinstance(query, Near):
            sides = Combined("or", query.left), Combined("or", query.right)
            return "" if negated else self.of(Combined("and", sides))
        if not isinstance(query, Combined):
            return "" if negated else self._leaf(query)
        if query.operator == "not":
            return self.of(query.parts[0], not negated)
        rules = [self.of(part, negated) for part in query.parts]
        if (query.operator == "or") != negated:
            possible = [rule for rule in rules if rule != _NEVER] or [_NEVER]
            return _either(possible) if all(possible) else ""
        if _NEVER in rules:
            return _NEVER
        if not any(rules):
            return ""
        barred = [] if negated else [leaf for part in query.parts for leaf in _barred(part)]
        return f"({' '.join([*filter(None, rules), *(f'-{leaf}' for leaf in barred)])})"

    def _leaf(self, leaf: Phrase | Field) -> str:
        if isinstance(leaf, Field):
            return _author(leaf)
        words = _words(leaf)
        forms = [_written(words)]
        if not leaf.terms[0].exact:
            forms.append(_written([unaccented(word) for word in words]))
        if not leaf.terms[0].sign and (len(words) == 1 or _is_wide(leaf)):
            joined = "".join(words).replace("'", "")
            for word in (joined,) if leaf.terms[0].exact else (joined, unaccented(joined)):
                forms += [_written([word]), *[f"@{word}"] * bool(_HANDLE.fullmatch(word))]
                forms += [f"#{word}"] * word.isidentifier()
        if self._guesses and _is_wide(leaf):
            plural = plural_of(unaccented(words[-1]), leaf.terms[-1].is_name)
            forms += [_written([*words[:-1], plural])] if plural else []
            for stem in sorted(self._stems & handle_stems(leaf.written)):
                handles = (form.format(stem) for form in ("{}", *_USUAL_HANDLES))
                forms += [f"@{handle}" for handle in handles if _HANDLE.fullmatch(handle)]
        return _either(list(dict.fromkeys(forms)))


def _is_wide(phrase: Phrase) -> bool:
    return not any(term.exact or term.sign for term in phrase.terms)


def _either(rules: list[str]) -> str:
    return rules[0] if len(rules) == 1 else f"({' OR '.join(rules)})"


def _barred(query: Query) -> list[str]:
    """The terms that X may exclude, since the query excludes them too."""
    if not isinstance(query, Combined) or query.operator != "not":
        return []
    (inner,) = query.parts
    either = inner.parts if isinstance(inner, Combined) and inner.operator == "or" else [inner]
    barred = [_author(part) for part in either if isinstance(part, Field)]
    phrases = [part for part in either if isinstance(part, Phrase)]
    barred += [
        _written(_words(p)) for p in phrases if not any(t.cased or t.between for t in p.terms)
    ]
    return [rule for rule in barred if rule not in ("", _NEVER)]


def _author(field: Field) -> str:
    """The rule for `from:`. X takes its own handles and ids, and refuses any other name."""
    if field.name != "from":
        return ""
    is_ours = _HANDLE.fullmatch(field.value) or re.fullmatch("[0-9]{1,19}", field.value)
    return f"from:{field.value}" if is_ours else _NEVER


def _words(phrase: Phrase) -> list[str]:
    """A phrase's words in lower case. Folding would make "ss" of "ß", and X tells them apart."""
    return [word.lower() for word, _, _ in words_in(phrase.written)]


def _written(words: list[str]) -> str:
    is_plain = len(words) == 1 and words[0] not in ("and", "or") and not re.search("['.]", words[0])
    return words[0] if is_plain else f'"{" ".join(words)}"'


class Rule(msgspec.Struct):
    id: str | int
    value: str = ""
    tag: str | None = None


async def set_rules(
    api: XApi, wanted: Mapping[str, str], tag: str, refused: Callable[[str], None]
) -> dict[str, str]:
    """Give X each wanted rule, tagged with its brand. Only rules under `tag` are changed.

    Returns, by id, the rules whose posts we want: with none wanted, all of the user's.
    Each brand whose rule X does not take is named to `refused`.
    """

    async def change(body: object) -> list[Rule]:
        answer = await api.call("POST", _PATH, json=body)
        if answer.get("errors"):
            raise BadRequestError(f"X refused a rule: {str(answer['errors'][0])[:300]}")
        return _rules_in(answer)

    async def present() -> list[Rule]:
        return [rule async for page in api.pages(_PATH, {}) for rule in _rules_in(page)]

    async def add_singly() -> list[Rule]:
        """Add the rules one by one, since X may refuse a whole request for one bad rule."""
        ours = [rule for rule in await present() if rule.value in wanted]
        for value in sorted(wanted.keys() - {rule.value for rule in ours}):
            try:
                ours += await change({"add": [{"value": value, "tag": tag + wanted[value]}]})
            except BadRequestError as error:
                refused(f"brand {wanted[value]!r}: {error}")
        if not ours:
            raise MoodwireError("X refused the rule of every brand")
        return ours

    rules = await present()
    if wanted:
        stale = [r for r in rules if (r.tag or "").startswith(tag) and r.value not in wanted]
        if stale:
            await change({"delete": {"ids": [str(rule.id) for rule in stale]}})
        # X refuses a duplicate, so if the user already has the same rule, we use that one.
        rules = [rule for rule in rules if rule.value in wanted]
        kept = {rule.value for rule in rules}
        if new := [{"value": v, "tag": tag + name} for v, name in wanted.items() if v not in kept]:
            try:
                rules += await change({"add": new})
            except BadRequestError:
                rules = await add_singly()
    if not rules:
        raise MoodwireError("X has no rules for this app; give at least one --brand")
    return {str(rule.id): rule.value for rule in rules}


def _rules_in(answer: dict[str, Any]) -> list[Rule]:
    try:
        return msgspec.convert(answer.get("data", []), list[Rule])
    except msgspec.ValidationError:
        raise DroppedError("sent rules that cannot be read", 200) from None
