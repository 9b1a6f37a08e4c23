import itertools

import pytest

from tests.alerts.desk import Desk


@pytest.fixture
def new_desk(tmp_path):
    numbers, desks = itertools.count(), []

    def new(*arguments, **more):
        desks.append(Desk(tmp_path / str(next(numbers)), *arguments, **more))
        return desks[-1]

    yield new
    for desk in desks:
        desk.store.close()


@pytest.fixture
def desk(new_desk):
    return new_desk()
