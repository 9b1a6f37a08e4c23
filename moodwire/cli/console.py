"""Messages and progress, on standard error."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import typer
from rich import progress
from rich.console import Console

from moodwire.ledger import Ledger

T = TypeVar("T")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_EVERY_S = 10


class _Messages(Console):
    def on_broken_pipe(self) -> None:
        """The work goes on when its messages have nowhere to go. Rich would exit."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


console = _Messages(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def plain(text: str) -> str:
    """Text that cannot move the cursor or send the terminal a command."""
    return _CONTROL.sub(" ", text)


def tell(message: str) -> None:
    try:
        console.print(plain(message))
    except OSError:  # a log on a full disk
        console.on_broken_pipe()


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
    log_at = time.monotonic() + _LOG_EVERY_S

    def advance(count: int) -> None:
        nonlocal done, show_at, log_at
        done += count
        if (now := time.monotonic()) < show_at or not (count or console.is_terminal):
            return
        show_at = now + 0.1
        bar.update(task, completed=done)
        if now > log_at and not console.is_terminal:
            log_at = now + _LOG_EVERY_S
            tell(f"{title}: {done:,}" + (f" of {total:,}" if total else ""))

    if console.is_terminal:
        bar.start()
    try:
        yield advance
    finally:
        if console.is_terminal:
            bar.stop()


def track(steps: Sequence[T], title: str) -> Iterator[T]:
    with counting(title, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)


def start_logging() -> None:
    """Our own messages, and the libraries' errors. Our clients' errors come back as ours."""
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("moodwire").setLevel(logging.INFO)
    for client in ("kafka", "elastic_transport", "opensearch"):
        logging.getLogger(client).setLevel(logging.CRITICAL)
