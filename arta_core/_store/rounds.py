"""Lets many tasks share each round trip to the store, and lets a loop wait for one.

A task is a coroutine that awaits only driver calls, `together` and `next_round`. It needs no
event loop: a round collects what the tasks are waiting for, and sends each its replies.
"""

import asyncio
import time
import types
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Generic, TypeVar

from arta_core._model.errors import StoreUnavailable
from arta_core._store.backend import current_deadline
from arta_core._store.driver import Call

MAX_TASKS_A_ROUND = 256  # More would gain little, and keep the lease waiting longer.

T = TypeVar("T")


@types.coroutine
def together(calls: Iterable[Call[T]]) -> Generator[list[Call[T]], list[T], list[T]]:
    """Make several calls in one round, and return their replies."""
    return (yield list(calls))


async def next_round() -> None:
    """Wait for a round, and raise if it fails."""
    await together(())


class Task(Generic[T]):
    """Work for the store's thread. Cancelling `outcome` abandons it."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self.outcome: Future[T] = Future()
        self.waiter: asyncio.Future[float] | None = None  # To be told when it finished.
        self.calls: list[Call[Any]] = []
        self._work = work
        self._coroutine: Coroutine[Any, Any, T] | None = None

    def begin(self) -> None:
        """Run it up to its first calls, unless it has begun."""
        if self._coroutine is None:
            self._coroutine = self._work()
            self._step(self._coroutine.send, None)

    def resume(self, replies: list[Any]) -> None:
        if self._coroutine is not None and not self.outcome.done():
            self._step(self._coroutine.send, replies)

    def fail(self, error: StoreUnavailable) -> None:
        if self._coroutine is not None and not self.outcome.done():
            self._step(self._coroutine.throw, StoreUnavailable(str(error)))

    def has_succeeded(self) -> bool:
        outcome = self.outcome
        return outcome.done() and not outcome.cancelled() and outcome.exception() is None

    def _step(self, step: Callable[[Any], Any], argument: object) -> None:
        with suppress(InvalidStateError):  # It was abandoned just now.
            try:
                self.calls = step(argument)
            except StopIteration as stop:
                self.outcome.set_result(stop.value)
            except Exception as error:
                self.outcome.set_exception(error)


class Rounds:
    """The tasks that wait for a round, served in turn."""

    def __init__(self, run: Callable[[Sequence[Call[Any]]], list[Any]]) -> None:
        self._run = run
        self._waiting: deque[Task[Any]] = deque()
        self._finished: list[Task[Any]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, task: Task[Any]) -> None:
        if not task.outcome.cancelled():
            task.begin()
            self._file(task)

    def run(self, first: Sequence[Task[Any]]) -> None:
        """Make one round: the calls of *first*, and then those of the tasks next in turn.

        If the driver raises, every task is left waiting.
        """
        # Last first, so that each sends what is at least as new as what follows it in the round.
        for task in reversed(first):
            task.begin()
        count = min(len(self._waiting), MAX_TASKS_A_ROUND)
        taken = [self._waiting.popleft() for _ in range(count)]
        taken = [task for task in taken if not task.outcome.cancelled()]
        calls = [call for task in (*first, *taken) for call in task.calls]
        try:
            replies = iter(self._run(calls) if calls else ())
        except Exception:
            self._waiting.extendleft(reversed(taken))
            raise
        for task in (*first, *taken):
            task.resume([next(replies) for _ in task.calls])
        for task in taken:
            self._file(task)

    def fail_all(self, error: StoreUnavailable) -> None:
        for _ in range(len(self._waiting)):
            task = self._waiting.popleft()
            task.fail(error)
            self._file(task)

    def take_finished(self) -> list[Task[Any]]:
        finished, self._finished = self._finished, []
        return finished

    def _file(self, task: Task[Any]) -> None:
        (self._finished if task.outcome.done() else self._waiting).append(task)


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
