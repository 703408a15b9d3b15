"""Questions and job keys through a real Redis that is 20 ms away, as a managed one can be."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from statistics import mean
from subprocess import PIPE

from arta_core import Arta, Origin, StoreUnavailable
from arta_core._arta import flush
from arta_redis import RedisStore
from benchmarks.measuring import Figure, direct_chat, fill
from tests.redis_server import RedisServer

ROUND_TRIP = 0.020
PEOPLE, CHATS_EACH = 500, 5
RATE, STEADY_FOR = 1000, 4  # Questions a second, and seconds.
IDLE_FOR = 21  # Seconds.


async def figures() -> AsyncIterator[Figure]:
    logging.getLogger("arta_redis").disabled = True
    with RedisServer() as server:
        # Another process's rows, so that every answer comes from Redis.
        async with Arta(store=RedisStore(server.url)) as writer:
            fill(writer, range(PEOPLE * CHATS_EACH), _group_chat)
        async with _at_a_distance(server) as url, Arta(store=RedisStore(url)) as arta:
            await _ask(arta, 0)
            served, took = await _at_once(arta, 500)
            yield Figure("500 questions at once, complete", served, "questions", at_least=500)
            yield Figure("500 questions at once", took, "ms", at_most=1000)

            share, slow = await _steadily(partial(_ask, arta))
            yield Figure(f"{RATE:,} a second, complete", share, "%", at_least=100)
            yield Figure(f"{RATE:,} a second, p99", slow, "ms")
            # This takes a whole core, so it has no target.
            share, slow = await _steadily(partial(_prompt_in_a_turn, arta))
            yield Figure("the same, each in a turn and with its prompt, complete", share, "%")
            yield Figure("the same, p99", slow, "ms")
            await asyncio.sleep(1)

            began = time.perf_counter()
            ran = sum(await asyncio.gather(*(_keyed_job(arta, number) for number in range(200))))
            took = (time.perf_counter() - began) * 1000
            yield Figure("200 keyed jobs at once, run", ran, "jobs", at_least=200)
            yield Figure("200 keyed jobs at once", took, "ms", at_most=250)

            answers = await asyncio.gather(*(_timed(_ask(arta, n)) for n in range(10_000)))
            served = sum(complete for complete, _ in answers)
            refusal = _p99([took for complete, took in answers if not complete] or [0])
            yield Figure("10,000 questions at once, complete", served, "questions", at_least=500)
            yield Figure("10,000 questions at once, a refusal, p99", refusal, "ms", at_most=20)
            await asyncio.sleep(1)
            served, _ = await _at_once(arta, 100)
            yield Figure("100 a second later, complete", served, "questions", at_least=100)

            async with Arta(store=RedisStore(url)) as other:
                worst = max([await _order(arta, other) for _ in range(5)])
            yield Figure("until an order reaches another process", worst, "ms", at_most=1000)

    usual, longer = await asyncio.gather(_idle_rate(15), _idle_rate(60))
    yield Figure("requests of an idle process, lease 15", usual, "in 4 s", at_most=1)
    yield Figure("requests of an idle process, lease 60", longer, "in 4 s", at_most=0.5)


@asynccontextmanager
async def _at_a_distance(server: RedisServer) -> AsyncIterator[str]:
    """The relay has a process of its own, so that this one's load does not slow it."""
    command = (sys.executable, "-m", "tests.relay", str(server.port), str(ROUND_TRIP))
    relay = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    assert relay.stdout is not None
    try:
        yield server.url_through(int(await relay.stdout.readline()))
    finally:
        await relay.communicate(b"\n")


def _group_chat(number: int) -> Origin:
    account = direct_chat(number % PEOPLE).account
    return Origin(f"discord:{number}", account, title=f"#channel-{number}")


async def _ask(arta: Arta, number: int, *, prompt: bool = False) -> bool:
    view = await arta.elsewhere(direct_chat(number % PEOPLE))
    if view.complete and len(view.sessions) != CHATS_EACH:
        raise AssertionError("the answer is wrong, so its speed means nothing")
    if prompt:
        view.as_prompt()
    return view.complete


async def _prompt_in_a_turn(arta: Arta, number: int) -> bool:
    with arta.turn(direct_chat(number % PEOPLE), task="text message"):
        return await _ask(arta, number, prompt=True)


async def _timed(question: Awaitable[bool], began: float | None = None) -> tuple[bool, float]:
    began = began or time.perf_counter()
    return await question, (time.perf_counter() - began) * 1000


async def _at_once(arta: Arta, count: int) -> tuple[int, float]:
    began = time.perf_counter()
    served = sum(await asyncio.gather(*(_ask(arta, n, prompt=True) for n in range(count))))
    return served, (time.perf_counter() - began) * 1000


async def _steadily(ask: Callable[[int], Awaitable[bool]]) -> tuple[float, float]:
    """Return the complete answers' percentage, and the p99 from when each question was due."""
    began, asking = time.perf_counter(), []
    for number in range(RATE * STEADY_FOR):
        due = began + number / RATE
        await asyncio.sleep(due - time.perf_counter())
        asking.append(asyncio.create_task(_timed(ask(number), due)))
    answers = await asyncio.gather(*asking)
    return mean(complete for complete, _ in answers) * 100, _p99([took for _, took in answers])


async def _keyed_job(arta: Arta, number: int) -> bool:
    with suppress(StoreUnavailable):
        async with arta.job("Export", key=str(number)):
            return True
    return False


async def _order(sender: Arta, receiver: Arta) -> float:
    receiver.register("session", "cron")
    await flush(receiver)
    await asyncio.sleep(0.1)  # So that it is waiting for orders again.
    began = time.perf_counter()
    sender.leave("session")
    for _ in range(5000):
        if not receiver.query():
            break
        await asyncio.sleep(0.001)
    return (time.perf_counter() - began) * 1000


async def _idle_rate(lease: float) -> float:
    with RedisServer() as server:
        async with Arta(store=RedisStore(server.url, lease=lease)):
            await asyncio.sleep(1)
            before = server.requests()
            await asyncio.sleep(IDLE_FOR)
            return (server.requests() - before) / IDLE_FOR * 4


def _p99(times: list[float]) -> float:
    return sorted(times)[int(len(times) * 0.99)]
