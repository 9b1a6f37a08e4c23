"""Coverage, sources, watch rules and the outbox."""

import pytest
from prometheus_client import REGISTRY

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.ports import Selection
from moodwire.records import LABELS
from moodwire.streams.alerting.rules import rule_statuses
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import DAY, HOUR, T0, Inbox, Stream, when


def others(desk):
    return [notice.event for notice in desk.inbox if not notice.shift]


def test_a_brand_is_learning_then_covered_then_silent(desk, caplog):
    def state():
        now = desk.alerts.coverages.now["Acme"]
        labels = {"brand": "Acme", "state": now.state}
        assert REGISTRY.get_sample_value("moodwire_coverage", labels) == 1
        return now.state, now.until

    stream = Stream()
    caplog.set_level("INFO")
    desk.feed(stream.run(0.5))
    assert state() == ("learning", when(T0 + 2 * HOUR))
    desk.feed(stream.run(2)).restart()
    assert state() == ("covered", None)
    desk.settle(HOUR)
    assert (state(), others(desk)) == (("silent", None), ["silent"])
    stream.now += HOUR
    desk.settle(HOUR).feed(stream.run(0.2))
    assert (state(), others(desk)) == (("covered", None), ["silent", "resumed"])
    assert caplog.messages[-3:] == ["Acme: covered", "Acme: silent", "Acme: covered"]


def test_a_feed_of_hourly_batches_is_soon_no_longer_called_silent(desk):
    stream = Stream()
    for _ in range(8):
        desk.take(stream.run(1))
        desk.settle(55 * 60)
    assert others(desk) == ["silent", "resumed"] * 2
    assert others(desk.settle(2 * HOUR))[4:] == ["silent"]


def test_a_day_without_tweets_ends_an_incident(desk):
    stream = Stream()
    desk.feed(stream.run(3), stream.run(1, 0.6), every=HOUR).settle(DAY).settle(DAY)
    assert [(n.event, n.shift.ending) for n in desk.inbox if n.shift] == [
        ("detected", None),
        ("ended", "silence"),
    ]


def test_a_feed_that_is_always_hours_old_is_named_once_and_an_import_is_not(new_desk):
    desk, importing, posts = new_desk(), new_desk(now=T0 + 9 * HOUR), Stream().run(2)
    (notice,) = desk.feed((posts, 5 * HOUR)).inbox
    assert (notice.event, round(notice.source.seconds / HOUR)) == ("delayed", 5)
    for start in range(0, len(posts), 200):
        importing.take(posts[start : start + 200], at=importing.now + 240)
    assert importing.settle().inbox == []


def test_a_watch_rule_tells_at_once_and_folds_what_follows(new_desk):
    brands = Brands({"Acme": ""}, ["spammer"], rules={"Legal": "lawsuit OR injured"})
    desk, stream = new_desk(brands), Stream()
    desk.take([stream.post("neutral", "an old lawsuit")], at=T0 + 2 * DAY)
    stream.now = desk.now
    desk.take([stream.post("neutral", "lawsuit", author="spammer"), stream.post("neutral")])
    for n in range(9):
        desk.take([stream.post("negative", f"injured by Acme {n}")], at=desk.now + 30)
    desk.restart()
    desk.take([stream.post("neutral")], at=desk.now + 600)
    found = [
        (n.matches.rule, n.matches.count, len(n.matches.examples)) for n in desk.settle().inbox
    ]
    assert found == [("Legal", 1, 1), ("Legal", 8, 5)]
    assert desk.inbox[0].matches.examples[0].text == "negative injured by Acme 0"


class Failing(Inbox):
    name = "failing"

    def __init__(self, *errors):
        self.errors = list(errors)

    def send(self, notice):
        if self.errors:
            raise self.errors.pop(0)
        self.append(notice)


def test_a_route_is_retried_as_it_asks_and_holds_up_no_other(new_desk):
    def dropped():
        return REGISTRY.get_sample_value("moodwire_webhook_dropped_total")

    busy = UnavailableError("429")
    busy.retry_after_s = 5 * HOUR
    failing, sound, stream = Failing(busy, MoodwireError("400")), Inbox(), Stream()
    desk, before = new_desk(routes=[failing, sound]), dropped()
    desk.feed(stream.run(3), stream.run(1, 0.6), stream.run(1))
    assert ([n.event for n in sound], failing, len(failing.errors)) == (
        ["detected", "ended"],
        [],
        1,
    )
    desk.feed(stream.run(4))
    assert ([n.event for n in failing], dropped()) == (["ended"], before + 1)


def test_a_rule_goes_to_the_routes_that_name_it_and_shows_how_it_is_doing(new_desk):
    def statuses():
        found = rule_statuses(desk.store.shared, [*rules, "Unsaved"]).items()
        return {n: (s.routes, s.matches, s.waiting, s.dropped, s.failures) for n, s in found}

    legal, press = Failing(UnavailableError("451"), MoodwireError("554")), Inbox()
    legal.rules, press.rules = {"harm"}, {"reach", "unsaved"}
    rules = {"Harm": "acme hurt", "Reach": "acme label:negative followers:>50000", "Rest": "acme"}
    desk, stream = new_desk(Brands({"Acme": ""}, rules=rules), routes=[legal, press]), Stream()
    assert statuses() == {}
    posts = [stream.post(label, followers=n) for label in LABELS for n in (50, 60_000)]
    desk.take([*posts, stream.post("negative", "Acme hurt me")])
    desk.alerts.deliver(5)
    assert [[e.id for e in notice.matches.examples] for notice in press] == [[posts[1].id]]
    assert statuses() == {
        "Harm": (["failing"], 1, 1, 0, {"failing": "451"}),
        "Reach": (["inbox"], 1, 0, 0, {}),
        "Rest": ([], 7, 0, 0, {}),
        "Unsaved": (["inbox"], 0, 0, 0, {}),
    }
    desk.settle()
    assert statuses()["Harm"] == (["failing"], 1, 0, 1, {"failing": "554"})
    desk.restart().take([stream.post("negative", "Acme hurt us")], at=desk.now + HOUR)
    desk.settle()
    assert (statuses()["Harm"], len(legal)) == ((["failing"], 2, 0, 1, {}), 1)
    desk.follow(Brands({"Acme": ""}, rules={"Harm": "acme burnt"}))
    desk.settle()
    assert statuses()["Harm"] == (["failing"], 0, 0, 0, {})


def test_a_route_knows_a_renamed_brand_by_its_former_name(new_desk):
    route, stream = Inbox(), Stream()
    route.wants = lambda kind, brand: brand == "Acme"
    desk = new_desk(Brands({"Apex": ""}, renamed={"Acme": "Apex"}), routes=[route])
    desk.feed(stream.run(3, per_minute=2), stream.run(1, 0.8, per_minute=2), every=DAY)
    assert [notice.shift.brand for notice in route] == ["Apex"]


@pytest.mark.parametrize(
    ("kind", "events"),
    [("volume", ["detected", "worsened", "ended"]), ("negative", ["detected", "ended"])],
)
def test_a_route_hears_an_incident_from_its_kind_to_the_end(new_desk, kind, events):
    route, stream = Inbox(), Stream()
    route.wants = lambda its_kind, brand: its_kind == kind
    stretches = stream.run(4), stream.run(0.5, per_minute=90), stream.run(0.5, 0.6, per_minute=90)
    new_desk(routes=[route]).feed(*stretches, stream.run(2), every=600)
    assert [notice.event for notice in route] == events


def test_an_incident_names_the_themes_that_rose_and_saves_none_with_the_detector(new_desk):
    desk, stream = new_desk(), Stream()
    posts = stream.run(3) + (crisis := stream.run(1, 0.7))
    for n, post in enumerate(posts):
        is_crisis = post.time_s >= crisis[0].time_s and n % 4
        post.text += ", the lid leaks" if is_crisis else ", still on hold"
    (page,) = desk.feed(posts).pages
    (theme,) = page.themes
    assert theme.name.lower() == "lid leaks"
    (shift,) = desk.shifts()
    its = Selection(brand="Acme", label="negative", words=theme.query)
    assert shift.themes[0].count == desk.queries.count(its).counted
    assert b"leaks" not in desk.alerts.states["Acme"].encode()


def test_a_removed_brand_leaves_the_metrics(new_desk):
    def shown():
        labels = {"brand": "Gone", "kind": "negative"}, {"brand": "Gone", "state": "learning"}
        names = "moodwire_shift_open", "moodwire_coverage"
        return list(map(REGISTRY.get_sample_value, names, labels))

    desk = new_desk(Brands({"Acme": "", "Gone": ""})).settle()
    assert shown() == [0, 1]
    desk.follow(Brands({"Acme": "", "Gone": None}))
    desk.settle()
    assert shown() == [None, None]
