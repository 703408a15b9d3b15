"""Steps and waits: named stretches of a turn or a job."""

import inspect
import threading
from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import Any, TypeVar, cast

from arta_core._live.blocks import Context
from arta_core._live.interrupts import current_task
from arta_core._live.work import JobRecord, OpenStep, Turn, Work
from arta_core._model.errors import Ending, ending_of, name_of

Function = TypeVar("Function", bound=Callable[..., Any])


class Step:
    """A step that has begun. Any thread may use it, and a finalizer may end it."""

    def __init__(self, context: Context, work: Work, step: OpenStep) -> None:
        self._context, self._step, self.work = context, step, work
        self._of = [work]
        if step.waits and isinstance(work, JobRecord) and work.turn is not None:
            around = context.turn_block()
            if around is not None and around.work is work.turn and around.is_in_this_task():
                self._of.append(work.turn)
        for each in self._of:
            context.registry.lives.begin_step(each, step)

    def sign_of_life(self) -> None:
        self._context.registry.lives.sign_of_life(self.work)

    def end(self, error: BaseException | None = None) -> None:
        """End it; a second call does nothing. A stop or a cancellation is no error."""
        context, ending, name = self._context, Ending.NORMAL, ""
        if error is not None:
            ending, name = ending_of(error, context.control_flow), name_of(error)
        for each in self._of:
            context.registry.lives.end_step(each, self._step, ending, name)


def begin_step(context: Context, label: str) -> Step | None:
    """Begin a step of the current work, if there is any. It ends with that work at the latest."""
    work = context.work()
    return None if work is None else Step(context, work, OpenStep(label))


class StepBlock:
    """What `arta.step` and `arta.waiting` return: a block, plain or async, or a decorator."""

    def __init__(
        self, context: Context, label: str | None, *, waits: bool = False, inferred: bool = False
    ) -> None:
        self._context, self._label = context, label
        self._waits, self._inferred = waits, inferred
        self._open: list[tuple[int, Step | None]] = []  # One object may serve several tasks.

    def __enter__(self) -> None:
        work, step = self._context.work(), None
        if work is not None:
            step = Step(self._context, work, OpenStep(self._label, self._waits, self._inferred))
            if isinstance(work, Turn):
                work.engaged = True
        self._open.append((_runner(), step))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        entered, me = self._open[::-1], _runner()
        own = next((one for one in entered if one[0] == me), entered[0])
        self._open.remove(own)
        if own[1] is not None:
            own[1].end(error)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        """Make each call of *function* such a block. Its signature stays, for a model's tools."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("function: a generator cannot be decorated; use `with` inside it")

        @wraps(function)
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._fresh():
                return function(*args, **kwargs)

        @wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self._fresh():
                return await function(*args, **kwargs)

        return cast(Function, awaited if inspect.iscoroutinefunction(function) else plain)

    def _fresh(self) -> "StepBlock":
        return StepBlock(self._context, self._label, waits=self._waits, inferred=self._inferred)


def _runner() -> int:
    """Return a number for the task that is running, or else for the thread."""
    task = current_task()
    return threading.get_ident() if task is None else id(task)
