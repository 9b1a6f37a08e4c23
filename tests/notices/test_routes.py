"""From the settings to routes, and the command that tries them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from moodwire.cli.reporting import notify
from moodwire.connectors.notices.routes import open_routes
from moodwire.errors import MoodwireError
from moodwire.records import KINDS
from moodwire.settings import Settings
from tests.notices.samples import route, webhook
from tests.outside import Receiver

HOOK = "http://127.0.0.1/hunter2"


def test_a_route_wants_its_brands_and_kinds_and_the_webhook_only_shifts():
    chosen = route(HOOK, brands=["ACME"], kinds=["negative", "source"])
    asked = [("negative", "Acme"), ("source", None), ("negative", "Zenith"), ("volume", "Acme")]
    assert [chosen.wants(*about) for about in asked] == [True, True, False, False]
    assert all(route(HOOK).wants(*about) for about in asked)
    shifts = webhook(HOOK)
    assert shifts.name == "webhook_url"
    assert all(shifts.wants(kind, "Acme") for kind in KINDS)
    assert (shifts.wants("source", None), shifts.rules) == (False, set())


@pytest.mark.parametrize(
    ("keys", "rules", "takes_shifts"),
    [
        ({}, None, True),
        ({"kinds": ["rule"]}, None, False),
        ({"kinds": ["negative"]}, set(), True),
        ({"report": "daily"}, set(), False),
        ({"rules": ["Legal"]}, {"legal"}, False),
        ({"rules": ["Legal"], "brands": ["Acme"]}, {"legal"}, True),
        ({"rules": ["Legal"], "kinds": ["negative", "rule"]}, {"legal"}, True),
    ],
)
def test_a_route_that_names_rules_takes_those_and_what_else_it_names(keys, rules, takes_shifts):
    chosen = route(HOOK, **keys)
    assert (chosen.rules, chosen.wants("negative", "Acme")) == (rules, takes_shifts)


def test_the_address_may_come_from_the_environment_and_the_rest_from_the_file(monkeypatch):
    Path("moodwire.toml").write_text('[routes.On-call]\nbrands = ["Acme"]')
    monkeypatch.setenv("MOODWIRE_ROUTES", json.dumps({"On-call": {"url": HOOK}}))
    settings = Settings.load()
    (only,) = open_routes(settings)
    assert (only.name, only.wants("negative", "Zenith")) == ("On-call", False)
    assert "hunter2" not in f"{settings!r} {only!r}"


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('routes.ops.url = "nosuch://hunter2"', "route ops: Apprise cannot use"),
        ('routes.ops.url = "hunter2"', "route ops: Apprise cannot use"),
        ('routes.ops.url = "pagerduty://hunter2"', "route ops: Apprise cannot use"),
        ('routes.ops.url = "https://events.pagerduty.com/v2/enqueue?hunter2"', "integration key"),
        ('routes.ops.url = "https://bad host/hunter2"', "route ops: its url is not a valid"),
        ('routes.ops.url = "mailto://me:hunter2@example.com?to=nobody"', "no valid recipient"),
        ('routes.ops.url = "jsons://127.0.0.1/hunter2?verify=no"', "always verified"),
        ('routes.ops = {url = "json://hunter2", format = "slack"}', "format goes only"),
        ('routes.ops = {url = "hunter2", kinds = ["angry"]}', "routes ops kinds 0: .*'source'"),
        ('routes.ops = {url = "hunter2", brand = ["Acme"]}', "routes ops brand: Extra"),
        ('routes."".url = "hunter2"', "needs a name"),
        ('public_url = "https://mood.example/?token=hunter2"', "goes into every notice"),
    ],
)
def test_a_bad_route_is_named_at_start_up_without_its_secret(toml, message, capfd):
    Path("moodwire.toml").write_text(toml)
    with pytest.raises(MoodwireError, match=message) as error:
        open_routes(Settings.load())
    assert "hunter2" not in str(error.value) + "".join(capfd.readouterr())


def test_apprise_and_requests_load_only_for_a_route_that_needs_them():
    script = f"""
import sys
import moodwire.connectors.notices.wording
assert "pydantic" not in sys.modules
from moodwire.connectors.notices.routes import Settings, open_routes
open_routes(Settings())
assert "requests" not in sys.modules
open_routes(Settings(webhook_url="{HOOK}", routes={{"a": {{"url": "{HOOK}"}}}}))
assert "apprise" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_notify_tries_every_route_and_fails_if_one_does(capsys):
    with Receiver() as old, Receiver(404) as new:
        Path("moodwire.toml").write_text(
            f'webhook_url = "{old.url}"\nroutes.a.url = "{new.url}"\nroutes.b.url = "{new.url}"'
        )
        with pytest.raises(typer.Exit) as exit:
            notify()
        notify(["a"])
        with pytest.raises(MoodwireError, match="these are: webhook_url, a, b"):
            notify(["b", "c"])
    assert exit.value.exit_code == 1
    assert capsys.readouterr().out.splitlines() == [
        "webhook_url: sent",
        "a: failed: the webhook at 127.0.0.1 answered 404",
        "b: sent",
        "a: sent",
    ]
    assert [body["event"] for body in new.bodies] == ["test", "test"]
    assert [(body["event"], body["shift"]["brand"]) for body in old.bodies] == [
        ("detected", "moodwire test"),
        ("ended", "moodwire test"),
    ]


def test_notify_without_a_route_says_so():
    with pytest.raises(MoodwireError, match="there is no route"):
        notify()
