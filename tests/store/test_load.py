"""More at once than a store can take, and what it frees when nothing is asked of it."""

import asyncio
import gc
import threading

from arta_core import Arta, Origin
from arta_core._arta import flush
from tests.support import ANA, ANA_IN_OPS, BO, channels, eventually, speak


async def test_past_the_limit_questions_are_refused_and_the_rest_served(connect, mocker, caplog):
    mocker.patch("arta_core._store.shared.MAX_WAITING", 20)
    arta = connect()
    views = await asyncio.gather(*(arta.elsewhere(ANA) for _ in range(50)))
    assert [view.complete for view in views] == [True] * 20 + [False] * 30
    assert caplog.text.count("overloaded") == 1
    assert (await arta.elsewhere(ANA)).complete


async def test_a_flood_of_removals_holds_up_neither_questions_nor_forget(connect, mocker):
    mocker.patch("arta_core._store.orders._ORDERS_A_BATCH", 5)  # So that it lasts.
    arta = connect()
    await flush(arta)
    for number in range(12_000):
        arta.leave(str(number))
    assert "forgotten this account" in await arta.answer("forget", ANA)
    assert (await arta.elsewhere(ANA)).complete
    assert arta.stats()["store"]["backlog"] > 1000
    mocker.stopall()


async def test_forget_reaches_more_rows_than_one_read_returns(connect):
    for process in range(3):
        async with connect() as gone:
            speak(gone, *(Origin(f"c:{process}-{n}", ANA.account) for n in range(200)), BO)
    arta = connect()
    await arta.answer("forget", ANA)
    assert channels(await arta.everything()) == [BO.channel]


async def test_expired_rows_do_not_crowd_live_ones_off_a_page(connect, store):
    async with connect(idle_ttl=1) as gone:
        with gone.job("Older than all the sessions"):
            pass
        speak(gone, *(Origin(f"c:{n}", None) for n in range(1200)))
    arta = connect()

    async def only_the_job_is_left():
        view = await arta.everything()
        return (len(view.sessions), len(view.jobs), view.more, view.complete) == (0, 1, 0, True)

    await eventually(only_the_job_is_left)


async def test_an_arta_that_is_dropped_writes_its_rows_and_ends_its_threads(store, connect):
    before = set(threading.enumerate())
    arta = Arta("agent", store=store.open())
    await flush(arta)
    arta.register("kept", ANA_IN_OPS.channel)
    started = set(threading.enumerate()) - before
    del arta
    gc.collect()
    assert started
    await eventually(lambda: not any(thread.is_alive() for thread in started))
    assert channels(await connect().everything()) == [ANA_IN_OPS.channel]


async def test_once_calls_are_slow_fewer_may_wait(connect, mocker):
    mocker.patch("arta_core._store.shared._SLOW", 0)
    mocker.patch("arta_core._store.shared.MAX_WAITING", 50)
    arta = connect()

    async def ask_twice():
        return [(await arta.elsewhere(ANA)).complete for _ in range(2)]

    first, second = zip(*await asyncio.gather(*(ask_twice() for _ in range(50))), strict=True)
    assert all(first)
    assert 0 < sum(second) < 50
