"""Runs a call that may hang, in a thread that the exit does not wait for."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(call: Callable[[], T], name: str) -> Future[T]:
    """An executor will not do, since Python waits for its threads before it exits."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # A call that has begun cannot be cancelled.

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future
