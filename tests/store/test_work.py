"""Waiting, queued, shared and stopped work, as other processes see it."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from arta_core import AlreadyRunning, Origin, Stopped, StoreUnavailable
from arta_core._arta import flush
from arta_core._model.orders import Requested, Reset
from arta_core._model.rows import Scope
from arta_core._store.backend import Value
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, Pause, eventually, speak

DAY = 86400


async def rows_seen_by(arta):
    return (await arta._backend.read(Scope(frozenset({ANA.account})), None, 0, 100)).rows


async def jobs(arta, origin=ANA):
    return [(job.label, job.status) for job in (await arta.elsewhere(origin)).jobs]


async def test_every_field_of_unfinished_work_arrives(connect, clock):
    writer, reader = connect(clock=clock), connect(clock=clock)
    async with (
        writer.turn(ANA_IN_OPS, "photo", stoppable=True),
        writer.job("Export", total=10, stoppable=True, shared=True),
        writer.waiting("your approval"),
    ):
        await flush(writer)
        assert set(await rows_seen_by(reader)) == set(await rows_seen_by(writer))
        assert await jobs(reader) == [("Export", "waiting")]


async def test_a_field_that_returns_to_its_default_does_so_everywhere(connect):
    writer, reader = connect(), connect()
    with writer.turn(ANA_IN_OPS), writer.step("searching"):
        await flush(writer)
        assert (await reader.elsewhere(ANA)).sessions[0].step == "searching"
    await flush(writer)
    assert (await reader.elsewhere(ANA)).sessions[0].step is None


async def test_a_note_and_a_wait_outlive_their_process(connect):
    async with connect() as gone:
        with gone.turn(ANA_IN_OPS), gone.job("Export") as job:
            job.fail("no space")
        with gone.turn(replace(ANA_IN_OPS, thread="1")):
            gone.set_waiting("your approval")
    view = await connect().elsewhere(ANA)
    assert (view.sessions[0].status, view.sessions[0].step) == ("waiting", "your approval")
    assert (view.jobs[0].status, view.jobs[0].note) == ("failed", "no space")


async def test_a_status_of_the_hosts_own_is_only_text(connect):
    writer, reader = connect(), connect()
    writer.register("a", "c", account=ANA.account)
    for status in ("failed", "waiting", "queued"):
        writer.update("a", status=status)
        await flush(writer)
        assert (await rows_seen_by(reader))[0].phase == (await rows_seen_by(writer))[0].phase


async def test_pages_go_from_waiting_to_running_failed_queued_and_quiet(connect):
    arta, reader = connect(), connect()
    async with arta.job("Waiting"), arta.waiting(), arta.job("Running"):
        with arta.job("Failed") as job:
            job.fail()
        arta.job("Queued").set_queued()
        with arta.job("Done"):
            pass
        await flush(arta)
        pages = [await reader.everything(limit=1, offset=offset) for offset in range(5)]
    labels = [page.jobs[0].label for page in pages]
    assert labels == ["Waiting", "Running", "Failed", "Queued", "Done"]


async def test_a_queued_job_outlives_its_process_and_is_one_row_to_its_end(connect, store):
    async with connect() as gone:
        ticket = gone.job("Export", origin=ANA).set_queued()
    worker, reader = connect(), connect()
    assert await jobs(reader) == [("Export", "queued")]
    async with worker.job_from(ticket):
        await flush(worker)
        assert await jobs(reader) == [("Export", "running")]
    assert (await jobs(reader), store.count_rows()) == ([("Export", "done")], 1)


async def test_queued_never_overwrites_a_later_status(connect, store):
    bot, worker = connect(), connect()
    async with worker.job_from(bot.job("Export", origin=ANA).set_queued()):
        pass
    await flush(bot)
    assert (await jobs(bot), await jobs(connect())) == ([("Export", "done")],) * 2
    assert store.count_rows() == 1


async def test_a_ticket_runs_in_one_process_at_a_time_and_can_be_retried(connect):
    one, two = connect(), connect()
    ticket = one.job("Export", origin=ANA).set_queued()
    async with one.job_from(ticket) as job:
        with pytest.raises(AlreadyRunning):
            await two.job_from(ticket).__aenter__()
        job.fail()
    async with two.job_from(ticket):
        pass
    await flush(one)
    assert await jobs(one) == await jobs(connect()) == [("Export", "done")]


async def test_a_scheduled_job_becomes_queued_and_goes_a_day_later(connect, clock):
    async with connect(clock=clock) as gone:
        due = datetime.fromtimestamp(clock.now + 60 * DAY, UTC)
        gone.job("Digest", origin=ANA).set_queued(due)
    reader, seen = connect(clock=clock), []
    for later in (59 * DAY, DAY, DAY):
        clock.now += later
        seen.append(await jobs(reader))
    assert seen == [[("Digest", "scheduled")], [("Digest", "queued")], []]


async def test_forget_takes_the_queued_job_of_an_ended_process(connect, store):
    async with connect() as gone:
        gone.job("Export", origin=ANA).set_queued()
    await connect().answer("forget", ANA)
    assert store.count_rows() == 0


async def test_a_shared_job_is_read_from_its_own_chat_alone(connect):
    writer, reader = connect(), connect()

    async def labels(channel):
        scope = Scope(frozenset({BO.account}), channel, shared_in=channel)
        return [row.label for row in (await reader._backend.read(scope, None, 0, 100)).rows]

    with (
        writer.job("Shared", origin=ANA_IN_OPS, shared=True),
        writer.job("Private", origin=ANA_IN_OPS),
        writer.job("Own", origin=BO_IN_OPS, shared=True),
    ):
        await flush(writer)
        assert await labels(ANA_IN_OPS.channel) == ["Own", "Shared"]
        assert await labels("telegram:-2") == []


async def test_a_handle_finds_a_turn_or_job_only_while_that_is_unfinished(connect):
    writer, reader = connect(), connect()
    async with writer.turn(ANA_IN_OPS, stoppable=True), writer.job("Export") as job:
        await flush(writer)
        rows = {row.id: row for row in await rows_seen_by(reader)}
        handles = [rows[job.id].handle, rows[ANA_IN_OPS.instance_id].turns[0].handle]
        found = [await reader._backend.find(handle=handle) for handle in handles]
        assert [row.id for row in found] == [job.id, ANA_IN_OPS.instance_id]
    await flush(writer)
    assert [await reader._backend.find(handle=handle) for handle in handles] == [None, None]
    assert (await reader._backend.find(job_id=job.id)).status == "done"


async def test_a_stop_reaches_another_process(connect):
    worker, bot, pause = connect(lease=600), connect(), Pause()
    job = worker.job("Export", origin=ANA, stoppable=True)

    async def export():
        async with job:
            await pause()

    running = asyncio.create_task(export())
    await pause.reached()
    await flush(worker)
    assert await bot.stop(job.id)
    with pytest.raises(Stopped):
        await asyncio.wait_for(running, 10)


async def test_a_queued_job_that_is_stopped_elsewhere_never_starts(connect):
    bot, operator = connect(), connect()
    job = bot.job("Export", origin=ANA)
    ticket = job.set_queued()
    await flush(bot)
    assert await operator.stop(job.id)
    with pytest.raises(Stopped):
        await connect().job_from(ticket).__aenter__()
    assert await jobs(bot) == [("Export", "cancelled")]


async def test_a_group_lists_its_own_values_alone(connect):
    values = {name: Value(name, 60) for name in ("owed/a/1", "owed/a/2", "owed/b/1", "code:a/1")}
    writer = connect()._backend
    await writer.swap({}, values)
    await writer.swap({}, {"owed/a/2": None})
    assert await connect()._backend.group("owed/a") == {"owed/a/1": "owed/a/1"}


async def test_each_group_has_a_cap_of_its_own(connect, mocker):
    mocker.patch("arta_core._store.backend.MAX_IN_GROUP", 1)
    backend, value = connect()._backend, Value("x", 60)
    for name in ("a/1", "a/1", "b/1", "code:1", "code:2"):
        assert await backend.swap({}, {name: value})
    with pytest.raises(StoreUnavailable):
        await backend.swap({}, {"a/2": value})


async def test_word_of_a_request_reaches_another_process(connect):
    bot, worker, heard = connect(lease=600), connect(), []
    bot._registry.order_listeners.append(heard.append)
    await flush(bot)
    worker._backend.announce(Requested(worker._registry.now(), ("owed/a/1",)))
    await eventually(lambda: heard)
    assert [order.names for order in heard] == [("owed/a/1",)]


async def test_quiet_chats_do_not_push_a_failure_off_the_first_page(connect):
    async with connect() as gone:
        with gone.job("Export") as job:
            job.fail()
        speak(gone, *(Origin(f"c:{number}", None) for number in range(120)))
    assert [job.status for job in (await connect().everything()).jobs] == ["failed"]


async def test_a_process_finds_out_once_that_the_store_has_lost_its_data(connect, store):
    bot, heard = connect(), []
    bot._registry.order_listeners.append(heard.append)
    await flush(bot)
    store.wipe()
    for _ in range(2):
        await flush(bot)
    assert [type(order) for order in heard] == [Reset]


async def test_a_flood_of_requests_does_not_displace_a_forget(connect, store):
    begin, _ = store.outage("gone")
    begin()
    arta = connect()
    await arta.answer("forget", ANA)
    for _ in range(10_001):
        arta._backend.announce(Requested(arta._registry.now(), ("owed/a/1",)))
    assert arta.stats()["store"] == {"up": False, "backlog": 10_000 + 1}
