"""Keeps other sites, and other machines, from reading the page or posting to it."""

import hmac
import ipaddress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_SIGN_IN = Path(__file__).with_name("static") / "sign-in.html"
_REMEMBERED_S = 400 * 86_400  # the most that browsers allow


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(token: str | None) -> Middleware:
    lock = _Lock(token) if token else None

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at 127.0.0.1, but it cannot change the Host header.
        if not lock and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(
                text="Open this page as 127.0.0.1 or localhost, or set a token."
            )
        origin = request.headers.get("origin")
        foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (origin and origin.partition("://")[2] != request.host) or (
            foreign and request.path != "/"
        ):
            raise web.HTTPForbidden(text="Other sites may not use this page.")
        if lock and not request.path.startswith("/static/"):  # the page's own code is no secret
            await lock.check(request)
        return await handler(request)

    return check


class _Lock:
    """A host's ports share their cookies, so each token has a cookie of its own name."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._name = f"moodwire_{self._derived('name')[:12]}"
        self._value = self._derived("value")

    def _derived(self, purpose: str) -> str:
        return hmac.digest(ascii(self._token).encode(), purpose.encode(), "sha256").hex()

    async def check(self, request: web.Request) -> None:
        """Raises the reply to a request that signs in, or has yet to."""
        if request.path == "/":
            typed = str((await request.post()).get("token", ""))
            linked = request.query.get("token", "")  # where a + is read as a space
            if _same(typed, self._token) or _same(_spaced(linked), _spaced(self._token)):
                onward = web.HTTPSeeOther(f".{request.rel_url.without_query_params('token')}")
                onward.set_cookie(
                    self._name, self._value, max_age=_REMEMBERED_S, httponly=True, samesite="Lax"
                )
                raise onward
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if _same(bearer, self._token) or _same(request.cookies.get(self._name, ""), self._value):
            return
        if request.path == "/":
            raise web.HTTPUnauthorized(text=_SIGN_IN.read_text("utf-8"), content_type="text/html")
        raise web.HTTPUnauthorized(text="this needs the token; load the page again to give it")


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(ascii(given), ascii(secret))


def _spaced(token: str) -> str:
    return token.replace("+", " ")
