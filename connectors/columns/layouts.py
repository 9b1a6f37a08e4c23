"""Which column, or which key of a JSON object, holds which field."""

import functools
import itertools
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cachetools import FIFOCache

from moodwire.connectors.columns.dates import zone_in
from moodwire.connectors.columns.fields import COUNTS, POINTERS, Fields
from moodwire.connectors.columns.headings import FIELDS, plain, rank, senses, usual_places
from moodwire.connectors.columns.judging import Judge, Rows
from moodwire.connectors.columns.review import Review
from moodwire.errors import MoodwireError

SAMPLE_ROWS = 200
NO_TIMES = "no times were found, so its tweets cannot alert unless they are watched as they come"
_DEEPEST = 5
_MOST_KEYS = 1000
_MOST_PEERS = 3000
_BOXES = {"$oid", "$date", "$numberLong", "$numberInt", "$numberDouble"}  # MongoDB's wrappers
_IDENTIFYING = ("text", "id", "url", "author", "author_id", "created_at", "time", "timezone")
_TOLD = ("title", *_IDENTIFYING, *POINTERS, *COUNTS)
_IN_WORDS = {"created_at": "time", "reply_to_id": "parent's id"}

Json = Mapping[str, Any]


def flattened(record: Json) -> tuple[dict[str, Any], int]:
    """A record's values by their paths, and how many of them stood at its top. Those are first.

    >>> flattened({"by": {"name": "ann"}, "at": {"$date": "2024-03-01"}})
    ({'at': '2024-03-01', 'by.name': 'ann'}, 1)
    """
    flat: dict[str, Any] = {}
    level: list[tuple[str, Json]] = [("", record)]
    on_top = 0
    for depth in range(_DEEPEST):
        inner: list[tuple[str, Json]] = []
        for path, holder in level:
            for key, value in holder.items():
                while isinstance(value, dict) and len(value) == 1 and value.keys() <= _BOXES:
                    (value,) = value.values()
                if isinstance(value, dict):
                    inner.append((f"{path}{key}.", value))
                elif not depth or len(flat) < _MOST_KEYS:
                    flat.setdefault(f"{path}{key}", value)
        level, on_top = inner, on_top if depth else len(flat)
    return flat, on_top


def as_table(record: Json) -> tuple[list[str], Iterator[list[Any]]] | None:
    """The headings and rows, if the record is a data frame saved by columns or in split form."""
    headings, rows = record.get("columns"), record.get("data") or record.get("rows")
    if isinstance(headings, list) and isinstance(rows, list):
        is_split = all(isinstance(h, str) for h in headings) and {*map(type, rows)} == {list}
        return (headings, iter(rows)) if is_split else None
    lists = {name: column for name, column in record.items() if isinstance(column, list)}
    if len(lists) == len(record) > 1 and len({*map(len, lists.values())}) == 1:
        is_plain = any(column and not isinstance(column[0], dict) for column in lists.values())
        return (list(lists), map(list, zip(*lists.values(), strict=True))) if is_plain else None
    columns = {name: column for name, column in record.items() if _is_indexed(column)}
    if 2 * len(columns) <= len(record):
        return None
    index = dict.fromkeys(key for column in columns.values() for key in column)
    if len(index) * len(columns) > 10 * sum(map(len, columns.values())):  # The keys hardly overlap.
        return None
    return list(columns), ([column.get(key) for column in columns.values()] for key in index)


def _is_indexed(column: object) -> bool:
    """Whether a value is an object whose keys are mostly numbers, ids or times."""
    if not isinstance(column, dict):
        return False
    keys = list(itertools.islice(column, 20))
    return 2 * sum(any(map(str.isdigit, str(key))) for key in keys) > len(keys)


@dataclass(frozen=True)
class Columns:
    """The user's choices, from --column: each field's heading, path or position, or none."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    tell: Callable[[str], None] = lambda _: None

    @classmethod
    def parse(cls, options: list[str], tell: Callable[[str], None]) -> "Columns":
        pairs = [option.partition("=") for option in options]
        for name, sign, heading in pairs:
            if name.lower() not in FIELDS or not (heading or (sign and name.lower() != "text")):
                raise MoodwireError(
                    f"cannot read --column {name}={heading}; write it like text=Body. The fields "
                    f"are {', '.join(_TOLD)}, lang, source and label"
                )
        texts = [heading for name, _, heading in pairs if name.lower() == "text"]
        title = {"title": texts[0]} if len(texts) > 1 else {}
        return cls(title | {name.lower(): heading for name, _, heading in pairs}, tell)

    @property
    def text_position(self) -> int | None:
        heading = self.chosen.get("text", "")
        return int(heading) if heading.isdecimal() and len(heading) < 6 else None

    def places(self, headings: Sequence[str], within: str = "") -> dict[str, int | None]:
        """The place of each chosen column. Its path may begin with the wrappers in `within`."""
        names = [plain(heading) for heading in headings] if self.chosen else []
        places: dict[str, int | None] = {}
        for name, wanted in self.chosen.items():
            steps = [step for step in wanted.replace("[]", "").split(".") if step]
            paths = [
                plain(".".join(steps[n:]))
                for n in range(len(steps))
                if f".{within}".endswith("".join(f".{step}" for step in steps[:n]))
            ]
            exact = [n for n, heading in enumerate(headings) if heading == wanted]
            like = [n for path in paths or [wanted] for n, its in enumerate(names) if its == path]
            by_number = [n for n in range(len(headings)) if wanted == str(n + 1)]
            places[name] = next(iter(exact + like + by_number), None) if wanted else None
        return places

    def names_text(self, headings: Sequence[str], by_words: bool = False) -> bool:
        if "text" in usual_places(headings, self.places(headings)):
            return True
        sure = (h for h in headings if "unknown" not in senses(h))
        may_guess = by_words and "text" not in self.chosen
        return may_guess and any(rank("text", heading) is not None for heading in sure)


class Layout:
    """Where the fields are, in all rows under the same headings.

    A row is read by the `first` places, and then revised to the reviewed `places`. Only the first
    `on_top` headings can be read without a guess.
    """

    def __init__(
        self, judge: Judge, rows: Rows, on_top: int, columns: Columns, keep_others: bool
    ) -> None:
        review = Review(judge, rows)
        self.headings, self.first = headings, places = judge.headings, judge.places
        self.places, self.undecided = review.places, judge.undecided()
        self.notes = list(_notes(review, columns))
        self._moved = {name: n for name, n in self.places.items() if n != places.get(name)}
        self._dropped = dict.fromkeys(places.keys() - self.places.keys())
        if "created_at" in self._moved and "timezone" not in places:
            self._dropped["timezone"] = zone_in(headings[self._moved["created_at"]])
        timed = (headings[places[name]] for name in ("created_at", "time") if name in places)
        self._zone = None if "timezone" in places else next(filter(None, map(zone_in, timed)), None)
        usual = usual_places(headings[:on_top], columns.places(headings[:on_top]))
        self._usual = usual = usual if "text" in usual else {}
        # Only a guess that bears on the rows' ids counts.
        guesses = (usual.get(name) != places.get(name) for name in (*_IDENTIFYING, "date"))
        self._has_guess = bool(self._zone) or any(guesses)
        self._needs_cells = "id" not in usual and len(usual) < len(headings)
        self._chosen_text = columns.chosen.get("text")
        self._others = _other_columns(headings, self.places) if keep_others else None

    def fields(self, cells: Sequence[Any]) -> Fields:
        fields = _picked(self.first, cells)
        if self._moved or self._dropped:
            fields["reviewed"] = self._dropped | _picked(self._moved, cells)
        if self._zone:
            fields["timezone"] = self._zone
        if self._has_guess:
            fields["written"] = self.as_written(cells)
        if self._needs_cells:  # Two columns that are named as the text in turn hold two posts.
            fields["cells"] = self._chosen_text, *cells
        if self._others is not None:
            fields["others"] = _picked(self._others, cells)
        return fields

    def as_written(self, cells: Sequence[Any]) -> Fields | None:
        """The fields that need no guess, or None if the text is not among them."""
        return _picked(self._usual, cells) or None


def _other_columns(headings: Sequence[str], places: Mapping[str, int]) -> dict[str, int]:
    """The columns that a result does not repeat, each under a name of its own."""
    repeated = {n for name, n in places.items() if name in ("text", headings[n])}
    others: dict[str, int] = {}
    for n, heading in enumerate(headings):
        if n not in repeated or n == places.get("label"):
            others[heading if heading.strip() and heading not in others else f"column_{n + 1}"] = n
    return others


def _picked(places: Mapping[str, int], cells: Sequence[Any]) -> Fields:
    size = len(cells)
    return {name: cells[place] for name, place in places.items() if place < size}


@dataclass
class Layouts:
    """The layouts of one file or stream. Each is judged once, so all its rows are read alike."""

    columns: Columns = field(default_factory=Columns)
    tell: Callable[[str], None] = lambda _: None
    keep_others: bool = False
    is_stream: bool = False  # Its next row may be long in coming, so none is waited for.
    known: FIFOCache[tuple[str, tuple[str, ...]], Layout] = field(
        default_factory=lambda: FIFOCache(256)
    )
    has_told: bool = False  # JSON records may each have other keys; only the first's are reported
    sample: Sequence[object] = ()  # records at hand, which are judged with any that has their keys
    peers: Callable[[], Mapping[tuple[str, ...], Rows]] = dict  # See `look_at`.

    @property
    def sample_rows(self) -> int:
        """How many rows are read before their columns are judged."""
        return 1 if self.is_stream else SAMPLE_ROWS

    def blank(self) -> "Layouts":
        """The same choices, with nothing judged yet."""
        return Layouts(self.columns, self.tell, self.keep_others)

    def of_table(
        self, headings: tuple[str, ...], rows: Rows, within: str = "", has_header: bool = False
    ) -> Layout:
        """Judge, check and announce a table's layout. Without a header row, it is all guessed."""
        if (key := (within, headings)) not in self.known:
            judge = Judge(headings, rows, self.columns.places(headings, within), is_table=True)
            on_top = len(headings) * has_header
            self.known[key] = Layout(judge, rows, on_top, self.columns, self.keep_others)
        self.check(layout := self.known[key])
        self.announce(layout)
        return layout

    def of_record(
        self, keys: tuple[str, ...], cells: Sequence[object], within: str = "", on_top: int = 0
    ) -> Layout:
        """The layout of a flat JSON record. All keys but the first `on_top` count as guessed."""
        if (layout := self.known.get((within, keys))) is None:
            layout = self._judged(keys, self._alike(keys) or [cells], within, on_top)
            self.known[within, keys] = layout
        # A later record may fill a key that the first left blank, and is then judged on its own.
        if layout.undecided and (filled := [n for n in layout.undecided if cells[n] is not None]):
            if (key := (f"{within} {filled}", keys)) not in self.known:
                self.known[key] = self._judged(keys, [cells], within, on_top)
            return self.known[key]
        return layout

    def _judged(self, keys: Sequence[str], rows: Rows, within: str, on_top: int) -> Layout:
        judge = Judge(keys, rows, self.columns.places(keys, within))
        peers = self.peers().get(tuple(keys), [])[:SAMPLE_ROWS]
        rows = peers if rows[0] in peers else [*rows, *peers]
        return Layout(judge, rows, on_top, self.columns, self.keep_others)

    def _alike(self, keys: tuple[str, ...]) -> Rows:
        flat = (flattened(r)[0] for r in self.sample[:SAMPLE_ROWS] if isinstance(r, Mapping))
        return [list(record.values()) for record in flat if tuple(record) == keys]

    def look_at(self, records: Iterable[object]) -> None:
        """From now on, review a record's columns against those in these that have its keys."""
        self.peers = functools.cache(lambda: _by_keys(records))

    def announce(self, layout: Layout) -> None:
        self.has_told = True
        for note in layout.notes:
            self.tell(note)

    def check(self, layout: Layout) -> None:
        """Refuse a table that lacks a text, or a column that --column names."""
        for name, heading in self.columns.chosen.items():
            if heading and name not in layout.places:
                raise MoodwireError(f"there is no column {heading!r}, which --column names")
        if "text" not in layout.places:
            headings = ", ".join(heading[:30] for heading in layout.headings[:30])
            raise MoodwireError(
                f"found no column of text among {headings}; name it with --column text=HEADING"
            )


def _by_keys(records: Iterable[object]) -> Mapping[tuple[str, ...], Rows]:
    """The cells of the first records and of the objects inside them, by their keys."""
    found: defaultdict[tuple[str, ...], list[list[Any]]] = defaultdict(list)
    values = list(itertools.islice(records, SAMPLE_ROWS))
    for value in itertools.islice(values, _MOST_PEERS):  # The list grows meanwhile.
        if isinstance(value, dict):
            flat = flattened(value)[0]
            found[tuple(flat)].append(list(flat.values()))
        if isinstance(value, dict | list) and len(values) < _MOST_PEERS:
            parts = value.values() if isinstance(value, dict) else value[:SAMPLE_ROWS]
            values += (part for part in parts if isinstance(part, dict | list))
    return found


def _notes(judge: Review, columns: Columns) -> Iterator[str]:
    """What the user is told of a layout: the columns that were taken, and any doubts."""
    places = judge.places

    def shown(place: int) -> str:
        return judge.headings[place][:80] or str(place + 1)

    taken = {name: shown(places[name]) for name in _TOLD if name in places}
    if any(name != heading for name, heading in taken.items()):
        parts = (name if name == its else f"{name} from {its}" for name, its in taken.items())
        yield f"reading {', '.join(parts)}"
    if places.get("text") in (empty := judge.empty_texts()):
        yield f"its first rows have nothing under {' or '.join(map(shown, empty[:5]))}, the text"
    for name, place in judge.passed_over().items():
        option, what = shlex.quote(f"{name}={shown(place)}"), _IN_WORDS.get(name, name)
        if name in places:
            yield f"if {shown(place)} is the {what} instead, give --column {option}"
        else:
            yield f"no column is read as the {what}. If {shown(place)} is, give --column {option}"
    for path in judge.lists_of_posts():
        option = shlex.quote(f"text={path[:80]}")
        yield f"its posts hold replies, which are read only with --column {option}"
    if (clock := judge.unread_clock()) is not None:
        yield f"no time of day can be read under {shown(clock)}; write it like 09:05"
    zones = [n for n, h in enumerate(judge.headings) if plain(h) == "timezone" and judge.cells(n)]
    if zones and "timezone" not in places:
        yield f"the zones under {shown(zones[0])} are unknown; give --timezone if not UTC"
    for name, heading in columns.chosen.items():
        if heading and name not in places:
            yield f"its first post has no {heading!r}, which --column names"
