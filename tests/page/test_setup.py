"""Signing in, the editor, the check queue and the demo."""

import re
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.page.stage import SPARE, tweet
from tests.support import jsonl

TOKENS = {"linked": "one+token+of+sixteen", "typed": "an&other #token, 100%"}
READ_TOKEN = "a-token-for-colleagues"


@pytest.fixture
def locked(background):
    """Starts an empty store that has this token."""

    def start(name):
        return background("watch", "-", port=0, model="vader", token=TOKENS[name], data_dir=name)

    return start


def test_two_tokens_on_one_host_outlast_a_restart_of_the_browser_until_signing_out(
    open_page, locked
):
    page, linked, typed = open_page(), locked("linked"), locked("typed")
    page.goto(f"{linked.address}/?token={TOKENS['linked']}")
    expect(page.get_by_role("navigation")).to_be_visible()
    page.goto(f"{typed.address}/?tab=check")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.keyboard.type("a wrong one\n")
    expect(page.get_by_role("alert")).to_contain_text("That is not the token")
    page.get_by_label("Token").fill(f"{TOKENS['typed']} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main", name="Check")).to_be_visible()

    lasting = [cookie for cookie in page.context.cookies() if cookie["expires"] > 0]
    restarted = open_page(user="bob")
    restarted.context.add_cookies(lasting)
    restarted.goto(typed.address)
    restarted.get_by_role("button", name="Sign out").click()
    expect(restarted.get_by_label("Token")).to_be_visible()
    assert restarted.request.get(f"{typed.address}/api/state").status == 401
    restarted.goto(linked.address)
    expect(restarted.get_by_role("list", name="Sources")).to_contain_text("standard input")


def test_an_empty_store_leads_to_the_editor_whose_preview_mends_a_brand(page, locked):
    watch = locked("typed")
    page.goto(f"{watch.address}/?token={quote(TOKENS['typed'])}")
    expect(page.get_by_role("heading", name="Welcome")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Acme")
    preview = page.get_by_role("region", name="Preview")
    expect(preview).to_contain_text("No tweet is stored yet")
    page.get_by_role("button", name="Save").click()

    texts = ["I hate my Acme kettle", "Acme lost my parcel", *["@AcmeUK you lost it, awful"] * 3]
    watch.process.stdin.write(jsonl(tweet(f"{t} {n}") for n, t in enumerate(texts)).encode())
    watch.process.stdin.flush()
    expect(page.get_by_role("heading", name="Welcome")).to_be_hidden()
    page.get_by_role("button", name="Edit Acme").click()
    expect(preview).to_contain_text("Matches 2 of 5 tweets")
    page.get_by_role("button", name="Make it the brand's: @AcmeUK").click()
    expect(preview).to_contain_text("Matches 5 of 5 tweets")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("region", name="Brands")).to_contain_text("@acmeuk")

    for noun, title in (("topic", "Lost"), ("watch rule", "Losses")):
        page.get_by_role("button", name=f"Add a {noun}").click()
        page.get_by_label("Name", exact=True).fill(title)
        page.get_by_label("Query").fill("lost~2")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert").first).to_contain_text("NEAR/3")
        page.get_by_label("Query").fill("lost")
        expect(preview).to_contain_text("Matches 4 of 5 tweets")
        page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Remove Losses").click()
    expect(page.get_by_role("button", name="Edit Losses")).to_be_hidden()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Edit Losses")).to_be_visible()

    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".tile.volume .value")).to_have_text("5")
    expect(page.locator(".topic", has_text="Lost").first.locator(".count")).to_have_text("4")


def test_the_read_only_token_is_offered_no_change_until_the_full_one_is_given(page, background):
    Path("t.jsonl").write_text(jsonl([said := tweet("I hate my Acme kettle")]))
    # Not the stage's, whose cookie this browser may have.
    tokens = {"token": "a-full-token-for-this-test", "read_token": READ_TOKEN}
    watch = background("watch", "t.jsonl", "--brand", "Acme", port=0, model="vader", **tokens)
    page.goto(f"{watch.address}/?token={READ_TOKEN}&tab=setup")
    expect(page.get_by_role("region", name="The store")).to_contain_text("The store takes")
    expect(page.get_by_role("region", name="Brands")).to_contain_text("Acme")
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto(f"{watch.address}/?tab=check&tweet={said['id']}")
    expect(page.get_by_role("group", name="Towards Acme")).to_contain_text("negative")
    expect(page.locator(".accuracy")).to_contain_text("It needs 30 more answers")
    expect(page.locator("button")).to_have_text(["Sign out", "✕"])

    page.keyboard.press("Escape")
    for tab, row in {"Inbox": ".item", "People": ".author"}.items():
        page.get_by_role("link", name=tab).click()
        expect(page.locator(row)).to_be_visible()
        expect(page.locator(f"{row} button")).to_have_count(0)
    page.get_by_role("link", name="Read-only").click()
    page.get_by_label("Token").fill(tokens["token"])
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Set up").click()
    expect(page.get_by_role("button", name="Edit Acme")).to_be_visible()
    page.context.clear_cookies()


def test_a_new_entry_cannot_replace_another(page, stage):
    page.goto(stage.at(tab="setup"))
    page.get_by_role("button", name="Add a brand").click()
    page.keyboard.type(SPARE.lower())
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text(f"'{SPARE}' is there already")


def test_checks_are_asked_blind_and_give_an_accuracy_only_when_there_are_enough(page, stage):
    before = stage.api("checks")
    page.goto(stage.at(tab="check"))
    asked, accuracy = page.locator(".asked .text"), page.locator(".accuracy")
    first = before["queue"][0]
    expect(asked).to_have_text(first["text"])
    expect(page.locator(".check .tag, .check [aria-pressed=true]")).to_have_count(0)
    assert ("%" in accuracy.inner_text()) == (before["needed"] == 0)
    page.get_by_role("button", name="neutral").click()
    expect(page.locator(".check")).to_contain_text("You said neutral, and the model")
    expect(asked).not_to_have_text(first["text"])
    page.get_by_role("button", name="Back").click()
    expect(asked).to_have_text(first["text"])
    page.get_by_role("button", name="Can't tell").click()
    expect(accuracy).to_contain_text(f"leaving out {before['unclear'] + 1} where you could not")

    while (checks := stage.api("checks"))["needed"]:
        item = checks["queue"][0]
        stage.api("check", {"id": item["id"], "brand": item["brand"], "label": "negative"})
    page.reload()
    expect(accuracy).to_contain_text(re.compile(r"\d+%Very likely between \d+% and \d+%"))


def test_the_demo_opens_on_history_and_its_incident_fires_with_its_cause(page, background):
    page.goto(f"{background('demo').address}/?brand=all")
    expect(page.get_by_role("list", name="Sources")).to_contain_text("generated")
    expect(page.locator(".past .shift.positive")).to_contain_text("cardamom")
    leak = page.locator(".open-now .shift.negative", has_text="Kettleworks")
    expect(leak.locator(".told")).to_contain_text("leak")
    expect(page.locator(".shift")).to_have_count(2)
