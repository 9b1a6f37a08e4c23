import uuid
from contextlib import closing

import pytest

from tests import servers
from tests.cluster.driver import Cluster, drop_indices
from tests.cluster.stand_in import StandIn
from tests.conftest import GIVEN
from tests.support import needed


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker of the tests' own, which they may restart."""
    with needed(servers.start_kafka, tmp_path_factory.mktemp("k")) as server:
        yield server


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    with needed(servers.start_search, tmp_path_factory.mktemp("s")) as server:
        yield server


@pytest.fixture(scope="session")
def brokers(request):
    return GIVEN.get("MOODWIRE_KAFKA_BROKERS") or request.getfixturevalue("kafka").address


@pytest.fixture(scope="session")
def search_url(request):
    return GIVEN.get("MOODWIRE_ELASTICSEARCH_URL") or request.getfixturevalue("search").address


@pytest.fixture
def prefix(search_url):
    yield (name := f"test-{uuid.uuid4().hex[:8]}")
    drop_indices(search_url, name)


@pytest.fixture
def stand_in(search_url):
    with StandIn(search_url) as front:
        yield front


@pytest.fixture
def cluster(brokers, search_url, prefix, background):
    with closing(Cluster(brokers, search_url, prefix, background)) as cluster:
        yield cluster
        background.kill_all()
