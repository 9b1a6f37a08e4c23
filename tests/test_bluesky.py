"""Bluesky's history and look-ups, against a loopback server."""

import asyncio
import random
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import datetime

import pytest

from moodwire.clock import Clock
from moodwire.connectors.services.bluesky import HISTORY, stream
from moodwire.connectors.services.bluesky.api import may_ask
from moodwire.connectors.services.bluesky.search import terms_of
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection, SourceContext
from moodwire.records import Bookmark, DeletePost, InContext, Parent, Post, Result
from moodwire.settings import Settings
from moodwire.streams.brands.mentions import Brands
from tests.bluesky_server import Bluesky, did_of

HOUR, DAY = 3600, 86_400


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(stream, "_GATHER_S", 0)
    with closing(Bluesky()) as server:
        yield server


class Client(list):
    """What the source emits. Its clock runs ahead by each wait that a fault causes."""

    def __init__(self, server, ledger, brands=None, days=None, **settings):
        self.bookmarks, self.ahead_s, self.brands = {}, 0, brands or Brands({"Acme": ""})
        given = Settings(**server.settings | settings), ledger, self.bookmarks, lambda: self.brands
        since_s = days and time.time() - days * DAY
        self.context = SourceContext("bluesky", *given, print, since_s=since_s)

    def run(self, until):
        """Start the source, and end it as a kill would."""

        async def sleep(seconds):
            await asyncio.sleep(0.005)
            self.ahead_s += min(seconds, 2) / 10 if seconds in (1, 10) else seconds

        async def main():
            clock = Clock(*[lambda: time.time() + self.ahead_s] * 2)
            work = asyncio.create_task(stream.Bluesky.work(self.context, self._emit, clock, sleep))
            async with asyncio.timeout(60):
                while not (until() or work.done()):
                    await asyncio.sleep(0.002)
            work.cancel()
            with pytest.raises(asyncio.CancelledError):
                await work

        asyncio.run(main())
        return self

    def _emit(self, event):
        if isinstance(event, Bookmark):
            self.bookmarks[event.source] = event.position.encode()
        self.append(event)

    @property
    def posts(self):
        return [event for event in self if isinstance(event, Post)]

    @property
    def ids(self):
        return sorted(post.id for post in self.posts)


def fetched(told):
    return lambda: any("history fetched" in line for line in told)


def past(server, count, days=7, text="Acme is fine"):
    now_s = time.time()
    times = (now_s - (n + 0.5) * days * DAY / count for n in range(count))
    return sorted(server.post(f"user{n}", text, time_s) for n, time_s in enumerate(times))


@pytest.mark.parametrize("seed", range(3))
def test_history_has_each_post_once_whatever_its_times_and_pages(server, ledger, told, seed):
    rng, now_s, wanted, server.page_size = random.Random(seed), time.time(), [], 5
    for n in range(30):
        time_s = now_s - 3 * HOUR * rng.randint(1, 50)  # Several posts share a time.
        late = {"indexedAt": "2100-01-01T00:00:00.000Z"} if rng.random() < seed / 2 else {}
        wanted.append(server.post(f"user{n}", "Acme is fine", time_s, **late))
    server.post("old", "Acme was fine", now_s - 8 * DAY)
    server.post("cook", "Acme pie", now_s - DAY)
    client = Client(server, ledger, Brands({"Acme": "acme -pie"}), days=7).run(fetched(told))
    assert client.ids == sorted(wanted)
    assert {(p.source, p.followers, p.author[-12:]) for p in client.posts} == {
        (HISTORY, 7, ".bsky.social")
    }


def test_history_resumes_and_goes_further_back_only_when_asked(server, ledger, told):
    wanted, server.page_size = past(server, 40, days=8), 10
    server.faults["searchPosts"] = [None, None, "hang"]
    client = Client(server, ledger, days=4).run(lambda: server.counts["searchPosts"] == 3)
    assert (len(client.ids), told[0][:29]) == (19, "bluesky: fetching history: 0%")
    assert len(set(client.run(fetched(told)).ids)) == 20
    asked, until_s = len(server.calls), client.ahead_s + 10
    client.run(lambda: client.ahead_s > until_s)
    assert len(server.calls) == asked
    told.clear()
    client.context = replace(client.context, since_s=time.time() - 9 * DAY)
    assert sorted(set(client.run(fetched(told)).ids)) == wanted
    assert len(client.ids) == 41


def test_history_outlasts_a_rate_limit_and_renews_its_one_session(server, ledger, told):
    wanted, server.page_size = past(server, 30), 10
    server.faults["searchPosts"] = [None, 429, "expire", 503]
    server.faults["getProfiles"] = [429]
    client = Client(server, ledger, days=7).run(fetched(told))
    assert (client.ids, {post.followers for post in client.posts}) == (wanted, {7})
    assert (server.counts["createSession"], server.counts["refreshSession"]) == (1, 1)
    assert "history" not in str(ledger.activities)
    assert any("its history waits: rate limited" in line for line in told)
    assert "s3cr" not in f"{told} {client.bookmarks}"


def test_a_session_that_cannot_be_renewed_is_made_anew(server, ledger, told):
    wanted = past(server, 3)
    server.faults |= {"searchPosts": ["expire"], "refreshSession": [400]}
    assert Client(server, ledger, days=7).run(fetched(told)).ids == wanted
    assert server.counts["createSession"] == 2


@pytest.mark.parametrize(
    ("password", "said", "logins"),
    [(None, "https://bsky.app/settings/app-passwords", 0), ("wr0ng", "login was refused", 1)],
)
def test_without_a_login_the_stream_goes_on(server, ledger, told, password, said, logins):
    past(server, 3)
    live, brands = server.post("ann", "Acme is late"), Brands({"Acme": "", "Zen": ""})
    client = Client(server, ledger, brands, days=7, bluesky_password=password)
    client.run(lambda: client.posts and client.ahead_s > 5)
    assert (client.ids, server.counts["createSession"]) == ([live], logins)
    assert said in ledger.activities[0].state
    assert "wr0ng" not in str(told)


def test_a_refused_term_costs_no_other(server, ledger, told):
    wanted = past(server, 3)
    client = Client(server, ledger, Brands({"Acme": "bad OR acme"}), days=7).run(fetched(told))
    assert client.ids == wanted
    assert "the search for bad was refused (InvalidRequest)" in ledger.activities[0].state


def test_history_brings_conversations_as_the_stream_would(server, ledger, told):
    now_s = time.time()
    opening = server.post("ann", "Which kettle?", now_s - 900)
    hit = server.post("bob", "Not Acme", now_s - 800, opening)
    answer = server.post("cy", "Why not?", now_s - 700, hit)
    client, later = Client(server, ledger, days=1), []

    def has_later_reply():
        later.extend([server.post("bob", "It leaks", parent=answer)] if not later else [])
        return len(client.posts) == 3

    client.run(lambda: fetched(told)() and has_later_reply())
    tweets = [(type(e), e.id) for e in client if not isinstance(e, Bookmark)]
    assert tweets[:3] == [(Parent, opening), (Post, hit), (Post, answer)]
    assert tweets[-1] == (Post, later[0])


def test_history_fills_a_stop_that_was_too_long_for_the_stream(server, ledger, told):
    client = Client(server, ledger, days=7)
    client.ahead_s = -4 * DAY
    client.run(fetched(told))
    missed, client.ahead_s = server.post("ann", "Acme is late", time.time() - 3 * DAY), 0
    told.clear()
    assert client.run(fetched(told)).ids == [missed]


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("", {"acme"}),
        ("(kettle OR lid) acme -pie", {"acme"}),
        ('"acme air" OR acme-pay OR #Zen', {'"acme air"', '"acme-pay"', "acmepay", "#zen"}),
        ("from:ann OR from:ann.bsky.social OR @acme", {"from:ann.bsky.social", "acme"}),
        ("lid NEAR/3 acme", {"acme"}),
        ("acme OR NOT pie", set()),
    ],
)
def test_a_query_is_searched_by_what_each_match_must_have(query, terms):
    assert terms_of(Brands({"Acme": query})) == terms


def test_live_posts_get_handles_followers_and_parents_in_batches_and_in_order(server, ledger):
    server.followers["user0"] = 5000
    opening = server.post("ann", "Which kettle?", time.time() - DAY)
    posts = [server.post(f"user{n % 60}", "Not Acme", parent=opening) for n in range(120)]
    server.delete(posts[0])
    client = Client(server, ledger)
    client.run(lambda: any(isinstance(event, DeletePost) for event in client))
    parent, first, *_, deletion = (e for e in client if not isinstance(e, Bookmark))
    assert (type(parent), parent.text, deletion.id) == (Parent, "Which kettle?", posts[0])
    assert (first.author, first.followers) == ("user0.bsky.social", 5000)
    assert [post.id for post in client.posts] == posts
    asked = [query.getall("actors") for method, query in server.calls if method == "getProfiles"]
    assert (sum(map(len, asked)), len(asked) < 9) == (61, True)


def test_no_words_are_kept_of_an_author_who_hides_from_the_logged_out(server, ledger, told):
    server.hidden = {"ann", "dee"}
    opening = server.post("dee", "Which kettle?", time.time() - 900)
    shown = [server.post("bob", "Not Acme", time.time() - 800, opening)]
    server.post("ann", "Acme was late", time.time() - 700)
    server.repost("cy", hidden := server.post("ann", "Acme is late"))
    shown.append(server.post("cy", "Same here", parent=hidden))
    client = Client(server, ledger, days=1)
    client.run(lambda: fetched(told)() and shown[-1] in client.ids)
    assert {e.id for e in client if not isinstance(e, Bookmark)} == set(shown)
    assert ledger.counts["hidden by their authors"] >= 3  # The history may find the live one too.


def test_the_stream_is_read_during_a_look_up_and_loses_nothing_by_its_failure(
    server, ledger, monkeypatch
):
    monkeypatch.setattr(stream, "_LOOK_UP_S", 600)
    server.faults["getProfiles"], client = ["hang"], Client(server, ledger)
    server.post("ann", "Acme is late")

    def has_come():
        if server.calls and len(server.events) == 1:
            server.post("bob", "My cat")
        server.is_stuck = not ledger.counts["about no brand"]
        return client.posts

    assert client.run(has_come).posts[0].author == did_of("ann")
    assert "answered 404; posts without a handle: 1" in ledger.activities[0].state


@pytest.mark.parametrize("name", ["ann.bsky.social", did_of("ann")])
def test_an_account_is_known_by_its_handle_and_by_its_did(server, ledger, name):
    id, client = server.post("ann", "Hello"), Client(server, ledger, Brands({"A": f"from:{name}"}))
    (post,) = client.run(lambda: client.posts).posts
    assert (post.id, post.author, post.author_id) == (id, "ann.bsky.social", did_of("ann"))
    for brands, reason in (
        (Brands({"A": "hello"}, [name]), "muted"),
        (Brands({"A": "hello"}, accounts={"A": {name: True}}), "own account"),
    ):
        brands.tag(result := Result.unscored(InContext(post)), InContext(post))
        assert result.mentions[0].excluded == reason


def test_stored_posts_get_their_engagement_less_and_less_often(server, ledger, tmp_path):
    """These were stored as a release stored them, under a DID and without any figure."""
    times = (time.time() - age_s for age_s in (60, 70, 3 * DAY))
    ids = [server.post("ann", "Acme", time_s, likeCount=9, repostCount=2) for time_s in times]
    found = {"author": did_of("ann"), "author_id": did_of("ann"), "source": "bluesky"}
    posts = [
        Post(id, "Acme", created_at=datetime.fromisoformat(server.posts[id]["indexedAt"]), **found)
        for id in ids
    ]
    del server.posts[ids[1]]
    with SqliteStore(tmp_path) as store:
        store.write(items := list(map(InContext, posts)), list(map(Result.unscored, items)))
        queries, client = SqliteQueries(tmp_path), Client(server, ledger)
        client.context = replace(client.context, queries=lambda: nullcontext(queries))

        def has_aged():
            if queries.named(ids[:1])[0].likes:
                client.ahead_s *= 1.2
            return client.ahead_s > 3 * DAY

        client.run(has_aged)
        figures = {r.id: (r.likes, r.reposts, r.followers) for r in queries.named(ids)}
        assert [figures[id] for id in ids] == [(9, 2, 7), (None,) * 3, (None,) * 3]
        assert [r.id for r in queries.highest(Selection(), "engagement", 5)] == ids[:1]
    assert 1 <= server.counts["getPosts"] <= 14


def test_a_v2_host_is_resumed_by_its_own_number_unless_that_is_too_old(server, ledger):
    ticks = iter(range(0, 1000, 40))
    server.now, server.hang_up = lambda: time.time() - 1000 + next(ticks), True
    ids, client = [server.post("ann", "Acme is late") for _ in range(3)], Client(server, ledger)
    client.run(lambda: len(server.cursors) > 1)
    server.cursors.clear()
    client.run(lambda: len(server.cursors) > 1)
    assert (server.cursors[0], client.ids.count(ids[0])) == (3, 1)
    server.cursors.clear()
    server.oldest_seq = 9
    client.run(lambda: max(server.cursors, default=0) > 10**15)
    assert server.cursors[0] == 3


def test_bluesky_hears_nothing_of_a_stream_that_is_not_its_own():
    own = Settings(bluesky_url="wss://jetstream2.us-west.bsky.network/subscribe")
    other = Settings(bluesky_url="ws://127.0.0.1:1/subscribe", bluesky_api_url="http://127.0.0.1:1")
    assert may_ask(Settings(), "bluesky_api_url")
    assert may_ask(own, "bluesky_login_url")
    assert may_ask(other, "bluesky_api_url")
    assert not may_ask(other, "bluesky_login_url")
