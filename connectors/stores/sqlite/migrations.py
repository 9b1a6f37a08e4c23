"""Makes the database, or brings one of an earlier release up to date, in one transaction."""

import ast
import logging
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import msgspec

from moodwire import damage
from moodwire.connectors.columns.ids import PREFIX, DerivedIds
from moodwire.connectors.stores.migrations import add_mentions, language_in
from moodwire.connectors.stores.sqlite.catalogue import append
from moodwire.connectors.stores.sqlite.database import (
    FILE_NAME,
    FORMAT,
    as_json,
    database_files,
    format_of,
    is_read_only,
    lock,
    opened,
    spellings,
    stored_format,
    tweet_in,
)
from moodwire.connectors.stores.sqlite.mentions import add_all_mentions
from moodwire.errors import MoodwireError
from moodwire.records import ALL, Change, Result
from moodwire.streams.alerting.state import BrandState
from moodwire.streams.brands.matcher import Matcher
from moodwire.text.queries import outline, parse_brand

log = logging.getLogger(__name__)


def open_existing(folder: Path) -> None:
    """For a command other than `watch`: the folder must hold a store, which it may upgrade."""
    if stored_format(folder) < FORMAT:
        held = lock(folder)
        try:
            with opened(folder) as db:
                upgrade(db)
        finally:
            held.release()


@contextmanager
def openable(folder: Path, upgraded: bool = True) -> Iterator[Path]:
    """The folder itself, or a passing copy of a read-only one that must change to be opened."""
    files = database_files(folder)
    names = {path.name.removeprefix(FILE_NAME) for path in files}
    lacks_index = "-wal" in names and "-shm" not in names
    if not is_read_only(folder) or not (
        lacks_index or (upgraded and stored_format(folder) < FORMAT)
    ):
        yield folder
        return
    log.info("%s is read-only and cannot be read as it is, so a copy is made in TMPDIR", folder)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for path in files:
            shutil.copyfile(path, copy / path.name)
        (open_existing if upgraded else stored_format)(copy)
        (copy / FILE_NAME).chmod(0o400)  # so that a change is refused, and not lost with the copy
        yield copy


def upgrade(db: sqlite3.Connection) -> None:
    """Only the holder of the lock may."""
    if (version := format_of(db)) not in (0, 2, 3, FORMAT):
        raise MoodwireError(f"the store has format {version}, which no release wrote")
    if not version:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.execute("PRAGMA journal_mode = WAL")  # a backup comes without it
    if version == FORMAT:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        if version == 2:
            log.info("upgrading the store to format %d", FORMAT)
            db.create_function("spellings_of", 1, spellings)
            db.create_function("is_whole", 3, lambda *row: bool(tweet_in(*row)))
            _run(db, "from-format-2.sql")
            _upgrade_results(db, _fill_catalogue(db))
        _run(db, "from-format-3.sql" if version else "tables.sql")
        if version < 3:
            _run(db, "mentions.sql")
            add_all_mentions(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _run(db: sqlite3.Connection, script: str) -> None:
    """Statement by statement, since `executescript` would commit first."""
    statement = ""
    for line in files(__package__).joinpath(script).read_text("utf-8").splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            db.execute(statement)
            statement = ""


def _fill_catalogue(db: sqlite3.Connection) -> Matcher:
    """Format 2 kept each watched name as the repr of its parsed query, and of the muted authors."""
    queries, muted = {}, []
    for key, value in db.execute("SELECT * FROM state WHERE key GLOB 'query *'").fetchall():
        if not (found := re.fullmatch(r"(None|.*?\)) (\[.*\])", value.decode(), re.DOTALL)):
            continue  # no longer watched
        name, muted, written = key.removeprefix("query "), ast.literal_eval(found[2]), ""
        if name != ALL:
            written = _written(ast.parse(found[1], mode="eval").body, outermost=True)
            written = "" if _is_name(name, written) else written
            queries[name] = parse_brand(name, written)
            append(db, [Change("brand", name, written)])
        with damage.skipping(f"the alerts' state {name!r}", "it starts afresh"):
            _note_basis(db, name, {"query": written, "muted": muted, "is_former": True})
    append(db, [Change("muted", author, "") for author in muted])
    db.execute("DELETE FROM state WHERE key GLOB 'query *'")
    return Matcher(queries)


def _is_name(name: str, written: str) -> bool:
    try:
        return outline(parse_brand(name, "")) == outline(parse_brand(name, written))
    except MoodwireError:
        return False


def _written(node: ast.expr, outermost: bool = False) -> str:
    """From `Phrase(terms=...)` or `Combined(operator=..., parts=...)`."""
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
    query = (
        "SELECT arrival, received_s, record FROM tweets WHERE arrival > ? AND is_result "
        "ORDER BY arrival LIMIT 1024"
    )
    ids, position = DerivedIds(), 0
    while rows := db.execute(query, [position]).fetchall():
        position, changes = rows[-1][0], []
        for arrival, received_s, record in rows:
            result, alias = msgspec.json.decode(record, type=Result), None
            result.language = language_in(result)
            add_mentions(result, named_in)
            is_dated = abs(result.time_s - received_s) > 1e-3  # or it was given its arrival
            if result.id.startswith(PREFIX) and is_dated:
                alias = ids.by_content(result)
            changes.append((as_json(result), alias, arrival))
        db.executemany("UPDATE tweets SET record = ?, alias = ? WHERE arrival = ?", changes)
