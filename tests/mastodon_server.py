"""A loopback Mastodon server, written from docs.joinmastodon.org. Its stream has another port."""

import asyncio
import contextlib
import json
import re
import threading
import time
from datetime import UTC, datetime

from aiohttp import web

TOKEN = "mast0don-token"


def stamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def toot(key, text, time_s, author="ann", home="social.example", **changes):
    """A status as its home server federates it. Each server gives it a number of its own."""
    profile = f"https://{home}/@{author}"
    account = {"id": "7", "username": author, "acct": f"{author}@{home}", "url": profile}
    content = re.sub(r"#(\w+)", r'<a href="/tags/\1" rel="tag">#<span>\1</span></a>', text)
    return {
        "uri": f"https://{home}/users/{author}/statuses/{key}",
        "url": f"{profile}/{key}",
        "created_at": stamp(time_s),
        "edited_at": None,
        "content": f"<p>{content}</p>",
        "spoiler_text": "",
        "visibility": "public",
        "in_reply_to_id": None,
        "reblog": None,
        "favourites_count": 1,
        "account": account | {"followers_count": 40},
        "tags": [{"name": tag.lower()} for tag in re.findall(r"#(\w+)", text)],
    } | changes


class MastodonServer:
    """Give `settings` to moodwire. `post`, `edit` and `delete` reach whoever is subscribed then.

    `access` is `timelines_access`. Each request for a timeline takes the next of `faults`, a status
    and its headers. `requests` has the path and the query of each one to the REST API.
    """

    def __init__(self):
        self.statuses, self.requests, self.faults = {}, [], []
        self.sockets = {}  # each open one's subscriptions
        self.access = {
            feed: {"local": "public", "remote": "public"}
            for feed in ("live_feeds", "hashtag_feeds")
        }
        self.may_search = self.has_look_up = self.is_streaming = True
        self.closes_on_bad_token, self.remaining = False, 299
        api, stream = web.Application(middlewares=[self._guard]), web.Application()
        api.router.add_get("/api/v2/instance", self._instance)
        api.router.add_get("/api/v1/timelines/home", self._home)
        api.router.add_get("/api/v1/timelines/public", self._timeline)
        api.router.add_get("/api/v1/timelines/tag/{tag}", self._timeline)
        api.router.add_get("/api/v2/search", self._search)
        api.router.add_get("/api/v1/statuses", self._several)
        api.router.add_get("/api/v1/statuses/{id}", self._one)
        stream.router.add_get("/api/v1/streaming", self._stream)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runners = [web.AppRunner(app, shutdown_timeout=0.01) for app in (api, stream)]
        self.host, self._stream_host = (self._call(self._start(r)) for r in self._runners)
        self.url = f"http://{self.host}"
        self.settings = {"mastodon_url": self.url, "mastodon_token": TOKEN}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for runner in self._runners:
            self._call(runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def subscribed(self):
        return set().union(*self.sockets.values())

    def post(self, status, number=None):
        """Returns its number. Like Mastodon's, that grows with the time."""
        time_ms = round(datetime.fromisoformat(status["created_at"]).timestamp() * 1000)
        number = str(number or (time_ms << 16) + len(self.statuses))
        self.statuses[number] = status = status | {"id": number}
        self._publish(status, "update", json.dumps(status))
        return number

    def edit(self, number, text, time_s=None):
        change = {"content": f"<p>{text}</p>", "edited_at": stamp(time_s or time.time())}
        self.statuses[number] = status = self.statuses[number] | change
        self._publish(status, "status.update", json.dumps(status))

    def delete(self, number):
        self._publish(self.statuses.pop(number), "delete", number)

    def send(self, text):
        for socket in list(self.sockets):
            self._send(socket, text)

    def hang_up(self):
        """Close the streams, and refuse new ones until `is_streaming` is set again."""
        self.is_streaming, sockets, self.sockets = False, self.sockets, {}
        for socket in sockets:
            asyncio.run_coroutine_threadsafe(socket.close(), self._loop)

    def _send(self, socket, text):
        with contextlib.suppress(ConnectionError):  # Its client may have just been killed.
            self._call(socket.send_str(text))

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self, runner):
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"127.0.0.1:{runner.addresses[0][1]}"

    def _timelines_of(self, status, has_login=True):
        """The public timeline has no replies. A closed timeline is empty, with no error."""
        is_open = {
            feed: whose["remote"] == "public" or (whose["remote"] == "authenticated" and has_login)
            for feed, whose in self.access.items()
        }
        tags = [("hashtag", tag["name"]) for tag in status["tags"] if is_open["hashtag_feeds"]]
        public = [("public",)] * (is_open["live_feeds"] and not status["in_reply_to_id"])
        return {*public, *tags} if status["visibility"] == "public" else set()

    def _publish(self, status, event, payload):
        for socket, subscribed in list(self.sockets.items()):
            for stream in self._timelines_of(status) & subscribed:
                message = {"stream": stream, "event": event, "payload": payload}
                self._send(socket, json.dumps(message))

    async def _stream(self, request):
        is_known = request.headers.get("authorization") == f"Bearer {TOKEN}"
        if not self.is_streaming or not (is_known or self.closes_on_bad_token):
            return web.Response(status=401 if self.is_streaming else 502)
        await (socket := web.WebSocketResponse()).prepare(request)
        if not is_known:
            await socket.close()
        self.sockets[socket] = frozenset()
        async for message in socket:
            asked = message.json()
            stream = {(asked["stream"], *([asked["tag"]] if "tag" in asked else []))}
            change = frozenset.union if asked["type"] == "subscribe" else frozenset.difference
            if socket in self.sockets:
                self.sockets[socket] = change(self.sockets[socket], stream)
        self.sockets.pop(socket, None)
        return socket

    @web.middleware
    async def _guard(self, request, handler):
        self.requests.append((request.path, request.query))
        is_known = request.headers.get("authorization") in (None, f"Bearer {TOKEN}")
        if not is_known and "instance" not in request.path:
            return web.json_response({"error": "The access token is invalid"}, status=401)
        if self.faults and "timelines" in request.path and "home" not in request.path:
            status, headers = self.faults.pop(0)
            return web.json_response({"error": "Refused"}, status=status, headers=headers)
        reply = await handler(request)
        reply.headers["x-ratelimit-remaining"] = str(self.remaining)
        reply.headers["x-ratelimit-reset"] = stamp(time.time() + 200)
        return reply

    async def _instance(self, request):
        configuration = {"urls": {"streaming": f"ws://{self._stream_host}", "status": None}}
        configuration["timelines_access"] = self.access
        return web.json_response({"version": "4.5.0", "configuration": configuration})

    async def _home(self, request):
        return web.json_response([])

    def _page(self, request, belongs):
        before = int(request.query.get("max_id", 2**63))
        newest_first = sorted(self.statuses.values(), key=lambda status: -int(status["id"]))
        found = [
            status for status in newest_first if int(status["id"]) < before and belongs(status)
        ]
        return found[: min(int(request.query.get("limit", 20)), 40)]

    async def _timeline(self, request):
        tag, has_login = request.match_info.get("tag"), "authorization" in request.headers
        asked = ("hashtag", tag.lower()) if tag else ("public",)
        found = self._page(request, lambda status: asked in self._timelines_of(status, has_login))
        return web.json_response(found)

    async def _search(self, request):
        """It also finds the private posts that the token's owner may see."""
        if not self.may_search:
            return web.json_response({"error": "Outside the authorized scopes"}, status=403)
        phrase = request.query["q"].strip('"')
        found = self._page(request, lambda status: phrase in status["content"].lower())
        return web.json_response({"accounts": [], "hashtags": [], "statuses": found})

    async def _several(self, request):
        asked = request.query.getall("id[]")
        if not self.has_look_up or len(asked) > 20:
            return web.json_response({"error": "No"}, status=422 if self.has_look_up else 404)
        return web.json_response([self.statuses[id] for id in asked if id in self.statuses])

    async def _one(self, request):
        found = self.statuses.get(request.match_info["id"])
        return web.json_response(found or {"error": "Not found"}, status=200 if found else 404)
