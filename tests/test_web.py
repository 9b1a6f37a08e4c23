"""The one way in which the services make a request: its limits, its proxy and its secrets."""

import asyncio
import gzip
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from moodwire.connectors.services import web as client
from moodwire.connectors.services.web import DroppedError, fetch, open_session, websocket


async def reply_to(request):
    kind = request.match_info["kind"]
    if kind == "packed":
        return web.Response(body=gzip.compress(b" " * 2**22), headers={"content-encoding": "gzip"})
    if kind in ("301", "302"):
        return web.Response(status=int(kind), headers={"location": "/200/new"})
    if kind.isdecimal():
        return web.Response(status=int(kind), text="s3cret", headers={"retry-after": "120"})
    if kind == "socket":
        await (socket := web.WebSocketResponse()).prepare(request)
        for text in ("hello", "x" * 2000, "unheard"):
            await socket.send_str(text)
        await socket.receive()
        return socket
    await (reply := web.StreamResponse()).prepare(request)
    while True:
        await reply.write(b" " * 2**16 if kind == "endless" else b" ")
        await asyncio.sleep(0 if kind == "endless" else 0.02)


@asynccontextmanager
async def serving():
    app = web.Application()
    app.router.add_get("/{kind}/{secret}", reply_to)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        async with open_session() as session:
            yield session, f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def fetched(kind, **options):
    async def main():
        async with serving() as (session, address):
            return await fetch(session, f"http://{address}/{kind}/s3cret", **options)

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("endless", "sent a reply of over 1,048,576 bytes"),
        ("packed", "sent a reply of over 1,048,576 bytes"),
        ("dripping", "timed out"),
        ("404", "answered 404"),
        ("429", "rate limited"),
    ],
)
def test_a_reply_has_limits_and_its_error_no_secret(kind, why, monkeypatch):
    monkeypatch.setattr(client, "MOST_S", 0.2 if kind == "dripping" else 60)
    with pytest.raises(DroppedError) as raised:
        fetched(kind, most_bytes=2**20)
    assert (str(raised.value), "s3cret" in repr(raised.value)) == (why, False)
    assert raised.value.retry_after_s == pytest.approx(120 * kind.isdecimal())


def test_a_malformed_token_is_not_quoted():
    with pytest.raises(DroppedError, match=r"^a token, an address or the proxy's address is"):
        fetched("200", headers={"authorization": "Bearer s3cret\nmore"})


def test_only_a_permanent_redirect_gives_a_new_address():
    assert fetched("301").moved_to.endswith("/200/new")
    assert fetched("302").moved_to is None


def test_a_message_that_is_too_long_ends_its_socket():
    async def main():
        async with serving() as (session, address):  # noqa: SIM117
            async with websocket(session, f"ws://{address}/socket/s3cret", 1000) as socket:
                return [text async for text in client.texts_of(socket, 60)]

    assert asyncio.run(main()) == ["hello"]


@pytest.mark.parametrize("scheme", ["https", "wss"])
@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1", "127.0.0.0/8"])
def test_https_proxy_is_obeyed_for_requests_and_sockets(scheme, no_proxy, monkeypatch):
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.read(1000))
        writer.write(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async def main():
        async with await asyncio.start_server(refuse, "127.0.0.1") as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            for name, value in (
                ("https_proxy", f"http://me:s3cret@{address}"),
                ("no_proxy", no_proxy),
            ):
                monkeypatch.delenv(name, raising=False)
                monkeypatch.setenv(name.upper(), value)
            async with open_session() as session:
                ask = websocket if scheme == "wss" else client.opened
                async with ask(session, f"{scheme}://{address}/"):
                    pass

    with pytest.raises(
        DroppedError, match="connection failed" if no_proxy else "proxy answered 407"
    ):
        asyncio.run(main())
    assert heard[0].startswith(b"CONNECT 127.0.0.1:") is not bool(no_proxy)
    assert (b"Basic bWU6czNjcmV0" in heard[0]) is not bool(no_proxy)
