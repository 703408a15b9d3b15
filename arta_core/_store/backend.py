"""The seam between the core and a store.

The registry stays the truth about this process's own work. A store shows its rows to other
processes, and keeps the small values that all of them share: links, link codes and job keys.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from arta_core._live.registry import Registry
from arta_core._model.orders import AnyOrder
from arta_core._model.rows import Page, Row, Scope

PATIENCE = 1.2  # Seconds for all the store calls of one question, which must answer within 1.5.
MAX_EXPIRING_VALUES = 30_000  # Link codes and counts of wrong guesses. No more are taken past it.
TOO_MANY_VALUES = "too many link codes are pending"
MAX_IN_GROUP = 30_000  # Values named "GROUP/ID". These do not count towards the cap above.


def group_of(name: str) -> str | None:
    """Return the group of a value named "GROUP/ID". Names of other values begin "KIND:"."""
    group, slash, _ = name.rpartition("/")
    return group if slash and ":" not in name.partition("/")[0] else None


class Value(NamedTuple):
    text: str
    ttl: float | None = None


class Backend(ABC):
    """One Arta's use of a store. The async methods raise StoreUnavailable."""

    shared: bool
    namespace: str | None = None  # Memory has none.
    registry: Registry

    def order(self, order: AnyOrder) -> bool:
        """Follow an order here, and pass it on. Return whether it met a session here."""
        met = self.registry.follow(order)
        self.announce(order)
        return met

    @abstractmethod
    def now(self) -> float:
        """Return a time that all processes agree on."""

    @abstractmethod
    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        """Return what `Registry.select` would, over all processes."""

    @abstractmethod
    async def find(self, *, job_id: str | None = None, handle: str | None = None) -> Row | None:
        """Return what `Registry.find` would, over all processes, merged."""

    @abstractmethod
    async def group(self, group: str) -> dict[str, str]:
        """Return all values of a group by name, without reading any others."""

    async def lease_left(self, process: str) -> float | None:
        """Return the seconds left to a process in `Page.leases`, or None if it is dead."""
        return None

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
    async def close(self) -> None:
        """Flush, and end background work until the next use. It never raises."""


class Store(ABC):
    """What `Arta(store=...)` takes. It is not an interface for outsiders."""

    @abstractmethod
    def _open(self, registry: Registry) -> Backend: ...


@dataclass
class Deadline:
    at: float  # By `time.monotonic`.
    applies: bool = True  # Not to a task that was started in its block and has outlived that.
    admitted: bool = False  # One of its calls has been let in.


_deadline: ContextVar[Deadline | None] = ContextVar("arta_deadline", default=None)


@asynccontextmanager
async def within(seconds: float) -> AsyncIterator[None]:
    """Give the store calls in the block one deadline. Without one, each has PATIENCE."""
    outer, deadline = _deadline.get(), Deadline(time.monotonic() + seconds)
    if outer is not None and outer.applies:
        deadline.at = min(deadline.at, outer.at)
    token = _deadline.set(deadline)
    try:
        yield
    finally:
        deadline.applies = False
        with suppress(ValueError):  # The garbage collector can end the block in any context.
            _deadline.reset(token)


def current_deadline() -> Deadline:
    deadline = _deadline.get()
    return deadline if deadline and deadline.applies else Deadline(time.monotonic() + PATIENCE)
