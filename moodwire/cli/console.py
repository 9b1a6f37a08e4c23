"""Messages and progress, on standard error."""

import functools
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, TypeVar

import typer
from rich import progress
from rich.console import Console

from moodwire import damage
from moodwire.connectors.notices.wording import headline
from moodwire.ledger import Ledger
from moodwire.records import Notice

T = TypeVar("T")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_EVERY_S, _LOG_AT_LEAST_EVERY_S = 10, 3600
LogFormat = Literal["text", "json"]


class _Messages(Console):
    log_format: LogFormat | None = None  # It is None while messages are printed bare.

    def on_broken_pipe(self) -> None:
        """The work goes on when its messages have nowhere to go. Rich's own would exit."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


console = _Messages(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def plain(text: str) -> str:
    """Text that cannot move the cursor or send the terminal a command."""
    return _CONTROL.sub(" ", text)


def tell(message: str, level: str = "INFO") -> None:
    _print(_entry(level, plain(message)) if console.log_format else plain(message))


def warn(message: str) -> None:
    tell(message, "WARNING")


def tell_address(address: str) -> None:
    tell(f"The page is at {address}, and metrics at {address}/metrics. Ctrl-C stops.")


def log_notice(notice: Notice) -> None:
    line, shift = plain(headline(notice)), notice.shift
    if shift and not shift.live:
        why = "history" if shift.pages else "no page"
        line += f" (from {shift.started_at:%Y-%m-%d %H:%M} UTC; {why})"
    logging.getLogger(__name__).info("%s", line)


def _entry(level: str, message: str) -> str:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))
    if console.log_format == "json":
        return json.dumps({"time": now, "level": level, "message": message})
    return f"{now} {level} {message}"


def _print(line: str) -> None:
    try:
        console.print(line)
    except OSError:  # The log's disk is full, or the terminal was closed.
        console.on_broken_pipe()


def finish_reading() -> None:
    """Exit with 1 if the store had damaged records, which were named as they were met."""
    if count := len(damage.found):
        warn(f"{count:,} damaged record{'s were' if count > 1 else ' was'} left out")
        raise typer.Exit(1)


def finish(ledger: Ledger) -> None:
    """Print the summary. Exit with 1 if rows or sources failed, or 2 if all did."""
    for remark in ledger.remarks:
        tell(remark)
    tell(ledger.summary())
    if (set_aside := ledger.counts["set aside"]) or ledger.failures:
        unread = set_aside + ledger.counts["not posts"]
        raise typer.Exit(2 if unread == ledger.counts.total() else 1)


@contextmanager
def counting(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and now and then a line in a log. Call the result with each advance."""
    bar = progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task, done, show_at = bar.add_task(title, total=total), 0, 0.0
    has_bar, started_s = console.is_terminal and not console.log_format, time.monotonic()
    log_at = started_s + _LOG_EVERY_S

    def advance(count: int) -> None:
        nonlocal done, show_at, log_at
        done += count
        if (now := time.monotonic()) < show_at or not (count or has_bar):
            return
        show_at = now + 0.1
        bar.update(task, completed=done)
        if now > log_at and not has_bar:  # The lines get rarer, as it may run for months.
            log_at = now + min(max(_LOG_EVERY_S, (now - started_s) / 10), _LOG_AT_LEAST_EVERY_S)
            tell(f"{title}: {done:,}" + (f" of {total:,}" if total else ""))

    if has_bar:
        bar.start()
    try:
        yield advance
    finally:
        if has_bar:
            with suppress(OSError):  # the terminal was closed
                bar.stop()


reading = functools.partial(counting, "Reading")


def track(steps: Sequence[T], title: str) -> Iterator[T]:
    with counting(title, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)


class _Entries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        lines = self.format(record).split("\n") if record.exc_info else [record.getMessage()]
        _print(_entry(record.levelname, "\n".join(map(plain, lines))))


def keep_log(form: LogFormat) -> None:
    """Give each message a time and a level from now on, unless it is text on a terminal."""
    console.log_format = None if form == "text" and console.is_terminal else form
    if form == "json":
        sys.excepthook = lambda *raised: logging.critical("moodwire failed", exc_info=raised)


def start_logging() -> None:
    """Show our messages and the libraries' errors. A client's errors reach us as exceptions."""
    console.log_format = None
    logging.basicConfig(level=logging.ERROR, format="%(message)s", handlers=[_Entries()])
    logging.getLogger("moodwire").setLevel(logging.INFO)
    for client in ("kafka", "elastic_transport", "opensearch"):
        logging.getLogger(client).setLevel(logging.CRITICAL)
