"""The feed, the search, a tweet's dialog, corrections and the export."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from moodwire.records import INTENTS
from tests.page.conftest import in_both
from tests.page.stage import COMPLAINTS, HOUR, LONG_ID, MARKUP, ODD_BRAND, SEARCHED, SPARE, tweet


def ids_on(page):
    return page.locator(".feed .post").evaluate_all("all => all.map(row => row.dataset.id)")


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_show_more_reaches_the_last_tweet_and_says_so(page, stage):
    page.goto(stage.at(tab="tweets", brand="Bigair", label="negative"))
    expect(page.locator(".feed h2")).to_have_text(f"{COMPLAINTS:,} tweets")
    more = page.locator(".feed .more")
    for shown in range(30, COMPLAINTS, 200):
        expect(more).to_have_text(f"Show more ({shown:,} so far)")
        more.dispatch_event("click")
    expect(more).to_have_text(f"That is all {COMPLAINTS:,}")
    assert len(set(ids_on(page))) == COMPLAINTS


def test_new_tweets_flow_in_but_never_move_what_is_being_read(page, stage, word):
    rows = [tweet(f"{SPARE} {word} {n}", HOUR + n) for n in range(45)]
    stage.add(*rows[5:])
    page.goto(stage.at(tab="tweets", brand=SPARE, words=word))
    first = page.locator(".feed .post").first
    expect(first).to_contain_text(f"{word} 5")
    stage.add(rows[4])
    expect(first).to_contain_text(f"{word} 4")

    page.locator(".feed .more").scroll_into_view_if_needed()
    stage.add(*rows[:4])
    paused = page.get_by_role("button", name="Paused while you read. Show 4 new")
    expect(paused).to_be_in_viewport()
    page.locator(".feed .more").click()
    expect(page.locator(".feed .more")).to_have_text("That is all 41")
    assert ids_on(page) == [row["id"] for row in rows[4:]]
    paused.click()
    expect(first).to_contain_text(f"{word} 0")
    expect(first).to_be_in_viewport()


def test_the_search_takes_the_query_language(page, stage):
    page.goto(stage.at(brand=SPARE))
    for typed, found in {
        "#delayed": ["tag"],
        "🇫🇷": ["flag"],
        ":(": ["face"],
        "luggage -lost": ["luggage"],
        "tried OR found": ["to ann", "luggage"],
        "“luggage is lost”": ["word"],
        "@ann": ["to ann"],
        "遅延": ["japanese"],
    }.items():
        page.get_by_label("Search").fill(typed)
        expect(page.locator(".feed .text")).to_have_text([SEARCHED[id] for id in found])
    page.get_by_label("Search").fill("a~2")
    expect(page.get_by_role("alert")).to_contain_text("NEAR/3")
    expect(page.get_by_label("Search")).to_be_focused()


def test_the_feed_and_an_open_dialog_follow_deletions_and_corrections(page, stage, word):
    kept, gone, opened = rows = [tweet(f"I hate {SPARE}, {word} {n}", HOUR + n) for n in range(3)]
    stage.add(*rows)
    page.goto(stage.at(tab="tweets", brand=SPARE, words=word))
    page.get_by_text(kept["text"]).click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(kept["text"])
    page.keyboard.press("Escape")
    stage.add({"id": gone["id"], "action": "delete"})
    stage.api("correction", {"id": kept["id"], "brand": SPARE, "label": "neutral"})
    expect(page.locator(".feed .text")).to_have_text([kept["text"], opened["text"]])
    expect(page.locator(".feed .post").first).to_contain_text(re.compile("neutral.* corrected"))

    page.get_by_text(opened["text"]).click()
    stage.api("correction", {"id": opened["id"], "brand": SPARE, "label": "positive"})
    towards = dialog.get_by_role("group", name=f"Towards {SPARE}")
    expect(towards.get_by_role("button", pressed=True)).to_have_text("positive")
    stage.add({"id": opened["id"], "action": "delete"})
    expect(dialog).to_contain_text("it may have been deleted")
    expect(page.locator("body")).not_to_contain_text(opened["text"])


def test_one_mention_is_corrected_and_that_is_undone(page, stage, word):
    row = tweet(f"I hate {SPARE} and Rivalax, both awful {word}")
    stage.add(row)
    page.goto(stage.at(tab="tweets", brand="all", words=word, tweet=row["id"]))
    towards = page.get_by_role("group", name=f"Towards {SPARE}")
    towards.get_by_role("button", name="positive").click()
    tags = page.locator(".feed .post .tag")
    expect(tags).to_have_text(["As a whole: negative", "Rivalax: negative", f"{SPARE}: positive"])
    assert stage.api("count", words=word, brand=SPARE, corrected="true")["positive"] == 1
    towards.get_by_role("button", name="Undo").click()
    expect(tags).to_have_text(["Rivalax: negative", f"{SPARE}: negative"])
    expect(towards.get_by_role("button", name="negative")).to_be_focused()
    assert stage.listed(words=word, corrected="true") == []


def test_a_mentions_intent_and_meaning_are_corrected_and_that_is_undone(page, stage, word):
    row = tweet(f"I hate @{SPARE}, it is awful {word}")
    stage.add(row)
    page.goto(stage.at(tab="tweets", brand=SPARE, words=word, tweet=row["id"]))
    towards, post = page.get_by_role("group", name=f"Towards {SPARE}"), page.locator(".feed .post")
    intent = towards.get_by_label("Intent")
    expect(intent.locator("option:enabled")).to_have_text(list(INTENTS))
    intent.select_option("wish")
    towards.get_by_role("button", name="Not about us").click()
    expect(post).to_contain_text("wish · corrected · left out: other meaning")
    assert stage.api("count", words=word, brand=SPARE)["left_out"] == {"other meaning": 1}
    towards.get_by_role("button", name="Undo “Not about us”").click()
    expect(towards.get_by_role("button", name="Not about us", exact=True)).to_be_focused()
    towards.get_by_role("button", name="Undo the intent").click()
    expect(intent).to_be_focused()
    expect(post).not_to_contain_text(re.compile("wish|corrected|left out"))
    assert stage.listed(words=word, corrected="true") == []


def test_a_reply_shows_its_thread_and_the_label_that_it_would_get_alone(page, stage):
    alone = stage.api("tweet", id="alone")["result"]
    page.goto(stage.at(tweet="reply"))
    thread = page.get_by_role("region", name="In reply to")
    expect(thread).to_contain_text(re.compile("@ann.*4 Nov 2024, 18:00.*kettle broke again"))
    verdict = page.locator(".alone")
    expect(verdict.locator(".tag")).to_have_text(alone["label"])
    sure = int(re.search(r"(\d+)% sure", verdict.inner_text())[1])
    assert sure == pytest.approx(100 * alone["scores"][alone["label"]], abs=1)


@in_both
def test_markup_stays_text_and_the_export_holds_the_view_just_typed(page, stage):
    page.goto(stage.at(tab="people", brand="all"))
    followed = page.get_by_role("region", name="Most followed")
    expect(followed.get_by_role("link").first).to_have_text("@<b>eve</b>")
    page.get_by_label("Search").fill("🤬")
    _, workbook = download(page, "Export as xlsx")
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
    heading, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [(row[heading.index("id")], row[heading.index("text")]) for row in rows] == [
        (LONG_ID, MARKUP)
    ]
    table = csv.DictReader(io.StringIO(download(page, "Export as CSV")[1].decode("utf-8-sig")))
    assert [row["text"] for row in table] == [f"'{MARKUP}"]

    post = page.locator(".feed .post")
    expect(post.locator(".text")).to_have_text(MARKUP)
    expect(post).to_contain_text(f"{ODD_BRAND}: negative")
    original = post.get_by_role("link", name="Original")
    expect(original).to_have_attribute("href", f"https://x.com/i/status/{LONG_ID}")
    assert page.title() == "moodwire"


@in_both
def test_the_keyboard_skips_to_the_search_and_keeps_its_place(page, stage, word):
    rows = [tweet(f"{SPARE} {word} {n}", HOUR + n, lang="en") for n in range(2)]
    stage.add(rows[1])
    page.goto(stage.at(brand=SPARE))
    expect(page.locator(".rivals")).to_be_visible()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type(word)
    expect(page.locator(".feed .text")).to_have_text([rows[1]["text"]])
    expect(page.get_by_label("Search")).to_be_focused()
    opener = page.locator(".feed .post a").first
    page.get_by_label("Label").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(word)
    stage.add(rows[0])
    expect(page.locator(".waiting button")).to_be_attached()
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
