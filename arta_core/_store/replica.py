"""One process's part in a shared store: its chores, and the steps of what it is asked to do.

The coroutines here are tasks, in the sense of `rounds`, and run on the store's thread.
"""

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol, TypeVar, cast

from arta_core._live.registry import Registry
from arta_core._model.requests import Request
from arta_core._model.rows import Page, Row, Scope, as_of
from arta_core._runtime import steady
from arta_core._store.driver import (
    Call,
    Client,
    Found,
    Listing,
    Read,
    SessionKey,
    Stored,
    StoreTrouble,
    Tidy,
)
from arta_core._store.lease import JobKeys, Lease
from arta_core._store.orders import OrderQueue
from arta_core._store.rounds import next_round, together
from arta_core._store.writer import Writer, requests_of

ROWS_AN_ACCOUNT = 1000  # Read for one question. A process keeps about a third of that.
MAX_SHARED_JOBS = 200  # Of one chat, for one question. An answer shows at most half as many rows.
_ROUNDS_FOR_ORDERS = 4  # A question waits for this process's orders, but not for a flood of them.

T = TypeVar("T")


class Chore(Protocol):
    """Upkeep that nobody asks for. Its calls go ahead of all others in a round."""

    @property
    def due(self) -> float:
        """When it should next run, by `steady`."""

    async def run(self) -> None: ...


class Replica:
    def __init__(
        self, registry: Registry, client: Client, log: logging.Logger, wake: Callable[[], None]
    ) -> None:
        self._registry, self._log = registry, log
        self.job_keys = JobKeys(registry.lock)
        self.writer = Writer(registry, client, log, wake)
        self.lease = Lease(registry, client.lease, self.job_keys, self.writer)
        self.orders = OrderQueue(registry, self.lease, self.writer)
        self.trouble: StoreTrouble | None = None
        self._failed: list[Chore] = []

    # Chores and outages

    def chores(self) -> dict[Chore, float]:
        """Return the chores that may run, in order, and when each is due."""
        chores: list[Chore]
        if self.lease.is_current:
            chores = [self.writer, self.job_keys, self.orders]
        else:  # A write could bring back a row that another process has removed.
            chores = [] if self.trouble else [self.job_keys]
        dues = {chore: 0 if chore in self._failed else chore.due for chore in chores}
        if self.writer in dues:  # Whoever meets a freed key or an order must find the rows as new.
            dues[self.writer] = min(dues[self.writer], dues[self.job_keys], dues[self.orders])
        return {self.lease: self.lease.due} | dues

    def backlog(self) -> int:
        return len(self.writer) + len(self.orders)

    def note_failure(self, trouble: StoreTrouble, chores: Iterable[Chore]) -> None:
        if self.trouble is None:
            self._log.warning("%s; answers are incomplete meanwhile", trouble)
        self.trouble = StoreTrouble(trouble.reason, slow=trouble.slow)  # Without the traceback.
        self._failed += [chore for chore in chores if chore not in self._failed]
        self.lease.note_failure()

    def note_success(self, chores: list[Chore]) -> None:
        """A store that is nearly full may renew a lease, so it is back only once all has worked."""
        self._failed = [chore for chore in self._failed if chore not in chores]
        if self.trouble is not None and self.lease.is_current and not self._failed:
            self.trouble = None
            self._log.warning("the shared store is back")

    # Tasks

    async def call(self, call: Call[T]) -> T:
        await self._recover()
        return await call

    async def look_up(self, read: Callable[[], Awaitable[T]]) -> T:
        """Return what *read* finds, once this process knows of any data that the store has lost."""
        while True:
            await self._be_current()
            found = await read()
            if self.lease.is_current:
                return found

    async def requests_of(self, accounts: list[str]) -> list[Request]:
        return await self.look_up(lambda: requests_of(accounts))

    async def claim(self, key: str, holder: str) -> bool:
        await self._recover()
        return await self.job_keys.claim(key, holder)

    async def read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        """For a scope that names accounts, return other processes' rows; else a page of all."""
        return await self.look_up(lambda: self._read(scope, here, offset, limit))

    async def rows(self, read: Read) -> Page:
        found = await self.look_up(lambda: read)
        return self._page(self._as_of_now(found.listed + found.named), 0, [])

    async def _read(self, scope: Scope, here: str | None, offset: int, limit: int) -> Page:
        keys = [] if here is None else [SessionKey(self._registry.agent, here)]
        if scope.accounts is None:
            listing = Listing("all") if scope.channel is None else Listing("channel", scope.channel)
            await self._write_all()  # Pages skip no row only if one listing orders them all.
            found = await _exactly(Read([listing], keys, offset, limit))
            more = found.more
        else:
            listings = [Listing("account", account) for account in sorted(scope.accounts)]
            read = Read(listings, keys, 0, ROWS_AN_ACCOUNT, others_only=True)
            found = await _with_shared_jobs(read, scope)
            more = 0 if scope.channel else found.more
        rows = [row for row in self._as_of_now(found.listed) if scope.admits(row)]
        return self._page(rows, more, self._as_of_now(found.named))

    def _page(self, rows: list[Row], more: int, here: list[Row]) -> Page:
        return Page(rows, more, here, complete=steady() >= self.lease.whole_from)

    async def settle(self) -> None:
        """Send the releases and the urgent orders so far, and the changes that came with them."""
        await self._recover()
        self.lease.hurry()  # A copy of the store from before this call then has an old lease.
        if await self.orders.wait_for_urgent():
            await self._write_all()
        else:
            self.writer.hurry()
            await next_round()

    async def flush(self) -> None:
        """Follow the orders so far, and send everything that waits."""
        self.lease.hurry()
        await next_round()
        await self._be_current()
        while self.orders:
            await next_round()
        await self._write_all()

    async def _recover(self) -> None:
        while self.trouble is not None:
            self.lease.hurry()
            await next_round()

    async def _be_current(self) -> None:
        await self._recover()
        while not self.lease.is_current:
            await next_round()
        for _ in range(_ROUNDS_FOR_ORDERS):
            if not self.orders:
                break
            await next_round()

    async def _write_all(self) -> None:
        if self.writer:
            self.writer.hurry()
            await next_round()
        while self.writer.is_behind:
            await next_round()

    def _as_of_now(self, stored: Iterable[Stored]) -> list[Row]:
        now = self._registry.now()
        rows = (as_of(one.row, now, writer_alive=one.alive) for one in stored)
        return [row for row in rows if row is not None]


async def _with_shared_jobs(read: Read, scope: Scope) -> Found:
    """Return the accounts' own rows, and after them others' shared jobs in the asking chat."""
    reads = [read]
    if scope.shared_in is not None:
        chat = Listing("shared", scope.shared_in)
        reads.append(Read([chat], limit=MAX_SHARED_JOBS, others_only=True))
    found, *shared = await together(reads)
    if found.more:  # Then it matters which come first.
        found = await _exactly(read)
    own = scope.accounts or ()
    others = [one for each in shared for one in each.listed if one.row.account not in own]
    return found._replace(listed=found.listed + others)


async def _exactly(read: Read) -> Found:
    calls: list[Call[Any]] = [Tidy(one, read.offset + read.limit) for one in read.listings]
    while True:
        *are_exact, found = await together([*calls, read])
        if all(are_exact):
            return cast(Found, found)
