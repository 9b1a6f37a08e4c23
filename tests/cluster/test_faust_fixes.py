"""Each fails if its workaround is taken out."""

import sys
from pathlib import Path

import pytest

from tests.support import environment, run


@pytest.fixture
def probe(cluster):
    with cluster.admin() as admin:
        tiny = {"num_partitions": 1, "configs": {"max.message.bytes": "1000"}}
        topics = {f"{cluster.prefix}-tweets": {"num_partitions": 1}, f"{cluster.prefix}-tiny": tiny}
        admin.create_topics(topics, wait_for_metadata=True)
    cluster.send(b"0", b"1", b"2", b"3", b"4")
    script = Path(__file__).with_name("faust_probe.py")
    env = environment(**cluster.settings) | {"BROKER_URL": "redis://cache", "APP_VERSION": "1.4"}
    return lambda name: run([sys.executable, script, name], env)


def test_a_refused_send_ends_the_worker_with_only_the_batches_before_committed(cluster, probe):
    done = probe("send_refused")
    assert (done.returncode, "MessageSizeTooLargeError" in done.stderr) == (1, True)
    assert cluster.committed("tweets") == 5


def test_an_exception_in_an_agents_loop_ends_the_worker_with_that_batch_uncommitted(cluster, probe):
    done = probe("fail")
    assert (done.returncode, "the agent failed" in done.stderr) == (1, True)
    assert cluster.committed("tweets") == 5


def test_a_partition_without_a_commit_is_rewound_and_an_idle_fetch_is_short(probe):
    assert probe("rewind").stdout == "0 50\n"


def test_a_jump_in_the_offsets_ends_the_worker_before_it_is_committed(cluster, probe):
    done = probe("skip")
    assert (done.returncode, "jumped from offset 5 to 6" in done.stderr) == (1, True)
    assert cluster.committed("tweets") <= 5


def test_a_worker_with_nothing_to_read_stays_in_its_group(probe):
    assert probe("idle").stdout == "True\n"


def test_a_batch_that_hangs_stops_the_fetching_and_not_the_exit(cluster, probe):
    done = probe("hang")
    assert int(done.stdout) < 5 + 10
    assert (done.returncode, cluster.committed("tweets")) == (1, 0)
