"""Files, folders and pipes as sources, each under the name that the user gave."""

import dataclasses
import functools
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from moodwire.connectors.files.reader import STDIN, Reader, check_readable, is_pipe, shown
from moodwire.connectors.services.together import named, start, stopped
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source

_EXPORT = re.compile(
    r"(?i)[^.~].*\.(?:[ct]sv|txt|tab|xlsx?|jsonl?|ndjson|parquet|gz)|tweets?(?:-part\d+)?\.js"
)
_LIST_EVERY_S = 0.5
_SETTLED_S = 2.0  # a file that changed more recently may still be being written
_GROWING_S = 10.0  # a file that has not settled in this time is followed as it grows
_LONGEST_NAME = 60  # in characters, so that a source's name fits a short field
_LOOK_EVERY_S = 1.0


def exports_in(folder: Path, passed_over: Callable[[str], None]) -> list[str]:
    """The exports in a folder and below it. Hidden files and folders are ignored."""
    found = []
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in files:
            path = Path(root, name)
            if _EXPORT.fullmatch(name) and path.is_file():
                found.append(str(path))
            elif not name.startswith((".", "~", "moodwire.")):
                passed_over(str(path))
    return sorted(found)


def _follow_folder(folder: Path, reader: Reader, emit: Emit) -> None:
    """Read a folder for ever. Settled files are read together, and a changing one is followed."""

    def fail(file: str, error: Exception) -> None:
        reader.ledger.of(file).fail(stopped(shown(file), error))

    passed_over = _passing_over(reader)
    versions: dict[str, tuple[int, int]] = {}
    first_seen_s: dict[str, float] = {}
    followed: set[str] = set()
    while True:
        settled, now_s = [], time.time()
        for name in (name for name in exports_in(folder, passed_over) if name not in followed):
            with suppress(FileNotFoundError):
                now = Path(name).stat()
                if versions.get(name) == (version := (now.st_mtime_ns, now.st_size)):
                    continue
                if name in versions or now_s - first_seen_s.setdefault(name, now_s) > _GROWING_S:
                    followed.add(name)
                    follower = functools.partial(reader.follow, name, is_patient=True)
                    start(shown(name), follower, reader.ledger.of(name).fail, emit)
                elif now.st_size and abs(now_s - now.st_mtime) > _SETTLED_S:
                    versions[name] = version
                    settled.append(name)
        if settled:
            for row in reader.in_order(settled, on_failure=fail).drain():
                emit(row.event)
        time.sleep(_LIST_EVERY_S)


def source_name(name: str) -> str:
    """A path's last part, which is the same from whichever folder the command is run."""
    return shown(Path(name).name or Path(name).resolve().name)[-_LONGEST_NAME:]


def given_source(file: str) -> str | None:
    """The `source` for the tweets of a file. Those from standard input get none."""
    return None if file == shown(STDIN) else source_name(file)


def following(name: str, reader: Reader, emit: Emit) -> None:
    """Emit the events of a file or a folder for ever, or those of a pipe until it ends."""
    ledger = reader.ledger.of(title := shown(name))
    emit = emit if name == STDIN else named(source_name(name), emit)
    reader = dataclasses.replace(reader, ledger=ledger)
    ledger.set_state(f"Reading {title}")
    if Path(name).is_dir():
        with _noting_absence(name, ledger):
            _follow_folder(Path(name), reader, emit)
        return
    check_readable(name)
    if is_pipe(name):
        reader.stream(name, emit)
    else:
        with _noting_absence(name, ledger):
            reader.follow(name, emit)
    ledger.set_state(f"Read {title} to its end")


@contextmanager
def _noting_absence(name: str, ledger: Ledger) -> Iterator[None]:
    """Show in the source's state when its file or folder is missing, while the reader waits."""
    path, title, ended = Path(name).absolute(), shown(name), threading.Event()

    def look() -> None:
        was_there = True
        while not ended.wait(_LOOK_EVERY_S):
            is_there = path.exists()
            if is_there and not was_there:
                ledger.report(f"Reading {title}")
            elif was_there and not is_there:
                ledger.stall(f"{title} is gone; waiting for it to come back")
            was_there = is_there

    threading.Thread(target=look, name=f"looking for {title}", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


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
    names: Sequence[str], reader: Reader, on_row: Callable[[], None], is_alone: bool
) -> Source:
    """A source of the files as they are now, sorted together so that a deletion reaches all."""
    titles: dict[str, str] = {}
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
    sorter = reader.in_order(list(titles), on_row, None if is_one_file else fail)

    def replay(emit: Emit) -> None:
        emits = {shown(file): named(source_name(title), emit) for file, title in titles.items()}
        for row in sorter.drain():
            emits[row.file](row.event)

    return replay


def _passing_over(reader: Reader) -> Callable[[str], None]:
    @functools.cache
    def tell_once(kind: str) -> None:
        reader.ledger.tell(
            f"Passing over the folder's {shown(kind)} files; name one to have it read"
        )

    return lambda file: tell_once(Path(file).suffix or "other")
