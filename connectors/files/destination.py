"""Where output goes: standard output, or a file that appears only when it is whole."""

import errno
import glob
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from moodwire.errors import ClosedOutputError, MoodwireError

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def open_destination(path: Path | None, inputs: Sequence[Path] = ()) -> Iterator[BinaryIO]:
    """`inputs` are never written to. "-" among them is standard input."""
    name = path or "standard output"
    try:
        with _whole_file(path, inputs) if path else _standard_output() as stream:
            yield stream
    except BrokenPipeError:
        raise ClosedOutputError(f"{name} was closed before the end") from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise MoodwireError(
            f"cannot write {name}: {error.strerror}; make room, or name another --output"
        ) from error


def _standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise BrokenPipeError
    # Not sys.stdout's own buffer, which Python would try to write again at its exit.
    return open(sys.stdout.fileno(), "wb", closefd=False)


@contextmanager
def _whole_file(path: Path, inputs: Sequence[Path]) -> Iterator[BinaryIO]:
    if not path.parent.is_dir():
        raise MoodwireError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():  # a pipe or a device, which must stay one
        with path.open("wb") as stream:
            yield stream
        return
    if any(_is_same(path, source) for source in inputs):
        raise MoodwireError(f"{path} is also the input; name another --output")
    path = path.resolve()
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # by a killed run
        left.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # some disks say only now that they are full
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_same(path: Path, source: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0) if source == Path("-") else source.stat())
    return False
