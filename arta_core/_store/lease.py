"""This process's lease. Each renewal also brings the store's time and other processes' orders."""

import threading
import time
from dataclasses import replace

from arta_core._live.registry import Registry
from arta_core._model.orders import Look
from arta_core._store.chores import steady
from arta_core._store.driver import TIMEOUT, Release, Renew, Resign
from arta_core._store.job_keys import JobKeys
from arta_core._store.rounds import together
from arta_core._store.writer import Writer

RENEWALS_A_LEASE = 3  # So that one may be lost.
RETRY_EVERY = 0.25  # Seconds between attempts while the store is away.
_ORDERS_A_RENEWAL = 500
_CLOCK_STEP = 1.0  # Seconds. A smaller change of the offset is drift or noise.


class Lease:
    """A chore. `offset` turns a reading of the registry's clock into the store's time."""

    def __init__(self, registry: Registry, seconds: float, keys: JobKeys, writer: Writer) -> None:
        self._registry, self._keys, self._writer = registry, keys, writer
        self.seconds = seconds
        self.offset = 0.0 if registry.clock.is_custom else time.time() - registry.now()
        self.due = 0.0
        self.is_current = False  # It is held, and every order that came with it has been followed.
        self.cursor: str | None = None
        self.followed = threading.Event()  # Set by each renewal.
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
        stepped = self._set_clock(sent, renewed.time)
        for order in renewed.orders:
            self._registry.follow(replace(order, at=order.at - self.offset), from_elsewhere=True)
        # The store may have come back empty or from an old copy, or taken this process for dead.
        # A renewal that was tried twice finds its own number.
        if self._number and (stepped or renewed.previous not in (self._number, self._number + 1)):
            self._writer.start_over()
            # Orders may have been lost too. One without a name means "look at everything".
            self._registry.follow(Look(self._registry.now(), ""), from_elsewhere=True)
        self._number, self._ends, self._failed = self._number + 1, began + self.seconds, False
        self.cursor, self.is_current = renewed.cursor, not renewed.more_orders
        if renewed.more_orders or renewed.more_expired:
            self.hurry()
        self.followed.set()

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
