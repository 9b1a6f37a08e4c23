"""What a user does on the page is done once, is kept, and is reported truly."""

import json
import re
import time

from playwright.sync_api import expect

from tests.notices.standins import MailServer
from tests.page.conftest import in_both
from tests.page.stage import HOUR, SPARE, english, tweet
from tests.page.test_figures import expect_found, wordings
from tests.page.test_tweets import ids_on
from tests.support import eventually


def click_twice(page, x, y, between):
    """The second click comes once the first has had its effect, as on a quick machine."""
    page.mouse.move(x, y)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def add(page, noun, name, query=None):
    page.get_by_role("button", name=f"Add a {noun}").press("Enter")
    page.keyboard.type(name)
    if query:
        page.get_by_label("Query").fill(query)


def save(page):
    page.get_by_role("button", name="Save").press("Enter")


def test_a_double_click_answers_one_check_and_corrects_no_tweet(page, shop):
    watch = shop([english(f"Acme\nis\nso\n{words} negative") for words in wordings(12)], "Acme")
    page.goto(watch.at(tab="check"))
    answered = expect(page.locator(".check"))
    spot = middle_of(page.get_by_role("button", name="neutral"))
    click_twice(page, *spot, lambda: answered.to_contain_text("You said neutral"))
    page.get_by_role("button", name="Can't tell").click()
    expect(page.locator(".accuracy")).to_contain_text("0 of 1 answer, leaving out 1")

    page.goto(watch.at(tab="tweets", tweet=watch.listed()[0]["id"]))
    positive = page.get_by_role("dialog").get_by_role("button", name="positive")
    spot = middle_of(positive)
    page.keyboard.press("Escape")
    click_twice(page, *spot, expect(positive).to_be_visible)
    page.get_by_label("Intent").select_option("wish")  # Changes arrive in order.
    (corrected,) = eventually(lambda: watch.listed(corrected="true"))
    assert (corrected["label"], corrected["intent"]) == ("negative", "wish")


def test_a_brands_correction_outlasts_an_undo_of_the_whole_and_an_edit(page, shop):
    one, two = english("Acme it is negative"), english("Acme or Zenith negative")
    watch = shop([one, two], "Acme", "Zenith")
    page.goto(watch.at(tab="tweets", brand="all", tweet=one["id"]))
    expect(page.locator(".correction")).to_have_count(1)
    page.get_by_role("button", name="positive").click()
    expect(page.locator(f"[data-id={one['id']}] .tag")).to_have_text(["Acme: positive"])

    page.goto(watch.at(tab="tweets", brand="all", tweet=two["id"]))
    tags = page.locator(f"[data-id={two['id']}] .tag")
    whole = page.get_by_role("group", name="As a whole")
    page.get_by_role("group", name="Towards Acme").get_by_role("button", name="positive").click()
    whole.get_by_role("button", name="positive").click()
    whole.get_by_role("button", name="Undo").click()
    expect(tags).to_have_text(["As a whole: negative", "Acme: positive", "Zenith: negative"])
    watch.add(two | {"text": "Acme or Zenith, really negative", "edited_at": two["created_at"] + 9})
    expect(page.locator(".words")).to_contain_text("really")
    towards = page.get_by_role("group", name="Towards Acme")
    expect(towards.get_by_role("button", pressed=True)).to_have_text("positive")


def test_a_brand_is_renamed_edited_by_two_and_removed_under_a_reader(open_page, shop):
    rows = [english("ACME it is negative"), english("ACME says hi", author="boss")]
    watch = shop([*rows, english("Zenith it is")], "ACME", "Zenith")
    watch.api("correction", {"id": rows[0]["id"], "brand": "ACME", "label": "positive"})
    ann, bob = open_page(), open_page(user="bob")
    for page in (ann, bob):
        page.goto(watch.at(tab="setup", brand="ACME"))
        page.get_by_role("button", name="Edit ACME").click()
    ann.get_by_label("Query").fill("acme -cartoon")
    bob.get_by_label("Own accounts").fill("boss")
    save(bob)
    expect(bob.get_by_role("region", name="Brands")).to_contain_text("@boss")
    save(ann)
    expect(ann.locator(".conflict")).to_contain_text("its own accounts are @boss")
    assert watch.api("catalogue")[0]["query"] == ""
    ann.get_by_role("button", name="Start from theirs").click()

    bob.get_by_role("link", name="Tweets").click()
    for old, new in (("ACME", "Acme"), ("Acme", "Acme Ltd")):
        if old == "Acme":
            ann.get_by_role("button", name="Edit Acme", exact=True).click()
        ann.get_by_label("Name", exact=True).fill(new)
        ann.get_by_label("Query").fill("acme")
        save(ann)
        expect(bob.get_by_label("Brand")).to_have_value(new)
        expect(bob.locator(f"[data-id={rows[0]['id']}] .tag")).to_have_text(f"{new}: positive")
        expect(bob.locator(f"[data-id={rows[1]['id']}]")).to_contain_text("own account")

    ann.once("dialog", lambda question: question.accept())
    ann.get_by_role("button", name="Remove Acme Ltd").click()
    expect(bob.get_by_text("Acme Ltd is no longer watched")).to_be_visible()
    expect(bob.locator(".feed .text")).to_have_text(["Zenith it is"])
    for tab, shown in {"Overview": ".tile", "Topics": ".empty", "People": ".author"}.items():
        ann.get_by_role("link", name=tab, exact=True).click()
        expect(ann.locator(f"main > .loaded {shown}").first).to_be_visible()


def test_what_is_saved_matches_and_what_is_ambiguous_is_refused(page, shop):
    rows = [english("Acme lost my luggage negative", author=name) for name in ("al", "bo", "cy")]
    rows += [english("Acme refund please", author="di"), english("Acme is working", author="di")]
    page.goto(shop(rows, "Acme").at(tab="setup"))
    add(page, "topic", "Broken", "not working")
    save(page)
    problem = page.locator(".editor > div > .problem")
    expect(problem).to_contain_text("not")
    page.get_by_label("Query").fill("")
    expect(problem).to_be_hidden()
    page.get_by_label("Name", exact=True).fill("luggage OR refund")
    expect(page.get_by_role("region", name="Preview")).to_contain_text("Matches 4 of 5 tweets")
    save(page)
    expect(page.get_by_role("form", name="Edit a topic")).to_be_hidden()
    add(page, "muted author", "https://x.com/Al, @bo")
    save(page)
    muted = page.get_by_role("region", name="Muted authors").locator(".entry strong")
    expect(muted).to_have_text(["al", "bo"])

    page.get_by_role("link", name="People").click()
    active = page.get_by_role("region", name="Most active")
    active.get_by_role("button", name="Mute @di").click()
    expect(active.locator(".author > a")).to_have_text(["@cy"])
    page.get_by_role("button", name="Undo").click()
    expect(active.locator(".author > a")).to_have_text(["@di", "@cy"])
    page.get_by_role("link", name="Topics").click()
    expect(page.locator(".topic", has_text="luggage OR refund").locator(".count")).to_have_text("2")


def test_a_rule_shows_its_matches_and_says_when_nobody_is_told(page, shop):
    with MailServer("451 try later") as server:
        routes = json.dumps({"legal": {"url": server.url, "rules": ["Harm"]}})
        watch = shop([english("Acme is here")], "Acme", routes=routes)
        page.goto(watch.at(tab="setup"))
        for name, query in {"Harm": "acme intent:harm", "Kettles": "kettle"}.items():
            add(page, "watch rule", name, query)
            save(page)
            expect(page.get_by_role("button", name=f"Edit {name}")).to_be_visible()
        harm, kettles = (page.locator(".rule-status").nth(n) for n in (0, 1))
        expect(kettles).to_contain_text(re.compile("No new match yet.*nobody is told", re.DOTALL))
        watch.add(english("My Acme did me harm", created_at=time.time()))
        expect(harm).to_contain_text(re.compile("1 new match.*It goes to legal"))
        expect(harm).to_contain_text("The route legal is failing")
        harm.get_by_role("link").click()
        expect(page.locator(".feed .text")).to_have_text(["My Acme did me harm"])


def test_a_preview_has_the_saved_brands_counts_and_only_safe_advice(page, shop):
    rows = [english(f"Delete Delta now, {words} negative") for words in wordings(6)]
    rows += [english(f"Join @deletedelta, {words} negative") for words in wordings(4)]
    rows += [english(f"The #DeltaVariant spreads, {words}") for words in wordings(4)]
    rows += [english(f"The river delta floods, {words} negative") for words in wordings(3)]
    rows += [english(f"@Acme is worse than Delta, {words} negative") for words in wordings(2)]
    watch = shop(rows, "Acme")
    page.goto(watch.at(tab="setup"))
    add(page, "brand", "Delta")
    preview = page.get_by_role("region", name="Preview")
    expect(preview).to_contain_text("Counted: 8 negative")
    expect(preview.get_by_role("button")).to_have_count(0)
    save(page)
    page.get_by_role("link", name="Tweets").click()
    page.get_by_label("Brand").select_option("Delta")
    page.get_by_label("Label").select_option("Negative")
    expect_found(page, 8)


def test_a_reply_in_a_busy_thread_shows_the_post_that_it_answers(page, stage, word):
    root = tweet(f"{SPARE} opens a thread {word}", 3 * HOUR)
    thread = {"conversation_id": root["id"], "reply_to_id": root["id"]}
    parent = tweet(f"What I think {word}", 3 * HOUR - 1, **thread)
    strangers = [tweet(f"A stranger {n} {word}", 2 * HOUR + n, **thread) for n in range(6)]
    reply = tweet(f"I disagree {word}", HOUR, **thread | {"reply_to_id": parent["id"]})
    stage.add(root, parent, *strangers, reply)
    page.goto(stage.at(tweet=reply["id"]))
    texts = [root["text"], parent["text"], reply["text"]]
    expect(page.get_by_role("dialog").locator(".text")).to_have_text(texts)


def test_older_matches_that_come_after_the_end_of_a_list_are_offered(page, stage, word):
    rows = [tweet(f"{SPARE} {word} {n}", HOUR + n) for n in range(36)]
    stage.add(*rows[:32], rows[33])
    page.goto(stage.at(tab="tweets", brand=SPARE, words=word))
    more = page.locator(".feed .more")
    more.click()
    expect(more).to_have_text("That is all 33")
    stage.add(rows[32], *rows[34:])
    page.get_by_role("button", name="Show 3 more that came since").click()
    expect(more).to_have_text("That is all 36")
    assert ids_on(page) == [row["id"] for row in rows]


@in_both
def test_back_brings_back_the_scroll_the_sort_and_a_half_typed_form(page, stage):
    def leave_from(link):
        link.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        assert top > 300
        link.dispatch_event("click")
        return lambda: page.wait_for_function(f"() => Math.abs(scrollY - {top}) < 2")

    page.goto(stage.at(tab="setup", brand="Bigair"))
    add(page, "topic", "Half a na")
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("button", name="Mentions").click()
    page.get_by_role("button", name="Show 20 more brands").click()
    is_back = leave_from(page.locator(".rivals").get_by_role("link", name="Rivalzx"))
    expect(page.locator(".summary h2")).to_have_text("Rivalzx")
    page.go_back()
    is_back()
    expect(page.locator("[aria-sort=descending]")).to_have_text("Mentions")

    page.locator(".tile.volume a").click()
    page.locator(".feed .more").click()
    opener = page.locator(".feed .post").nth(100).get_by_title("Open this tweet")
    is_back = leave_from(opener)
    page.get_by_title("This author's tweets").click()
    expect_found(page, 1)
    page.go_back()
    page.get_by_role("button", name="Close").click()
    expect(page).not_to_have_url(re.compile("tweet="))
    is_back()

    page.go_back()  # The dialog has left no step in the history.
    page.get_by_role("link", name="Set up").click()
    page.reload()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Half a na")


def test_an_error_and_the_form_for_dates_go_with_their_cause(page, stage):
    page.goto(stage.at(brand="Rivalbx", period="2020-01-01"))
    page.get_by_role("button", name="Worst hour").click()
    expect(page.get_by_role("alert")).to_contain_text("No hour of this period")
    page.get_by_label("Period").select_option("24 hours")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_label("Period").select_option("Choose dates…")
    page.get_by_role("link", name="People").click()
    expect(page.get_by_label("First day")).to_be_hidden()
    expect(page.get_by_label("Period")).to_have_value("24h")
