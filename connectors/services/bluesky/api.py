"""Requests to Bluesky's API, within its limits, with or without a login."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from moodwire.connectors.retries import retry_after_s
from moodwire.connectors.services.web import DroppedError, Response, Transport, fetch
from moodwire.errors import MoodwireError
from moodwire.settings import Settings

T = TypeVar("T")
Parameters = Sequence[tuple[str, str]]

_MOST_REQUESTS, _WINDOW_S = 2500, 300  # A server takes 3,000 from one address in that time.
_AT_ONCE, _MOST_FAULTS = 4, 2


def may_ask(settings: Settings, address: str) -> bool:
    """Whether an address is the user's choice, or Bluesky's own beside Bluesky's own stream.

    Whoever reads another stream may have a network of their own, and Bluesky must not hear of it.
    """
    is_bluesky = all(str(url.host).endswith(".bsky.network") for url in settings.bluesky_url)
    return is_bluesky or address in settings.model_fields_set


class Xrpc:
    """Calls one server's methods. Once that asks for a pause, no request is sent before its end."""

    def __init__(self, url: object, transport: Transport, most_s: float) -> None:
        self._url = str(url)
        self._session, self._clock, self._sleep = transport
        self._timeout, self._turns = aiohttp.ClientTimeout(most_s), asyncio.Semaphore(_AT_ONCE)
        self._sent_s: deque[float] = deque([-_WINDOW_S] * _MOST_REQUESTS, _MOST_REQUESTS)
        self._paused_until_s = 0.0

    async def get(self, method: str, query: Parameters, type: type[T], patience_s: float = 0) -> T:
        """Within `patience_s`, it waits out a rate limit, and tries again after a passing fault."""
        until_s, faults = self._clock.timer_s() + patience_s, 0
        while True:
            try:
                async with self._turns:
                    return (await self._get(method, query)).json(type)
            except DroppedError as error:
                faults += error.status != 429
                wait_s = max(1, error.retry_after_s)
                is_late = self._clock.timer_s() + wait_s > until_s
                if error.is_final or faults > _MOST_FAULTS or is_late:
                    raise
            await self._sleep(wait_s)

    async def _get(self, method: str, query: Parameters) -> Response:
        return await self._send("GET", self._url, method, params=query)

    async def _send(self, verb: str, server: str, method: str, **options: Any) -> Response:
        now_s = self._clock.timer_s()
        if (wait_s := max(self._paused_until_s, self._sent_s[0] + _WINDOW_S) - now_s) > 0:
            raise DroppedError("rate limited", 429, wait_s)
        self._sent_s.append(now_s)
        url = f"{server.rstrip('/')}/xrpc/{method}"
        try:
            reply = await fetch(self._session, url, verb, timeout=self._timeout, **options)
        except DroppedError as error:
            self._pause(error.retry_after_s)
            raise
        self._pause(retry_after_s(reply.headers))
        return reply

    def _pause(self, seconds: float) -> None:
        self._paused_until_s = max(self._paused_until_s, self._clock.timer_s() + seconds)


class _Endpoint(msgspec.Struct, rename="camel"):
    id: str = ""
    service_endpoint: Any = ""


class _DidDocument(msgspec.Struct):
    service: list[_Endpoint] = []


class _Tokens(msgspec.Struct, rename="camel"):
    access_jwt: str
    refresh_jwt: str
    did_doc: _DidDocument | None = None


class LoggedIn(Xrpc):
    """Logs in at the first request, and then renews that session. The tokens are never stored."""

    def __init__(self, settings: Settings, transport: Transport) -> None:
        super().__init__(settings.bluesky_login_url, transport, most_s=60)
        handle, password = settings.bluesky_handle or "", settings.bluesky_password
        self._login = {
            "identifier": handle.strip().removeprefix("@"),
            "password": password and password.get_secret_value().strip(),
        }
        self._tokens: _Tokens | None = None
        self._server, self._renewing = self._url, asyncio.Lock()
        self._refusal: MoodwireError | None = None  # An account may log in only 300 times a day.

    async def _get(self, method: str, query: Parameters) -> Response:
        async def ask(tokens: _Tokens) -> Response:
            headers = _bearing(tokens.access_jwt)
            return await self._send("GET", self._server, method, params=query, headers=headers)

        tokens = await self._other_than(None)
        try:
            return await ask(tokens)
        except DroppedError as error:
            if error.status != 401 and error.said("error") not in ("ExpiredToken", "InvalidToken"):
                raise
        return await ask(await self._other_than(tokens))

    async def _other_than(self, expired: _Tokens | None) -> _Tokens:
        async with self._renewing:
            if self._tokens is None or self._tokens is expired:
                self._tokens = (expired and await self._refreshed(expired)) or await self._created()
                self._server = self._own_server(self._tokens) or self._server
            return self._tokens

    async def _refreshed(self, tokens: _Tokens) -> _Tokens | None:
        method, headers = "com.atproto.server.refreshSession", _bearing(tokens.refresh_jwt)
        try:
            return (await self._send("POST", self._url, method, headers=headers)).json(_Tokens)
        except DroppedError as error:
            if error.is_final:
                return None
            raise

    async def _created(self) -> _Tokens:
        if self._refusal:
            raise self._refusal
        method = "com.atproto.server.createSession"
        try:
            reply = await self._send(
                "POST", self._url, method, json=self._login, allow_redirects=False
            )
            return reply.json(_Tokens)
        except DroppedError as error:
            if not error.is_final:
                raise
            self._refusal = MoodwireError(
                f"the login was refused ({error.said('error') or error}); check "
                "MOODWIRE_BLUESKY_HANDLE, and that MOODWIRE_BLUESKY_PASSWORD is an app password"
            )
            raise self._refusal from None

    def _own_server(self, tokens: _Tokens) -> str | None:
        """The account's own server, if the login names one that is reached as safely."""
        for endpoint in tokens.did_doc.service if tokens.did_doc else ():
            address = str(endpoint.service_endpoint)
            is_safe = address.startswith(("https://", f"{URL(self._url).scheme}://"))
            if endpoint.id.endswith("#atproto_pds") and is_safe:
                return address
        return None


def _bearing(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}
