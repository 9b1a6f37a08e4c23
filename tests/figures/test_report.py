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
from moodwire.dashboards.report import as_html, bulletin_of, report_of
from moodwire.errors import MoodwireError
from moodwire.periods import period_of
from moodwire.records import Notice, Post, TopicSummary
from moodwire.settings import Settings
from tests.figures.fortnight import at, generated, stored
from tests.notices.standins import MailServer
from tests.outside import Receiver
from tests.support import eventually

UNRULY = '"><script>x</script><img src=//a.example/b>{{ 7 * 7 }}\u202e'


def run(*arguments):
    assert not app([*arguments, "--data-dir", "data"], standalone_mode=False)


def report_on(posts):
    figures = stored(Path("data"), posts)
    period = period_of("7d", "UTC", figures.queries.span())
    return report_of(figures, period, (), lambda *_: TopicSummary([], []))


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
    assert re.search(r"\d+ unscored \((es|de) \d+", page.text)
    assert re.search(r"\d+ left out \(muted \d+, own account \d+", page.text)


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
    assert "https://mood.example/?brand=Acme&amp;period=" in bulletin.html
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
