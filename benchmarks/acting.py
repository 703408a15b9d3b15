"""The deadlines of stops and notices, each the worst of several tries."""

import asyncio
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, suppress
from contextvars import Context
from typing import Literal
from unittest.mock import patch

from arta_core import Arta, Origin, Stopped
from arta_core._arta import flush
from arta_core.adapter import Adapter, Platform
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
from benchmarks.measuring import Figure, direct_chat
from tests.redis_server import RedisServer

TRIES, LEASE, PENDING, FLOOD = 5, 3, 10_000, 30_000
PEOPLE = 3000
_WORKER = """
import sys
from arta_core import Arta
from {module} import {kind}
from benchmarks.measuring import direct_chat
arta = Arta(store={kind}(sys.argv[1], lease={lease}))
with arta.job("Export", origin=direct_chat(int(sys.argv[2])), notify=True):
    input()
"""


class _Bot(Platform[Origin]):
    name = "discord"

    def __init__(self, arta: Arta) -> None:
        self.sent = asyncio.Queue[str]()
        self.adapter = Adapter(arta, self)
        with self.adapter.attaching() as self.attachment:
            self.adapter.send_notices(direct_chat(0).via or "")

    def origin(self, event: Origin) -> Origin:
        return event

    def notice_place(self, asker: Origin) -> Literal["direct"]:
        return "direct"

    async def send_notice(self, asker: Origin, text: str) -> None:
        self.sent.put_nowait(text)


async def figures() -> AsyncIterator[Figure]:
    alone = Arta()
    yield Figure("stop, one process", await _worst(_stop, alone, alone), "ms", at_most=100)
    bot = _Bot(alone)
    took = await _worst(lambda a, b, n: _notice(a, bot, n), alone, alone)
    yield Figure("notice after the end, one process", took, "ms", at_most=250)
    bot.attachment.detach()
    yield await _many_stoppable_jobs()
    with RedisServer() as server, tempfile.TemporaryDirectory() as folder:
        for kind, place in ((RedisStore, server.url), (SqliteStore, f"{folder}/arta.db")):
            async for figure in _across(kind, place):
                yield figure
            async for figure in _flood(kind, place):
                yield figure


async def _across(kind: type[RedisStore | SqliteStore], place: str) -> AsyncIterator[Figure]:
    name = kind.__name__.removesuffix("Store")
    async with Arta(store=kind(place)) as worker, Arta(store=kind(place)) as other:
        yield Figure(
            f"stop, through {name}", await _worst(_stop, worker, other), "ms", at_most=1000
        )
        bot = _Bot(other)
        with ExitStack() as pending:
            await _start_jobs(worker, pending, range(100, 1099))
            took = await _worst(lambda a, b, n: _notice(a, bot, n), worker, other)
            what = f"notice after the end, through {name}, 1,000 pending"
            yield Figure(what, took, "ms", at_most=2000)
            for number in range(100, 1099):
                await other.answer("notify off", direct_chat(number))
        code = _WORKER.format(
            module=kind.__module__.partition(".")[0], kind=kind.__name__, lease=LEASE
        )
        took = max([await _crash(code, place, other, bot, TRIES + n) for n in range(2)])
        what = f"notice after a crash, through {name}, lease {LEASE} s"
        yield Figure(what, took, "ms", at_most=(LEASE + 2) * 1000)
        bot.attachment.detach()


async def _worst(
    one_try: Callable[[Arta, Arta, int], Awaitable[float]], worker: Arta, other: Arta
) -> float:
    return max([await one_try(worker, other, number) for number in range(TRIES)])


def _since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


async def _stop(worker: Arta, other: Arta, number: int) -> float:
    """From the command's arrival until the job's block has ended."""
    with suppress(Stopped):
        async with worker.job("Export", origin=direct_chat(number), stoppable=True):
            await flush(worker)
            began = time.perf_counter()
            reply = asyncio.create_task(other.answer("stop", direct_chat(number)))
            await asyncio.Event().wait()
    took = _since(began)
    await reply
    return took


async def _notice(worker: Arta, bot: _Bot, number: int) -> float:
    with worker.job("Export", origin=direct_chat(number)):
        await flush(worker)
        await bot.adapter.answer("notify", direct_chat(number), private=True)
        await asyncio.sleep(0.2)  # A person's job does not end in the instant that they ask.
    began = time.perf_counter()
    await bot.sent.get()
    return _since(began)


async def _crash(code: str, place: str, arta: Arta, bot: _Bot, number: int) -> float:
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, place, str(number), stdin=asyncio.subprocess.PIPE
    )
    while not await arta.elsewhere(direct_chat(number)):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    await asyncio.sleep(2)
    child.kill()
    began = time.perf_counter()
    if "Lost contact" not in await bot.sent.get():
        raise AssertionError("the notice is wrong, so its speed means nothing")
    took = _since(began)
    await child.wait()
    return took


async def _start_jobs(arta: Arta, jobs: ExitStack, numbers: range) -> None:
    for number in numbers:
        job = arta.job("Export", origin=direct_chat(number % PEOPLE), notify=True)
        jobs.callback((context := Context()).run, job.__exit__, None, None, None)
        context.run(job.__enter__)
    while not arta.flush():  # noqa: ASYNC110
        await asyncio.sleep(0)


async def _longest_pause(seconds: float) -> float:
    """Return the longest that this loop is kept from a timer, in milliseconds."""
    longest, end = 0.0, time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        await asyncio.sleep(0.001)
        longest = max(longest, _since(began) - 1)
    return longest


async def _flood(kind: type[RedisStore | SqliteStore], place: str) -> AsyncIterator[Figure]:
    """The platform's limit on messages is lifted, to show ARTA's own."""
    name = kind.__name__.removesuffix("Store")
    async with (
        Arta(store=kind(place, "flood")) as worker,
        Arta(store=kind(place, "flood")) as other,
    ):
        bot = _Bot(other)
        with patch("arta_core._asking.notifier.BOT_GAP", 0):
            with ExitStack() as jobs:
                await _start_jobs(worker, jobs, range(PENDING))
                await asyncio.wrap_future(other._notifier.flush(60, hurry=False))
                pause = await _longest_pause(10)
                yield Figure(f"longest pause, 10,000 pending on {name}", pause, "ms", at_most=50)
                await _start_jobs(worker, jobs, range(PENDING, FLOOD))
            began, told = time.perf_counter(), 0
            with suppress(TimeoutError):
                while True:
                    text = await asyncio.wait_for(bot.sent.get(), 30 if told < FLOOD else 4)
                    told, took = told + text.count("Done:"), time.perf_counter() - began
        what = f"notices of 3,000 people's 30,000 jobs, on {name}, in {took:.0f} s"
        yield Figure(what, told, "sent", at_most=FLOOD, at_least=FLOOD)
        bot.attachment.detach()


async def _many_stoppable_jobs() -> Figure:
    arta = Arta()
    bot = _Bot(arta)
    for _ in range(1000):
        Context().run(arta.job("Export", origin=direct_chat(0), stoppable=True).__enter__)
    began = time.perf_counter()
    await bot.adapter.answer("stop", direct_chat(0), private=True)
    return Figure("the list for stop, of 1,000 jobs", _since(began), "ms")
