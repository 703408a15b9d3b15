"""The store's threads. They keep the lease however long the host blocks its event loop."""

import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any

from arta_core import _runtime
from arta_core._live.registry import Registry
from arta_core._runtime import steady
from arta_core._store.driver import Client, Driver, Listener, StoreTrouble
from arta_core._store.lease import RETRY_EVERY, Lease
from arta_core._store.replica import Chore, Replica
from arta_core._store.rounds import Rounds, Task, tell_waiters


class Worker:
    """Makes rounds while there are tasks or chores, and sleeps in between."""

    def __init__(
        self,
        registry: Registry,
        client: Client,
        driver: Driver,
        log: logging.Logger,
    ) -> None:
        self._registry, self._driver, self._log = registry, driver, log
        self.replica = Replica(registry, client, log, self.wake)
        self._rounds = Rounds(lambda calls: driver.run(calls, self.replica.lease.offset))
        self._chores: dict[Chore, Task[None]] = {}  # Those that have begun.
        self._inbox: queue.SimpleQueue[Task[Any] | None] = queue.SimpleQueue()
        self._started = threading.Lock()  # Held for as long as there is a thread.
        self._watcher: Watcher | None = None
        self._may_end = self._is_abandoned = self._is_exiting = False
        self._reported = 0
        _runtime.at_exit("stores", self._flush_at_exit)
        _runtime.after_fork(self._stay_with_parent)

    @property
    def is_running(self) -> bool:
        return self._started.locked()

    def wake(self, task: Task[Any] | None = None) -> None:
        """Have the thread look at its chores, and at *task*. It starts if need be."""
        self._inbox.put(task)
        if self._started.acquire(blocking=False):
            _runtime.start_thread("arta-store", self._run)

    def abandon(self) -> None:
        """End once no work runs, as nobody is left to use the store."""
        self._is_abandoned = True
        self._inbox.put(None)

    async def rest(self) -> None:
        """Flush, and end the thread unless the lease is still needed."""
        try:
            await self.replica.flush()
            if not self._needs_lease():
                await self.replica.lease.give_up()
        finally:
            self._may_end = not self._needs_lease()

    async def exit(self) -> None:
        self._is_exiting = True
        await self.rest()

    def report_unsent(self) -> None:
        """Say what a last flush has left behind, unless that has been said."""
        count = self.replica.backlog()
        if count > self._reported:
            self._log.warning(
                "the shared store has not taken %d %s, which will be lost if this process ends now",
                count,
                "change" if count == 1 else "changes",
            )
        self._reported = count

    def _flush_at_exit(self) -> Future[float] | None:
        if not self.is_running or self._is_exiting:
            return None
        finished = Future[float]()
        finished.add_done_callback(lambda _: self.report_unsent())
        self.wake(Task(self.exit, finished))
        return finished

    def _stay_with_parent(self) -> None:
        self._is_exiting = True
        _runtime.keep_inherited(self)

    def _needs_lease(self) -> bool:
        if self._is_exiting:
            return False
        holds = self._registry.tables.registered or self.replica.job_keys.granted()
        return self._registry.has_live_work() or (bool(holds) and not self._is_abandoned)

    def _run(self) -> None:
        replica = self.replica
        replica.lease.hurry()
        replica.writer.hurry()
        while True:
            self._may_end = False
            self._take_tasks()
            if self._is_abandoned and not self._rounds and not self._needs_lease():
                self._rounds.add(Task(self.rest))
            self._make_round()
            self._watch(replica.lease.is_current)
            if self._may_end and not self._rounds:
                break
            tell_waiters(self._rounds.take_finished())
        self._end()

    def _take_tasks(self) -> None:
        """Sleep until there is something to do."""
        due = min(self.replica.chores().values())
        wait = 0 if self._rounds or self._chores else max(due - steady(), 0)
        with suppress(queue.Empty):
            first = self._inbox.get(timeout=min(wait, threading.TIMEOUT_MAX))
            rest = [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
            for task in filter(None, [first, *rest]):
                self._rounds.add(task)

    def _make_round(self) -> None:
        replica, now = self.replica, steady()
        is_asked = bool(self._rounds) and replica.lease.is_current
        chores = {
            chore: self._chores.get(chore) or Task(chore.run)
            for chore, due in replica.chores().items()
            if chore in self._chores or due <= now or (chore is replica.lease and is_asked)
        }
        try:
            self._rounds.run(list(chores.values()))
            done = [chore for chore, task in chores.items() if task.is_done]
            for chore in done:
                chores[chore].result()
        except Exception as error:
            self._fail(error, chores)
        else:
            self._chores = {c: task for c, task in (self._chores | chores).items() if c not in done}
            replica.note_success(done)

    def _fail(self, error: Exception, chores: dict[Chore, Task[None]]) -> None:
        if not isinstance(error, StoreTrouble):  # Its text could hold anything.
            error = StoreTrouble(f"could not be used ({type(error).__name__})")
        unfinished = {c: task for c, task in chores.items() if not task.has_succeeded()}
        self.replica.note_failure(error, unfinished)
        for task in (self._chores | unfinished).values():
            task.fail(error)
        self._chores = {}
        self._rounds.fail_all(error)

    def _watch(self, wanted: bool) -> None:
        if wanted and self._watcher is None:
            self._watcher = Watcher(self._driver.listen(), self.replica.lease, self._nudge)
        elif not wanted and self._watcher is not None:
            self._watcher.stop()
            self._watcher = None

    def _nudge(self) -> None:
        self._inbox.put(None)

    def _end(self) -> None:
        replica, finished = self.replica, self._rounds.take_finished()
        self._watch(False)
        self._driver.close()
        replica.writer.pause()
        late = [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        self._started.release()
        # What came in just now found a thread, and so started none.
        for task in filter(None, late):
            self.wake(task)
        has_work = replica.trouble is None and replica.backlog()
        if has_work or self._needs_lease() or not self._inbox.empty():
            self.wake()
        tell_waiters(finished)


# A wait has an end, or a dead connection would go unnoticed. Routers drop those that idle longer.
_LEASES_A_WAIT, _LONGEST_WAIT = 4, 200
_PAUSE = 0.05  # Seconds after each piece of news, so that a flood of orders is read in batches.


class Watcher:
    """Waits for other processes' orders, and has a renewal read them, so that nothing polls."""

    def __init__(self, listener: Listener, lease: Lease, wake: Callable[[], None]) -> None:
        self._listener, self._lease, self._wake = listener, lease, wake
        self._stopped = threading.Event()
        _runtime.start_thread("arta-orders", self._run)

    def stop(self) -> None:
        self._stopped.set()
        self._listener.interrupt()
        self._lease.followed.set()

    def _run(self) -> None:
        with closing(self._listener):
            while not self._stopped.is_set():
                if self._may_have_orders():
                    self._have_them_followed()

    def _may_have_orders(self) -> bool:
        assert self._lease.cursor is not None
        seconds = min(_LEASES_A_WAIT * self._lease.seconds, _LONGEST_WAIT)
        try:
            return self._listener.wait(self._lease.cursor, seconds)
        except StoreTrouble:  # If the store is away, the renewal finds that out and reports it.
            return not self._stopped.wait(RETRY_EVERY)

    def _have_them_followed(self) -> None:
        self._lease.followed.clear()
        if not self._stopped.is_set():
            self._lease.hurry()
            self._wake()
            self._lease.followed.wait(self._lease.seconds)
            self._stopped.wait(_PAUSE)
