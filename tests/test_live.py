"""The live sources, against loopback servers written from the services' documentation."""

import asyncio
import json
import threading
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web

from moodwire.clock import Clock
from moodwire.connectors.notices.routes import open_routes
from moodwire.connectors.services.bluesky import stream as bluesky
from moodwire.connectors.services.bookmarks import BookmarkFolder
from moodwire.connectors.services.web import Transport, open_session
from moodwire.connectors.services.x import api as x_gaps
from moodwire.connectors.services.x import stream as x
from moodwire.connectors.services.x.compliance import ComplianceCheck
from moodwire.connectors.services.x.rules import rule_for, shortfall
from moodwire.errors import MoodwireError
from moodwire.ports import SourceContext
from moodwire.records import Bookmark, DeletePost, Notice, Post, SourceState
from moodwire.settings import Settings
from moodwire.streams.alerting import outbox
from moodwire.streams.brands.mentions import Brands
from moodwire.text.queries import parse_brand
from tests.files.posts import jetstream, uri, x_post, x_reply
from tests.outside import Receiver
from tests.support import eventually, fetch, jsonl, moodwire, parsed

NOW_S = 1_709_251_200
DISCONNECT = {"errors": [{"title": "operational-disconnect"}]}
TOO_MANY = {"title": "ConnectionException", "connection_issue": "TooManyConnections"}
HANG, PINGS = object(), object()
V2 = "/xrpc/network.bsky.jetstream.subscribeEvents"
SIGNATURE = "?X-Goog-Credential=svc%40x%2Fauto&X-Goog-SignedHeaders=content-type%3Bhost&s=s3cret"
ACME_RULE = (
    "(acme OR @acme OR #acme OR acmes OR @acmesupport OR @acme_support OR @acmecares OR @acmecare "
    "OR @acmehelp OR @acmeair OR @askacme)"
)


class Service:
    """Each connection gets the next of `script`: a status, or messages and then the end.

    On X's stream, None is a keep-alive.
    """

    def __init__(self):
        self.script, self.queries, self.rules = [], [], []
        self.searches, self.searchable, self.waits = [], [], []
        self.search_fields = "tweet.fields"
        self.open = self.most_open = 0
        # `gone` has the reason for each id that X no longer shows. Each request about a compliance
        # job takes the next of `faults`: a status, a job's last state, or None if all is well.
        self.jobs, self.gone, self.faults = [], {}, []
        app = web.Application()
        app.router.add_post("/2/compliance/jobs", self.faulty(self.x_new_job))
        app.router.add_get("/2/compliance/jobs/{id}", self.faulty(self.x_job))
        app.router.add_route("*", "/signed/{id}", self.faulty(self.x_signed))
        app.router.add_get("/2/tweets/search/stream", self.connected(self.x_stream))
        app.router.add_route("*", "/2/tweets/search/stream/rules", self.x_rules)
        app.router.add_get("/2/tweets/search/recent", self.x_search)
        app.router.add_get("/subscribe", self.connected(self.jetstream))
        app.router.add_get(V2, self.connected(self.jetstream_v2))
        app.router.add_get("/xrpc/com.atproto.identity.resolveHandle", self.resolve_handle)
        app.router.add_get("/xrpc/app.bsky.actor.getProfiles", self.no_profiles)
        self.loop = asyncio.new_event_loop()
        self.runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        self.loop.run_until_complete(self.runner.setup())
        for _ in range(2):
            self.loop.run_until_complete(web.TCPSite(self.runner, "127.0.0.1", 0).start())
        self.address, self.storage = (f"127.0.0.1:{port}" for _, port in self.runner.addresses)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def now(self):
        return NOW_S + sum(self.waits)

    def connected(self, serve):
        async def handler(request):
            self.queries.append(request.query)
            step = self.script.pop(0) if self.script else [HANG]
            if isinstance(step, int):
                limit = {"x-rate-limit-remaining": "49", "x-rate-limit-reset": str(NOW_S + 900)}
                return web.json_response(TOO_MANY, status=step, headers=limit)
            self.open += 1
            self.most_open = max(self.most_open, self.open)
            try:
                return await serve(request, step)
            finally:
                self.open -= 1

        return handler

    async def x_stream(self, request, messages):
        assert request.headers["authorization"] == "Bearer t0ken"
        assert request.headers["user-agent"].startswith("moodwire/")
        await (reply := web.StreamResponse()).prepare(request)
        for message in messages:
            if message is HANG:
                await asyncio.Event().wait()
            line = (json.dumps(message).encode() if message else b"") + b"\r\n"
            await reply.write(line[:30])
            await reply.write(line[30:])
        return reply

    async def x_rules(self, request):
        if request.method == "GET":  # a page for each rule
            at = int(request.query.get("pagination_token", 0))
            meta = {"next_token": str(at + 1)} if at + 1 < len(self.rules) else {}
            return web.json_response(
                {"meta": meta} | ({"data": [self.rules[at]]} if self.rules else {})
            )
        change = await request.json()
        added = [rule | {"id": str(100 + n)} for n, rule in enumerate(change.get("add", []))]
        if {rule["value"] for rule in added} & {rule["value"] for rule in self.rules}:
            return web.json_response({"errors": [{"title": "DuplicateRule"}], "meta": {}})
        if refused := [rule for rule in added if rule["value"].startswith("(on OR")]:
            error = {"value": refused[0]["value"], "title": "UnprocessableEntity"}
            return web.json_response({"errors": [error], "meta": {}})
        gone = change.get("delete", {}).get("ids", [])
        self.rules = [rule for rule in self.rules if rule["id"] not in gone] + added
        return web.json_response({"data": added, "meta": {}}, status=201 if added else 200)

    async def x_search(self, request):
        """Newest first, a page for each post."""
        self.searches.append(query := request.query)
        if len(query["query"]) > 512 or self.search_fields not in query:
            return web.json_response({"title": "Invalid Request"}, status=400)
        start, end = query["start_time"], query["end_time"]
        found = [post for post in self.searchable[::-1] if start <= post["created_at"] < end]
        at = int(query.get("pagination_token", 0))
        meta = {"next_token": str(at + 1)} if at + 1 < len(found) else {}
        return web.json_response({"meta": meta} | (x_reply([found[at]]) if found else {}))

    def faulty(self, serve):
        async def handler(request):
            is_signed = request.path.startswith("/signed")
            login = "Bearer t0ken" if request.host == self.address else None
            assert request.headers.get("authorization") == login
            fault = self.faults.pop(0) if self.faults else None
            if isinstance(fault, int):
                limit = {"x-rate-limit-remaining": "0", "x-rate-limit-reset": str(NOW_S + 1000)}
                limit["date"] = formatdate(self.now(), usegmt=True)
                problem = {"title": str(request.url) if is_signed else "Client Forbidden"}
                return web.json_response(problem, status=fault, headers=limit)
            return await serve(request, fault)

        return handler

    async def x_new_job(self, request, _):
        assert (await request.json())["type"] == "tweets"
        id = str(len(self.jobs))
        urls = dict.fromkeys(
            ["upload_url", "download_url"], f"http://{self.storage}/signed/{id}{SIGNATURE}"
        )
        self.jobs.append({"id": id, "type": "tweets", "status": "created", **urls})
        return web.json_response({"data": self.jobs[-1]})

    async def x_job(self, request, ending):
        job = self.jobs[int(request.match_info["id"])]
        if "ids" in job:
            job["status"] = ending or ("in_progress" if job["status"] == "created" else "complete")
        return web.json_response({"data": {key: job[key] for key in job.keys() - {"ids"}}})

    async def x_signed(self, request, _):
        job = self.jobs[int(request.match_info["id"])]
        assert request.raw_path.endswith(SIGNATURE)
        if request.method == "PUT":
            assert request.headers["content-type"] == "text/plain"
            job["ids"] = (await request.text()).split()
            return web.Response()
        assert job["status"] == "complete"
        gone = (id for id in job["ids"] if id in self.gone)
        found = ({"id": id, "action": "delete", "reason": self.gone[id]} for id in gone)
        return web.Response(text=jsonl(found))

    async def no_profiles(self, request):
        return web.json_response({"profiles": []})

    async def resolve_handle(self, request):
        known = request.query["handle"] == "ann.bsky.social"
        return web.json_response(
            {"did": "did:plc:ann"} if known else {}, status=200 if known else 400
        )

    async def jetstream(self, request, messages):
        await (socket := web.WebSocketResponse(protocols=["xrpc.v1.json"])).prepare(request)
        for message in messages:
            while message is PINGS:
                await socket.ping()
                await asyncio.sleep(0.05)
            await (socket.receive() if message is HANG else socket.send_json(message))
        await socket.close()
        return socket

    async def jetstream_v2(self, request, messages):
        if "wantedCollections" in request.query:
            return web.json_response({"error": "InvalidRequest"}, status=400)
        return await self.jetstream(request, map(as_v2, messages))


def as_v2(event):
    if not (isinstance(event, dict) and "commit" in event):
        return event
    time = datetime.fromtimestamp(event["time_us"] / 1e6, UTC).isoformat()
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": 1, "time": time}
    return {"$type": "message", "payload": payload | {"did": event["did"], **event["commit"]}}


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(x_gaps, "SEARCH_LAG_S", 0)
    monkeypatch.setattr(bluesky, "_GATHER_S", 0)
    with closing(Service()) as service:
        yield service


@pytest.fixture
def bluesky_service():
    """With a script of its own, for when both are connected."""
    with closing(Service()) as service:
        yield service


class DoneError(BaseException):
    pass


def waits_of(source, service, clock=None):
    """The waits between connections, on a clock that only they move, until the script is played."""

    async def sleep(seconds):
        service.waits.append(seconds)
        if not service.script:
            raise DoneError

    async def main():
        async with open_session() as session:
            transport = Transport(session, clock or Clock(service.now, service.now), sleep)
            await source(transport).stay_connected()

    with pytest.raises(DoneError):
        asyncio.run(main())
    return service.waits


def context_of(name, service, ledger, brands, bookmarks=None, **settings):
    url = f"http://{service.address}"
    settings = Settings(x_url=url, x_bearer_token="t0ken", bluesky_api_url=url, **settings)
    current = Brands(brands)
    return SourceContext(name, settings, ledger, bookmarks or {}, lambda: current, lambda _: None)


def x_source(service, ledger, emitted, bookmark="", **brands):
    context = context_of("x", service, ledger, brands or {"Acme": ""}, {"x": bookmark.encode()})
    return partial(x.FilteredStream, context, emitted.append)


def bluesky_source(service, ledger, emitted, paths=("/subscribe",)):
    urls = ",".join(f"ws://{service.address}{path}" for path in paths)
    context = context_of("bluesky", service, ledger, {}, bluesky_url=urls)
    return partial(bluesky.Bluesky, context, emitted.append)


def matched(id, rule="100"):
    return x_reply(x_post(id, "Acme is great"), matching_rules=[{"id": rule, "tag": None}])


def posted(id, seconds):
    time = datetime.fromtimestamp(NOW_S + seconds, UTC)
    return x_post(id, "Acme is great", created_at=f"{time:%Y-%m-%dT%H:%M:%S}.000Z")


def ids(emitted):
    return [event.id for event in emitted if isinstance(event, Post)]


@pytest.mark.parametrize(
    ("script", "waits"),
    [
        ([429, 429, [matched(1)]], [60, 120, 0]),
        ([[TOO_MANY], [TOO_MANY]], [60, 120]),
        ([[DISCONNECT], [DISCONNECT], [None], [DISCONNECT]], [0, 0.25, 0, 0.25]),
        ([402, 402, [matched(1)]], [60, 120, 0]),
        ([503] * 8, [5, 10, 20, 40, 80, 160, 320, 320]),
        ([[], [], [], [matched(1)], []], [0, 0.25, 0.5, 0, 0.25]),
    ],
)
def test_x_backs_off_by_its_rules_on_one_connection_at_a_time(service, ledger, told, script, waits):
    service.script = list(script)
    assert waits_of(x_source(service, ledger, []), service) == waits
    assert service.most_open <= 1
    if script[0] in (429, [TOO_MANY]):
        assert "x: rate limited (TooManyConnections), next try at 00:01:00 UTC" in told
    assert not ledger.counts["set aside"]


def test_posts_made_while_x_was_away_come_in_order_before_the_streams(service, ledger, told):
    service.searchable = [posted(0, -61), posted(2, 10), posted(3, 20), posted(4, 30)]
    service.script, emitted = [[matched(1)], 429, [matched(5)]], []
    waits_of(x_source(service, ledger, emitted), service)
    assert ids(emitted) == ["1", "2", "3", "4", "5"]
    assert emitted.index(Bookmark("x", str(NOW_S + 60))) == len(emitted) - 2
    assert service.searches[0]["query"] == ACME_RULE
    assert service.searches[0]["tweet.fields"] == service.queries[0]["tweet.fields"]
    assert "missed" not in "".join(told)


def test_a_restart_fetches_an_hour_at_most_and_names_what_is_missed(service, ledger, told):
    service.searchable = [posted(1, -4000), posted(2, -3500)]
    service.script, emitted = [[matched(3)]], []
    waits_of(x_source(service, ledger, emitted, str(NOW_S - 86_400)), service)
    assert ids(emitted) == ["2", "3"]
    assert "posts from 2024-02-29T00:00:00Z to 2024-02-29T23:00:00Z are missed" in told[1]


def test_a_refused_search_is_named_and_costs_neither_other_rules_nor_the_stream(
    service, ledger, told
):
    service.searchable, service.script, emitted = [posted(1, -10)], [[matched(2)]], []
    brands = {"Long": " OR ".join(["#word"] * 70), "Acme": ""}
    waits_of(x_source(service, ledger, emitted, str(NOW_S - 20), **brands), service)
    assert ids(emitted) == ["1", "2"]
    assert "some posts from 2024-02-29T23:58:40Z to 2024-03-01T00:00:00Z are missed" in told[1]
    assert "answered 400" in told[1]


def test_an_open_stream_moves_the_bookmark(service, ledger, monkeypatch):
    monkeypatch.setattr(x, "SILENCE_S", 0.5)
    service.script, emitted = [[None, HANG]], []
    service.now = lambda: NOW_S + 20 * len(emitted)
    waits_of(x_source(service, ledger, emitted), service)
    assert emitted == [Bookmark("x", str(NOW_S)), Bookmark("x", str(NOW_S + 20))]


def test_without_brands_the_users_own_rules_are_read_and_searched(service, ledger):
    source = partial(x.FilteredStream, context_of("x", service, ledger, {}), (emitted := []).append)
    with pytest.raises(MoodwireError, match="at least one --brand"):
        waits_of(source, service)
    service.rules = [{"id": "1", "value": "cats"}]
    service.script = [[matched(1, "1")], [matched(2, "added since")]]
    waits_of(source, service)
    assert ids(emitted) == ["1", "2"]
    assert [search["query"] for search in service.searches] == ["cats"]


def test_x_keeps_to_its_limits_on_connecting(service, ledger):
    source = x_source(service, ledger, [])
    service.script = [[matched(n)] for n in range(60)]
    assert max(waits_of(source, service)[:49]) == 900


def test_x_reconnects_when_the_keep_alive_stops(service, ledger, told, monkeypatch):
    monkeypatch.setattr(x, "SILENCE_S", 0.5)
    service.script = [[matched(1), HANG]]
    assert waits_of(x_source(service, ledger, []), service) == [0]
    assert "timed out" in told[-1]


def test_rules_that_were_removed_at_x_are_set_again(service, ledger):
    service.script, emitted = [[matched(1)], 409, [matched(2)]], []
    source = x_source(service, ledger, emitted)
    ledger.warn = lambda said: "409" in said and service.rules.clear()
    waits_of(source, service)
    assert ([rule["value"] for rule in service.rules], ids(emitted)) == ([ACME_RULE], ["1", "2"])


def x_history(service, ledger, told, until, bookmarks, **settings):
    """The posts that come until something is told. The stream stays open and quiet."""
    context = context_of("x", service, ledger, {"Acme": ""}, bookmarks, **settings)
    context, emitted = replace(context, since_s=NOW_S - 30 * 86_400), []
    service.script = [[None, HANG]]

    async def sleep(seconds):
        await asyncio.sleep(0.005)
        if any(until in line for line in told):
            raise DoneError

    clock = Clock(service.now, service.now)
    with pytest.raises(DoneError):
        asyncio.run(x.FilteredStream.work(context, emitted.append, clock, sleep))
    bookmarks |= {m.source: m.position.encode() for m in emitted if isinstance(m, Bookmark)}
    return [event for event in emitted if isinstance(event, Post)]


def test_xs_history_takes_half_the_daily_cap_and_goes_on_the_next_day(service, ledger, told):
    service.searchable = [posted(n, -3600 * n) for n in (200, 6, 5, 4, 3, 2, 1)]
    first = x_history(service, ledger, told, "half of the", bookmarks := {}, x_daily_posts=12)
    assert (len(first), {post.source for post in first}) == (6, {"x history"})
    assert "goes back only seven days" in told[0]
    assert min(search["start_time"] for search in service.searches) > "2024-02-23"
    service.waits = [86_400]
    later = x_history(service, ledger, told, "history fetched", bookmarks, x_daily_posts=40)
    assert (set(ids(first + later)), "1" in ids(later)) == ({*"123456"}, False)


def test_a_refused_token_is_final(service, ledger):
    service.script = [401]
    with pytest.raises(MoodwireError, match=r"401.*MOODWIRE_X_BEARER_TOKEN"):
        waits_of(x_source(service, ledger, []), service)


def test_x_asks_for_a_token_before_it_connects(service):
    said = moodwire(
        "watch", "x", status=2, x_url=f"http://{service.address}", port=0, model="vader"
    )
    assert "MOODWIRE_X_BEARER_TOKEN" in said.stderr
    assert not service.queries


def test_our_rules_are_brought_up_to_date_and_the_users_are_left_alone(service, ledger):
    hers = [{"id": "1", "value": "cats", "tag": "mine"}, {"id": "2", "value": "#zen"}]
    service.rules = [*hers, {"id": "3", "value": "old", "tag": "moodwire:moodwire:Old"}]
    service.script, emitted = [[matched(1, "1"), matched(2, 2), matched(3)]], []
    waits_of(x_source(service, ledger, emitted, Acme="", Zen="#zen"), service)
    ours = {"id": "100", "value": ACME_RULE, "tag": "moodwire:moodwire:Acme"}
    assert service.rules == [*hers, ours]
    assert ids(emitted) == ["2", "3"]
    assert "note_tweet" in service.queries[0]["tweet.fields"]


@pytest.mark.parametrize(
    ("query", "rule"),
    [
        ('"acme air" OR $acm', '("acme air" OR $acm)'),
        ("#a AND NOT (pie OR #tart)", "(#a -pie -#tart)"),
        ("#a AND NOT (pie AND tart)", "(#a)"),
        ("NOT (NOT #a OR NOT #b)", "(#a #b)"),
        ("#a NEAR/2 (#b OR #c) lang:en -from:bot -case:Pie", "((#a (#b OR #c)) -from:bot)"),
        ("from:ann OR #Nestlé", "(from:ann OR (#nestlé OR #nestle))"),
        ("#a NOT (#b NEAR/2 #c)", "(#a)"),
        ("#a -from:@AcmeBot", "(#a -from:acmebot)"),
        ("#a OR from:ann.bsky.social OR (#b from:did:plc:ann)", "#a"),
        ("#a -from:ann.bsky.social -from:1234567890123456789", "(#a -from:1234567890123456789)"),
        ("#a (from:ann OR from:a_name_that_is_too_long)", "(#a from:ann)"),
    ],
)
def test_a_query_becomes_a_rule_that_x_takes(query, rule):
    assert rule_for("Acme", parse_brand("Acme", query)) == rule


@pytest.mark.parametrize(
    "query", ["NOT pie", "#a OR NOT pie", " OR ".join(["word"] * 60), "#a from:a.bsky.social"]
)
def test_a_query_that_x_cannot_take_is_refused(query):
    with pytest.raises(MoodwireError, match="brand 'Acme'"):
        rule_for("Acme", parse_brand("Acme", query))


def test_a_tweet_that_x_sends_again_is_stored_once(service, background):
    service.script = [[matched(1), None, matched(1), matched(2), HANG]]
    settings = {"x_url": f"http://{service.address}", "x_bearer_token": "t0ken", "model": "vader"}
    watch = background("watch", "x", "--brand", "Acme", "--port", 0, **settings)
    eventually(lambda: watch.metric("moodwire_tweets_total") == 2)
    assert watch.stop() == 0
    assert [result["id"] for result in parsed(moodwire("export").stdout)] == ["1", "2"]
    assert "t0ken" not in watch.said


def post_at(key, seconds, text="Acme is great", **more):
    return jetstream(key, (NOW_S + seconds) * 10**6, text=text, **more)


def test_jetstream_backs_off_and_resumes_a_little_before_its_cursor(service, ledger, monkeypatch):
    monkeypatch.setattr(bluesky, "SILENCE_S", 1)
    service.script = [[post_at("a", 0), HANG], *[503] * 8, [post_at("b", 9)]]
    source = bluesky_source(service, ledger, [])
    assert waits_of(source, service) == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30, 0.25]
    cursors = [query.get("cursor") for query in service.queries]
    assert cursors == [None, *[str((NOW_S - 5) * 10**6)] * 9]


def test_an_address_that_refuses_jetstreams_parameters_is_final(service, ledger):
    service.script, source = [400], bluesky_source(service, ledger, [])
    with pytest.raises(MoodwireError, match=r"400.*MOODWIRE_BLUESKY_URL"):
        waits_of(source, service)


def test_watch_keeps_a_brands_conversations_and_resumes_after_a_restart(service, background):
    reply = {"parent": {"uri": uri("a")}, "root": {"uri": uri("a")}}
    posts = [
        post_at("a", 0),
        post_at("b", 10, "my cat"),
        post_at("c", 20, "same here", reply=reply),
    ]
    service.script = [[*posts, HANG], [posts[2], post_at("d", 30, "me too", reply=reply), HANG]]
    settings = {"bluesky_url": f"ws://{service.address}/subscribe", "model": "vader"}
    settings["bluesky_api_url"] = f"http://{service.address}"
    for stored in (2, 1):
        watch = background("watch", "bluesky", "--brand", "Acme", "--port", 0, **settings)
        eventually(lambda: watch.metric("moodwire_tweets_total") == stored)  # noqa: B023
        watch.stop()
    assert service.queries[1]["cursor"] in [str((NOW_S + s - 5) * 10**6) for s in (10, 20)]
    assert "only 36 hours" in watch.said
    assert [r["id"] for r in parsed(moodwire("export").stdout)] == [uri(key) for key in "acd"]


def test_produce_keeps_a_bookmark_for_each_prefix():
    BookmarkFolder(Path("data"), "one").save(Bookmark("bluesky", "17"))
    assert BookmarkFolder(Path("data"), "one").load() == {"bluesky": b"17"}
    assert BookmarkFolder(Path("data"), "two").load() == {}


def test_a_rule_keeps_the_spelling_that_case_folding_would_change():
    rule = rule_for("Ale", parse_brand("Ale", '"Weißbier" OR #Weißwurst'))
    assert rule == "((weißbier OR #weißbier) OR #weißwurst)"


def test_what_x_cannot_be_asked_for_is_told_once(service, ledger, told):
    service.script = [[matched(1)], [matched(2)]]
    waits_of(x_source(service, ledger, [], Acme="acme OR kettl*", Zen="#zen"), service)
    (message,) = [line for line in told if "cannot be asked" in line]
    assert "for Acme" in message
    assert "all that kettl* starts, longer tags (#acmefail)" in message
    many = parse_brand("Acme", " OR ".join(f"word{letter}" for letter in "abcdefghijklmnopqrst"))
    assert "wordas" not in rule_for("Acme", many)
    assert "plurals" in shortfall("Acme", many)


def test_a_bluesky_author_is_muted_by_handle(service, background):
    service.script = [[post_at("a", 0), post_at("b", 1) | {"did": "did:plc:bob"}, HANG]]
    urls = {"bluesky_url": f"ws://{service.address}/subscribe"}
    urls["bluesky_api_url"] = f"http://{service.address}"
    muted = '["@Ann.bsky.social", "gone.bsky.social"]'
    watch = background(
        "watch", "bluesky", "--brand", "Acme", port=0, model="vader", muted=muted, **urls
    )
    eventually(lambda: watch.metric("moodwire_tweets_total") == 2)
    assert watch.metric("moodwire_mentions_left_out_total", brand="Acme", reason="muted") == 1
    assert watch.stop() == 0
    found = [(result["author"], result["muted"]) for result in parsed(moodwire("export").stdout)]
    assert found == [("ann.bsky.social", True), ("did:plc:bob", False)]
    assert watch.said.count("cannot find the account gone.bsky.social") == 1


def test_a_host_that_only_pings_gives_way_to_the_next(service, ledger, told, monkeypatch):
    monkeypatch.setattr(bluesky, "SILENCE_S", 0.5)
    too_slow = {"$type": "error", "error": "ConsumerTooSlow"}
    service.script, emitted = [[post_at("a", 0), PINGS], [post_at("b", 9), too_slow], []], []
    waits_of(bluesky_source(service, ledger, emitted, ["/subscribe", V2]), service)
    assert ids(emitted) == [uri("a"), uri("b")]
    assert "no events from" in told[1]
    assert "ConsumerTooSlow" in told[3]
    assert [("collections" in query, query.get("cursor")) for query in service.queries] == [
        (False, None),
        (True, str((NOW_S - 5) * 10**6)),
        (True, "1"),
    ]


def test_a_rule_that_x_refuses_stops_no_other_brand(service, ledger):
    service.script, emitted = [[matched(1)]], []
    source = x_source(service, ledger, emitted, On="", Acme="", Rest="NOT pie")
    ledger.report = (states := []).append
    waits_of(source, service)
    assert ([rule["value"] for rule in service.rules], ids(emitted)) == ([ACME_RULE], ["1"])
    assert "not listening for brand 'On'" in states[0]
    assert "not listening for brand 'Rest'" in states[0]


def test_a_gap_is_searched_in_either_spelling_and_said_to_lack_reposts(service, ledger, told):
    service.search_fields, service.searchable = "post.fields", [posted(1, -10)]
    service.script, emitted = [[]], []
    waits_of(x_source(service, ledger, emitted, str(NOW_S - 20)), service)
    assert ids(emitted) == ["1"]
    assert emitted[0].source == "x search"
    assert "reposts from 2024-02-29T23:59:40Z to 2024-03-01T00:00:00Z are lacking" in told[1]


def test_the_daily_cap_holds_across_a_restart_until_the_next_day(service, ledger, told):
    def run(spent):
        context = context_of(
            "x", service, ledger, {"Acme": ""}, {"x-posts": spent}, x_daily_posts=2
        )
        source = partial(x.FilteredStream, context, emitted.append)
        return waits_of(source, service)

    service.script, emitted = [[matched(1), matched(2), matched(3)]], []
    assert run(b"") == [86_400]
    assert "daily cap of 2 posts" in told[-1]
    spent = [mark.position for mark in emitted if getattr(mark, "source", "") == "x-posts"][-1]
    service.script, service.waits = [[matched(4)]], []
    assert run(spent.encode())[0] == 86_400
    assert (ids(emitted), service.searches) == (["1", "2", "4"], [])


def test_the_daily_cap_is_told_to_the_routes_for_sources(service, background):
    service.script = [[matched(1), matched(2), HANG]]
    settings = {"x_url": f"http://{service.address}", "x_bearer_token": "t0ken", "x_daily_posts": 1}
    with Receiver() as ops, Receiver() as press:
        routes = {"ops": {"url": ops.url}, "press": {"url": press.url, "kinds": ["negative"]}}
        settings |= {"routes": json.dumps(routes), "port": 0, "model": "vader"}
        watch = background("watch", "x", "--brand", "Acme", **settings)
        notice = eventually(lambda: ops.bodies)[0]
        assert watch.stop() == 0
    assert (notice["event"], notice["source"]["source"], press.bodies) == ("capped", "x", [])
    assert "has reached its daily cap" in notice["text"]


def test_a_sources_own_notice_is_tried_again(monkeypatch):
    monkeypatch.setattr(outbox, "_LONGEST_RETRY_S", 0)
    with Receiver(503, 503) as ops:
        routes = open_routes(Settings(routes={"ops": {"url": ops.url}}))
        outbox.announce(routes, Notice("n", "capped", source=SourceState("x", 3600)))
        assert eventually(lambda: ops.bodies)[0]["notice_id"] == "n"


def test_a_clock_that_jumps_for_a_moment_does_not_lift_the_daily_cap(service, ledger):
    context = context_of("x", service, ledger, {"Acme": ""}, x_daily_posts=2)
    service.script, emitted = [[matched(n) for n in range(5)]], []
    clock = Clock(lambda: NOW_S + 86_400 * (len(ids(emitted)) == 2), service.now)
    assert waits_of(partial(x.FilteredStream, context, emitted.append), service, clock) == [86_400]
    assert ids(emitted) == ["0", "1"]


def checked(service, ledger, bookmark="0", stored=None, until_s=86_400):
    """What the compliance check emits, up to its first wait that ends at `until_s` or later."""

    async def sleep(seconds):
        service.waits.append(seconds)
        if service.now() >= NOW_S + until_s:
            raise DoneError

    context = context_of("x", service, ledger, {}, {"x-compliance": bookmark.encode()})
    context = replace(context, stored=lambda: stored or [Post("1", "Acme")])
    check = ComplianceCheck(context, (emitted := []).append, Clock(service.now, service.now))
    with pytest.raises(DoneError):
        asyncio.run(check.keep_checking(sleep))
    return emitted


@pytest.mark.parametrize("host", ["storage", "address"])
def test_x_is_asked_daily_about_every_id_whose_text_is_stored(service, ledger, host):
    service.storage = getattr(service, host)
    reasons = "deleted", "bounced", "protected", "suspended", "deactivated", "scrub_geo"
    service.gone = {str(id): reason for id, reason in enumerate(reasons, 1)}
    stored = [Post(str(id), "Acme") for id in (1, 2, 3, 6, 7, "no number")]
    stored += [Post("8", "Acme", repost_of="4"), Post("9", "Acme", edit_id="5"), stored[0]]
    emitted = checked(service, ledger, stored=stored)
    assert service.jobs[0]["ids"] == list("12345678")
    begun, done = Bookmark("x-compliance", "0 0"), Bookmark("x-compliance", f"{NOW_S + 3} ")
    assert emitted == [begun, *map(DeletePost, "12345"), done]
    assert (service.waits, ledger.counts["deletions"]) == ([0, 1, 2, 86_400], 5)


def test_a_restart_goes_on_with_its_job_or_waits_out_the_day(service, ledger):
    service.gone = {"1": "deleted"}
    (begun,) = checked(service, ledger, until_s=2)
    *_, deletion, done = checked(service, ledger, begun.position)
    assert (deletion, len(service.jobs)) == (DeletePost("1"), 1)
    service.waits = [3600]
    assert (checked(service, ledger, done.position), service.waits[1]) == ([], 86_404 - 3600)


@pytest.mark.parametrize(
    ("faults", "cause", "retries", "jobs"),
    [
        ([403, 403], "Client Forbidden", [900, 1800], 1),
        ([429], "rate limited", [1000], 1),
        ([None, 403], "upload was answered 403", [900], 2),
        ([None, None, 503], "answered 503", [1000 - 1], 1),
        ([None, None, 404], "no longer knows", [900], 2),
        ([None, None, "failed"], "has failed", [900], 2),
        ([None, None, "complete", 503], "download was answered 503", [900], 1),
        ([None, None, "complete", 400], "download was answered 400", [900], 2),
    ],
)
def test_a_check_that_fails_is_told_once_and_tried_again(
    service, ledger, told, faults, cause, retries, jobs
):
    service.faults, service.gone = list(faults), {"1": "deleted"}
    ledger.set_state("x: connected")
    assert DeletePost("1") in checked(service, ledger)
    assert ([wait_s for wait_s in service.waits[:-1] if wait_s > 2], len(service.jobs)) == (
        retries,
        jobs,
    )
    assert (len(told), cause in told[0], "s3cret" in told[0]) == (2, True, False)
    assert [activity.state for activity in ledger.activities] == ["x: connected"]


def test_watch_removes_what_x_has_deleted_and_says_when_it_cannot_ask(service, background):
    def watch(*messages):
        service.script = [[*messages, HANG]]
        return background("watch", "x", "--brand", "Acme", port=0, model="vader", **settings)

    settings = {"x_url": f"http://{service.address}", "x_bearer_token": "t0ken"}
    reply = x_reply(x_post(2, "Acme is late", ("replied_to", 1)), x_post(1, "Anyone?"))
    moodwire("watch", "-", stdin=jsonl([{"id": "9", "text": "from a file"}]), port=0, model="vader")
    service.faults, service.gone = [403, 403], {"2": "deleted"}
    first = watch(reply, matched(3))
    eventually(lambda: first.metric("moodwire_tweets_total") == 2)
    assert first.stop() == 0

    refused = watch()
    eventually(lambda: "deleted posts stay stored" in fetch(f"{refused.address}/api/state"))
    assert refused.stop() == 0

    service.faults = []
    last = watch()
    eventually(lambda: {result["id"] for result in last.listed()} == {"3", "9"})
    assert (last.stop(), service.jobs[-1]["ids"]) == (0, ["1", "2", "3"])
    assert "s3cret" not in last.said
