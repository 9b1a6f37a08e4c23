"""RSS and Atom feeds, against a loopback site."""

import asyncio
import json
import random
import time
from datetime import UTC, datetime
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from moodwire import sources, wiring
from moodwire.clock import Clock
from moodwire.connectors.services.feeds import items
from moodwire.connectors.services.feeds.address import Secrets
from moodwire.connectors.services.feeds.polling import FeedPoller
from moodwire.errors import MoodwireError
from moodwire.ports import SourceContext
from moodwire.records import Bookmark, Post
from moodwire.settings import Settings
from tests.feed_server import FeedSite, atom, item, rss
from tests.support import eventually, fetch, moodwire, parsed

NOW_S, DAY_S = 1_709_251_200, 86_400
A, B, C = (item(n, f"Acme {n}", time_s=NOW_S - 9000 + ord(n)) for n in "abc")
PAGE = b"<!DOCTYPE html><html><head><title>News</title></head><body><p>Acme</p></body></html>"
read_apart = items.read_apart


class DoneError(BaseException):
    pass


class Poller:
    """Runs a client on a clock that only its waits move. Each run is like a restart."""

    def __init__(self, site, ledger):
        self.site, self.ledger, self.emitted, self.waits = site, ledger, [], []

    def now(self):
        return NOW_S + sum(self.waits)

    def run(self, *answers, path="/rss", login="", since_s=None):
        """Poll once for each answer. Returns the posts of this run."""
        marks = {e.source: e.position.encode() for e in self.emitted if isinstance(e, Bookmark)}
        address, count = self.site.url.replace("//", f"//{login}") + path, len(self.emitted)
        context = SourceContext(
            address, Settings(), self.ledger, marks, None, None, since_s=since_s
        )
        self.site.faults = list(answers)

        async def sleep(seconds):
            if not self.site.faults:
                raise DoneError
            self.waits.append(seconds)

        with pytest.raises(DoneError):
            asyncio.run(
                FeedPoller.work(context, self.emitted.append, Clock(self.now, self.now), sleep)
            )
        return [event for event in self.emitted[count:] if isinstance(event, Post)]


@pytest.fixture
def site():
    with FeedSite() as site:
        yield site


@pytest.fixture
def poller(site, ledger, monkeypatch):
    monkeypatch.setattr(items, "read_apart", items.read)  # A process for each read is slow.
    return Poller(site, ledger)


def texts(posts):
    return [post.text for post in posts]


def test_a_changed_item_is_an_edit_and_one_that_leaves_is_not_deleted(poller):
    changed = item("b", "Acme b, corrected", time_s=NOW_S, link="https://a.example/new-slug")
    a, b, c, edit = poller.run(rss(B, A), rss(C, B), rss(C, changed))
    assert texts([a, b, c, edit]) == ["Acme a", "Acme b", "Acme c", "Acme b, corrected"]
    assert (edit.id, b.version) == (b.id, 0)
    (undone,) = poller.run(rss(C, B, A))
    assert (undone.id, undone.text) == (b.id, "Acme b")
    assert all(isinstance(event, Post | Bookmark) for event in poller.emitted)


def test_the_validators_go_back_unchanged_also_after_a_restart(poller, site):
    poller.run(rss(A), rss(A))
    assert poller.run(rss(A)) == []
    assert [status for *_, status in site.requests] == [200, 304, 304]
    assert " 1970 " in site.requests[2][1]["if-modified-since"]
    assert poller.waits == [300]


def test_retry_after_is_obeyed_through_a_restart_and_other_faults_back_off(poller, site, ledger):
    poller.run(rss(A), (429, {"retry_after": "7200"}))
    assert ledger.is_stalled
    poller.run((500, {}), (404, {}), PAGE, rss(B, A), rss(B, A))
    assert poller.waits == [300, 7200, 120, 240, 480, 300]
    assert not ledger.is_stalled


@pytest.mark.parametrize(("status", "then"), [(301, "/new"), (308, "/new"), (302, "/rss")])
def test_only_a_permanent_redirect_changes_the_address(poller, site, status, then):
    poller.run((status, {"location": "/new"}), rss(A), rss(A), login="ann:pw@")
    assert [path for path, *_ in site.requests] == ["/rss", "/new", then]
    assert {headers["authorization"] for _, headers, _ in site.requests} == {"Basic YW5uOnB3"}


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([rss(A), (410, {})], "gone for good"),
        ([PAGE], "a web page, and not to a feed"),
        ([b'{"items": []}'], "not an RSS or Atom feed"),
        ([b""], "not an RSS or Atom feed"),
        ([(401, {})], "answered 401; check the address"),
        ([rss(A) + b" " * 2**24], "over 16,777,216 bytes"),
        ([rss(*["<item/>"] * 5001)], "over 5,000 items"),
    ],
    ids=range(7),
)
def test_an_address_that_gives_no_feed_stops_with_its_cause(poller, answers, said):
    with pytest.raises(MoodwireError, match=said):
        poller.run(*answers)


def test_a_gap_and_missing_dates_are_told_and_since_passes_over_old_items(poller, ledger):
    old = item("old", "Acme long ago", time_s=NOW_S - 30 * DAY_S)
    assert texts(poller.run(rss(A, old), since_s=NOW_S - DAY_S)) == ["Acme a"]
    assert texts(poller.run(rss(A, old))) == ["Acme long ago"]
    poller.run(rss(B, item("new", "Acme, undated")))
    assert "all its items were new" in ledger.activities[0].state
    assert "1 of its items lack a credible date" in ledger.activities[0].state


def test_an_article_has_one_id_in_all_feeds_and_a_small_guid_is_no_ones_elses(poller):
    shared = item("https://a.example/?p=1", "Acme, shared")
    one = poller.run(rss(item(1, "Acme, ours"), shared), path="/one")
    other = poller.run(rss(item(1, "Acme, theirs"), shared), path="/other")
    assert [ours.id == theirs.id for ours, theirs in zip(one, other, strict=True)] == [True, False]


@pytest.mark.parametrize("seed", range(6))
def test_each_item_of_a_sliding_feed_comes_once_whatever_it_has_for_an_id(poller, seed):
    chance = random.Random(seed)
    guid, link = [(None, None), (None, "https://a.example/"), ("same", None)][seed % 3]
    listed = [
        item(guid, f"Acme {n}", link=link, time_s=seed // 3 * (NOW_S + n) or None)
        for n in range(12)
    ]
    ends = sorted({1, *range(3, 13, 3), *chance.sample(range(1, 13), 4)})
    posts = poller.run(*(rss(*listed[max(0, end - 4) : end][::-1]) for end in ends))
    assert texts(posts) == [f"Acme {n}" for n in range(12)]
    assert len({post.id for post in posts}) == 12


def html(tag, markup):
    return f'<{tag} type="html">{escape(markup)}</{tag}>'


WORDPRESS = (
    "<item><title>Acme&#8217;s fine</title><description><![CDATA[It was [&#8230;]]]></description>"
    "<content:encoded><![CDATA[<p>It was large.</p><script>x()</script><p>Very.</p><p>The post "
    '<a href="/p">Acme&#8217;s fine</a> appeared first on <a href="/">Zenith</a>.</p>]]>'
    "</content:encoded></item>"
)
DISCOURSE = '<p>It hums.</p><p><small>3 posts - 2 participants</small></p><a href="/t">Read it</a>'
REDDIT = "<div>It hums.</div> submitted by <a> /u/ann </a><br/><a>[link]</a> <a>[comments]</a>"
VIDEO = "<media:group><media:description>It is &lt;3 watts</media:description></media:group>"


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        (rss(WORDPRESS), "Acme’s fine\nIt was large.\nVery."),
        (rss(item(1, "Acme", DISCOURSE)), "Acme\nIt hums."),
        (atom("<title>Acme</title>" + html("content", REDDIT)), "Acme\nIt hums."),
        (atom("<title>Acme</title>" + VIDEO), "Acme\nIt is <3 watts"),
        (
            atom(html("title", "<b>Acme</b> &amp; co") + "<summary>a &lt;b</summary>"),
            "Acme & co\na <b",
        ),
        (rss(item(1, "Acme broke ...", "<p>Acme broke again</p>")), "Acme broke again"),
        (rss("<item><title>AT&T and Acme&nbsp;fall</title></item>"), "AT&T and Acme fall"),
        (rss("<item><title>Hi &#55357;&#xDE21;&#9999999;</title></item>"), "Hi 😡\ufffd"),
        (rss(item(1, "Acme", escape("<p>Acmes hum</p>"))), "Acme\nAcmes hum"),
        (b"\n" + rss(item(1, "Café")).decode().encode("cp1252"), "Café"),
        (rss(item(1, "Café")).decode().replace("UTF-8", "UTF-16").encode("utf-16"), "Café"),
    ],
    ids=range(11),
)
def test_an_items_text_is_its_title_and_its_body_as_a_reader_sees_them(feed, text):
    assert texts(items.read(feed, "")) == [text]


@pytest.mark.parametrize(
    ("written", "hour"),
    [
        ("Fri, 01 Mar 2024 10:00:00 -0500", 15),
        ("Fri, 01 Mar 2024 10:00:00 CET", 9),
        ("2024-03-01T10:00:00+01:00", 9),
        ("Thu, 01 Jan 1970 00:00:00 GMT", None),
        ("Mon, 30 Nov -0001 00:00:00 +0000", None),
        ("yesterday", None),
    ],
)
def test_a_date_is_read_in_its_zone_or_counts_as_missing(written, hour):
    (found,) = items.read(rss(f"<item><title>a</title><pubDate>{written}</pubDate></item>"), "")
    assert found.created_at == (hour and datetime(2024, 3, 1, hour, tzinfo=UTC))


def test_xml_can_neither_read_a_file_nor_fill_the_memory_nor_hang(monkeypatch):
    def declaring(entity, uses):
        start, rest = rss(f"<item><title>Acme {'&e;' * uses}</title></item>").split(b"\n")
        return b"\n".join([start, f"<!DOCTYPE rss [\n<!ENTITY e {entity}>\n]>".encode(), rest])

    (private := Path("private.txt")).write_text("hush")
    outside = declaring(f'SYSTEM "{private.resolve().as_uri()}"', 1)
    assert "hush" not in str(items.read(outside, "") + items.read(outside.replace(b"\n", b""), ""))
    with pytest.raises(items.UnreadableError, match="not an RSS"):
        items.read(b"private.txt", "")
    with pytest.raises(items.UnreadableError, match="too much memory"):
        read_apart(declaring(f'"{"a" * 10**6}"', 10**4), "")
    monkeypatch.setattr(items, "MOST_S", 0.01)
    with pytest.raises(items.UnreadableError, match="seconds to read"):
        read_apart(rss(A), "")


@pytest.mark.parametrize(
    ("address", "link", "kept"),
    [
        (
            "https://a.org/rss?feed_token=glft-abcdefgh",
            "https://a.org/1?t=glft-abcdefgh&p=2",
            "?p=2",
        ),
        ("https://a.org/9f8e7d6c5b4a/rss", "https://a.org/9f8e7d6c5b4a/1", None),
        ("https://a.org/r/formula1technical/.rss", "https://a.org/r/formula1technical/1", "/1"),
        ("https://a.org/rss?q=acmecorporation", "https://a.org/acmecorporation-fined", "-fined"),
        ("https://a.org/rss", "javascript:alert(1)", None),
    ],
)
def test_a_link_loses_the_addresss_secrets_and_keeps_its_words(address, link, kept):
    found = Secrets(address).out_of_link(link)
    assert found.endswith(kept) and "glft" not in found if kept else found is None


def test_a_text_keeps_a_searched_name_that_looks_like_a_token():
    secrets = Secrets("https://a.org/rss?q=WH1000XM5&auth=open-sesame")
    assert secrets.out_of_text("WH1000XM5 broke; say open-sesame") == "WH1000XM5 broke; say …"


def test_each_feed_has_a_name_of_its_own_that_holds_no_secret():
    named = {
        "https://ann:hush@www.a.org/hush?hush": "a.org",
        "HTTP://a.org/other": "a.org (2)",
        "https://k3y9x8z7.feeds.b.org/": "feeds.b.org",
        "https://c.org/rss#Trade%20press": "Trade press",
        "https://d.org/rss#bluesky": "bluesky (2)",
        "https://ann:hu#sh@e.org/rss": "feed",
    }
    assert sources.shown_names([*named, "feed", "feed.xml"]) == named
    with pytest.raises(MoodwireError, match=r"^an address is no file; [^?]*$"):
        wiring.check_sources(["x", "htps://a.org/rss?hush"])


@pytest.mark.slow
def test_watch_stores_each_item_once_through_a_kill_and_shows_no_secret(site, background):
    secrets = "pa55-w0rd", "9f8e7d6c5b4a", "t0ps3cretvalue"
    path = f"/{secrets[1]}/rss"
    private = site.url.replace("//", f"//ann:{secrets[0]}@") + f"{path}?token={secrets[2]}"
    echo = item(private + "&n=1", "Acme, private", f"From {private}", link=private + "&n=1")
    dated = item("d", "Acme, dated", time_s=time.time() - 99)
    site.pages = {path: rss(echo), "/news": rss(dated), "/page": PAGE}
    addresses = private, f"{site.url}/news#Press", private.replace(path, "/page")

    def watch():
        options = {"port": 0, "model": "vader", "feed_every_s": 1}
        return background("watch", *addresses, "--brand", "Acme", **options)

    first = watch()
    eventually(lambda: len(first.listed()) == 2 and len(site.requests) > 5)
    first.kill()
    site.pages["/news"] = rss(item("e", "Acme, new"), dated.replace("dated", "changed"))
    second = watch()
    eventually(lambda: len(second.listed()) == 3 and "web page" in second.said)
    shown = [fetch(f"{second.address}/{page}") for page in ("api/state", "metrics")]
    states = {
        s["state"].split(":")[0]: bool(s["stalled_s"]) for s in json.loads(shown[0])["sources"]
    }
    assert states == {"127.0.0.1": False, "Press": False, "127.0.0.1 (2)": True}
    assert second.stop() == 1
    assert sorted((r["text"], r["source"]) for r in parsed(moodwire("export").stdout)) == [
        ("Acme, changed", "Press"),
        ("Acme, new", "Press"),
        ("Acme, private\nFrom …", "127.0.0.1"),
    ]
    stored = [file.read_bytes().decode("latin-1") for file in Path(".moodwire").iterdir()]
    everything = "".join([first.said, second.said, *shown, *stored])
    assert [secret for secret in secrets if secret in everything] == []
