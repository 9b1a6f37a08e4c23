"""The one query language, for brands, topics, watch rules and the page's search.

docs/brands.md describes it, and streams/brands/matcher.py applies it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn

from moodwire.errors import MoodwireError
from moodwire.text.languages import code_of
from moodwire.text.links import without_links
from moodwire.text.words import stem_of, words_in

MAX_CHARS, _MAX_DEPTH, _MAX_GAP = 10_000, 20, 100
_QUOTES = '"“”'
_SYNTAX = _QUOTES + "()-@#$*, "
FACE = re.compile(r"[:;=]['’]?-?[()]+")
_PIECE = re.compile(r'(?i:case:|word:)?["“”][^"“”]*["“”]?|[()]|-(?=[^\s)])|[^\s()"“”]+')
_NEAR = re.compile(r"NEAR/([0-9]{1,9})")
_FIELD = re.compile(r"([a-z_]+):(.+)|(from|lang|case|word):", re.IGNORECASE)
_VALUES = {
    "from": (r"[\w.:@-]+", "from: needs a handle or an account's id, as in from:acme"),
    "lang": (r"[a-z]{2,3}", "lang: needs a language's code, as in lang:en"),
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

    @property
    def sign(self) -> str:
        return self.text[0] if self.text[0] in "@#$" else ""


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
    name: Literal["from", "lang", "conversation", "signs"]  # the last two only in a search
    value: str


@dataclass(frozen=True)
class Combined:
    operator: Literal["and", "or", "not"]
    parts: tuple["Query", ...]


Query = Phrase | Near | Field | Combined


def parse(query: str, subject: str = "the query") -> Query:
    """Parse a query. Any error's message opens with `subject`, as in "topic 'Delays'"."""
    return _Parser(subject, query).query()


def parse_brand(name: str, query: str) -> Query:
    """Parse a brand's query. An empty one stands for the name's words in a row."""
    if query.strip():
        return _Parser(f"brand {name!r}", query, name).query()
    if not (phrase := phrase_of(name.replace("*", " "), name=name)).terms:
        raise MoodwireError(f"brand {name!r} has no word in its name; give it one, or a query")
    return phrase


def written_out(name: str, query: str) -> str:
    """A brand's query as text that can be added to.

    A name's words are joined by hyphens, because in quotation marks it would not match its handles.

    >>> written_out("Ben & Jo's Ices!", ""), written_out("Acme", "acme -pie")
    ("Ben&Jo's-Ices", 'acme -pie')
    """
    parts = ("-".join(word for word, _, _ in words_in(part)) for part in name.split("&"))
    return query.strip() or "&".join(filter(None, parts))


def parse_search(typed: str) -> Query | None:
    """Parse a search that may still be being typed. Returns None while it has no word."""
    return _SearchParser("the search", typed).search()


def phrase_of(written: str, exact: bool = False, cased: bool = False, name: str = "") -> Phrase:
    """The phrase of a text's words. `name` is the brand's, if this is part of its query."""
    terms = [
        Term(word if cased else word.casefold(), exact, cased, _has_star(written, end))
        for word, _, end in words_in(written)
    ]
    if len(terms) == 1 and not exact and stem_of(terms[0].text) == stem_of(name):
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

    _piece = _PIECE

    def __init__(self, subject: str, text: str, name: str = "") -> None:
        if len(text) > MAX_CHARS:
            raise MoodwireError(f"{subject} has a query of over {MAX_CHARS:,} characters")
        self._subject, self._text, self._name = subject, text, name
        self._pieces = [(piece[0], piece.start()) for piece in self._piece.finditer(text)]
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
        if self._next in ("", ")", "AND", "OR", "NOT") or _NEAR.fullmatch(self._next):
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
                return self._field(name, piece.removeprefix("@").lower())
        if exact := piece.startswith(tuple(_QUOTES)):
            if len(piece) < 2 or piece[-1] not in _QUOTES:
                self._fail("this quotation mark is never closed")
            piece = piece[1:-1]
        else:
            self._check(piece)
        if not (phrase := phrase_of(piece, exact, name == "case", self._name)).terms:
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
        if name not in _VALUES:
            self._fail(f"there is no {name}: operator, only from:, lang:, case: and word:")
        pattern, cause = _VALUES[name]
        if not re.fullmatch(pattern, value):
            self._fail(cause)
        if name == "from":
            return Field("from", value)
        return Field("lang", code_of(value) or self._fail(cause))

    def _fail(self, cause: str) -> NoReturn:
        place = self._pieces[self._at][1]
        shown = f"{self._text[max(0, place - 30) : place]}▶{self._text[place : place + 30]}"
        raise MoodwireError(f"{self._subject}, at character {place + 1}: {cause}: {shown}")


def _is_link(piece: str) -> bool:
    return piece.startswith("at://") or without_links(piece).isspace()


def _has_star(written: str, end: int) -> bool:
    return written[end : end + 2].rstrip() == "*"


class _SearchParser(_Parser):
    """Parses the page's search, and completes what is unfinished.

    A bare word may also be an author or a conversation's id. Operators need capitals here, so that
    `not working` finds those words. A piece with no word in it, such as a sad face, is looked for
    as it is.
    """

    _piece = re.compile(rf"(?<![^\s(-]){FACE.pattern}|{_PIECE.pattern}")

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
        while self._pieces and re.fullmatch(
            r"[(-]|AND|OR|NOT|NEAR(/\d*)?|from:|lang:|case:|word:", self._pieces[-1][0]
        ):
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
        if not (_is_link(piece) or any(words_in(piece))):
            return Field("signs", piece.strip(_QUOTES))
        leaf = super()._leaf(piece)
        is_bare = isinstance(leaf, Phrase) and leaf.written == piece and piece[0] not in "@#$"
        return Combined("or", (leaf, *keys)) if is_bare else leaf

    def _choices(self, query: Query) -> tuple[Phrase, ...]:
        parts = query.parts if isinstance(query, Combined) else ()
        is_word = parts and isinstance(parts[-1], Field) and parts[-1].name == "conversation"
        return super()._choices(parts[0] if is_word else query)
