"""Lets many tasks share each round trip to the store, and lets a loop or a thread wait for one.

A task is a coroutine that awaits only driver calls, `together` and `next_round`. It needs no
event loop: a round collects what the tasks are waiting for, and sends each its replies.
"""

import asyncio
import math
import time
import types
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Generic, TypeAlias, TypeVar

from arta_core._model.errors import StoreUnavailable
from arta_core._store.backend import Deadline
from arta_core._store.driver import Call

MAX_TASKS_A_ROUND = 256  # More would gain little, and keep the lease waiting longer.

T = TypeVar("T")
Steps: TypeAlias = Callable[[], Coroutine[Any, Any, T]]
Waiter: TypeAlias = "asyncio.Future[float] | Future[float]"  # That of a loop, or of a thread.


@types.coroutine
def together(calls: Iterable[Call[T]]) -> Generator[list[Call[T]], list[T], list[T]]:
    """Make several calls in one round, and return their replies."""
    return (yield list(calls))


async def next_round() -> None:
    """Wait for a round, and raise if it fails."""
    await together(())


class Task(Generic[T]):
    """Work for the store's thread. Its *waiter* is told the time at which it has finished."""

    def __init__(self, work: Steps[T], waiter: "Waiter | None" = None) -> None:
        self.waiter = waiter
        self.calls: list[Call[Any]] = []
        self.is_done = self.is_abandoned = False
        self.error: Exception | None = None
        self._work = work
        self._coroutine: Coroutine[Any, Any, T] | None = None

    def begin(self) -> None:
        """Run it up to its first calls, unless it has begun."""
        if self._coroutine is None:
            self._coroutine = self._work()
            self._step(self._coroutine.send, None)

    def resume(self, replies: list[Any]) -> None:
        if self._coroutine is not None:
            self._step(self._coroutine.send, replies)

    def fail(self, error: StoreUnavailable) -> None:
        if self._coroutine is not None:
            self._step(self._coroutine.throw, StoreUnavailable(str(error)))

    def has_succeeded(self) -> bool:
        return self.is_done and self.error is None

    def result(self) -> T:
        """Return or raise what has come of it, once it is done."""
        if self.error is not None:
            raise self.error
        return self._result

    def _step(self, step: Callable[[Any], Any], argument: object) -> None:
        if self.is_done or self.is_abandoned:
            return
        try:
            self.calls = step(argument)
        except StopIteration as stop:
            self._result: T = stop.value
            self.is_done = True
        except Exception as error:
            self.error, self.is_done = error, True


class Rounds:
    """The tasks that wait for a round, served in turn."""

    def __init__(self, run: Callable[[Sequence[Call[Any]]], list[Any]]) -> None:
        self._run = run
        self._waiting: deque[Task[Any]] = deque()
        self._finished: list[Task[Any]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, task: Task[Any]) -> None:
        if not task.is_abandoned:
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
        taken = [task for task in taken if not task.is_abandoned]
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
        (self._finished if task.is_done or task.is_abandoned else self._waiting).append(task)


_LATE = 0.02  # Seconds. A timer that is later than this shows that the host blocked its loop.
_SECOND_CHANCE = 0.2


async def outcome_of(task: Task[T], submit: Callable[[Task[T]], None], deadline: Deadline) -> T:
    """Submit *task* and wait for it until *deadline*.

    Only the store's time counts: a reply that lies waiting for a busy loop costs nothing.
    """
    loop = asyncio.get_running_loop()
    waiter = task.waiter = loop.create_future()
    due = loop.time() + deadline.at - time.monotonic()
    timer = loop.call_at(due, _expire, task, waiter, due)
    submit(task)
    try:
        finished = await waiter
    finally:
        timer.cancel()
    deadline.at += time.monotonic() - finished
    return task.result()


def _expire(task: Task[Any], waiter: "asyncio.Future[float]", due: float = math.inf) -> None:
    if task.is_done or waiter.done():
        return
    loop = waiter.get_loop()
    if loop.time() - due > _LATE:  # The store's thread may have been held too.
        loop.call_later(_SECOND_CHANCE, _expire, task, waiter)
    else:
        waiter.set_exception(StoreUnavailable("the shared store did not answer in time"))


def tell_waiters(finished: Iterable[Task[Any]]) -> None:
    """Wake each loop once: every wake is a system call, after which this thread must queue."""
    by_loop, now = defaultdict(list), time.monotonic()
    for task in finished:
        if isinstance(task.waiter, Future):
            with suppress(InvalidStateError):  # Its thread has given up.
                task.waiter.set_result(now)
        elif task.waiter is not None and task.is_done:
            by_loop[task.waiter.get_loop()].append(task.waiter)
    for loop, waiters in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_tell, waiters, now)


def _tell(waiters: list["asyncio.Future[float]"], finished: float) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(finished)
