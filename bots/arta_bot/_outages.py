"""Riding out an outage: trying a call again, and knowing whether a platform is heard."""

import asyncio
import logging
import time
from asyncio import sleep
from collections.abc import Awaitable, Callable
from typing import TypeVar

from arta_bot._errors import Outage, Unreachable

T = TypeVar("T")

# Two minutes in all. Discord remembers a message's nonce for only a few.
PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 30.0, 30.0)

_LONGEST_PAUSE = 30.0  # Between two tries to connect.

log = logging.getLogger("arta_bot")


async def pause(seconds: float) -> None:
    """Every wait between two tries passes through here."""
    await sleep(seconds)


async def retrying(
    call: Callable[[], Awaitable[T]], pause_for: Callable[[Exception, float], float | None]
) -> T:
    """*pause_for* gets an error and the usual pause, and returns the pause, or None to give up."""
    for usual in PAUSES:
        try:
            return await call()
        except Exception as error:
            if (seconds := pause_for(error, usual)) is None:
                raise
        await pause(seconds)
    return await call()


class Backoff:
    """Pauses that double, up to *longest* seconds."""

    def __init__(self, longest: float) -> None:
        self._longest, self._last = longest, 0.0

    async def wait(self, at_least: float = 0) -> None:
        self._last = min(self._last * 2 or PAUSES[0], self._longest)
        await pause(max(self._last, at_least))

    def reset(self) -> None:
        self._last = 0.0


class Health:
    """One platform's health. An outage gets one line in the log, and so does its end."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.problem: str | None = "not connected yet"  # None while it hears events.
        self._logged: set[str] = set()  # The cures that the log has given for this outage.
        self._over_after = 0.0
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def in_outage(self) -> bool:
        return bool(self._logged)

    def heard(self, next_within: float) -> None:
        """Note a completed poll or heartbeat. Without another in time, the platform is down."""
        self.problem = None
        self._set_alarm(next_within, f"heard nothing for {next_within:g} s")
        if self._logged and time.monotonic() >= self._over_after:
            self._logged.clear()
            log.info("%s: hearing events again", self.name)

    def interrupted(self, problem: str, patience: float) -> None:
        """Note a break that is routine, unless it lasts longer than *patience* seconds."""
        if self.problem is None:
            self.problem = problem
            self._set_alarm(patience, problem)

    def lost(self, outage: Outage) -> None:
        self.stopped(outage.problem)
        self._over_after = max(self._over_after, time.monotonic() + outage.recurs_within)
        is_news = not isinstance(outage, Unreachable) and outage.cure not in self._logged
        if is_news or not self._logged:
            self._logged.add(outage.cure)
            log.warning("%s; trying again", outage)

    def stopped(self, problem: str) -> None:
        self.problem = problem
        if self._alarm is not None:
            self._alarm.cancel()

    async def outlast(self, attempt: Callable[[], Awaitable[None]]) -> None:
        """Repeat *attempt* until it raises no Outage."""
        backoff = Backoff(_LONGEST_PAUSE)
        while True:
            try:
                return await attempt()
            except Outage as outage:
                self.lost(outage)
                await backoff.wait(outage.pause)

    def _set_alarm(self, seconds: float, problem: str) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(
            seconds, lambda: self.lost(Unreachable(self.name, problem))
        )
