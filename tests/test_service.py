"""`watch` as a service: its probes, log, settings file and signals, and the manual's unit."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import urllib3

from moodwire.cli.app import app
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.settings import Settings
from moodwire.streams.health import Health
from tests.servers import program
from tests.support import (
    COMMAND,
    environment,
    eventually,
    generated,
    jsonl,
    moodwire,
    write_jsonl,
)

TOKEN = "a-token-of-sixteen-or-more"
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"

pytestmark = pytest.mark.usefixtures("signals_heard")


def probe(watch, path):
    reply = urllib3.request("GET", watch.address + path, retries=False)
    return reply.status, reply.data.decode().strip()


def test_the_probes_need_no_token_the_log_has_levels_and_sighup_stops_cleanly(background):
    Path("acme.toml").write_text(f'model = "vader"\nport = 0\ntoken = "{TOKEN}"\ndata_dir = "acme"')
    Path("moodwire.toml").write_text("this one is not read")
    Path("t.jsonl").write_text(jsonl(generated(3)) + "nonsense\n")
    watch = background("watch", "t.jsonl", "--config", "acme.toml")
    eventually(lambda: probe(watch, "/readyz") == (200, "ok"))
    watch.wait_for("WARNING t.jsonl:4: not valid JSON")
    assert probe(watch, "/metrics")[0] == 401

    Path("t.jsonl").rename("away.jsonl")
    eventually(lambda: probe(watch, "/readyz") == (503, "waiting for a source"))
    assert probe(watch, "/healthz") == (200, "ok")
    write_jsonl(Path("t.jsonl"), generated(3))
    eventually(lambda: probe(watch, "/readyz") == (200, "ok"))

    watch.process.send_signal(signal.SIGHUP)
    watch.process.send_signal(signal.SIGHUP)  # as a closed terminal and its shell both do
    assert watch.process.wait(60) == 1
    lines = watch.said.splitlines()
    assert [line for line in lines if not re.match(f"{STAMP} (INFO|WARNING) ", line)] == []
    assert "3 labelled" in lines[-1]
    assert Path("acme/moodwire.db").exists()


def test_each_line_of_a_json_log_is_an_object_also_for_a_failure():
    settings = {"model": "vader", "port": 0, "log_format": "json"}
    done = moodwire("watch", "-", stdin='{"text": "a"}\n\x1b\n', status=1, **settings)
    refused = moodwire("worker", status=2, batch_size=0, **settings)
    entries = [json.loads(line) for line in (done.stderr + refused.stderr).splitlines()]
    assert all(re.fullmatch(STAMP, entry["time"]) for entry in entries)
    assert {(entry["level"], entry["message"][:20]) for entry in entries} >= {
        ("WARNING", "standard input:2: no"),
        ("INFO", "The page is at http:"),
        ("ERROR", "moodwire: setting ba"),
    }


def test_on_a_terminal_messages_are_bare_and_closing_it_stops_cleanly():
    ours, its = os.openpty()
    write_jsonl(Path("t.jsonl"), generated(3))
    start = "import os, sys; os.login_tty(2); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", start, *COMMAND, "watch", "t.jsonl"]
    settings = environment(model="vader", port=0) | {"TERM": "xterm"}
    with subprocess.Popen(command, env=settings, stderr=its) as watch:
        os.close(its)
        said = b""
        while b"3/?" not in said:
            said += os.read(ours, 4096)
        os.close(ours)
        try:
            assert watch.wait(60) == 0
        finally:
            watch.kill()
    assert said.startswith(b"The store takes")


def test_a_settings_file_that_is_named_must_be_there_and_its_faults_name_it(monkeypatch):
    with pytest.raises(MoodwireError, match=r"there is no settings file acme\.toml"):
        Settings.load(config=Path("acme.toml"))
    Path("acme.toml").write_text("prot = 1")
    monkeypatch.setenv("MOODWIRE_CONFIG", "acme.toml")
    with pytest.raises(MoodwireError, match=r"acme\.toml: prot is no setting"):
        Settings.load()


def test_no_progress_is_unhealthy_at_half_the_limit_and_waiting_is_only_unready():
    now = [0]
    health = Health(100, lambda: now[0])
    health.watch(["the stream"])
    health.waits("source", True)
    assert (health.unhealthy(), health.unready()) == (None, "waiting for a source")
    now[0] = 51
    assert health.unhealthy() == health.unready() == "no progress on the stream for 50 s"
    health.moved("the stream")
    health.waits("source", False)
    assert health.unready() is None


def test_a_watch_that_hangs_exits_so_that_it_is_started_again():
    hanging = (
        "import threading; from moodwire.cli.main import main; from moodwire.streams import health;"
        "from moodwire.streams.embedded.ingest import Ingest;"
        "stalled = health.Health._stalled;"
        "health.Health._stalled = lambda self, limit_s: stalled(self, limit_s / 1000);"
        "Ingest.process = lambda *_: threading.Event().wait(); main()"
    )
    command = [sys.executable, "-c", hanging, "watch", "-"]
    settings = environment(model="vader", port=0)
    done = subprocess.run(command, env=settings, input=b"", capture_output=True, timeout=120)
    assert (done.returncode, b"ERROR stuck: no progress on the stream" in done.stderr) == (1, True)


@pytest.mark.slow
def test_the_manuals_units_and_settings_are_sound_and_its_nightly_backup_runs(tmp_path):
    manual = (Path(__file__).parents[1] / "docs" / "service.md").read_text()
    Path("bin").mkdir()
    Path("bin/moodwire").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    Path("bin/moodwire").chmod(0o755)
    manual = re.sub("/opt/moodwire|/var/lib/moodwire|/etc", str(tmp_path), manual)
    Path("moodwire.toml").write_text("".join(re.findall("```toml\n(.*?)```", manual, re.S)[::-1]))
    units = dict(re.findall(r"```ini\n# (\S+)\n(.*?)```", manual, re.S))
    for name, unit in units.items():
        Path(name).write_text(unit)
    verify = [program("systemd-analyze"), "verify", *(f"./{name}" for name in units)]
    checked = subprocess.run(verify, capture_output=True, text=True)
    assert (len(units), checked.returncode, "moodwire" in checked.stderr) == (3, 0, False), checked

    _, name, *arguments = re.findall("ExecStart=(.*)", units["moodwire.service"])[0].split()
    typer.main.get_command(app).commands[name].make_context(name, arguments)
    SqliteStore(Settings.load().data_dir).close()
    Path("backups/last month").mkdir(parents=True)
    os.utime("backups/last month", (0, 0))
    for line in re.findall("ExecStart=(.*)", units["moodwire-backup.service"]):
        subprocess.run(shlex.split(line.replace("$$", "$").replace("%%", "%")), check=True)
    assert [path.name for path in Path("backups").glob("*/*")] == ["moodwire.db"]
    assert not Path("backups/last month").exists()
