import gc
import os
import uuid
from contextlib import ExitStack

import pytest

from arta_core import Arta, Origin
from tests.heavy.queues.harness import Person, Worker


@pytest.fixture(scope="session")
def broker(new_redis_server):
    with new_redis_server() as server:
        os.environ["TEST_BROKER"] = server.url
        yield server
        gc.collect()  # Celery's results unsubscribe when they are freed.
        del os.environ["TEST_BROKER"]


@pytest.fixture(scope="session")
def workers(broker, tmp_path_factory):
    """Start a worker, unless one of that name runs. They take seconds to start, so tests share."""
    started = {}
    with ExitStack() as stack:

        def start(name, *command, **env):
            if name not in started:
                log = tmp_path_factory.mktemp("worker") / "log"
                started[name] = stack.enter_context(Worker(command, log, TEST_QUEUE=name, **env))
            return started[name]

        start.started = started
        yield start


@pytest.fixture(autouse=True)
def _no_faults_in_workers(request):
    yield
    if "workers" in request.fixturenames:
        for name, worker in request.getfixturevalue("workers").started.items():
            news = worker.take_output()
            print(f"--- {name}\n{news}" if news else "", end="")
            assert "could not " not in news


@pytest.fixture
async def bot(shared_redis):
    """The sender's Arta."""
    from arta_redis import RedisStore

    async with Arta("agent", store=RedisStore(shared_redis.url)) as arta:
        yield arta


@pytest.fixture
async def ana(bot, broker):
    """Someone new in each test, with a bot of her own, as all of them share one store."""
    account = f"telegram:{uuid.uuid4().int % 10**12}"
    person = Person(
        bot, broker, Origin(account, account, human="Ana", private=True, via=f"{account}0")
    )
    yield person
    person.release()
