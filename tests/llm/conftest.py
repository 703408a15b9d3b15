import asyncio

import pytest

from tests.llm.clients import CLASSES, Model
from tests.llm.fixtures import *  # noqa: F403


@pytest.fixture
async def new_model(server):
    """Make clients. The test fails if the loop reports anything, such as a generator's bad end."""
    made, reports = [], []
    asyncio.get_running_loop().set_exception_handler(lambda loop, report: reports.append(report))

    def make(class_name):
        made.append(Model(class_name, server))
        return made[-1]

    yield make
    for model in made:
        await model.run(model.client.close)
    assert reports == []


@pytest.fixture(params=CLASSES)
def model(request, new_model):
    return new_model(request.param)


@pytest.fixture(params=[name for name in CLASSES if name.startswith("Async")])
def async_model(request, new_model):
    return new_model(request.param)
