"""Mastodon, live, against a loopback server written from its documentation."""

import asyncio
import json
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from moodwire.clock import Clock
from moodwire.connectors.files.reader import Reader
from moodwire.connectors.services.mastodon import stream
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.ports import SourceContext
from moodwire.records import Bookmark, Parent, Post
from moodwire.settings import Settings
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.embedded.ingest import Ingest
from moodwire.wiring import open_labelling
from tests.mastodon_server import TOKEN, MastodonServer, toot
from tests.support import eventually, jsonl

DAY_S = 86_400
ACME = {("public",), ("hashtag", "acme")}


class Listener:
    """Runs clients on a clock that a test moves, and with every wait cut short."""

    def __init__(self, ledger):
        self.ledger, self.brands = ledger, Brands({"Acme": ""})
        self.emitted, self.waits, self.now_s, self.error = [], [], time.time() - 9000, None

    @property
    def bookmarks(self):
        return {e.source: e.position.encode() for e in self.emitted if isinstance(e, Bookmark)}

    @property
    def texts(self):
        return [event.text for event in self.emitted if isinstance(event, Post)]

    @property
    def state(self):
        return self.ledger.activities[0].state

    def until(self, check):
        assert eventually(lambda: self.error or check(), 20)
        assert not self.error

    def until_saved(self):
        count = len(self.emitted)
        self.now_s += 60
        self.until(lambda: any(isinstance(event, Bookmark) for event in self.emitted[count:]))

    @contextmanager
    def on(self, server, since_s=None, **settings):
        settings = Settings(**server.settings | settings)
        given = self.ledger, self.bookmarks, lambda: self.brands, None
        context = SourceContext(f"{server.url}/", settings, *given, since_s=since_s)
        clock, stop = Clock(lambda: self.now_s, lambda: self.now_s), threading.Event()

        async def sleep(seconds):
            self.waits.append(seconds)
            await asyncio.sleep(0.01)
            if stop.is_set():
                raise asyncio.CancelledError

        def run():
            try:
                with suppress(asyncio.CancelledError):
                    asyncio.run(stream.Mastodon.work(context, self.emitted.append, clock, sleep))
            except Exception as error:
                self.error = error

        (thread := threading.Thread(target=run)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def stored(self, *earlier):
        """What a store holds once it has taken each `earlier` list of events, and then ours."""
        with SqliteStore(Path(f"store-{time.monotonic_ns()}")) as store:
            labelling = open_labelling("vader", None, "auto")
            ingest = Ingest(store, labelling, self.brands, self.ledger, 100)
            for events in (*earlier, self.emitted):
                list(ingest.process([(event, time.time()) for event in events]))
            return sorted(post.text for post in store.latest(1000))


@pytest.fixture
def server():
    with MastodonServer() as server:
        yield server


@pytest.fixture
def listener(ledger):
    return Listener(ledger)


def test_the_stream_brings_a_brands_posts_their_replies_edits_and_deletions(server, listener):
    now_s = listener.now_s
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        first = server.post(toot(1, "#Acme broke", now_s))
        server.post(toot(2, "Lovely weather", now_s))
        server.post(toot(3, "Mine too #acme", now_s, in_reply_to_id=first))
        wrong, gone = (server.post(toot(n, f"Acme is fine {n}", now_s)) for n in (4, 5))
        server.edit(wrong, "I take it back")
        server.delete(gone)
        server.send("[")
        server.send(json.dumps({"event": "update", "payload": '{"id": "1"}'}))
        listener.until(lambda: listener.ledger.counts["set aside"] == 2)
    opening, reply, *_ = (event for event in listener.emitted if isinstance(event, Post))
    assert (reply.reply_to_id, reply.author, reply.followers) == (
        opening.id, "ann@social.example", 40,
    )  # fmt: skip
    assert listener.ledger.counts["about no brand"] == listener.ledger.counts["deletions"] == 1
    assert listener.stored() == ["#Acme broke", "I take it back", "Mine too #acme"]


def test_a_new_brands_tag_is_followed_and_a_removed_ones_is_not(server, listener):
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        listener.brands = Brands({"Air": '"Zenith Air" OR @zenith OR #FlyZ NOT watches'})
        tags = {("hashtag", "zenithair"), ("hashtag", "flyz")}
        listener.until(lambda: server.subscribed == {("public",), *tags})


def test_a_quoted_post_is_kept_as_context_until_it_is_deleted(server, listener):
    quoted = server.post(toot(1, "Acme recalls kettles", listener.now_s - DAY_S))
    quote = {"state": "accepted", "quoted_status": server.statuses[quoted]}
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        server.post(toot(2, "Not again", listener.now_s, quote=quote))
        listener.until(lambda: listener.texts)
        parent, post = (e for e in listener.emitted if isinstance(e, Post | Parent))
        assert (type(parent), post.quote_of) == (Parent, parent.id)
        server.delete(quoted)
        listener.until(lambda: listener.ledger.counts["deletions"])
    assert listener.stored() == ["Not again"]


def test_a_boost_of_a_quote_does_not_make_every_later_post_a_reply_to_it(server, listener):
    now_s = listener.now_s
    quote = {"state": "accepted", "quoted_status": toot(1, "Acme recalls kettles", now_s, id="1")}
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        server.post(toot(3, "", now_s, reblog=toot(2, "Acme again", now_s, id="2", quote=quote)))
        server.post(toot(4, "Lovely weather", now_s))
        server.post(toot(5, "Acme, at last", now_s))
        listener.until(lambda: "Acme, at last" in listener.texts)
    assert listener.texts == ["Acme again", "Acme, at last"]


@pytest.mark.parametrize("is_restart", [False, True])
def test_what_was_posted_edited_or_deleted_in_a_gap_is_made_up_for(server, listener, is_restart):
    server.post(toot(0, "#Acme before we came", listener.now_s - 600))

    def meanwhile():
        server.edit(kept[0], "Acme, edited")
        server.delete(kept[1])
        for n in range(90):
            server.post(
                toot(f"m{n}", "Acme, missed" if n % 45 == 0 else "Noise", listener.now_s + n)
            )
        server.faults = [(429, {"retry-after": "77"})]
        listener.now_s += 3600

    def is_whole():
        return listener.texts.count("Acme, missed") == 2 and listener.ledger.counts["deletions"]

    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        kept = [server.post(toot(n + 1, f"Acme {n}", listener.now_s)) for n in range(22)]
        listener.until(lambda: len(listener.texts) == 22)
        listener.until_saved()
        if not is_restart:
            server.hang_up()
            listener.until(lambda: "next try" in listener.state)
            meanwhile()
            server.is_streaming = True
            listener.until(lambda: is_whole() and "Acme, edited" in listener.texts)
    if is_restart:
        eventually(lambda: not server.sockets)
        meanwhile()
        with listener.on(server):
            listener.until(lambda: is_whole() and "Acme, edited" in listener.texts)
    untouched = [f"Acme {n}" for n in range(2, 22)]
    assert listener.stored() == sorted([*untouched, "Acme, edited", *["Acme, missed"] * 2])
    assert 77 in listener.waits


def test_history_comes_from_the_timelines_and_the_search_and_is_all_public(server, listener, told):
    now_s = listener.now_s
    for n in range(100):
        server.post(toot(n, f"Acme {n}" if n % 10 == 0 else "Noise", now_s - n * DAY_S / 10 - 9))
    server.post(toot("r", "Acme, in a reply", now_s - DAY_S, in_reply_to_id="5"))
    for visibility in ("unlisted", "private", "direct"):
        server.post(toot(visibility, "Acme, hush", now_s - DAY_S, visibility=visibility))
    server.remaining = 20
    with listener.on(server, since_s=now_s - 7 * DAY_S):
        listener.until(lambda: any("history fetched" in line for line in told))
    assert listener.stored() == [*(f"Acme {n}" for n in range(0, 70, 10)), "Acme, in a reply"]
    assert {e.source for e in listener.emitted if isinstance(e, Post)} == {"mastodon history"}
    assert any(190 < wait_s < 210 for wait_s in listener.waits)  # until the rate limit's reset


def test_without_a_token_the_open_timelines_are_polled(server, listener):
    with listener.on(server, mastodon_token=[]):
        listener.until_saved()
        number = server.post(toot(1, "Acme broke", listener.now_s))
        listener.until(lambda: listener.texts == ["Acme broke"])
        server.delete(number)
        listener.until(lambda: listener.ledger.counts["deletions"])
    assert "once a minute" in listener.state
    assert "MOODWIRE_MASTODON_TOKEN" in listener.state
    assert listener.stored() == []


def test_what_a_server_closes_or_lacks_is_shown_in_its_state(server, listener):
    server.access["live_feeds"]["remote"] = "disabled"
    server.may_search = server.has_look_up = False
    with listener.on(server, since_s=listener.now_s - DAY_S):
        listener.until(lambda: server.subscribed == ACME)
        server.post(toot(1, "#Acme broke", listener.now_s))
        listener.until(lambda: listener.texts)
        listener.now_s += 600  # as if the machine had slept
        told = "closed the remote posts of its public timeline", "refuses its search (403)"
        listener.until(lambda: all(s in listener.state for s in (*told, "deletions may be missed")))
    assert listener.stored() == ["#Acme broke"]


@pytest.mark.parametrize(
    ("access", "token", "closes", "faults", "said"),
    [
        ("public", "wr0ng", False, 0, "refuses the token; make one"),
        ("public", "wr0ng", True, 0, "refuses the token; make one"),
        ("authenticated", [], False, 0, "hashtag timelines to visitors, so no posts can come"),
        ("disabled", TOKEN, False, 0, "so no posts can come; choose another server"),
        ("public", [], False, 9, "timeline.? .422.; it needs a valid token"),  # before version 4.5
    ],
)
def test_a_server_that_can_bring_nothing_stops_the_source(
    server, listener, access, token, closes, faults, said
):
    server.access = dict.fromkeys(server.access, dict.fromkeys(("local", "remote"), access))
    server.closes_on_bad_token, server.faults = closes, [(422, {})] * faults
    with listener.on(server, mastodon_token=token):
        eventually(lambda: listener.error, 20)
    with pytest.raises(MoodwireError, match=said):
        raise listener.error
    assert "wr0ng" not in str(listener.error)


def test_no_server_is_asked_by_default_and_each_needs_its_own_token(ledger):
    with pytest.raises(MoodwireError, match="set MOODWIRE_MASTODON_URL"):
        stream.listen(SourceContext("mastodon", Settings(), ledger, {}, None, None), None)
    with pytest.raises(MoodwireError, match="one token for each server"):
        Settings.load(mastodon_url="http://127.0.0.1:1, http://127.0.0.1:2", mastodon_token="a")


def test_two_servers_share_their_posts_and_not_their_numbers(server, listener):
    with MastodonServer() as other:
        both = {"mastodon_url": f"{server.url},{other.url}", "mastodon_token": f"{TOKEN},{TOKEN}"}
        with listener.on(server, **both), listener.on(other, **both):
            listener.until(lambda: server.subscribed == other.subscribed == ACME)
            for n, text in enumerate(["Acme, shared", "Acme, soon gone"]):
                server.post(shared := toot(n, text, listener.now_s), 10 + n)
                other.post(shared, 20 + n)
            for number in (1, 2):
                server.post(toot(f"a{number}", f"Acme, first's {number}", listener.now_s), number)
                other.post(toot(f"b{number}", f"Acme, second's {number}", listener.now_s), number)
            server.delete("1")
            other.delete("2")
            other.delete("21")
            listener.until(lambda: listener.ledger.counts["deletions"] == 3)
    assert listener.stored() == ["Acme, first's 2", "Acme, second's 1", "Acme, shared"]


def test_a_deletion_finds_a_post_that_is_no_longer_followed(server, listener, monkeypatch):
    monkeypatch.setattr(stream, "FOLLOWED_POSTS", 1)
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        old, _ = (server.post(toot(n, f"Acme {n}", listener.now_s + n)) for n in (1, 2))
        listener.until(lambda: len(listener.texts) == 2)
        listener.until_saved()
        earlier, listener.emitted[:] = list(listener.emitted), []
        server.delete(old)
        listener.until(lambda: listener.ledger.counts["deletions"])
    assert listener.stored(earlier) == ["Acme 2"]


@pytest.mark.parametrize("by_a_release", [True, False])
def test_posts_from_a_file_are_not_stored_again_and_follow_deletions(
    server, listener, by_a_release
):
    numbers = [server.post(toot(n, f"Acme {n}", listener.now_s - 99)) for n in range(2)]
    Path("saved.jsonl").write_text(jsonl(server.statuses.values()))

    def read():
        Reader(listener.ledger).stream("saved.jsonl", (events := []).append)
        return events

    first = read()
    assert [post.id for post in first] == [f"mastodon:{n}" for n in numbers]
    for post in first if by_a_release else ():
        post.alias = None
    with listener.on(server, since_s=listener.now_s - DAY_S):
        listener.until(lambda: len(listener.texts) == 2 and server.subscribed == ACME)
        assert listener.stored(first, read()) == ["Acme 0", "Acme 1"]
        server.delete(numbers[0])
        listener.until(lambda: listener.ledger.counts["deletions"])
    assert listener.stored(first) == ["Acme 1"]


def test_a_post_from_another_servers_file_does_not_hide_a_live_one_of_its_number(server, listener):
    Path("saved.jsonl").write_text(jsonl([toot("theirs", "Acme, filed", listener.now_s, id="9")]))
    Reader(listener.ledger).stream("saved.jsonl", (filed := []).append)
    with listener.on(server):
        listener.until(lambda: server.subscribed == ACME)
        server.post(toot("ours", "Acme, live", listener.now_s), 9)
        listener.until(lambda: listener.texts)
    assert listener.stored(filed) == ["Acme, filed", "Acme, live"]
