"""With no line from the host, a scheduler runs nobody's callback as someone else."""

import asyncio
import contextvars
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.events import EVENT_JOB_SUBMITTED
from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.schedulers.blocking import BlockingScheduler

from tests.processes import finished
from tests.support import ANA, BO, ROOT, run_ready_callbacks


def soon():
    return datetime.now(UTC) + timedelta(seconds=0.05)


async def test_a_callback_does_not_run_as_whoever_set_the_timer_last(arta):
    scheduler, seen = AsyncIOScheduler(), asyncio.Queue()
    scheduler.start()

    async def for_ana():
        seen.put_nowait((arta.origin(), (await arta.elsewhere()).jobs))

    with arta.turn(ANA):
        scheduler.add_job(for_ana, next_run_time=soon(), misfire_grace_time=None)
    with arta.turn(BO), arta.job("Private"):
        scheduler.add_job(print, "interval", hours=1)
        origin, jobs = await asyncio.wait_for(seen.get(), 10)
    scheduler.shutdown()
    assert (origin, list(jobs)) == (None, [])


async def test_a_job_queue_that_no_adapter_knows(tg, arta):
    seen = asyncio.Queue()

    async def callback(context):
        seen.put_nowait(arta.origin())

    await tg.start(poll=False)
    with arta.turn(BO):
        tg.app.job_queue.run_once(callback, 0.05, job_kwargs={"misfire_grace_time": None})
        assert await asyncio.wait_for(seen.get(), 10) is None


def test_a_scheduler_that_a_turn_has_started(arta):
    scheduler, seen = BlockingScheduler(executors={"default": DebugExecutor()}), []
    scheduler.add_job(lambda: seen.append(arta.origin()), misfire_grace_time=None)
    scheduler.add_listener(lambda event: scheduler.shutdown(), EVENT_JOB_SUBMITTED)
    with arta.turn(BO):
        scheduler.start()
        assert arta.origin() == BO
    assert seen == [None]


async def test_the_hosts_own_context_reaches_its_callbacks_as_ever(arta):
    scheduler, seen, request = AsyncIOScheduler(), asyncio.Queue(), contextvars.ContextVar("id")
    scheduler.start()
    await run_ready_callbacks()

    async def callback():
        seen.put_nowait(request.get())

    with arta.turn(ANA):
        request.set(7)
        scheduler.add_job(callback, misfire_grace_time=None)
    assert await asyncio.wait_for(seen.get(), 10) == 7
    scheduler.shutdown()


IMPORT = "from apscheduler.schedulers.asyncio import AsyncIOScheduler"
PROGRAM = """
import asyncio, sys
from arta_core import Arta, Origin
{before}
arta = Arta()
print("apscheduler" in sys.modules)
{after}

async def main():
    scheduler, seen = AsyncIOScheduler(), asyncio.Queue()
    scheduler.start()
    await asyncio.sleep(0)
    async def callback():
        seen.put_nowait(arta.origin())
    with arta.turn(Origin("telegram:11", "telegram:11")):
        scheduler.add_job(callback, misfire_grace_time=None)
        print(await seen.get())

asyncio.run(main())
"""


@pytest.mark.parametrize(("before", "after"), [(IMPORT, ""), ("", IMPORT)], ids=["first", "later"])
async def test_the_host_imports_the_scheduler_when_it_likes(children, before, after):
    program = PROGRAM.format(before=before, after=after)
    result = await finished(await children.python("-c", program, PYTHONPATH=str(ROOT)))
    assert result.out.split() == [str(bool(before)), "None"], result.err


async def test_a_module_of_the_hosts_that_is_called_schedule(children, tmp_path):
    (tmp_path / "schedule.py").write_text("class Scheduler: ...")
    program = PROGRAM.format(before="", after=f"import schedule; {IMPORT}")
    result = await finished(await children.python("-c", program, PYTHONPATH=str(ROOT)))
    assert (result.status, result.err) == (0, "")
