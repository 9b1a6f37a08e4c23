"""Files, folders and pipes as sources, each under the name that the user gave."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import UNSET

from moodwire.connectors.files.following import Follower
from moodwire.connectors.files.mending import Notebook
from moodwire.connectors.files.reader import STDIN, Reader, check_readable, is_pipe, shown
from moodwire.connectors.services.together import stopped
from moodwire.errors import MoodwireError
from moodwire.ports import Emit, Source
from moodwire.records import Bookmark, Event, Tweet

_EXPORT = re.compile(
    r"(?i)[^.~].*\.(?:[ct]sv|txt|tab|xlsx?|jsonl?|ndjson|parquet|gz)|tweets?(?:-part\d+)?\.js"
)
_LONGEST_NAME = 60  # in characters, so that a source's name fits a short field


def exports_in(folder: Path, passed_over: Callable[[str], None]) -> list[str]:
    """The exports in a folder and below it. Hidden files and folders are ignored."""

    def check(error: OSError) -> None:
        """A lack of descriptors or a failing disk must not pass for an empty folder."""
        if not isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
            raise error

    found = []
    for root, folders, files in os.walk(folder, onerror=check):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in files:
            path = Path(root, name)
            if _EXPORT.fullmatch(name) and path.is_file():
                found.append(str(path))
            elif not name.startswith((".", "~", "moodwire.")):
                passed_over(str(path))
    return sorted(found)


def source_name(name: str) -> str:
    """A path's last part, which is the same from whichever folder the command is run."""
    return shown(Path(name).name or Path(name).resolve().name)[-_LONGEST_NAME:]


def given_source(file: str) -> str | None:
    """The `source` for the tweets of a file. Those from standard input get none."""
    return None if file == shown(STDIN) else source_name(file)


def following(name: str, reader: Reader, emit: Emit, bookmarks: Mapping[str, bytes]) -> None:
    """Emit the events of a file or a folder for ever, or those of a pipe until it ends."""
    ledger = reader.ledger.of(title := shown(name))
    emit = emit if name == STDIN else _named(source_name(name), emit)
    reader = dataclasses.replace(reader, ledger=ledger)
    ledger.set_state(f"Reading {title}")
    if Path(name).is_dir() or not is_pipe(name):
        follower(name, reader, bookmarks).run(emit)
    check_readable(name)
    reader.stream(name, emit)
    ledger.set_state(f"Read {title} to its end")


def follower(name: str, reader: Reader, bookmarks: Mapping[str, bytes]) -> Follower:
    passed_over = _passing_over(reader)

    def listing() -> tuple[list[str], list[str]]:
        others: list[str] = []
        exports = exports_in(Path(name), others.append)
        for other in others:
            passed_over(other)
        return exports, others

    return Follower(name, reader, bookmarks, listing if Path(name).is_dir() else None)


def files_in(names: Sequence[str], reader: Reader) -> list[str]:
    """The names, with each folder's exports in its place."""
    files = []
    for name in names:
        found = exports_in(Path(name), _passing_over(reader)) if Path(name).is_dir() else [name]
        if not found:
            raise MoodwireError(f"{shown(name)}: no export was found in it")
        files += found
    return files


def replaying(
    names: Sequence[str],
    reader: Reader,
    on_row: Callable[[], None],
    is_alone: bool,
    bookmarks: Mapping[str, bytes],
) -> Source:
    """A source of the files as they are now, sorted together so that a deletion reaches all."""
    titles: dict[str, str] = {}
    notebooks = {shown(name): Notebook(name, bookmarks) for name in names}
    for name in names:
        title, is_folder = shown(name), Path(name).is_dir()
        reader.ledger.of(title).set_state(f"Reading {title}")
        files = exports_in(Path(name), _passing_over(reader)) if is_folder else [name]
        if not files:
            reader.ledger.of(title).fail(f"{title}: no export was found in it")
        titles |= dict.fromkeys(files, title)

    def fail(file: str, error: Exception) -> None:
        reader.ledger.of(titles[file]).fail(stopped(shown(file), error))

    is_one_file = is_alone and list(titles) == list(names)
    sorter = reader.in_order(
        list(titles),
        on_row,
        None if is_one_file else fail,
        lambda file, rows: notebooks[titles[file]].mended(file, rows),
    )

    def replay(emit: Emit) -> None:
        emits = {shown(file): _named(source_name(title), emit) for file, title in titles.items()}
        for row in sorter.drain():
            emits[row.file](row.event)
        for notebook in notebooks.values():
            notebook.save(emit)

    return replay


def _named(name: str, emit: Emit) -> Emit:
    """An `emit` that marks each tweet with a file's name, and keeps its row's own source."""

    def emit_named(event: Event | Bookmark) -> None:
        if isinstance(event, Tweet):
            event.source = event.source or name
            event.source_file = UNSET if event.source == name else name
        emit(event)

    return emit_named


def _passing_over(reader: Reader) -> Callable[[str], None]:
    @functools.cache
    def tell_once(kind: str) -> None:
        reader.ledger.tell(
            f"Passing over the folder's {shown(kind)} files; name one to have it read"
        )

    return lambda file: tell_once(Path(file).suffix or "other")
