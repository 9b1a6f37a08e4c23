"""A change of brands. tests/scenarios has both runners from outside."""

import pytest

from moodwire.dashboards.figures.overview import overview_of
from moodwire.periods import Period
from moodwire.ports import Selection
from moodwire.records import Scores, TargetAdjustment, Verdict
from moodwire.streams.alerting.state import BrandState
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import DAY, HOUR, T0, Stream

ACME, OTHER = Brands({"Acme": ""}), Brands({"Other": ""})


def mentions(desk, brand="Acme"):
    return len(desk.queries.feed(Selection(brand=brand), 100_000))


def test_the_job_does_the_baselines_weeks_first_and_resumes_after_any_step(new_desk):
    desk, stream = new_desk(OTHER), Stream()
    old = stream.run(3) + stream.run(1, 0.6) + stream.run(1)
    recent = Stream(1, T0 + 60 * DAY).run(3)
    desk.take(old + recent)
    desk.follow(ACME)
    seen = []
    while not seen or seen[-1][0]:
        desk.restart()
        for _ in range(len(seen) + 1):
            busy = desk.stored.backfill(0)
        desk.stored.finish()
        seen.append((busy, desk.alerts.states["Acme"].is_paused, mentions(desk)))
    assert next(count for _, paused, count in seen if not paused) == len(recent)
    assert seen[-1] == (False, False, len(old + recent))
    assert desk.alerts.coverages.now["Acme"].state == "covered"
    assert [(s.kind, s.live, s.ending) for s in desk.shifts()] == [("negative", False, "recovered")]


def test_only_the_baselines_that_a_change_affects_are_learnt_again(new_desk):
    desk, stream = new_desk(Brands({"Acme": "", "Zenith": ""})), Stream()
    desk.take([stream.post("neutral"), stream.post("neutral", "Zenith", author="bob")])
    for written, muted, affected in (
        ({"Acme": "( ACME )", "Zenith": ""}, ["nobody"], set()),
        ({"Acme": "acme OR kettle", "Zenith": ""}, [], {"Acme"}),
        ({"Acme": "acme OR kettle", "Zenith": ""}, ["bob"], {"Zenith"}),
    ):
        desk.follow(Brands(written, muted))
        assert {n for n, s in desk.alerts.states.of(BrandState).items() if s.is_paused} == affected
        desk.settle()


@pytest.mark.parametrize(
    ("source", "written", "unheard"),
    [
        ("bluesky", {"Acme": "acme OR kettle"}, {"Acme", "all"}),
        ("x", {"Acme": "", "Item": ""}, {"Item", "all"}),
        ("x", {"Acme": "acme -pie"}, set()),
        ("march.csv", {"Acme": "acme OR kettle"}, set()),
    ],
)
def test_asking_a_live_source_for_more_is_no_growth(new_desk, source, written, unheard):
    def without_a_change(start_s):
        period = Period(int(start_s), int(start_s + 2 * HOUR), "UTC")
        overview = overview_of(desk.queries, list(written), period, 4)
        return {f.brand for f in (overview.whole, *overview.brands) if f.volume.change is None}

    desk, stream = new_desk(ACME), Stream()
    desk.feed(stream.run(2.5, source=source), every=HOUR).follow(Brands(written))
    desk.feed(stream.run(5, source=source), every=HOUR)
    assert [without_a_change(T0 + n * HOUR) for n in (2, 4, 5)] == [unheard, unheard, set()]


def test_an_incident_that_a_new_brand_turns_up_pages_only_if_it_goes_on(new_desk):
    desk, stream = new_desk(OTHER), Stream()
    desk.feed(stream.run(3), stream.run(1, 0.6), stream.run(2), stream.run(1, 0.6), every=HOUR)
    desk.follow(ACME)
    assert (len(desk.settle().shifts()), desk.told) == (2, [])
    (page,) = desk.feed(stream.run(0.1, 0.6)).pages
    assert page.id == desk.shifts()[1].id


def test_a_crisis_that_comes_during_the_job_pages_and_a_removed_brands_incident_ends(new_desk):
    desk, stream = new_desk(OTHER), Stream()
    desk.feed(stream.run(4), every=HOUR).follow(ACME)
    desk.take(stream.run(1, 0.6))
    assert desk.told == []
    desk.settle().follow(Brands({"Acme": None, "Other": ""}))
    endings = [(n.event, n.shift.ending) for n in desk.settle().inbox if n.shift]
    assert (endings, mentions(desk)) == ([("detected", None), ("ended", "removed")], 0)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_renamed_brand_keeps_its_incidents_and_nobody_is_paged_again(desk, is_killed):
    stream = Stream()
    stretches = (stream.run(*its, per_minute=3) for its in ([3], [1, 0.7], [3], [1.5, 0.7]))
    told, before = desk.feed(*stretches, every=1800).told, desk.shifts()
    assert [(s.live, s.ending) for s in before] == [(True, "recovered"), (True, None)]
    for old, new in (("Acme", "Apex"), ("Apex", "Acme")):
        desk.follow(Brands({old: None, new: ""}, renamed={old: new}))
        (desk.restart() if is_killed else desk).settle().feed(stream.run(0.1, 0.7, per_minute=3))
        kept = [(s.id, s.brand, s.ending, bool(s.examples)) for s in desk.shifts()]
        assert (kept, desk.told) == ([(s.id, new, s.ending, True) for s in before], told)
    desk.feed(stream.run(3, per_minute=3), every=1800)
    assert (desk.told[len(told) :], desk.shifts()[1].ending) == (
        [("ended", "negative")],
        "recovered",
    )


@pytest.mark.parametrize(("scorer", "label"), [("model", "positive"), ("gone", "negative")])
def test_an_added_brand_is_judged_apart_in_past_tweets_by_their_own_scorer(new_desk, scorer, label):
    def rescore(asked, items, find):
        praise = TargetAdjustment(0, 0, 0.9, 0.1)
        found = {item.tweet.id: dict.fromkeys(find(item.tweet.text), praise) for item in items}
        verdicts = {id: Verdict(Scores(0, 1, 0), some) for id, some in found.items()}
        return verdicts if scorer in asked else None

    desk = new_desk(rescore=rescore)
    desk.feed([Stream().post("negative", "Acme, unlike Zenith")])
    desk.follow(Brands({"Acme": "", "Zenith": ""}))
    (result,) = desk.settle().queries.feed(Selection(), 5)
    assert [result.label, *(m.label for m in result.mentions)] == ["negative", "negative", label]


def test_a_topic_reaches_the_newest_tweets_first_after_any_restart_and_pauses_no_alert(new_desk):
    desk, posts = new_desk(ACME), Stream().run(4) + Stream(1, T0 + 3 * DAY).run(1)
    desk.take(posts)
    for query, count in (("item", len(posts)), (f"item {posts[0].id}", 1), (None, 0)):
        desk.follow(Brands({"Acme": ""}, topics=query and {"Items": query}))
        assert not desk.alerts.states["Acme"].is_paused
        while desk.stored.backfill(0):
            assert bool(desk.queries.feed(Selection(), 1)[0].topics) == (query == "item")
            desk.stored.finish()
            desk.restart()
        assert desk.queries.count(Selection(brand="Acme", topic="Items")).total == count


def test_a_post_that_is_edited_during_the_job_keeps_the_mentions_of_its_new_text(new_desk):
    desk, posts = new_desk(OTHER), Stream().run(5)
    desk.take(posts)
    desk.follow(ACME)
    desk.stored.backfill(0)
    waiting = posts[mentions(desk)]
    waiting.text, waiting.edits = "neutral about nothing", 1
    desk.take([waiting])
    assert mentions(desk.settle()) == len(posts) - 1


def test_hours_that_a_recount_finds_empty_are_not_counted_again_at_each_start(desk):
    desk.alerts.recount("Acme", [1, 2])
    assert desk.settle().alerts.states["Acme"].unfinished == set()


def widened(desk, stream):
    """Late in an hour, after two days at a post a minute."""
    desk.take(stream.run(48.9, per_minute=1, source="bluesky"))
    desk.settle().follow(Brands({"Acme": "acme OR kettle"}))
    return desk.settle()


def test_what_a_wider_live_query_brings_is_the_new_baseline_also_after_a_rename(desk):
    widened(desk, stream := Stream()).feed(stream.run(4, per_minute=6), every=900)
    desk.follow(Brands({"Acme": None, "Kettles": "acme OR kettle"}, renamed={"Acme": "Kettles"}))
    assert desk.settle().shifts() == []
    desk.feed(stream.run(0.3, per_minute=60), every=900)
    assert desk.told == [("detected", "volume")]


@pytest.mark.parametrize(
    ("calm_hours", "negative", "kind"), [(0, 0.7, "negative"), (3, 0.2, "volume")]
)
def test_a_wider_live_query_hides_no_crisis_and_no_later_surge(desk, calm_hours, negative, kind):
    widened(desk, stream := Stream())
    desk.feed(stream.run(calm_hours, per_minute=1) + stream.run(0.5, negative, per_minute=8))
    assert desk.told == [("detected", kind)]
