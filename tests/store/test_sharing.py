"""What several registries on one store see of each other."""

import time
from dataclasses import replace

import pytest

from arta_core import Origin
from arta_core._arta import flush
from tests.support import (
    ANA,
    ANA_IN_DISCORD_DM,
    ANA_IN_OPS,
    BO,
    adapter_for,
    channels,
    code_in,
    eventually,
    speak,
    statuses,
)


async def test_a_row_arrives_as_it_was_written(connect, clock):
    writer, reader = connect(clock=clock), connect(clock=clock)
    odd = Origin('c:"\n\ud800', ANA.account, human="\udfff\x00", title="😀", thread="|", via="v")
    with writer.turn(odd, task="\\"), writer.job("Export", total=2.5) as job:
        job.progress(10**20, step="\ud800")
        await flush(writer)
        assert await reader.elsewhere(ANA) == await writer.elsewhere(ANA)
        clock.now += 300
        view = await reader.elsewhere(ANA)
        assert [row.status for row in (*view.sessions, *view.jobs)] == ["stalled", "stalled"]


async def test_of_two_rows_for_one_session_a_running_turn_wins_and_else_the_newest(connect):
    one, two, reader = connect(), connect(), connect()

    async def shown():
        await flush(one)
        await flush(two)
        views = [await arta.elsewhere(ANA) for arta in (one, two, reader)] + [
            await reader.everything()
        ]
        (task,) = {session.task for view in views for (session,) in [view.sessions]}
        return task

    with one.turn(ANA_IN_OPS, task="first"):
        speak(two, ANA_IN_OPS, task="second")
        assert await shown() == "first"
    speak(two, ANA_IN_OPS, task="third")
    assert await shown() == "third"


async def test_the_command_opens_no_session_that_another_process_has(connect):
    one, two = connect(), connect()
    with one.turn(ANA, task="photo"):
        await flush(one)
        assert (await two.answer("", ANA)).startswith("Running\n• Here: photo")
    assert two.query() == []


async def test_two_bots_give_two_sessions_but_agents_need_a_common_namespace(connect):
    writers = [connect(), connect("other"), connect("third", namespace="agent")]
    for number, writer in enumerate(writers):
        speak(writer, replace(ANA, via=f"telegram:{number}"))
        await flush(writer)
    view = await connect().elsewhere(ANA)
    assert [(s.agent, s.via) for s in view.sessions] == [
        ("third", "telegram:2"),
        ("agent", "telegram:0"),
    ]


async def test_a_wrong_system_clock_changes_no_status(connect, mocker):
    wrong = mocker.patch("time.time", return_value=time.time() - 86400)
    writer = connect()
    mocker.stop(wrong)
    with writer.turn(ANA_IN_OPS):
        await flush(writer)
        assert [session.status for session in (await connect().elsewhere(ANA)).sessions] == [
            "active"
        ]


async def test_chats_outcomes_and_links_survive_a_restart(connect):
    async with connect() as before:
        first = code_in(await before.answer("link", ANA_IN_DISCORD_DM))
        second = code_in(await connect().answer(f"link {first}", ANA))
        await before.answer(f"link {second}", ANA_IN_DISCORD_DM)
        with before.turn(ANA_IN_OPS), before.job("Export"):
            pass
    view = await connect().elsewhere(ANA_IN_DISCORD_DM)
    assert ANA_IN_OPS.channel in channels(view)
    assert [job.status for job in view.jobs] == ["done"]


async def test_forget_holds_in_every_process_also_after_they_write_again(connect, store):
    async with connect() as gone:
        speak(gone, replace(ANA_IN_OPS, thread="1"))
    living, asked = connect(), connect()
    with living.turn(ANA_IN_OPS), living.job("Export"):
        speak(living, BO)
    await flush(living)
    assert "forgotten this account" in await asked.answer("forget", ANA)
    assert not await asked.elsewhere(ANA)
    await eventually(lambda: len(living.query()) == 1)
    store.wipe()
    await flush(living)
    everything = await asked.everything()
    assert (channels(everything), everything.jobs) == ([BO.channel], ())


async def test_what_happens_after_forget_stays(connect):
    living, asked = connect(), connect()
    await flush(living)
    await asked.answer("forget", ANA)
    speak(living, ANA_IN_OPS)
    await flush(living)
    assert channels(await asked.elsewhere(ANA)) == [ANA_IN_OPS.channel]


async def test_leave_removes_quiet_rows_everywhere_but_update_stays_local(connect):
    owner, other = connect(), connect()
    owner.register("quiet", "c")
    with owner.turn(ANA):
        await flush(owner)
        assert (other.update("quiet"), other.leave("quiet"), other.leave(ANA.instance_id)) == (
            False,
        ) * 3
        assert channels(await other.everything()) == [ANA.channel]
        await eventually(lambda: len(owner.query()) == 1)
    assert statuses(owner) == []


async def test_a_moved_or_removed_chat_is_so_everywhere(connect):
    worker, bot = connect(), connect()
    with worker.job("Export", origin=ANA_IN_OPS):
        speak(worker, ANA_IN_OPS)
        adapter_for(bot).move_channel(ANA_IN_OPS.channel, "telegram:-2")
        await flush(bot)
        await flush(worker)
        view = await bot.elsewhere(ANA)
        assert [row.channel for row in (*view.sessions, *view.jobs)] == ["telegram:-2"] * 2
    await flush(worker)
    adapter_for(bot).end_sessions(["telegram:-2"], via=ANA.via)
    assert channels(await bot.elsewhere(ANA)) == []


@pytest.mark.parametrize("change", ["evicted", "given to another account"])
async def test_a_session_that_is_no_longer_someones_leaves_their_view(connect, change):
    writer, reader = connect(max_sessions=1), connect()
    writer.register("a", "c", account=ANA.account)
    await flush(writer)
    writer.register("b" if change == "evicted" else "a", "c", account=BO.account)
    await flush(writer)
    assert (channels(await reader.elsewhere(ANA)), channels(await reader.elsewhere(BO))) == (
        [],
        ["c"],
    )


async def test_a_turn_without_a_task_keeps_another_processs_label(connect):
    bot, worker = connect(), connect()
    speak(bot, ANA_IN_OPS, task="photo")
    await flush(bot)
    with worker.turn(ANA_IN_OPS):
        (session,) = (await worker.elsewhere(ANA)).sessions
    assert (session.task, session.status) == ("photo", "active")


async def test_restarts_do_not_pile_up_rows(connect, store):
    for _ in range(5):
        async with connect() as arta:
            speak(arta, ANA)
    assert store.count_rows() == 1


async def test_an_order_arrives_without_waiting_for_a_renewal(connect):
    living = connect(lease=600)
    speak(living, ANA_IN_OPS)
    await flush(living)
    await connect().answer("forget", ANA)
    await eventually(lambda: not living.query())
