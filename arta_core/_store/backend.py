"""The seam between the core and a store.

The registry stays the truth about this process's own work. A store shows its rows to other
processes, and keeps the small values that all of them share: links, link codes and job keys.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Self

from arta_core import _runtime
from arta_core._live.registry import Registry
from arta_core._live.work import Work
from arta_core._model.errors import StoreUnavailable
from arta_core._model.orders import AnyOrder, Requested
from arta_core._model.requests import Request, index_of, requests_in
from arta_core._model.requests import Value as Value
from arta_core._model.rows import JobKey, Page, Row, RowKey, Scope

PATIENCE = 1.2  # Seconds for all the store calls of one question, which must answer within 1.5.
MAX_EXPIRING_VALUES = 30_000  # Link codes and counts of wrong guesses. No more are taken past it.
TOO_MANY_VALUES = "too many link codes or requests for notices are pending"
MAX_IN_GROUP = 30_000  # Values named "GROUP/ID". These do not count towards the cap above.
TOO_MANY_REQUESTS = f"a notice will not be sent, as its bot owes {MAX_IN_GROUP:,} already"


def group_of(name: str) -> str | None:
    """Return the group of a value named "GROUP/ID". Names of other values begin "KIND:"."""
    group, slash, _ = name.rpartition("/")
    return group if slash and ":" not in name.partition("/")[0] else None


def cap_of(group: str | None) -> int:
    return MAX_EXPIRING_VALUES if group is None else MAX_IN_GROUP


class Backend(ABC):
    """One Arta's use of a store. The async methods raise StoreUnavailable."""

    shared: bool
    namespace: str | None = None  # Memory has none.
    resets = 0  # How often this process has found that the store may have lost data.
    registry: Registry

    def order(self, order: AnyOrder) -> bool:
        """Follow an order here, and pass it on. Return whether it met a session here."""
        met = self.registry.follow(order)
        self.announce(order)
        return met

    def now(self) -> float:
        """Return a time that all processes agree on."""
        return self.registry.now() + self.offset()

    def offset(self) -> float:
        """Return what leads from the registry's clock to that time."""
        return 0.0

    @abstractmethod
    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        """Return what `Registry.select` would, over all processes."""

    @abstractmethod
    async def rows(self, keys: Sequence[RowKey]) -> Page:
        """Return the rows with these keys, over all processes, merged."""

    @abstractmethod
    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        """Return the row of the job with this id, or of the unfinished work with this handle."""

    @abstractmethod
    async def group(self, group: str) -> dict[str, str]:
        """Return all values of a group by name, without reading any others."""

    @abstractmethod
    async def requests_of(self, accounts: Iterable[str]) -> list[Request]:
        """Return the requests for notices that are by or about *accounts*."""

    @abstractmethod
    def store_request(self, job: Work) -> None:
        """Store the request of a job with `notify=True`, as a part of its row, without waiting."""

    @abstractmethod
    def health(self) -> dict[str, object] | None:
        """Return "up" and "backlog" for `Arta.stats`, without waiting; None for memory."""

    @abstractmethod
    def announce(self, order: AnyOrder) -> None:
        """Pass on, without waiting, an order that this process has followed."""

    @abstractmethod
    async def get(self, names: Iterable[str]) -> dict[str, str | None]:
        """Return shared values by name."""

    @abstractmethod
    async def swap(self, seen: Mapping[str, str | None], new: Mapping[str, Value | None]) -> bool:
        """Set or delete the values in *new*, all at once, if those in *seen* are unchanged."""

    @abstractmethod
    async def claim(self, key: str, holder: str) -> bool:
        """Take a job key, unless it is held. A claim that is cancelled or fails holds nothing."""

    @abstractmethod
    def release(self, key: str, holder: str) -> None:
        """Free a job key if *holder* has it, without waiting."""

    @abstractmethod
    async def settle(self) -> None:
        """Wait until the store has the releases, jobs' ends, and each Forget, Stop and Start."""

    @abstractmethod
    def start(self) -> None:
        """Begin any background work."""

    @abstractmethod
    async def flush(self) -> None:
        """Wait until the store has taken everything so far."""

    @abstractmethod
    def flush_sync(self, timeout: float) -> bool:
        """Do as `flush` without a loop, and tell whether it worked. It never raises."""

    @abstractmethod
    async def close(self) -> None:
        """Flush, and end background work until the next use. It never raises."""


class Store(ABC):
    """What `Arta(store=...)` takes. It is not an interface for outsiders."""

    @abstractmethod
    def _open(self, registry: Registry) -> Backend: ...


class Deadline:
    """When the store calls of a block must have ended. *account* is whose question it is."""

    def __init__(self, seconds: float, account: str | None = None) -> None:
        self.at, self.account = time.monotonic() + seconds, account
        self.applies = True  # Not to a task that was started in its block and has outlived that.
        self.admitted = False  # One of its calls has been let in.

    async def __aenter__(self) -> Self:
        if (outer := _deadline.get()) is not None and outer.applies:
            self.at, self.account = min(self.at, outer.at), outer.account or self.account
        self._token = _deadline.set(self)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.applies = False
        with suppress(ValueError):  # The garbage collector can end the block in any context.
            _deadline.reset(self._token)


_deadline: ContextVar[Deadline | None] = ContextVar("arta_deadline", default=None)


def within(seconds: float, account: str | None = None) -> Deadline:
    """Give the store calls in an `async with` block one deadline. Else each has PATIENCE."""
    return Deadline(seconds, account)


def current_deadline() -> Deadline:
    deadline = _deadline.get()
    return deadline if deadline and deadline.applies else Deadline(PATIENCE)


class MemoryBackend(Backend):
    """The store that is just this process's memory. Nothing in it ever waits."""

    shared = False

    def __init__(self, registry: Registry) -> None:
        self.registry, self._lock = registry, registry.lock
        self._values: dict[str, Value] = {}
        self._groups = defaultdict[str | None, dict[str, None]](dict)  # Those that expire.
        self._deadlines = defaultdict[float, OrderedDict[str, float]](OrderedDict)  # By `ttl`.
        self._holders: dict[str, str] = {}
        self._has_warned = False
        registry.lock.sweeps.append(self._sweep)
        registry.tables.on_excess = self._drop_excess
        _runtime.after_fork(self._disown)

    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        return self.registry.select(scope, here, offset, limit)

    async def rows(self, keys: Sequence[RowKey]) -> Page:
        return Page(self.registry.rows(keys), 0, [])

    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        if job_id is None:
            return self.registry.row_by_handle(handle)
        return next(iter(self.registry.rows([JobKey(job_id)])), None)

    async def group(self, group: str) -> dict[str, str]:
        return self._group(group)

    async def requests_of(self, accounts: Iterable[str]) -> list[Request]:
        return self._requests_of(accounts)

    def store_request(self, job: Work) -> None:
        if (request := job.request) is None:
            return
        try:
            self._swap({request.name: None}, request.values())
            self.order(Requested(self.now(), (request.name,)))
        except StoreUnavailable:
            self.registry.tables.set_request(job, None)
            if not self._has_warned:
                self._has_warned = True
                logging.getLogger("arta_core").warning(TOO_MANY_REQUESTS)

    def health(self) -> None:
        return None

    def announce(self, order: AnyOrder) -> None:
        """There is no other process to tell."""

    async def get(self, names: Iterable[str]) -> dict[str, str | None]:
        return self._get(names)

    async def swap(self, seen: Mapping[str, str | None], new: Mapping[str, Value | None]) -> bool:
        return self._swap(seen, new)

    async def claim(self, key: str, holder: str) -> bool:
        with self._lock:
            return self._holders.setdefault(key, holder) == holder

    def release(self, key: str, holder: str) -> None:
        with self._lock:
            if self._holders.get(key) == holder:
                del self._holders[key]

    async def settle(self) -> None:
        """Releases and removals take effect at once."""

    def start(self) -> None:
        """Nothing runs in the background."""

    async def flush(self) -> None:
        """Nothing is written behind."""

    def flush_sync(self, timeout: float) -> bool:
        return True

    async def close(self) -> None:
        """Nothing is open."""

    def _get(self, names: Iterable[str]) -> dict[str, str | None]:
        with self._lock as now:
            self._sweep(now, len(self._values))
            return {name: (one := self._values.get(name)) and one.text for name in names}

    def _group(self, group: str) -> dict[str, str]:
        with self._lock:
            values = self._get(list(self._groups.get(group, ())))
            return {name: text for name, text in values.items() if text is not None}

    def _requests_of(self, accounts: Iterable[str]) -> list[Request]:
        indexes = map(self._group, map(index_of, accounts))
        return requests_in(self._get({name for index in indexes for name in index.values()}))

    def _swap(self, seen: Mapping[str, str | None], new: Mapping[str, Value | None]) -> bool:
        with self._lock as now:
            if self._get(seen) != seen:
                return False
            for name, value in new.items():
                group = group_of(name)
                adds = value and value.ttl and name not in self._values
                if adds and len(self._groups.get(group, ())) >= cap_of(group):
                    raise StoreUnavailable(TOO_MANY_VALUES)
            for name, value in new.items():
                self._delete(name)
                if value is not None:
                    self._values[name] = value
                    if value.ttl is not None:
                        self._deadlines[value.ttl][name] = now + value.ttl
                        self._groups[group_of(name)][name] = None
            return True

    def _delete(self, name: str) -> None:
        value = self._values.pop(name, None)
        if value is not None and value.ttl is not None:
            del self._deadlines[value.ttl][name]
            del self._groups[group := group_of(name)][name]
            if not self._groups[group]:
                del self._groups[group]

    def _sweep(self, now: float, budget: int) -> bool:
        for deadlines in list(self._deadlines.values()):
            while deadlines and next(iter(deadlines.values())) <= now:
                if (budget := budget - 1) < 0:
                    return False
                self._delete(next(iter(deadlines)))
        return True

    def _drop_excess(self) -> None:
        excess = list(self.registry.tables.excess)
        owed = self._requests_of({work.account or "" for work in excess if work.request is None})
        self.registry.tables.drop_excess(excess, {request.work for request in owed})

    def _disown(self) -> None:
        """In a forked child, keys and requests stay the parent's."""
        self._holders.clear()
        for name in [name for name in self._values if name.startswith("notice")]:
            self._delete(name)
