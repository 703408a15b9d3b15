"""Blocks: the `with` statements that work runs in, and which work is current."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from types import TracebackType

from arta_core._live.interrupts import Interrupt, current_task, finish, left_open_in, running_loop
from arta_core._live.registry import Registry
from arta_core._live.work import Turn, Work
from arta_core._model.errors import Ending, ending_of, name_of
from arta_core._model.origin import Origin


class Context:
    """Which work the running code belongs to.

    A task keeps its copy of the context for ever, so that holds a block and not an origin.
    """

    def __init__(self, registry: Registry) -> None:
        self.registry, self.lives = registry, registry.lives
        self.notes_loops = False  # Finding the loop is slow, and only subscribers need it.
        self.block: ContextVar[Block | None] = ContextVar("arta", default=None)
        self.control_flow: tuple[type[BaseException], ...] = ()  # Of the attached libraries.

    def running_block(self) -> "Block | None":
        block = self.block.get()
        while block is not None and block.work.is_over(self.registry.now()):
            block = block.outer
        return block

    def turn_block(self) -> "Block | None":
        """Return the block of the innermost running turn, even from another person's job."""
        block, now = self.running_block(), self.registry.now()
        while block is not None and not isinstance(block.work, Turn):
            block = block.outer
        return None if block is None or block.work.is_over(now) else block

    def work(self) -> Work | None:
        """Return the innermost turn or job."""
        block = self.running_block()
        return None if block is None else block.work

    def turn(self) -> Turn | None:
        """Return the running turn, unless the code is in a job that is someone else's."""
        work = self.work()
        if work is None or isinstance(work, Turn):
            return work
        return None if work.turn is None or work.turn.is_over(self.registry.now()) else work.turn

    def origin(self) -> Origin | None:
        work = self.work()
        return None if work is None else work.origin

    @contextmanager
    def outside_work(self) -> Iterator[None]:
        """Keep the current work from the tasks and timers that the block starts."""
        token = self.block.set(None)
        try:
            yield
        finally:
            self.block.reset(token)

    def note_error(self, work: Work, error: BaseException) -> None:
        """Record that *error* has ended a part of *work*."""
        if not work.has_ended:
            ending = ending_of(error, self.control_flow)
            if ending is Ending.FAILURE:
                work.failed, work.error = True, name_of(error)
            elif ending is Ending.CUT_SHORT:
                work.cut_short = True


class Block:
    """Holds its work for the length of a `with` statement, and makes it the current one."""

    __slots__ = ("_context", "_interrupt", "_token", "outer", "work")

    def __init__(self, context: Context, work: Work) -> None:
        self._context = context
        self.work = work
        self.outer: Block | None = None  # What is current for its tasks once its work is over.
        self._token: Token[Block | None] | None = None
        self._interrupt: Interrupt | None = None

    def __enter__(self, has_hold: bool = False) -> None:
        context, work = self._context, self.work
        if self._token is not None or work.has_ended:
            raise RuntimeError("a turn can be entered once; call arta.turn() again")
        if context.notes_loops:
            work.loop = running_loop()
        if not has_hold:
            context.lives.hold(work)
        self.outer = context.block.get() and context.running_block()
        self._token = context.block.set(self)

    def allow_interruption(self) -> None:
        """Let a stop interrupt this block, which has just been entered, at an await."""
        if self.work.stoppable and (task := current_task()) is not None:
            with self._context.registry.lock:
                self._interrupt = Interrupt(self.work, task)

    def is_in_this_task(self) -> bool:
        """Tell whether the calling code runs in the task or thread that entered this block."""
        variable = self._context.block
        current = variable.get()
        if not self._reset():  # Only the context that made a token can use it.
            return False
        self._token = variable.set(self)
        variable.set(current)
        return True

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        context, work, stopped = self._context, self.work, None
        if kind is not None:
            error = kind.__new__(kind) if error is None else error  # A caller may give no instance.
            context.note_error(work, error)
        if self._interrupt is not None or work.jobs:
            stopped = self._finish_interrupts(error)
        # A generator's block can end in another task, or inside work that has begun since. That
        # must stay current then, so this block stays in the context and leads on to its outer one.
        ends_turn = kind is not GeneratorExit and isinstance(work, Turn)
        has_left = (ends_turn or context.block.get() is self) and self._reset()
        self._token = None  # It refers to the context, which may refer back to this block.
        # Tasks that outlive this work must not pass for the work around it, which may be another
        # person's. A job of a turn is the same person's.
        if has_left and self.outer and self.outer.work.origin != work.origin:
            self.outer = None
        context.lives.release(work)
        if stopped is not None:
            raise stopped from error

    def _finish_interrupts(self, error: BaseException | None) -> BaseException | None:
        own = [] if self._interrupt is None else [self._interrupt]
        # A generator can keep a job's block open while its task goes on to other work.
        return finish([*own, *left_open_in(self.work)], error)

    def _reset(self) -> bool:
        """Make current what was before this block. Return False where that cannot be done."""
        try:
            self._context.block.reset(self._token)  # type: ignore[arg-type]
        except (ValueError, TypeError):  # It was made in another context, or is used up.
            return False
        return True


class TurnBlock(Block):
    """What `arta.turn` returns."""

    __slots__ = ()

    async def __aenter__(self) -> None:
        Block.__enter__(self)
        self.allow_interruption()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)


class StoppableTurnBlock(TurnBlock):
    __slots__ = ()

    def __enter__(self, has_hold: bool = False) -> None:
        raise TypeError('stoppable: a stoppable turn needs "async with"')
