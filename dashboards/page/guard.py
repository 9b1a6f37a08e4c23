"""Keeps other sites, and other machines, from reading the page or posting to it."""

import hmac
import ipaddress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

HEADERS = {
    # Plotly writes its own styles. No script runs but the files that we serve.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_COOKIE = "moodwire_token"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def guard(token: str | None) -> Middleware:
    def is_token(given: str) -> bool:
        return bool(token) and hmac.compare_digest(ascii(given), ascii(token))

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at 127.0.0.1, but it cannot change the Host header.
        if not token and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(
                text="Open this page as 127.0.0.1 or localhost, or set a token."
            )
        origin = request.headers.get("origin")
        foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (origin and origin.partition("://")[2] != request.host) or (
            foreign and request.path != "/"
        ):
            raise web.HTTPForbidden(text="Other sites may not use this page.")
        if not token:
            return await handler(request)
        if request.path == "/" and is_token(request.query.get("token", "")):
            onward = web.HTTPSeeOther(request.rel_url.without_query_params("token"))
            onward.set_cookie(_COOKIE, token, httponly=True, samesite="Lax")
            raise onward
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (is_token(bearer) or is_token(request.cookies.get(_COOKIE, ""))):
            raise web.HTTPUnauthorized(text="Add ?token=YOUR_TOKEN to the address.")
        return await handler(request)

    return check
