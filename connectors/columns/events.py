"""Turns a row into an event, whose ids also tell how the row was read before each improvement.

A store knows a row without an id only by a digest of what an earlier release made of it. So a
better reading never replaces the first. It is a revision, and the row keeps its earlier drafts.
"""

import copy
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.fields import (
    BLANKS,
    DELETING,
    MAX_TEXT_CHARS,
    QUOTES,
    SURROGATE,
    Fields,
    deletion_of,
    literal_tweet,
    optional,
    short,
    time_of,
    tweet_of,
    unquoted,
    written_time,
)
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.columns.repair import as_plain_text, repaired
from moodwire.errors import BadRecordError, MoodwireError
from moodwire.ledger import Ledger
from moodwire.records import Event, Parent, Post, Tweet
from moodwire.text.authors import is_stand_in

_identity = operator.attrgetter("id", "text", "author", "created_at")
_TIME_FIELDS = {"created_at", "date", "time", "timezone"}
# What sites leave in place of a post: [removed], or "This comment was deleted by its author."
_REMOVED = re.compile(
    r"(?i)(?:\[ ?|(?:this|the) (?:post|comment|message|tweet|review) (?:was|is|has been) )"
    r"(?:deleted|removed|unavailable|gelöscht|supprimé|eliminado)(?: by [\w ]{1,30})?(?: ?\]|\.?)"
)
_CUT_MARK = re.compile(r" ?\[\+\d+ chars\]\s*$")  # how news services end a body that they cut

# What a record holds, post by post. A notice, or an event that is no post, holds nothing.
Contents = list[Fields | BadRecordError]
Record = tuple[int, Contents]  # with the line or row where it starts


def revise(fields: Fields, **values: object) -> None:
    """Change what a row says, and note what it said, so that a store still recognises the row.

    Any new way to read a row's id, text, author or time must be a further call of this.
    """
    if any(fields.get(name) != value for name, value in values.items()):
        replaced = {name: fields.get(name) for name in values}
        fields.update(values, revisions=[replaced, *fields.get("revisions", ())])


def repair_text(fields: Fields) -> None:
    """Repair a row that another program wrote. `to_event` then makes its later revisions."""
    written = fields.setdefault("unrepaired", fields.get("text"))
    if not isinstance(written, str) or (text := repaired(fields["text"])) == fields["text"]:
        return
    if fields.get("written", fields) is None:  # Such a row's first draft is the repaired one.
        fields["text"] = text
    else:
        revise(fields, text=text)


def _review(fields: Fields) -> bool:
    """Take the reviewed columns, and drop markup, quotes and stand-ins. False if no post is left.

    This comes last, since the earlier drafts must stay as the releases read them.
    """
    cell, values = fields.pop("unrepaired"), fields.pop("reviewed", None) or {}
    row, text = fields | values if values else fields, fields.get("text")
    if type(cell) is not str or "text" in values:
        text = _plain(row.get("text"))
    elif "<" in cell and (shown := as_plain_text(cell)) is not None:
        text = shown or "[removed]"  # It is only an image.
    if "lead" in row and (lead := _title(row["lead"])):
        text = _with_lead(lead, text)
    is_removed = type(text) is str and len(text) < 80 and _REMOVED.fullmatch(text.strip())
    # Beside a reply, the title is its thread's.
    if "title" in row and not optional(row, "reply_to_id") and (title := _title(row["title"])):
        text, is_removed = _under(title, None if is_removed else text), None
    if not is_removed and text is not fields.get("text"):
        values["text"] = text
    if type(id := row.get("id")) is str and id[-1:] in QUOTES:
        values["id"] = unquoted(id)
    if type(id := row.get("author_id")) is str and id[-1:] in QUOTES:
        values["author_id"] = unquoted(id)
    if type(author := row.get("author")) is str and is_stand_in(author):
        values["author"] = None
    if values:
        revise(fields, **values, is_reviewed=True)
    return not is_removed


def _plain(cell: Any) -> Any:
    """A cell's text. Chat programs save one that has links or bold type as a list of its parts."""
    if is_in_parts(cell):
        return "".join(part if isinstance(part, str) else part["text"] for part in cell)
    return as_plain_text(cell) or repaired(cell) if isinstance(cell, str) else cell


def is_in_parts(cell: object) -> bool:
    if not isinstance(cell, list) or not any(isinstance(part, dict) for part in cell):
        return False
    return all(isinstance(p.get("text") if isinstance(p, dict) else p, str) for p in cell)


def _title(cell: object) -> str:
    title = _plain(cell).strip() if isinstance(cell, str) else ""
    is_none = title.lower() in BLANKS or title[:3].lower() == "re:" or _REMOVED.fullmatch(title)
    return "" if is_none or SURROGATE.search(title) else title


def _with_lead(lead: str, body: Any) -> Any:
    """An article's description makes up for a body that is missing or cut short."""
    if isinstance(body, str) and (cut := _CUT_MARK.search(body)):
        start = body[: cut.start()]
        return lead if _under(start, lead) is lead else _under(lead, start)
    return lead if str(body).strip().lower() in BLANKS else body


def _under(title: str, body: Any) -> Any:
    """The title and then the body, unless the title only repeats the body's start.

    >>> _under("Late", "Twice now"), _under("Late aga…", "Late again"), _under("Late", None)
    ('Late\\nTwice now', 'Late again', 'Late')
    """
    if body is None or (isinstance(body, str) and body.strip().lower() in BLANKS):
        return title
    if not isinstance(body, str) or len(title) + len(body) >= MAX_TEXT_CHARS:
        return body
    start, words = " ".join(title.rstrip(".…").split()), " ".join(body.split())
    return body if words.startswith(start) else f"{title}\n{body.strip()}"


def to_event(
    fields: Fields | BadRecordError, dates: Dates, ids: DerivedIds
) -> Event | BadRecordError | None:
    """The event that a row stands for, or what is wrong with it. None if its post was removed."""
    if isinstance(fields, BadRecordError):
        return fields
    try:
        is_deletion = fields.get("action") in DELETING
        is_post = is_deletion or "unrepaired" not in fields or _review(fields)
        created_at, is_respelt = time_of(fields, dates)
        if is_deletion:
            ids.pass_over(deletion := deletion_of(fields, created_at))
            return deletion
        tweet = tweet_of(fields, created_at)
        if not is_respelt and _is_as_written(fields, tweet):
            ids.give(tweet, tweet)
        elif (drafts := _drafts(fields, tweet, dates)) is None:
            ids.give_anew(tweet)
        else:
            ids.give(tweet, _as_written(fields, dates), drafts)
        if fields.get("cells") and isinstance(tweet, Post):
            ids.add_cells(tweet, fields["cells"])
    except BadRecordError as error:
        return error
    except RecursionError:  # in spelling out a value that was only just shallow enough to decode
        return BadRecordError("is nested too deeply")
    return tweet if is_post else None  # A removed post still has its place among the rows.


def _drafts(fields: Fields, tweet: Tweet, dates: Dates) -> list[Tweet] | None:
    """The row before each revision, where that had another id, text, author or time.

    None if the row could not be read before its review, so that no release has stored it.
    """
    time, drafts = tweet.created_at, [tweet]
    for replaced in fields.get("revisions", ()):
        fields = fields | replaced
        try:
            if not _TIME_FIELDS.isdisjoint(replaced):
                with dates.apart("draft") as its:
                    time = time_of(fields, its)[0]
            draft = tweet_of(fields, time)
            drafts += [draft] if _identity(draft) != _identity(drafts[-1]) else []
        except MoodwireError:
            if "is_reviewed" in replaced:
                return None
    return drafts[1:]


def _is_as_written(fields: Fields, tweet: Tweet) -> bool:
    """Whether the tweet has just the id, text and author that its cells spell out."""
    if "written" in fields or "revisions" in fields:
        return False
    if tweet.author in BLANKS and not short(fields, "author"):
        return False
    if tweet.author_id and tweet.author == tweet.author_id != fields.get("author_id"):
        return False
    return tweet.id == str(fields.get("id")) or not tweet.id or bool(tweet.edit_id)


def _as_written(fields: Fields, dates: Dates) -> Tweet | None:
    """The row with no guess and no revision, or None if it cannot be read so."""
    for replaced in fields.get("revisions", ()):
        fields = fields | replaced
    if (cells := fields.get("written", fields)) is None:
        return None
    try:
        with dates.apart("literal") as its:
            return literal_tweet(cells, its)
    except MoodwireError:
        return None


def times_in(records: Iterable[Contents]) -> Iterator[str]:
    """The times as they are written, from which `Dates` learns the order of day and month."""
    for fields in itertools.chain.from_iterable(records):
        with suppress(BadRecordError):
            if isinstance(fields, dict):
                readings = fields, fields | fields.get("reviewed", {})
                yield from filter(None, map(written_time, readings))


class Events:
    """Turns the records of one source into events, and counts those that give none."""

    def __init__(self, ledger: Ledger, dates: Dates, is_stream: bool = True) -> None:
        self._ledger, self._dates, self._ids = ledger, dates, DerivedIds(is_stream)
        self._set_aside: Callable[[str, str], None] = ledger.set_aside

    @contextmanager
    def trial(self, refuse: Callable[[str, str], None]) -> Iterator["Events"]:
        """The same for records that will be read again, and so must not be counted yet."""
        its = copy.copy(self)
        its._ledger, its._set_aside = Ledger(lambda _: None), refuse
        with self._ids.trial():
            yield its

    def of(self, contents: Contents, place: str) -> Iterator[tuple[Event, Fields]]:
        if not contents:
            self._ledger.counts["not posts"] += 1
        deleted_id = None  # A record that names both a post and an account counts once.
        for fields in contents:
            event = to_event(fields, self._dates, self._ids)
            if event is None:
                self._ledger.counts["not posts"] += 1
                continue
            if isinstance(event, BadRecordError):
                self._set_aside(place, str(event))
                continue
            if not isinstance(event, Tweet) and event.id != deleted_id:
                self._ledger.counts["deletions"] += 1
                deleted_id = event.id
            yield event, cast(Fields, fields)

    def tweets_of(self, records: Iterable[Contents], place: str) -> list[Post | Parent]:
        events = (event for contents in records for event, _ in self.of(contents, place))
        return [event for event in events if isinstance(event, Post | Parent)]
