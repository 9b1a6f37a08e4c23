import os
import signal
import sys

import hypothesis
import pytest

from moodwire.ledger import Ledger
from tests import forks, servers
from tests.support import Background

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")
forks.enabled = sys.platform == "linux"  # Elsewhere, system libraries may not survive a fork.

# These point the cluster tests at servers that already run. No other setting reaches a test.
GIVEN = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("MOODWIRE_")}
# About half of the cluster tests' time, so that neither set of servers ends long after the other.
_ON_SECOND_SERVERS = {"deletions", "faults", "installed", "late_feeds", "pipeline"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The cluster's tests mostly wait, so they run beside the rest, on two sets of servers."""
    for item in items:
        if item.path.parent.name == "cluster":
            is_second = item.path.stem.removeprefix("test_") in _ON_SECOND_SERVERS
            item.add_marker(pytest.mark.xdist_group("faults" if is_second else "servers"))
        elif item.path.parent.name == "page":  # these share a server and the browsers
            item.add_marker(pytest.mark.xdist_group("page"))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker of the tests' own, which they may restart."""
    with servers.start_kafka(tmp_path_factory.mktemp("k")) as server:
        yield server


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    with servers.start_search(tmp_path_factory.mktemp("s")) as server:
        yield server


@pytest.fixture(scope="session")
def brokers(request):
    return GIVEN.get("MOODWIRE_KAFKA_BROKERS") or request.getfixturevalue("kafka").address


@pytest.fixture(scope="session")
def search_url(request):
    return GIVEN.get("MOODWIRE_ELASTICSEARCH_URL") or request.getfixturevalue("search").address


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_interpreters(monkeypatch):
    """Each command that the test starts is started from scratch, and not forked."""
    monkeypatch.setattr(forks, "enabled", False)


@pytest.fixture
def signals_heard(new_interpreters):
    """A background job ignores Ctrl-C, and one under nohup SIGHUP. So would its children."""
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGHUP: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in usual.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def told():
    return []


@pytest.fixture
def ledger(told):
    return Ledger(told.append)


@pytest.fixture
def background(tmp_path):
    started = []

    def start(*arguments, **settings):
        started.append(Background(tmp_path / f"process-{len(started)}.log", *arguments, **settings))
        return started[-1]

    def kill_all():
        while started:
            (command := started.pop()).kill()
            print(command.said)

    start.kill_all = kill_all
    yield start
    kill_all()
