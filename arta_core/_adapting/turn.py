"""A turn as an adapter handles it: over several tasks, and inside the fault boundary."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import TracebackType
from typing import Any

from arta_core._adapting.repeats import Copy
from arta_core._live import work
from arta_core._live.blocks import Block, Context
from arta_core._live.lives import Lives
from arta_core._model import checks
from arta_core._model.errors import Faults, Stopped, is_stop
from arta_core._model.origin import Origin


class Turn:
    """The handling of one event. It lasts until its blocks and the holds on it have all ended.

    No method raises. For an event that is not tracked it is false, and does nothing.
    """

    __slots__ = ("_context", "_faults", "_first_hold", "_lives", "_work")

    def __init__(self, context: Context, faults: Faults, turn: work.Turn | None) -> None:
        self._context, self._faults, self._work = context, faults, turn
        self._lives = context.lives
        self._first_hold: _Hold | None = None  # Keeps a joined turn until the adapter holds it.

    def __bool__(self) -> bool:
        return self._work is not None

    @property
    def origin(self) -> Origin | None:
        return None if self._work is None else self._work.origin

    @property
    def stopping(self) -> bool:
        """Whether it has been asked to stop."""
        return self._work is not None and self._work.stop_asked

    def is_stopped_by(self, error: BaseException) -> bool:
        """Tell whether *error* is this turn's stop, which no error handler must get."""
        return self.stopping and is_stop(error)

    def running(
        self, hold: Callable[[], None] | None = None
    ) -> AbstractContextManager[None, bool | None]:
        """Return a block to run one of the host's handlers in. Each task or thread needs its own.

        An exception that leaves it fails the turn, and goes on to the library. A stop of the turn
        interrupts the block at an await, and ends there: the code after the block runs. The block
        takes over a *hold* from `hold()`, which you then need not call.
        """
        if self._work is None:
            return nullcontext()
        return _ContainedBlock(self._context, self._work, self._faults, hold)

    def queue(self) -> Callable[[], None]:
        """Show the turn as queued until its first block or hold. Call the result after that begins.

        If the result is called or garbage collected sooner, the event counts as dropped.
        """
        return self._held_by(self._lives.queue)

    def hold(self) -> Callable[[], None]:
        """Keep the turn running until the result is called or garbage collected, in any thread."""
        return self._held_by(self._lives.hold)

    def hold_until(self, task: "asyncio.Future[Any]") -> None:
        """Keep the turn running until a handler's *task* has ended, however it ends."""
        if self._work is not None:
            task.add_done_callback(self._held_by(self._lives.hold))

    def set_task(self, task: str) -> None:
        """Replace the label, once the library has said which command this is."""
        with self._faults.contained("label a turn"):
            if self._work is not None:
                self._lives.relabel(self._work, checks.label("task", task))

    def fail(self, error: BaseException) -> None:
        """Record an error that the library has caught. Control flow and Stopped count as none."""
        with self._faults.contained("note a failure"):
            if self._work is not None:
                self._context.note_error(self._work, error)

    def leave_waiting(self) -> None:
        """Have the session read "waiting" once this turn has ended, as a reply is awaited."""
        if self._work is not None and self._work.left_waiting is None:
            self._work.left_waiting = work.OpenStep(None, waits=True, inferred=True)

    def _followed_by(self, repeat: work.Turn) -> "Turn":
        """Return the turn for *repeat*, which was read from this turn's event arriving again."""
        assert self._work is not None
        with self._context.registry.lock as now:
            if self._work.holds and not self._work.is_over(now):
                self._work.engaged |= repeat.engaged
                joined = Turn(self._context, self._faults, self._work)
                joined._first_hold = self._held_by(self._lives.queue)
                return joined
        if isinstance(repeat, Copy):
            repeat.follow(self._work)
        elif self._work.has_begun:
            repeat.engaged, repeat.answered = False, self._work.answered
        return Turn(self._context, self._faults, repeat)

    def _held_by(self, take: Callable[[work.Work], None]) -> "_Hold":
        hold = _Hold(self._lives, self._faults)
        with self._faults.contained("hold a turn"):
            if self._work is not None:
                take(self._work)
                hold.turn = self._work
        self._first_hold = None
        return hold


class _Hold:
    __slots__ = ("_faults", "_lives", "turn")

    def __init__(self, lives: Lives, faults: Faults) -> None:
        self._lives, self._faults = lives, faults
        self.turn: work.Turn | None = None

    def __call__(self, task: object = None) -> None:
        turn, self.turn = self.turn, None
        if turn is not None:
            with self._faults.contained("end a turn"):
                self._lives.release(turn)

    __del__ = __call__  # A task that is collected calls none of its callbacks.


class _ContainedBlock(Block):
    __slots__ = ("_faults", "_hold")

    def __init__(self, context: Context, turn: work.Turn, faults: Faults, hold: object) -> None:
        super().__init__(context, turn)
        self._faults, self._hold = faults, hold

    def __enter__(self, has_hold: bool = False) -> None:
        with self._faults.contained("open a turn"):
            if not self.work.has_ended:  # Else a handler starts after its turn is forgotten.
                hold = self._hold
                if isinstance(hold, _Hold) and hold.turn is self.work and self.work.has_begun:
                    hold.turn, has_hold = None, True
                super().__enter__(has_hold)
                if self.work.stoppable:
                    self.allow_interruption()

    def __exit__(  # type: ignore[override]  # Unlike the host's blocks, it absorbs a stop.
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        with self._faults.contained("end a turn"):
            if isinstance(self.work, Copy):
                self.work.carry_over()
            try:
                if self._token is not None:
                    super().__exit__(kind, error, traceback)
            except Stopped:
                return True
            return error is not None and self.work.stop_asked and is_stop(error)
        return False
