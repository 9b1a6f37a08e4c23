import gc
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import hypothesis
import pytest

from moodwire import damage
from moodwire.ledger import Ledger
from tests import forks, servers
from tests.servers import programs
from tests.support import Background

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # Commands load the tests' own scorers.
if sys.platform == "linux":  # Elsewhere, system libraries may not survive a fork.
    # With one thread, NumPy's import starts no pool.
    forks.servers_environment = os.environ | {"OMP_NUM_THREADS": "1"}

# These point the cluster tests at servers that already run. No other setting reaches a test.
GIVEN = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("MOODWIRE_")}
_SERVER_FIXTURES = {"brokers", "search_url"}
_MARKS = {
    "browser": "needs a browser",
    "servers": "needs Kafka or the search server",
    "slow": "takes long, or needs the network or a program from `make programs`",
    "quick": "is none of the above, and so is run by `make quick`",
}


def pytest_configure(config):
    for name, meaning in _MARKS.items():
        config.addinivalue_line("markers", f"{name}: the test {meaning}")
    gc.set_threshold(100_000)  # as the command does, since collecting often is wasted


def pytest_collection_finish():
    gc.freeze()  # Each full collection would otherwise search all of torch's objects.


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Marks each test by its fixtures, before `-m` selects, and then orders those that remain.

    The tests of browsers and servers mostly wait, so they start first and run side by side, led
    by the slow ones. The quick tests come last, so that every process is busy until the end.
    """
    for item in items:
        if _SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("servers")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        item.add_marker(_kind_of(item))
        if group := _group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))
    yield
    items.sort(key=lambda item: [not item.get_closest_marker(name) for name in _MARKS])


def _kind_of(item):
    return next(filter(item.get_closest_marker, _MARKS), "quick")


def _group_of(item):
    """Names the tests that share a costly fixture, and so must run in one process."""
    if _kind_of(item) == "browser" or "stage" in item.fixturenames:
        return "page"
    if {"kept", "after"}.intersection(item.fixturenames):
        return "scenarios"
    return item.module.__name__ if _kind_of(item) == "servers" else None


@pytest.fixture(scope="session")
def _run_folder(tmp_path_factory):
    """The folder that all the processes of this run have in common."""
    ours = tmp_path_factory.getbasetemp()
    return ours.parent if "PYTEST_XDIST_WORKER" in os.environ else ours


@pytest.fixture(scope="session")
def brokers(_run_folder):
    ours = servers.shared(servers.start_kafka, _run_folder / "kafka")
    yield from _given_or(ours, "MOODWIRE_KAFKA_BROKERS")


@pytest.fixture(scope="session")
def search_url(_run_folder):
    ours = servers.shared(servers.start_search, _run_folder / "search")
    yield from _given_or(ours, "MOODWIRE_ELASTICSEARCH_URL")


def _given_or(server, variable):
    with nullcontext(GIVEN[variable]) if GIVEN.get(variable) else server as address:
        yield address


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_earlier_damage():
    damage.found.clear()  # A process remembers it, and a command that ends there would exit with 1.


@pytest.fixture(autouse=True)
def _quick_needs_nothing_installed(request, monkeypatch):
    """Fails a test that lacks its mark, even on a machine that has the programs."""
    is_quick = _kind_of(request.node) == "quick"
    if is_quick:
        monkeypatch.setattr(programs, "_find", lambda name: pytest.fail(f"{name}: mark this slow"))
    yield
    assert not (is_quick and _SERVER_FIXTURES & {*request.fixturenames}), "mark this servers"


@pytest.fixture
def new_interpreters(monkeypatch):
    """Each command that the test starts is started from scratch, and not forked."""
    monkeypatch.setattr(forks, "servers_environment", None)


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
