"""Copies the store to a new folder, while `watch` may be writing to it."""

import glob
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from moodwire.connectors.stores.sqlite import database, text_index
from moodwire.connectors.stores.sqlite.database import FILE_NAME, opened
from moodwire.connectors.stores.sqlite.upkeep import scrub
from moodwire.errors import MoodwireError

_UNFINISHED = ".partial"


def back_up(folder: Path, output: Path) -> int:
    """Copy the store without changing or upgrading it, and return its number of tweets.

    The copy is made under a hidden name, so `output` has a store only once that is whole.
    """
    version, output = database.stored_format(folder), output.resolve()
    is_new = not output.exists()
    place, prefix = (output.parent, f".{output.name}.") if is_new else (output, ".backup.")
    left = set(place.glob(f"{glob.escape(prefix)}*{_UNFINISHED}"))  # a killed run leaves these
    if not is_new and not (output.is_dir() and left.issuperset(output.iterdir())):
        raise MoodwireError(f"{output} is there already; name a new or an empty folder")
    for path in left:
        shutil.rmtree(path)
    place.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(_UNFINISHED, prefix, place))
    try:
        count = _copy_store(folder, work, version)
        # `produce` keeps its cursors in files beside the database.
        cursors = [shutil.copy(path, work) for path in folder.glob("*.bookmark-*")]
        files = [*map(Path, cursors), work / FILE_NAME]
        for path in (*files, work):
            _sync(path)
        for path in [work] if is_new else files:
            path.rename(output if is_new else output / path.name)
        _sync(place)
    except sqlite3.Error as error:
        raise MoodwireError(f"cannot copy {folder} to {output}: {error}; no copy is kept") from None
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return count


def _copy_store(folder: Path, work: Path, version: int) -> int:
    """The copy is one snapshot. It includes the write-ahead log, and has no deleted words."""
    database.make_private(work)
    with opened(folder) as db:
        db.execute("VACUUM INTO ?", [str(work / FILE_NAME)])
    if version == database.FORMAT:
        text_index.catch_up(work)
    with opened(work) as copy:
        if version >= 3:  # the first format that notes when a scrub is due
            scrub(copy)
        return int(copy.execute("SELECT count(*) FROM tweets WHERE is_result").fetchone()[0])


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
