"""A turn as an adapter handles it: over several tasks, and inside the fault boundary."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import TracebackType
from typing import Any

from arta_core._live.context import Block, Context, NobodysBlock
from arta_core._live.registry import Registry
from arta_core._live.work import OpenStep, Tail, Work
from arta_core._model import checks
from arta_core._model.errors import Faults, Stopped, is_stop
from arta_core._model.origin import Origin
from arta_core._model.status import Phase


class Turn:
    """The handling of one event. It lasts until its blocks and the holds on it have all ended.

    No method raises. For an event that is not tracked it is false, and does nothing.
    """

    __slots__ = ("_context", "_copy_of", "_faults", "_first_hold", "_refused", "_work")

    def __init__(
        self, context: Context, faults: Faults, turn: Work | None, *, refused: bool = False
    ) -> None:
        self._context, self._faults, self._work, self._refused = context, faults, turn, refused
        self._first_hold: _Hold | None = None  # Keeps a joined turn until the adapter holds it.
        self._copy_of: Work | None = None  # An ended turn of its event, whose outcome must stay.

    def __bool__(self) -> bool:
        return self._work is not None

    @property
    def origin(self) -> Origin | None:
        return None if self._work is None else self._work.origin

    @property
    def stopping(self) -> bool:
        """Whether it has been asked to stop."""
        return self._work is not None and self._work.stop_asked

    @property
    def unfinished(self) -> bool:
        return self._work is not None and self._work.phase is not None and not self._work.outcome

    def is_stopped_by(self, error: BaseException) -> bool:
        """Tell whether *error* is this turn's stop, which no error handler must get."""
        return self.stopping and is_stop(error)

    def running(
        self, hold: Callable[[], None] | None = None, *, handled: bool = True
    ) -> AbstractContextManager[None, bool | None]:
        """Return a block to run one of the host's handlers in. Each task or thread needs its own.

        An exception that leaves it fails the turn, and goes on to the library. A stop of the turn
        interrupts the block at an await, and ends there: the code after the block runs. The block
        takes over a *hold* from `hold()`, which you then need not call. Pass *handled* as False if
        the block goes round the whole dispatch, and call `handled` once a handler matches.
        """
        if self._work is None:
            return NobodysBlock() if self._refused else nullcontext()
        self._work.handled |= handled
        return _ContainedBlock(self, self._work, hold)

    def handled(self) -> None:
        """Note that a handler of the host's has taken the event."""
        if self._work is not None:
            self._work.handled = True

    def queue(self) -> Callable[[], None]:
        """Show the turn as queued until its first block or hold. Call the result after that begins.

        If the result is called or garbage collected sooner, the event counts as dropped.
        """
        return self._held_by(self._context.registry.queue)

    def hold(self) -> Callable[[], None]:
        """Keep the turn running until the result is called or garbage collected, in any thread."""
        return self._held_by(self._context.registry.hold)

    def hold_until(self, task: "asyncio.Future[Any]") -> None:
        """Keep the turn running until a handler's *task* has ended, however it ends."""
        if self._work is None:
            return
        release = self._held_by(self._context.registry.hold)

        def ended(task: "asyncio.Future[Any]") -> None:
            if task.cancelled() and not self.stopping:
                self.fail(asyncio.CancelledError())
            release()

        task.add_done_callback(ended)

    def owe_reply(self, seconds: float) -> Callable[[], None]:
        """Keep the turn unfinished after its handlers, until the result is called or time is up.

        That also ends if it fails, is stopped, or writes to its channel.
        """
        if self._work is None:
            return lambda: None
        registry = self._context.registry
        with self._faults.contained("await a reply"):
            registry.add_tail(self._work, Tail.REPLY, Tail.REPLY, seconds)
        return partial(self._act, "end a turn", registry.drop_tail, Tail.REPLY)

    def wrote(self) -> None:
        """Note a message that answers this turn, from code that does not run in it."""
        self._act("note a sign of life", self._context.registry.answered_from_outside)

    def abandon(self) -> None:
        """End the turn with no trace, as when its form was dismissed."""
        self._act("end a turn", self._context.registry.abandon)

    def forbid_stop(self) -> None:
        """Offer no stop for this turn, as when its handler runs on a thread."""
        self._act("forbid a stop", self._context.registry.forbid_stop)

    def set_task(self, task: str) -> None:
        """Replace the label, once the library has said which command this is."""
        with self._faults.contained("label a turn"):
            if self._work is not None:
                self._context.registry.relabel(self._work, checks.label("task", task))

    def fail(self, error: BaseException) -> None:
        """Record an error that the library has caught. Control flow and Stopped count as none."""
        with self._faults.contained("note a failure"):
            if self._work is not None:
                self._context.note_error(self._work, error)

    def leave_waiting(self) -> None:
        """Have the session read "waiting" once this turn has ended, as a reply is awaited."""
        if self._work is not None and self._work.left_waiting is None:
            self._work.left_waiting = OpenStep(None, waits=True, inferred=True)

    def _act(self, step: str, action: Callable[..., object], *arguments: object) -> Any:
        with self._faults.contained(step):
            return None if self._work is None else action(self._work, *arguments)

    def _followed_by(self, repeat: Work, *, is_copy: bool) -> "Turn":
        """Return the turn for *repeat*, which was read from this turn's event arriving again."""
        first, registry = self._work, self._context.registry
        assert first is not None
        with registry.lock as now:
            if first.is_open(now):
                first.engaged |= repeat.engaged
                joined = Turn(self._context, self._faults, first)
                joined._first_hold = self._held_by(registry.queue)
                return joined
        turn = Turn(self._context, self._faults, repeat)
        if is_copy:
            repeat.label, repeat.answered = first.label, first.answered
            if first.outcome and (first.outcome.phase is not Phase.ENDED or first.stop_asked):
                # As if overheard, which leaves that in place, and is no news of a second failure.
                repeat.engaged, turn._copy_of = False, first
            else:
                repeat.engaged |= first.engaged
        elif first.has_begun:
            repeat.engaged, repeat.answered = False, first.answered
        return turn

    def _held_by(self, take: Callable[[Work], None]) -> "_Hold":
        hold = _Hold(self._context.registry, self._faults)
        with self._faults.contained("hold a turn"):
            if self._work is not None:
                take(self._work)
                hold.turn = self._work
        self._first_hold = None
        return hold


class _Hold:
    __slots__ = ("_faults", "_registry", "turn")

    def __init__(self, registry: Registry, faults: Faults) -> None:
        self._registry, self._faults = registry, faults
        self.turn: Work | None = None

    def __call__(self, task: object = None) -> None:
        turn, self.turn = self.turn, None
        if turn is not None:
            with self._faults.contained("end a turn"):
                self._registry.release(turn)

    __del__ = __call__  # A task that is collected calls none of its callbacks.


class _ContainedBlock(Block):
    def __init__(self, turn: Turn, work: Work, hold: object) -> None:
        self.context, self.work = turn._context, work
        self._turn, self._hold = turn, hold

    def __enter__(self, has_hold: bool = False) -> None:
        work, hold = self.work, self._hold
        with self._turn._faults.contained("open a turn"):
            if work.outcome is None:  # Else it was stopped in the queue, or has been forgotten.
                if isinstance(hold, _Hold) and hold.turn is work and not work.is_queued:
                    hold.turn, has_hold = None, True
                Block.__enter__(self, has_hold)
            if work.stoppable:
                self.allow_interruption()

    def __exit__(  # type: ignore[override]  # Unlike the host's blocks, it absorbs a stop.
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        work = self.work
        with self._turn._faults.contained("end a turn"):
            if (first := self._turn._copy_of) is not None and work.engaged:
                _carry_over(first, work)
            try:
                if self._token is not None:
                    Block.__exit__(self, kind, error, traceback)
                elif self._interrupt is not None and self._finish_interrupts(error):
                    return True
            except Stopped:
                return True
            return error is not None and work.stop_asked and is_stop(error)
        return False


def _carry_over(first: Work, copy: Work) -> None:
    """A copy that the host has acted on replaces the first's outcome, so it takes that on."""
    copy.failed |= first.failed
    copy.error = copy.error or first.error
    copy.raised_step = copy.raised_step or first.raised_step
    copy.left_waiting = copy.left_waiting or first.left_waiting
    copy.logged = first.logged if copy.logged is None else copy.logged
