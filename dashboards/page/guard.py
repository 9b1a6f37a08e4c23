"""Keeps other sites, and other machines, from reading the page or posting to it."""

import hmac
import ipaddress
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from moodwire.periods import DAY_S

_SIGN_IN = Path(__file__).with_name("static") / "sign-in.html"
_REMEMBERED_S = 400 * DAY_S  # the most that browsers allow
_READING_POSTS = {"/api/posts"}  # every other POST counts as a change
_WRONG = '<p class="problem" role="alert">That is not the token. It may have been changed.</p>'
MAY_CHANGE = web.RequestKey("may change", bool)
HAS_TOKEN = web.RequestKey("has token", bool)


class AccessTokens(NamedTuple):
    full: str | None = None
    read_only: str | None = None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(tokens: AccessTokens, public: Container[str]) -> Middleware:
    """A middleware that checks each request's origin and token. `public` paths need no token."""
    keys = [_Key(token, token == tokens.full) for token in tokens if token]

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at 127.0.0.1, but it cannot change the Host header.
        if not keys and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(
                text="Open this page as 127.0.0.1 or localhost, or set a token."
            )
        origin = request.headers.get("origin")
        is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        has_other_origin = origin and origin.partition("://")[2] != request.host
        if has_other_origin or (is_foreign and request.path != "/"):  # Any site may link to "/".
            raise web.HTTPForbidden(text="Other sites may not use this page.")
        if request.path in public or request.path.startswith("/static/"):  # code is no secret
            return await handler(request)
        if request.path == "/sign-out" and request.method == "POST":
            raise _signed_out(keys)
        request[HAS_TOKEN] = bool(keys)
        request[MAY_CHANGE] = not keys or (await _key_of(request, keys)).may_change
        looks = request.method in ("GET", "HEAD") or request.path in _READING_POSTS
        if not (looks or request[MAY_CHANGE]):
            raise web.HTTPForbidden(text="This token is read-only, and may change nothing.")
        return await handler(request)

    return check


class _Key:
    """A token, and the cookie that stands for it in a browser.

    All the ports of a host share their cookies, so the cookie's name is derived from the token.
    """

    def __init__(self, token: str, may_change: bool) -> None:
        self._token, self.may_change = token, may_change
        self.name = f"moodwire_{self._derived('name')[:12]}"
        self._value = self._derived("value")

    def _derived(self, purpose: str) -> str:
        return hmac.digest(ascii(self._token).encode(), purpose.encode(), "sha256").hex()

    def sign_in(self, request: web.Request, given: str) -> None:
        """If this is the token that was given, raise the redirect that sets its cookie."""
        if given.strip() and _same(_as_pasted(given), _as_pasted(self._token)):
            address = request.rel_url.without_query_params("token", "sign-in")
            onward = web.HTTPSeeOther(f".{address}")
            onward.set_cookie(
                self.name, self._value, max_age=_REMEMBERED_S, httponly=True, samesite="Lax"
            )
            raise onward

    def is_in(self, request: web.Request) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        return _same(bearer, self._token) or _same(request.cookies.get(self.name, ""), self._value)


async def _key_of(request: web.Request, keys: list[_Key]) -> _Key:
    """The first key that the request has.

    If the request signs in, or has yet to, the reply to it is raised instead.
    """
    found = next((key for key in keys if key.is_in(request)), None)
    if request.path == "/":
        is_typed = request.method == "POST"
        given = str((await request.post() if is_typed else request.query).get("token", ""))
        for key in keys:
            key.sign_in(request, given)
        if not found or is_typed or "sign-in" in request.query:
            form = _SIGN_IN.read_text("utf-8").replace("<!-- problem -->", _WRONG if given else "")
            raise web.HTTPUnauthorized(text=form, content_type="text/html")
    if not found:
        raise web.HTTPUnauthorized(text="this needs the token; load the page again to give it")
    return found


def _signed_out(keys: list[_Key]) -> web.HTTPSeeOther:
    onward = web.HTTPSeeOther("./")
    for key in keys:
        onward.del_cookie(key.name)
    return onward


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(ascii(given), ascii(secret))


def _as_pasted(token: str) -> str:
    """Copying a token often adds a blank, and in an address a + is read as a space."""
    return token.replace("+", " ").strip()
