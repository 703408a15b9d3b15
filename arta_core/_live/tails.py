"""Work that outlives its handlers: a task that goes on writing, and what a stop has not ended.

None of it needs a task factory. A writer shows itself by writing, and the tasks of stopped work
are found by their contexts.
"""

import asyncio
import gc
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextvars import Context as Variables
from types import FrameType
from typing import Any, TypeAlias

from arta_core._live.interrupts import in_task
from arta_core._live.registry import Registry
from arta_core._live.work import Tail, Work
from arta_core._runtime import Loop, current_task

Task: TypeAlias = "asyncio.Task[Any]"

LOOK_EVERY = 0.1  # Seconds between looks at whether a task has come to idle on a queue.
BETWEEN_EDITS = 15  # Seconds. Bots edit a progress message every 1 to 10.
# A task that runs only these packages' code keeps a connection or a timer going for everyone.
_PLUMBING = frozenset({
    "aiogram", "aiohttp", "aiosqlite", "anyio", "apscheduler", "asyncio", "asyncpg", "discord",
    "disnake", "nextcord", "redis", "slack_bolt", "slack_sdk", "telebot", "telegram", "websockets",
})  # fmt: skip

_nobodys: "weakref.WeakSet[Task]" = weakref.WeakSet()  # They have shown themselves to be workers.


# Tasks that go on writing


def follow_writer(
    registry: Registry,
    turn: Work,
    caller: "Task | None",
    note_error: Callable[[BaseException], None],
) -> None:
    """Keep *turn* running for as long as the current task does, which has written to its chat.

    A thread's progress hook starts a task for each edit. Then *caller* is what awaits that thread.
    """
    task = current_task()
    if task is None or task in _nobodys or caller in _nobodys or turn.stop_asked:
        return
    is_awaited = caller is not None and not caller.done() and caller.get_loop() is task.get_loop()
    is_one_of_many = task not in turn.tails and (
        Tail.EDITS in turn.tails or (turn.resumed and turn.outcome is not None)
    )
    for writer in filter(None, [caller if is_awaited else None, task]):
        is_new = writer not in turn.tails
        if not registry.add_tail(turn, writer, Tail.WRITER, registry.stall_after):
            return
        if is_new:
            _watch(registry, turn, writer, note_error)
    if is_one_of_many and not is_awaited:
        registry.add_tail(turn, Tail.EDITS, Tail.EDITS, BETWEEN_EDITS)


def is_writer(task: Task, turn: Work) -> bool:
    """Tell whether *task* is followed for *turn*, or was until it fell silent."""
    return task in turn.tails or (turn.fell_silent and task not in _nobodys)


def let_go_of_writers(registry: Registry, turn: Work, caller: "Task | None" = None) -> None:
    """Stop following the current task and its *caller* for good, as they serve others too.

    Once the handlers have ended, that shows that the turn has started a worker, whose tasks all go.
    """
    with registry.lock:
        turn.may_resume &= turn.holds > 0
        for task in filter(None, [current_task(), caller]):
            _let_go(registry, turn, task)
        for key, (tail, _) in list(turn.tails.items()):
            if tail in (Tail.WRITER, Tail.EDITS) and not turn.holds:
                registry.drop_tail(turn, key)


def _let_go(registry: Registry, work: Work, worker: Task) -> None:
    _nobodys.add(worker)
    work.may_resume &= work.holds > 0
    registry.drop_tail(work, worker)


def _watch(
    registry: Registry, work: Work, task: Task, note_error: Callable[[BaseException], None] | None
) -> None:
    """Drop the tail *task* of *work* when it ends, or idles on a queue."""

    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if _idles_on_a_queue(task):
            _let_go(registry, work, task)
        with registry.lock:  # This gives up on tails whose time has passed.
            if task in work.tails:
                timer = loop.call_later(LOOK_EVERY, look)

    def ended(task: Task) -> None:
        timer.cancel()
        if not is_writer(task, work):  # How a worker ends is other people's news.
            return
        # While a handler runs, the error is its to deal with. `task.exception()` would keep asyncio
        # from logging one that nobody retrieves.
        if note_error is not None and not work.holds:
            error = asyncio.CancelledError() if task.cancelled() else task._exception
            if error is not None:
                note_error(error)
        registry.drop_tail(work, task)

    loop = task.get_loop()
    timer = loop.call_later(LOOK_EVERY, look, context=Variables())
    task.add_done_callback(ended, context=Variables())


def _frames(task: Task) -> Iterator[FrameType]:
    """Yield the frames of what a suspended task is awaiting, from the outermost."""
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        yield frame
        awaited = awaited.cr_await
        # Before Python 3.12, `wait_for` puts what it waits for in a task of its own.
        inner = frame.f_code is asyncio.wait_for.__code__ and frame.f_locals.get("fut")
        if isinstance(inner, asyncio.Task):
            awaited = inner.get_coro()


def _idles_on_a_queue(task: Task) -> bool:
    return any(frame.f_code is asyncio.Queue.get.__code__ for frame in _frames(task))


# What a stop has not ended


class _Census:
    """One loop's tasks by the work that they began in. Many stops at once share one."""

    def __init__(self) -> None:
        self.counted: set[Task] = set()
        self.by_work = defaultdict[Work, list[Task]](list)


_censuses: "weakref.WeakKeyDictionary[Loop, _Census]" = weakref.WeakKeyDictionary()


def keep_lingering_tasks(
    registry: Registry, work: Work, work_around: Callable[[Variables], Iterable[Work]]
) -> None:
    """Keep stopped work from ending while the host's tasks that began in it go on."""
    if (current := current_task()) is None:
        return
    if (census := _censuses.get(loop := current.get_loop())) is None:
        census = _censuses[loop] = _Census()
        loop.call_soon(_censuses.pop, loop, context=Variables())
    for task in asyncio.all_tasks() - census.counted:
        census.counted.add(task)
        for around in work_around(variables) if (variables := _variables_of(task)) else ():
            census.by_work[around].append(task)
    for task in census.by_work[work]:
        # It may have left its block since it was counted.
        is_inside = work in work_around(_variables_of(task) or Variables())
        is_known = task is current or task in work.tails or in_task(work, task)
        if (
            is_inside
            and not (is_known or task.done() or _idles_on_a_queue(task))
            and _is_hosts(task)
        ):
            registry.add_tail(work, task, Tail.LINGERING, registry.stall_after)
            _watch(registry, work, task, None)


def _variables_of(task: Task) -> Variables | None:
    if hasattr(task, "get_context"):
        return task.get_context()  # type: ignore[no-any-return]
    # Python 3.11 does not tell, but the collector has to know.
    held = [*gc.get_referents(task), getattr(task, "_context", None)]
    return next((each for each in held if isinstance(each, Variables)), None)


def _is_hosts(task: Task) -> bool:
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in _frames(task)}
    return not packages or any(
        name not in _PLUMBING and not name.startswith("arta_") for name in packages
    )
