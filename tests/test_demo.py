import itertools

import pytest

from moodwire.cli.watching import _feed_line
from moodwire.connectors.services import demo
from moodwire.records import Result
from moodwire.settings import Settings
from moodwire.streams.alerting.signals import votes_by_brand
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.wiring import find_shifts, labelling_of
from tests.alerts.desk import courses_in
from tests.support import alone


@pytest.mark.slow
def test_the_demos_incident_is_found_in_its_first_minute_at_any_time_of_day():
    launch_s, brands = 1_709_251_200, Brands(demo.BRANDS)
    tweets = itertools.takewhile(lambda t: t.time_s < launch_s + 40, demo.generate(launch_s))
    labelled = labelling_of(Settings()).each(
        batches_of(tweets, 1024, ContextBuilder(10**5)), brands
    )
    pairs = [pair for batch in labelled for pair in zip(*batch, strict=True) if pair[1].brands]
    shifts, _ = find_shifts([tuple(zip(*pairs, strict=True))], brands, ["normal"])
    due = [("Brewbird", "positive", "recovered"), ("Kettleworks", "negative", None)]
    assert [(s.brand, s.kind, s.ending) for s in shifts if s.demo] == due
    votes = sorted(votes_by_brand((result for _, result in pairs), brands).items())
    for _ in range(8):
        for vote in (vote for _, its in votes for vote in its):
            vote.time_s += 7013
        assert [(b, c.kind, c.ending) for b, its in votes for c in courses_in(its)] == due


def test_the_demos_feed_shows_a_post_that_no_model_reads():
    line = _feed_line(Result.unscored(alone("Che orrore")))
    assert (line.plain.split()[0], line.plain.endswith("Che orrore")) == ("unscored", True)
