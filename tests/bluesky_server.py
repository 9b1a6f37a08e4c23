"""Bluesky on loopback: Jetstream, the public API, the login and an account's own server.

It follows the published schemas and the notes on rate limits. Every person and post is invented.
"""

import asyncio
import itertools
import re
import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from aiohttp import web

V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"
HANDLE, PASSWORD = "me.bsky.social", "abcd-s3cr-3t00-wxyz"
_PUBLIC = {"getProfiles", "getPosts", "getPostThread", "resolveHandle"}


def iso(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def did_of(name):
    return f"did:plc:{name}"


class Bluesky:
    """The account of `name` has the handle name.bsky.social, and its `followers`.

    A call of a method takes the next of its `faults`: a status, "hang", "expire", or None. A
    call that hangs gets a 404 once `is_stuck` is cleared.
    """

    def __init__(self):
        self.posts, self.events, self.followers = {}, [], defaultdict(lambda: 7)
        self.calls, self.faults, self.cursors = [], defaultdict(list), []
        self.now, self.oldest_seq, self.page_size, self.hang_up = time.time, 0, 100, False
        self.hidden = set()  # the names that ask not to be shown to people who are logged out
        self.tokens, self._keys, self.is_stuck = {}, itertools.count(), True
        app = web.Application()
        app.router.add_get(V2, self._jetstream)
        app.router.add_route("*", "/xrpc/{method}", self._call)
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        for _ in range(3):
            self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.public, self.login, self.own = (f"127.0.0.1:{p}" for _, p in self._runner.addresses)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    @property
    def settings(self):
        return {
            "bluesky_url": f"ws://{self.public}{V2}",
            "bluesky_api_url": f"http://{self.public}",
            "bluesky_login_url": f"http://{self.login}",
            "bluesky_handle": HANDLE,
            "bluesky_password": PASSWORD,
        }

    @property
    def counts(self):
        return Counter(method for method, _ in self.calls)

    def post(self, name, text, time_s=None, parent=None, **view):
        """Returns its id. One that is given a time is past, and so is not in the stream."""
        key, created_s = f"3k{next(self._keys)}", time_s or self.now()
        uri = f"at://{did_of(name)}/app.bsky.feed.post/{key}"
        record = {"$type": "app.bsky.feed.post", "text": text, "createdAt": iso(created_s)}
        if parent:
            above = self.posts[parent]
            root = above["record"].get("reply", {}).get("root", {"uri": parent})
            record["reply"] = {"root": root, "parent": {"uri": parent}}
            above["replyCount"] += 1
        author = {"did": did_of(name), "handle": f"{name}.bsky.social"}
        counts = {"likeCount": 0, "repostCount": 0, "replyCount": 0}
        whole = {"uri": uri, "author": author, "record": record, "indexedAt": iso(created_s)}
        self.posts[uri] = whole | counts | view
        if time_s is None:
            self._commit(uri, "create", record=record)
        return uri

    def repost(self, name, original):
        uri = f"at://{did_of(name)}/app.bsky.feed.repost/3k{next(self._keys)}"
        record = {"subject": {"uri": original}, "createdAt": iso(self.now())}
        self._commit(uri, "create", record=record)
        return uri

    def delete(self, uri):
        del self.posts[uri]
        self._commit(uri, "delete")

    def _commit(self, uri, operation, **more):
        did, collection, rkey = uri.removeprefix("at://").split("/")
        event = {"$type": f"{V2[6:]}#commit", "seq": len(self.events) + 1, "time": iso(self.now())}
        commit = {"did": did, "collection": collection, "rkey": rkey, "operation": operation}
        self.events.append(event | commit | more)

    async def _jetstream(self, request):
        """A number resumes at that event. A time goes back to the start of the host's segment."""
        self.cursors.append(cursor := int(request.query.get("cursor", 0)))
        if 0 < cursor < self.oldest_seq:
            return web.json_response({"error": "CursorTooOld"}, status=400)
        sent = cursor - 1 if 0 < cursor < 10**15 else 0
        await (socket := web.WebSocketResponse(protocols=["xrpc.v1.json"])).prepare(request)
        while not socket.closed:
            for event in self.events[sent:]:
                await socket.send_json({"$type": "message", "payload": event})
                sent += 1
            await (socket.close() if self.hang_up else asyncio.sleep(0.01))
        return socket

    async def _call(self, request):
        method = request.match_info["method"].rpartition(".")[2]
        self.calls.append((method, request.query))
        fault = self.faults[method].pop(0) if self.faults[method] else None
        if fault == "hang":
            while self.is_stuck:
                await asyncio.sleep(0.01)
            return _error(404, "NotFound")
        if fault == "expire":
            self.tokens = {token: kind for token, kind in self.tokens.items() if kind != "access"}
        elif fault:
            limit = {"ratelimit-remaining": "0", "ratelimit-reset": str(int(time.time()) + 2)}
            return _error(fault, "RateLimitExceeded", limit if fault == 429 else None)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if request.host == self.public:
            assert not token
            if method not in _PUBLIC:
                return web.Response(status=403, text="<html>Forbidden</html>")
        elif request.host == self.own and self.tokens.get(token) != "access":
            return _error(400, "ExpiredToken") if token else _error(401, "AuthMissing")
        elif request.host == self.login:
            return await self._session(request, method, token)
        found = getattr(self, method.lower())(request.query)
        return web.json_response(found) if found else _error(400, "InvalidRequest")

    async def _session(self, request, method, token):
        assert request.method == "POST"
        if method == "createSession":
            if await request.json() != {"identifier": HANDLE, "password": PASSWORD}:
                return _error(401, "AuthenticationRequired")
        elif self.tokens.pop(token, None) != "refresh":
            return _error(400, "ExpiredToken")
        tokens = {kind: f"{kind}-s3cret-{next(self._keys)}" for kind in ("access", "refresh")}
        self.tokens |= {token: kind for kind, token in tokens.items()}
        server = {"id": "#atproto_pds", "serviceEndpoint": f"http://{self.own}"}
        jwts = {f"{kind}Jwt": token for kind, token in tokens.items()}
        return web.json_response(jwts | {"handle": HANDLE, "didDoc": {"service": [server]}})

    def resolvehandle(self, query):
        name, _, host = query["handle"].partition(".")
        return host == "bsky.social" and {"did": did_of(name)}

    def getprofiles(self, query):
        names = [did.removeprefix("did:plc:") for did in query.getall("actors")]
        profiles = [
            {"did": did_of(n), "handle": f"{n}.bsky.social", "followersCount": self.followers[n]}
            | {"labels": [{"src": did_of(n), "val": "!no-unauthenticated"}] * (n in self.hidden)}
            for n in names
        ]
        return len(names) <= 25 and {"profiles": profiles}

    def getposts(self, query):
        uris = query.getall("uris")
        is_valid = len(uris) <= 25 and all(uri.startswith("at://") for uri in uris)
        return is_valid and {"posts": [self.posts[uri] for uri in uris if uri in self.posts]}

    def getpostthread(self, query):
        def thread(post):
            below = list(self.posts.values()) if post["replyCount"] else []
            replies = [p for p in below if _parent(p) == post["uri"]]
            return {"post": post, "replies": list(map(thread, replies))}

        return query["uri"] in self.posts and {"thread": thread(self.posts[query["uri"]])}

    def searchposts(self, query):
        """Its cursor reaches only the first two pages, as the real one need not reach every hit."""
        term, since, until = query["q"], query["since"], query["until"]
        words = re.compile(rf"(?<!\w){re.escape(term.strip(chr(34)))}(?!\w)", re.IGNORECASE)
        found = [
            post
            for post in list(self.posts.values())
            if since <= _sort_at(post) < until
            and (words.search(post["record"]["text"]) or term == f"from:{post['author']['handle']}")
        ]
        start, size = int(query.get("cursor", 0)), min(int(query["limit"]), self.page_size)
        posts = sorted(found, key=_sort_at, reverse=True)[start : start + size]
        more = {"cursor": str(start + size)} if not start and len(found) > size else {}
        return query["sort"] == "latest" and term != "bad" and {"posts": posts} | more


def _sort_at(post):
    return min(post["indexedAt"], post["record"]["createdAt"])


def _parent(post):
    return post["record"].get("reply", {}).get("parent", {}).get("uri")


def _error(status, name, headers=None):
    return web.json_response({"error": name}, status=status, headers=headers)
