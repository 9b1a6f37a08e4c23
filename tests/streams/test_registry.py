"""What the registry of sources says of names, stored posts and links."""

from datetime import UTC, datetime

import pytest

from moodwire import sources
from moodwire.ports import Service, SourceContext
from moodwire.records import Bookmark, Post

X_ID, X_TIME = "1763354000000000000", datetime(2024, 3, 1, tzinfo=UTC)
BLUESKY_ID = "at://did:plc:abc/app.bsky.feed.post/3k4"


@pytest.mark.parametrize(
    ("stored", "selective", "invented", "searched", "health"),
    [
        ("bluesky", True, False, False, "bluesky"),
        ("x", True, False, False, "x"),
        ("x search", True, False, True, "x"),
        ("moodwire-demo", False, True, False, "demo"),
        ("demo", False, False, False, "demo"),  # as an export's own column may say
        ("tweets.csv", False, False, False, "tweets.csv"),
        (None, False, False, False, ""),
    ],
)
def test_a_stored_source_keeps_its_meaning(stored, selective, invented, searched, health):
    assert sources.is_selective(stored) is selective
    assert sources.is_invented(stored) is invented
    assert sources.is_searched(stored) is searched
    assert sources.health_name(stored) == health


@pytest.mark.parametrize(
    ("id", "link"),
    [
        (X_ID, f"https://x.com/i/status/{X_ID}"),
        (BLUESKY_ID, "https://bsky.app/profile/did:plc:abc/post/3k4"),
    ],
)
def test_an_id_gives_its_link_and_the_link_gives_the_id(id, link):
    assert (sources.link_to(id, X_TIME), sources.linked_id(link)) == (link, id)


def test_a_service_may_be_named_by_an_address_that_its_posts_do_not_carry(monkeypatch, ledger):
    def listen(context, emit):
        emit(Post("1", "live", source=context.name))
        emit(Post("2", "history", source="feed search"))
        emit(Bookmark("feed", "2"))

    monkeypatch.setattr(sources, "SOURCES", dict(sources.SOURCES))
    monkeypatch.setattr(sources, "_BY_STORED_NAME", {})
    sources.register(Service("feed", listen, schemes=("feed://",), searched_as="feed search"))
    assert sources.service_named("feed.xml") is None

    context = SourceContext("feed://secret", None, ledger, {}, None, None)
    sources.service_named(context.name).open(context)((emitted := []).append)
    assert [event.source for event in emitted] == ["feed", "feed search", "feed"]
    assert [activity.state for activity in ledger.activities] == ["feed: connecting"]
    assert sources.health_name("feed search") == "feed"
