"""Turns, questions and growth with a SQLite file."""

import random
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

from arta_core import Arta, StoreUnavailable
from arta_core._arta import flush
from arta_redis import RedisStore
from arta_sqlite import SqliteStore
from benchmarks.measuring import Figure, Trial, asking, direct_chat, fill, interleaved, with_asker
from tests.redis_server import RedisServer

KEPT, NEW_A_STEP, STEPS = 5000, 1000, 60


async def figures() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield await _turn(Path(folder, "turns.db"))
        yield await _question(Path(folder))
        yield await _growth(Path(folder, "churn.db"))


async def _turn(path: Path) -> Figure:
    def speaking(arta: Arta) -> Trial:
        origins = cycle([direct_chat(number) for number in range(100)])

        async def speak(count: int) -> None:
            for origin in islice(origins, count):
                with arta.turn(origin, task="text message"):
                    pass

        return speak

    with RedisServer() as server:
        async with (
            Arta(store=SqliteStore(path)) as on_file,
            Arta(store=RedisStore(server.url)) as on_redis,
        ):
            took = await interleaved({"file": speaking(on_file), "redis": speaking(on_redis)}, 5000)
    beside = ("with Redis", took["redis"])
    return Figure("turn with SQLite", took["file"], "µs", beside, at_most=1.1)


async def _question(folder: Path) -> Figure:
    def connected(name: str) -> Arta:
        return Arta(store=SqliteStore(folder / f"{name}.db"))

    for name, size in (("few", 1000), ("many", 100_000)):
        async with connected(name) as writer:
            await _drain(with_asker(fill(writer, range(size))))
    # Other registries ask, so that every row comes from the file.
    async with connected("few") as few, connected("many") as many:
        took = await interleaved({"few": asking(few), "many": asking(many)}, 100)
    beside = ("1,000", took["few"])
    return Figure("elsewhere, 100,000 sessions", took["many"], "µs", beside, at_most=2)


async def _growth(path: Path) -> Figure:
    """Newcomers push out the oldest sessions. Their ids are in no order, as real ones are."""
    numbers, sizes = random.Random(0), []
    async with Arta(max_sessions=KEPT, store=SqliteStore(path)) as arta:
        for _ in range(STEPS):
            fill(arta, range(NEW_A_STEP), lambda _: direct_chat(numbers.getrandbits(50)))
            await _drain(arta)
            sizes.append(_kilobytes_with_side_files(path))
    name = f"file and journal at their largest, after {STEPS * NEW_A_STEP:,} newcomers"
    beside = (f"after {STEPS // 3 * NEW_A_STEP:,}", max(sizes[: STEPS // 3]))
    return Figure(name, max(sizes), "kB", beside, at_most=1.1)


def _kilobytes_with_side_files(path: Path) -> float:
    return sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*")) / 1000


async def _drain(arta: Arta) -> None:
    for _ in range(60):  # One flush gives up after 2 s.
        with suppress(StoreUnavailable):
            return await flush(arta)
    raise AssertionError("the file did not take the rows")
