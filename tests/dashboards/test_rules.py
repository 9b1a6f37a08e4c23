"""The alert rules, through promtool."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest

import moodwire.metrics
from tests import servers

pytestmark = pytest.mark.slow  # it needs promtool

FOLDER = Path(moodwire.__file__).with_name("dashboards").resolve()
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())
SHIFT = 'moodwire_shift_open{brand="Acme",kind="negative"}'
UP, STORED = 'up{job="moodwire"}', "moodwire_tweets_total"
# A sample a minute, for an hour.
HEALTHY = {
    UP: "1x60",
    STORED: "0+600x60",
    SHIFT: "0x60",
    "moodwire_lag_records": "20x60",
    "moodwire_latency_seconds_sum": "0+30x60",
    "moodwire_latency_seconds_count": "0+60x60",
    'moodwire_fallbacks_total{to="vader"}': "0+6x60",
    "moodwire_rejects_total": "0+1x60",
    "moodwire_webhook_failures_total": "0x50 1x10",
    "moodwire_webhook_dropped_total": "0x60",
    'moodwire_waiting{what="partitions"}': "0x58 1 1",
    'moodwire_disk_bytes{part="free"}': "1000000-10x60",
    "moodwire_damaged_records_total": "0x60",
}


def promtool(*arguments):
    tool = servers.program("promtool")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("changes", "firing"),
    [
        ({}, []),
        ({SHIFT: "0x58 1 1"}, ["Shift"]),
        ({SHIFT: "1x58 stale _"}, ["Shift"]),  # while its worker restarts
        ({SHIFT: "1x50 0x10"}, []),
        ({UP: "1x50 0x10"}, ["WorkerDown"]),
        ({UP: "1x50 stale"}, ["WorkerDown"]),  # compose no longer lists it
        ({'up{job="moodwire",instance="b"}': "1x50 stale"}, ["WorkerDown"]),  # one of two
        ({'moodwire_waiting{what="kafka"}': "0x50 1x10"}, ["Waiting"]),
        ({"moodwire_webhook_dropped_total": "0x58 1 1"}, ["NoticeDropped"]),
        ({STORED: "5x60", "moodwire_lag_records": "0x60", "moodwire_rejects_total": "0x60"}
         | {'moodwire_fallbacks_total{to="vader"}': "0x60"}, ["SourceSilent"]),
        ({"moodwire_latency_seconds_sum": "0+6000x60"}, ["Lagging"]),
        ({STORED: "0+600x48 28800x12", "moodwire_rejects_total": "0x60"}
         | {'moodwire_fallbacks_total{to="vader"}': "0x60"}, ["Lagging"]),
        ({'moodwire_fallbacks_total{to="vader"}': "0+100x60"}, ["FallingBack"]),
        ({"moodwire_language_failures_total": "0x55 3x5"}, ["LanguageFailing"]),
        ({'moodwire_disk_bytes{part="free"}': "1000000-1000x60"}, ["DiskFilling"]),
        ({"moodwire_damaged_records_total": "_x50 1x10"}, ["StoreDamaged"]),
        ({"moodwire_rejects_total": "0+30x60"}, ["Rejecting"]),
        ({"moodwire_sweep_failing": "0x20 1x40"}, ["NotErasing"]),
        ({"moodwire_webhook_failures_total": "0+1x60"}, ["WebhookFailing"]),
    ],
)  # fmt: skip
def test_each_fault_fires_its_alert_and_no_other(changes, firing):
    expected = [{"labels": f'{{alertname="Moodwire{name}"}}', "value": 1} for name in firing]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    case = {
        "interval": "1m",
        "input_series": [{"series": s, "values": v} for s, v in (HEALTHY | changes).items()],
        "promql_expr_test": [{"expr": query, "eval_time": "60m", "exp_samples": expected}],
    }
    test = {"rule_files": [str(FOLDER / "alerts.yml")], "tests": [case]}
    Path("test.yml").write_text(yaml.safe_dump(test))
    promtool("test", "rules", "test.yml")


def test_the_configuration_is_valid_and_the_rules_name_real_metrics():
    promtool("check", "config", FOLDER / "prometheus.yml")
    exposed = generate_latest().decode()
    for group in RULES["groups"]:
        for rule in group["rules"]:
            assert all(name in exposed for name in re.findall(r"moodwire_\w+", rule["expr"]))
