"""What the end of the process, and a fork, mean for the stores in it."""

import atexit
import encodings.idna  # noqa: F401  Else a fork could catch the first connection importing it.
import multiprocessing.util
import os
import threading
import time
import weakref
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import Protocol

from arta_core import StoreUnavailable
from arta_core._adapter_api import Registry

FLUSH_WAIT = 1.9  # Seconds that an exit waits for the last writes; 2 is promised.


class Watched(Protocol):
    registry: Registry

    def reset(self) -> None: ...

    def exit(self) -> "Future[None] | None": ...


_workers: "weakref.WeakSet[Watched]" = weakref.WeakSet()
_forking = threading.local()
watch = _workers.add


def flush_when_child_exits() -> None:
    """A forked `multiprocessing` child runs its own exit handlers, not the interpreter's."""
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, _flush_at_exit, exitpriority=0)


@atexit.register
def _flush_at_exit() -> None:
    give_up = _exit_deadline(os.getpid())
    for flushed in [worker.exit() for worker in _workers]:
        if flushed is not None:
            with suppress(StoreUnavailable, TimeoutError):
                flushed.result(timeout=give_up - time.monotonic())


@cache
def _exit_deadline(pid: int) -> float:
    """One for each process, however many exit handlers run."""
    return time.monotonic() + FLUSH_WAIT


def _before_fork() -> None:
    """A thread does not survive a fork, and a lock that it held would stay held for ever."""
    _forking.workers = sorted(_workers, key=id)
    for worker in _forking.workers:
        worker.registry.lock.acquire()


def _after_fork(*, in_child: bool) -> None:
    for worker in vars(_forking).pop("workers"):
        if in_child:
            worker.registry.disown_running_work()
            worker.reset()
        worker.registry.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=partial(_after_fork, in_child=False),
        after_in_child=partial(_after_fork, in_child=True),
    )
