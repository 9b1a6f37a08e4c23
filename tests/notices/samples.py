"""Notices and routes for these tests."""

from moodwire.connectors.notices.routes import open_routes
from moodwire.records import Example, Notice, Shift
from moodwire.settings import Settings
from tests.support import at

PAGE = "https://mood.example/wire"
X_ID = "1763353436123456789"  # minted on 1 March 2024
UNRULY = (
    "<!channel> @everyone <@123> <at>ann</at> [pay](http://evil.example) "
    '<a href="http://evil.example">x</a> & *go* `a` __b__\r\nBcc: eve@evil.example'
)


def example(id="1", text="Late again", author="ann", copies=1):
    return Example(id, text, author, at(0), "negative", copies)


def notice(event="detected", **more):
    fields = {
        "id": "s1", "brand": "Acme", "kind": "negative", "sensitivity": "normal", "authors": 1200,
        "started_at": at(0), "detected_at": at(600), "baseline": 0.2, "current": 0.5,
    }  # fmt: skip
    if event == "ended":
        fields |= {"ended_at": at(11_400), "ending": "recovered"}
    return Notice(f"n-{event}", event, Shift(**fields | more))


def route(url, **more):
    (only,) = open_routes(Settings(routes={"ops": {"url": url, **more}}, public_url=PAGE))
    return only


def webhook(url, **settings):
    (only,) = open_routes(Settings(webhook_url=url, **settings))
    return only
