"""Gives a whole exchange with a receiver one deadline, and limits how much of its replies is read.

The libraries time only single reads, so a receiver that sends a byte now and then could hold them
for ever. Apprise's plugins also open their own connections, and take no session from us. So two
functions that they all pass through are wrapped here. Outside an exchange, both work as before.
"""

import socket
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import urllib3
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from moodwire.errors import UnavailableError
from moodwire.threads import in_background

T = TypeVar("T")

_MOST_BYTES = 2**20
_GRACE_S = 1.0  # After the deadline, a call has this long to report what it has heard.

_current: ContextVar["Exchange | None"] = ContextVar("exchange", default=None)


class Exchange:
    def __init__(self, receiver: str, seconds: float) -> None:
        self._receiver, self._seconds = receiver, seconds
        self._until_s, self.bytes_left = time.monotonic() + seconds, _MOST_BYTES
        self.refusal: Response | None = None  # the last reply to Requests that was no success

    def run(self, call: Callable[[], T]) -> T:
        """Make the call in a thread. If that is late, it is left to fail at its next read."""

        def work() -> T:
            _current.set(self)
            return call()

        outcome = in_background(work, "exchange")
        if not wait([outcome], self._seconds + _GRACE_S).done:
            raise UnavailableError(f"{self._receiver} did not answer in {self._seconds:g} s")
        return outcome.result()

    def check(self) -> float:
        """Returns the seconds that are left."""
        if (left_s := self._until_s - time.monotonic()) <= 0:
            raise TimeoutError("the exchange took too long")
        if self.bytes_left <= 0:
            raise ConnectionAbortedError("the replies are too long")
        return left_s


def start_of(reply: urllib3.BaseHTTPResponse, most_bytes: int) -> bytes:
    """The start of a reply's body, or nothing if that never comes. Its status holds either way."""
    try:
        with suppress(urllib3.exceptions.HTTPError):
            return reply.read(most_bytes, decode_content=True)
        return b""
    finally:
        reply.close()


def _read_into(stream: Any, buffer: Any) -> int | None:
    """Both http.client and smtplib read their sockets through this."""
    if not (exchange := _current.get()):
        return _plain_read_into(stream, buffer)
    left_s = exchange.check()
    stream._sock.settimeout(min(left_s, stream._sock.gettimeout() or left_s))
    count = _plain_read_into(stream, buffer)
    exchange.bytes_left -= count or 0
    return count


def _send(adapter: HTTPAdapter, request: PreparedRequest, *more: Any, **options: Any) -> Response:
    """Requests would fail on a body that is cut off, and a notice that was taken would go again."""
    if not (exchange := _current.get()):
        return _plain_send(adapter, request, *more, **options)
    exchange.check()
    reply = _plain_send(adapter, request, *more, **options)
    reply._content = start_of(reply.raw, _MOST_BYTES // 4)
    exchange.refusal = reply if reply.status_code >= 300 else exchange.refusal
    return reply


_plain_read_into, _plain_send = socket.SocketIO.readinto, HTTPAdapter.send
socket.SocketIO.readinto, HTTPAdapter.send = _read_into, _send  # type: ignore[method-assign, assignment]
