"""Makes the first choice of a column for each field, by its heading and by its values.

The ids of stored rows rest on this choice, so it must not change. review.py improves on it.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Set

from moodwire.connectors.columns.dates import is_time, is_zone
from moodwire.connectors.columns.fields import BLANKS, COUNTS, POINTERS, count_in
from moodwire.connectors.columns.headings import ELSEWHERE, WHO, plain, rank, senses, usual_places
from moodwire.sources import linked_id
from moodwire.text.links import SCHEMES

_HANDLE = re.compile(r"'?@?(?!\d+$)[\w.-]{1,64}(?:@[\w.-]+)?")
_ID = re.compile(r"""(?:'|=?")?(?:(?=\D*\d)[\w:/.,+-]+|(?:at://|did:)\S+)"?""")
_GLOBAL_ID = re.compile(r"""(?:'|=?"|[A-Za-z]{1,5}[:_]? ?)?\d{17,19}"?|at://\S+/app\.bsky\.\S+""")
_CLOCK = re.compile(r"\d\d?(?::| ?[hH] ?)\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[Ee]\+\d+)?")
_DATED = re.compile(r"\d+[/.-]\d+[/.-]\d|.*\d:\d\d")
_FLAGS = {"true", "false", "yes", "no"}
_MOST = 0.6  # a few bad cells do not change what a column is
_HAS_CLOCK = re.compile(r":|\d{9}|^\d{5}[.,]")  # also Unix time, and a spreadsheet's days
_MOST_COLUMNS = 1000  # past it, only the usual names are looked for
_TIMES_TRIED = 10  # reading a time is slow
# Such a column may hold a brand or a campaign. Taken for the author, it would leave the whole file
# with one vote an hour.
_PERHAPS_AUTHOR = re.compile(r"from|by|(?:account|channel|profile)(?:name)?")
OTHERS = ELSEWHERE | WHO  # A heading with such a sense is about another post, or a person.
INCIDENTAL = OTHERS | {"kept"}  # Or it is about how the row was collected.

Rows = Sequence[Sequence[object]]
Chosen = Mapping[str, int | None]  # the places that --column names, or None for one that is absent
Test = Callable[[str], object]
is_number, is_global_id = _NUMBER.fullmatch, _GLOBAL_ID.fullmatch


def filled(cells: Sequence[object]) -> list[str]:
    """The cells that are not blank, as text. A list or an object becomes "[]", which fits none."""
    written = ("[]" if isinstance(c, list | dict) else str(c).strip()[:300] for c in cells)
    return [value for value in written if value.lower() not in BLANKS]


def mostly(test: Test, values: Sequence[str]) -> bool:
    return bool(values) and sum(bool(test(value)) for value in values) >= _MOST * len(values)


def is_link(value: str) -> bool:
    return value.startswith(SCHEMES) and " " not in value


def is_id(value: str) -> bool:
    is_plain = _ID.fullmatch(value) and not is_link(value)
    return bool(is_plain or linked_id(value) or is_global_id(value))


def is_name(value: str) -> bool:
    is_other = value.lower() in _FLAGS or _DATED.match(value)
    return len(value) <= 64 and is_words(value) and not is_other


def is_handle(value: str) -> bool:
    return bool(_HANDLE.fullmatch(value)) and value.lower() not in _FLAGS


def is_words(value: str) -> bool:
    return not (is_number(value) or is_link(value) or value == "[]")


def is_date(value: str) -> bool:
    """Whether a value is plainly a time. A bare number is one only if its heading says so."""
    return not is_number(value) and is_time(value)


def is_prose(values: Sequence[str]) -> bool:
    words = sum(len(value.split()) for value in values)
    return bool(values) and words >= 3 * len(values) and not mostly(is_date, values[:5])


def kind_of(value: str) -> str:
    tests: dict[str, Test] = {
        "number": is_number,
        "link": is_link,
        "id": is_global_id,
        "time": is_date,
    }
    return next((kind for kind, test in tests.items() if test(value)), "words")


FITS: dict[str, Test] = {
    "text": is_words,
    "id": is_id,
    "url": is_link,
    "author": is_name,
    "author_id": is_id,
    "created_at": is_time,
    "time": _CLOCK.fullmatch,
    "timezone": is_zone,
    "lang": is_name,
    **dict.fromkeys(POINTERS, is_id),
    **dict.fromkeys(COUNTS, lambda value: count_in(value) is not None),
}


class Judge:
    """Fills `places` with each field's column. A column that the user chose is never doubted."""

    def __init__(
        self, headings: Sequence[str], rows: Rows, chosen: Chosen, is_table: bool = False
    ) -> None:
        self.headings, self._rows, self._chosen = headings, rows, chosen
        self._columns: dict[int, list[str]] = {}
        self.places = usual_places(headings, chosen)
        for field in (field for field in FITS if field not in chosen):
            if (place := self._choice(field)) is not None:
                self.places[field] = place
        if "timezone" in self.places and self._misfits("timezone", self.places["timezone"]):
            del self.places["timezone"]
        if is_table and "text" not in {*self.places, *chosen} and len(prose := self._prose()) == 1:
            self.places["text"] = prose[0]

    def cells(self, place: int) -> list[str]:
        if place not in self._columns:
            self._columns[place] = filled([r[place] for r in self._rows if place < len(r)])
        return self._columns[place]

    def _prose(self) -> list[int]:
        """The free columns that could be the text."""
        own = [n for n in self._free(INCIDENTAL) if is_prose(self.cells(n))]
        return own or [n for n in self._free(WHO) if is_prose(self.cells(n))]

    def undecided(self) -> list[int]:
        """The free columns that were blank, and whose heading points to a field that is lacking."""
        lacking = (f for f in ("id", "author", "created_at", *POINTERS) if f not in self.places)
        return sorted({n for field in lacking for n in self._named(field) if not self.cells(n)})

    def _lacks_clock(self) -> bool:
        date = self.cells(self.places["created_at"]) if "created_at" in self.places else []
        return bool(date) and not _HAS_CLOCK.search(date[0].removesuffix("00:00:00"))

    def _choice(self, field: str) -> int | None:
        """The field's column. One with a usual name is kept, unless only another's values fit."""
        usual = self.places.get(field)
        if field == "author":
            return self._author(usual)
        if usual is not None and (field == "id" or self._stands(field, usual)):
            return usual
        fitting = [n for n in self._named(field) if self._fits(field, n)]
        if field == "id":
            fitting = [n for n in fitting if self._is_key(n)]
            fitting.sort(key=lambda n: not self._all(is_global_id, n))
        if field == "time":  # only beside a date that lacks one
            fitting = fitting if self._lacks_clock() else []
        if field == "text":
            fitting.sort(key=lambda n: not is_prose(self.cells(n)))
        if field == "url":
            fitting = self._by_values(field) + ([] if usual is not None else fitting)
        return next(iter(fitting or self._by_values(field)), usual)

    def _stands(self, field: str, place: int) -> bool:
        if field == "url":
            return self._all(linked_id, place)
        # One JSON record's blank says nothing of the next record's.
        is_empty = len(self._rows) > 1 and field in ("text", "created_at") and not self.cells(place)
        is_byline = field == "text" and self._is_byline(place)
        return not (is_empty or is_byline or self._misfits(field, place))

    def _is_byline(self, place: int) -> bool:
        """Whether a column starts with lines that other cells repeat, such as name and handle."""
        rows = [row for row in self._rows if place < len(row)]
        tops = (str(row[place]).splitlines()[:2] for row in rows)
        return bool(rows) and all(
            len(top) == 2 and all(line in row for line in top)
            for top, row in zip(tops, rows, strict=True)
        )

    def _by_values(self, field: str) -> list[int]:
        """Columns whose values leave no doubt, whatever their heading."""
        found = []
        if field == "url":
            return [n for n in self._free(OTHERS) if self._all(linked_id, n) and self._is_key(n)]
        if field == "created_at":
            found = [n for n in self._free(INCIDENTAL) if self._all(is_date, n)]
        if field == "id":
            found = [n for n in self._free(OTHERS) if self._is_own_id(n) and self._is_key(n)]
        return found if len(found) == 1 else []

    def _is_own_id(self, place: int) -> bool:
        is_named = "id" in senses(self.headings[place])
        return self._all(is_global_id if is_named else _is_post_address, place)

    def _is_in_links(self, place: int) -> bool:
        """Whether a column holds the handles that appear in the posts' own links."""
        link = self.places.get("url")
        if link is None or not self._all(is_handle, place):
            return False
        rows = (row for row in self._rows if len(row) > max(link, place))
        return all(
            f"/{row[place]}/status".lower().replace("@", "") in str(row[link]).lower()
            for row in rows
        )

    def _author(self, usual: int | None) -> int | None:
        """The author's column. Handles are preferred, since people may share a display name."""
        named = [n for n in self._named("author") if self._fits("author", n)]
        named = [n for n in named if not _PERHAPS_AUTHOR.fullmatch(plain(self.headings[n]))]
        stands = usual is not None and (self.cells(usual) or len(self._rows) <= 1)

        def doubts(place: int) -> tuple[bool, ...]:
            said = senses(self.headings[place])
            return (
                not self._all(lambda value: value.startswith("@"), place),
                not self._all(is_handle, place) and bool(self.cells(place)),
                "handle" not in said,
                "name" in said and "handle" not in said,
            )

        if usual is not None and stands:  # only a handle is surer than a usual name
            named = [usual, *(n for n in named if not (doubts(n)[0] and doubts(n)[2]))]
        named = named or [n for n in self._free() if self._is_in_links(n)]
        return min(named, key=doubts, default=usual)

    def _is_key(self, place: int) -> bool:
        found = self.cells(place)
        return len(set(found)) > len(found) / 2 and len(found) > len(self._rows) / 2

    def _named(self, field: str) -> list[int]:
        ranks = ((rank(field, self.headings[n]), n) for n in self._free())
        return [n for _, n in sorted((r, n) for r, n in ranks if r is not None)]

    def _fits(self, field: str, place: int) -> bool:
        """Whether a column's values suit a field. Parents and counts may be empty in a sample."""
        said, found = senses(self.headings[place]), self.cells(place)
        if field in POINTERS and not said & {"id", "link"}:
            if said >= {"reply", "parent"} and self._all(is_number, place):
                return True
            return self._all(lambda value: is_global_id(value) or linked_id(value), place)
        if not found:
            return field in (*POINTERS, *COUNTS) or (field == "text" and not self._rows)
        if field == "created_at" and "unknown" in said and "made" not in said:
            return self._all(is_date, place)
        return self._all(FITS[field], place)

    def _misfits(self, field: str, place: int) -> bool:
        return bool(self.cells(place)) and not self._all(FITS[field], place)

    def _all(self, test: Test, place: int) -> bool:
        is_slow = test in (is_date, FITS["created_at"])
        return mostly(test, self.cells(place)[: _TIMES_TRIED if is_slow else None])

    def _free(self, barred: Set[str] = frozenset()) -> list[int]:
        """The columns that no field has taken, and whose headings have no barred sense."""
        taken, headings = set(self.places.values()), enumerate(self.headings[:_MOST_COLUMNS])
        return [n for n, h in headings if n not in taken and not (barred and barred & senses(h))]


def _is_post_address(value: str) -> bool:
    return value.startswith("at://") and bool(is_global_id(value))
