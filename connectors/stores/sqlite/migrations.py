"""Brings a database of an earlier release up to date, in one transaction.

Release 0.1 wrote format 2, and release 0.2 wrote format 3.
"""

import ast
import logging
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from moodwire import damage
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.stores.migrations import (
    add_mentions,
    language_in,
    name_routes,
    shared_values,
)
from moodwire.connectors.stores.sqlite import database, mentions, text_index
from moodwire.connectors.stores.sqlite.database import FILE_NAME, FORMAT, SHIFT, TWEET, as_json
from moodwire.connectors.stores.sqlite.upkeep import STAMPED_S
from moodwire.errors import MoodwireError
from moodwire.records import ALL, DERIVED, Change, account_name
from moodwire.streams.alerting.state import BrandState
from moodwire.streams.brands.matcher import Matcher
from moodwire.streams.migrations import outline
from moodwire.text.queries import parse_brand
from moodwire.text.words import visible

log = logging.getLogger(__name__)

# These are made from the records, so an upgrade makes them anew.
_DROP_DERIVED = """
DROP TRIGGER tweet_removed; DROP TRIGGER tweet_changing; DROP TABLE mentions; DROP TABLE tallies;
"""
_COMPLETE_TWEETS = f"""
ALTER TABLE tweets ADD COLUMN original_author_id TEXT;
UPDATE tweets SET record = json_set(record, '$.undated', json('true'))
WHERE abs(time_s - received_s) < {STAMPED_S} AND json_valid(record);
UPDATE tweets SET author_id = account_name(author_id) WHERE author_id != account_name(author_id);
UPDATE tweets SET spellings = visible(spellings)
WHERE spellings != '' AND spellings != visible(spellings);
"""


def open_existing(folder: Path) -> None:
    """Check that the folder holds a store, and upgrade that if it is old."""
    if database.stored_format(folder) < FORMAT:
        held = database.lock(folder)
        try:
            with database.opened(folder) as db:
                upgrade(db)
        finally:
            held.release()


@contextmanager
def openable(folder: Path, upgraded: bool = True) -> Iterator[Path]:
    """The folder itself, or a temporary copy if it is read-only and must change to be opened."""
    files = database.database_files(folder)
    names = {path.name.removeprefix(FILE_NAME) for path in files}
    lacks_index = "-wal" in names and "-shm" not in names
    if not database.is_read_only(folder) or not (lacks_index or (upgraded and _is_behind(folder))):
        yield folder
        return
    log.info("%s is read-only and cannot be read as it is, so a copy is made in TMPDIR", folder)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for path in files:
            shutil.copyfile(path, copy / path.name)
        (open_existing if upgraded else database.stored_format)(copy)
        if upgraded:
            text_index.catch_up(copy)
        (copy / FILE_NAME).chmod(0o400)  # so that a change is refused, and not lost with the copy
        yield copy


def _is_behind(folder: Path) -> bool:
    if database.stored_format(folder) < FORMAT:
        return True
    with database.opened(folder) as db:
        return bool(text_index.lag(db))


def upgrade(db: sqlite3.Connection) -> None:
    """Only the holder of the folder's lock may call this."""
    if (version := database.format_of(db)) not in (2, 3, FORMAT):
        raise MoodwireError(f"the store has format {version}, which no release wrote")
    db.execute("PRAGMA journal_mode = WAL")  # a backup comes without it
    if version == FORMAT:
        return
    log.info("upgrading the store to format %d", FORMAT)
    db.create_function("spellings_of", 1, database.spellings)
    db.create_function("visible", 1, visible)
    db.create_function("account_name", 1, lambda id: id and account_name(id))
    db.create_function("is_whole", 3, lambda *row: bool(database.tweet_in(*row)))
    with db:
        former = database.script("migrations-from-2.sql") if version == 2 else ""
        database.begin_format(db, _DROP_DERIVED + former + _COMPLETE_TWEETS)
        if version == 2:
            text_index.rebuild(db)
            _fill_deletions(db)
            _upgrade_results(db, _fill_catalogue(db))
        db.execute(database.SCRUB_DUE)  # Both releases left traces of deleted tweets in the file.
        _fill_shared(db)
        _fill_mentions(db)
        for row in db.execute(f"SELECT {SHIFT} FROM shifts").fetchall():
            if (shift := database.shift_in(*row)) and name_routes(shift):
                db.execute("UPDATE shifts SET record = ? WHERE id = ?", [as_json(shift), shift.id])


def _fill_shared(db: sqlite3.Connection) -> None:
    values, moved = shared_values(db.execute("SELECT key, hour, CAST(value AS BLOB) FROM hours"))
    db.executemany("INSERT INTO shared VALUES (?, ?, NULL)", values.items())
    db.executemany("DELETE FROM hours WHERE key = ? AND hour = ?", moved)


def _fill_mentions(db: sqlite3.Connection) -> None:
    found = db.execute(f"SELECT arrival, time_s, {TWEET} FROM tweets WHERE is_result")
    while rows := found.fetchmany(1024):
        mentions.add_mentions(db, results := database.decoded(rows))
        if len(results) < len(rows):
            db.execute(database.REINDEX_DUE)  # which also removes the damaged tweets


def _fill_deletions(db: sqlite3.Connection) -> None:
    """An old deletion reached both a post and an account. Only Bluesky's ids say which it is."""
    copy = "INSERT INTO deletions SELECT ?, * FROM former_deletions WHERE id NOT GLOB ?"
    db.executemany(copy, [("post", "did:*"), ("account", "at://*")])
    db.execute("DROP TABLE former_deletions")


def _fill_catalogue(db: sqlite3.Connection) -> Matcher:
    """Format 2 kept, for each watched name, the repr of its parsed query and the muted authors."""
    queries, muted = {}, []
    for key, value in db.execute("SELECT * FROM state WHERE key GLOB 'query *'").fetchall():
        if not (found := re.fullmatch(r"(None|.*?\)) (\[.*\])", value.decode(), re.DOTALL)):
            continue  # no longer watched
        name, muted, written = key.removeprefix("query "), ast.literal_eval(found[2]), ""
        if name != ALL:
            written = _written(ast.parse(found[1], mode="eval").body, outermost=True)
            written = "" if _is_name(name, written) else written
            queries[name] = parse_brand(name, written)
            database.add_changes(db, [Change("brand", name, written)])
        with damage.skipping(f"the alerts' state {name!r}", "it starts afresh"):
            _note_basis(db, name, {"query": written, "muted": muted, "is_former": True})
    database.add_changes(db, [Change("muted", author, "") for author in muted])
    db.execute("DELETE FROM state WHERE key GLOB 'query *'")
    return Matcher(queries)


def _is_name(name: str, written: str) -> bool:
    try:
        return outline(parse_brand(name, "")) == outline(parse_brand(name, written))
    except MoodwireError:
        return False


def _written(node: ast.expr, outermost: bool = False) -> str:
    """The query's text, from the repr of a `Phrase` or a `Combined`."""
    assert isinstance(node, ast.Call)
    first, *rest = (keyword.value for keyword in node.keywords)
    if not rest:
        words = re.sub(r"(?<=\w{3}) s\b", "'s", " ".join(ast.literal_eval(first)))
        return f'"{words}"' if " " in words or words in ("and", "or", "not") else words
    assert isinstance(rest[0], ast.Tuple)
    operator, parts = ast.literal_eval(first), [_written(part) for part in rest[0].elts]
    if operator == "not":
        return f"NOT {parts[0]}"
    joined = f" {operator.upper()} ".join(parts)
    return joined if outermost else f"({joined})"


def _note_basis(db: sqlite3.Connection, name: str, basis: dict[str, object]) -> None:
    """Tell the saved detector which query its baseline is for. A brand without tweets had none."""
    key = f"detector {name}"
    row = db.execute("SELECT value FROM state WHERE key = ?", [key]).fetchone()
    saved = row[0] if row else BrandState().encode()
    state = msgspec.msgpack.decode(saved[1:]) | {"basis": basis}
    db.execute("REPLACE INTO state VALUES (?, ?)", [key, saved[:1] + msgspec.msgpack.encode(state)])


def _upgrade_results(db: sqlite3.Connection, named_in: Matcher) -> None:
    ids = DerivedIds()
    for rows in database.results_after(db, 0):
        changes = []
        for arrival, received_s, result in rows:
            result.language, alias = language_in(result), None
            add_mentions(result, named_in)
            is_dated = abs(result.time_s - received_s) > STAMPED_S
            if result.id.startswith(DERIVED) and is_dated:
                alias = ids.by_content(result)
            changes.append((as_json(result), alias, arrival))
        db.executemany("UPDATE tweets SET record = ?, alias = ? WHERE arrival = ?", changes)
