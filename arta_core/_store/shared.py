"""The backend of every shared store. It carries the core's calls over to the store's thread."""

import asyncio
import logging
import math
import time
import uuid
import weakref
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import TypeVar

from arta_core import _runtime
from arta_core._live.registry import Registry
from arta_core._live.work import Work
from arta_core._model import checks
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder
from arta_core._model.requests import Request
from arta_core._model.rows import JobRow, Page, Row, RowKey, Scope, key_of, merged, work_in
from arta_core._model.status import INTERRUPTED, Phase, is_live
from arta_core._runtime import EXIT_WAIT
from arta_core._store import backend
from arta_core._store.backend import Backend, Deadline, Store, Value, current_deadline, within
from arta_core._store.driver import (
    Client,
    Driver,
    Get,
    GetGroup,
    JobKey,
    Listing,
    Read,
    Swap,
)
from arta_core._store.lease import RETRY_EVERY
from arta_core._store.rounds import Steps, Task, outcome_of
from arta_core._store.worker import Worker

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
        return SharedBackend(registry, self)


class SharedBackend(Backend):
    shared = True

    def __init__(self, registry: Registry, store: SharedStore) -> None:
        self.registry, self._store, self._log = registry, store, store._log
        self.namespace = store._namespace or registry.agent
        self._begin()
        _runtime.after_fork(self._begin)

    def _begin(self) -> None:
        """Give this process a worker of its own."""
        client = Client(self.namespace or "", uuid.uuid4().hex, self._store._lease)
        self._worker = Worker(self.registry, client, self._store._driver(client), self._log)
        self._replica, self._admission = self._worker.replica, Admission(self._log)
        weakref.finalize(self, self._worker.abandon).atexit = False

    @property
    def resets(self) -> int:  # type: ignore[override]
        return self._replica.lease.resets

    def offset(self) -> float:
        return self._replica.lease.offset

    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        queued = self._queued_in(scope)
        stored = await self._page(lambda: self._replica.read(scope, here, offset, limit))
        if scope.accounts is None:
            return stored
        own = self.registry.select(scope, here, offset, limit)
        rows = own.rows + stored.rows
        ids = {row.id for row in rows}
        rows += [row for row in queued if row.id not in ids]
        return Page(rows, stored.more, own.here + stored.here, stored.complete)

    def _queued_in(self, scope: Scope) -> list[Row]:
        """A job that a worker takes just after the store's reply is in neither that nor here."""
        if scope.accounts is None or not self.registry.tables.queued.jobs:
            return []
        return list(filter(_is_queued_job, self.registry.select(scope, None, 0, 0).rows))

    async def rows(self, keys: Sequence[RowKey]) -> Page:
        before = self.registry.rows(keys)
        # No other process can know better of a job that runs here.
        runs_here = {key_of(r) for r in before if isinstance(r, JobRow) and is_live(r.phase)}
        if not (others := [key for key in keys if key not in runs_here]):
            return Page(before, 0, [])
        stored = await self._page(lambda: self._replica.rows(Read(keys=others, others_only=True)))
        rows = self.registry.rows(keys) + stored.rows  # They may have changed.
        ids = {row.id for row in rows}
        rows += [row for row in before if _is_queued_job(row) and row.id not in ids]
        return stored._replace(rows=merged(rows))

    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        if job_id is not None:
            return next(iter((await self.rows([JobKey(job_id)])).rows), None)
        own = self.registry.row_by_handle(handle)
        if own is not None and not _is_queued_job(own):
            return own
        read = Read([Listing("handle", handle or "")], limit=_KEYS_A_HANDLE, others_only=True)
        stored = await self._page(lambda: self._replica.rows(read))
        rows = merged([*stored.rows, own] if own else stored.rows)
        return next((row for row in work_in(rows) if row.handle == handle), None)

    async def group(self, group: str) -> dict[str, str]:
        return await self._ask(lambda: self._replica.look_up(lambda: GetGroup(group)))

    async def requests_of(self, accounts: Iterable[str]) -> list[Request]:
        listed = list(accounts)
        return await self._ask(lambda: self._replica.requests_of(listed))

    def store_request(self, job: Work) -> None:
        self.registry.tables.touch(job)

    def health(self) -> dict[str, object] | None:
        return {"up": self._replica.trouble is None, "backlog": self._replica.backlog()}

    def announce(self, order: AnyOrder) -> None:
        self._replica.orders.add(order)
        self.start()

    async def get(self, names: Iterable[str]) -> dict[str, str | None]:
        get = Get(list(names))
        texts = await self._ask(lambda: self._replica.look_up(lambda: get))
        return dict(zip(get.names, texts, strict=True))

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
        self._worker.wake()

    async def flush(self) -> None:
        async with within(EXIT_WAIT):
            await self._ask(self._replica.flush)

    def flush_sync(self, timeout: float) -> bool:
        if self._replica.trouble is not None:
            return False
        finished = Future[float]()
        task = Task(self._replica.flush, finished)
        self._worker.wake(task)
        try:
            finished.result(timeout)
        except TimeoutError:
            task.is_abandoned = True
        return task.has_succeeded()

    async def close(self) -> None:
        await _runtime.let_spawned_begin()  # Those may have something to write.
        worker = self._worker
        if worker.is_running:
            try:
                async with within(EXIT_WAIT) as deadline:
                    await outcome_of(Task(worker.rest), worker.wake, deadline)
            except StoreUnavailable:
                worker.report_unsent()

    async def _page(self, read: Steps[Page]) -> Page:
        """A new process cannot know that an outage has just ended, and leases will return."""
        page = await self._ask(read)
        wait = self._replica.lease.began + 2 * RETRY_EVERY - _runtime.steady()
        if wait > 0 and any(row.status == INTERRUPTED for row in page.rows + page.here):
            await asyncio.sleep(wait)
            current_deadline().at += wait
            return await self._ask(read)
        return page

    async def _ask(self, work: Steps[T]) -> T:
        worker, trouble = self._worker, self._replica.trouble
        # While the store hangs, each call would hold its caller for a whole timeout.
        if trouble is not None and trouble.slow and worker.is_running:
            raise StoreUnavailable(str(trouble))
        task, deadline, admission = Task(work), current_deadline(), self._admission
        began = admission.admit(task, deadline)
        try:
            return await outcome_of(task, worker.wake, deadline)
        except StoreUnavailable:
            raise
        except Exception as error:  # A fault of ARTA's own, which must not reach the host.
            self._log.error("could not use the shared store (%s)", type(error).__name__)
            raise StoreUnavailable("the shared store could not be used") from None
        finally:
            task.is_abandoned = True
            admission.dismiss(task, deadline, began)


def _is_queued_job(row: Row | None) -> bool:
    return isinstance(row, JobRow) and row.phase is Phase.QUEUED


MAX_WAITING = 1000  # About what one idle core answers in the time that a question waits.
MAX_WAITING_PER_ACCOUNT = 250  # So that one person cannot take the places of all the others.
_SLOW = 0.5  # Seconds. Once calls take this long, half as many may wait, or most would time out.
_WARN_EVERY = 60


class Admission:
    """Under overload, refuses some callers at once, so that the rest are served in time."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._waiting: set[object] = set()
        self._by_account: dict[str, set[object]] = {}
        self._is_slow = False  # Then it stays so until nothing waits.
        self._warned = -math.inf

    def admit(self, call: object, deadline: Deadline) -> float:
        """Give *call* a place and return the time, or raise. A question that has begun goes on."""
        most = MAX_WAITING // 2 if self._is_slow else MAX_WAITING
        own = self._by_account.get(deadline.account or "", ())
        is_full = len(self._waiting) >= most or len(own) >= MAX_WAITING_PER_ACCOUNT
        if is_full and not deadline.admitted:
            self._warn()
            raise StoreUnavailable("the shared store is overloaded")
        deadline.admitted = True
        self._waiting.add(call)
        if deadline.account is not None:
            self._by_account.setdefault(deadline.account, set()).add(call)
        return time.monotonic()

    def dismiss(self, call: object, deadline: Deadline, began: float) -> None:
        self._waiting.discard(call)
        if own := self._by_account.get(deadline.account or ""):
            own.discard(call)
            if not own:
                self._by_account.pop(deadline.account or "", None)
        self._is_slow = bool(self._waiting) and (self._is_slow or time.monotonic() - began > _SLOW)

    def _warn(self) -> None:
        if time.monotonic() - self._warned >= _WARN_EVERY:
            self._warned = time.monotonic()
            self._log.warning(
                "the shared store is overloaded: some answers are incomplete, "
                "and some jobs with a key are refused"
            )
