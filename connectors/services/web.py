"""How every service makes a request: through the user's proxy, and within limits of size and time.

Whatever goes wrong is a `DroppedError`. Its words never hold an address, a header or a body, since
any of those may be a secret.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import aiohttp
import msgspec
from requests.utils import get_environ_proxies
from yarl import URL

from moodwire.clock import Clock
from moodwire.connectors.retries import retry_after_s

T = TypeVar("T")
Sleep = Callable[[float], Awaitable[None]]

MOST_BYTES, MOST_S = 2**24, 60.0  # for one whole reply, once it is unpacked
_CONNECT_S, _REFUSAL_BYTES = 30, 2000
_ENDS = {aiohttp.WSMsgType[name] for name in ("CLOSE", "CLOSING", "CLOSED", "ERROR")}


class Transport(NamedTuple):
    """What a client makes its requests with, and how it tells the time and waits between them."""

    session: aiohttp.ClientSession
    clock: Clock
    sleep: Sleep


@dataclass
class DroppedError(Exception):
    """A request or a connection failed or was refused, and may be tried again."""

    why: str
    status: int | None = None  # None for a fault of the network
    retry_after_s: float = 0.0  # how long the service asks us to wait
    body: bytes = field(default=b"", repr=False)  # the start of a refusal's

    def __str__(self) -> str:
        return self.why

    @property
    def is_final(self) -> bool:
        """Whether the same request would get the same answer."""
        return bool(self.status and self.status < 500 and self.status not in (408, 429))

    def said(self, key: str) -> str:
        """What a refusal's JSON has under this key, or nothing."""
        with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
            return str(msgspec.json.decode(self.body, type=dict[str, Any]).get(key) or "")[:80]
        return ""


@dataclass
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    moved_to: str | None  # the new address, if only permanent redirects led there

    def json(self, type: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=type)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            raise DroppedError("sent a reply that cannot be read", self.status) from None


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_S),
        headers={"user-agent": f"moodwire/{version('moodwire')}"},
        middlewares=[_through_proxy],
    )


async def _through_proxy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp's `trust_env` ignores HTTPS_PROXY for a WebSocket, and sends logins from .netrc."""
    url = request.url
    proxies = get_environ_proxies(f"{url.scheme}://{url.host_subcomponent}:{url.port}")
    proxy = proxies.get(url.scheme) or proxies.get("https" if request.is_ssl() else "http")
    try:
        if proxy:
            request.update_proxy(URL(proxy if "://" in proxy else f"http://{proxy}"), None, None)
        return await send(request)
    except aiohttp.ClientError:  # A refused certificate is a ValueError too.
        raise
    except ValueError:
        raise DroppedError("a token, an address or the proxy's address is malformed") from None


async def fetch(
    session: aiohttp.ClientSession,
    url: str | URL,
    method: str = "GET",
    most_bytes: int = MOST_BYTES,
    **options: Any,
) -> Response:
    """A whole reply, whose status is a success or 304. The options are aiohttp's."""
    options.setdefault("timeout", aiohttp.ClientTimeout(total=MOST_S, connect=_CONNECT_S))
    async with opened(session, url, method, **options) as reply:
        body = bytearray()
        async for chunk in reply.content.iter_any():
            if len(body) + len(chunk) > most_bytes:
                raise DroppedError(f"sent a reply of over {most_bytes:,} bytes", reply.status)
            body += chunk
        is_moved = reply.history and all(step.status in (301, 308) for step in reply.history)
        return Response(
            reply.status, reply.headers, bytes(body), str(reply.url) if is_moved else None
        )


@asynccontextmanager
async def opened(
    session: aiohttp.ClientSession, url: str | URL, method: str = "GET", **options: Any
) -> AsyncIterator[aiohttp.ClientResponse]:
    """A reply that is read as it comes. The caller gives a `timeout`, and limits what it holds."""
    with _as_dropped():
        async with session.request(method, url, **options) as reply:
            if reply.status >= 300 and reply.status != 304:
                body = b""
                with suppress(aiohttp.ClientError, TimeoutError):  # The status holds without it.
                    body = await reply.content.read(_REFUSAL_BYTES)
                raise _refusal(reply.status, reply.headers, body)
            yield reply


@asynccontextmanager
async def websocket(
    session: aiohttp.ClientSession, url: str | URL, most_bytes: int = 2**22, **options: Any
) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
    """An open socket. A message of over `most_bytes` closes it."""
    timeout = aiohttp.ClientWSTimeout(ws_close=2)
    with _as_dropped():
        opening = session.ws_connect(url, timeout=timeout, max_msg_size=most_bytes, **options)
        async with await asyncio.wait_for(opening, MOST_S) as socket:
            yield socket


async def texts_of(
    socket: aiohttp.ClientWebSocketResponse, silence_s: float | None
) -> AsyncIterator[str]:
    """The socket's texts until it ends. A stalled server still pings, so that counts as silence."""
    while True:
        async with asyncio.timeout(silence_s):
            message = await socket.receive()
        if message.type in _ENDS:
            return
        if message.type is aiohttp.WSMsgType.TEXT:
            yield message.data


@contextmanager
def _as_dropped() -> Iterator[None]:
    try:
        yield
    except aiohttp.WSServerHandshakeError as error:
        raise _refusal(error.status, error.headers or {}) from None
    except aiohttp.ClientHttpProxyError as error:
        raise DroppedError(f"the proxy answered {error.status}") from None
    except TimeoutError:
        raise DroppedError("timed out") from None
    except aiohttp.ClientError as error:
        raise DroppedError(f"connection failed ({type(error).__name__})") from None


def _refusal(status: int, headers: Mapping[str, str], body: bytes = b"") -> DroppedError:
    why = "rate limited" if status == 429 else f"answered {status}"
    return DroppedError(why, status, retry_after_s(headers), body)
