"""Keeps the host's schedulers from running one person's callback as another.

A timer or a task inherits the context in which it was made. A scheduler has one for everybody's
callbacks, so without this they would run as whoever happened to set it last.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any

from arta_core._model.hooks import when_imported

Outside = Callable[[], AbstractContextManager[object]]

# By module: the class, and its method that starts whichever callbacks are due.
_DISPATCHERS = {
    # Each kind of APScheduler 3 scheduler, and so python-telegram-bot's JobQueue.
    "apscheduler.schedulers.base": ("BaseScheduler", "_process_jobs"),
    # A job that waits for a free place is started by the one that has just ended.
    "aiojobs": ("Scheduler", "_done"),
    # The loop that calls `run_pending` is often a task that the first command started.
    "schedule": ("Scheduler", "run_pending"),
}


@cache
def shield_schedulers(outside_all_work: Outside) -> None:
    """Have every scheduler of this process, present or to come, start its callbacks as nobody."""
    for module, (owner, method) in _DISPATCHERS.items():
        when_imported(module, partial(_shield, owner, method, outside_all_work))


def _shield(owner: str, method: str, outside_all_work: Outside, module: ModuleType) -> None:
    scheduler = getattr(module, owner, None)
    dispatch = getattr(scheduler, method, None)
    if dispatch is None:  # A module of the host's own can have the same name.
        return

    @wraps(dispatch)
    def dispatch_as_nobody(*args: Any, **kwargs: Any) -> Any:
        with outside_all_work():
            return dispatch(*args, **kwargs)

    setattr(scheduler, method, dispatch_as_nobody)
