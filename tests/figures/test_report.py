import json
import re
import time
from datetime import datetime
from html.parser import HTMLParser
from pathlib import Path

import pytest
from msgspec import structs

from moodwire.cli.app import app
from moodwire.connectors.notices.routes import open_routes
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.figures import View
from moodwire.dashboards.report import report_of
from moodwire.dashboards.report.layout import as_html, bulletin_of
from moodwire.errors import MoodwireError
from moodwire.records import Notice, Post, Shift
from moodwire.settings import Settings
from tests.figures.fortnight import at, generated, stored
from tests.notices.standins import MailServer
from tests.outside import Receiver
from tests.support import eventually, moodwire

UNRULY = '"><script>x</script><img src=//a.example/b>{{ 7 * 7 }}\u202e'


def run(*arguments):
    assert not app([*arguments, "--data-dir", "data"], standalone_mode=False)


def report_on(posts, **view):
    return report_of(stored(Path("data"), posts), View(period="7d", **view))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_a_report_needs_nothing_else_and_its_tweets_stay_text():
    urls = ["javascript:alert(1)", 'https://a.example/"onclick="x']
    posts = [Post(u, f"I hate Acme {UNRULY}", UNRULY + u, at(15), url=u, likes=99) for u in urls]
    stored(Path("data"), generated() + posts, {"Acme": "", UNRULY[:-1]: "zenith"})
    run("report", "--zone", "Asia/Kolkata", "--output", "week.html")
    page = Parsed(Path("week.html").read_text())
    assert not page.tags & {"script", "img", "link", "iframe", "svg"}
    assert not {name for name, _ in page.attributes} & {"src", "onclick"}
    assert {value for name, value in page.attributes if name == "href"} == {urls[1]}
    assert f"I hate Acme {UNRULY[:-1]}" in page.text
    assert re.search(r"\d+ unscored \(\d+ in (Spanish|German)", page.text)
    assert re.search(
        r"\d+ more are left out of every figure \(\d+ muted, \d+ own account", page.text
    )


def test_a_launch_is_reviewed_against_a_chosen_period_with_its_rivals_and_its_replies(capfd):
    posts = [
        Post("old", "I love the Acme kettle", "ann", at(1), likes=10, source="survey.csv"),
        Post("small", "I hate the Acme kettle", "ann", at(9), followers=20, source="bluesky"),
        Post("big", "I hate that Acme kettle", "bob", at(9), followers=90_000, likes=40),
        Post("answered", "An Acme kettle? I hate it", "cat", at(9), followers=10**6, likes=2),
        Post("answer", "Acme is sorry", "acmehelp", at(9, minutes=14), "answered"),
        Post("rival", "I love the Zenith kettle", "dan", at(9)),
        Post("other", "I hate the Acme train", "eve", at(9), followers=10**7, likes=999),
    ]
    stored(Path("data"), posts)
    flags = ["--brand", "acme", "--search", "kettle", "--period", "2026-10-28"]
    for form in ("html", "json"):
        run("report", *flags, "--compare", "2026-10-20", "--output", ".", "--format", form)
    report = json.loads(Path("Acme-kettle-report-2026-10-28.json").read_text())
    (acme,) = report["brands"]
    assert report["title"] == "Acme report on “kettle”, Wed 28 Oct 2026"
    assert [(its["brand"], its["volume"]["value"]) for its in report["rivals"]] == [("Zenith", 1)]
    assert (acme["net_sentiment"]["change"], acme["engagement"]["value"]) == (-2, 42)
    assert [(one["post"]["result"]["id"], one["reasons"]) for one in acme["to_answer"]] == [
        ("big", ["90,000 followers", "40 likes, reposts and replies"]),
        ("small", ["20 followers"]),
    ]
    text = Parsed(Path("Acme-kettle-report-2026-10-28.html").read_text()).text
    for words in (
        "Changes are against Tue 20 Oct 2026",
        "against 25% for Zenith",
        "Of 3 mentions that called for an answer, 33% got a reply, in a median of 14 minutes.",
        "By source",
    ):
        assert words in text
    assert "train" not in text + capfd.readouterr().err


def test_a_report_and_an_export_say_that_a_new_brand_is_still_being_matched(capfd):
    Path("in.csv").write_text("text,date\nI hate Acme and Zenith,2026-10-20\n")
    moodwire("watch", "in.csv", "--once", "--brand", "Acme", port=0, model="vader", data_dir="data")
    run("brands", "--add", "Zenith")
    capfd.readouterr()
    for command, name in (("report", "r.html"), ("export", "e.csv")):
        run(command, "--brand", "Zenith", "--output", name)
        assert "still being matched for Zenith" in capfd.readouterr().err
    assert "no counted mentions" not in (html := Path("r.html").read_text())
    assert "still being matched for Zenith, so these figures are incomplete" in html


def test_an_incident_and_the_worst_hour_lead_with_their_summaries():
    fates = ["today", "again", "at Leeds", "with no refund", "for hours", "this morning"]
    posts = [
        Post(fate, f"I hate that Acme cancelled my flight {fate}.", fate, at(15, minutes=n))
        for n, fate in enumerate(fates)
    ]
    figures = stored(Path("data"), posts)
    shift = Shift(
        id="1", brand="Acme", kind="negative", sensitivity="normal", started_at=at(15),
        detected_at=at(15), baseline=0.2, current=0.9, summary="Flights were <b>cancelled</b>.",
    )  # fmt: skip
    with SqliteStore(Path("data")) as store:
        store.save_shift(shift)
    report = report_of(figures, View(brand="Acme"))
    hour, bulletin = report.brands[0].worst_hour, bulletin_of(report, None)
    story = figures.story(View(brand="Acme", label="negative", period=f"{hour.start}..{hour.end}"))
    assert "cancelled my flight" in hour.summary == story.summary
    text = " ".join(Parsed(bulletin.html).text.split())
    assert f"Incidents {shift.summary}" in text
    assert f"The worst hour {hour.summary}" in text
    assert shift.summary in bulletin.lines


def test_a_report_on_very_many_brands_stays_under_a_megabyte_and_says_what_it_lacks():
    url = f"https://a.example/{'&' * 1900}"
    report = report_on(
        [Post(str(n), "I hate Acme" + "😡" * 999, str(n), at(), url=url, likes=5) for n in range(9)]
    )
    report.brands = [structs.replace(report.brands[0], brand=f"B{n}") for n in range(40)]
    html = as_html(report)
    assert 500_000 < len(html.encode()) < 1_000_000
    assert "40 of the 40 brands have a row here" in html


@pytest.mark.parametrize("names", [{}, {"Acme": ""}])
def test_an_empty_store_has_a_report(names):
    stored(Path("data"), [], names)
    run("report", "--period", "all", "--output", "all.html")
    assert "had no counted mentions" in Path("all.html").read_text()


@pytest.mark.parametrize(
    ("flag", "value", "said"),
    [
        ("--output", "week.pdf", "name a .html or .json file"),
        ("--brand", "Acne", "the store's brands: Acme, Zenith"),
        ("--topic", "bags", "the store's topics: none"),
        ("--compare", "soon", "is no period"),
        ("--send", "press", "is no route"),
    ],
)
def test_a_bad_flag_is_told(flag, value, said):
    stored(Path("data"), [])
    with pytest.raises(MoodwireError, match=said):
        run("report", flag, value)


def test_a_mail_has_the_whole_report_and_its_route_takes_no_alerts():
    bulletin = bulletin_of(report_on(generated()), "https://mood.example")
    bulletin.html += " " * 40_000 + "<p>The end</p>"
    with MailServer() as server:
        (route,) = open_routes(Settings(routes={"head": {"url": server.url, "report": "weekly"}}))
        route.send(Notice("1", "report", report=bulletin))
    (mail,) = server.mails
    (attached,) = mail.iter_attachments()
    assert mail["subject"] == bulletin.title
    assert mail.get_body(["html"]).get_content().strip().endswith("<p>The end</p>")
    assert attached.get_payload(decode=True).decode() == bulletin.html
    assert re.search(r"mood.example/\?brand=Acme&amp;period=[\d.]+&amp;zone=UTC", bulletin.html)
    assert not route.wants("negative", "Acme")


def test_watch_sends_the_report_that_is_due(background):
    now = datetime.fromtimestamp(time.time(), at().tzinfo)
    stored(Path("data"), [Post("1", "Acme", None, at(-999)), Post("2", "Acme", None, now)])
    with Receiver() as hook:
        routes = {"head": {"url": hook.url, "report": "monthly", "at": "00:00", "brands": ["acme"]}}
        background("watch", "-", port=0, model="vader", data_dir="data", routes=json.dumps(routes))
        (body, *_) = eventually(lambda: hook.bodies)
    assert [its["brand"] for its in body["report"]["figures"]["brands"]] == ["Acme"]
    assert (body["event"], body["text"][:11]) == ("report", "Acme report")


def test_a_summary_of_some_brands_says_that_it_leaves_out_their_rivals():
    names = ["Acme", "Acme", "Zenith", *["Orbit"] * 7]
    posts = [Post(str(n), f"I love {name} {n}", f"u{n}", at(9)) for n, name in enumerate(names)]
    figures, view = stored(Path("data"), posts, dict.fromkeys(names, "")), View(period="all")
    assert report_of(figures, view).summary.endswith("Orbit has the largest share of voice, 70%.")
    assert report_of(figures, view, ["Acme", "Zenith"]).summary.endswith(
        "Acme has the largest share of voice, 20%. This compares only the 2 chosen brands."
    )
