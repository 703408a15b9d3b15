"""The notices that one bot owes: its copy of their requests, and which of them have news.

A notice is read from state. While a request is pending, this looks at the row that it names.
News of this process's work, and orders, only tell it where to look first. It runs on ARTA's loop.
"""

import logging
import math
import uuid
from collections import OrderedDict, deque
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from arta_core._asking import notices
from arta_core._asking.notices import News
from arta_core._live.tables import Index
from arta_core._live.work import Work
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import Drop, Forget, Move, Order, Requested, Reset, Withdrawn
from arta_core._model.requests import LIFETIME, Request, Value, group_for, request_in
from arta_core._model.rows import JobKey, Row, RowKey, Scope, SessionKey, SessionRow, key_of, merged
from arta_core._model.status import Phase, is_live, is_unfinished
from arta_core._runtime import steady
from arta_core._store.backend import MAX_IN_GROUP, Backend, group_of, within
from arta_core._store.driver import MAX_ORDERS

BATCH = 100  # Rows or requests in one call to the store. Each catch-up polls one batch.
POLL_EVERY = 0.5  # Seconds of real time, as are the next two.
MISSING_FOR = 2.0  # A row can be missing for a moment, as it passes from one process to another.
LOAD_PATIENCE = 30
STALLS_SHARE = 0.02  # Of the time goes into looking for this process's stalls.
DAY = 24 * 3600  # How often a request is renewed, and how long lost contact may take to return.

log = logging.getLogger("arta_core")


@dataclass(eq=False, slots=True)
class Pending:
    """A request, of which the store has the original."""

    request: Request
    stored: str | None  # The store's text, as last seen.
    resets: int  # The backend's count at that time.
    renew_at: float
    row: Row | None = None  # Its work, as last seen.
    missing_since: float | None = None


class Owed:
    def __init__(self, via: str, backend: Backend, ended: BoundedMap[str, float]) -> None:
        """*ended* has when requests were withdrawn, by name, and forgotten, by account."""
        self._group, self._ended, self._id = group_for(via), ended, uuid.uuid4().hex[:12]
        self.via = via
        self._backend, self._registry = backend, backend.registry
        self.orders: deque[Order] = deque()  # Any thread may add to these two.
        self.news: deque[Work] = deque()
        self.due: dict[str, dict[Pending, None]] = {}  # Those with news, by their asker's account.
        self.in_line = OrderedDict[str, None]()  # Those accounts join it at each look.
        self._is_loaded = False
        self._to_read: set[str] = set()
        # These may concern requests that are still to be read. Each kind has its own cap, as only
        # a Move that is lost could send a notice astray.
        self._moves, self._drops = deque[Order](maxlen=MAX_ORDERS), deque[Order](maxlen=MAX_ORDERS)
        self._pending: dict[str, Pending] = {}
        self._index = Index[Pending]()  # By work, account and channel.
        self._to_look_at: dict[Pending, None] = {}
        self._to_poll: deque[Pending] = deque()
        self._to_save: dict[Pending, None] = {}
        self._to_delete: dict[str, Request] = {}
        self._poll_at = self._find_stalls_at = 0.0

    def __len__(self) -> int:
        return len(self._pending)

    def __contains__(self, pending: Pending) -> bool:
        return self._pending.get(pending.request.name) is pending

    @property
    def is_behind(self) -> bool:
        unread = self.orders or self.news or self._to_read or self._to_look_at
        return bool(unread) or self.has_changes or not self._is_loaded

    @property
    def has_changes(self) -> bool:
        return bool(self._to_save or self._to_delete)

    def of(self, account: str | None, channel: str | None = None) -> list[Pending]:
        """Return those that concern *account* or *channel*."""
        return list(dict.fromkeys(self._index.get(account or "") + self._index.get(_in(channel))))

    async def catch_up(self) -> None:
        if self._pending and (began := steady()) >= self._find_stalls_at:
            self._registry.tell_of_stalls()  # This reads all running work, under the lock.
            self._find_stalls_at = began + min((steady() - began) / STALLS_SHARE, 1)
        self._follow_news()
        while self.orders:
            self._follow(self.orders.popleft())
        await self._read_new()
        if not self._to_poll and steady() >= self._poll_at:
            self._to_poll, self._poll_at = deque(self._pending.values()), steady() + POLL_EVERY
        urgent = list(islice(self._to_look_at, 10 * BATCH))
        polled = [self._to_poll.popleft() for _ in range(min(BATCH, len(self._to_poll)))]
        for batch in _batches(urgent + polled):
            await self.look_at(batch)

    def look_at_all(self) -> None:
        self._to_look_at |= dict.fromkeys(self._pending.values())
        self.in_line |= dict.fromkeys(self.due)

    # Changes. Each holds here at once, and reaches the store with `write_changes`.

    def change(self, pending: Pending, request: Request | None) -> None:
        """Change a request, or with None end it."""
        if pending not in self:
            return
        if request is None:
            self._remove(pending)
            self._ended.put(pending.request.name, self._registry.now())
            self._to_delete[pending.request.name] = pending.request
        else:
            self._set(pending, request._replace(version=pending.request.version))
            self._to_save[pending] = None

    def told(self, pending: Pending, news: News) -> None:
        self._set_due(pending, False)
        self.change(pending, notices.after(pending.request, news, self._backend.now()))
        if pending in self:
            self._to_look_at[pending] = None

    def drop(self, dropped: Sequence[Pending], cause: str) -> None:
        for pending in dropped:
            self.change(pending, None)
        if dropped:
            count = "a notice is" if len(dropped) == 1 else f"{len(dropped)} notices are"
            log.warning("%s dropped: %s", count, cause)

    async def write_changes(self, busy: Container[str | None]) -> None:
        """*busy* has the accounts whose requests a send is working on."""
        while ended := list(islice(self._to_delete.values(), 2 * BATCH)):
            await notices.withdraw(self._backend, ended)
            for request in ended:
                self._to_delete.pop(request.name, None)
        free = (one for one in self._to_save if one.request.asker.account not in busy)
        for batch in _batches(list(islice(free, 5 * BATCH))):
            await self.save({pending: pending.request for pending in batch}, {}, {})

    async def save(
        self, changes: dict[Pending, Request], seen: dict[str, str | None], also: dict[str, Value]
    ) -> bool:
        """Store *changes* at once, unless another process has been at one. Then take that in."""
        before = {pending: pending.request for pending in changes if pending in self}
        changes = {
            pending: changes[pending]._replace(version=request.version + 1, writer=self._id)
            for pending, request in before.items()
        }
        now, values = self._backend.now(), dict[str, Value]()
        renewed = {one for one in changes if one.stored is None or now >= one.renew_at}
        for pending, request in changes.items():
            values |= request.values() if pending in renewed else {request.name: request.value()}
        seen = seen | {pending.request.name: pending.stored for pending in changes}
        if not await self._backend.swap(seen, values | also):
            await self._read([request.name for request in changes.values()])
            return False
        if restored := tuple(one.request.name for one in changes if one.stored is None):
            self._backend.announce(Requested(self._registry.now(), restored))
        for pending, request in changes.items():
            pending.stored, pending.resets = values[request.name].text, self._backend.resets
            if pending in renewed:
                pending.renew_at = now + DAY
            if pending not in self:  # It has ended meanwhile, perhaps before this write.
                self._to_delete[request.name] = request
            elif pending.request is before[pending]:
                self._to_save.pop(pending, None)
                self._set(pending, request)
            else:  # It has changed meanwhile, and is still to be saved.
                pending.request = pending.request._replace(version=request.version)
        return True

    # Keeping the copy in step

    async def _read_new(self) -> None:
        if self._is_loaded:
            await self._read(list(self._to_read))
        else:
            await self._load()
        self._to_read.clear()
        for order in sorted([*self._moves, *self._drops], key=attrgetter("at")):
            self._apply(order)
        self._moves.clear()
        self._drops.clear()

    async def _load(self) -> None:
        resets = self._backend.resets
        async with within(LOAD_PATIENCE):
            stored = await self._backend.group(self._group)
        for name in [*self._pending, *(name for name in stored if name not in self._pending)]:
            self._take(name, stored.get(name))
        self._is_loaded = resets == self._backend.resets

    async def _read(self, names: Sequence[str]) -> None:
        for start in range(0, len(names), 10 * BATCH):
            for name, text in (await self._backend.get(names[start : start + 10 * BATCH])).items():
                self._take(name, text)

    def _take(self, name: str, text: str | None) -> None:
        """Take in what the store has under *name*. If what is here is newer, that is saved."""
        pending, resets = self._pending.get(name), self._backend.resets
        stored = None if pending and pending.stored == text else request_in(name, text)
        if pending is None and stored is not None:
            pending = self._pending[name] = Pending(stored, text, resets, stored.asked + DAY)
            for key in _keys_of(stored):
                self._index.add(key, pending)
            self._to_look_at[pending] = None
        if pending is None:
            return
        request, is_foreign = pending.request, stored is not None and stored.writer != self._id
        if any(self._is_older(request, self._ended.get(key)) for key in (name, *request.accounts)):
            self.change(pending, None)  # A late write, or an old copy, has brought it back.
        elif pending.stored == text:
            pass
        elif stored is None and pending.resets == resets:
            self._remove(pending)  # Another process has sent it.
        elif stored is not None and is_foreign and stored.version >= request.version:
            self._to_save.pop(pending, None)
            self._set(pending, stored)
        else:
            if stored is None:
                self._set(pending, notices.restored(request, pending.row))
            self._to_save[pending] = None
        pending.stored, pending.resets = text, resets

    def _is_older(self, request: Request, time: float | None) -> bool:
        return time is not None and request.asked <= time + self._backend.offset()

    def _set(self, pending: Pending, request: Request) -> None:
        before, after = _keys_of(pending.request), _keys_of(request)
        for key in before - after:
            self._index.remove(key, pending)
        for key in after - before:
            self._index.add(key, pending)
        pending.request = request

    def _remove(self, pending: Pending) -> None:
        del self._pending[pending.request.name]
        for key in _keys_of(pending.request):
            self._index.remove(key, pending)
        self._to_save.pop(pending, None)
        self._to_look_at.pop(pending, None)
        self._set_due(pending, False)

    def _follow(self, order: Order) -> None:
        """This needs no store, so orders do not pile up while that is away."""
        if isinstance(order, Requested):
            self._to_read.update(name for name in order.names if group_of(name) == self._group)
        if isinstance(order, Reset) or len(self._to_read) > MAX_IN_GROUP:
            self._is_loaded = False
            self._to_read.clear()
        if isinstance(order, Move | Drop):
            (self._moves if isinstance(order, Move) else self._drops).append(order)
        self._apply(order)

    def _apply(self, order: Order) -> None:
        match order:
            case Withdrawn():
                for pending in filter(None, map(self._pending.get, order.names)):
                    if self._is_older(pending.request, order.at):
                        self._remove(pending)
            case Forget() | Drop():
                keys = [order.account] if isinstance(order, Forget) else map(_in, order.channels)
                for one in {pending for key in keys for pending in self._index.get(key)}:
                    if self._is_older(one.request, order.at) and one.request.is_ended_by(order):
                        self.change(one, None)
            case Move():
                for pending in self._index.get(_in(order.old)):
                    self.change(pending, pending.request.moved(order))

    # Looking for news

    def _follow_news(self) -> None:
        while self.news:
            work = self.news.popleft()
            for pending in self._index.get(work.id):
                self._to_look_at[pending] = None
                if work.job is None and work.outcome is not None:  # Its session may be gone too.
                    with self._registry.lock as now:
                        pending.row = self._registry.row(work, now)

    async def look_at(self, batch: Iterable[Pending]) -> dict[Pending, News]:
        """Read the work of *batch* afresh, and return what there is to tell."""
        batch = [pending for pending in batch if pending in self]
        page = await self._backend.rows(list({self._key_of(one.request) for one in batch}))
        rows, found = {key_of(row): row for row in page.rows}, {}
        for pending in batch:
            work = notices.work_of(pending.request, rows.get(self._key_of(pending.request)))
            if work is None and pending.request.session is not None and page.complete:
                work = await self._search(pending)
            self._to_look_at.pop(pending, None)
            # A store that has lost its data has also lost the word of what was sent.
            if page.complete and pending in self and (news := self._judge(pending, work)):
                found[pending] = news
            self._set_due(pending, pending in found)
        return found

    def _key_of(self, request: Request) -> RowKey:
        if request.session is None:
            return JobKey(request.work)
        return SessionKey(request.agent or self._registry.agent, request.session)

    async def _search(self, pending: Pending) -> Row | None:
        """Look for a turn in its owner's other sessions, as its chat may have got a new id."""
        if pending.request.lost is not None:
            return None
        page = await self._backend.read(Scope(frozenset({pending.request.owner})), None, 0, BATCH)
        works = (notices.work_of(pending.request, row) for row in merged(page.rows))
        if (work := next(filter(None, works), None)) is not None:
            self.change(pending, pending.request._replace(session=work.id, agent=work.agent))
        return work

    def _judge(self, pending: Pending, work: Row | None) -> News | None:
        """Return a request's news, given its work as it is now, and keep it up to date."""
        request, now, offset = pending.request, self._backend.now(), self._backend.offset()
        if work is not None:
            pending.missing_since = None
            if work != pending.row:  # To keep each copy would bring on full garbage collections.
                pending.row = work
        elif (work := self._in_place_of_missing(pending)) is None:
            if now >= pending.renew_at - DAY + LIFETIME:
                self.drop([pending], "nothing has been heard of its job for a week")
            return None
        if request.lost is not None and is_unfinished(work.phase):
            self.change(pending, request._replace(lost=None))
        elif notices.is_lost(work) and request.lost is not None and now - request.lost >= DAY:
            self.change(pending, None)
        elif work.phase is Phase.LEFT_WAITING and notices.is_told_of(request, work, offset):
            self.change(pending, None)  # It has ended in the very wait that they know of.
        elif now >= pending.renew_at:
            self.change(pending, request)
        return notices.news_of(pending.request, work, offset) if pending in self else None

    def _in_place_of_missing(self, pending: Pending) -> Row | None:
        """Return what is known of work that has no row. A job may just be waiting in its queue."""
        last_seen = pending.row
        if last_seen is not None and not is_unfinished(last_seen.phase):
            return last_seen
        pending.missing_since = pending.missing_since or steady()
        if steady() - pending.missing_since < MISSING_FOR:
            return None
        if isinstance(last_seen, SessionRow):
            return last_seen.interrupted()
        if pending.request.task is not None:
            return notices.lost_work(pending.request, self._registry.agent, self._registry.now())
        if last_seen is None:
            return None
        # A queued job has left every answer. That is told once, and it has a week to start yet.
        has_expired = self._registry.now() >= (last_seen.expires or math.inf)
        is_lost = is_live(last_seen.phase) or (has_expired and pending.request.lost is None)
        return last_seen.interrupted() if is_lost else None

    def _set_due(self, pending: Pending, is_due: bool) -> None:
        account = pending.request.asker.account or ""
        if is_due:
            self.due.setdefault(account, {})[pending] = None
            self.in_line[account] = None
        elif pending in self.due.get(account, ()):
            del self.due[account][pending]
            if not self.due[account]:
                del self.due[account]
                self.in_line.pop(account, None)


def _batches(pending: list[Pending]) -> Iterable[list[Pending]]:
    return (pending[start : start + BATCH] for start in range(0, len(pending), BATCH))


def _in(channel: str | None) -> str:
    return f"in {channel}" if channel else "nowhere"


def _keys_of(request: Request) -> set[str]:
    channels = filter(None, [request.asker.channel, request.channel])
    return {request.work, *request.accounts, *map(_in, channels)}
