"""The deadlines of stops and notices, each the worst of several tries, and a flood of requests."""

import asyncio
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from contextvars import Context
from functools import partial
from subprocess import PIPE
from typing import Literal, NamedTuple
from unittest.mock import patch

from arta_core import Arta, Origin, Stopped
from arta_core._arta import flush
from arta_core.adapter import Adapter, Platform
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
from benchmarks.measuring import Figure, direct_chat
from benchmarks.store import drain
from tests.redis_server import RedisServer

TRIES, LEASE = 5, 3
PEOPLE, PENDING, FLOOD = 3000, 10_000, 30_000
PATIENCE = 60  # Seconds for any one step, so that a fault ends the run.


class _Store(NamedTuple):
    name: str
    place: str = ""
    namespace: str = "acting"
    lease: float = 15

    def connect(self) -> Arta:
        kind = {"Redis": RedisStore, "SQLite": SqliteStore}.get(self.name)
        return Arta(store=kind and kind(self.place, self.namespace, self.lease))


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

    async def notice(self) -> str:
        return await asyncio.wait_for(self.sent.get(), PATIENCE)


async def figures() -> AsyncIterator[Figure]:
    alone = Arta()
    yield Figure("stop, one process", await _worst(_stop, alone, alone), "ms", at_most=100)
    bot = _Bot(alone)
    took = await _worst(_notice, alone, bot)
    yield Figure("notice after the end, one process", took, "ms", at_most=250)
    bot.attachment.detach()
    yield await _many_stoppable_jobs()
    with RedisServer() as server, tempfile.TemporaryDirectory() as folder:
        shared = _Store("Redis", server.url), _Store("SQLite", f"{folder}/arta.db")
        for store in shared:
            async for figure in _across(store):
                yield figure
            yield await _crash(store._replace(namespace="crash", lease=LEASE))
        for store in (_Store("memory"), *shared):
            async for figure in _flood(store._replace(namespace="flood")):
                yield figure


async def _across(store: _Store) -> AsyncIterator[Figure]:
    async with store.connect() as worker, store.connect() as other:
        took = await _worst(_stop, worker, other)
        yield Figure(f"stop, through {store.name}", took, "ms", at_most=1000)
        bot = _Bot(other)
        with ExitStack() as jobs:
            await _start_jobs(worker, jobs, range(TRIES, TRIES + 999))
            took = await _worst(_notice, worker, bot)
            bot.attachment.detach()
        what = f"notice after the end, through {store.name}, 1,000 pending"
        yield Figure(what, took, "ms", at_most=2000)


async def _worst(one_try: Callable[..., Awaitable[float]], *arguments: object) -> float:
    return max([await asyncio.wait_for(one_try(*arguments, n), PATIENCE) for n in range(TRIES)])


def _since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


async def _stop(worker: Arta, other: Arta, number: int) -> float:
    """From the command's arrival until the job's block has ended."""
    with suppress(Stopped):
        async with worker.job("Export", origin=direct_chat(number), stoppable=True):
            await flush(worker)
            began = time.perf_counter()
            # A stop never takes the work in which it is given.
            command = other.answer("stop", direct_chat(number))
            reply = asyncio.create_task(command, context=Context())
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
    await bot.notice()
    return _since(began)


async def _many_stoppable_jobs() -> Figure:
    arta = Arta()
    bot = _Bot(arta)
    for _ in range(1000):
        Context().run(arta.job("Export", origin=direct_chat(0), stoppable=True).__enter__)
    began = time.perf_counter()
    await bot.adapter.answer("stop", direct_chat(0), private=True)
    return Figure("the list for stop, of 1,000 jobs", _since(began), "ms")


async def _crash(store: _Store) -> Figure:
    """The worker is killed just after a renewal, which is the worst moment."""
    async with store.connect() as arta, _worker(store) as worker:
        bot = _Bot(arta)
        await worker.start_jobs(range(1))
        worker.process.kill()
        began = time.perf_counter()
        if "Lost contact" not in await bot.notice():
            raise AssertionError("the notice is wrong, so its speed means nothing")
        what = f"notice after a crash, through {store.name}, lease {LEASE} s"
        bot.attachment.detach()
        return Figure(what, _since(began), "ms", at_most=(LEASE + 2) * 1000)


async def _flood(store: _Store) -> AsyncIterator[Figure]:
    """The platform's limit on messages is lifted, to show ARTA's own."""
    with patch("arta_core._asking.notifier.BOT_GAP", 0):
        async with store.connect() as arta, AsyncExitStack() as jobs:
            bot = _Bot(arta)
            start_jobs: Callable[[range], Awaitable[None]]
            if store.name == "memory":
                start_jobs = partial(_start_jobs, arta, jobs.enter_context(ExitStack()))
            else:
                start_jobs = (await jobs.enter_async_context(_worker(store))).start_jobs
            await start_jobs(range(PENDING))
            await asyncio.wrap_future(arta._notifier.flush(PATIENCE, hurry=False))
            pause = await _longest_pause(5)  # That is a look at each of them.
            what = f"longest pause, {PENDING:,} pending, {store.name}"
            yield Figure(what, pause, "ms", at_most=50)
            await start_jobs(range(PENDING, FLOOD))

            began, told = time.perf_counter(), 0
            await jobs.aclose()
            with suppress(TimeoutError):
                while told < FLOOD:
                    told += (await bot.notice()).count("Done:")
            took = time.perf_counter() - began
            await asyncio.wrap_future(arta._notifier.flush(PATIENCE))
            told += bot.sent.qsize()  # Any more are repeats.
            bot.attachment.detach()
    what = f"notices of {PEOPLE:,} people's {FLOOD:,} jobs, {store.name}, in {took:.0f} s"
    yield Figure(what, told, "sent", at_most=FLOOD, at_least=FLOOD)


async def _longest_pause(seconds: float) -> float:
    """Return the longest that this loop is kept from a timer, in milliseconds."""
    longest, end = 0.0, time.perf_counter() + seconds
    while (began := time.perf_counter()) < end:
        await asyncio.sleep(0.001)
        longest = max(longest, _since(began) - 1)
    return longest


async def _start_jobs(arta: Arta, jobs: ExitStack, numbers: range) -> None:
    for number in numbers:
        job = arta.job("Export", origin=direct_chat(number % PEOPLE), notify=True)
        jobs.callback((context := Context()).run, job.__exit__, None, None, None)
        context.run(job.__enter__)
    await drain(arta)


# A worker in a process of its own. It starts the jobs of each line, and ends all with its input.


class _Worker(NamedTuple):
    process: asyncio.subprocess.Process

    async def start_jobs(self, numbers: range) -> None:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.process.stdin.write(f"{numbers.start} {numbers.stop}\n".encode())
        await asyncio.wait_for(self.process.stdout.readline(), PATIENCE)


@asynccontextmanager
async def _worker(store: _Store) -> AsyncIterator[_Worker]:
    command = sys.executable, "-m", __name__, *map(str, store)
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    try:
        yield _Worker(process)
    finally:
        await process.communicate(b"\n")


async def _work(name: str, place: str, namespace: str, lease: str) -> None:
    async with _Store(name, place, namespace, float(lease)).connect() as arta:
        with ExitStack() as jobs:
            while numbers := sys.stdin.readline().split():
                await _start_jobs(arta, jobs, range(*map(int, numbers)))
                print("started", flush=True)
        await drain(arta)


if __name__ == "__main__":
    asyncio.run(_work(*sys.argv[1:]))
