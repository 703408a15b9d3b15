"""Questions, memory and pauses with many sessions."""

import gc
import time
import tracemalloc
from collections.abc import AsyncIterator, Awaitable, Callable

from arta_core import Arta, Origin
from benchmarks.measuring import (
    Figure,
    asking,
    direct_chat,
    fill,
    group_chat,
    interleaved,
    with_asker,
)

MANY = 100_000
CROWDED, OPERATOR = "telegram:-1", Origin("irc:1", "irc:1", private=True)


async def figures() -> AsyncIterator[Figure]:
    trials = {
        size: asking(with_asker(fill(Arta(), range(n))))
        for size, n in (("few", 1000), ("many", MANY))
    }
    took = await interleaved(trials, 200)
    yield Figure(
        "elsewhere, 100,000 sessions", took["many"], "µs", ("1,000", took["few"]), at_most=1.2
    )
    del trials

    for name, origin_of in (("direct chats", direct_chat), ("groups", group_chat)):
        at_cap, after_churn = _memory(origin_of)
        yield Figure(f"memory a session, {name}", at_cap / MANY, "bytes", at_most=1000)
        beside = ("after 100,000", at_cap / 1e6)
        yield Figure(f"memory after 1,000,000 {name}", after_churn / 1e6, "MB", beside, at_most=1.3)

    async def turn(arta: Arta, number: int) -> None:
        fill(arta, range(number, number + 1))

    async def question(arta: Arta, number: int) -> None:
        await arta.elsewhere(direct_chat(number))

    async def operators_question(arta: Arta, number: int) -> None:
        await arta.everything()

    async def channel_question(arta: Arta, number: int) -> None:
        await arta.in_channel(CROWDED, OPERATOR)

    pause = await _worst_pause(
        channel_question, lambda n: Origin(CROWDED, f"telegram:{n}"), steps=20
    )
    yield Figure("worst in_channel after 100,000 in that channel expire together", pause, "ms")
    for name, step in (("turn", turn), ("elsewhere", question), ("everything", operators_question)):
        yield Figure(f"worst {name} after 100,000 expire together", await _worst_pause(step), "ms")


def _memory(origin_of: Callable[[int], Origin]) -> tuple[int, int]:
    gc.collect()
    tracemalloc.start()
    arta = fill(Arta(), range(MANY), origin_of)
    at_cap = tracemalloc.get_traced_memory()[0]
    fill(arta, range(MANY, 10 * MANY), origin_of)
    after_churn = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return at_cap, after_churn


async def _worst_pause(
    step: Callable[[Arta, int], Awaitable[None]],
    origin_of: Callable[[int], Origin] = direct_chat,
    steps: int = 5000,
) -> float:
    """The default number of steps is enough to clear them all."""
    now = [0.0]
    arta = fill(Arta(operators=["irc:1"], clock=lambda: now[0]), range(MANY), origin_of)
    now[0] += 7200
    gc.collect()
    worst = 0.0
    for number in range(MANY, MANY + steps):
        began = time.perf_counter()
        await step(arta, number)
        worst = max(worst, time.perf_counter() - began)
    return worst * 1000
