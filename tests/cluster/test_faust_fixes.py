"""Each fails if its workaround is taken out. test_pipeline.py has the shutdown deadline."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import environment


@pytest.fixture
def probe(cluster):
    with cluster.admin() as admin:
        tiny = {"num_partitions": 1, "configs": {"max.message.bytes": "1000"}}
        topics = {f"{cluster.prefix}-tweets": {"num_partitions": 1}, f"{cluster.prefix}-tiny": tiny}
        admin.create_topics(topics, wait_for_metadata=True)
    cluster.send(b"0", b"1", b"2", b"3", b"4")
    script = Path(__file__).with_name("faust_probe.py")
    env = environment(**cluster.settings)
    return lambda name: subprocess.run(
        [sys.executable, script, name], env=env, capture_output=True, text=True, timeout=90
    )


def test_a_failed_batch_ends_the_worker_uncommitted(cluster, probe):
    done = probe("fail")
    assert (done.returncode, "the batch failed" in done.stderr) == (1, True)
    assert cluster.committed("tweets") == 2


def test_a_refused_send_ends_the_worker_uncommitted(cluster, probe):
    done = probe("send_refused")
    assert (done.returncode, "MessageSizeTooLargeError" in done.stderr) == (1, True)
    assert cluster.committed("tweets") == 0


def test_a_partition_without_a_commit_is_rewound(probe):
    assert probe("rewind").stdout == "0\n"


def test_an_idle_fetch_does_not_hold_up_the_others(probe):
    assert probe("fetch_wait").stdout == "50\n"
