from contextlib import AsyncExitStack

import pytest

from arta_core import Arta
from arta_redis import RedisStore


async def close(arta):
    for session in arta.query():  # A registered one would keep the store's thread running.
        arta.leave(session.instance_id)
    await arta.__aexit__()


@pytest.fixture
async def connect(redis_server):
    """Make an Arta on the test's server. Each has its own thread and lease, like a process."""
    async with AsyncExitStack() as stack:

        def make(agent="agent", namespace=None, lease=15, **options):
            arta = Arta(agent, store=RedisStore(redis_server.url, namespace, lease), **options)
            stack.push_async_callback(close, arta)
            return arta

        yield make
