"""Schedulers beside APScheduler's usual ones run nobody's callback as someone else either."""

import asyncio

import aiojobs
import schedule
from apscheduler.schedulers.tornado import TornadoScheduler

from tests.support import ANA, BO, Pause, run_ready_callbacks


async def test_apscheduler_on_tornado(arta):
    scheduler, seen = TornadoScheduler(), asyncio.Queue()
    scheduler.start()
    await run_ready_callbacks()

    async def callback():
        seen.put_nowait(arta.origin())

    with arta.turn(BO):
        scheduler.add_job(callback, misfire_grace_time=None)
        assert await asyncio.wait_for(seen.get(), 10) is None
    scheduler.shutdown()


async def test_a_job_that_waited_in_aiojobs_does_not_run_as_the_one_before_it(arta):
    scheduler, pause, seen = aiojobs.Scheduler(limit=1), Pause(), []

    async def note_origin():
        seen.append(arta.origin())
        await pause()

    with arta.turn(ANA):
        await scheduler.spawn(note_origin())
        with arta.turn(BO):
            waiting = await scheduler.spawn(note_origin())
        pause.release()
        await waiting.wait(timeout=10)
    await scheduler.close()
    assert seen == [ANA, None]


def test_a_schedule_whose_loop_a_turn_has_started(arta):
    scheduler, seen = schedule.Scheduler(), []
    job = scheduler.every().day.do(lambda: seen.append(arta.origin()))
    job.next_run = job.next_run.replace(year=2000)
    with arta.turn(BO):
        scheduler.run_pending()
    assert seen == [None]
