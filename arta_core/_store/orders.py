"""This process's orders on their way to the store."""

import math
from collections import deque
from dataclasses import replace

from arta_core._live.registry import Registry
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import (
    AnyOrder,
    Drop,
    Forget,
    Leave,
    Move,
    Order,
    Reset,
    Start,
    Stop,
)
from arta_core._model.requests import deletion_of
from arta_core._model.rows import needs_its_process
from arta_core._runtime import weakly
from arta_core._store.codec import encode_order, mentions_of
from arta_core._store.driver import (
    MAX_ORDERS,
    Announce,
    Delete,
    Found,
    JobKey,
    Listing,
    Read,
    SessionKey,
    Stored,
    Swap,
)
from arta_core._store.lease import Lease
from arta_core._store.rounds import next_round, together
from arta_core._store.writer import Writer, requests_of

_ORDERS_A_BATCH = 200
_ROWS_A_READ = 500


class _Lane:
    def __init__(self) -> None:
        self.waiting: deque[AnyOrder] = deque(maxlen=MAX_ORDERS)
        self.sending: list[AnyOrder] = []
        self.sent = 0

    def __len__(self) -> int:
        return len(self.waiting) + len(self.sending)

    def batch(self) -> list[AnyOrder]:
        if not self.sending:  # Else they are left from a round that failed.
            count = min(len(self.waiting), _ORDERS_A_BATCH)
            self.sending = [self.waiting.popleft() for _ in range(count)]
        return self.sending

    def note_sent(self) -> None:
        self.sent += len(self.sending)
        self.sending = []


class OrderQueue:
    """A chore. It deletes others' rows that an order covers, and passes the order on.

    A living process would delete its own rows on hearing of it, but one that has ended cannot.
    """

    def __init__(self, registry: Registry, lease: Lease, writer: Writer) -> None:
        self._now, self._lease, self._writer = registry.now, lease, writer
        self._forgotten = BoundedMap[str, Forget](MAX_ORDERS)
        registry.order_listeners.append(weakly(self._remember_forgets))
        # In the order of sending. A flood in one lane neither delays nor displaces those before it.
        self._from_people, self._from_jobs, self._departures = _Lane(), _Lane(), _Lane()
        self._lanes = (self._from_people, self._from_jobs, self._departures)

    def __len__(self) -> int:
        return sum(map(len, self._lanes))

    @property
    def due(self) -> float:
        return 0 if self else math.inf

    def add(self, order: AnyOrder) -> None:
        """Any thread may call this."""
        match order:
            case Forget() | Stop():
                self._from_people.waiting.append(order)
            case Leave() | Drop() | Move():
                self._departures.waiting.append(order)
            case _:
                self._from_jobs.waiting.append(order)

    def _remember_forgets(self, order: Order) -> None:
        """An old copy of the store brings forgotten rows back, so whoever knows better says so."""
        if isinstance(order, Forget):
            self._forgotten.put(order.account, order)
        elif isinstance(order, Reset):
            for _, forget in self._forgotten.items():
                self._from_people.waiting.append(forget)

    async def wait_for_urgent(self) -> bool:
        """Wait for the orders so far, other than departures. Tell whether there were any."""
        urgent = (self._from_people, self._from_jobs)
        last = {lane: lane.sent + len(lane) for lane in urgent if lane}
        while any(lane.sent < count for lane, count in last.items()):
            await next_round()
        return bool(last)

    async def run(self) -> None:
        lane = next(filter(None, self._lanes), self._departures)
        await self._send(lane.batch())
        if any(isinstance(order, Forget) for order in lane.sending):
            self._lease.hurry()  # A copy of the store from before these then has an old lease.
        lane.note_sent()

    async def _send(self, orders: list[AnyOrder]) -> None:
        if not any(isinstance(order, Leave | Drop | Forget | Move | Start) for order in orders):
            await self._announce(orders)  # These cover no row.
            return
        if forgets := [order for order in orders if isinstance(order, Forget)]:
            await self._end_requests(forgets)
        self._lease.hurry()  # An order is dated by the store's clock, which may have been set.
        first_pages = await together(_read(order, 0) for order in orders)
        covered: list[Stored] = []
        needed: list[AnyOrder] = []
        for order, found in zip(orders, first_pages, strict=True):
            covered += self._covered(order, found)
            if found.more:
                await self._delete_later_pages(order, found.more)
            needed += [order] if found.more else _narrowed(order, found)
        if covered or needed:
            await together([Delete(covered), self._announce(needed)])

    def _announce(self, orders: list[AnyOrder]) -> Announce:
        """Leave out those that a Forget has overtaken: it would have erased them."""
        oldest = min((order.at for order in orders), default=math.inf)
        forgets = [forget for _, forget in self._forgotten.items() if forget.at > oldest]
        return self._writer.announcing([one for one in orders if not _is_erased(one, forgets)])

    async def _end_requests(self, forgets: list[Forget]) -> None:
        """An old copy of the store brings these back too."""
        until = {forget.account: forget.at + self._lease.offset for forget in forgets}
        found = await requests_of(until)
        ended = [one for one in found if any(one.asked <= until.get(a, 0) for a in one.accounts)]
        if ended:
            await Swap({}, deletion_of(ended))

    async def _delete_later_pages(self, order: AnyOrder, more: int) -> None:
        # From the back, so that a deletion moves no row that is still to be read.
        for offset in reversed(range(_ROWS_A_READ, _ROWS_A_READ + more, _ROWS_A_READ)):
            await Delete(self._covered(order, await _read(order, offset)))

    def _covered(self, order: AnyOrder, found: Found) -> list[Stored]:
        now = self._now()
        return [one for one in found.listed + found.named if _covers(order, one, now)]


def _is_erased(order: AnyOrder, forgets: list[Forget]) -> bool:
    later = [] if isinstance(order, Forget) else [one for one in forgets if one.at > order.at]
    text = encode_order(order, 0) if later else ""
    return any(mention in text for forget in later for mention in mentions_of(forget.account))


def _covers(order: AnyOrder, stored: Stored, now: float) -> bool:
    if stored.alive:
        return order.covers(stored.row)
    row = stored.row.interrupted() if needs_its_process(stored.row) else stored.row
    # A row from the future was written before the store's clock was set back.
    return order.covers(row._replace(last=order.at) if row.last > now else row)


def _read(order: AnyOrder, offset: int) -> Read:
    """Return the call that finds the rows which *order* may cover."""
    match order:
        case Leave(agent=agent, instance_id=instance_id):
            return Read(keys=[SessionKey(agent, instance_id)], others_only=True)
        case Start(job_id=job_id):
            return Read(keys=[JobKey(job_id)], others_only=True)
        case Forget(account=account) | Drop(account=str(account)):
            listings = [Listing("account", account)]
        case Drop(channels=channels):
            listings = [Listing("channel", channel) for channel in channels]
        case Move(old=old):
            listings = [Listing("channel", old)]
        case _:
            listings = []
    return Read(listings, offset=offset, limit=_ROWS_A_READ, others_only=True)


def _narrowed(order: AnyOrder, found: Found) -> list[AnyOrder]:
    """Keep an order about a whole server to the channels where it meets a row, if any."""
    if not isinstance(order, Drop) or len(order.channels) == 1:
        return [order]
    met = {one.row.channel for one in found.listed if order.matches(one.row)}
    channels = tuple(channel for channel in order.channels if channel in met)
    return [replace(order, channels=channels)] if channels else []
