"""Figures, charts, incidents, topics, and links that lead nowhere."""

import csv
import html
import io
import re
import signal
from datetime import UTC, datetime
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from moodwire.dashboards.figures.wording import percent
from tests.page.conftest import in_both
from tests.page.stage import DAY, END, HOUR, english
from tests.support import fetch


def period_of(page):
    (period,) = parse_qs(urlsplit(page.url).query)["period"]
    return [int(edge) for edge in period.split("..")]


def number_in(locator):
    expect(locator).to_contain_text(re.compile(r"\d"))
    return int(re.search(r"\d[\d,]*", locator.inner_text())[0].replace(",", ""))


def assert_agreement(page, stage):
    """Of the figures, the feed and the export. Returns the mentions that are counted."""
    expect(page.locator("main > .loaded")).to_have_attribute("aria-busy", "false")
    counted = number_in(page.locator(".tile.volume .value"))
    page.locator(".tile.volume a").click()
    expect(page.locator(".feed h2")).to_have_text(f"{counted:,} tweets")
    address = page.get_by_role("link", name="Export as CSV").get_attribute("href")
    assert len(list(csv.DictReader(io.StringIO(fetch(f"{stage.address}/{address}"))))) == counted
    page.go_back()
    return counted


def test_a_week_is_compared_in_words_and_holds_the_same_tweets_in_two_zones(open_page, stage):
    counts = set()
    for zone in ("Asia/Tokyo", "America/New_York"):
        page = open_page(zone)
        page.goto(stage.at(brand="bigair"))
        summary = page.get_by_role("region", name="Bigair")
        expect(summary).to_contain_text(zone)
        expect(page.get_by_label("Period")).to_have_value("7d")
        expect(summary.locator(".net_sentiment")).to_contain_text(
            re.compile(r"−\d+ ± \ddown \d+ points")
        )
        expect(summary).to_contain_text("1 unscored (1 in Italian). 1 left out (1 own account)")
        counts.add(assert_agreement(page, stage))
    assert len(counts) == 1
    page.get_by_role("link", name="1 unscored").click()
    expect(page.locator(".feed .text")).to_have_text(re.compile("valigia"))
    page.goto(stage.at(brand="Rivalbx"))
    expect(page.locator(".tile.volume abbr")).to_have_attribute("title", "within chance")


def test_the_report_of_the_view_has_the_pages_verdict(page, stage):
    page.goto(stage.at(brand="Bigair", period="24h"))
    verdict = page.locator(".verdict").inner_text()
    with page.expect_download() as started:
        page.get_by_role("link", name="Report").click()
    assert verdict in html.unescape(started.value.path().read_text())


@in_both
def test_a_drag_zooms_in_and_a_double_click_zooms_out(page, stage, browser):
    page.goto(stage.at(brand="Bigair"))
    chart = page.locator(".chart")
    chart.hover(position={"x": 300, "y": 60})
    box = chart.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 450, box["y"] + 60, steps=3)
    page.mouse.up()
    expect(page).to_have_url(re.compile("wider=7d"))
    start, end = period_of(page)
    assert END - 7 * DAY < start < end < END
    assert assert_agreement(page, stage) > 100
    if browser == "firefox":  # which takes its driver's for two single clicks
        chart.dispatch_event("dblclick")
    else:
        chart.dblclick()
    expect(page.get_by_label("Period")).to_have_value("7d")


def test_on_a_phone_the_brands_in_crisis_come_first_of_thirty(open_page, stage):
    page = open_page(phone=True)
    page.goto(stage.at(brand="all"))
    titles = ["Bigair: more complaints", "Acme: more complaints"]  # the larger first
    expect(page.locator(".open-now .negative h3")).to_have_text(titles)
    expect(page.locator(".shift .size").first).to_be_in_viewport()
    page.get_by_role("button", name="Show 20 more brands").click()
    rows = page.locator(".rivals tbody tr")
    expect(rows).to_have_count(30)
    for n, brand in enumerate(("Bigair", "Acme")):
        expect(rows.nth(n).locator("th")).to_have_text(f"{brand} incident")
    assert re.search("L", rows.first.locator("path").get_attribute("d"))
    # No chart has more than two lines, and each brand has its own.
    assert page.locator(".chart .line").count() == 2
    assert page.locator(".rivals .line").count() == 30
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert_a_swipe_scrolls_and_a_tap_reads(page)


def test_on_a_phone_no_name_is_broken_and_nothing_is_too_wide(open_page, shop):
    name, handle = "Mediterranean", "WolfgangWilhelmMeyer_1"
    rows = [english(f"{name} or Zenith {n} negative complaint", author=handle) for n in range(40)]
    page, watch = open_page(phone=True), shop(rows, name, "Zenith")
    for tab, names in {"overview": ".rivals th a", "people": ".author > a"}.items():
        page.goto(watch.at(tab=tab))
        expect(page.locator(names).first).to_be_visible()
        heights = "all => all.map(name => name.getBoundingClientRect().height)"
        assert max(page.locator(names).evaluate_all(heights)) < 30  # one line
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def assert_a_swipe_scrolls_and_a_tap_reads(page):
    chart, address = page.locator(".chart"), page.url
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    top, box = page.evaluate("scrollY"), chart.bounding_box()
    touch = page.context.new_cdp_session(page)
    for n in range(8):
        point = {"x": box["x"] + 60 + 8 * n, "y": box["y"] + 200 - 20 * n}
        kind = "touchMove" if n else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    page.wait_for_function(f"() => scrollY > {top}")
    assert page.url == address
    chart.tap()
    page.get_by_role("button", name="Zoom in").tap()
    expect(page.get_by_role("button", name="Zoom out")).to_be_visible()


def test_an_incident_that_is_open_at_a_files_end_leads_to_its_own_time_and_words(page, stage):
    page.goto(stage.at(brand="Bigair"))
    page.get_by_role("link", name="Acme: more complaints").click()
    incident = page.locator(".open-now .shift", has_text="Acme")
    (shift,) = stage.shifts_of("Acme")
    expect(incident.locator("> :first-child")).to_have_text(shift["summary"])
    expect(page.locator(".summary .note")).to_contain_text(
        re.compile(r"4 Nov 2024, 20:\d\d to Mon 4 Nov 2024, 21:00")
    )
    incident.locator(".chip", has_text="leaking").first.click()
    texts = page.locator(".feed .text")
    expect(texts).to_have_count(30)
    expect(texts.first).to_be_in_viewport()
    page.get_by_label("Label").select_option("Any label")
    page.get_by_label("Brand").select_option("all")  # the author @leaking has a tweet here
    expect(page).not_to_have_url(re.compile("brand=Acme|label="))
    page.reload()
    expect(texts.filter(has_text="leaking")).to_have_count(30)


@in_both
def test_an_hour_that_the_clocks_repeat_is_drawn_twice(open_page, stage):
    page = open_page("America/New_York")
    page.goto(stage.at(brand="Bigair", period="2024-11-02..2024-11-04"))
    bars = page.locator(".chart g")
    expect(bars).to_have_count(73)
    places = bars.evaluate_all("all => all.map(g => g.getBBox()).map(b => [b.x, b.width])")[:48]
    assert all(x + width <= following for (x, width), (following, _) in pairwise(places))
    start = int(datetime(2024, 11, 3, 5, tzinfo=UTC).timestamp())
    page.goto(stage.at(brand="Bigair", start=start, end=start + 72 * HOUR))
    for zone in ("GMT-4", "GMT-5"):
        page.locator(".chart").press("ArrowRight")
        expect(page.locator(".readout")).to_contain_text(re.compile(f"3 Nov 2024, 01:00 {zone}"))


def test_the_worst_hour_lies_within_the_period_and_says_what_happened(page, stage):
    page.goto(stage.at(brand="Acme", period="1h"))
    page.get_by_role("button", name="Worst hour").click()
    expect(page.locator(".story .told")).to_contain_text("leaking")
    assert period_of(page) == [END - HOUR, END]


def test_a_theme_leads_to_its_tweets(page, stage):
    page.goto(stage.at(brand="Bigair", tab="topics"))
    theme = page.get_by_role("region", name="Complaints").locator(".topic").first
    count = number_in(theme.locator(".count strong"))
    theme.get_by_text("Examples").click()
    expect(theme.locator(".post").first).to_contain_text("Bigair: negative")
    theme.get_by_role("link").first.click()
    expect(page.locator(".feed h2")).to_have_text(f"{count:,} tweets")


def test_a_link_that_is_wrong_or_cut_short_gets_a_message_and_a_way_on(page, stage):
    for query, message in {
        "brand=Big": "There is no brand 'Big'",
        "period=abc": "'abc' is no period",
        "start=1730000000&end=17": "ends before it starts",
        "start=17300": "'17300' is no period",
        "tab=tweets&label=nega": "label=nega, which is not understood",
        "zone=Europe/Par": "“Europe/Par” is no time zone",
        "tab=peo": "There is no tab “peo”",
    }.items():
        page.goto(f"{stage.address}/?{query}")
        expect(page.get_by_role("alert")).to_contain_text(message)
    page.get_by_role("link", name="Go to the overview").click()
    expect(page.locator(".summary")).to_be_visible()


@pytest.fixture
def warning(page, stage):
    """Seen from the foot of a long page."""
    page.goto(stage.at(tab="tweets", brand="all"))
    page.locator(".feed .more").scroll_into_view_if_needed()
    return page.locator(".staleness")


def test_a_server_that_is_suspended_is_told_wherever_one_has_scrolled(page, stage, warning):
    stage.process.send_signal(signal.SIGSTOP)
    try:
        expect(warning).to_contain_text(re.compile("Not up to date since .*does not answer"))
        expect(warning).to_be_in_viewport()
        expect(page.get_by_role("list", name="Sources")).not_to_contain_text("Reading")
    finally:
        stage.process.send_signal(signal.SIGCONT)
    expect(warning).to_be_empty()


def test_so_is_a_followed_file_that_is_removed(page, stage, warning):
    moved = stage.file.rename(stage.file.with_suffix(".moved"))
    try:
        expect(warning).to_contain_text(re.compile("Not up to date since .*tweets.jsonl is gone"))
        expect(warning).to_be_in_viewport()
    finally:
        moved.rename(stage.file)
    expect(warning).to_be_empty()
    expect(page.get_by_role("list", name="Sources")).to_contain_text("Reading")


def test_the_page_rounds_a_share_as_the_report_does(page, stage):
    page.goto(stage.at(tab="check"))
    shares = [0, 0.004, 0.37, 0.996, 1]
    script = 'async (all) => all.map((await import("/static/lib/words.js")).percent)'
    assert page.evaluate(script, shares) == list(map(percent, shares))
