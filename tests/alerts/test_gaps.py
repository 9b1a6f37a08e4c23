"""An hour that was filled from X's search, and so has no reposts."""

import pytest

from moodwire.connectors.services.x import SEARCHED
from tests.alerts.desk import HOUR, Stream


def with_reposts(stream, hours, per_minute=7):
    return stream.beside(hours, per_minute=per_minute, repost=True) + stream.run(
        hours, per_minute=3
    )


@pytest.mark.parametrize("hours_before", [1, 3])
def test_the_return_of_reposts_is_no_surge(desk, hours_before):
    stream = Stream()
    posts = (
        with_reposts(stream, hours_before)
        + stream.run(1, per_minute=3, source=SEARCHED)
        + with_reposts(stream, 4)
    )
    assert desk.feed(posts, every=HOUR).shifts() == []


def test_a_surge_of_reposts_is_one_incident_across_such_an_hour(desk):
    stream = Stream()
    posts = (
        with_reposts(stream, 5)
        + with_reposts(stream, 1, 50)
        + stream.run(1, per_minute=3, source=SEARCHED)
    )
    posts += with_reposts(stream, 1, 50) + with_reposts(stream, 3)
    assert desk.feed(posts, every=900).told == [("detected", "volume"), ("ended", "volume")]
