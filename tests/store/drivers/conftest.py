import pytest

from tests.store.drivers.samples import run_on


@pytest.fixture
def run(store):
    return run_on(store)
