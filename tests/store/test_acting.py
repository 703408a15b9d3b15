"""Stop, tickets and notices between processes."""

import re
from contextlib import suppress

import pytest

from arta_core import AlreadyRunning, Stopped
from arta_core._arta import flush
from tests.chat import Chat, Running, job_statuses
from tests.processes import finished, next_line
from tests.support import ANA, ANA_IN_OPS, BO, BO_IN_OPS, OLGA, eventually, senders_rest


@pytest.mark.parametrize("kind", ["job", "turn"])
@pytest.mark.parametrize("who", [ANA, OLGA])
async def test_work_in_another_process_is_stopped_by_its_handle(connect, kind, who):
    worker, bot = connect(), connect(operators=[OLGA.account])
    job = worker.job("Export", origin=ANA_IN_OPS, stoppable=True)
    running = await Running(job if kind == "job" else worker.turn(ANA_IN_OPS, stoppable=True))
    await flush(worker)
    (handle,) = re.findall(r"stop (\w+)$", await bot.answer("stop", ANA))
    assert "Nothing of yours" in await bot.answer(f"stop {handle}", BO)
    assert re.match("Stopped|I have asked", await bot.answer(f"stop {handle}", who))
    assert await running.result() == "stopped"


async def test_a_queued_job_outlives_its_process_and_is_one_row_wherever_it_runs(connect):
    async with connect() as bot:
        ticket = bot.job("Export", origin=ANA).set_queued()
    worker, other = connect(), connect()
    assert await job_statuses(other) == ["queued"]
    running = await Running(worker.job_from(ticket))
    with pytest.raises(AlreadyRunning):
        await other.job_from(ticket).__aenter__()
    await running.finish()
    assert (
        await job_statuses(other)
        == [job.status for job in (await other.everything()).jobs]
        == ["done"]
    )


@pytest.mark.parametrize(
    ("worker", "warnings"),
    [({}, 0), ({"agent": "worker", "namespace": "agent"}, 0), ({"agent": "worker"}, 1)],
)
async def test_a_worker_in_another_namespace_is_warned_once(connect, caplog, worker, warnings):
    ticket, arta = connect().job("Export", origin=ANA).set_queued(), connect(**worker)
    for _ in range(2):
        async with arta.job_from(ticket):
            pass
    assert caplog.text.count("another namespace") == warnings


async def test_a_queued_row_does_not_return_once_its_outcome_has_gone(connect):
    bot, worker = connect(), connect(max_sessions=1)
    ticket = bot.job("Export", origin=ANA).set_queued()
    await flush(bot)
    for job in (worker.job_from(ticket), worker.job("Pushes the outcome out")):
        await (await Running(job)).finish()
    await flush(worker)
    await eventually(lambda: not bot.stats()["jobs"]["queued"])
    assert await job_statuses(bot) == []


async def test_a_queued_job_is_cancelled_for_every_process(connect):
    bot, operator, worker = connect(), connect(), connect()
    job = bot.job("Export", origin=ANA)
    ticket = job.set_queued()
    await flush(bot)
    assert await operator.stop(job.id)
    assert await job_statuses(bot) == await job_statuses(worker) == ["cancelled"]
    await bot.answer("forget", ANA)
    with pytest.raises(Stopped):
        await worker.job_from(ticket).__aenter__()


async def test_a_shared_job_of_another_process_shows_in_its_chat(connect):
    worker, bot = connect(), connect()
    with worker.job("Deploy", origin=ANA_IN_OPS, shared=True):
        await flush(worker)
        assert (await job_statuses(bot, BO_IN_OPS), await job_statuses(bot, BO)) == (
            ["running"],
            [],
        )


@pytest.mark.parametrize("kind", ["job", "turn"])
async def test_the_end_of_work_in_another_process_is_told_by_one_of_two_bots(connect, kind):
    worker, first, second = connect(), Chat(connect()), Chat(connect())
    second.notices = first.notices
    block = (
        worker.job("Export", origin=ANA_IN_OPS)
        if kind == "job"
        else worker.turn(ANA_IN_OPS, "Export")
    )
    with suppress(TimeoutError), block:
        await flush(worker)
        await first.ask(ANA, "notify")
        await flush(worker)
        raise TimeoutError
    assert re.search("Export.*TimeoutError", (await first.notice())[1], re.DOTALL)
    with worker.job("Marker", origin=BO, notify=True):
        pass
    assert ((await first.notice())[0], first.notices.empty()) == (BO.channel, True)


async def test_a_worker_with_no_bot_asks_for_a_notice_that_a_later_bot_sends(connect):
    async with connect() as worker:
        with worker.job("Export", origin=ANA, notify=True):
            pass
    assert "Export" in (await Chat(connect()).notice())[1]


async def test_forget_ends_a_request_while_its_bot_is_away(connect):
    worker = connect()
    with worker.job("Export", origin=ANA, notify=True):
        await flush(worker)
        await connect().answer("forget", ANA)
    with worker.job("Marker", origin=BO, notify=True):
        pass
    await flush(worker)
    chat = Chat(bot := connect())
    assert (await chat.notice())[0] == BO.channel
    await senders_rest(bot)
    assert not await worker._backend.group(f"notice/{ANA.via}")


WORKER = """
from arta_core import Arta, Origin
from {module} import {kind} as Store
arta = Arta("agent", store=Store({place!r}, lease=0.5))
origin = Origin("telegram:10", "telegram:10", private=True, via="telegram:777")
with arta.job("Export", origin=origin, notify=True):
    print("running")
    input()
"""


@pytest.mark.parametrize(("ending", "word"), [("crash", "Lost contact"), ("exit", "Done")])
async def test_a_person_hears_how_a_workers_process_ended(connect, store, children, ending, word):
    arta, heard = connect(), []
    arta._registry.order_listeners.append(heard.append)
    chat, kind = Chat(arta), type(store.open(None, 1))
    module = kind.__module__.partition(".")[0]
    child = await children.python(
        "-c", WORKER.format(module=module, kind=kind.__name__, place=str(store.address))
    )
    await next_line(child)
    if ending == "crash":
        await eventually(lambda: job_statuses(arta))
        await eventually(lambda: heard)  # The bot has been told of the request.
        child.kill()
    else:
        assert await finished(child, "\n") == (0, "", "")
    assert word in (await chat.notice())[1]
