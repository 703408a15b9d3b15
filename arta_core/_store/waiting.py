"""How an event loop waits for a task on the store's thread."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from arta_core._model.errors import StoreUnavailable
from arta_core._store.backend import current_deadline
from arta_core._store.rounds import Task

T = TypeVar("T")

_LATE = 0.02  # Seconds. A timer that is later than this shows that the host blocked its loop.
_SECOND_CHANCE = 0.2


async def outcome_of(task: Task[T], submit: Callable[[Task[T]], None]) -> T:
    """Submit *task* and wait for it, until the deadline of the enclosing `within`.

    Only the store's time counts: a reply that lies waiting for a busy loop costs nothing.
    """
    loop, deadline = asyncio.get_running_loop(), current_deadline()
    waiter = task.waiter = loop.create_future()
    timer: asyncio.TimerHandle

    def expire(may_extend: bool) -> None:
        nonlocal timer
        if task.outcome.done() or waiter.done():
            return
        if may_extend and loop.time() - timer.when() > _LATE:  # Our thread may have been held too.
            timer = loop.call_later(_SECOND_CHANCE, expire, False)
        else:
            waiter.set_exception(StoreUnavailable("the shared store did not answer in time"))

    timer = loop.call_later(deadline.at - time.monotonic(), expire, True)
    submit(task)
    try:
        finished = await waiter
    finally:
        timer.cancel()
    deadline.at += time.monotonic() - finished
    return task.outcome.result()


def tell_waiters(finished: Iterable[Task[Any]]) -> None:
    """Wake each loop once: every wake is a system call, after which this thread must queue."""
    by_loop = defaultdict(list)
    for task in finished:
        if task.waiter is not None:
            by_loop[task.waiter.get_loop()].append(task.waiter)
    for loop, waiters in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_tell, waiters, time.monotonic())


def _tell(waiters: list["asyncio.Future[float]"], finished: float) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(finished)
