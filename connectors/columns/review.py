"""Checks the first choice of columns against what the rows show, and names what stays in doubt.

The ids of stored rows rest on the first choice, which judging.py makes, so a new rule belongs here.
What it changes reaches each row as a revision.
"""

import itertools
import re
import statistics
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from typing import get_args

from moodwire.connectors.columns.dates import DateOrder, Dates, is_time, zone_in
from moodwire.connectors.columns.fields import unquoted
from moodwire.connectors.columns.headings import WHO, plain, senses, usual_places
from moodwire.connectors.columns.judging import (
    INCIDENTAL,
    OTHERS,
    Judge,
    Rows,
    Test,
    filled,
    is_date,
    is_global_id,
    is_handle,
    is_id,
    is_link,
    is_name,
    is_number,
    is_prose,
    is_words,
)
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S
from moodwire.sources import linked_id

_TITLE = re.compile("title|headline|subject|titel|titre|t[ií]tulo|titolo")
_SUMMARY = re.compile("summary|description")  # a body beside a title, or a title beside a body
_OWN = {"post", "comment", "filler"}  # A heading with only these senses is about the row itself.
_LONGEST_CATEGORY = 30  # in characters, as in "Forum Post Reply"
_LONGEST_TITLE = 8  # in words on average, for a summary that serves as one
_SHORT_FOR_ID = re.compile("cid|[gu]uid")
_is_long = re.compile(".{9}").match  # A short cid may number the customers.
_REFERENCE = re.compile("referenced?(?:message|comment)id$")
_ROUNDED = re.compile(r"(?i).*e\+\d+|\d{15}0+")
_CLIENT = re.compile(r"(?i)<a |twitter (?:for|web) ")  # X's `source` is the app that was used.
_TIMES_COMPARED = 20
_ANOTHER_ZONE = timezone(timedelta(hours=1))  # Only a time without a zone reads otherwise in it.
_SAVING_S = 5  # the longest usual gap between rows that are saved in one go
_NO_AUTHOR = {"parent", "reply", "repost", "other", "time", "kept", "lang"}
_NO_PARENT = WHO | {"name", "count", "time", "made", "thread"}


class Review(Judge):
    """Fills `places` anew, from a `first` choice and from `rows` that may be more than it saw."""

    def __init__(self, first: Judge, rows: Rows) -> None:
        self.headings, self._rows, self._chosen = first.headings, rows, first._chosen
        self._columns, self.places = {}, dict(first.places)
        self._earlier_time: list[int] = []
        rules: dict[str, Callable[[], Iterable[int]]] = {
            "text": self._text,
            "reply_to_id": self._parent,
            "id": self._id,
            "title": self._title,
            "lead": self._lead,
            "author": self._handle,
            "author_id": self._account,
            "created_at": self._posting_time,
            "source": self._source,
        }  # Each gives the columns that could hold its field, best first.
        for field in (field for field in rules if field not in self._chosen):
            place = next(iter(rules[field]()), None)
            self.places.pop(field, None)
            if place is not None:
                self.places[field] = place
        if self.places.get("created_at") != first.places.get("created_at"):
            self.places = {f: n for f, n in self.places.items() if f not in ("date", "time")}

    def cells(self, place: int) -> list[str]:
        if place not in self._columns:
            self._columns[place] = list(map(unquoted, super().cells(place)))
        return self._columns[place]

    def _taken(self, field: str) -> list[int]:
        return [self.places[field]] if field in self.places else []

    def _chosen_again(self, field: str) -> list[int]:
        """The field's column. One that was lacking may show in more rows, or without its quotes."""
        return self._taken(field) or [n for n in [self._choice(field)] if n is not None]

    def _pairs(self, place: int, other: int | None, rows: Rows) -> set[tuple[str, str]]:
        """The different pairs of a filled cell and the cell beside it."""
        whole = (row for row in rows if len(row) > max(place, other or 0))
        pairs = ((filled([row[place]]), str(row[other or 0])) for row in whole)
        return {(cell[0], beside) for cell, beside in pairs if cell}

    def _is_distinct(self, place: int) -> bool:
        """Whether a column is filled in most rows, and no two texts share one of its values."""
        return self._is_key(place) and not self._repeats(place, self._rows)

    def _repeats(self, place: int, rows: Rows) -> float:
        """The part of a column's characters that only repeats what stands beside another text."""
        values = [value for value, _ in self._pairs(place, self.places.get("text"), rows)]
        return 1 - sum(map(len, set(values))) / sum(map(len, values)) if values else 0

    def _headed(self, word: re.Pattern[str], among: Iterable[int]) -> list[int]:
        """The columns headed by the word, and otherwise only as the row itself or its text is."""
        text = "".join(self.headings[n] for n in self._taken("text"))
        is_comment = "comment" in senses(text) and "post" not in senses(text)
        own = _OWN - {"post"} if is_comment else _OWN  # A comment's post_title is not its own.
        rests = ((n, *word.subn("", plain(self.headings[n][:200]), 1)) for n in among)
        return [n for n, rest, has in rests if has and (rest in plain(text) or senses(rest) <= own)]

    def _text(self) -> list[int]:
        """A category is no text, and a title is the text only where there is no body."""
        taken, free = self._taken("text"), self._free()
        titles = [n for n in self._headed(_TITLE, taken + free) if self._is_title(n)]
        posts = [n for n in free if senses(self.headings[n]) - {"filler"} == {"post"}]
        if taken and taken[0] not in titles:
            if plain(heading := self.headings[taken[0]]) == "text" or not self._is_terse(taken[0]):
                return taken
            is_guess, is_category = "unknown" in senses(heading), self._is_category(taken[0])
            better = self._bodies(self._named("text") + posts) if is_category else []
            empty = self.empty_texts() if is_guess else []
            return better + empty + ([] if is_category and is_guess else taken)
        if not (titles := [n for n in titles if self.cells(n)]):
            return self._bodies(posts) + taken
        longer = [n for n in self._prose() if self._size(n) > self._size(titles[0])]
        bodies = self._bodies(posts + self._headed(_SUMMARY, free))
        return bodies + taken + (longer + titles if len(longer) < 2 else [])

    def _bodies(self, places: list[int]) -> list[int]:
        """Those of the columns that hold sentences, in a script with or without blanks."""
        worded = (n for n in places if self._all(is_words, n) and not self._is_category(n))
        return [n for n in worded if is_prose(self.cells(n)) or not self._all(str.isascii, n)]

    def _size(self, place: int) -> int:
        return sum(map(len, self.cells(place)))

    def _is_terse(self, place: int) -> bool:
        return 0 < max(map(len, self.cells(place)), default=0) <= _LONGEST_CATEGORY

    def _is_category(self, place: int) -> bool:
        return self._is_terse(place) and 2 * len(set(self.cells(place))) <= len(self.cells(place))

    def empty_texts(self) -> list[int]:
        """The columns that are headed as the text, and hold nothing."""
        usual = usual_places(self.headings, {}).get("text")
        headed = [*self._taken("text"), *([] if usual is None else [usual]), *self._named("text")]
        return [n for n in dict.fromkeys(headed) if len(self._rows) > 1 and not self.cells(n)]

    def _title(self) -> list[int]:
        return [n for n in self._titles() if self._is_title(n)]

    def _lead(self) -> list[int]:
        """An article's description, which stands between its title and its body."""
        headed = self._headed(_SUMMARY, self._free()) if "title" in self.places else []
        return [n for n in self._bodies(headed) if self._is_title(n)]

    def _titles(self) -> list[int]:
        def is_short(place: int) -> bool:
            words = sum(len(value.split()) for value in self.cells(place))
            return 0 < words <= _LONGEST_TITLE * len(self.cells(place))

        summaries = self._headed(re.compile("summary"), self._free())
        found = self._headed(_TITLE, self._free()) + list(filter(is_short, summaries))
        return [n for n in found if not self.cells(n) or self._all(is_words, n)]

    def _is_title(self, place: int) -> bool:
        """Whether rows have titles of their own, and do not share those of threads or videos."""
        parents = self._taken("reply_to_id")
        rows = [row for row in self._rows if not filled([row[n] for n in parents if n < len(row)])]
        return self._repeats(place, rows) < 0.25

    def _parent(self) -> list[int]:
        free, keys = self._ids(_NO_PARENT), self._taken("id") + self._ids(OTHERS)[:20]
        said = [n for n in free if _says_parent(self.headings[n])][:20]
        pointing = [n for n in said if any(self._points_to(n, key) for key in keys)]
        referring = [n for n in free if _REFERENCE.search(plain(self.headings[n]))]
        return self._chosen_again("reply_to_id") + pointing + referring

    def _points_to(self, place: int, key: int) -> bool:
        """Whether a column holds values that other rows have under the `key`."""
        ids = {id for id in self.cells(key) if len(id) > 5}
        if ids.isdisjoint(self.cells(place)):
            return False
        return any(to in ids and to != id for to, id in self._pairs(place, key, self._rows))

    def _id(self) -> list[int]:
        """An id that rows share is their thread's, and so is a post's id beside a comment's."""
        parents, taken = self._taken("reply_to_id"), self._chosen_again("id")
        keys = [
            n
            for n in self._free(OTHERS)
            if n in self._named("id")
            or (_SHORT_FOR_ID.fullmatch(plain(self.headings[n])) and self._all(_is_long, n))
            or any(self._points_to(parent, n) for parent in parents)
        ]
        keys = [n for n in keys if self._is_distinct(n) and self._all(is_id, n)]
        if not taken:
            links = [n for n in self._taken("url") if self._all(linked_id, n)]
            if links and "url" not in self._chosen and self._is_shared(links[0]):
                del self.places["url"]  # Each row would otherwise take the id in that link.
            elif links:
                return []
            return keys
        said = senses(self.headings[taken[0]])
        comments = [n for n in keys if "comment" in senses(self.headings[n]) - said]
        if not (("post" in said and comments) or self._is_shared(taken[0], bool(keys))):
            return taken
        if "post" in said and "conversation_id" not in {*self.places, *self._chosen}:
            self.places["conversation_id"] = taken[0]
        return comments + keys

    def _is_shared(self, place: int, has_rival: bool = False) -> bool:
        """Whether different posts have one id too often for a slip, an edit or a rounding."""
        if not {"edits", "edited_at", "action"}.isdisjoint(self.places):
            return False
        ids = [id for id, _ in self._pairs(place, self.places.get("text"), self._rows)]
        is_often = len(ids) - len(set(ids)) >= max(1 if has_rival else 2, len(ids) / 4)
        return is_often and not self._all(_ROUNDED.fullmatch, place)

    def _handle(self) -> list[int]:
        """TikTok calls a handle a unique id. A sheet's own unique ids have no run of letters."""
        named = (n for n, h in enumerate(self.headings) if plain(h).endswith("uniqueid"))
        own = (n for n in named if not senses(self.headings[n]) & _NO_AUTHOR)
        handles = (n for n in own if self._all(_is_chosen_handle, n))
        return [n for n in handles if n not in self._taken("id")] + self._taken("author")

    def _account(self) -> list[int]:
        """An id that different authors share is a channel's, and one headed "author" is surest."""

        def is_own(place: int) -> bool:
            authors = self._taken("author")
            pairs = [pair for n in authors for pair in self._pairs(place, n, self._rows)]
            return len(pairs) < 3 or len(pairs) < 2 * len(dict(pairs))

        ids = [n for n in self._ids(_NO_AUTHOR | {"post"}) if senses(self.headings[n]) & WHO]
        own = filter(is_own, self._taken("author_id") + ids)
        return sorted(own, key=lambda n: "author" not in plain(self.headings[n]))

    def _ids(self, barred: set[str]) -> list[int]:
        """The free columns of ids, also under a heading such as steamid."""
        headed = ((n, self.headings[n]) for n in self._free(barred))
        ids = (n for n, h in headed if "id" in senses(h) or plain(h).endswith("id"))
        return [n for n in ids if self._all(is_id, n)]

    def _posting_time(self) -> list[int]:
        """Take the time that can be read, that is not the time of saving, and that has a zone."""
        taken, aside = self._taken("created_at"), self._taken("date") + self._taken("time")
        others = [
            n
            for n in self._free(INCIDENTAL) + aside
            if senses(self.headings[n]) & {"time", "made"} and self._all(_is_moment, n)
        ]
        if not (others and taken and self._all(is_time, taken[0])):
            return [n for n in others if not _is_one_go(self._times(n))] + taken
        has_zone = "timezone" in self.places or zone_in(self.headings[taken[0]])
        for other, order in itertools.product(others, get_args(DateOrder)):
            ours, theirs = (self._times(n, order) for n in (taken[0], other))
            gaps = [ours[row] - theirs[row] for row in ours.keys() & theirs.keys()]
            if not gaps or "local" in senses(self.headings[other]):
                continue
            is_local = not has_zone and ours != self._times(taken[0], order, _ANOTHER_ZONE)
            is_local &= theirs == self._times(other, order, _ANOTHER_ZONE)
            # Zones differ by quarters of an hour, and a local time may lack its seconds.
            if is_local and all(abs(gap) < 15 * HOUR_S and -gap % 900 < 60 for gap in gaps):
                return [other]
            if min(gaps) > 0 and "unknown" not in senses(self.headings[other]):
                if _is_one_go(ours) and not _is_one_go(theirs) and self._is_distinct(other):
                    return [other]
                self._earlier_time += [other] if max(gaps) > DAY_S else []
        return taken

    def _times(self, place: int, order: DateOrder = "dmy", zone: tzinfo = UTC) -> dict[int, float]:
        """The times of the first rows in seconds, by row."""
        dates, times = Dates(zone, order), {}
        for n, row in enumerate(self._rows[:_TIMES_COMPARED]):
            for value in filled(row[place : place + 1]):
                with suppress(MoodwireError):
                    times[n] = dates.read(dates.respelt(value)).timestamp()
        return times

    def _source(self) -> list[int]:
        """A source names a network or a publication, and neither an app nor one post."""
        named = [n for n in self._free() if plain(self.headings[n]) == "sourcename"]
        taken = [n for n in self._taken("source") + named if not self._all(is_link, n)]
        return [n for n in taken if not any(map(_CLIENT.match, self.cells(n)))]

    def lists_of_posts(self) -> list[str]:
        """The path of the text in each list of replies inside a record."""
        said = {"reply", "replies", "comment", "thread"}
        cells = zip(self.headings, self._rows[0] if self._rows else (), strict=False)
        lists = (
            (h, cell) for h, cell in cells if isinstance(cell, list) and cell and senses(h) & said
        )
        items = ((heading, list(cell[0])) for heading, cell in lists if isinstance(cell[0], dict))
        found = ((heading, keys, usual_places(keys, {}).get("text")) for heading, keys in items)
        return [f"{heading}.{keys[place]}" for heading, keys, place in found if place is not None]

    def passed_over(self) -> dict[str, int]:
        """For a field that was not found or is in doubt, a column that may be it."""
        places, own = self.places, self._free(INCIDENTAL)
        doubts: dict[str, list[int]] = {}
        if "text" in places:
            texts = self._bodies(self._named("text"))
            doubts["text"] = [n for n in texts if self._size(n) > self._size(places["text"])]
        if "title" not in places:
            doubts["title"] = [n for n in self._titles() if self._is_key(n)]
        doubts["created_at"] = self._earlier_time
        if not self._has("created_at"):
            dated = [n for n in self._free() if self._all(is_date, n)]
            doubts["created_at"] = self._named("created_at") + dated
        if not self._has("author"):
            people = filter(self._may_be_author, self._free(_NO_AUTHOR))
            doubts["author"] = sorted(people, key=lambda n: not senses(self.headings[n]) & WHO)
        if not self._has_global_id():
            doubts["id"] = [n for n in own if self._all(is_global_id, n)]
            if "id" not in places:
                doubts["id"] += filter(self._is_key, self._ids(INCIDENTAL))
        if "reply_to_id" not in places:
            pointing = (n for n in own if "id" in places and self._points_to(n, places["id"]))
            said = (n for n in self._free(_NO_PARENT) if _says_parent(self.headings[n]))
            doubts["reply_to_id"] = [*(n for n in said if self._all(is_id, n)), *pointing]
        return {field: at[0] for field, at in doubts.items() if at and field not in self._chosen}

    def unread_clock(self) -> int | None:
        """A column that is headed as the time of day, and holds none that can be read."""
        named = [self.places["time"]] if "time" in self.places else self._named("time")
        unread = (n for n in named if self._misfits("time", n))
        return next(unread, None) if self._lacks_clock() else None

    def _has(self, field: str) -> bool:
        return field in self.places and bool(self.cells(self.places[field]) or not self._rows)

    def _may_be_author(self, place: int) -> bool:
        said = senses(self.headings[place])
        if self._all(lambda value: value.startswith("@") and is_handle(value), place):
            return True
        if "id" in said and self._all(str.isidentifier, place) and not self._all(is_id, place):
            return True
        return bool(said & {"person", "handle", "name"}) and self._all(is_name, place)

    def _has_global_id(self) -> bool:
        tests: dict[str, Test] = {"id": is_global_id, "url": linked_id}
        return any(f in self.places and self._all(t, self.places[f]) for f, t in tests.items())


def _says_parent(heading: str) -> bool:
    return "parent" in senses(heading) or senses(heading) >= {"reply", "id"}


def _is_chosen_handle(value: str) -> bool:
    return is_handle(value) and value.islower() and bool(re.search("[g-z]", value))


def _is_moment(value: str) -> bool:
    """Whether a value is a time. A small number is likelier a duration than a sheet's days."""
    return is_time(value) and (len(value.partition(".")[0]) > 8 or not is_number(value))


def _is_one_go(times: dict[int, float]) -> bool:
    """Whether the times follow each other within seconds, as when a program saves its rows."""
    gaps = [later - time for time, later in itertools.pairwise(sorted(times.values()))]
    return bool(gaps) and statistics.median(gaps) <= _SAVING_S
