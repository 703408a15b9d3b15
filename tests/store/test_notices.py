"""Notices through outages, crashes, resets and floods."""

import asyncio
import re
import threading
from contextlib import ExitStack

import pytest

from arta_core import Origin, Stopped
from arta_core._arta import flush
from arta_core._asking import stopping
from arta_core._model.orders import Drop, Move, Requested
from tests.chat import Chat, Running, job_statuses
from tests.core.test_turn_outcomes import OUTCOMES, check_outcome
from tests.support import ANA, ANA_IN_OPS, BO, Pause, eventually, senders_rest

DONE = (ANA.channel, "Done: Export (Telegram direct chat)")


async def resign(arta):
    """Have its lease end, as at a crash. If it uses the store again, it was only paused."""
    await flush(arta)
    await arta._backend._ask(arta._backend._worker.exit)


@pytest.mark.parametrize("name", OUTCOMES)
async def test_an_outcome_is_the_same_from_another_process_and_after_a_restart(
    connect, name, mocker
):
    mocker.patch("arta_core._asking.owed.POLL_EVERY", 0.05)
    runner = connect()

    async def restart():
        await runner.__aexit__()
        return connect()

    await check_outcome(runner, connect(), name, restart)


async def test_a_job_that_starts_and_ends_while_the_store_is_away_is_told_of_once(connect, outage):
    begin, end = outage
    arta = connect()
    chat = Chat(arta)
    await senders_rest(arta)
    begin()
    with arta.job("Export", origin=ANA, notify=True):
        await eventually(lambda: not arta.stats()["store"]["up"])
    end()
    assert await chat.notice() == DONE
    await senders_rest(arta)
    assert chat.notices.empty()


async def test_a_crash_in_the_middle_of_a_send_gives_a_notice_that_may_be_a_repeat(connect, clock):
    crashing, sending = connect(clock=clock), Pause()
    first = Chat(crashing)
    first.send_notice = sending
    with crashing.job("Export", origin=ANA, notify=True):
        pass
    await sending.reached()
    chat = Chat(restarted := connect(clock=clock))
    await senders_rest(restarted)
    assert chat.notices.empty()  # For all that it knows, the send is still under way.
    clock.now += 35
    assert "repeat" in (await chat.notice())[1]
    sending.release()


async def test_a_worker_that_was_only_paused_gives_lost_contact_and_then_its_end(connect, clock):
    chat, worker = Chat(connect(clock=clock)), connect(clock=clock)
    with worker.job("Export", origin=ANA, notify=True):
        await resign(worker)
        assert (await chat.notice())[1].startswith("Lost contact")
    clock.now += 3
    assert await chat.notice() == DONE


@pytest.mark.parametrize("asked", [True, False])
async def test_a_store_that_comes_back_empty_gets_its_requests_again(connect, store, asked):
    bot, worker = connect(lease=1.5), connect(lease=1.5)
    chat = Chat(bot) if asked else None
    with worker.job("Export", origin=ANA, notify=not asked):
        await flush(worker)
        await (chat.ask(ANA, "notify") if asked else flush(bot))
        await senders_rest(bot)
        store.wipe()
        view = await bot.elsewhere(ANA)
        assert view.jobs or not view.complete
        await eventually(lambda: connect()._backend.group(f"notice/{ANA.via}"))
    assert await (chat or Chat(bot)).notice() == DONE


@pytest.mark.parametrize("restored_by", ["worker", "bot"])
async def test_an_end_that_an_emptied_store_cannot_vouch_for_is_called_a_possible_repeat(
    connect, store, mocker, restored_by
):
    bot, worker = connect(lease=1.5), connect(lease=1.5)
    held_up = mocker.patch("arta_core._asking.notifier.Sender._start_sends")
    chat = Chat(bot) if restored_by == "bot" else None
    with worker.job("Export", origin=ANA, notify=chat is None):
        await flush(worker)
        await (chat.ask(ANA, "notify") if chat else flush(bot))
    await flush(worker)
    await eventually(lambda: not chat or bot._notifier._senders[ANA.via].owed.due)
    store.wipe()
    observer = connect()
    await eventually(lambda: observer._backend.group(f"notice/{ANA.via}"))
    mocker.stop(held_up)
    _, text = await (chat or Chat(bot)).notice()
    assert ("repeat" in text, text.endswith(DONE[1])) == (True, True)


async def test_a_ticket_whose_row_is_lost_with_the_store_is_told_of_by_the_next_bot(
    connect, store, mocker
):
    bot, worker = connect(lease=1.5), connect()
    first, ticket = Chat(bot), bot.job("Export", origin=ANA, notify=True).set_queued()
    running = await Running(worker.job_from(ticket))
    await flush(worker)
    await senders_rest(bot)
    mocker.patch("arta_core._asking.owed.MISSING_FOR", 1e9)
    worker._registry.drop_job(running.block._work)
    store.wipe()
    observer = connect()
    await eventually(lambda: observer._backend.group(f"notice/{ANA.via}"))
    first.attachment.detach()
    mocker.patch("arta_core._asking.owed.MISSING_FOR", 0)
    assert "Lost contact: Export" in (await Chat(observer).notice())[1]
    await running.finish()


async def test_a_worker_records_the_stop_of_a_process_that_died_in_the_middle_of_it(connect):
    bot, worker = connect(), connect()
    chat, job = Chat(bot), bot.job("Export", origin=ANA, stoppable=True, notify=True)
    ticket = job.set_queued()
    await flush(bot)
    await stopping.mark_stopped(bot._backend, job.id)
    with pytest.raises(Stopped):
        await worker.job_from(ticket).__aenter__()
    assert (await chat.notice())[1].startswith("Stopped: Export")


async def test_two_turns_of_one_chat_that_have_left_no_row_are_both_told_of(connect, mocker):
    mocker.patch("arta_core._asking.owed.MISSING_FOR", 0)
    first, worker = Chat(connect()), connect()
    turns = [await Running(worker.turn(ANA_IN_OPS, task)) for task in ("Export", "Import")]
    await flush(worker)
    await first.ask(ANA, "notify")
    await first.adapter.finish_notices()
    with worker._registry.lock:
        tables = worker._registry.tables
        tables.drop_session(tables.sessions[ANA_IN_OPS.instance_id])
    await flush(worker)
    _, text = await Chat(connect()).notice()
    assert ("Lost contact: Export" in text, "Lost contact: Import" in text) == (True, True)
    for turn in turns:
        await turn.finish()


async def test_a_job_that_has_left_no_row_is_told_of_as_lost(connect, mocker):
    mocker.patch("arta_core._asking.owed.MISSING_FOR", 0)
    first, worker = Chat(connect()), connect()
    with worker.job("Export", origin=ANA) as job:
        await flush(worker)
        await first.ask(ANA, "notify")
        await first.adapter.finish_notices()
        worker._registry.drop_job(job._work)
        await flush(worker)
    assert (await Chat(connect()).notice())[1].startswith("Lost contact: Export (Telegram direct")


async def test_a_reset_does_not_bring_back_a_notice_that_was_sent(connect, store):
    bot, worker = connect(lease=1.5), connect(lease=1.5)
    chat = Chat(bot)
    with worker.job("Export", origin=ANA, notify=True):
        pass
    assert await chat.notice() == DONE
    await eventually(lambda: not worker._registry.tables.requests)
    store.wipe()
    await flush(worker)
    assert not await worker._backend.group(f"notice/{ANA.via}")


async def test_a_new_process_gives_leases_a_moment_to_return(connect, mocker):
    mocker.patch("arta_core._store.shared.RETRY_EVERY", 0.75)
    worker, new = connect(), connect()
    with worker.job("Export", origin=ANA):
        await resign(worker)  # As after an outage, which it has yet to find is over.
        read, reads = new._backend._ask, []

        async def read_and_then_return(work):
            reads.append(await read(work))
            if getattr(reads[-1], "rows", None):
                worker._backend._worker._is_exiting = False
                await flush(worker)
            return reads[-1]

        mocker.patch.object(new._backend, "_ask", read_and_then_return)
        assert await job_statuses(new) == ["running"]
        assert "interrupted" in repr(reads)


async def test_a_request_outlives_a_job_that_another_process_ends_before_the_first_write(
    connect, mocker
):
    mocker.patch("arta_core._store.writer.DELAY", 3600)
    chat, queuer, worker = Chat(connect()), connect(), connect()
    await flush(queuer)
    worker.job_from(queuer.job("Export", origin=ANA, notify=True).set_queued()).fail()
    await flush(worker)
    assert (await chat.notice())[1].startswith("Failed: Export")


async def test_a_ticket_that_is_started_while_it_is_being_cancelled_is_stopped(connect, mocker):
    bot, worker, marking, mark = connect(), connect(), Pause(), stopping.mark_stopped
    job = bot.job("Export", origin=ANA)
    ticket = job.set_queued()

    async def mark_late(*args):
        await marking()
        await mark(*args)

    async def look_and_let_go(names):
        found = await get(names)
        marking.release()
        return found

    get = worker._backend.get
    mocker.patch.object(stopping, "mark_stopped", mark_late)
    mocker.patch.object(worker._backend, "get", look_and_let_go)
    cancelling = asyncio.create_task(bot.stop(job.id))
    await marking.reached()
    with pytest.raises(Stopped):
        await Running(worker.job_from(ticket))
    assert await cancelling


async def test_a_turn_that_is_stopped_in_another_process_is_told_of_as_stopped(connect):
    chat, worker = Chat(connect()), connect()
    running = await Running(worker.turn(ANA_IN_OPS, "Export", stoppable=True))
    await flush(worker)
    await chat.ask(ANA, "notify")
    await chat.ask(ANA, "stop all")
    assert (await running.result(), (await chat.notice())[1][:8]) == ("stopped", "Stopped:")


async def test_a_stop_that_has_not_taken_effect_by_its_reply_leaves_the_notice(connect):
    arta, cleaning_up, entered = connect(), Pause(), asyncio.Event()
    chat = Chat(arta)

    async def export():
        async with arta.job("Export", origin=ANA, stoppable=True, notify=True):
            try:
                entered.set()
                await asyncio.Event().wait()
            finally:
                await cleaning_up()

    running = asyncio.create_task(export())
    await entered.wait()
    assert "has not ended yet" in (await chat.ask(ANA, "stop")).text
    cleaning_up.release()
    await asyncio.gather(running, return_exceptions=True)
    assert (await chat.notice())[1].startswith("Stopped: Export")


async def test_orders_do_not_pile_up_in_an_outage_and_still_reach_unread_requests(
    connect, store, mocker
):
    mocker.patch("arta_core._asking.owed.MAX_ORDERS", 10)
    mocker.patch("arta_core._asking.owed.MAX_IN_GROUP", 10)
    worker, (begin, end) = connect(), store.outage("gone")
    with worker.job("Export", origin=ANA_IN_OPS, notify=True):
        await flush(worker)
        begin()
        chat = Chat(arta := connect())
        owed, registry = arta._notifier._senders[ANA.via].owed, arta._registry
        for each in (registry, worker._registry):
            each.follow(Move(each.now(), ANA_IN_OPS.channel, "telegram:-2"))
        for number in range(100):
            registry.follow(Drop(registry.now(), (f"telegram:{number}",), None, BO.account))
            registry.follow(Requested(registry.now(), (f"notice/{ANA.via}/{number}",)))
        await eventually(lambda: not owed.orders and len(owed._drops) == 10)
        assert len(owed._to_read) <= 10
        end()
    channel, text = await chat.notice()
    assert (channel, "Done: Export" in text) == ("telegram:-2", True)


async def test_a_burst_of_requests_is_all_kept_and_delivered(connect, mocker):
    mocker.patch("arta_core._asking.notifier.BOT_GAP", 0)
    chat, worker, told = Chat(connect()), connect(), []
    with ExitStack() as jobs:
        for number in range(600):
            account = f"telegram:{number % 200}"
            origin = Origin(account, account, private=True, via=ANA.via)
            jobs.enter_context(worker.job(f"Export {number}", origin=origin, notify=True))
    while len(told) < 600:
        told += re.findall(r"Done: Export (\d+)", (await chat.notice())[1])
    assert sorted(map(int, told)) == list(range(600))


async def test_one_account_cannot_take_every_place_in_the_queue_for_the_store(connect, mocker):
    mocker.patch("arta_core._store.shared.MAX_WAITING", 40)
    mocker.patch("arta_core._store.shared.MAX_WAITING_PER_ACCOUNT", 10)
    arta = connect()
    *flood, other = await asyncio.gather(*map(arta.elsewhere, [ANA] * 100 + [BO]))
    assert (sum(view.complete for view in flood), other.complete) == (10, True)


async def test_leaving_awaits_a_notice_that_is_being_sent_and_leaves_no_thread(connect):
    before, arta, sending = set(threading.enumerate()), connect(), Pause()
    chat = Chat(arta)
    chat.send_notice = sending
    with arta.job("Export", origin=ANA, notify=True):
        pass
    await sending.reached()
    leaving = asyncio.create_task(arta.__aexit__())
    await eventually(lambda: arta._notifier._senders[ANA.via]._hurried)
    sending.release()
    await leaving
    await eventually(
        lambda: {one.name for one in set(threading.enumerate()) - before} <= {"arta-loop"}
    )
    assert not await connect()._backend.group(f"notice/{ANA.via}")


async def test_a_session_that_leaves_with_its_turn_waits_until_that_end_is_told(connect):
    chat, worker = Chat(connect()), connect()
    with worker.turn(ANA_IN_OPS, "Export"):
        await flush(worker)
        await chat.ask(ANA, "notify")
        await eventually(lambda: worker._registry.tables.last_request >= 0)
        worker.leave(ANA_IN_OPS.instance_id)
    assert (await chat.notice())[1].startswith("Ended: Export")
    await eventually(lambda: not worker.query())
