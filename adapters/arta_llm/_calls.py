"""One call to a model or a tool, as a step in each attached Arta.

Libraries stand on each other, so several layers can report one call: LangChain, litellm under it,
and the openai SDK under that. The outermost has the step, and says whether the call has failed.
The innermost is nearest to the cause, so it names the failure and judges the pieces of a stream.
"""

import asyncio
import math
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar, Token
from typing import Any, NamedTuple

from arta_core import Arta
from arta_core._live.context import Step, begin_step
from arta_core._model import checks
from arta_core._model.errors import Ending, Faults, ending_of, name_of
from arta_core._runtime import current_task
from arta_llm._pieces import Format

CALLING, USING, APPROVAL = "calling the model", "using a tool", "your approval"

TOOL_ERROR = "ToolError"  # The name of a tool's failure that arrives as data.

# Pieces come in bursts, and a sign of life takes a lock and goes to the store. So a piece that
# comes within this many seconds of its call's last sign shares that one.
SAME_MOMENT = 0.05

# The call whose library is running, and so the layer around any call that begins now.
current: ContextVar["Call | None"] = ContextVar("arta_llm", default=None)

# What frameworks raise in order to pause or to try again. It outlasts a detach, as a call can.
control_flow: set[type[BaseException]] = set()


class Tool(NamedTuple):
    name: str
    is_known: bool = True  # It is surely a real tool's name. A model can put anything there.


class Observer:
    """One attachment of one Arta."""

    def __init__(self, arta: Arta, tools: bool | dict[str, str]) -> None:
        self.arta, self.context = arta, arta._context
        self.faults = Faults("arta_llm", arta._registry.count_fault)
        self.now = arta._registry.now
        self._tools = tools

    def label(self, tool: Tool | None, otherwise: str) -> str:
        """Return as much of *tool* as the host lets people see."""
        if tool is None or self._tools is False:
            return otherwise
        if isinstance(self._tools, dict):
            return self._tools.get(tool.name, otherwise)
        return checks.label("tool", tool.name) if tool.is_known and tool.name else otherwise


class Call:
    """One layer's view of a call. No fault leaves its methods.

    It belongs to the work that made it, whichever task or thread reads the reply.
    """

    def __init__(
        self, steps: list[tuple[Step, Observer]], tool: Tool | None, outer: "Call | None" = None
    ) -> None:
        self._steps, self._tool, self.outer = steps, tool, outer
        self.faults, self.now = steps[0][1].faults, steps[0][1].now
        self._inner_failure: str | None = None  # How the last call of the layer under it ended.
        self._inner_hides_failure = False  # It came as data, and may pass for a success here.
        self._inner_has_pieces = False
        self._failure_in: Callable[[Any], str | None] | None = None
        self._next_sign = self.now() + SAME_MOMENT
        self.next_look = -math.inf  # Until then, `piece_arrived` would have nothing to do.
        self._is_first_piece, self._is_closed = True, False
        self.is_awaited = False  # The host is waiting for the next piece.
        # The task that waits in its library, if a stop can come while the call runs.
        self.waiter: weakref.ref[asyncio.Task[Any]] | None = None

    def inner_layer(self, tool: Tool | None) -> "Call | None":
        """Return the view of a layer under this one, if what that reports is this same call."""
        if tool is None or self._tool is None:
            is_same = tool is self._tool
        else:  # A framework may put a server's name before those of its tools.
            is_same = self._tool.name.endswith(tool.name)
        steps = self._steps
        if not (is_same and steps) or any(by.context.work() is not s.work for s, by in steps):
            return None
        return Call(steps, tool, self)

    def note_waiter(self) -> None:
        if (task := current_task()) is not None:
            self.waiter = weakref.ref(task)

    def raise_lost_stop(self) -> None:
        """Raise a stop's cancellation again, if the outermost library has gone on in spite of it.

        In Python 3.11, `asyncio.wait_for` drops one that comes together with a result, and
        langchain-openai waits for each piece with that.
        """
        if self.outer is not None:
            self.outer.raise_lost_stop()
        task = self.waiter and self.waiter()
        if task and task.cancelling() and any(step.work.stop_asked for step, _ in self._steps):
            raise asyncio.CancelledError

    def streams(self, pieces: Format) -> None:
        """Say what its pieces look like, before the first one."""
        self._failure_in, self._is_alive = pieces
        if self.outer is not None:
            self.outer._inner_has_pieces = True

    def piece_arrived(self, piece: Any) -> None:
        self.is_awaited = False
        try:  # Unlike a `with` block, this costs a piece nothing.
            if self._failure_in is not None and (failure := self._failure_in(piece)):
                self.end(failure)
            elif (
                self.now() >= self._next_sign
                and not self._inner_has_pieces
                and self._is_alive(piece, self._is_first_piece)
            ):
                self.sign_of_life()
        except Exception as error:
            self.faults.report("read a piece of a reply", type(error))
        self._is_first_piece = False
        if self._is_closed:
            self.end()
        elif self._failure_in is None:
            self.next_look = self._next_sign

    def sign_of_life(self) -> None:
        for step, observer in self._steps:
            with observer.faults.contained("note a piece of a reply"):
                self._next_sign = self.now() + SAME_MOMENT
                step.sign_of_life()

    def closed(self) -> None:
        # An SDK closes the response before an error leaves its stream. So while a piece is
        # awaited, the end is left to whoever awaits it, or the error would be lost.
        self._is_closed, self.next_look = True, -math.inf
        if not self.is_awaited:
            self.end()

    def drop(self) -> None:
        """End it as neither a success nor a failure. A finalizer may call this."""
        self.end(GeneratorExit())

    def end(self, error: BaseException | str | None = None) -> None:
        """End it; a second call does nothing. A string names a failure that came as data."""
        steps, self._steps = self._steps, []
        for step, observer in steps:
            with observer.faults.contained("end a call"):
                failure, is_data = self._failure(error)
                if (outer := self.outer) is None:
                    step.end(failure or error)
                else:
                    outer._inner_failure, outer._inner_hides_failure = failure, is_data
                    outer._inner_has_pieces = False

    def _failure(self, error: BaseException | str | None) -> tuple[str | None, bool]:
        """Return the name of the failure, if it is one, and whether no exception tells of it."""
        if isinstance(error, str):
            return self._inner_failure or error, True
        if error is not None and ending_of(error, tuple(control_flow)) is Ending.FAILURE:
            return self._inner_failure or name_of(error), False
        if self._inner_hides_failure and (error is None or isinstance(error, GeneratorExit)):
            return self._inner_failure, True
        return None, False


def begin_call(observers: Sequence[Observer], tool: Tool | None) -> Call | None:
    """Begin a call, unless the running code is in no turn or job of any of the *observers*."""
    if (outer := current.get()) is not None and (inner := outer.inner_layer(tool)):
        return inner
    steps, may_be_stopped = [], False
    for observer in observers:
        label = CALLING if tool is None else observer.label(tool, USING)
        if step := begin_step(observer.context, label):
            steps.append((step, observer))
            may_be_stopped |= step.work.stoppable and not step.work.stop_asked
    if not steps:
        return None
    call = Call(steps, tool)
    if may_be_stopped:
        call.note_waiter()
    return call


def leave(token: Token[Call | None]) -> None:
    """Undo a `current.set`."""
    try:
        current.reset(token)
    except ValueError:  # The collector closes an abandoned coroutine in any context.
        return
