"""This process's lease, and the job keys that last as long as it does."""

import math
import threading
import time
from dataclasses import replace

from arta_core._live.lifecycle import Lock
from arta_core._live.registry import Registry
from arta_core._model.orders import Reset
from arta_core._runtime import steady
from arta_core._store.driver import TIMEOUT, Claim, LeaseNumber, Release, Renew, Resign
from arta_core._store.rounds import together
from arta_core._store.writer import Writer


class JobKeys:
    """Within one process a key has one holder, whatever becomes of the store.

    As a chore, it frees the released keys in the store.
    """

    def __init__(self, lock: Lock) -> None:
        self._lock = lock  # The registry's, under which a job's end releases its keys.
        self._reserved: dict[str, str] = {}  # Holders by key. The rest are keys by holder.
        self._asked_for: dict[str, str] = {}  # The store may have granted these.
        self._granted: dict[str, str] = {}
        self._released: dict[str, str] = {}

    @property
    def due(self) -> float:
        return 0 if self._released else math.inf

    async def run(self) -> None:
        with self._lock:
            released = dict(self._released)
        await Release(released)
        with self._lock:
            for holder in released:
                self._released.pop(holder, None)

    def reserve(self, key: str, holder: str) -> bool:
        with self._lock:
            return self._reserved.setdefault(key, holder) == holder

    async def claim(self, key: str, holder: str) -> bool:
        """Take a reserved key in the store as well."""
        with self._lock:
            if self._reserved.get(key) != holder:  # It has been given up meanwhile.
                return False
            self._released.pop(holder, None)
            self._asked_for[holder] = key
        granted = await Claim(key, holder)
        with self._lock:
            if granted and holder in self._asked_for:
                self._granted[holder] = key
            else:
                self._asked_for.pop(holder, None)
        return granted

    def release(self, key: str, holder: str) -> None:
        with self._lock:
            if self._reserved.get(key) == holder:
                del self._reserved[key]
            self._granted.pop(holder, None)
            if self._asked_for.pop(holder, None):
                self._released[holder] = key

    def granted(self) -> dict[str, str]:
        with self._lock:
            return dict(self._granted)


RENEWALS_A_LEASE = 3  # So that one may be lost.
RETRY_EVERY = 0.25  # Seconds between attempts while the store is away.
_RETURN_WITHIN = 1.0  # Seconds for a process to write its rows, once it has found them lost.
_ORDERS_A_RENEWAL = 500
_CLOCK_STEP = 1.0  # Seconds. A smaller change of the offset is drift or noise.


class Lease:
    """A chore. Each renewal also brings the store's time, and other processes' orders.

    `offset` turns a reading of the registry's clock into the store's time.
    """

    def __init__(self, registry: Registry, seconds: float, keys: JobKeys, writer: Writer) -> None:
        self._registry, self._keys, self._writer = registry, keys, writer
        self.seconds = seconds
        self.offset = 0.0 if registry.clock.is_custom else time.time() - registry.now()
        self.due = 0.0
        self.is_current = False  # It is held, and every order that came with it has been followed.
        self.cursor: str | None = None
        self.followed = threading.Event()  # Set by each renewal.
        self.resets = 0
        self.whole_from = 0.0  # Until then, other processes may still be writing lost rows again.
        self.began = math.inf  # When this process first had it.
        self._born = steady()
        self._number = 0  # Of the last renewal. Zero while there is no lease.
        self._ends = 0.0
        self._failed = False

    def hurry(self) -> None:
        self.due = 0.0

    def note_failure(self) -> None:
        self.is_current, self._failed = False, True
        self.due = steady() + min(RETRY_EVERY, self.seconds / RENEWALS_A_LEASE)

    async def run(self) -> None:
        """Renew it. If that is not due, only make sure that the store has lost nothing."""
        if steady() >= self.due or not self.is_current:
            await self._renew()
        elif await LeaseNumber() != self._number:
            self.is_current = False
            self.hurry()

    async def _renew(self) -> None:
        began, sent = steady(), self._registry.now()
        self.due = began + self.seconds / RENEWALS_A_LEASE
        renewed = await Renew(
            self._number + 1,
            self._keys.granted(),
            # If this process overslept, the machine may have, with every other process on it.
            after_outage=self._failed or (self._number > 0 and began > self._ends),
            cursor=self.cursor,
            age=began - self._born + TIMEOUT,
            limit=_ORDERS_A_RENEWAL,
        )
        with self._registry.lock:  # An idle process sweeps nowhere else.
            stepped = self._set_clock(sent, renewed.time)
        for order in renewed.orders:
            self._registry.follow(replace(order, at=order.at - self.offset), from_elsewhere=True)
        # The store may have come back empty or from an old copy, or taken this process for dead.
        # A renewal that was tried twice finds its own number.
        if self._number and renewed.previous not in (self._number, self._number + 1):
            self._start_over(renewed.previous, has_lapsed=began > self._ends)
        elif self._number and stepped:
            self._writer.start_over()
        self.began = min(self.began, steady())
        self._number, self._ends, self._failed = self._number + 1, began + self.seconds, False
        self.cursor, self.is_current = renewed.cursor, not renewed.more_orders
        if renewed.more_orders or renewed.more_expired:
            self.hurry()
        self.followed.set()

    def _start_over(self, previous: int | None, *, has_lapsed: bool) -> None:
        if previous != 0 and (self._failed or not has_lapsed):  # It is not this process's doing.
            # After an outage the others are trying again. Else they find out when they next renew.
            notice_within = RETRY_EVERY if self._failed else self.seconds / RENEWALS_A_LEASE
            self.whole_from = steady() + notice_within + _RETURN_WITHIN
        self._writer.start_over()
        self.resets += 1
        self._registry.follow(Reset(self._registry.now()))

    async def give_up(self) -> None:
        """End the lease and free the job keys, so that nobody waits for them to expire."""
        await together([Release(self._keys.granted()), Resign()])
        self._number, self.is_current = 0, False
        self.hurry()

    def _set_clock(self, sent: float, store_time: float) -> bool:
        """Follow the store's clock, since machines' clocks differ. Tell whether it jumped."""
        if self._registry.clock.is_custom:
            return False
        # The store read its clock between two of our moments. An offset that fits them stays.
        before, least, most = self.offset, store_time - self._registry.now(), store_time - sent
        self.offset = min(max(before, least), most)
        return abs(self.offset - before) > _CLOCK_STEP
