"""Stops and notices that cross with another process's news."""

import asyncio
import threading
from contextlib import ExitStack

import pytest

from arta_core import Stopped, _runtime
from arta_core._arta import flush
from arta_core._model.orders import Stop
from arta_core._model.rows import Scope
from tests.chat import Chat, Running
from tests.support import ANA, eventually, senders_rest


class Lag:
    """Keeps other processes' orders from one process, until it is let catch up."""

    def __init__(self, arta):
        self.orders, self._registry, self._follow = [], arta._registry, arta._registry.follow
        self._registry.follow = self._hold

    def _hold(self, order, *, from_elsewhere=False):
        return self.orders.append(order) if from_elsewhere else self._follow(order)

    def catch_up(self):
        del self._registry.follow
        for order in self.orders:
            self._follow(order, from_elsewhere=True)


async def test_a_queued_job_whose_worker_dies_is_told_of(connect):
    bot, worker = connect(), connect(lease=0.5)
    chat, ticket = Chat(bot), bot.job("Export", origin=ANA, notify=True).set_queued()
    await senders_rest(bot)
    running = await Running(worker.job_from(ticket))
    await flush(worker)
    await worker._backend._ask(worker._backend._worker.exit)
    assert "Lost contact" in (await chat.notice())[1]
    await running.finish()


async def test_a_job_that_a_worker_has_just_taken_is_not_said_to_have_ended(connect, mocker):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0, 0))
    bot, worker = connect(), connect()
    ticket, lag = bot.job("Export", origin=ANA, stoppable=True).set_queued(), Lag(bot)
    Lag(worker)
    await flush(bot)
    running = await Running(worker.job_from(ticket))
    await flush(worker)
    bot._registry.order_listeners.append(lambda order: isinstance(order, Stop) and lag.catch_up())
    assert "has not ended yet" in await bot.answer("stop", ANA)
    await running.finish()
    with pytest.raises(Stopped):  # The mark does not depend on the worker.
        await worker.job_from(ticket).__aenter__()


@pytest.mark.parametrize("in_time", [True, False])
async def test_a_turn_elsewhere_is_said_to_be_stopped_only_if_it_was(connect, mocker, in_time):
    mocker.patch("arta_core._asking.stopping.LOOKS", (0.01,) * 1000)
    bot, worker = connect(), connect()
    running, lag = await Running(worker.turn(ANA, "Export", stoppable=True)), Lag(worker)
    await flush(worker)
    reply = asyncio.create_task(bot.answer("stop", ANA))
    await eventually(lambda: lag.orders)
    if in_time:
        lag.catch_up()
    assert await (running.result() if in_time else running.finish()) == (
        "stopped" if in_time else "done"
    )
    name = "Export (Telegram direct chat)"
    assert await reply == (
        f"Stopped {name}." if in_time else f"{name} ended by itself, before it could be stopped."
    )


@pytest.mark.parametrize("by_id", [True, False])
async def test_a_job_that_leaves_its_queue_during_a_read_is_found(connect, mocker, by_id):
    bot, worker = connect(), connect()
    job, backend = bot.job("Export", origin=ANA), bot._backend
    running, ask = Running(worker.job_from(job.set_queued())), backend._ask
    await flush(bot)

    async def ask_on_a_busy_loop(work):
        reply = await ask(work)
        await running
        await eventually(lambda: not bot.stats()["jobs"]["queued"])
        return reply

    mocker.patch.object(backend, "_ask", ask_on_a_busy_loop)
    if by_id:
        assert await backend.find(job_id=job.id)
    else:
        assert (await backend.read(Scope(frozenset({ANA.account})), None, 0, 100)).rows
    await running.finish()


@pytest.mark.parametrize("news", ["Done", "your approval"])
async def test_a_worker_need_not_hear_of_a_request(connect, news):
    bot, worker = connect(), connect()
    chat, _ = Chat(bot), Lag(worker)
    with ExitStack() as stack:
        stack.enter_context(worker.job("Export", origin=ANA))
        await flush(worker)
        await chat.ask(ANA, "notify")
        await senders_rest(bot)
        if news == "Done":
            stack.close()
        else:
            stack.enter_context(worker.waiting(news))
        await flush(worker)
        assert news in (await chat.notice())[1]


async def test_a_fact_that_is_learnt_just_before_the_shutdown_is_stored(connect):
    arta, other, go_on = connect(), Chat(connect()), threading.Event()
    chat = Chat(arta)
    _runtime.own_loop().call_soon_threadsafe(go_on.wait, 15)  # ARTA's loop lags behind.
    chat.adapter.remember("app", "A1")
    chat.attachment.detach()
    asyncio.get_running_loop().call_soon(go_on.set)
    await arta.__aexit__()
    assert await other.adapter.recall("app") == ["A1"]
