"""Serves the page, its API, /metrics and the probes, from a thread of its own."""

import asyncio
import base64
import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moodwire.dashboards.page.guard import AccessTokens, guard, is_loopback
from moodwire.errors import MoodwireError, PortError, UnavailableError
from moodwire.metrics import address_of
from moodwire.records import ConflictError

T = TypeVar("T")
_STATIC = Path(__file__).with_name("static")
_INDEX = _STATIC / "index.html"


def get(name: str, kind: type[T], answer: Callable[[T], object]) -> web.RouteDef:
    """A route of the API. `answer` is given the parameters of the address, as a `kind`."""

    async def handle(request: web.Request) -> web.Response:
        return await _answered(answer, _parameters(request, kind))

    return web.get(f"/api/{name}", handle)


def post(name: str, kind: type[T], answer: Callable[[T], object]) -> web.RouteDef:
    """A route of the API. `answer` is given the JSON body, as a `kind`."""

    async def handle(request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no form on another site can send
            raise web.HTTPUnsupportedMediaType(text="Send JSON.")
        return await _answered(answer, msgspec.json.decode(await request.read(), type=kind))

    return web.post(f"/api/{name}", handle)


async def _answered(answer: Callable[[T], object], asked: T) -> web.Response:
    """An answer may call the store or the model, so it runs off the event loop."""
    content = await asyncio.to_thread(answer, asked)
    return content if isinstance(content, web.Response) else json_reply(content)


def json_reply(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")


def stored(found: T | None) -> T:
    """What the store found for a tweet's id. If it found nothing, the request gets a 404."""
    if found is None:
        raise web.HTTPNotFound(text="That tweet is not stored; it may have been deleted.")
    return found


def _parameters(request: web.Request, kind: type[T]) -> T:
    """The parameters of the address. One that is empty counts as not given."""
    given = {name: value for name, value in request.query.items() if value}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        name = str(error).rpartition("$.")[2].rstrip("`")
        if name not in given:
            raise
        written = f"{name}={given[name][:60]}"
        raise MoodwireError(f"the address has {written}, which is not understood") from None


@web.middleware
async def _plain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turns our errors into replies of plain text, which the page shows as they are."""
    try:
        return await handler(request)
    except UnavailableError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
    except ConflictError as error:
        raise web.HTTPConflict(text=str(error)) from None
    except (MoodwireError, msgspec.DecodeError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def serve(
    routes: Iterable[web.RouteDef],
    host: str,
    port: int,
    tokens: AccessTokens,
    probes: Mapping[str, Callable[[], str | None]],
) -> str:
    """Start serving, and return the page's address.

    Port 0 takes a free one. Each probe has a path, and returns its fault if it has one.
    """
    if not tokens.full and not is_loopback(host):
        raise MoodwireError(
            f"on {host}, other machines could read the tweets; "
            "set MOODWIRE_TOKEN to a secret of 16 characters or more"
        )
    headers = _headers()

    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_INDEX)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"content-type": CONTENT_TYPE_LATEST})

    async def probe(request: web.Request) -> web.Response:
        fault = probes[request.path]()
        return web.Response(status=503 if fault else 200, text=f"{fault or 'ok'}\n")

    async def add_headers(_: web.Request, reply: web.StreamResponse) -> None:
        reply.headers.update(headers)

    app = web.Application(middlewares=[guard(tokens, probes), _plain_errors])
    app.add_routes(
        [*routes, web.get("/", index), web.get("/metrics", metrics), web.static("/static", _STATIC)]
    )
    app.add_routes(web.get(path, probe) for path in probes)
    app.on_response_prepare.append(add_headers)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None)
    loop.run_until_complete(runner.setup())
    try:
        loop.run_until_complete(web.TCPSite(runner, host, port).start())
    except OSError as error:
        raise PortError(host, port, error) from error
    threading.Thread(target=loop.run_forever, name="page", daemon=True).start()
    return address_of(host, runner.addresses[0][1])


def _headers() -> dict[str, str]:
    """The security headers of every reply.

    Only our own files and the import map may run, and no script may turn a string into markup.
    """
    import_map = _INDEX.read_text("utf-8").split('"importmap">')[1].split("</script>")[0]
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    return {
        "content-security-policy": f"default-src 'self'; script-src 'self' 'sha256-{digest}'; "
        "object-src 'none'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'; "
        "require-trusted-types-for 'script'",
        "cross-origin-resource-policy": "same-origin",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
        "cache-control": "no-cache",
    }
