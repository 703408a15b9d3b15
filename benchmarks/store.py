"""Writes and questions through a real Redis on loopback."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from statistics import median

import redis.asyncio

from arta_core import Arta, StoreUnavailable
from arta_core._arta import flush
from arta_redis import RedisStore
from benchmarks.measuring import Figure, asking, direct_chat, fill, interleaved, with_asker
from tests.redis_server import RedisServer

ROWS, ROUNDS = 20_000, 7


async def figures() -> AsyncIterator[Figure]:
    with RedisServer() as server:
        client, namespaces = redis.asyncio.Redis.from_url(server.url), count()
        behind, awaited = [], []
        for _ in range(ROUNDS):
            behind.append(await _written_behind(client, server.url, f"n{next(namespaces)}"))
            awaited.append(await _awaited(client))
            await client.flushall()
        beside = ("one awaited HSET each", median(awaited))
        yield Figure("turns until all are in Redis", median(behind), "a second", beside)
        await client.aclose()

        def connected(namespace: str) -> Arta:
            return Arta(namespace, store=RedisStore(server.url))

        for namespace, size in (("few", 1000), ("many", 100_000)):
            async with connected(namespace) as writer:
                await drain(with_asker(fill(writer, range(size))))
        # Other registries ask, so that every row comes from Redis.
        async with connected("few") as few, connected("many") as many:
            took = await interleaved({"few": asking(few), "many": asking(many)}, 100)
        yield Figure(
            "elsewhere, 100,000 sessions", took["many"], "µs", ("1,000", took["few"]), at_most=2
        )


async def _written_behind(client: redis.asyncio.Redis, url: str, namespace: str) -> float:
    origins = [direct_chat(number) for number in range(ROWS)]
    async with Arta(namespace, store=RedisStore(url)) as arta:
        await flush(arta)
        began = time.perf_counter()
        await drain(fill(arta, range(ROWS), origins.__getitem__))
        took = time.perf_counter() - began
    if await client.zcard(f"arta:{{{namespace}}}:all") != ROWS:
        raise AssertionError("not every row is in Redis")
    return ROWS / took


async def _awaited(client: redis.asyncio.Redis) -> float:
    """The least that writing through could cost: one ready-made row, with no index or expiry."""
    keys, row = [direct_chat(number).instance_id for number in range(ROWS // 4)], "x" * 300
    began = time.perf_counter()
    for key in keys:
        await client.execute_command("HSET", key, "process", row)  # type: ignore[no-untyped-call]
    return len(keys) / (time.perf_counter() - began)


async def drain(arta: Arta) -> None:
    for _ in range(60):  # One flush gives up after 2 s.
        with suppress(StoreUnavailable):
            return await flush(arta)
    raise AssertionError("the store did not take the rows")
