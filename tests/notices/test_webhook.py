"""What an HTTP address is sent, and what is told of its answers."""

import base64

import pytest

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.records import Matches, Notice
from tests.notices.samples import PAGE, UNRULY, X_ID, example, notice, route, webhook
from tests.notices.standins import Proxy, secure_receiver
from tests.outside import Receiver


@pytest.fixture
def slack(monkeypatch):
    for module in ("settings", "connectors.notices.routes"):
        monkeypatch.setattr(f"moodwire.{module}.SLACK_HOSTS", ("127.0.0.1",))
    with Receiver() as hook:
        yield hook


def test_the_json_keeps_its_keys_and_gains_an_id_and_links():
    with Receiver() as hook:
        webhook(hook.url).send(notice(examples=[example(X_ID, UNRULY)]))
        route(hook.url).send(Notice("n", "matched", matches=Matches("legal", 1, [example()])))
    shift, match = hook.bodies
    assert set(shift) == {"event", "text", "shift", "notice_id", "links"}
    assert (shift["event"], shift["shift"]["examples"][0]["text"]) == ("detected", UNRULY)
    assert shift["links"]["examples"] == [
        {"id": X_ID, "page": None, "original": f"https://x.com/i/status/{X_ID}"}
    ]
    assert match["matches"]["rule"] == "legal"
    assert match["links"]["examples"][0]["page"] == f"{PAGE}/?tweet=1"


@pytest.mark.parametrize(
    ("written", "login"), [("ann:p%40ss%E2%82%AC", "ann:p@ss€"), ("t0ken", "t0ken:")]
)
def test_a_login_in_the_address_is_sent_decoded(written, login):
    with Receiver() as hook:
        webhook(hook.url.replace("//", f"//{written}@")).send(notice())
    ((_, headers, _),) = hook.requests
    assert base64.b64decode(headers["authorization"].removeprefix("Basic ")).decode() == login


@pytest.mark.parametrize(
    ("status", "wait_s"), [(400, None), (413, None), (422, None), (429, 30), (500, 0), (307, 0)]
)
def test_only_a_fault_in_the_notice_is_final(status, wait_s):
    with Receiver(status) as hook, pytest.raises(MoodwireError) as refusal:
        webhook(f"{hook.url}/s3cret").send(notice())
    assert str(refusal.value) == f"the webhook at 127.0.0.1 answered {status}"
    assert getattr(refusal.value, "retry_after_s", None) == wait_s


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (b"channel_is_archived", "410 (channel_is_archived)"),
        (b'{"ok":false,"error":"trigger_not_found"}', "410 (trigger_not_found)"),
        (b"no hook at /secret", "410"),
    ],
)
def test_slacks_word_for_a_refusal_is_told_and_no_other_answer_is(answer, told):
    with Receiver(410, answer=answer) as hook, pytest.raises(UnavailableError) as refusal:
        webhook(hook.url, webhook_format="slack").send(notice())
    assert str(refusal.value) == f"the webhook at 127.0.0.1 answered {told}"


def test_slack_gets_a_tweet_as_text_and_our_links_as_links(slack):
    found = notice(brand="<A&B>", examples=[example(text="<!channel> <http://evil|x> & *go*")])
    route(f"{slack.url}/services/T/B/x").send(found)
    (body,) = slack.bodies
    assert body["text"].startswith("&lt;A&amp;B&gt;: the negative share rose from 20% to 50%")
    quote, links = body["blocks"][-2:]
    assert quote["text"] == {
        "type": "plain_text",
        "text": "“&lt;!channel&gt; &lt;http://evil|x&gt; &amp; *go*” – ann",
    }
    assert links["elements"][0]["text"] == f"<{PAGE}/?tweet=1|On the page>"


@pytest.mark.parametrize("path", ["triggers/T/1/x", "workflows/T/A/1/x"])
def test_a_slack_workflow_always_gets_the_same_flat_variables(slack, path):
    webhook(f"{slack.url}/{path}").send(notice(examples=[example(text=UNRULY)]))
    route(f"{slack.url}/{path}").send(Notice("1", "test"))
    shift, test = slack.bodies
    assert shift.keys() == test.keys()
    assert all(value and isinstance(value, str) for value in [*shift.values(), *test.values()])
    assert not any(mark in shift["details"] for mark in ("<", "*", "@e"))


def test_http_proxy_is_obeyed_unless_no_proxy_names_the_host(monkeypatch):
    with Receiver() as hook, Proxy() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
        webhook(hook.url.replace("//", "//ann:pw@")).send(notice())
        assert (proxy.seen, hook.bodies) == ([(f"{hook.url}/", "Basic bWU6cEBzcw==")], [])
        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        webhook(hook.url).send(notice())
    assert (len(proxy.seen), len(hook.bodies)) == (1, 1)


@pytest.mark.parametrize("scheme", ["https", "jsons"])
def test_https_proxy_is_obeyed_by_us_and_by_apprise(scheme, monkeypatch):
    with secure_receiver(monkeypatch) as hook, Proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        route(hook.url.replace("https", scheme)).send(notice())
    assert proxy.seen == [(hook.url.removeprefix("https://"), None)]
    assert ("shift" in hook.bodies[0]) == (scheme == "https")


def test_an_unknown_authority_is_not_trusted(monkeypatch):
    with secure_receiver(monkeypatch) as hook:
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(UnavailableError) as failure:
            webhook(f"{hook.url}/s3cret").send(notice())
    assert str(failure.value) == "cannot reach the webhook at 127.0.0.1 (SSLError)"
