"""Sends the notices that this process's bots owe: claim with a deadline, send, then delete.

All of it runs on ARTA's loop, so that no number of notices holds up a bot's. Only the send itself
runs on that.
"""

import asyncio
import logging
import math
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from arta_core import _runtime
from arta_core._asking.notices import News, may_be_a_repeat
from arta_core._asking.owed import DAY, Owed, Pending
from arta_core._asking.questions import Bot, Questions
from arta_core._live.work import Work
from arta_core._model.errors import Faults, StoreUnavailable, Undeliverable
from arta_core._model.hooks import BoundedMap
from arta_core._model.orders import Drop, Forget, Move, Order, Requested, Reset, Withdrawn
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.requests import Request, Value, digest
from arta_core._model.rows import Row
from arta_core._runtime import EXIT_WAIT, steady
from arta_core._store.backend import MAX_IN_GROUP
from arta_core._words.names import safe_name
from arta_core._words.notices import notice_text
from arta_core._words.text import clip, units

# Seconds of real time.
TICK = 0.05  # News waits for the next tick, so that what belongs together makes one message.
BOT_GAP = 0.04  # Between any two messages of one bot. Telegram allows about 30 a second.
SEND_TIMEOUT = 30
RETRY_STORE_AFTER = 0.25
# Seconds by the registry's clock.
CHAT_GAP = 3.0  # Between two messages to one chat. Telegram allows 20 a minute in a group.
CLAIM = SEND_TIMEOUT + 5
MAX_BACK_OFF = 300

MAX_SENDS_AT_ONCE = 64  # Of one bot.
MAX_TRIES = 2  # Sends of one notice that may have arrived.

_NOT_SERVED = Undeliverable()

# By bot and chat: when that takes another message, and how many it has refused in a row.
Pauses = BoundedMap[tuple[str, str], tuple[float, int]]

log = logging.getLogger("arta_core")


class Notifier:
    """Has a sender for each bot. Any thread may use it."""

    def __init__(self, questions: Questions) -> None:
        self._questions, self._backend = questions, questions.backend
        self._begin()
        self._backend.registry.order_listeners.append(_runtime.weakly(self._hear_order))
        self._backend.registry.news_listeners.append(_runtime.weakly(self._hear_news))
        _runtime.after_fork(self._begin)
        _runtime.at_exit("callbacks", self._flush_at_exit)

    def _begin(self) -> None:
        self._senders: dict[str, Sender] = {}
        self._left: dict[Bot, int] = {}  # How many each bot still owed when it last finished.
        self._ended = BoundedMap[str, float](2 * MAX_IN_GROUP)
        self._pauses = Pauses(MAX_IN_GROUP)  # They outlast a sender, as a bot can start again.
        self._has_requests = self._backend.shared  # Until then, no thread is needed.

    def serve(self, via: str, bot: Bot, faults: Faults) -> None:
        """Have *bot* send what *via* owes, on the calling loop if there is one."""
        loop = _runtime.running_loop() or _runtime.own_loop()
        with self._backend.registry.lock:
            if earlier := self._senders.get(via):
                if earlier.bot is bot and earlier.loop is loop and not earlier.is_closed:
                    return
                earlier.is_closed = True
            self._left.pop(bot, None)
            owed = Owed(via, self._backend, self._ended)
            sender = Sender(bot, loop, owed, self._pauses, self._questions, faults)
            self._senders[via] = sender
        if self._has_requests:
            sender.wake()

    def stop_serving(self, bot: Bot) -> None:
        with self._backend.registry.lock:
            for via in [via for via, sender in self._senders.items() if sender.bot is bot]:
                self._senders.pop(via).is_closed = True

    def give_up(self, bot: Bot) -> None:
        """Log what *bot* has finished without sending, unless a store keeps it."""
        if (count := self._left.pop(bot, 0)) and not self._backend.shared:
            log.warning(
                "notices still owed at this shutdown, with no store to keep them: %d", count
            )

    def place_for(self, asker: Origin | None) -> str | None:
        """Return where a notice for *asker* would go, or None if nothing here can send one."""
        if asker is None or asker.account is None:
            return None
        sender = self._senders.get(asker.via or "")
        return None if sender is None else sender.bot.platform.notice_place(asker)

    def flush(self, seconds: float = EXIT_WAIT, *, hurry: bool = True) -> Future[None]:
        """Send what is due. The result is done within *seconds*. To *hurry* skips a chat's gap."""
        return self._flush(self._open_senders(), seconds, hurry=hurry, close=False)

    def finish(self, bot: Bot, *, last: bool) -> Future[None]:
        """Do as `flush` for one bot, and then stop serving it."""
        senders = [sender for sender in self._open_senders() if sender.bot is bot]
        for sender in senders:  # A library may close its loop without ending the host's tasks.
            self._backend.registry.cut_short(sender.owed.via, with_handlers=False)
        return self._flush(senders, EXIT_WAIT, hurry=True, close=True, last=last)

    def _flush(
        self,
        senders: list["Sender"],
        seconds: float,
        *,
        hurry: bool,
        close: bool,
        last: bool = True,
    ) -> Future[None]:
        async def flush() -> None:
            await asyncio.gather(*(sender.flush(seconds, hurry) for sender in senders))
            end()

        def end() -> None:
            for sender in senders if close else ():
                self.stop_serving(sender.bot)
                self._left[sender.bot] = self._left.get(sender.bot, 0) + len(sender.owed)
                if last:
                    self.give_up(sender.bot)

        if senders and self._has_requests:
            return _runtime.spawn(flush())
        end()
        nothing = Future[None]()
        nothing.set_result(None)
        return nothing

    def _flush_at_exit(self) -> Future[None]:
        for bot in list(self._left):
            self.give_up(bot)
        running = [sender for sender in self._open_senders() if sender.loop.is_running()]
        for sender in running:  # Its handlers are on threads that the exit does not wait for.
            if not self._backend.shared:  # Else they read as interrupted, and may run again.
                self._backend.registry.cut_jobs_short(sender.owed.via)
            self._backend.registry.cut_short(sender.owed.via, with_handlers=True)
        return self._flush(running, EXIT_WAIT, hurry=True, close=True)

    def _open_senders(self) -> list["Sender"]:
        return [sender for sender in list(self._senders.values()) if not sender.is_closed]

    def _hear_order(self, order: Order) -> None:
        if isinstance(order, Withdrawn | Forget):
            for key in order.names if isinstance(order, Withdrawn) else [order.account]:
                self._ended.put(key, max(order.at, self._ended.get(key) or -math.inf))
        is_new = isinstance(order, Requested | Reset)
        self._has_requests |= is_new
        if is_new or isinstance(order, Withdrawn | Forget | Drop | Move):
            for sender in self._open_senders():
                if is_new or sender.is_running:
                    sender.owed.orders.append(order)
                    sender.wake()

    def _hear_news(self, work: Work) -> None:
        for sender in self._open_senders():
            if sender.is_running:
                sender.owed.news.append(work)


class Sender:
    """Sends one bot's notices, as fast as its platform allows. It has a task while it owes any."""

    def __init__(
        self,
        bot: Bot,
        loop: _runtime.Loop,
        owed: Owed,
        pauses: Pauses,
        questions: Questions,
        faults: Faults,
    ) -> None:
        self.bot, self.loop, self.owed, self.is_closed = bot, loop, owed, False
        self._questions, self._backend, self._faults = questions, questions.backend, faults
        self._running = threading.Lock()  # Held for as long as there is a task.
        self._ticks = 0
        self._hurried = 0  # How many shutdowns are waiting for it.
        self._next_send = 0.0
        self._sending: dict[str, asyncio.Task[None]] = {}  # By account: each has one at a time.
        self._pauses = pauses

    @property
    def is_running(self) -> bool:
        return self._running.locked()

    def wake(self) -> None:
        """Any thread may call this."""
        if self._running.acquire(blocking=False):
            _runtime.spawn(self._run())

    async def _run(self) -> None:
        owed, pause = self.owed, 0.0
        # Once closed, it only records what it has sent. If the store is away, a claim runs out.
        while self._sending or (
            owed.has_changes and pause <= TICK if self.is_closed else owed or owed.is_behind
        ):
            await asyncio.sleep(pause)
            pause = RETRY_STORE_AFTER + TICK
            with self._faults.contained("send notices"), suppress(StoreUnavailable):
                self.is_closed |= self.loop.is_closed()
                if not self.is_closed:
                    self._start_sends()
                    await owed.catch_up()
                await owed.write_changes(self._sending)
                pause = TICK
            self._ticks += 1
        self._running.release()
        if owed.orders and not self.is_closed:  # It came just now, and found a task.
            self.wake()

    async def flush(self, seconds: float, hurry: bool) -> None:
        """Wait until all news so far has been acted on, as far as the chats' pauses allow."""
        self._hurried += hurry
        try:
            async with asyncio.timeout(seconds):
                if self._backend.registry.tables.requests:  # Some may not be stored yet.
                    await self._backend.flush()
                self.owed.look_at_all()
                self.wake()
                ticks = self._ticks
                while self.is_running and (self._ticks == ticks or self._is_busy()):  # noqa: ASYNC110
                    await asyncio.sleep(TICK / 5)
        except (TimeoutError, StoreUnavailable):
            for task in self._sending.values() if hurry else ():
                task.cancel()
        finally:
            self._hurried -= hurry

    def _is_busy(self) -> bool:
        return bool(self._sending) or self.owed.is_behind or any(map(self._ready, self.owed.due))

    # Who is next

    def _ready(self, account: str) -> Origin | None:
        """Return one of *account*'s askers whose notice may be sent now."""
        if account in self._sending or not self.loop.is_running():
            return None
        now, requests = self._backend.now(), [one.request for one in self.owed.due[account]]
        claimed = _claimed_work(requests, now)
        askers = (request.asker for request in requests if request.work not in claimed)
        return next((asker for asker in askers if not self._is_paused(asker, now)), None)

    def _is_paused(self, asker: Origin, now: float) -> bool:
        until, refusals = self._pauses.get(self._chat_of(asker)) or (0, 0)
        return now < until and (refusals > 0 or not self._hurried)

    def _start_sends(self) -> None:
        """An account that is not ready leaves the line, until the next look at its work."""
        while self.owed.in_line and len(self._sending) < MAX_SENDS_AT_ONCE:
            account, _ = self.owed.in_line.popitem(last=False)
            if asker := self._ready(account):
                self._sending[account] = asyncio.create_task(self._deliver_in_turn(asker))
                self._sending[account].add_done_callback(partial(self._end_send, account))

    def _end_send(self, account: str, _: object) -> None:
        del self._sending[account]
        if account in self.owed.due:
            self.owed.in_line[account] = None

    async def _deliver_in_turn(self, asker: Origin) -> None:
        start = max(self._next_send, steady())
        self._next_send = start + BOT_GAP
        await asyncio.sleep(start - steady())
        with self._faults.contained("send notices"), suppress(StoreUnavailable):
            await self._deliver(asker)
            return
        await asyncio.sleep(RETRY_STORE_AFTER)

    # One message

    async def _deliver(self, asker: Origin) -> None:
        """Send one message, with the news that is due for *asker* in that chat."""
        chat, backend = self._chat_of(asker), self._backend
        gap = f"notified/{digest(*chat)}"  # When any process last wrote there.
        seen, now = await backend.get([gap]), backend.now()
        until, refusals = self._pauses.get(chat) or (0, 0)
        if (after_gap := min(_time_in(seen[gap]), now) + CHAT_GAP) > max(until, now):
            self._pauses.put(chat, (after_gap, refusals))
        if self._is_paused(asker, now):
            return
        due, among = await self._news_for(asker)
        if not due:
            return
        text, due = self._message(asker, due, among)
        claims = {pending: _claimed(pending.request, news, now) for pending, news in due.items()}
        if not await self.owed.save(claims, seen, {gap: Value(repr(now), 10 * CHAT_GAP)}):
            return
        # A `forget` or a detach may have come just now.
        is_wanted = all(pending in self.owed for pending in due) and not self.is_closed
        refusal = await self._send(asker, text) if is_wanted else Undeliverable(retry_after=0)
        self._after_sending(asker, due, refusal)

    async def _news_for(self, asker: Origin) -> tuple[dict[Pending, News], list[Row]]:
        """Return the news for one message, and the other work that it must be told apart from.

        Both are read afresh, and hold only what the asker may read there now.
        """
        owed, place = self.owed, self._place_of(asker)
        own = [one for one in owed.of(asker.account) if self._place_of(one.request.asker) == place]
        if not self.bot.platform.notice_place(asker):
            owed.drop(own, "the bot has no way to reach its asker")
            return {}, []
        scope = await self._questions.own_scope(asker, self._is_private(asker))
        found, now, due = await owed.look_at(own), self._backend.now(), {}
        hidden = [pending for pending, news in found.items() if not scope.owns(news.row)]
        owed.drop(hidden, "its asker may no longer see that work there")
        claimed = _claimed_work([one.request for one in own], now)
        for pending, news in found.items():
            request = pending.request
            if pending not in owed or request.work in claimed:
                continue
            if request.news == news.name and request.tries >= MAX_TRIES:
                log.warning("a notice may not have arrived: the platform confirmed neither try")
                owed.told(pending, news)
            elif request.news == news.name and now - (request.first_try or now) >= DAY:
                owed.drop([pending], "the platform has refused it for a day")
            else:
                due[pending] = news
        return due, [one.row for one in own if one.row is not None and scope.owns(one.row)]

    def _message(
        self, asker: Origin, due: dict[Pending, News], among: list[Row]
    ) -> tuple[str, dict[Pending, News]]:
        """Return the text for as much of *due* as one message holds, and which part that is."""
        reader, limit = self._questions.reader(asker, self.bot), self.bot.platform.reply_limit
        now = self._backend.registry.now()
        repeats = {one for one, news in due.items() if may_be_a_repeat(one.request, news)}
        # What may be a repeat goes by itself, so that nothing new is called one.
        works = list(
            dict.fromkeys(one.request.work for one in due if one in repeats or not repeats)
        )
        head = [reader.say("notice.repeat")] if repeats else []
        if not self._is_private(asker) and asker.human != UNKNOWN:
            head.insert(0, f"{safe_name(asker.human)}:")  # Others must see whose it is.
        room = max(limit - units("\n".join([*head, ""])), 1)
        while True:
            part = {pending: news for pending, news in due.items() if pending.request.work in works}
            rows = [news.row for news in part.values()]
            body = notice_text(rows, reader, now, room if len(works) == 1 else 10**6, among)
            if len(works) == 1 or units(body) <= room:
                return clip("\n".join([*head, body]), limit), part
            works = works[: max(len(works) * room // units(body), 1)]

    async def _send(self, asker: Origin, text: str) -> Undeliverable | None:
        """Send on the bot's own loop. Return why it may not have arrived, or None if it has."""
        begun = threading.Lock()

        async def send() -> Undeliverable | None:
            with self._faults.contained("send a notice"):
                try:
                    if not self._questions.access.serves(asker):  # It may be bound to this thread.
                        return _NOT_SERVED
                    if begun.acquire(blocking=False):
                        await self.bot.platform.send_notice(asker, text)
                except Undeliverable as refusal:
                    return refusal
                return None
            return Undeliverable()

        # The host's loop may have closed, may be blocked, or may cancel all its tasks.
        with suppress(RuntimeError, TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(SEND_TIMEOUT):
                return await asyncio.wrap_future(_runtime.spawn(send(), self.loop))
        return Undeliverable(retry_after=0 if begun.acquire(blocking=False) else None)

    def _after_sending(
        self, asker: Origin, due: dict[Pending, News], refusal: Undeliverable | None
    ) -> None:
        owed, chat = self.owed, self._chat_of(asker)
        _, refusals = self._pauses.pop(chat) or (0, 0)
        if refusal is None:
            for pending, news in due.items():
                owed.told(pending, news)
        elif refusal is _NOT_SERVED:
            owed.drop(list(due), "its asker is not served")
        elif refusal.closed:
            near = owed.of(asker.account, asker.channel)
            there = [pending for pending in near if self._chat_of(pending.request.asker) == chat]
            owed.drop(there, "the chat takes no more messages")
        else:
            pause = max(
                refusal.retry_after or 0, min(CHAT_GAP * 2 ** min(refusals, 9), MAX_BACK_OFF)
            )
            self._pauses.put(chat, (self._backend.now() + pause, refusals + 1))
            for pending in due:
                tries = max(pending.request.tries - (refusal.retry_after is not None), 0)
                owed.change(pending, pending.request._replace(tries=tries, claimed_until=None))

    # Where a notice goes

    def _is_direct(self, asker: Origin) -> bool:
        return self.bot.platform.notice_place(asker) == "direct"

    def _is_private(self, asker: Origin) -> bool:
        return asker.private or self._is_direct(asker)

    def _chat_of(self, asker: Origin) -> tuple[str, str]:
        return self.owed.via, f"direct {asker.account}" if self._is_direct(asker) else asker.channel

    def _place_of(self, asker: Origin) -> tuple[object, ...]:
        """Return what is the same for the requests that one message can meet."""
        return asker.account, self._chat_of(asker), None if self._is_direct(asker) else asker.thread


def _claimed(request: Request, news: News, now: float) -> Request:
    """Return *request* with one more try counted in advance, as a crash would leave it."""
    if request.news != news.name:
        request = request._replace(news=news.name, tries=0, first_try=now)
    return request._replace(tries=request.tries + 1, claimed_until=now + CLAIM)


def _claimed_work(requests: list[Request], now: float) -> set[str]:
    """Return the work that a send is under way for. One message meets all requests about it."""
    return {request.work for request in requests if now < (request.claimed_until or 0)}


def _time_in(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return -math.inf
