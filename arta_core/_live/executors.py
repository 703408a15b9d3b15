"""Calls in a loop's executors, which drop the context and cannot be cancelled.

While a loop is watched, such a call knows who made it, and stopped work knows when it has ended.
"""

import asyncio
import math
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context as Variables
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from arta_core._live.registry import Registry
from arta_core._live.work import Tail, Work
from arta_core._model.hooks import override
from arta_core._runtime import Loop


class Caller(NamedTuple):
    """Where a call was made. Only what it sends counts for that work: it runs as nobody."""

    block: Any
    task: "asyncio.Task[Any] | None"  # None for a handler's own, which may go on to other updates.
    stoppable: list[tuple[Registry, Work]]


caller: ContextVar[Caller | None] = ContextVar("arta_caller", default=None)

_watched: "weakref.WeakKeyDictionary[Loop, list[None]]" = weakref.WeakKeyDictionary()


def watch(loop: Loop, who_calls: Callable[[], Caller | None]) -> Callable[[], None]:
    """Watch the executor calls of *loop*, until the result is called."""
    if (users := _watched.get(loop)) is None:
        users = _watched[loop] = []
        wrapper = partial(_run_in_executor, loop.run_in_executor, who_calls)
        vars(wrapper)["undo"] = override(loop, "run_in_executor", wrapper)
    users.append(None)

    def unwatch() -> None:
        users.pop()
        # If someone has wrapped it in turn, it stays, and serves the next user too.
        if not users and (undo := getattr(loop.run_in_executor, "undo", None)):
            undo()
            _watched.pop(loop, None)

    return unwatch


def _run_in_executor(
    run: Callable[..., "asyncio.Future[Any]"],
    who_calls: Callable[[], Caller | None],
    /,
    executor: Executor | None,
    func: Callable[..., Any],
    *args: Any,
) -> "asyncio.Future[Any]":
    if (calling := who_calls()) is None:
        return run(executor, func, *args)
    # Any other executor may pickle the function, so that has to stay as it is.
    if executor is None or type(executor) is ThreadPoolExecutor:
        func = _called_by(calling, func)
    if not calling.stoppable:
        return run(executor, func, *args)
    call = _Call(calling.stoppable, executor)
    try:
        if executor is not None:
            return run(call, func, *args)
        future = run(None, call.run, func, *args)
    except BaseException:
        call.end()
        raise
    future.add_done_callback(call.end_unless_begun)
    return future


def _called_by(calling: Caller, function: Callable[..., Any]) -> Callable[..., Any]:
    # `asyncio.to_thread` runs its function in a context of its own.
    own = getattr(function.func, "__self__", None) if isinstance(function, partial) else None
    if isinstance(own, Variables):
        with suppress(RuntimeError):  # A host's own can be running already.
            own.run(caller.set, calling)
        return function

    def call(*args: Any) -> Any:
        token = caller.set(calling)
        try:
            return function(*args)
        finally:
            caller.reset(token)

    return call


class _Call(Executor):
    """A tail of stoppable work. It stands in for its executor, or else for the function."""

    def __init__(self, works: list[tuple[Registry, Work]], executor: Executor | None) -> None:
        self._works, self._executor, self._taken = works, executor, threading.Lock()
        for registry, work in works:
            registry.add_tail(work, self, Tail.CALL, math.inf)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        assert self._executor is not None
        future = self._executor.submit(fn, *args, **kwargs)
        future.add_done_callback(self.end)
        return future

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return function(*args) if self._taken.acquire(blocking=False) else None
        finally:
            self.end()

    def end_unless_begun(self, _: object) -> None:
        """A call that was cancelled while it waited for a thread never runs."""
        if self._taken.acquire(blocking=False):
            self.end()

    def end(self, _: object = None) -> None:
        for registry, work in self._works:
            registry.drop_tail(work, self)
