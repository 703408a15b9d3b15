"""Time, threads, fork and exit. Nothing else in the core starts a thread, or hooks those two."""

import asyncio
import atexit
import concurrent.futures
import contextvars
import multiprocessing.util
import os
import sys
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

T = TypeVar("T")
Loop: TypeAlias = asyncio.AbstractEventLoop

EXIT_WAIT = 1.9  # Seconds that an exit waits for each of its stages; 2 is promised.
_CLOCK_STEP = 1.0  # Seconds. A smaller difference is noise, and would make timestamps flicker.

# Time


def _steady() -> Callable[[], float]:
    """Return a clock that runs on while the machine sleeps. `time.monotonic` mostly does not."""
    if sys.platform == "linux":
        return partial(time.clock_gettime, time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return partial(time.clock_gettime, time.CLOCK_MONOTONIC)
    return time.monotonic


steady = _steady()  # Leases and polls go by it, whatever clock the host has given.


class Clock:
    """Durations come from `now`. The date is added only when a time is shown or shared."""

    def __init__(self, custom: Callable[[], float] | None) -> None:
        if custom is not None and not callable(custom):
            raise TypeError("clock: expected a function that returns seconds since the epoch")
        self.is_custom = custom is not None
        self.now = _steady() if custom is None else custom
        self._offset = 0.0

    def offset(self) -> float:
        """Return what to add to a reading of `now` to get seconds since the epoch."""
        if not self.is_custom:
            measured = time.time() - self.now()
            if abs(measured - self._offset) > _CLOCK_STEP:
                self._offset = measured
        return self._offset


# Threads and loops

_lock = threading.RLock()
_loop: Loop | None = None
_finalizes_in: int | None = None


def start_thread(name: str, target: Callable[[], object]) -> None:
    global _finalizes_in
    # A `multiprocessing` child runs its own exit handlers, and not the interpreter's.
    if _finalizes_in != os.getpid() and multiprocessing.parent_process() is not None:
        _finalizes_in = os.getpid()
        multiprocessing.util.Finalize(None, _exit, exitpriority=0)
    run = partial(contextvars.Context().run, target)
    with suppress(RuntimeError):  # The interpreter is shutting down.
        threading.Thread(target=run, name=name, daemon=True).start()


def own_loop() -> Loop:
    """Return ARTA's event loop, which gets its thread when first needed."""
    global _loop
    if _loop is not None:
        return _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.SelectorEventLoop()  # Not the host's policy, which may track loops.
            start_thread("arta-loop", _loop.run_forever)
        return _loop


def running_loop() -> Loop | None:
    return asyncio._get_running_loop()


def current_task() -> "asyncio.Task[Any] | None":
    loop = asyncio._get_running_loop()
    return None if loop is None else asyncio.current_task(loop)


def spawn(work: Coroutine[Any, Any, T], loop: Loop | None = None) -> Future[T]:
    """Run *work* as nobody's, on *loop* or else on ARTA's. Raise RuntimeError if that is closed."""
    try:
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, loop or own_loop())
    except RuntimeError:
        work.close()
        raise


async def let_spawned_begin() -> None:
    """Return once all that was spawned on ARTA's loop so far has run up to its first wait."""
    if _loop is not None:
        await asyncio.wrap_future(spawn(asyncio.sleep(0)))


def result_of(work: Awaitable[T]) -> T:
    """Await *work* on ARTA's loop. `asyncio.run` would fail where the caller blocks a loop."""

    async def awaited() -> T:
        return await work

    return spawn(awaited()).result()


def call_on(loop: Loop, function: Callable[[], object]) -> bool:
    """Have *loop* call *function* as nobody's. Return False if the loop is closed."""
    try:
        loop.call_soon_threadsafe(function, context=contextvars.Context())
    except RuntimeError:
        return False
    return True


def weakly(method: Callable[..., T]) -> Callable[..., T | None]:
    """Return *method* without keeping its object alive: a dropped Arta must free its threads."""
    find = weakref.WeakMethod(method)

    def call(*arguments: object) -> T | None:
        return None if (found := find()) is None else found(*arguments)

    return call


# Fork and exit. A hook is a method, and lasts as long as its object.

Stage: TypeAlias = Literal["fork", "callbacks", "stores"]
_hooks: dict[Stage, "weakref.WeakKeyDictionary[object, Callable[[Any], Any]]"] = {
    stage: weakref.WeakKeyDictionary() for stage in ("fork", "callbacks", "stores")
}
_fork_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
_held_for_fork = ExitStack()
_inherited: list[object] = []
_exited_in: int | None = None


def after_fork(method: Callable[[], None]) -> None:
    """Have *method* called in a forked child, which has none of the parent's threads."""
    _add_hook("fork", method)


def hold_during_fork(lock: Any) -> None:
    """A lock that another thread held at a fork would stay held, so the forker takes it."""
    with _lock:
        _fork_locks.add(lock)


def keep_inherited(resource: object) -> None:
    """Never free what a child got from its parent: closing a connection could disturb that."""
    _inherited.append(resource)


def at_exit(stage: Stage, method: Callable[[], "Future[Any] | None"]) -> None:
    """Have the exit call *method*, and wait for what it returns. Then that is cancelled."""
    _add_hook(stage, method)


def _add_hook(stage: Stage, method: Any) -> None:
    with _lock:
        _hooks[stage][method.__self__] = method.__func__


def _call_hooks(stage: Stage) -> list[Any]:
    with _lock:
        hooks = list(_hooks[stage].items())
    return [function(owner) for owner, function in hooks]


def _before_fork() -> None:
    with _lock:
        locks = list(_fork_locks)
    for lock in (*locks, _lock):  # In the order in which other threads take them.
        _held_for_fork.enter_context(lock)


def _after_fork_in_parent() -> None:
    _held_for_fork.pop_all().close()


def _after_fork_in_child() -> None:
    global _loop
    with _held_for_fork.pop_all():
        keep_inherited(_loop)
        _loop = None
        _call_hooks("fork")


@atexit.register
def _exit() -> None:
    global _exited_in
    if _exited_in != os.getpid():
        _exited_in = os.getpid()
        stages: tuple[Stage, ...] = ("callbacks", "stores")  # Callbacks may still use a store.
        for stage in stages:
            futures = list(filter(None, _call_hooks(stage)))
            for late in concurrent.futures.wait(futures, EXIT_WAIT).not_done:
                late.cancel()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
