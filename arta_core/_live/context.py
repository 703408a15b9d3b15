"""Which work the running code belongs to: the blocks of turns, jobs and steps."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import Context as Variables
from contextvars import ContextVar, Token
from functools import partial, wraps
from types import TracebackType
from typing import Any, TypeVar, cast

from arta_core._live import executors, tails
from arta_core._live.interrupts import Interrupt, finish, left_open_in
from arta_core._live.registry import Registry
from arta_core._live.work import FORGOTTEN, OpenStep, Work
from arta_core._model.errors import Ending, ending_of, is_stop, name_of
from arta_core._model.origin import Origin
from arta_core._runtime import Loop, current_task, running_loop

Function = TypeVar("Function", bound=Callable[..., Any])

# A task keeps its copy of the context for ever, so this holds a block and not an origin. Each block
# leads on to the one around it, of whichever Arta.
_block: ContextVar["Block | None"] = ContextVar("arta", default=None)


@contextmanager
def resumed(block: "Block | None") -> Iterator[None]:
    """Run the code in the `with` statement, and the tasks that it starts, inside *block*."""
    token, callers_token = _block.set(block), executors.caller.set(None)
    try:
        yield
    finally:
        executors.caller.reset(callers_token)
        _block.reset(token)


def outside_all_work() -> AbstractContextManager[None]:
    """Keep the current work from the tasks and timers that the `with` statement starts."""
    return resumed(None)


def blocks(variables: Variables | None = None) -> Iterator["Block"]:
    """Yield the blocks around the running code, or around a task's, from the innermost."""
    block = _block.get() if variables is None else variables.get(_block)
    while block is not None:
        yield block
        block = block.outer


class Context:
    """One Arta's view of the running code."""

    outside_work = staticmethod(outside_all_work)
    resumed = staticmethod(resumed)
    capture = staticmethod(_block.get)

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.notes_loops = False  # Only subscribers need to know where work runs.
        self.control_flow: tuple[type[BaseException], ...] = ()  # Of the attached libraries.
        self.library_loggers: list[tuple[str, ...]] = []  # For each attached bot.

    def add_control_flow(self, *classes: type[BaseException]) -> None:
        self.control_flow = tuple({*self.control_flow, *classes})

    def running_block(self) -> "Block | None":
        block = _block.get()
        while block is not None:
            if block.context is self and block.work.is_open(self.registry.now()):
                return block
            block = block.outer
        return None

    def turn_block(self) -> "Block | None":
        """Return the block of the innermost running turn, even from another person's job."""
        block = self.running_block()
        while block is not None and (block.context is not self or block.work.job):
            block = block.outer
        return block if block and block.work.is_open(self.registry.now()) else None

    def work(self) -> Work | None:
        """Return the innermost turn or job."""
        block = self.running_block()
        return None if block is None else block.work

    def turn(self) -> Work | None:
        """Return the running turn, unless the code is in a job that is someone else's."""
        block = self.running_block()
        if block is None or block.work.job is None:
            return None if block is None else block.work
        turn = block.work.turn
        return turn if turn is not None and turn.is_open(self.registry.now()) else None

    def origin(self) -> Origin | None:
        block = self.running_block()
        return None if block is None else block.work.origin

    def last_block(self) -> "Block | None":
        """Return the innermost block that the running code began in, even if that has ended."""
        return next((block for block in blocks() if block.context is self), None)

    def pause(self, reason: str | None = None) -> None:
        """Have the current work await its person's approval, until its next step."""
        if (work := self.work()) is not None:
            work.engaged = True
            self.registry.begin_step(work, OpenStep(reason, waits=True), is_pause=True)

    def on_stop(self, callback: Callable[[], object]) -> Callable[[], None]:
        """Until the result is called, have a stop of the current work call *callback* first."""
        work, listener = self.work(), _StopListener(callback)
        works = list(filter(None, [work, work and work.around]))
        with self.registry.lock:
            for each in works:
                each.interrupts = (listener, *each.interrupts)

        def undo() -> None:
            with self.registry.lock:
                for each in works:
                    each.interrupts = tuple(one for one in each.interrupts if one is not listener)

        return undo

    def note_error(self, work: Work, error: BaseException) -> None:
        """Record that *error* has ended a part of *work*."""
        ending = ending_of(error, self.control_flow)
        if ending is Ending.FAILURE:
            work.fail(name_of(error))
        # A turn whose job was stopped has not been cut short itself.
        elif ending is Ending.CUT_SHORT and (work.job or not is_stop(error)):
            work.cut_short |= work.outcome is None or work.outcome is FORGOTTEN

    def turn_at_work(self) -> Work | None:
        """Return the running turn, or else the one that the running task goes on writing for.

        An executor call counts as the task that made it.
        """
        call = _executor_call()
        with resumed(_senders_block()):
            if self.running_block() is not None:
                return self.turn()
            block = self._first_turn_block()
        at_work = filter(None, [current_task(), call and call.task])
        if block and any(tails.is_writer(task, block.work) for task in at_work):
            return block.work
        return None

    def note_send(
        self,
        channel: str | None,
        answers: bool,
        reply_to: str | None,
        caller: "tails.Task | None" = None,
    ) -> None:
        """Note that the running code has sent or edited a message, in *channel* if known."""
        if call := _executor_call():
            with resumed(call.block):
                self.note_send(channel, answers, reply_to, call.task)
            return
        block = self.running_block() or self._first_turn_block()
        if block is None:
            return
        work = block.work
        turn = work.turn if work.job else work
        if channel is not None and turn is not None:
            answers = channel == turn.channel
        if work is turn and (answers or channel) and not block.is_in_this_task():
            if answers and reply_to in (None, turn.account):
                tails.follow_writer(self.registry, turn, caller, partial(self.note_error, turn))
            else:
                tails.let_go_of_writers(self.registry, turn, caller)
        if work.holds or current_task() in work.tails:
            self.registry.sent(work, answers=answers)

    def first_channel(self) -> str | None:
        """Return the chat of the turn that the running code began in, even if that has ended."""
        with resumed(_senders_block()):
            block = self._first_turn_block()
        return None if block is None else block.work.channel

    def _first_turn_block(self) -> "Block | None":
        own = (block for block in blocks() if block.context is self)
        return next((block for block in own if block.work.job is None), None)


class _StopListener:
    def __init__(self, callback: Callable[[], object]) -> None:
        self._callbacks = [callback]

    def interrupt(self) -> None:
        while self._callbacks:
            self._callbacks.pop()()


class Block:
    """Holds its work for the length of a `with` statement, and makes it the current one."""

    outer: "Block | None" = None  # What is current for its tasks once its work is over.
    _token: "Token[Block | None] | None" = None
    _interrupt: Interrupt | None = None
    _unwatch: Callable[[], None] | None = None

    def __init__(self, context: Context, work: Work) -> None:
        self.context = context
        self.work = work

    def __enter__(self, has_hold: bool = False) -> None:
        context, work = self.context, self.work
        if self._token is not None or work.outcome is not None:
            raise RuntimeError("a turn can be entered once; call arta.turn() again")
        if context.notes_loops:
            work.loop = running_loop()
        if not has_hold:
            context.registry.hold(work)
        if _block.get() is not None:
            still_open = (one for one in blocks() if one.work.is_open(one.context.registry.now()))
            self.outer = next(still_open, None)
        self._token = _block.set(self)

    def allow_interruption(self) -> None:
        """Let a stop interrupt this block, which has just been entered, at an await."""
        if self.work.stoppable and (task := current_task()) is not None:
            with self.context.registry.lock:
                self._interrupt = Interrupt(self.work, task)
            self._unwatch = watch_executors(task.get_loop())

    def is_in_this_task(self) -> bool:
        """Tell whether the calling code runs in the task or thread that entered this block."""
        current = _block.get()
        if not self._reset():  # Only the context that made a token can use it.
            return False
        self._token = _block.set(self)
        _block.set(current)
        return True

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        context, work, stopped = self.context, self.work, None
        if kind is not None:
            error = kind.__new__(kind) if error is None else error  # A caller may give no instance.
            context.note_error(work, error)
        if self._interrupt is not None or work.jobs:
            stopped = self._finish_interrupts(error)
        # A generator's block can end in another task, or inside work that has begun since. That
        # must stay current then, so this block stays in the context and leads on to its outer one.
        ends_turn = kind is not GeneratorExit and work.job is None
        has_left = (ends_turn or _block.get() is self) and self._reset()
        self._token = None  # It refers to the context, which may refer back to this block.
        if work.stop_asked and kind is not GeneratorExit:
            tails.keep_lingering_tasks(context.registry, work, _work_around)
        # Tasks that outlive this work must not pass for the work around it, which may be another
        # person's. A job of a turn is the same person's.
        if has_left and self.outer and self.outer.work.origin != work.origin:
            self.outer = None
        context.registry.release(work)
        if stopped is not None:
            raise stopped from error

    def _finish_interrupts(self, error: BaseException | None) -> BaseException | None:
        if self._unwatch is not None:
            self._unwatch()
        own = [] if self._interrupt is None else [self._interrupt]
        # A generator can keep a job's block open while its task goes on to other work.
        return finish([*own, *left_open_in(self.work)], error)

    def _reset(self) -> bool:
        """Make current what was before this block. Return False where that cannot be done."""
        try:
            _block.reset(self._token)  # type: ignore[arg-type]
        except (ValueError, TypeError):  # It was made in another context, or is used up.
            return False
        return True


def _work_around(variables: Variables) -> Iterator[Work]:
    """Yield the work that a task began in: its jobs, and their turn but none around that."""
    past_turn = set[Context]()
    for block in blocks(variables):
        if block.context not in past_turn:
            yield block.work
        if block.work.job is None:
            past_turn.add(block.context)


def watch_executors(loop: Loop) -> Callable[[], None]:
    return executors.watch(loop, _who_calls)


def _executor_call() -> executors.Caller | None:
    """Return the executor call that the running code began in, unless it has work of its own."""
    call = executors.caller.get()
    return call if call is not None and _block.get() in (None, call.block) else None


def _senders_block() -> "Block | None":
    """Return the block that the running code's messages and errors count for."""
    return call.block if (call := _executor_call()) else _block.get()


def contexts_at_work() -> set[Context]:
    with resumed(_senders_block()):
        return {block.context for block in blocks()}


def _who_calls() -> executors.Caller | None:
    if (block := _block.get()) is None:
        return None
    works = ((one.context.registry, one.work) for one in blocks())
    stoppable = [(registry, work) for registry, work in works if work.stoppable and work.holds]
    return executors.Caller(block, None if block.is_in_this_task() else current_task(), stoppable)


class TurnBlock(Block):
    """What `arta.turn` returns."""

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
    def __enter__(self, has_hold: bool = False) -> None:
        raise TypeError('stoppable: a stoppable turn needs "async with"')


class NobodysBlock:
    """In place of a turn, for someone who is not served."""

    def __enter__(self) -> None:
        self._token = _block.set(None)

    def __exit__(self, *exc_info: object) -> None:
        with suppress(ValueError):  # The garbage collector can end it in any context.
            _block.reset(self._token)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        self.__exit__()


# Steps


class Step:
    """A step that has begun. Any thread may use it, and a finalizer may end it."""

    def __init__(self, context: Context, work: Work, step: OpenStep) -> None:
        self._context, self._step, self.work = context, step, work
        self._of = [work]
        if step.waits and work.turn is not None:
            around = context.turn_block()
            if around is not None and around.work is work.turn and around.is_in_this_task():
                self._of.append(work.turn)
        for each in self._of:
            context.registry.begin_step(each, step)

    def sign_of_life(self) -> None:
        self._context.registry.sign_of_life(self.work)

    def end(self, error: BaseException | str | None = None) -> None:
        """End it; a second call does nothing. A stop or a cancellation is no error.

        A string names a failure that has arrived as data.
        """
        if isinstance(error, BaseException):
            self._end(ending_of(error, self._context.control_flow), name_of(error))
        else:
            self._end(Ending.NORMAL if error is None else Ending.FAILURE, error or "")

    def discard(self) -> None:
        """End it with no effect on how its work ends."""
        self._end(None, "")

    def _end(self, ending: Ending | None, error: str) -> None:
        for each in self._of:
            self._context.registry.end_step(each, self._step, ending, error)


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
