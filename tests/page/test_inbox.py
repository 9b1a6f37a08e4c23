"""A care shift: two colleagues empty one inbox, one by keyboard and one by mouse."""

import re

from playwright.sync_api import expect

from tests import scripted
from tests.cluster.conftest import cluster, prefix  # noqa: F401 (they are fixtures)
from tests.cluster.harness.fleet import Fleet
from tests.page.stage import DAY, HOUR, english
from tests.support import jsonl

PASTED = "Acme has doubled its prices overnight and told nobody negative complaint"
ROWS = [
    english("Acme ignored me last month negative complaint", 20 * DAY, id="old"),
    english("My Acme kettle burnt my hand negative harm", id="harm", author="hurt", followers=5),
    english("I have had enough of Acme and so I am leaving", id="leaving"),
    english("Acme lost my parcel negative complaint", id="star", followers=900_000),
    english("What is new at Acme today news", 3 * HOUR, id="news", author="paper"),
    english("When does Acme open question", id="asks", reply_to_id="news", followers=30_000),
    english("Acme sent the wrong lid negative complaint", id="lid", followers=1000),
    english(PASTED, 5 * HOUR, id="pasted"),
    english(PASTED, 4 * HOUR),
    english("Acme shares fall negative news"),
    english("Acme is lovely positive praise", HOUR),
    english("We are sorry about the outage negative complaint", author="AcmeSupport"),
]
REPLY = english(
    "A new lid is on its way", 2 * HOUR - 840, author="AcmeSupport", reply_to_id="lid", id="reply"
)


def row(page, id):
    return page.locator(f".item[data-id={id}]")


def expect_rows(page, *ids):
    listed = "() => [...document.querySelectorAll('.item')].map(row => row.dataset.id).join(' ')"
    page.wait_for_function(f"ids => ({listed})() === ids", arg=" ".join(ids))


def care_shift(ann, bob, address, add):
    for page in (ann, bob):
        page.goto(f"{address}/?tab=inbox&period=7d")
        expect_rows(page, "harm", "leaving", "star", "asks", "lid", "pasted")
    expect(row(bob, "asks")).to_contain_text("In reply to @paper: What is new at Acme")
    expect(row(bob, "pasted").get_by_role("link", name="posted 2 times")).to_be_visible()

    # Nothing moves under Bob's pointer when Ann closes an item.
    row(bob, "leaving").hover()
    place = row(bob, "leaving").bounding_box()
    for key in "jn":
        ann.keyboard.press(key)
    ann.keyboard.type("Sent to <b>legal</b>\n")
    expect(row(ann, "leaving")).to_be_focused()
    expect(row(bob, "harm")).to_contain_text("Closed just now: Sent to <b>legal</b>")
    assert row(bob, "leaving").bounding_box() == place
    expect(row(bob, "harm").get_by_role("button")).to_have_count(0)

    # A double click closes one item, and Ann's keys do not close the next in its place.
    row(bob, "leaving").get_by_role("button", name="Close").dblclick(delay=100)
    expect_rows(bob, "star", "asks", "lid", "pasted")
    expect(row(ann, "leaving")).to_contain_text("Closed just now")
    for key in "eje":
        ann.keyboard.press(key)
    expect_rows(ann, "asks", "lid", "pasted")
    ann.keyboard.press("u")
    expect(row(ann, "star")).to_be_focused()

    # Both write a note on one item. The first stays, and the second is not lost in silence.
    bob.mouse.move(0, 0)
    bob.get_by_role("button", name="question 1").click()
    expect_rows(bob, "asks")
    row(bob, "asks").get_by_role("button", name="Add a note").click()
    for key in "jn":
        ann.keyboard.press(key)
    ann.keyboard.type("At nine\n")
    expect(row(bob, "asks")).to_contain_text("Closed just now")
    bob.keyboard.type("At ten\n")
    expect(bob.get_by_role("alert")).to_contain_text("already, so your note was not saved: At ten")

    add(REPLY)
    expect(row(ann, "lid")).to_contain_text("Answered just now")
    for key in "gee":
        ann.keyboard.press(key)
    expect(ann.locator(".inbox")).to_contain_text("Nothing is waiting")
    ann.get_by_role("link", name="1 from before it still wait").click()
    expect_rows(ann, "old")

    bob.goto(f"{address}/?tab=inbox&period=7d&closed=true")
    expect(bob.locator(".item")).to_have_count(6)
    expect(row(bob, "asks")).to_contain_text("At nine")
    expect(row(bob, "lid")).to_contain_text(re.compile("Answered by @acmesupport.*A new lid"))
    row(bob, "harm").get_by_role("button", name="Reopen").click()
    expect(bob.get_by_role("button", name="Waiting 1")).to_be_visible()
    bob.get_by_role("link", name="Overview").click()
    expect(bob.locator(".replies")).to_contain_text("14 minutes")
    bob.get_by_role("link", name="1 of harm").click()
    expect_rows(bob, "harm")


def test_a_care_shift_in_two_browsers(open_page, shop):
    watch = shop(ROWS, "Acme")
    care_shift(open_page(kind="firefox"), open_page(), watch.address, watch.add)


def test_a_care_shift_through_serve(open_page, cluster, background, tmp_path):  # noqa: F811
    settings = cluster.settings | {"model": "vader", "languages": scripted.LANGUAGES}
    cluster.run("setup", "--partitions", 1)
    served = background("serve", port=0, **settings)

    def add(*rows):
        cluster.run("produce", "-", stdin=jsonl(rows))

    with Fleet(tmp_path, **settings) as fleet:
        fleet.switch_on("short waits")
        cluster.settle(fleet.start())
        add(*ROWS)
        fleet.until(lambda: len(served.listed()) == len(ROWS))
        care_shift(open_page(), open_page(user="bob"), served.address, add)


def test_an_inbox_too_large_to_read_says_what_it_leaves_out(page, stage):
    def overfull(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"older": 12_345})

    page.route("**/api/inbox?*", overfull)
    for tab, panel in (("overview", ".care"), ("inbox", ".inbox")):
        page.goto(stage.at(tab=tab, brand="Bigair", period="24h"))
        expect(page.locator(panel)).to_contain_text("This leaves out 12,345 older mentions")
    expect(page.locator(".inbox .note")).to_contain_text("At least")
    page.unroute_all(behavior="ignoreErrors")
