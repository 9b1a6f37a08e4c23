"""What goes through Apprise, to stand-ins for the services."""

import logging
import re

import pytest
from apprise.plugins import discord, email, pagerduty, telegram

from moodwire.connectors.notices.wording import headline
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.records import Notice, SourceState
from tests.notices.samples import PAGE, UNRULY, X_ID, example, notice, route
from tests.notices.standins import MailServer, secure_receiver
from tests.outside import Handler, Loopback, Receiver

DISCORD = f"https://discord.com/api/webhooks/{'1' * 18}/{'s3cret' * 11}"
PAGERDUTY = "pagerduty://s3cret@s3cret"
HOSTILE = notice(examples=[example(X_ID, UNRULY, author="@here")])

LONG = notice(
    brand="Acme Kettles and Toasters of Greater Manchester",
    examples=[example(X_ID[:-1] + str(n), f"Quote{n} " + "word " * 54) for n in range(5)],
)


@pytest.fixture
def hook(monkeypatch):
    """Takes the place of Discord and of PagerDuty."""
    with Receiver() as hook:
        monkeypatch.setattr(discord.NotifyDiscord, "notify_url", hook.url)
        for region in ("us", "eu"):
            monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"{hook.url}/{region}")
        monkeypatch.setattr(pagerduty.NotifyPagerDuty, "request_rate_per_sec", 0)
        yield hook


def test_a_mail_is_plain_text_and_a_tweet_adds_no_header():
    with MailServer() as server:
        route(server.url).send(notice(brand="Acme\r\nBcc: x", examples=HOSTILE.shift.examples))
    (mail,) = server.mails
    assert (server.recipients, mail["bcc"]) == (["pr@example.com"], None)
    assert mail["subject"].startswith("Acme Bcc: x: the negative share rose from 20% to 50%")
    assert mail.get_content_type() == "text/plain"
    assert UNRULY.replace("\r\n", " ") in mail.get_content()


def test_an_html_mail_has_only_our_links():
    with MailServer() as server:
        route(f"{server.url}&format=html").send(HOSTILE)
    html = server.mails[0].get_body(["html"]).get_content()
    assert set(re.findall(r"<(\w+)", html)) == {"a", "br"}
    assert set(re.findall(r'<a href="\w+://([^/]+)', html)) == {"mood.example", "x.com"}


@pytest.mark.parametrize(("code", "error"), [(451, UnavailableError), (554, MoodwireError)])
def test_a_mail_that_is_refused_for_its_content_is_not_tried_again(code, error):
    with MailServer(f"{code} no") as server, pytest.raises(MoodwireError) as refusal:
        route(server.url).send(notice())
    assert (refusal.type, str(refusal.value)) == (error, f"the mail server answered {code}")


def mail_route(server, monkeypatch, more):
    monkeypatch.setattr(email.NotifyEmail, "request_rate_per_sec", 0)
    return route(server.url + more)


@pytest.mark.parametrize(
    "more", [",gone@example.com", "&cc=gone@example.com", "&bcc=gone@example.com"]
)
def test_a_dead_address_is_named_and_not_tried_again(monkeypatch, more):
    with MailServer() as server, pytest.raises(MoodwireError) as refusal:  # noqa: PT012
        server.refusals["gone@example.com"] = "550 no such user"
        mail_route(server, monkeypatch, more).send(notice())
    assert (refusal.type, server.recipients) == (MoodwireError, ["pr@example.com"])
    assert "refused gone@example.com (550)" in str(refusal.value)


def outcomes(route, notice, tries):
    found = []
    for _ in range(tries):
        try:
            found.append(route.send(notice))
        except MoodwireError as error:
            found.append(type(error))
    return found


def test_an_address_that_is_refused_for_now_is_tried_alone_and_not_for_ever(monkeypatch):
    with MailServer() as server:
        press = mail_route(server, monkeypatch, ",full@example.com")
        server.refusals["full@example.com"] = "452 mailbox full"
        assert outcomes(press, notice(), 4) == [UnavailableError] * 3 + [MoodwireError]
        assert outcomes(press, notice("ended"), 1) == [UnavailableError]
        server.refusals.clear()
        press.send(notice("ended"))
    assert server.recipients == ["pr@example.com", "pr@example.com", "full@example.com"]


def test_a_mail_that_reaches_nobody_waits_until_the_route_is_mended(monkeypatch):
    with MailServer() as server:
        server.refusals["pr@example.com"] = "550 relaying denied"
        assert outcomes(mail_route(server, monkeypatch, ""), notice(), 5) == [UnavailableError] * 5


def test_a_dead_chat_among_several_costs_the_others_no_second_copy(hook, monkeypatch):
    monkeypatch.setattr(telegram.NotifyTelegram, "notify_url", f"{hook.url}/")
    monkeypatch.setattr(telegram.NotifyTelegram, "request_rate_per_sec", 0)
    hook.statuses += [200, *[403] * 4]
    chats = route("tgram://123456789:abcdefg_hijklmnop/11/22")
    assert outcomes(chats, notice(), 4) == [UnavailableError] * 3 + [MoodwireError]
    assert [body["chat_id"] for body in hook.bodies] == [11]


def test_discords_own_address_gets_a_message_that_pings_nobody(hook):
    route(DISCORD).send(HOSTILE)
    content = hook.bodies[0]["content"]
    assert content.startswith("Acme: the negative share rose")
    assert f"https://x.com/i/status/{X_ID}" in content
    assert not re.search(r"@\w|[<\[*`]|__", content)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("https://ptb.discord.com/api/webhooks", ""),
        ("https://canary.discord.com/api/v10/webhooks", "?wait=true&thread_id=77"),
        ("https://discord.com/api/v10/webhooks", "/slack"),
        ("https://discordapp.com/api/webhooks", "?thread_id=77"),
        ("discord:/", "?thread_id=77"),
    ],
)
def test_each_of_discords_addresses_gets_its_form_in_the_right_thread(hook, start, end):
    route(f"{start}/{'1' * 18}/s3cret{end}").send(notice())
    ((path, _, _),) = hook.requests
    assert path == f"/{'1' * 18}/s3cret" + "?thread_id=77" * ("77" in end)
    assert hook.bodies[0]["content"].startswith(headline(notice()))


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (PAGERDUTY, "/us"),
        ("https://events.pagerduty.com/integration/s3cret/enqueue", "/us"),
        ("https://events.eu.pagerduty.com/v2/enqueue?routing_key=s3cret", "/eu"),
    ],
)
def test_pagerduty_gets_the_headline_as_its_title_and_all_else_as_details(hook, url, path):
    route(url).send(LONG)
    (event,), payload = hook.bodies, hook.bodies[0]["payload"]
    assert (hook.requests[0][0], event["routing_key"]) == (path, "s3cret")
    assert (payload["summary"], payload["source"]) == (headline(LONG), "moodwire")
    details = " ".join(text for _, text in sorted(payload["custom_details"].items()))
    assert re.findall(r"Quote(\d)", details) == list("01234")
    assert event["links"][0]["href"].startswith(f"{PAGE}/?brand=Acme")


def test_a_long_notice_loses_whole_lines_to_fit(hook):
    route(DISCORD).send(notice(examples=[example(f"{n}" * 60, "word " * 99) for n in range(5)]))
    (body,) = hook.bodies
    assert 1500 < len(body["content"]) <= 2000
    assert re.search(r"\?tweet=(\d)\1{59}$", body["content"])


def test_teams_gets_markdown_with_only_our_links(monkeypatch):
    with secure_receiver(monkeypatch) as hook:
        route(f"{hook.url.replace('https', 'workflows')}/flow/signature").send(HOSTILE)
    card = hook.bodies[0]["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert title.startswith("Acme: the negative share rose")
    assert re.findall(r"\[(.*?)\]\(", body) == ["See the incident", "On the page", "Original"]
    assert f"({PAGE}/?tweet={X_ID})" in body
    assert "entities" not in card["msteams"]


def test_teams_gets_every_quote_and_a_title_that_wraps(monkeypatch):
    with secure_receiver(monkeypatch) as hook:
        route(f"{hook.url.replace('https', 'workflows')}/flow/signature").send(LONG)
    title, body = hook.bodies[0]["attachments"][0]["content"]["body"]
    assert (title["text"], title["wrap"], body["wrap"]) == (headline(LONG), True, True)
    assert re.findall(r"Quote(\d)", body["text"]) == list("01234")


def test_an_incident_is_one_page_that_its_ending_resolves_after_a_restart(hook):
    silence = SourceState("x", 3600)
    for each in (
        notice(), notice("worsened", current=0.9), notice("ended", ending="new baseline"),
        notice(id="s2"), Notice("a", "silent", source=silence),
        Notice("b", "resumed", source=silence),
    ):  # fmt: skip
        route(PAGERDUTY).send(each)
    keys = [body["dedup_key"] for body in hook.bodies]
    assert [keys.index(key) for key in keys] == [0, 0, 0, 3, 4, 4]
    assert [body["event_action"] for body in hook.bodies] == ["trigger", "trigger", "resolve"] * 2
    assert hook.bodies[0]["payload"]["severity"] == "critical"


@pytest.mark.parametrize(("status", "error"), [(400, MoodwireError), (503, UnavailableError)])
def test_a_refusal_is_told_and_the_address_is_not_logged(hook, caplog, capfd, status, error):
    hook.statuses.append(status)
    with caplog.at_level(logging.INFO), pytest.raises(MoodwireError) as refusal:
        route(DISCORD).send(notice(examples=[example(text="error=413")]))
    assert (refusal.type, str(refusal.value)) == (error, f"Discord answered {status}")
    assert "s3cret" not in "".join(capfd.readouterr())
    assert not logging.getLogger("apprise").propagate


def test_a_redirect_is_not_followed(hook):
    class Redirecting(Handler):
        def do_POST(self):
            self.body()
            self.reply(307, location=hook.url)

    with Loopback(Redirecting) as first:
        for scheme in ("http", "json"):
            with pytest.raises(UnavailableError, match="307"):
                route(first.url.replace("http", scheme)).send(notice())
    assert hook.requests == []
