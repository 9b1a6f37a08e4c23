"""The one query language, for brands, topics, watch rules and the page's search.

docs/brands.md describes it, and streams/brands/matcher.py applies it.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn

from moodwire.errors import MoodwireError
from moodwire.text.languages import code_of
from moodwire.text.links import without_links
from moodwire.text.words import stem_of, visible, words_in

MAX_CHARS, _MAX_DEPTH, _MAX_GAP = 10_000, 20, 100
_QUOTES = '"“”'
_SYNTAX = _QUOTES + "()-@#$*, "
FACE = re.compile(r"[:;=]['’]?-?[()]+")
_PIECE = re.compile(
    rf'(?<![^\s(-]){FACE.pattern}|(?i:case:|word:|source:)?["“”][^"“”]*["“”]?'
    r'|[()]|-(?=[^\s)])|[^\s()"“”]+'
)
# The signs that make another thing of a word, as in :D, <3, £50, 50% and C++.
_SIGNS_BEFORE = re.compile(r"(?<!\S)(?:[:;=]['’]?-?(?=\w\b)|(?:</?|[>£€¥₹])(?=\d))")
_SIGNS_AFTER = re.compile(r"(?:[%°£€¥₹$#]|\++)(?!\w)")
_LOGIC = ("AND", "OR", "NOT")
_NEAR = re.compile(r"NEAR/([0-9]{1,9})")
# These ask about a labelled tweet, so brands and topics cannot have them.
RESULT_FIELDS = ("label", "intent", "followers", "source")
_OPERATORS = ("from", "lang", "case", "word", *RESULT_FIELDS)
_FIELD = re.compile(rf"([a-z_]+):(.+)|({'|'.join(_OPERATORS)}):", re.IGNORECASE)
_UNFINISHED = re.compile(rf"[(-]|AND|OR|NOT|NEAR(/\d*)?|({'|'.join(_OPERATORS)}):[<>=]*")
_VALUES = {
    "from": (r"[\w.:@-]+", "from: needs a handle or an account's id, as in from:acme"),
    "lang": (r"[a-z]{2,3}", "lang: needs a language's code, as in lang:en"),
    "label": (r"[a-z]+", "label: needs a label, as in label:negative"),
    "intent": (r"[a-z]+", "intent: needs an intent, as in intent:harm"),
    "followers": (
        r"([<>])(=?)([0-9]{1,12}|[0-9]{1,3}(?:,[0-9]{3}){1,3})([km]?)",
        "followers: needs > or < and a whole number, as in followers:>50000",
    ),
    "source": (r'([^"“”]+)|["“”](.+)["“”]', "source: needs a source's name, as in source:bluesky"),
}
# The syntax of other query languages is refused. Read as words, it would silently change meaning.
_UNKNOWN = [
    (re.compile(pattern), cause)
    for pattern, cause in {
        r"~": "~ means nothing; for words close together, write a NEAR/3 b",
        r"^(?:O?NEAR|ADJ|PRE|AROUND|WITHIN|XOR)\d*f?$|^(?i:o?near|adj|pre|w|n)/\d|^(?i:near)/": (
            "there is no such operator; write a NEAR/3 b, or put the word in quotation marks"
        ),
        r"\||&&": "bars and && mean nothing; write OR or AND",
        r"^[+!=<>]\D|[\^\[\]{}]|\w[=<>]+\w": "this sign means nothing; write AND, OR or NOT",
        r"(?<!\w)\*|\*.|\w\?+\w": "the only wildcard is a * at the end of a word",
    }.items()
]


@dataclass(frozen=True)
class Term:
    """A word, @handle, #tag, $ticker or emoji."""

    text: str  # case-folded, unless `cased`
    exact: bool = False  # it was in quotation marks, so its other forms do not match
    cased: bool = False
    prefix: bool = False
    is_name: bool = False  # it is the name of the brand whose query this is
    bare: bool = False  # it was given with `word:`, so not even a handle or a tag matches
    between: tuple[str, str] | None = None  # the signs that must stand before it and after it

    @property
    def sign(self) -> str:
        return self.text[0] if self.text[0] in "@#$" else ""

    @property
    def spelt(self) -> str:
        return self.text.join(self.between) if self.between else self.text


@dataclass(frozen=True)
class Phrase:
    """Terms in a row."""

    terms: tuple[Term, ...]
    written: str = field(default="", compare=False)


@dataclass(frozen=True)
class Near:
    """One phrase of each side, in either order, with at most `gap` words between."""

    left: tuple[Phrase, ...]
    right: tuple[Phrase, ...]
    gap: int


@dataclass(frozen=True)
class Field:
    """An operator with its value. A search also has the fields "conversation" and "signs"."""

    name: str
    value: str  # for `followers`, > or < and a number


@dataclass(frozen=True)
class Combined:
    operator: Literal["and", "or", "not"]
    parts: tuple["Query", ...]


Query = Phrase | Near | Field | Combined


def parse(query: str, subject: str = "the query") -> Query:
    """Parse a query. Any error's message opens with `subject`, as in "topic 'Delays'"."""
    return _Parser(subject, query).query()


def parse_rule(query: str, subject: str) -> Query:
    """Parse a watch rule, which has all the operators of a search."""
    return _RuleParser(subject, query).query()


def parse_brand(name: str, query: str, former: Collection[str] = ()) -> Query:
    """Parse a brand's query. An empty one stands for its name, and for any `former` names."""
    names = (name, *former)
    if query.strip():
        return _Parser(f"brand {name!r}", query, names).query()
    phrases = [phrase_of(each.replace("*", " "), names=names) for each in names]
    if not phrases[0].terms:
        raise MoodwireError(f"brand {name!r} has no word in its name; give it one, or a query")
    return _joined("or", [phrase for phrase in dict.fromkeys(phrases) if phrase.terms])


def written_out(name: str, query: str, former: Collection[str] = ()) -> str:
    """A saved query as text that can be added to, and that means the same in a search.

    A name's words are joined by hyphens, because in quotation marks it would not match its handles.

    >>> written_out("Ben & Jo's Ices+", ""), written_out("Acme", 'acme and not "pie or tart"')
    ("Ben&Jo's-Ices+", 'acme AND NOT "pie or tart"')
    """
    if query.strip():
        return _PIECE.sub(
            lambda piece: piece[0].upper() if piece[0].upper() in _LOGIC else piece[0], query
        ).strip()
    return " OR ".join(dict.fromkeys(map(_hyphenated, (name, *former))))


def _hyphenated(name: str) -> str:
    parts = (phrase_of(part, cased=True).terms for part in name.split("&"))
    return "&".join("-".join(term.spelt for term in terms) for terms in parts if terms)


def upgraded_query(query: str) -> str:
    """A query that an earlier release stored. Those took `not` in any case for the operator."""
    has_not = any(piece != "NOT" == piece.upper() for piece in _PIECE.findall(query))
    return written_out("", query) if has_not else query


def has_operators(text: str) -> bool:
    """Whether a text is plainly a query, and no name.

    >>> [has_operators(t) for t in ("late OR lost", "acme -pie", "Lost and found (UK)", "E*Trade")]
    [True, True, False, False]
    """
    signs = rf"(?<![^\s(])(?:-\w|NEAR/\d|\w+\*(?!\w)|(?i:{'|'.join(_OPERATORS)}):\S)"
    has_logic = not text.isupper() and any(piece in _LOGIC for piece in text.split()[:-1])
    return has_logic or " OR " in text or bool(re.search(signs, text))


def parse_search(typed: str) -> Query | None:
    """Parse a search that may still be being typed. Returns None while it has no word."""
    return _SearchParser("the search", typed).search()


def phrase_of(
    written: str, exact: bool = False, cased: bool = False, names: Collection[str] = ()
) -> Phrase:
    """The phrase of a text's words. `names` are the brand's, if this is part of its query."""
    written = visible(written)
    terms, signs = [], {found.end(): found[0] for found in _SIGNS_BEFORE.finditer(written)}
    for word, start, end in words_in(written):
        after = _SIGNS_AFTER.match(written, end)
        between = signs.get(start, ""), after[0] if after else ""
        term = Term(word if cased else word.casefold(), exact, cased, _has_star(written, end))
        terms.append(replace(term, between=between) if any(between) else term)
    if len(terms) == 1 and not exact and stem_of(terms[0].text) in map(stem_of, names):
        terms = [replace(terms[0], is_name=True)]
    return Phrase(tuple(terms), written)


def leaves(query: Query, wanted: bool = True) -> Iterator[tuple[Phrase | Field, bool]]:
    """Each phrase and field, and whether it is wanted or under a NOT."""
    if isinstance(query, Combined):
        for part in query.parts:
            yield from leaves(part, wanted != (query.operator == "not"))
    elif isinstance(query, Near):
        yield from ((phrase, wanted) for phrase in (*query.left, *query.right))
    else:
        yield query, wanted


def limits_of(query: Query) -> Query | None:
    """The NOT, from: and lang: parts of a query, without the words that it looks for."""
    if not any(wanted and isinstance(leaf, Phrase) for leaf, wanted in leaves(query)):
        return query
    if not isinstance(query, Combined) or query.operator == "not":
        return None
    limits = [limits_of(part) for part in query.parts]
    if not (all if query.operator == "or" else any)(limits):
        return None
    return _joined(query.operator, list(filter(None, limits)))


def narrows(new: Query, old: Query) -> bool:
    """Whether `new` can match only what `old` matches, as far as their structure shows.

    >>> [narrows(parse(new), parse("a OR b")) for new in ("a", "(b OR a) -c", "a OR b OR c")]
    [True, True, False]
    """
    choices = [_parts(part, "or") for part in _parts(new, "and")]
    return all(any(map(_parts(part, "or").issuperset, choices)) for part in _parts(old, "and"))


def _parts(query: Query, operator: str) -> set[Query]:
    if isinstance(query, Combined) and query.operator == operator:
        return {inner for part in query.parts for inner in _parts(part, operator)}
    return {query}


def _joined(operator: Literal["and", "or"], parts: list[Query]) -> Query:
    return parts[0] if len(parts) == 1 else Combined(operator, tuple(parts))


class _Parser:
    """A recursive-descent parser.

    From the loosest to the tightest, the operators are OR; AND, which may be left out; NOT, which
    may be a dash; and NEAR.
    """

    _fields: Collection[str] = ("from", "lang")

    def __init__(self, subject: str, text: str, names: Collection[str] = ()) -> None:
        if len(text) > MAX_CHARS:
            raise MoodwireError(f"{subject} has a query of over {MAX_CHARS:,} characters")
        text = visible(text)
        self._subject, self._text, self._names = subject, text, names
        self._pieces = [(piece[0], piece.start()) for piece in _PIECE.finditer(text)]
        self._pieces.append(("", len(text)))
        self._at = 0

    def query(self) -> Query:
        query = self._any(0)
        if self._next:
            self._fail("this bracket closes nothing")
        return query

    @property
    def _next(self) -> str:
        """The next piece in capitals, to be compared with the operators."""
        return self._pieces[self._at][0].upper()

    def _take(self, *pieces: str) -> bool:
        found = self._next in pieces
        self._at += found
        return found

    def _any(self, depth: int) -> Query:
        parts = [self._all(depth)]
        while self._take("OR"):
            parts.append(self._all(depth))
        return _joined("or", parts)

    def _all(self, depth: int) -> Query:
        parts = [self._negated(depth)]
        while self._take("AND") or self._next not in ("", ")", "OR"):
            parts.append(self._negated(depth))
        return _joined("and", parts)

    def _negated(self, depth: int) -> Query:
        if depth > _MAX_DEPTH:
            self._fail(f"it nests more than {_MAX_DEPTH} deep")
        if self._next == "NOT" and self._pieces[self._at][0] != "NOT":
            self._fail(
                'this may be the word or the operator; write "not working" in quotation marks to '
                "find such words, or NOT in capitals to leave out what follows"
            )
        if self._take("NOT", "-"):
            return Combined("not", (self._negated(depth + 1),))
        query = self._one(depth)
        while near := _NEAR.fullmatch(self._next):
            if int(near[1]) > _MAX_GAP:
                self._fail(f"NEAR takes at most {_MAX_GAP} words; use AND")
            left = self._choices(query)
            self._at += 1
            query = Near(left, self._choices(self._one(depth)), int(near[1]))
        return query

    def _choices(self, query: Query) -> tuple[Phrase, ...]:
        if isinstance(query, Phrase):
            return (query,)
        if not (isinstance(query, Combined) and query.operator == "or"):
            self._fail("each side of NEAR must be a word, a phrase, or several joined by OR")
        return tuple(phrase for part in query.parts for phrase in self._choices(part))

    def _one(self, depth: int) -> Query:
        if self._take("("):
            inner = self._any(depth + 1)
            if not self._take(")"):
                self._fail("a closing bracket is missing")
            return inner
        if self._next in ("", ")", *_LOGIC) or _NEAR.fullmatch(self._next):
            self._fail('a word, "phrase", @handle, #tag or $ticker is missing')
        leaf = self._leaf(self._pieces[self._at][0])
        self._at += 1
        return leaf

    def _leaf(self, piece: str) -> Query:
        name = ""
        if _is_link(piece):
            self._fail("links are not searched; give a word, or a handle with its @")
        if found := _FIELD.match(piece):
            name, piece = (found[1] or found[3]).lower(), piece.partition(":")[2]
            if name not in ("case", "word"):
                return self._field(name, piece.lower())
        if exact := piece.startswith(tuple(_QUOTES)):
            if len(piece) < 2 or piece[-1] not in _QUOTES:
                self._fail("this quotation mark is never closed")
            piece = piece[1:-1]
        elif not _SIGNS_BEFORE.match(piece):
            self._check(piece)
        if not (phrase := phrase_of(piece, exact, name == "case", self._names)).terms:
            self._fail('a word, "phrase", @handle, #tag or $ticker is missing')
        if name == "word":
            terms = (replace(term, exact=True, bare=True, is_name=False) for term in phrase.terms)
            return Phrase(tuple(terms), piece)
        return phrase

    def _check(self, piece: str) -> None:
        if re.search(r",(?!\d)", piece):
            self._fail("commas mean nothing; join words with OR")
        if _FIELD.match(piece):
            self._fail("case: and word: each take a word or a phrase")
        for pattern, cause in _UNKNOWN:
            if pattern.search(piece):
                self._fail(cause)

    def _field(self, name: str, value: str) -> Field:
        if name not in self._fields:
            if name in RESULT_FIELDS:
                self._fail(f"{name}: works only in a search or a watch rule")
            known = ", ".join(f"{each}:" for each in self._fields)
            self._fail(f"there is no {name}: operator, only {known}, case: and word:")
        pattern, cause = _VALUES[name]
        if not (found := re.fullmatch(pattern, value.removeprefix("@"))):
            self._fail(cause)
        if name == "lang":
            return Field(name, code_of(value) or self._fail(cause))
        if name == "followers":
            side, or_equal, digits, unit = found.groups()
            number = int(digits.replace(",", "")) * {"": 1, "k": 1000, "m": 10**6}[unit]
            return Field(name, f"{side}{number + len(or_equal) * (1 if side == '<' else -1)}")
        return Field(name, found[found.lastindex or 0])

    def _fail(self, cause: str) -> NoReturn:
        place = self._pieces[self._at][1]
        shown = f"{self._text[max(0, place - 30) : place]}▶{self._text[place : place + 30]}"
        raise MoodwireError(f"{self._subject}, at character {place + 1}: {cause}: {shown}")


def _is_link(piece: str) -> bool:
    return piece.startswith("at://") or without_links(piece).isspace()


def _is_signs(piece: str) -> bool:
    return bool(piece.strip(_SYNTAX)) and not (_is_link(piece) or any(words_in(piece)))


def _has_star(written: str, end: int) -> bool:
    return written[end : end + 2].rstrip() == "*"


class _RuleParser(_Parser):
    """A face, and signs in quotation marks, are looked for as they are."""

    _fields = tuple(_VALUES)

    def _leaf(self, piece: str) -> Query:
        is_quoted = len(piece) > 2 and piece[0] in _QUOTES and piece[-1] in _QUOTES
        if FACE.fullmatch(piece) or (is_quoted and _is_signs(piece)):
            return Field("signs", piece.strip(_QUOTES))
        return super()._leaf(piece)


class _SearchParser(_RuleParser):
    """Parses the page's search, and completes what is unfinished.

    A bare word may also be an author or a conversation's id. Operators need capitals here, so that
    `not working` finds those words. Any piece without a word is looked for as it is.
    """

    def search(self) -> Query | None:
        *typed, end = self._pieces
        self._pieces, depth = [], 0
        for piece, place in typed:
            if sum(map(piece.count, _QUOTES)) == 1:
                piece += '"'
            closes = piece == ")" and depth > 0
            if closes or piece in ("(", "-") or piece.strip(_SYNTAX):
                self._pieces.append((piece.rstrip(","), place))
                depth += (piece == "(") - closes
        while self._pieces and _UNFINISHED.fullmatch(self._pieces[-1][0]):
            depth -= self._pieces.pop()[0] == "("
        if not self._pieces:
            return None
        self._pieces += [(")", end[1])] * depth + [end]
        return self.query()

    @property
    def _next(self) -> str:
        piece = self._pieces[self._at][0]
        return piece.upper() if _NEAR.fullmatch(piece.upper()) else piece

    def _leaf(self, piece: str) -> Query:
        keys = Field("from", piece.lower()), Field("conversation", piece)
        if piece.startswith("did:") or (_is_link(piece) and not piece.startswith("http")):
            return Combined("or", keys)
        if _is_signs(piece):
            return Field("signs", piece.strip(_QUOTES))
        leaf = super()._leaf(piece)
        is_bare = isinstance(leaf, Phrase) and leaf.written == piece and piece[0] not in "@#$"
        return Combined("or", (leaf, *keys)) if is_bare else leaf

    def _choices(self, query: Query) -> tuple[Phrase, ...]:
        parts = query.parts if isinstance(query, Combined) else ()
        is_word = parts and isinstance(parts[-1], Field) and parts[-1].name == "conversation"
        return super()._choices(parts[0] if is_word else query)
