"""Runs the recipes of docs/jobs.md for queues that `arta_queues` does not know."""

import asyncio
from contextlib import asynccontextmanager

import dramatiq
import pytest
from arq import Worker, create_pool
from arq.connections import RedisSettings
from dramatiq.brokers.redis import RedisBroker
from dramatiq.middleware import Retries
from taskiq import InMemoryBroker, SimpleRetryMiddleware

from tests.docs.blocks import run


@asynccontextmanager
async def with_dramatiq(url, arta, write):
    broker = RedisBroker(url=url, middleware=[Retries(min_backoff=1, max_backoff=1)])
    dramatiq.set_broker(broker)
    page = run("@dramatiq.actor(", arta=arta, broker=broker, write_report=write)
    worker = dramatiq.Worker(broker, worker_threads=1, worker_timeout=50)

    async def send(ticket):
        page["build_report"].send(ticket)

    async def start():
        worker.start()

    yield send, start
    worker.stop()


@asynccontextmanager
async def with_taskiq(url, arta, write):
    """Its Redis broker needs a newer redis-py than arq allows. This one has the same receiver."""
    broker, tickets = InMemoryBroker().with_middlewares(SimpleRetryMiddleware()), []
    names = {"__name__": __name__, "arta": arta, "broker": broker, "write_report": awaitable(write)}
    page = run("@broker.task(", **names)
    await broker.startup()

    async def send(ticket):
        tickets.append(ticket)

    async def start():
        for ticket in tickets:
            await page["build_report"].kiq(ticket)

    yield send, start
    await broker.wait_all()
    await broker.shutdown()


@asynccontextmanager
async def with_arq(url, arta, write):
    pool = await create_pool(RedisSettings.from_dsn(url))
    page = run("from arq import", arta=arta, write_report=awaitable(write))
    worker = Worker(
        [page["build_report"]], redis_pool=pool, poll_delay=0.01, handle_signals=False, burst=True
    )
    tasks = []

    async def start():
        tasks.append(asyncio.create_task(worker.main()))

    yield lambda ticket: pool.enqueue_job("build_report", ticket), start
    await asyncio.gather(*tasks)
    await pool.aclose()


def awaitable(function):
    async def call():
        function()

    return call


pytestmark = pytest.mark.parametrize("queue", [with_dramatiq, with_taskiq, with_arq])


def ticket_for(ana):
    with ana.turn():
        return ana.arta.job("Report", stoppable=True, notify=True).set_queued()


@pytest.mark.parametrize(("failures", "word"), [(2, "Done"), (9, "Failed")])
async def test_three_tries_give_one_notice(queue, redis_server, ana, failures, word):
    tries = []

    def write():
        tries.append(ana.arta.origin().account)
        if len(tries) <= failures:
            raise ConnectionError

    async with queue(redis_server.url, ana.arta, write) as (send, start):
        await send(ticket_for(ana))
        await start()
        await ana.is_told_only(word)
        await ana.sees(word.lower())
    assert tries == [ana.account] * 3


async def test_a_stopped_task_never_runs_and_is_no_error(queue, redis_server, ana, caplog):
    tries = []
    async with queue(redis_server.url, ana.arta, lambda: tries.append(1)) as (send, start):
        await send(ticket_for(ana))
        await ana.stop()
        await send(ticket_for(ana))
        await start()
        await ana.sees("cancelled", "done")
    assert (tries, [r for r in caplog.records if r.levelname == "ERROR"]) == ([1], [])
