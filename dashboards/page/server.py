"""Serves the page, its API and /metrics, from a thread of its own."""

import asyncio
import threading
from importlib.metadata import distribution
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from moodwire.dashboards.page.api import Api
from moodwire.dashboards.page.guard import HEADERS, guard, is_loopback
from moodwire.dashboards.page.messages import plain_errors
from moodwire.errors import MoodwireError, PortError

_STATIC = Path(__file__).with_name("static")


def serve(api: Api, host: str, port: int, token: str | None) -> str:
    """The page's address. Port 0 takes a free one."""
    if not token and not is_loopback(host):
        raise MoodwireError(
            f"on {host}, other machines could read the tweets; "
            "set MOODWIRE_TOKEN to a secret of 16 characters or more"
        )
    # Found without importing Plotly, which is slow. Only its script is used.
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    files = {"/": _STATIC / "index.html", "/plotly.min.js": Path(str(plotly))}
    files |= {f"/{path.name}": path for path in _STATIC.iterdir()}

    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(files[request.path])

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"content-type": CONTENT_TYPE_LATEST})

    async def add_headers(_: web.Request, reply: web.StreamResponse) -> None:
        reply.headers.update(HEADERS)

    app = web.Application(middlewares=[guard(token), plain_errors])
    app.add_routes(
        [*api.routes(), web.get("/metrics", metrics), *(web.get(f, file) for f in files)]
    )
    app.on_response_prepare.append(add_headers)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None)
    loop.run_until_complete(runner.setup())
    try:
        loop.run_until_complete(web.TCPSite(runner, host, port).start())
    except OSError as error:
        raise PortError(host, port, error) from error
    threading.Thread(target=loop.run_forever, name="page", daemon=True).start()
    return f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
