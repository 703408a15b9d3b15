"""The boundary that keeps ARTA's faults from the host, and the host's hooks from ARTA."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Event = TypeVar("Event")


class Boundary:
    """Logs faults by class name alone: a message or traceback could quote a chat or a token."""

    def __init__(self, package: str) -> None:
        self.log = logging.getLogger(package)

    def report(self, step: str, error: Exception) -> None:
        """Log a fault in *step*, a fixed phrase like "open a turn"."""
        self.log.error("could not %s (%s)", step, type(error).__name__)

    @contextmanager
    def contained(self, step: str) -> Iterator[None]:
        """Keep a fault in the block from spreading. Per-message code uses a cheaper plain try."""
        try:
            yield
        except Exception as error:
            self.report(step, error)


class Gates(Generic[Event]):
    """The host's `allow` and `track`. One that raises has said no."""

    def __init__(
        self,
        log: logging.Logger,
        allow: Callable[[Event], object | Awaitable[object]] | None,
        track: Callable[[Event], object] | None,
    ) -> None:
        for name, gate in (("allow", allow), ("track", track)):
            if gate is not None and not callable(gate):
                raise TypeError(f"{name}: expected a function that takes the event, or None")
        if inspect.iscoroutinefunction(track):
            raise TypeError("track: expected a plain function; only allow may be async")
        self._log, self._allow, self.track = log, allow, track

    async def allows(self, event: Event) -> bool:
        try:
            verdict = self._allow is None or self._allow(event)
            return bool(await verdict if inspect.isawaitable(verdict) else verdict)
        except Exception as error:
            self._log.warning("allow raised %s; the command is refused", type(error).__name__)
            return False

    def tracks(self, event: Event) -> bool:
        if self.track is None:
            return True
        try:
            verdict = self.track(event)
            if inspect.iscoroutine(verdict):  # From a lambda. It would always count as true.
                verdict.close()
                raise TypeError
            return bool(verdict)
        except Exception as error:
            self._log.warning("track raised %s; the event is not tracked", type(error).__name__)
            return False
