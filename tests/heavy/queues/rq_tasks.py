"""RQ's tasks. `rq worker -c` imports this before it forks, and plain `rq worker` only after."""

import asyncio
import os

from rq import Queue, Retry

import arta_queues
from tests.heavy.queues.bodies import STORE, act, arta, client, next_step, note


def report(key, plan):
    step = next_step(key, plan)
    return Retry(max=1) if step == "ask for retry" else act(key, step)


async def async_report(key, plan):
    act(key, next_step(key, plan))
    await asyncio.Event().wait()


def unnamed(key, plan):
    return report(key, plan)


def with_a_job_of_its_own(origin):
    with arta.job("Report", origin=origin):
        pass


def with_an_async_job_of_its_own(origin):
    async def work():
        async with arta.job("Report", origin=origin):
            await asyncio.Event().wait()

    asyncio.run(work())


def raise_the_alarm(job, *_):
    note(job.args[0], "alarm")


def attach(queue, arta):
    tasks = {report: "Report", async_report: "Report"}
    return arta_queues.attach(queue, arta, tasks=tasks, stoppable=True, notify=True)


if STORE:
    attach(Queue(os.environ["TEST_QUEUE"], connection=client), arta)
