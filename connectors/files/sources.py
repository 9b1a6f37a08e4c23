"""Files, folders and pipes as sources, each under the name that the user gave."""

import dataclasses
import functools
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from moodwire.connectors.files.order import Sorter
from moodwire.connectors.files.reader import STDIN, Reader, check_readable, is_pipe, shown
from moodwire.connectors.services.together import named, start, stopped
from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source

_EXPORT = re.compile(
    r"(?i)[^.~].*\.(?:[ct]sv|txt|tab|xlsx?|jsonl?|ndjson|parquet|gz)|tweets?(?:-part\d+)?\.js"
)
_LIST_EVERY_S = 0.5
_SETTLED_S = 2.0  # a file that was changed since may still be on its way
_GROWING_S = 10.0

_LONGEST_NAME = 60  # of characters, so that it stays a short field
_LOOK_EVERY_S = 1.0


def exports_in(folder: Path, passed_over: Callable[[str], None]) -> list[str]:
    """In it and below it. Hidden files and folders are not looked at."""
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


def watch_folder(
    folder: Path,
    read: Callable[[list[str]], None],
    follow: Callable[[str], None],
    passed_over: Callable[[str], None],
) -> None:
    """For ever. Files that lie still are `read` together; one that goes on changing is followed."""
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
                    follow(name)
                elif now.st_size and abs(now_s - now.st_mtime) > _SETTLED_S:
                    versions[name] = version
                    settled.append(name)
        if settled:
            read(settled)
        time.sleep(_LIST_EVERY_S)


def source_name(name: str) -> str:
    """Without its folders, so that it is the same from wherever the command is run."""
    return shown(Path(name).name or Path(name).resolve().name)[-_LONGEST_NAME:]


def given_source(file: str) -> str | None:
    """For the tweets of a row's file. Standard input has no name to give."""
    return None if file == shown(STDIN) else source_name(file)


def following(name: str, reader: Reader, emit: Emit) -> None:
    """A file or a folder for ever, or a pipe to its end."""
    title = shown(name)
    ledger, emit = (
        reader.ledger.of(title),
        emit if name == STDIN else named(source_name(name), emit),
    )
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
    """A reader waits patiently for what was removed. Meanwhile, its state says so."""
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
    """The files and folders as they are now, in one time order, so that deletions reach all."""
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
    return functools.partial(_replay, sorter, {shown(file): titles[file] for file in titles})


def _replay(sorter: Sorter, titles: Mapping[str, str], emit: Emit) -> None:
    emits = {file: named(source_name(title), emit) for file, title in titles.items()}
    for row in sorter.drain():
        emits[row.file](row.event)


def _follow_folder(folder: Path, reader: Reader, emit: Emit) -> None:
    def fail(file: str, error: Exception) -> None:
        reader.ledger.of(file).fail(stopped(shown(file), error))

    def read(files: list[str]) -> None:
        for row in reader.in_order(files, on_failure=fail).drain():
            emit(row.event)

    def follow(file: str) -> None:
        follower = functools.partial(reader.follow, file, is_patient=True)
        start(shown(file), follower, reader.ledger.of(file).fail, emit)

    watch_folder(folder, read, follow, _passing_over(reader))


def _passing_over(reader: Reader) -> Callable[[str], None]:
    @functools.cache
    def tell_once(kind: str) -> None:
        reader.ledger.tell(
            f"Passing over the folder's {shown(kind)} files; name one to have it read"
        )

    return lambda file: tell_once(Path(file).suffix or "other")
