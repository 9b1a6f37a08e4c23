"""The figures that a reader would take to the board, on stores whose labels are scripted."""

import csv
import io
import itertools
import random
import re
import string
import zipfile
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from moodwire.records import Change
from moodwire.settings import Settings
from moodwire.wiring import open_stores, serve_page
from tests.page.stage import DAY, HOUR, english, tweet
from tests.page.test_tweets import download

BOYCOTT = "Everyone must boycott Acme until they pay all their drivers fairly negative"


def wordings(count):
    """Texts of which no two are copies."""
    rng = random.Random(count)
    words = ("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in itertools.count())
    return [" ".join(itertools.islice(words, 5)) for _ in range(count)]


def expect_found(page, count):
    expect(page.locator(".feed h2")).to_have_text(f"{count:,} tweet{'s' * (count != 1)}")


def test_one_brands_page_counts_only_that_brand_and_opens_what_it_counts(page, shop):
    rows = [english(f"Acme {w} positive praise", 60 * n) for n, w in enumerate(wordings(60))]
    rows += [english(f"Sorry, {w} negative complaint", author="AcmeHelp") for w in wordings(20)]
    rows += [english(f"The weather, {w} negative") for w in wordings(20)]
    rows += [english(f"{BOYCOTT} {['', 'now', '#pay', 'RT', 'yes'][n % 5]}") for n in range(40)]
    watch = shop(rows, "Acme")
    page.goto(watch.address)
    expect(page).to_have_url(re.compile("brand=Acme"))
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"\+20\b.* 100 mentions"))
    expect(page.locator(".tile .value")).to_have_text(["+20", "40%", "60%", "100"])
    expect(page.locator(".split li")).to_have_text([re.compile("praise60"), re.compile("other40")])
    expect(page.locator(".talk")).not_to_contain_text(re.compile("sorry|Loading", re.IGNORECASE))

    page.locator(".caveat", has_text="One post is in 40 mentions").get_by_role("link").click()
    expect_found(page, 40)
    page.get_by_role("link", name="People").click()
    page.get_by_role("region", name="Most copied").get_by_text("posted 40 times").click()
    expect_found(page, 40)
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="praise", exact=True).click()
    expect_found(page, 60)

    page.get_by_role("link", name="Overview").click()
    page.get_by_label("Brand").select_option("All tweets")
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"−14\b.* 140 mentions"))
    expect(page.locator(".tile .value")).to_have_text(["−14", "57%", "43%", "140"])


def test_unscored_tweets_are_volume_and_silences_are_named_and_few_languages_listed(page, shop):
    hours = [hour for hour in range(7 * 24) if not 50 <= hour < 72]
    text = "Acme hat schon wieder meinen Koffer verloren, das ist unglaublich"
    rows = [tweet(f"{text} {h} {n}", h * HOUR + n, lang="de") for h in hours for n in range(8)]
    others = ["ar", "el", "he", "hi", "ja", "ko", "ru", "th"]
    greetings = ["مرحبا بكم", "καλημέρα σας", "שלום לכם", "नमस्ते आप", "こんにちは", "안녕하세요"]
    greetings += ["добрый день", "สวัสดีครับ"]
    rows += [tweet(f"Acme {g} {g}", lang=code) for code, g in zip(others, greetings, strict=True)]
    page.goto(shop([*rows, english("Acme is here")], "Acme").at(period="7d"))
    summary = page.locator(".summary")
    expect(page.locator(".verdict")).to_contain_text(f"{len(rows) + 1:,} mentions")
    expect(summary.locator(".net_sentiment .value")).to_have_text("–")
    expect(summary.locator(".caveat")).to_contain_text([re.compile("Nothing was stored.*2 Nov")])
    expect(summary).to_contain_text("other languages")
    expect(summary).not_to_contain_text("Thai")
    expect(page.locator(".chart rect.unscored").first).to_be_attached()
    summary.locator(".volume a").click()
    expect_found(page, len(rows) + 1)


def test_a_search_finds_its_signs_and_a_theme_counts_what_it_opens(page, shop):
    said = ["I can't log in", "I can t", "I can do it", "love <3", "3 days", "ha :D", "plan D"]
    said += ["50% off", "50 people"]
    rows = [english(f"Acme {text}") for text in said]
    for n, words in enumerate(wordings(150)):
        subject = ["lost my luggage negative", "rude driver negative", "friendly crew positive"]
        rows.append(english(f"{words} Acme {subject[n % 3]}", HOUR + n))
        rows += [english(f"Acme friendly crew they said, {words} negative")] * (n % 30 == 0)
    page.goto(shop(rows, "Acme").at(tab="topics"))
    praise = page.get_by_role("region", name="Praise").locator(".topic").first
    expect(praise.locator(".count strong")).to_have_text("50")
    expect(praise.locator(".typical")).to_contain_text("friendly crew positive")
    expect(praise.locator(".mood-bar")).to_have_count(0)
    praise.get_by_role("link").first.click()
    expect_found(page, 50)

    page.get_by_label("Label").select_option("Any label")
    for typed, text in {"can't": said[0], "<3": said[3], ":D": said[5], "50%": said[7]}.items():
        page.get_by_label("Search").fill(typed)
        expect(page.locator(".feed .text")).to_have_text([f"Acme {text}"])


def test_a_small_brand_does_not_outrank_a_large_one_by_chance(page, shop):
    def mentions(brand, positive, negative):
        labels = ["positive"] * positive + ["negative"] * negative
        return [english(f"{brand} {n} {label}") for n, label in enumerate(labels)]

    rows = [*mentions("Small", 24, 12), *mentions("Large", 390, 210), *mentions("Tiny", 3, 0)]
    page.goto(shop(rows, "Small", "Large", "Tiny").at())
    page.get_by_role("button", name="Net sentiment").click()
    expect(page.locator(".rivals tbody th")).to_have_text(["Large", "Small", "Tiny"])
    nets = [re.compile(r"\+30 ± \d$"), re.compile(r"\+33 ± \d\d"), re.compile("too few to rank")]
    expect(page.locator(".rivals td.net_sentiment")).to_have_text(nets)
    expect(page.locator(".verdict")).not_to_contain_text("number 1")


def test_a_brand_that_is_not_yet_matched_says_so_on_the_page_and_in_its_report(page, shop):
    (watch := shop([english("Acme or Zenith")], "Acme")).stop()
    settings = Settings.load(data_dir=watch.data, port=0, model="vader")
    with open_stores(settings, cluster=False) as stores:  # No runner is there to match it.
        stores.catalogue.change([Change("brand", "Zenith", "")])
        with ThreadPoolExecutor() as thread:  # since Playwright has this thread's event loop
            address = thread.submit(serve_page, settings, stores, list, dict).result()
        page.goto(f"{address}/?brand=Zenith")
        expect(page.locator(".caveat")).to_contain_text("still being matched for Zenith")
        expect(page.locator(".rivals .chosen")).to_contain_text("being matched")
        assert b"still being matched for Zenith" in download(page, "Report")[1]
        page.goto("about:blank")


def test_a_link_with_dates_shows_the_same_figures_in_another_zone(open_page, stage):
    page, colleague = open_page(), open_page("America/New_York", user="bob")
    page.goto(stage.at(brand="Bigair"))
    page.get_by_label("Period").select_option("Choose dates…")
    page.get_by_label("First day").fill("2024-10-29")
    page.get_by_label("Last day").fill("2024-10-30")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".summary .note")).to_contain_text("Tue 29 Oct 2024 to Wed 30 Oct 2024")
    expect(page.get_by_label("Period").locator(":checked")).to_have_text(
        "29 Oct 2024 to 30 Oct 2024"
    )
    colleague.goto(page.url)
    volume = page.locator(".tile.volume .value").inner_text()
    expect(colleague.locator(".tile.volume .value")).to_have_text(volume)
    colleague.get_by_role("button", name="Times in Asia/Tokyo").click()
    expect(colleague.locator(".tile.volume .value")).not_to_have_text(volume)

    page.goto(stage.at(period="yesterday"))  # as typed, or from a bookmark
    expect(page).to_have_url(re.compile("zone=Asia%2FTokyo"))


def test_a_download_has_the_views_label_and_a_name_of_its_own(page, shop):
    watch = shop([row := english("Left Zenith for Acme negative", DAY)], "Acme", "Zenith")
    watch.api("correction", {"id": row["id"], "brand": "Acme", "label": "positive"})
    page.goto(watch.at(tab="tweets", label="positive", period="2024-11-03"))
    name, content = download(page, "Export as CSV")
    assert re.fullmatch(r"Acme-.*2024-11-03.*\.csv", name)
    assert [r["label"] for r in csv.DictReader(io.StringIO(content.decode()))] == ["positive"]
    with zipfile.ZipFile(io.BytesIO(download(page, "Export as xlsx")[1])) as book:
        parts = b"".join(map(book.read, book.namelist()))
    assert b"<cols>" in parts
    assert b"Asia/Tokyo" in parts
    assert re.fullmatch(r"Acme-.*2024-11-03.*\.html", download(page, "Report")[0])
