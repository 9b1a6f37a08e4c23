import itertools

from moodwire.cli.options import load_labelling, load_settings
from moodwire.connectors import demo
from moodwire.streams.embedded import batches_of
from moodwire.streams.shifts.detector import Detector
from moodwire.streams.shifts.votes import voices
from moodwire.streams.windows import Threader


def test_the_demos_incident_is_found_in_its_first_minute_at_any_time_of_day():
    launch_s = 1_709_251_200
    labelling, threader = load_labelling(load_settings(["Kettleworks"])), Threader(10**5)
    tweets = itertools.takewhile(lambda t: t.time_s < launch_s + 40, demo.generate(launch_s))
    heard = []
    for batch in batches_of(tweets, 1024, threader):
        results = labelling(batch)[1]
        heard += voices(results, [launch_s] * len(results), labelling.brands)
    for _ in range(12):
        detector = Detector.of("Kettleworks")
        for voice in heard:
            voice.time_s += 7013
            detector.hear(voice, 0)
        assert [(s.kind, s.live) for s in detector.advance(0, "normal")] == [("negative", True)]
