"""Interrupts an `async with` block the way `asyncio.timeout` does, and never a whole task."""

import asyncio
import weakref
from contextlib import suppress
from typing import Any

from arta_core._live.work import Work
from arta_core._model.errors import Stopped
from arta_core._runtime import current_task


class Interrupt:
    """Made and finished inside its task. It lets the task be garbage collected."""

    def __init__(self, work: Work, task: "asyncio.Task[Any]") -> None:
        self._work = work
        self.task = weakref.ref(task)
        self._on_entering = self._on_firing = task.cancelling()
        self._armed, self._fired = True, False
        work.interrupts = (*work.interrupts, self)
        if work.stop_asked:
            self.interrupt()

    def interrupt(self) -> None:
        """Any thread may call this. From the task's own loop, it lands on an await in the block."""
        if (task := self.task()) is not None:
            with suppress(RuntimeError):  # The loop is closed.
                task.get_loop().call_soon_threadsafe(self._fire)

    def disarm(self) -> bool:
        """End the block. Return whether it has a cancellation to take back."""
        self._work.interrupts = tuple(one for one in self._work.interrupts if one is not self)
        fired, self._armed, self._fired = self._fired, False, False
        return fired

    def is_the_only_cause(self, error: asyncio.CancelledError, cancelling: int) -> bool:
        """Tell whether nobody else has cancelled the task, whose count is now *cancelling*."""
        if cancelling <= self._on_entering:
            return True
        # Before Python 3.13, a task group that has failed can leave the count too high for good.
        causes: list[BaseException] = [error]
        while isinstance(earlier := causes[-1].__context__, asyncio.CancelledError):
            causes.append(earlier)
        return cancelling <= self._on_firing and all(
            one.args == (self._reason(),) for one in causes
        )

    def _fire(self) -> None:
        work, task = self._work, self.task()
        if not self._armed or self._fired or task is None:
            return
        if not all(job.stoppable for job in list(work.jobs)):
            return  # That job's end asks again.
        turn = work.around
        if turn is not None and turn.stop_asked and turn.can_stop() and in_task(turn, task):
            return  # The turn's own interruption passes through this job.
        self._fired, self._on_firing = True, task.cancelling()
        task.cancel(self._reason())

    def _reason(self) -> str:
        return f"stop {id(self):x}"


def left_open_in(turn: Work) -> list[Interrupt]:
    """Return the interrupts of the turn's jobs in the task that is running."""
    return [one for job in list(turn.jobs) for one in in_task(job, current_task())]


def finish(interrupts: list[Interrupt], error: BaseException | None) -> Stopped | None:
    """End blocks of one task, outermost first. Return what takes the place of *error*, if any."""
    fired = [one for one in interrupts if one.disarm()]
    if not fired or (task := fired[0].task()) is None:
        return None
    for _ in fired:
        task.uncancel()
    if not isinstance(error, asyncio.CancelledError):
        return None
    return Stopped() if fired[0].is_the_only_cause(error, task.cancelling()) else None


def in_task(work: Work, task: object) -> list[Interrupt]:
    return [one for one in work.interrupts if isinstance(one, Interrupt) and one.task() is task]
