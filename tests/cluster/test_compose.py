"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from moodwire.connectors.services import demo
from moodwire.settings import Settings
from tests import servers
from tests.support import eventually

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow  # They need docker-compose and Java.


def configuration():
    compose = servers.program("docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", ".")
    command = [compose, "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def services():
    subprocess.run(["make", "-sf", ROOT / "Makefile", ".env"], check=True)
    done = configuration()
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_it_has_no_default_passwords():
    assert "run make .env" in configuration().stderr


def test_every_port_is_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 7


def test_only_the_pages_get_the_token_which_is_made_for_them(services):
    tokens = {name: s.get("environment", {}).get("MOODWIRE_TOKEN") for name, s in services.items()}
    assert len(tokens.pop("page")) == len(tokens.pop("watch")) >= 16
    assert not any(tokens.values())


def test_every_setting_in_the_env_file_takes_effect_but_where_the_stack_has_its_own(services):
    given = {f"MOODWIRE_{name.upper()}": "7000" for name in [*Settings.model_fields, "misspelt"]}
    made = dict(line.split("=") for line in Path(".env").read_text().split())
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in (made | given).items()))
    services = json.loads(configuration().stdout)["services"]
    login = {"elasticsearch_url", "elasticsearch_username", "elasticsearch_password"}
    own = {"host", "port", "x_bearer_token", "kafka_brokers", "kibana_url", *login}
    overridden = {"watch": {"host", "port"}, "page": own}
    for name in ("setup", "dashboards", "worker", "page", "gpu-labeler", "demo-feed", "watch"):
        passed = services[name]["environment"]
        others = {
            key.removeprefix("MOODWIRE_").lower() for key in given if passed.get(key) != "7000"
        }
        assert others == overridden.get(name, {*own, "token", "read_token"})
        assert not any(passed.get(secret) for secret in made.keys() - given.keys())
    assert [services[name]["ports"][0]["published"] for name in ("page", "watch")] == ["7000"] * 2
    assert '"names": ["7000-*"]' in services["users"]["command"][0]


def test_the_smoke_test_keeps_the_env_files_routes_from_the_workers(services, monkeypatch):
    with Path(".env").open("a") as file:
        file.write("MOODWIRE_WEBHOOK_URL=https://example.com/hook\nMOODWIRE_ROUTES={}\n")
    for name in re.findall(r"(MOODWIRE_\w+)= ", (ROOT / "tests/compose_smoke.sh").read_text()):
        monkeypatch.setenv(name, "")
    passed = json.loads(configuration().stdout)["services"]["worker"]["environment"]
    assert (passed["MOODWIRE_WEBHOOK_URL"], passed["MOODWIRE_ROUTES"]) == ("", "")


def test_the_image_does_not_run_as_root(services):
    users = re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert users == ["moodwire"] * 2  # the images for a CPU and a GPU
    assert not any("user" in service for service in services.values())


def test_only_the_dashboards_wait_for_kibana_and_watch_waits_for_nothing(services):
    def awaited(name):
        direct = services[name].get("depends_on", {})
        return set(direct).union(*map(awaited, direct))

    assert [name for name in services if "kibana" in awaited(name)] == ["dashboards"]
    assert awaited("worker") == {"setup", "users", "kafka", "elasticsearch"}
    assert awaited("watch") == set()


def test_each_java_server_runs_without_the_unsafe_base64_code(services):
    for name, variable in (("kafka", "KAFKA_OPTS"), ("elasticsearch", "ES_JAVA_OPTS")):
        options = services[name]["environment"][variable].split()
        command = [servers.program("java"), *options, "-XX:+PrintFlagsFinal", "-version"]
        flags = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert re.search(r"UseBASE64Intrinsics += false", flags)


@pytest.mark.parametrize(("warnings", "status"), [("", 0), ('{"type":"dropped_panel"}', 1)])
def test_the_smoke_test_fails_if_kibana_drops_a_panel(tmp_path, warnings, status):
    """With stand-ins for docker and curl."""
    healthy = '"count":1 See Other OK ,"2"] ,"0"] "panels"'
    faulty = f"""case "$*" in */api/dashboards/*voices) echo '"warnings":[{warnings}]'; esac"""
    for name, script in (("docker", ""), ("curl", f"echo '{healthy}'; {faulty}"), (".env", "")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command, path = ["sh", ROOT / "tests/compose_smoke.sh"], f"{tmp_path}:{os.environ['PATH']}"
    done = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)
    assert (done.returncode, "drops a part of voices" in done.stderr) == (status, bool(status))


def test_its_moodwire_commands_label_the_demo_feed(services, cluster, background):
    for name in ("setup", "dashboards", "worker", "page", "gpu-labeler", "demo-feed", "watch"):
        passed = services[name]["environment"].items()
        given = {key: value for key, value in passed if value and key.startswith("MOODWIRE_")}
        Settings(**{key.removeprefix("MOODWIRE_").lower(): value for key, value in given.items()})
    cluster.run(*services["setup"]["command"])
    started = {
        name: background(*services[name]["command"], port=0, **cluster.settings)
        for name in ("worker", "gpu-labeler", "demo-feed")
    }
    eventually(lambda: cluster.count("model:mhlstm") >= 10)
    eventually(lambda: {d["brand"] for d in cluster.documents("mentions-*")} == set(demo.BRANDS))
    for name in ("worker", "gpu-labeler"):
        script = services[name]["healthcheck"]["test"][-1]
        check = [
            sys.executable,
            "-c",
            script.replace("http://127.0.0.1:8642", started[name].address),
        ]
        eventually(lambda check=check: subprocess.run(check).returncode == 0)
