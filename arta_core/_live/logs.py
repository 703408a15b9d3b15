"""Sees the errors that a host catches and logs. It reads a record's level, and never its text.

A record factory adds no handler, so the host's output and `logging.basicConfig` stay as they are.
"""

import logging
import sys
import threading
from collections.abc import Callable
from typing import Any

from arta_core._live.context import Context, contexts_at_work
from arta_core._model.errors import Ending, ending_of, name_of

# asyncio logs the errors of other tasks when they are collected, in whichever context that is.
_NOT_THE_HOSTS = ("arta_", "asyncio.")

_lock = threading.RLock()


class _Factory:
    def __init__(self, earlier: Callable[..., logging.LogRecord]) -> None:
        self.earlier, self.users = earlier, 0

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.earlier(*args, **kwargs)
        if (record.levelno or 0) >= logging.ERROR:  # `makeLogRecord` gives no level.
            for context in contexts_at_work():
                _note(context, record)
        return record


def _note(context: Context, record: logging.LogRecord) -> None:
    libraries = (f"{name}." for names in list(context.library_loggers) for name in names)
    if not context.library_loggers or f"{record.name}.".startswith((*_NOT_THE_HOSTS, *libraries)):
        return
    if (turn := context.turn_at_work()) is not None:
        given = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
        error = given if isinstance(given, BaseException) else sys.exception()
        is_failure = error is not None and ending_of(error, context.control_flow) is Ending.FAILURE
        turn.logged = name_of(error) if error and is_failure else turn.logged or ""


def watch_logs(context: Context, library_loggers: tuple[str, ...]) -> Callable[[], None]:
    """Note the errors that are logged in the turns of *context*, until the result is called."""
    with _lock:
        context.library_loggers.append(library_loggers)
        current = logging.getLogRecordFactory()
        factory = current if isinstance(current, _Factory) else _Factory(current)
        factory.users += 1
        logging.setLogRecordFactory(factory)

    def unwatch() -> None:
        with _lock:
            context.library_loggers.remove(library_loggers)
            factory.users -= 1
            # One that the host has wrapped in turn stays, and does nothing.
            if not factory.users and logging.getLogRecordFactory() is factory:
                logging.setLogRecordFactory(factory.earlier)

    return unwatch
