"""ARTA's exceptions, what any exception says about work, and the boundary around faults."""

import logging
from asyncio import CancelledError
from collections.abc import Callable
from enum import IntEnum
from functools import cache, partial

from arta_core._model.checks import MAX_NAME


class ArtaError(Exception):
    """The base of ARTA's own errors."""


class AlreadyRunning(ArtaError):
    """Another job holds this key. The text says nothing of the holder, so anyone may read it."""


class StoreUnavailable(ArtaError):
    """The store did not answer, or cannot take the change now."""


class Stopped(ArtaError):
    """Someone has stopped this work. It is no failure."""

    def __str__(self) -> str:
        return "This work was stopped."


class Undeliverable(Exception):
    """What `Platform.send_notice` raises for a message that the platform did not take.

    With *retry_after*, in seconds, it surely did not arrive, and is tried again after that long.
    With *closed*, the chat takes no more messages, and every notice for it is dropped. With neither
    it may have arrived, so it is sent once more, and says that it may be a repeat.
    """

    def __init__(self, *, retry_after: float | None = None, closed: bool = False) -> None:
        super().__init__()
        self.retry_after, self.closed = retry_after, closed


class Ending(IntEnum):
    """Of several, the highest counts."""

    NORMAL = 0
    CUT_SHORT = 1
    FAILURE = 2


def ending_of(error: BaseException, control_flow: tuple[type[BaseException], ...]) -> Ending:
    """*control_flow* is what the host's bot libraries raise in order to say "I am finished"."""
    if isinstance(error, BaseExceptionGroup):
        return max(ending_of(inner, control_flow) for inner in error.exceptions)
    if isinstance(error, control_flow):
        return Ending.NORMAL
    if isinstance(error, CancelledError | GeneratorExit | KeyboardInterrupt | Stopped):
        return Ending.CUT_SHORT
    if isinstance(error, SystemExit) and not error.code:
        return Ending.CUT_SHORT
    return Ending.FAILURE


def name_of(error: BaseException) -> str:
    """Return all that is kept of an exception. Its message could quote a chat or a token."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return type(error).__name__[:MAX_NAME]


def is_stop(error: BaseException) -> bool:
    """Tell whether *error* is Stopped, or a task group's bundle of nothing else."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_stop, error.exceptions))
    return isinstance(error, Stopped)


class Faults:
    """Where one package's faults are logged and counted."""

    def __init__(self, package: str, count: Callable[[], None]) -> None:
        self.log = logging.getLogger(package)
        self._count = count
        self._warnings: set[str] = set()
        # `with faults.contained("open a turn")`. A step is a fixed phrase, so there are few.
        self.contained = cache(partial(Boundary, self))

    def report(self, step: str, kind: type[Exception]) -> None:
        self._count()
        # The class name only: a message or a traceback could quote a chat or a token.
        self.log.error("could not %s (%s)", step, kind.__name__)

    def warn_once(self, warning: str) -> None:
        """Tell the host of a mistake of its own, in a fixed sentence."""
        if warning not in self._warnings:
            self._warnings.add(warning)
            self.log.warning(warning)


class Boundary:
    """Goes around one of ARTA's own steps, and never around the host's code."""

    __slots__ = ("_faults", "step")

    def __init__(self, faults: Faults, step: str) -> None:
        self._faults = faults
        self.step = step

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> bool:
        if kind is None or not issubclass(kind, Exception):  # Cancellation is no fault.
            return False
        self._faults.report(self.step, kind)
        return True
