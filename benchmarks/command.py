"""The first page of `arta ps`, from opening the store to the printed table."""

import io
import tempfile
from collections.abc import AsyncIterator
from contextlib import redirect_stdout
from pathlib import Path

from arta_bot._ps import show
from arta_bot._settings import Settings
from arta_core._operator import Filter
from benchmarks.measuring import Figure, Trial, fill, interleaved
from benchmarks.sqlite import _drain
from tests.redis_server import RedisServer

PAGE = 100


async def figures() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield await _first_page("SQLite", str(Path(folder, "few.db")), str(Path(folder, "many.db")))
    with RedisServer() as few, RedisServer() as many:
        yield await _first_page("Redis", few.url, many.url)


async def _first_page(kind: str, few: str, many: str) -> Figure:
    trials = {"few": await _listing(few, 1000), "many": await _listing(many, 100_000)}
    took = await interleaved(trials, 1, rounds=15)
    name, beside = f"arta ps on {kind}, 100,000 sessions", ("1,000", took["few"] / 1000)
    return Figure(name, took["many"] / 1000, "ms", beside, at_most=2)


async def _listing(store: str, sessions: int) -> Trial:
    settings = Settings.model_validate({"arta_store": store})
    async with settings.new_arta() as writer:
        await _drain(fill(writer, range(sessions)))

    async def run(count: int) -> None:
        for _ in range(count):
            with redirect_stdout(io.StringIO()) as printed:
                await show(settings, Filter(), PAGE)
            if f"and {sessions - PAGE:,} more" not in printed.getvalue():
                raise AssertionError("the page is wrong, so its speed means nothing")

    return run
