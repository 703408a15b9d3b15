"""Turns, and the current origin that they set."""

from asyncio import CancelledError
from types import TracebackType

from arta_core._entries import Running
from arta_core._origin import Origin
from arta_core._registry import Registry

CANCELLATIONS = (CancelledError, GeneratorExit)


class Turn(Running):
    """The handling of one event. It ends when its block and all holds on it have ended."""

    __slots__ = ("_holds", "_registry", "_token", "event")

    def __init__(
        self, registry: Registry, origin: Origin, task: str | None, event: int | None = None
    ) -> None:
        self._registry = registry
        self.event = event  # The platform's number for it, where an adapter needs that.
        self._holds = -1  # Not yet entered.
        self.origin = origin
        self.task = task
        self.failed = False

    def __enter__(self) -> None:
        if self._holds >= 0:
            raise RuntimeError("a turn can be entered once; call arta.turn() again")
        registry = self._registry
        registry.lock.acquire()  # Cheaper than `with`, and this runs for every message.
        try:
            now = registry.now()
            if now >= registry.sweep_at:
                registry.tick()
            registry.sessions.begin(self, now)
        finally:
            registry.lock.release()
        self._holds = 1
        self._token = registry.current.set(self)

    def __exit__(
        self,
        kind: type[BaseException] | None = None,
        error: BaseException | None = None,
        traceback: TracebackType | None = None,
    ) -> None:
        if kind is not None and not issubclass(kind, CANCELLATIONS):
            self.failed = True
        try:
            self._registry.current.reset(self._token)
        except ValueError:  # The block ended in another task, as a generator's can.
            pass
        del self._token  # It refers to the context, which may refer back to this turn.
        if kind is GeneratorExit:
            self._registry.when_safe(self.release)
        else:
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
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        if not self._holds:
            registry = self._registry
            registry.lock.acquire()
            try:
                registry.sessions.end(self, registry.now())
            finally:
                registry.lock.release()

    def stir(self, task: str | None = None) -> None:
        registry = self._registry
        with registry.lock:
            registry.sessions.stir(self, registry.now(), task)

    def is_over(self) -> bool:
        registry = self._registry
        return not registry.sessions.is_running(self, registry.now())

    def live_origin(self) -> Origin | None:
        return None if self.is_over() else self.origin

    def live_turn(self) -> "Turn | None":
        return None if self.is_over() else self


def current_turn(registry: Registry) -> Turn | None:
    frame = registry.current.get()
    turn = None if frame is None else frame.live_turn()
    return turn if isinstance(turn, Turn) else None
