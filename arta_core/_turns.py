"""Turns, and the current origin that they set."""

from asyncio import CancelledError
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Protocol

from arta_core._origin import Origin
from arta_core._registry import Registry
from arta_core._sessions import Running

CANCELLATIONS = (CancelledError, GeneratorExit)


class Frame(Protocol):
    """A turn or a job, as the tasks started inside it see it.

    A task keeps its copy of the context for ever, so the context holds this and not an origin.
    """

    def is_over(self) -> bool: ...

    def live_origin(self) -> Origin | None: ...

    def live_turn(self) -> "Turn | None": ...


Current = ContextVar[Frame | None]


def restore(current: Current, token: "Token[Frame | None]") -> None:
    try:
        current.reset(token)
    except ValueError:  # The block ended in another task, as a generator's can.
        pass


class Turn(Running):
    """The handling of one event. It ends when its block and all holds on it have ended."""

    __slots__ = ("_current", "_registry", "_token", "holds")

    def __init__(
        self, registry: Registry, current: Current, origin: Origin, task: str | None
    ) -> None:
        self._registry = registry
        self._current = current
        self.holds = -1  # Not yet entered.
        self.origin = origin
        self.task = task
        self.entry = None
        self.failed = False

    def __enter__(self) -> None:
        if self.holds >= 0:
            raise RuntimeError("a turn can be entered once; call arta.turn() again")
        registry = self._registry
        with registry.lock:
            registry.sessions.begin(self, registry.tick())
        self.holds = 1
        self._token = self._current.set(self)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None and not issubclass(kind, CANCELLATIONS):
            self.failed = True
        restore(self._current, self._token)
        del self._token  # It refers to the context, which may refer back to this turn.
        self.release()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)

    def hold(self) -> None:
        """Keep the turn running until a matching `release`, for a handler in another task."""
        self.holds += 1

    def release(self) -> None:
        self.holds -= 1
        if not self.holds:
            registry = self._registry
            with registry.lock:
                registry.sessions.end(self, registry.clock.now())

    def stir(self, task: str | None = None) -> None:
        registry = self._registry
        with registry.lock:
            registry.sessions.stir(self, registry.clock.now(), task)

    def is_over(self) -> bool:
        registry = self._registry
        return not registry.sessions.is_running(self, registry.clock.now())

    def live_origin(self) -> Origin | None:
        return None if self.is_over() else self.origin

    def live_turn(self) -> "Turn | None":
        return None if self.is_over() else self
