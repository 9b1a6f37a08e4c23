import itertools
import math
import random
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from moodwire.errors import MoodwireError
from moodwire.records import LABELS
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.detector import Detector
from moodwire.streams.shifts.evidence import Step
from moodwire.streams.shifts.incident import Incident
from moodwire.streams.shifts.state import BrandState
from moodwire.streams.shifts.votes import Vote
from tests.support import START

HOUR = 3600


class Stream:
    """Feeds a detector stretches of made-up votes, and keeps its events."""

    def __init__(self, seed=0):
        self.rng, self.ids = random.Random(seed), itertools.count()
        self.detector, self.events, self.now = Detector.of("acme"), [], START.timestamp()

    def hear(self, time_s, label, wall_s=0, **fixed):
        fields = {"fresh": True, "scorer": "mhlstm"} | {
            key: next(self.ids) for key in ("id", "author", "wording")
        }
        scores = (label == 0, label == 2)
        vote = Vote(
            "acme", time_s, label=LABELS[label], scores=tuple(map(float, scores)), **fields | fixed
        )
        self.detector.hear(vote, wall_s)

    def run(self, hours, negative=0.2, positive=0.3, per_minute=10, flood=None, **fixed):
        """`flood` adds twice as many negative votes that share some fields."""
        end = self.now + hours * HOUR
        while (time_s := self.now + self.rng.expovariate(per_minute / 60)) < end:
            self.now = time_s
            shares = (negative, 1 - negative - positive, positive)
            self.hear(time_s, self.rng.choices(range(3), shares)[0], **fixed)
            for _ in range(2 if flood else 0):
                self.hear(time_s, 0, **flood)
        self.now = end
        return self.settle()

    def settle(self):
        self.events += self.detector.advance(0, "normal")
        return self

    def restart(self):
        self.detector = BrandState.decode(BrandState(self.detector).encode()).detector
        return self

    @property
    def told(self):
        return [(shift.kind, shift.ending) for shift in self.events]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "change", "before", "after"),
    [
        ("negative", {"negative": 0.45}, 0.2, 0.45),
        ("positive", {"positive": 0.55}, 0.3, 0.55),
        ("volume", {"per_minute": 100}, 10, 100),
    ],
)
def test_one_incident_gives_one_alert_and_one_recovery(seed, kind, change, before, after):
    stream = Stream(seed).run(4)
    start_s = stream.now
    stream.run(1, **change).restart().run(1, **change).restart().run(3)
    assert stream.told == [(kind, None), (kind, "recovered")]
    alert, recovery = stream.events
    assert (alert.id, alert.live) == (recovery.id, True)
    assert alert.started_at.timestamp() == pytest.approx(start_s, abs=1800)
    assert alert.detected_at.timestamp() < start_s + HOUR / 2
    assert recovery.ended_at.timestamp() == pytest.approx(start_s + 2 * HOUR, abs=1800)
    assert (recovery.baseline, recovery.current) == pytest.approx((before, after), rel=0.15)


def test_the_daily_rhythm_is_no_shift_even_on_the_first_morning():
    stream = Stream()
    for hour in range(72):
        day = math.cos(2 * math.pi * (hour - 12) / 24)
        stream.run(1, negative=0.25 + 0.04 * day, per_minute=8 * (1 + 0.9 * day))
    assert stream.told == []


def test_a_small_brands_first_morning_is_no_surge_after_a_night_of_history():
    assert Stream().run(10, per_minute=0.06).run(8, per_minute=0.45).told == []


def test_a_rise_too_small_to_matter_is_no_shift_however_sure():
    assert Stream().run(6, per_minute=100).run(3, negative=0.23, per_minute=100).told == []


def test_an_incident_does_not_become_part_of_the_baseline():
    stream = Stream().run(3).run(12, negative=0.45).run(2).run(2, negative=0.45)
    assert stream.told == [("negative", None), ("negative", "recovered"), ("negative", None)]
    assert stream.events[-1].baseline == pytest.approx(0.2, abs=0.03)


def test_a_lasting_change_becomes_the_baseline():
    stream = Stream().run(30).run(40, negative=0.4)
    assert stream.told == [("negative", None), ("negative", "new baseline")]
    assert stream.run(1, negative=0.65).events[-1].baseline == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(("calm", "ending"), [(1, "new baseline"), (8, "recovered")])
def test_a_recovery_that_stays_in_doubt_does_not_keep_an_incident_open(calm, ending):
    incident = Incident("acme", "negative")
    steps = [Step(50, 40, 10, rise=20, calm=0), Step(1, 0, 0, rise=0, calm=calm)]
    steps += [Step(1, 0, 0, rise=0, calm=0)] * 30
    found = (
        incident.step(n * HOUR, (n + 1) * HOUR, s, True, "normal") for n, s in enumerate(steps)
    )
    assert [shift.ending for shift in found if shift] == [None, ending]


def test_silence_ends_an_incident_once():
    stream = Stream().run(3).run(1, negative=0.6)
    assert list(stream.detector.fall_silent(600)) == []
    stream.events += [*stream.detector.fall_silent(HOUR), *stream.detector.fall_silent(HOUR)]
    stream.now += 5 * HOUR
    assert stream.run(2).told == [("negative", None), ("negative", "silence")]


def test_one_account_raises_nothing():
    assert Stream().run(3).run(1, flood={"author": -1}).told == []


def test_one_text_raises_no_sentiment_alert_but_shows_as_volume():
    assert Stream().run(3).run(1, flood={"wording": -1}, per_minute=30).told == [("volume", None)]


def test_a_tweet_counts_once():
    assert Stream().run(3).run(1, flood={"id": -1}).told == []


def test_a_switch_of_scorer_raises_nothing_and_the_new_one_is_covered_in_time():
    stream = Stream().run(3).run(4, positive=0.6, scorer="vader")
    assert stream.told == []
    assert stream.run(1, negative=0.5, positive=0.4, scorer="vader").told == [("negative", None)]


def test_old_tweets_page_nobody_until_the_incident_shows_in_fresh_ones():
    stream = Stream().run(3, fresh=False).run(1, negative=0.5, fresh=False)
    assert [shift.live for shift in stream.events] == [False]
    assert [shift.live for shift in stream.run(1, negative=0.5).events] == [False, True]


def test_a_lagging_partition_holds_the_clock_while_it_catches_up():
    stream = Stream().run(3)
    for wall_s, behind_s in ((100, 0), (101, HOUR)):  # the one that lags has the incident
        for n in range(300):
            stream.hear(stream.now + HOUR - behind_s + n, 0 if behind_s else 1, wall_s)
        assert list(stream.detector.advance(99, "normal")) == []
    assert "negative" in {shift.kind for shift in stream.detector.advance(200, "normal")}


@pytest.mark.parametrize("count", [10, 10_000])
def test_tweets_that_were_stored_before_count_once_however_many_they_are(count):
    stream = Stream()
    for again, heard in ((False, count), (True, count + 1)):  # the last one's worker had died
        for n in range(heard):
            stream.hear(stream.now + n // count, 0, id=n, author=None, wording=-n - 1, again=again)
    assert sum(tally.posts for tally in stream.detector.waiting.values()) == count + 1


def test_a_record_that_the_saved_state_has_had_is_not_heard_again():
    def numbered(*numbers):
        return [(n, Vote("acme", 0, True, "", None, (0, 0), next(ids), None, 0)) for n in numbers]

    ids, alerts = itertools.count(), Alerts(None, None, None, "normal")
    alerts.detectors.hear_once(numbered(0, 1, 1))
    alerts.restore({"acme": BrandState.decode(alerts.states.take_changes()["acme"].encode())})
    alerts.detectors.hear_once(numbered(1, 1, 2, 2))
    assert alerts.states.take_changes()["acme"].detector.waiting[0].posts == 5


def test_a_notice_that_can_never_be_sent_is_counted():
    def refuse(event, shift):
        raise MoodwireError("the webhook answered 400")

    before = REGISTRY.get_sample_value("moodwire_webhook_dropped_total")
    alerts = Alerts(SimpleNamespace(load_shift=str), None, refuse, "normal")
    alerts.states.touch("acme").unsent = [("detected", "id")]
    assert alerts.deliver(patience_s=60)
    assert REGISTRY.get_sample_value("moodwire_webhook_dropped_total") == before + 1
