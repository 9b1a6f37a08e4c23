import uuid
from contextlib import closing

import pytest

from tests.cluster.driver import Cluster, drop_indices
from tests.cluster.stand_in import StandIn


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
