import itertools
from datetime import timedelta

import pytest
from moodwire.streams.alerting.policy import Policy
from moodwire.streams.alerting.replay import replay

from moodwire.cli.options import load_labelling, load_settings
from moodwire.connectors.services import demo
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of


@pytest.mark.slow
def test_the_demos_incident_is_found_in_its_first_minute_at_any_time_of_day(tmp_path):
    launch_s, brands = 1_709_251_200, Brands(demo.BRANDS)
    tweets = itertools.takewhile(lambda t: t.time_s < launch_s + 40, demo.generate(launch_s))
    labelled = load_labelling(load_settings()).each(
        batches_of(tweets, 1024, ContextBuilder(10**5)), brands
    )
    pairs = [pair for batch in labelled for pair in zip(*batch, strict=True) if pair[1].brands]
    for turn in range(8):
        for _, result in pairs:
            result.created_at += timedelta(seconds=7013)
        with SqliteStore(folder := tmp_path / str(turn)) as store:
            batch = tuple(zip(*pairs, strict=True))
            shifts, _ = replay([batch], brands, [Policy()], store, SqliteQueries(folder))
        assert [(s.brand, s.kind, s.demo, s.ending) for s in shifts] == [
            ("Brewbird", "positive", True, "recovered"),
            ("Kettleworks", "negative", True, None),
        ]
