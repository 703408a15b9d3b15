"""The host's callbacks for news of its work. A slow or raising one harms nothing."""

import asyncio
import inspect
import logging
import queue
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from arta_core import _runtime
from arta_core._live.registry import Registry
from arta_core._live.work import Work
from arta_core._model.errors import name_of
from arta_core._model.hooks import Attachment
from arta_core._model.rows import JobRow
from arta_core._model.snapshots import JobState, Session, job_state_of, session_of
from arta_core._model.status import Phase
from arta_core._runtime import Loop, call_on, own_loop, running_loop

MAX_PENDING = 10_000  # Calls that wait for the plain callbacks, and for each async one.
LOOK_EVERY = 0.2  # Seconds between looks for stalls, which are no event.
MAX_AT_ONCE = 100  # Running calls of one async callback.

Callback: TypeAlias = Callable[[JobState | Session], object]

log = logging.getLogger("arta_core")


@dataclass(eq=False)
class _Call:
    subscription: "_Subscription"
    snapshot: JobState | Session
    works_loop: Loop | None

    def loop(self) -> Loop:
        loops = (self.subscription.loop, self.works_loop)
        return next((one for one in loops if one and not one.is_closed()), None) or own_loop()


class _Backlog:
    def __init__(self) -> None:
        self.calls: deque[_Call] = deque(maxlen=MAX_PENDING)
        self._has_warned = False

    def add(self, call: _Call) -> None:
        is_full = len(self.calls) == MAX_PENDING
        if is_full and not self._has_warned:
            log.warning("a subscriber is %d calls behind, so the oldest are dropped", MAX_PENDING)
        self._has_warned = is_full or (self._has_warned and bool(self.calls))
        self.calls.append(call)

    def take(self) -> _Call | None:
        with suppress(IndexError):
            while not (call := self.calls.popleft()).subscription.attached:
                pass
            return call
        return None


@dataclass(eq=False)
class _Subscription:
    callback: Callback
    loop: Loop | None
    attached: bool = True
    backlog: _Backlog = field(default_factory=_Backlog)  # Only an async one uses its own.
    running: set[_Call] = field(default_factory=set)


class Subscribers:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._subscriptions: list[_Subscription] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._plain: _Thread | None = None
        self._is_looking = False
        registry.news_listeners.append(self._note)
        _runtime.after_fork(self._forget_threads)
        _runtime.at_exit("callbacks", self._finish)

    def add(self, callback: Callback) -> Attachment:
        if not callable(callback):
            raise TypeError("callback: expected a function that takes a JobState or a Session")
        subscription = _Subscription(callback, running_loop())
        with self._registry.lock:
            self._subscriptions.append(subscription)
            self._look_for_stalls()
        return Attachment(partial(self._remove, subscription))

    def _remove(self, subscription: _Subscription) -> None:
        with self._registry.lock:
            if subscription.attached:
                subscription.attached = False
                self._subscriptions.remove(subscription)

    def _forget_threads(self) -> None:
        self._plain, self._is_looking = None, False

    def _finish(self) -> Future[None] | None:
        return None if self._plain is None else self._plain.finish()

    def _look_for_stalls(self) -> None:
        if not self._is_looking:
            self._is_looking = True
            _runtime.spawn(_look_while(_runtime.weakly(self._look)))

    def _look(self) -> bool:
        with self._registry.lock:
            self._is_looking = bool(self._subscriptions)
        self._registry.tell_of_stalls()
        return self._is_looking

    def _note(self, work: Work) -> None:
        is_stall = work.outcome is None and work.phase is Phase.RUNNING
        if not (self._subscriptions and (work.job or is_stall or (work.outcome and work.failed))):
            return
        self._look_for_stalls()  # This may be a forked child.
        row = self._registry.row(work, self._registry.now())
        offset = self._registry.clock.offset()
        snapshot = job_state_of(row, offset) if isinstance(row, JobRow) else session_of(row, offset)
        for subscription in self._subscriptions:
            call = _Call(subscription, snapshot, work.loop)
            if _is_async(subscription.callback):
                subscription.backlog.add(call)
                self._start_next(subscription)
            else:
                self._plain = self._plain or _Thread(self)
                self._plain.add(call)

    def _start_next(self, subscription: _Subscription) -> None:
        with self._registry.lock:
            running = subscription.running
            if len(running) >= MAX_AT_ONCE:  # Some may have been lost with their loop.
                running -= {c for c in running if c.works_loop and c.works_loop.is_closed()}
            if len(running) < MAX_AT_ONCE and (call := subscription.backlog.take()):
                call.works_loop = call.loop()
                if call_on(call.works_loop, partial(self._start, call)):
                    running.add(call)

    def _start(self, call: _Call) -> None:
        def ended(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            with self._registry.lock:
                call.subscription.running.discard(call)
            self._start_next(call.subscription)

        task = asyncio.create_task(
            _awaited(call, partial(call.subscription.callback, call.snapshot))
        )
        self._tasks.add(task)
        task.add_done_callback(ended)


async def _look_while(look: Callable[[], bool | None]) -> None:
    while look():  # noqa: ASYNC110
        await asyncio.sleep(LOOK_EVERY)


class _Thread:
    """Makes the plain calls in order, for as long as its owner exists."""

    def __init__(self, owner: Subscribers) -> None:
        self._backlog = _Backlog()
        self._wakes: queue.SimpleQueue[bool] = queue.SimpleQueue()  # Safe in a finalizer.
        self._ended = Future[None]()
        _runtime.start_thread("arta-subscribers", self._run)
        weakref.finalize(owner, self._wakes.put, False).atexit = False

    def add(self, call: _Call) -> None:
        self._backlog.add(call)
        if self._wakes.empty():
            self._wakes.put(True)

    def _run(self) -> None:
        goes_on = True
        while goes_on:
            goes_on = self._wakes.get()
            while call := self._backlog.take():
                _call_plain(call)
        with suppress(InvalidStateError):  # The exit has given up on it.
            self._ended.set_result(None)

    def finish(self) -> Future[None]:
        self._wakes.put(False)
        return self._ended


def _is_async(callback: Callback) -> bool:
    return inspect.iscoroutinefunction(callback) or inspect.iscoroutinefunction(
        type(callback).__call__
    )


def _call_plain(call: _Call) -> None:
    try:
        result = call.subscription.callback(call.snapshot)
        if inspect.isawaitable(result):  # A lambda around an async function.
            asyncio.run_coroutine_threadsafe(_awaited(call, lambda: result), call.loop())
    except BaseException as error:
        _warn_of(call, error)


async def _awaited(call: _Call, start: Callable[[], object]) -> None:
    try:
        result = start()
        if isinstance(result, Awaitable):
            await result
    except Exception as error:
        _warn_of(call, error)


def _warn_of(call: _Call, error: BaseException) -> None:
    callback = call.subscription.callback
    name = getattr(callback, "__qualname__", type(callback).__name__)
    kind = type(call.snapshot).__name__
    log.warning("the subscriber %s raised %s, given a %s", name, name_of(error), kind)
