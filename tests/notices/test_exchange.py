"""Receivers that are slow, say too much, or ask us to wait."""

import pytest

from moodwire.errors import UnavailableError
from tests.notices.samples import notice, route
from tests.outside import Endless, Handler, Loopback

TAKEN = b"HTTP/1.1 200 OK\r\ncontent-length: 100000000\r\n\r\n"
BUSY = TAKEN.replace(b"200 OK", b"503 Busy")
MAIL = "?from=mw@example.com&to=pr@example.com"
either_sender = pytest.mark.parametrize("scheme", ["http", "json"])  # ours, and Apprise's


@pytest.fixture
def short_deadline(monkeypatch):
    for module in ("webhook", "services"):
        monkeypatch.setattr(f"moodwire.connectors.notices.{module}._TIMEOUT_S", 1)


def send(scheme, server, **more):
    route(server.url.replace("http", scheme) + MAIL * (scheme == "mailto"), **more).send(notice())


@either_sender
@pytest.mark.parametrize("more", [b"x", b"x" * 2**16], ids=["drip", "flood"])
def test_a_success_counts_though_its_body_never_ends(short_deadline, scheme, more):
    with Endless(TAKEN, more) as hook:
        send(scheme, hook)
        assert hook.hung_up.wait(60)


def test_a_refusal_is_told_though_its_body_never_ends(short_deadline):
    with Endless(BUSY) as hook, pytest.raises(UnavailableError, match="answered 503"):
        send("http", hook, format="slack")


@pytest.mark.parametrize(
    ("scheme", "start"), [("http", TAKEN[:20]), ("json", TAKEN[:20]), ("mailto", b"220 ")]
)
def test_an_answer_that_never_comes_whole_is_given_up(short_deadline, scheme, start):
    with Endless(start) as server:
        with pytest.raises(UnavailableError):
            send(scheme, server)
        assert server.hung_up.wait(60)


def test_a_mail_server_is_read_only_up_to_a_limit(monkeypatch):
    monkeypatch.setattr("moodwire.connectors.notices.services._TIMEOUT_S", 10**6)
    lines = (b"220-" + b"x" * 1000 + b"\r\n") * 100
    with Endless(b"", lines) as server, pytest.raises(UnavailableError):
        send("mailto", server)


@either_sender
@pytest.mark.parametrize(
    ("asked", "wait_s"),
    [
        ("90", 90),
        ("Fri, 01 Mar 2024 00:02:00 GMT", 120),
        ("Friday, 01-Mar-24 00:02:00 GMT", 120),
        ("Sat, 02 Mar 2024 00:00:00 GMT", 3600),
        ("Thu, 29 Feb 2024 00:00:00 GMT", 0),
        ("Fri, 01 Mar 99999 00:00:00 GMT", 0),
        ("soon", 0),
        ("-30", 0),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_receivers_clock(scheme, asked, wait_s):
    class Busy(Handler):
        def date_time_string(self):
            return "Fri, 01 Mar 2024 00:00:00 GMT"

        def do_POST(self):
            self.body()
            self.reply(429, retry_after=asked)

    with Loopback(Busy) as hook, pytest.raises(UnavailableError) as refusal:
        send(scheme, hook)
    assert refusal.value.retry_after_s == wait_s
