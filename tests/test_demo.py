import itertools

from moodwire.cli.options import load_labelling, load_settings
from moodwire.connectors import demo
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.detector import Detector
from moodwire.streams.shifts.votes import votes_of
from moodwire.streams.windows import ContextBuilder, batches_of


def test_the_demos_incident_is_found_in_its_first_minute_at_any_time_of_day():
    launch_s = 1_709_251_200
    labelling, builder = load_labelling(load_settings()), ContextBuilder(10**5)
    tweets = itertools.takewhile(lambda t: t.time_s < launch_s + 40, demo.generate(launch_s))
    heard, brands = [], Brands({"Kettleworks": ""})
    for batch in batches_of(tweets, 1024, builder):
        results = labelling(batch, brands)[1]
        heard += votes_of(results, [launch_s] * len(results), brands)
    for _ in range(12):
        detector = Detector.of("Kettleworks")
        for vote in heard:
            vote.time_s += 7013
            detector.hear(vote, 0)
        assert [(s.kind, s.live) for s in detector.advance(0, "normal")] == [("negative", True)]
