"""The exports in a folder, and those that are put into it later."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_EXPORT = re.compile(
    r"(?i)[^.~].*\.(?:[ct]sv|txt|tab|xlsx?|jsonl?|ndjson|parquet|gz)|tweets?(?:-part\d+)?\.js"
)
_LOOK_EVERY_S = 0.5
_SETTLED_S = 2.0  # a file that was changed since may still be on its way
_GROWING_S = 10.0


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
        time.sleep(_LOOK_EVERY_S)
