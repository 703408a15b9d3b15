"""Sends the notices that this process's bots owe. All of it runs on ARTA's loop, but the sends.

A notice is read from state: while a request is pending, the notifier looks at the row that it
names. News of this process's work, and orders, only tell it where to look first. To send, it
claims the request in the store until a deadline, sends, and then deletes it.
"""

import asyncio
import logging
import math
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from arta_core import _runtime
from arta_core._asking import notices
from arta_core._asking.notices import News
from arta_core._asking.questions import Bot, Questions
from arta_core._live.tables import Index
from arta_core._live.work import Work
from arta_core._model.errors import Faults, StoreUnavailable, Undeliverable
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import Drop, Forget, Move, Order, Requested, Reset, Withdrawn
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.requests import (
    Request,
    Value,
    digest,
    group_for,
    request_in,
)
from arta_core._model.rows import JobKey, Row, RowKey, Scope, SessionKey, key_of, merged
from arta_core._model.status import Phase, is_live, is_unfinished
from arta_core._runtime import steady
from arta_core._store.backend import MAX_IN_GROUP, Backend, group_of
from arta_core._words.names import safe_name
from arta_core._words.notices import notice_text
from arta_core._words.text import clip, units

# Seconds of real time.
TICK = 0.05  # News waits for the next tick, so that what belongs together makes one message.
POLL_EVERY = 0.5
BOT_GAP = 0.04  # Between any two messages of one bot. Telegram allows about 30 a second.
SEND_TIMEOUT = 30
RETRY_STORE_AFTER = 0.25
MISSING_FOR = 2.0  # A row can be missing for a moment, as it passes from one process to another.
# Seconds by the registry's clock.
CHAT_GAP = 3.0  # Between two messages to one chat. Telegram allows 20 a minute in a group.
CLAIM = SEND_TIMEOUT + 5
MAX_BACK_OFF = 300
DAY = 24 * 3600  # How long a notice is tried, and how long lost contact may take to return.

BATCH = 100  # Rows or requests in one call to the store. A tick polls one batch.
MAX_SENDS_AT_ONCE = 64  # Of one bot.
MAX_TRIES = 2  # Sends of one notice that may have arrived.

log = logging.getLogger("arta_core")


@dataclass(eq=False)
class _Pending:
    """A request that a bot here owes. The store has the original."""

    request: Request
    sender: "_Sender"
    stored: str | None  # The store's text, as last seen.
    resets: int  # The backend's count at that time.
    renew_at: float
    row: Row | None = None  # Its work, as last seen.
    missing_since: float | None = None


@dataclass(eq=False)
class _Sender:
    """One bot that sends notices, and how fast it may."""

    via: str
    bot: Bot
    loop: _runtime.Loop
    faults: Faults
    is_loaded: bool = False
    hurried: int = 0  # How many shutdowns are waiting for it.
    next_send: float = 0.0
    due: dict[str, dict[_Pending, None]] = field(default_factory=dict)  # By account, in turn.
    sending: dict[str, "asyncio.Task[None]"] = field(default_factory=dict)  # By account.
    # By chat: when it takes another message, and how many it has refused in a row.
    pauses: BoundedMap[str, tuple[float, int]] = field(
        default_factory=lambda: BoundedMap(MAX_IN_GROUP)
    )

    def is_direct(self, asker: Origin) -> bool:
        return self.bot.platform.notice_place(asker) == "direct"

    def chat_of(self, asker: Origin) -> str:
        return f"direct {asker.account}" if self.is_direct(asker) else asker.channel

    def thread_of(self, asker: Origin) -> tuple[str, str | None]:
        return self.chat_of(asker), None if self.is_direct(asker) else asker.thread


class Notifier:
    """It has a task only while a request is pending."""

    def __init__(self, backend: Backend, questions: Questions, faults: Faults) -> None:
        self._backend, self._registry = backend, backend.registry
        self._questions, self._faults = questions, faults
        self._begin()
        self._registry.order_listeners.append(_runtime.weakly(self._hear_order))
        self._registry.news_listeners.append(_runtime.weakly(self._hear_news))
        _runtime.after_fork(self._begin)
        _runtime.at_exit("callbacks", self._flush_at_exit)

    def _begin(self) -> None:
        self._id = uuid.uuid4().hex[:12]
        self._senders: dict[str, _Sender] = {}
        self._is_running = threading.Lock()  # Held for as long as there is a task.
        self._has_requests = self._backend.shared  # Until then, there is nothing to load.
        # From other threads.
        self._orders: deque[Order] = deque()
        self._news: deque[Work] = deque()
        self._withdrawn = BoundedMap[str, float](MAX_IN_GROUP)  # When, by name.
        # On ARTA's loop only.
        self._pending: dict[str, _Pending] = {}
        self._index = Index[_Pending]()  # By work, account and channel.
        self._served: set[_Sender] = set()
        self._to_look_at: dict[_Pending, None] = {}
        self._to_poll: deque[_Pending] = deque()
        self._to_save: dict[_Pending, None] = {}
        self._to_delete: dict[str, Request] = {}
        self._poll_at, self._ticks = 0.0, 0

    # Any thread may call these.

    def serve(self, via: str, bot: Bot, faults: Faults) -> None:
        """Have *bot* send what *via* owes, on the calling loop if there is one."""
        loop, earlier = _runtime.running_loop() or _runtime.own_loop(), self._senders.get(via)
        if earlier is None or earlier.bot is not bot or earlier.loop is not loop:
            self._senders[via] = _Sender(via, bot, loop, faults)
            self._wake()

    def stop_serving(self, bot: Bot) -> None:
        for sender in self._senders_of(bot):
            self._senders.pop(sender.via, None)

    def place_for(self, asker: Origin | None) -> str | None:
        """Return where a notice for *asker* would go, or None if nothing here can send one."""
        if asker is None or asker.account is None:
            return None
        sender = self._senders.get(asker.via or "")
        return None if sender is None else sender.bot.platform.notice_place(asker)

    def flush(self, bot: Bot | None = None, seconds: float = _runtime.EXIT_WAIT) -> Future[None]:
        """Send what is due, of one bot or all. The result is done within *seconds*."""
        senders = self._senders_of(bot)
        if (senders and self._has_requests) or self._is_running.locked():
            return _runtime.spawn(self._flush(senders, seconds))
        nothing = Future[None]()
        nothing.set_result(None)
        return nothing

    def finish(self, bot: Bot) -> Future[None]:
        """Do as `flush`, and then stop serving *bot*."""
        senders = self._senders_of(bot)
        if not (senders and self._has_requests):
            self.stop_serving(bot)
            return self.flush(bot, 0)

        async def finish() -> None:
            await self._flush(senders, _runtime.EXIT_WAIT)
            self.stop_serving(bot)

        return _runtime.spawn(finish())

    def _senders_of(self, bot: Bot | None) -> list[_Sender]:
        return [one for one in list(self._senders.values()) if bot is None or one.bot is bot]

    def _flush_at_exit(self) -> Future[None] | None:
        return (
            self.flush() if any(one.loop.is_running() for one in self._senders_of(None)) else None
        )

    def _hear_order(self, order: Order) -> None:
        if isinstance(order, Withdrawn):
            for name in order.names:
                self._withdrawn.put(name, order.at)
        is_new = isinstance(order, Requested | Reset)
        self._has_requests |= is_new
        is_mine = is_new or self._is_running.locked()
        if self._senders and is_mine and isinstance(order, _OF_REQUESTS):
            self._orders.append(order)
            self._wake()

    def _hear_news(self, work: Work) -> None:
        if self._is_running.locked():
            self._news.append(work)

    def _wake(self) -> None:
        if self._has_requests and self._is_running.acquire(blocking=False):
            _runtime.spawn(self._run())

    # Each tick

    async def _run(self) -> None:
        while True:
            pause = RETRY_STORE_AFTER
            with self._faults.contained("send notices"), suppress(StoreUnavailable):
                await self._tick()
                pause = TICK
            self._ticks += 1
            if not (self._pending or self._is_busy()):
                break
            await asyncio.sleep(pause)
        self._is_running.release()
        if self._is_busy():  # What came in just now found a task, and so started none.
            self._wake()

    async def _tick(self) -> None:
        self._let_go_of_old_senders()
        for sender in self._served:
            self._start_sends(sender)
        for sender in self._senders_of(None):
            if not sender.is_loaded:
                await self._load(sender)
        await self._follow_orders()
        if self._pending:
            self._registry.tell_of_stalls()
        self._follow_news()
        await self._look_at_rows()
        await self._write_changes()

    def _is_busy(self) -> bool:
        """Tell whether there is anything to do but to wait for news."""
        if not self._senders:  # Nobody is left to keep the store's threads alive for.
            return any(sender.sending for sender in self._served)
        waiting = self._orders or self._to_look_at or self._to_save or self._to_delete
        unloaded = any(not sender.is_loaded for sender in self._senders_of(None))
        return bool(waiting) or unloaded or any(sender.sending for sender in self._served)

    def _let_go_of_old_senders(self) -> None:
        for sender in self._senders_of(None):
            if sender.loop.is_closed() and self._senders.get(sender.via) is sender:
                del self._senders[sender.via]
        old = {one for one in self._served if self._senders.get(one.via) is not one}
        if old := {sender for sender in old if not sender.sending}:
            self._served -= old
            for pending in [one for one in self._pending.values() if one.sender in old]:
                self._remove(pending)

    async def _flush(self, senders: list[_Sender], seconds: float) -> None:
        for sender in senders:
            sender.hurried += 1
        self._to_look_at |= {one: None for one in self._pending.values() if one.sender in senders}
        try:
            async with asyncio.timeout(seconds):
                if self._registry.tables.requests:
                    await self._backend.flush()
                await self.rest()
        except (TimeoutError, StoreUnavailable):
            for task in [task for sender in senders for task in sender.sending.values()]:
                task.cancel()
        finally:
            for sender in senders:
                sender.hurried -= 1

    async def rest(self) -> None:
        """Wait until all news so far has been acted on, as far as the chats' pauses allow."""
        self._wake()
        ticks = self._ticks
        while self._is_running.locked():
            senders = self._senders_of(None)
            is_busy = self._is_busy() or self._news or any(any(self._ready(s)) for s in senders)
            if self._ticks > ticks and not is_busy and senders:
                return
            await asyncio.sleep(TICK / 5)

    # Keeping the requests in step with the store

    async def _load(self, sender: _Sender) -> None:
        if any(one.via == sender.via and one is not sender for one in self._served):
            return  # The bot that it replaces is still sending.
        self._served.add(sender)
        resets, stored = self._backend.resets, await self._backend.group(group_for(sender.via))
        known = (name for name, one in self._pending.items() if one.sender is sender)
        for name in [*known, *(name for name in stored if name not in self._pending)]:
            self._take(sender, name, stored.get(name))
        sender.is_loaded = resets == self._backend.resets

    async def _read(self, names: Iterable[str]) -> None:
        senders = {group_for(sender.via): sender for sender in self._served}
        own = [name for name in names if group_of(name) in senders]
        for start in range(0, len(own), 10 * BATCH):
            for name, text in (await self._backend.get(own[start : start + 10 * BATCH])).items():
                self._take(senders[group_of(name) or ""], name, text)

    def _take(self, sender: _Sender, name: str, text: str | None) -> None:
        """Take in what the store has under *name*. If what is here is newer, that is saved."""
        pending, stored, resets = (
            self._pending.get(name),
            request_in(name, text),
            self._backend.resets,
        )
        request = pending.request if pending else stored
        if request is None or (pending is not None and pending.stored == text and text):
            return
        withdrawn = self._withdrawn.get(name)
        if withdrawn is not None and self._is_older(request, withdrawn):
            self._end(pending or _Pending(request, sender, text, resets, 0))  # It has come back.
        elif pending is None:
            self._add(_Pending(request, sender, text, resets, request.asked + DAY))
        elif stored is None and pending.resets == resets and pending.stored is not None:
            self._remove(pending)  # Another process has sent it.
        else:
            pending.stored, pending.resets = text, resets
            is_foreign = stored is not None and stored.writer != self._id
            if stored is not None and is_foreign and stored.version >= request.version:
                self._to_save.pop(pending, None)
                self._set(pending, stored)
            else:
                self._to_save[pending] = None

    def _is_older(self, request: Request, time: float) -> bool:
        return request.asked <= time + self._backend.offset()

    def _add(self, pending: _Pending) -> None:
        self._pending[pending.request.name] = pending
        for key in _keys_of(pending.request):
            self._index.add(key, pending)
        self._to_look_at[pending] = None

    def _remove(self, pending: _Pending) -> None:
        if self._is_pending(pending):
            del self._pending[pending.request.name]
            for key in _keys_of(pending.request):
                self._index.remove(key, pending)
            self._to_save.pop(pending, None)
            self._to_look_at.pop(pending, None)
            self._set_due(pending, False)

    def _is_pending(self, pending: _Pending) -> bool:
        return self._pending.get(pending.request.name) is pending

    def _set(self, pending: _Pending, request: Request) -> None:
        before, after = _keys_of(pending.request), _keys_of(request)
        for key in before - after:
            self._index.remove(key, pending)
        for key in after - before:
            self._index.add(key, pending)
        pending.request = request

    def _change(self, pending: _Pending, request: Request | None) -> None:
        """Change or end a request here, and soon in the store."""
        if not self._is_pending(pending):
            return
        if request is None:
            self._end(pending)
        else:
            self._set(pending, request._replace(version=pending.request.version))
            self._to_save[pending] = None

    def _end(self, pending: _Pending) -> None:
        self._remove(pending)
        self._withdrawn.put(pending.request.name, self._registry.now())
        self._to_delete[pending.request.name] = pending.request

    def _drop(self, dropped: Sequence[_Pending], cause: str) -> None:
        for pending in dropped:
            self._end(pending)
        if dropped:
            count = "a notice is" if len(dropped) == 1 else f"{len(dropped)} notices are"
            log.warning("%s dropped: %s", count, cause)

    async def _write_changes(self) -> None:
        while ended := list(islice(self._to_delete.values(), 2 * BATCH)):
            await notices.withdraw(self._backend, ended)
            for request in ended:
                self._to_delete.pop(request.name, None)
        batch = [one for one in islice(self._to_save, 5 * BATCH) if not self._is_sending(one)]
        for start in range(0, len(batch), BATCH):
            await self._save({one: one.request for one in batch[start : start + BATCH]}, {}, {})

    async def _save(
        self,
        changes: dict[_Pending, Request],
        seen: dict[str, str | None],
        also: dict[str, Value],
    ) -> bool:
        """Store *changes* at once, unless another process has been at one. Then take that in."""
        changes = {
            one: request._replace(version=one.request.version + 1, writer=self._id)
            for one, request in changes.items()
            if self._is_pending(one)
        }
        before = {one: one.request for one in changes}
        values = {name: value for one in changes.values() for name, value in one.values().items()}
        seen = seen | {one.request.name: one.stored for one in changes}
        if not await self._backend.swap(seen, values | also):
            await self._read(one.request.name for one in changes)
            return False
        if restored := tuple(one.request.name for one in changes if one.stored is None):
            self._backend.announce(Requested(self._registry.now(), restored))
        for pending, request in changes.items():
            pending.stored, pending.resets = values[request.name].text, self._backend.resets
            pending.renew_at = self._backend.now() + DAY
            if not self._is_pending(pending):  # It has ended meanwhile, perhaps before this write.
                if request.name in self._withdrawn:
                    self._to_delete[request.name] = request
            elif pending.request is before[pending]:
                self._to_save.pop(pending, None)
                self._set(pending, request)
        return True

    async def _follow_orders(self) -> None:
        orders = list(self._orders)
        await self._read(
            {name for one in orders if isinstance(one, Requested) for name in one.names}
        )
        for order in orders:
            self._orders.popleft()
            self._follow(order)

    def _follow(self, order: Order) -> None:
        match order:
            case Withdrawn():
                for pending in filter(None, map(self._pending.get, order.names)):
                    if self._is_older(pending.request, order.at):
                        self._remove(pending)
            case Forget() | Drop():
                keys = [order.account] if isinstance(order, Forget) else map(_in, order.channels)
                for pending in {one for key in keys for one in self._index.get(key)}:
                    if self._is_older(pending.request, order.at) and pending.request.is_ended_by(
                        order
                    ):
                        self._end(pending)
            case Move():
                for pending in self._index.get(_in(order.old)):
                    self._change(pending, pending.request.moved(order))
            case Reset():
                for sender in self._served:
                    sender.is_loaded = False

    # Looking for news

    def _follow_news(self) -> None:
        while self._news:
            work = self._news.popleft()
            for pending in self._index.get(work.id):
                self._to_look_at[pending] = None
                if work.job is None and work.outcome is not None:  # Its session may be gone too.
                    with self._registry.lock as now:
                        pending.row = self._registry.row(work, now)

    async def _look_at_rows(self) -> None:
        if not self._to_poll and steady() >= self._poll_at:
            self._to_poll, self._poll_at = deque(self._pending.values()), steady() + POLL_EVERY
        polled = [self._to_poll.popleft() for _ in range(min(BATCH, len(self._to_poll)))]
        urgent = list(islice(self._to_look_at, 10 * BATCH))
        for start in range(0, len(urgent), BATCH):
            await self._look_at(urgent[start : start + BATCH])
        await self._look_at(polled)

    async def _look_at(self, batch: Iterable[_Pending]) -> dict[_Pending, News]:
        """Read the work of *batch*, and note for which there is news."""
        batch = list(filter(self._is_pending, batch))
        page = await self._backend.rows(list({self._key_of(one.request) for one in batch}))
        rows, found = {key_of(row): row for row in page.rows}, {}
        for pending in batch:
            work = notices.work_of(pending.request, rows.get(self._key_of(pending.request)))
            if work is None and pending.request.session is not None and page.complete:
                work = await self._search(pending)
            self._to_look_at.pop(pending, None)
            # While the store lacks rows, and orders that it has lost, only a wait can tell more.
            if page.complete and self._is_pending(pending) and (news := self._judge(pending, work)):
                found[pending] = news
            self._set_due(pending, pending in found and self._is_pending(pending))
        return found

    def _key_of(self, request: Request) -> RowKey:
        if request.session is None:
            return JobKey(request.work)
        return SessionKey(request.agent or self._registry.agent, request.session)

    async def _search(self, pending: _Pending) -> Row | None:
        """Look for a turn in its owner's other sessions, as its chat may have got a new id."""
        if pending.request.lost is not None:
            return None
        page = await self._backend.read(Scope(frozenset({pending.request.owner})), None, 0, BATCH)
        works = (notices.work_of(pending.request, row) for row in merged(page.rows))
        if (work := next(filter(None, works), None)) is not None:
            self._change(pending, pending.request._replace(session=work.id, agent=work.agent))
        return work

    def _judge(self, pending: _Pending, work: Row | None) -> News | None:
        """Return a request's news, given its work as it is now, and keep it up to date."""
        now, offset = self._registry.now(), self._backend.offset()
        if work is not None:
            pending.row, pending.missing_since = work, None
        else:
            work = self._in_place_of_missing(pending, now)
        request = pending.request
        if work is None:
            if now + offset - request.asked >= 7 * DAY and now + offset >= pending.renew_at + DAY:
                self._drop([pending], "its job has left the queue's list, and has not started")
            return None
        if request.lost is not None and is_unfinished(work.phase):
            self._change(pending, request._replace(lost=None))
        elif request.lost is not None and notices.is_lost(work):
            if now + offset - request.lost >= DAY:
                self._end(pending)
        elif work.phase is Phase.LEFT_WAITING and notices.is_told_of(request, work, offset):
            self._end(pending)
        elif now + offset >= pending.renew_at:
            self._change(pending, request)
        return (
            notices.news_of(pending.request, work, now, offset)
            if self._is_pending(pending)
            else None
        )

    def _in_place_of_missing(self, pending: _Pending, now: float) -> Row | None:
        """Return what is known of work that has no row. A job may just be waiting in its queue."""
        last_seen, request = pending.row, pending.request
        if last_seen is not None and not is_unfinished(last_seen.phase):
            return last_seen
        pending.missing_since = pending.missing_since or steady()
        if steady() - pending.missing_since < MISSING_FOR:
            return None
        if request.session is not None:
            return notices.lost_turn(request, self._registry.agent, now)
        return last_seen.interrupted() if last_seen and is_live(last_seen.phase) else None

    def _set_due(self, pending: _Pending, is_due: bool) -> None:
        due, account = pending.sender.due, pending.request.asker.account or ""
        if is_due:
            due.setdefault(account, {})[pending] = None
        elif pending in due.get(account, ()):
            del due[account][pending]
            if not due[account]:
                del due[account]

    # Sending

    def _ready(self, sender: _Sender) -> Iterable[_Pending]:
        """Yield one request that may be sent now for each account, so that they take turns."""
        now = self._backend.now()

        def is_ready(pending: _Pending) -> bool:
            request = pending.request
            until, refusals = sender.pauses.get(sender.chat_of(request.asker)) or (0, 0)
            is_paused = now < until and (refusals > 0 or not sender.hurried)
            return not is_paused and now >= (request.claimed_until or 0)

        for account, due in sender.due.items() if sender.loop.is_running() else ():
            if account not in sender.sending:
                yield from islice(filter(is_ready, due), 1)

    def _start_sends(self, sender: _Sender) -> None:
        if self._senders.get(sender.via) is not sender:
            return
        for pending in list(islice(self._ready(sender), MAX_SENDS_AT_ONCE - len(sender.sending))):
            account = pending.request.asker.account or ""
            sender.due[account] = sender.due.pop(account)
            task = asyncio.create_task(self._deliver_in_turn(sender, pending.request.asker))
            sender.sending[account] = task
            task.add_done_callback(lambda _, account=account: sender.sending.pop(account))  # type: ignore[misc]

    def _is_sending(self, pending: _Pending) -> bool:
        return pending.request.asker.account in pending.sender.sending

    async def _deliver_in_turn(self, sender: _Sender, asker: Origin) -> None:
        start = max(sender.next_send, steady())
        sender.next_send = start + BOT_GAP
        await asyncio.sleep(start - steady())
        with sender.faults.contained("send notices"), suppress(StoreUnavailable):
            await self._deliver(sender, asker)
            return
        await asyncio.sleep(RETRY_STORE_AFTER)

    async def _deliver(self, sender: _Sender, asker: Origin) -> None:
        """Send one message, with the news that is due for *asker* in that chat."""
        chat, backend = sender.chat_of(asker), self._backend
        gap = f"notified/{digest(asker.via, chat)}"
        seen = await backend.get([gap])
        until, refusals = sender.pauses.get(chat) or (0, 0)
        if not sender.hurried:
            until = max(until, min(_time_in(seen[gap]), backend.now()) + CHAT_GAP)
        if backend.now() < until and (refusals or not sender.hurried):
            sender.pauses.put(chat, (until, refusals))
            return
        if not (due := await self._news_for(sender, asker)):
            return
        text, due = self._message(sender, asker, due)
        before, now = {pending: pending.request for pending in due}, backend.now()
        claims = {pending: _claimed(pending.request, news, now) for pending, news in due.items()}
        if not await self._save(claims, seen, {gap: Value(repr(now), 10 * CHAT_GAP)}):
            return
        if all(map(self._is_pending, due)) and self._senders.get(sender.via) is sender:
            self._after_sending(sender, chat, due, await self._send(sender, asker, text))
        else:  # A `forget` or a detach has just come between.
            for pending, request in before.items():
                self._change(pending, request)

    async def _news_for(self, sender: _Sender, asker: Origin) -> dict[_Pending, News]:
        """Return the news for one message, read afresh: only what its asker may read there now."""
        own = [
            pending
            for pending in self._index.get(asker.account or "")
            if pending.sender is sender
            and pending.request.asker.account == asker.account
            and sender.thread_of(pending.request.asker) == sender.thread_of(asker)
        ]
        if not (self._questions.access.serves(asker) and sender.bot.platform.notice_place(asker)):
            self._drop(own, "the bot does not serve its asker, or has no way to reach them")
            return {}
        scope = await self._questions.own_scope(asker, asker.private or sender.is_direct(asker))
        found, now = await self._look_at(own), self._backend.now()
        hidden = [pending for pending, news in found.items() if not scope.owns(news.row)]
        self._drop(hidden, "its asker may no longer see that work there")
        due = {}
        for pending, news in found.items():
            request = pending.request
            if not self._is_pending(pending) or now < (request.claimed_until or 0):
                continue
            if request.news == news.name and request.tries >= MAX_TRIES:
                log.warning("a notice may not have arrived: the platform confirmed neither try")
                self._told(pending, news)
            elif request.news == news.name and now - (request.first_try or now) >= DAY:
                self._drop([pending], "the platform has refused it for a day")
            else:
                due[pending] = news
        return due

    def _message(
        self, sender: _Sender, asker: Origin, due: dict[_Pending, News]
    ) -> tuple[str, dict[_Pending, News]]:
        """Return the text for as much of *due* as one message holds, and which part that is."""
        reader, limit = self._questions.reader(asker, sender.bot), sender.bot.platform.reply_limit
        now, works = self._registry.now(), list(dict.fromkeys(one.request.work for one in due))
        among = [news.row for news in due.values()]
        while True:
            part = {one: news for one, news in due.items() if one.request.work in works}
            head = []
            if not (asker.private or sender.is_direct(asker)) and asker.human != UNKNOWN:
                head.append(f"{safe_name(asker.human)}:")  # Others must see whose it is.
            if any(
                one.request.news == news.name and one.request.tries for one, news in part.items()
            ):
                head.append(reader.say("notice.repeat"))
            rows = [news.row for news in part.values()]
            room = max(limit - units("\n".join([*head, ""])), 1)
            body = notice_text(rows, reader, now, room if len(works) == 1 else 10**6, among)
            if len(works) == 1 or units(body) <= room:
                return clip("\n".join([*head, body]), limit), part
            works = works[: min(len(works) - 1, max(len(works) * room // units(body), 1))]

    async def _send(self, sender: _Sender, asker: Origin, text: str) -> Undeliverable | None:
        """Send on the bot's own loop. Return why it may not have arrived, or None if it has."""
        begun = threading.Lock()

        async def send() -> Undeliverable | None:
            with sender.faults.contained("send a notice"):
                try:
                    if begun.acquire(blocking=False):
                        await sender.bot.platform.send_notice(asker, text)
                except Undeliverable as refusal:
                    return refusal
                return None
            return Undeliverable()

        # The host's loop may have closed, may be blocked, or may cancel all its tasks.
        with suppress(RuntimeError, TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(SEND_TIMEOUT):
                return await asyncio.wrap_future(_runtime.spawn(send(), sender.loop))
        return Undeliverable(retry_after=0 if begun.acquire(blocking=False) else None)

    def _after_sending(
        self, sender: _Sender, chat: str, due: dict[_Pending, News], refusal: Undeliverable | None
    ) -> None:
        now = self._backend.now()
        if refusal is None:
            sender.pauses.pop(chat)
            for pending, news in due.items():
                self._told(pending, news)
        elif refusal.closed:
            asker = next(iter(due)).request.asker
            near = {*self._index.get(_in(asker.channel)), *self._index.get(asker.account or "")}
            closed = [
                p for p in near if p.sender is sender and sender.chat_of(p.request.asker) == chat
            ]
            self._drop(closed, "the chat takes no more messages")
        else:
            _, refusals = sender.pauses.get(chat) or (0, 0)
            back_off = min(CHAT_GAP * 2 ** min(refusals, 10), MAX_BACK_OFF)
            sender.pauses.put(chat, (now + max(refusal.retry_after or 0, back_off), refusals + 1))
            for pending in due:
                tries = pending.request.tries - (refusal.retry_after is not None)
                self._change(pending, pending.request._replace(tries=tries, claimed_until=None))

    def _told(self, pending: _Pending, news: News) -> None:
        request = pending.request  # Its chat may have moved since the news was read.
        moved = {"asker": request.asker, "channel": request.channel, "session": request.session}
        self._change(pending, news.remains and news.remains._replace(**moved))  # type: ignore[arg-type]
        self._set_due(pending, False)
        if self._is_pending(pending):
            self._to_look_at[pending] = None


_OF_REQUESTS = (Requested, Withdrawn, Forget, Drop, Move, Reset)


def _claimed(request: Request, news: News, now: float) -> Request:
    """Return *request* with one more try counted in advance, as a crash would leave it."""
    if request.news != news.name:
        request = request._replace(news=news.name, tries=0, first_try=now)
    return request._replace(tries=request.tries + 1, claimed_until=now + CLAIM)


def _in(channel: str | None) -> str:
    return f"in {channel}"


def _keys_of(request: Request) -> set[str]:
    return {request.work, *request.accounts, _in(request.asker.channel), _in(request.channel)}


def _time_in(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return -math.inf
