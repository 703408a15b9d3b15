"""Tries a platform's call again after a passing fault."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

PAUSES = (0.5, 1.0, 2.0, 4.0)


async def retrying(
    call: Callable[[], Awaitable[T]], pause_for: Callable[[Exception, float], float | None]
) -> T:
    """*pause_for* gets an error and the usual pause, and returns the pause, or None to give up."""
    for usual in PAUSES:
        try:
            return await call()
        except Exception as error:
            if (pause := pause_for(error, usual)) is None:
                raise
        await asyncio.sleep(pause)
    return await call()
