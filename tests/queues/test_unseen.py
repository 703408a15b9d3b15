"""A job can leave its queue unseen, by a purge or through a worker without ARTA."""

from datetime import UTC, datetime

import pytest
from apscheduler.schedulers.background import BackgroundScheduler

import arta_queues
from tests.chat import Chat
from tests.support import ANA, senders_rest

HOUR, DAY = 3600, 86400


@pytest.mark.parametrize("delay", [0, DAY])
async def test_a_job_that_is_overdue_is_not_said_to_be_in_its_queue(new_arta, clock, delay):
    async def words():
        prompt = (await arta.elsewhere(ANA)).as_prompt()
        return await arta.answer("", ANA), 'still_in_its_queue="unknown"' in prompt

    arta, due = new_arta(), datetime.fromtimestamp(clock.now + delay, UTC) if delay else None
    arta.job("Digest", origin=ANA).set_queued(due)
    clock.now += delay + 120
    answer, is_in_doubt = await words()
    assert ("Digest: queued for 2 min" in answer, is_in_doubt) == (True, False)
    clock.now += 480
    answer, is_in_doubt = await words()
    assert ("Digest: no sign of a start for 10 min" in answer, is_in_doubt) == (True, True)


async def test_a_timer_in_memory_is_known_to_be_in_its_queue(arta, clock):
    scheduler = BackgroundScheduler()
    attachment = arta_queues.attach(scheduler, arta, tasks={print: "Reminder"})
    scheduler.start(paused=True)
    with arta.turn(ANA):
        scheduler.add_job(print, "interval", hours=1).pause()
    clock.now += HOUR
    answer = await arta.answer("", ANA)
    scheduler.shutdown()
    attachment.detach()
    assert "Reminder: queued for 1 h" in answer


async def test_after_a_day_it_is_lost_contact_and_a_late_end_still_follows(new_arta, clock):
    async def notices_after(seconds):
        clock.now += seconds
        await senders_rest(arta)
        return chat.notices.qsize()

    arta = new_arta()
    chat, ticket = Chat(arta), arta.job("Digest", origin=ANA, notify=True).set_queued()
    assert [await notices_after(seconds) for seconds in (0, 23 * HOUR)] == [0, 0]
    clock.now += HOUR
    assert (await chat.notice())[1].startswith("Lost contact: Digest")
    assert await notices_after(3 * DAY) == 0
    async with arta.job_from(ticket):
        pass
    assert (await chat.notice())[1].startswith("Done: Digest")
