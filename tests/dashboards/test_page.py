"""The page, in Chromium."""

import csv
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import CannotBeHadError
from tests.support import at, eventually, incident, jsonl, moodwire, needed, parsed

MARKUP = '=<img src=x onerror="document.title=1"><b>Acme</b> is awful 🤬'
ODD_BRAND = "<i>Zen</i>"
expect.set_options(timeout=60_000)


def chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    raise CannotBeHadError("no Chromium is on the PATH: apt-get install chromium")


@pytest.fixture(scope="module")
def browser():
    path = needed(chromium)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """Any error in the page, and any request that leaves this machine, fails the test."""
    context = browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB")
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    yield page
    context.close()
    assert faults == []


def send(watch, records):
    watch.process.stdin.write(jsonl(records).encode())
    watch.process.stdin.flush()


@pytest.fixture
def watch(background):
    watch = background("watch", "-", "--port", 0, "--brand", "Acme", "--brand", f"{ODD_BRAND}=zen")
    last = {"id": "last", "text": MARKUP, "author": "user199", "date": str(at(0)), "lang": "en"}
    send(watch, [*incident(at(0).timestamp()), last])
    eventually(lambda: watch.metric("moodwire_tweets_total") == 1641)
    return watch


def test_an_incident_leads_to_its_tweets_in_a_view_that_can_be_linked(page, watch):
    page.goto(watch.address)
    expect(page.locator(".incident h3")).to_contain_text(
        re.compile(r"Acme: ▼ \d+% → \d+% negative")
    )
    expect(page.locator(".brand", has_text="Acme")).to_contain_text("1,641 tweets · 100% of voice")
    expect(page.locator("#mood .shapelayer path")).to_have_count(1)
    expect(page.locator("#mood .legendtext").last).to_have_text(ODD_BRAND)
    newest = page.locator("#feed .tweet").first
    expect(newest.locator(".text")).to_have_text(MARKUP)
    expect(newest).to_contain_text("1 Mar 2024, 09:00")  # in Tokyo
    assert page.title() == "moodwire"

    page.get_by_role("button", name="Worst hour").click()
    expect(page).to_have_url(re.compile(rf"start={at(-3600).timestamp():.0f}.*label=negative"))
    expect(page.locator("#drivers")).to_contain_text("#kettleleak")
    page.go_back()

    page.locator(".incident").get_by_role("button", name="#kettleleak", exact=True).click()
    page.goto(page.url)
    expect(page.get_by_label("Search")).to_have_value("kettleleak")
    expect(page.locator("#feed .tweet", has_text="#KettleLeak")).to_have_count(30)
    page.get_by_label("Search").fill("🤬")
    page.get_by_role("button", name="All", exact=True).click()
    expect(page.locator("#feed .text")).to_have_text([MARKUP])

    send(watch, [{"text": "Acme again 🤬", "date": str(at(60))}])
    expect(page.locator("#feed .text")).to_have_count(2)
    box = page.locator("#volume").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 60, steps=5)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"start=17092\d{5}&end=17092\d{5}"))
    expect(page.locator("#feed")).to_have_text("No tweet matches.")
    watch.stop()
    expect(page.get_by_role("status")).to_contain_text("Not up to date")


def test_a_correction_by_keyboard_on_a_phone_moves_the_chart_and_survives_a_replay(page, watch):
    page.set_viewport_size({"width": 360, "height": 740})
    start = int(at(0).timestamp())
    page.goto(f"{watch.address}/?brand=Acme&start={start}&end={start + 60}")
    card = page.locator(".brand", has_text="Acme")
    expect(card).to_contain_text("▼ 100%")
    expect(page.locator("#feed .tweet")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="Export corrections").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".words")).to_have_text(MARKUP)
    expect(dialog.locator("section").first).to_contain_text(re.compile(r"\d+%.*item 21990"))
    weights = dialog.locator("mark").evaluate_all("all => all.map(mark => parseInt(mark.title))")
    assert sum(weights) == pytest.approx(100, abs=4)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(dialog).to_contain_text("corrected")
    page.keyboard.press("Escape")
    expect(card).to_contain_text("▲ 100%")
    assert page.evaluate("document.getElementById('volume').data.map(bar => bar.y)") == [
        [0],
        [0],
        [1],
    ]

    with page.expect_download() as download:
        page.get_by_role("link", name="Export corrections").click()
    download.value.save_as("corrections.csv")
    with open("corrections.csv", encoding="utf-8-sig") as file:  # noqa: PTH123
        assert [(r["text"], r["label"]) for r in csv.DictReader(file)] == [
            (f"'{MARKUP}", "positive")
        ]
    assert "1 labelled" in moodwire("evaluate", "corrections.csv", model="vader").stderr
    send(watch, [{"id": "last", "text": MARKUP}, {"text": "one more"}])
    eventually(lambda: watch.metric("moodwire_tweets_total") == 1642)
    assert [r["label"] for r in parsed(moodwire("export", "--corrected").stdout)] == ["positive"]


def test_the_demo_opens_on_history_and_its_incident_fires_with_its_cause(page, background):
    page.goto(background("demo").address)
    expect(page.get_by_role("status")).to_contain_text("generated")
    expect(page.locator(".incident.positive")).to_contain_text("cardamom")
    leak = page.locator(".incident.negative", has_text="Kettleworks")
    expect(leak.locator(".chip", has_text="leaking")).to_be_visible()
    expect(page.locator(".incident")).to_have_count(2)
