"""The backend of every shared store. It carries the core's calls over to the store's thread."""

import logging
import weakref
from abc import abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, TypeVar

from arta_core._live.registry import Registry
from arta_core._model import checks
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder
from arta_core._model.rows import JobRow, Page, Row, Scope, merged
from arta_core._model.status import Phase, is_live
from arta_core._store import backend
from arta_core._store.admission import Admission
from arta_core._store.backend import Backend, Store, Value, within
from arta_core._store.driver import (
    Client,
    Driver,
    Get,
    GetGroup,
    JobKey,
    LeaseLeft,
    Listing,
    Read,
    Swap,
    other_listings,
)
from arta_core._store.lifetime import FLUSH_WAIT, Lifetime
from arta_core._store.replica import Replica
from arta_core._store.rounds import Task
from arta_core._store.waiting import outcome_of

_KEYS_A_HANDLE = 8  # Handles are short, so a dead process's work could have the same one.

T = TypeVar("T")


class SharedStore(Store):
    """The base of a store that has a driver. *log* gets the news of its outages."""

    def __init__(self, namespace: str | None, lease: float, log: logging.Logger) -> None:
        self._namespace = None if namespace is None else checks.identifier("namespace", namespace)
        self._lease = checks.seconds("lease", lease)
        self._log = log

    @abstractmethod
    def _driver(self, client: Client) -> Driver:
        """Return a new driver, which has opened nothing yet."""

    def _open(self, registry: Registry) -> Backend:
        namespace = self._namespace or registry.agent
        lifetime = Lifetime(registry, namespace, self._lease, self._driver, self._log)
        return SharedBackend(registry, namespace, lifetime, self._log)


class SharedBackend(Backend):
    shared = True

    def __init__(
        self, registry: Registry, namespace: str, lifetime: Lifetime, log: logging.Logger
    ) -> None:
        self.registry, self.namespace = registry, namespace
        self._lifetime, self._log = lifetime, log
        self._admission = Admission(log)
        registry.lock.after_fork.append(self._admission.clear)
        weakref.finalize(self, lifetime.abandon).atexit = False

    @property
    def _replica(self) -> Replica:
        return self._lifetime.worker.replica

    def now(self) -> float:
        return self.registry.now() + self._replica.lease.offset

    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        queued = self._queued_in(scope)
        stored = await self._ask(lambda: self._replica.read(scope, here, offset, limit))
        if scope.accounts is None:
            return stored
        own = self.registry.select(scope, here, offset, limit)
        rows = own.rows + stored.rows
        ids = {row.id for row in rows}
        rows += [row for row in queued if row.id not in ids]
        return Page(rows, stored.more, own.here + stored.here, stored.leases)

    def _queued_in(self, scope: Scope) -> list[Row]:
        """A job that a worker takes just after the store's reply is in neither that nor here."""
        if scope.accounts is None or not self.registry.jobs.queued:
            return []
        return list(filter(_is_queued_job, self.registry.select(scope, None, 0, 0).rows))

    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        own = self.registry.find(job_id=job_id, handle=handle)
        if own is not None and is_live(own.phase):  # No other process can know better.
            return own
        by_handle = Listing("handle", handle or "")
        if job_id:
            read = Read(keys=[JobKey(job_id)], others_only=True)
        else:
            read = Read([by_handle], limit=_KEYS_A_HANDLE, others_only=True)
        stored = await self._ask(lambda: self._replica.rows(read))
        queued = own if _is_queued_job(own) else None  # As in `_queued_in`.
        own = self.registry.find(job_id=job_id, handle=handle) or queued  # It may have changed.
        rows = merged([*stored, own] if own else stored)
        return next((row for row in rows if job_id or by_handle in other_listings(row)), None)

    async def group(self, group: str) -> dict[str, str]:
        return await self._ask(lambda: self._replica.call(GetGroup(group)))

    async def lease_left(self, process: str) -> float | None:
        return await self._ask(lambda: self._replica.call(LeaseLeft(process)))

    def health(self) -> dict[str, object] | None:
        return {"up": self._replica.trouble is None, "backlog": self._replica.backlog()}

    def announce(self, order: AnyOrder) -> None:
        self._replica.orders.add(order)
        self.start()

    async def get(self, names: Iterable[str]) -> dict[str, str | None]:
        get = Get(list(names))
        return dict(zip(get.names, await self._ask(lambda: self._replica.call(get)), strict=True))

    async def swap(self, seen: Mapping[str, str | None], new: Mapping[str, Value | None]) -> bool:
        swap = Swap(dict(seen), dict(new))
        result = await self._ask(lambda: self._replica.call(swap))
        if result == "full":
            raise StoreUnavailable(backend.TOO_MANY_VALUES)
        return result == "done"

    async def claim(self, key: str, holder: str) -> bool:
        if not self._replica.job_keys.reserve(key, holder):
            return False
        won = False
        try:
            won = await self._ask(lambda: self._replica.claim(key, holder))
        finally:
            if not won:  # A claim that was given up on may still have reached the store.
                self.release(key, holder)
        return won

    def release(self, key: str, holder: str) -> None:
        self._replica.job_keys.release(key, holder)
        self.start()

    async def settle(self) -> None:
        await self._ask(self._replica.settle)

    def start(self) -> None:
        self._lifetime.worker.wake()

    async def flush(self) -> None:
        async with within(FLUSH_WAIT):
            await self._ask(self._replica.flush)

    async def close(self) -> None:
        worker = self._lifetime.worker
        if worker.is_running:
            try:
                async with within(FLUSH_WAIT):
                    await outcome_of(Task(worker.rest), worker.wake)
            except StoreUnavailable:
                self._lifetime.report_unsent()

    async def _ask(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        worker, trouble = self._lifetime.worker, self._replica.trouble
        # While the store hangs, each call would hold its caller for a whole timeout.
        if trouble is not None and trouble.slow and worker.is_running:
            raise StoreUnavailable(str(trouble))
        task = Task(work)
        try:
            with self._admission.place():
                return await outcome_of(task, worker.wake)
        except StoreUnavailable:
            raise
        except Exception as error:  # A fault of ARTA's own, which must not reach the host.
            self._log.error("could not use the shared store (%s)", type(error).__name__)
            raise StoreUnavailable("the shared store could not be used") from None
        finally:
            task.outcome.cancel()


def _is_queued_job(row: Row | None) -> bool:
    return isinstance(row, JobRow) and row.phase is Phase.QUEUED
