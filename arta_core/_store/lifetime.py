"""What a fork and the end of the process mean for a store."""

import atexit
import logging
import multiprocessing.util
import os
import time
import uuid
import weakref
from collections.abc import Callable
from functools import cache

from arta_core._live.registry import Registry
from arta_core._model.errors import StoreUnavailable
from arta_core._store.driver import Client, Driver
from arta_core._store.rounds import Task
from arta_core._store.worker import Worker

FLUSH_WAIT = 1.9  # Seconds that an exit waits for the last writes; 2 is promised.


class Lifetime:
    """Gives each process a worker of its own, and flushes it when that process ends."""

    def __init__(
        self,
        registry: Registry,
        namespace: str,
        lease: float,
        new_driver: Callable[[Client], Driver],
        log: logging.Logger,
    ) -> None:
        self._registry, self._namespace, self._lease = registry, namespace, lease
        self._new_driver, self._log = new_driver, log
        self.worker = self._new_worker()
        self._reported = 0
        registry.lock.after_fork.append(self._start_as_child)
        _lifetimes.add(self)

    def abandon(self) -> None:
        self.worker.abandon()

    def report_unsent(self) -> None:
        """Say what a last flush has left behind, unless that has been said."""
        count = self.worker.replica.backlog()
        if count > self._reported:
            self._log.warning(
                "the shared store has not taken %d %s, which will be lost if this process ends now",
                count,
                "change" if count == 1 else "changes",
            )
        self._reported = count

    def _new_worker(self) -> Worker:
        client = Client(self._namespace, uuid.uuid4().hex, self._lease)
        driver = self._new_driver(client)
        return Worker(self._registry, client, driver, self._log, _flush_when_child_exits)

    def _start_as_child(self) -> None:
        self.worker.replica.writer.outbox.close()
        self._registry.disown_running_work()
        _inherited.append(self.worker)
        self.worker = self._new_worker()


_lifetimes: "weakref.WeakSet[Lifetime]" = weakref.WeakSet()
_inherited: list[Worker] = []  # Never freed: closing a parent's connection could disturb it.


def _flush_when_child_exits() -> None:
    """A forked `multiprocessing` child runs its own exit handlers, not the interpreter's."""
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, _flush_at_exit, exitpriority=0)


@atexit.register
def _flush_at_exit() -> None:
    give_up = _exit_deadline(os.getpid())
    tasks = {each: Task(each.worker.exit) for each in _lifetimes if each.worker.is_running}
    for each, task in tasks.items():
        each.worker.wake(task)
    for each, task in tasks.items():
        try:
            task.outcome.result(timeout=give_up - time.monotonic())
        except (StoreUnavailable, TimeoutError):
            each.report_unsent()


@cache
def _exit_deadline(pid: int) -> float:
    """One for each process, however many exit handlers run."""
    return time.monotonic() + FLUSH_WAIT
