"""Sends the notices that one bot owes. All of it runs on that bot's event loop."""

import asyncio
import math
from collections import deque
from itertools import islice

from arta_core._asking.background import call_on
from arta_core._asking.notices.delivery import Courier, Due
from arta_core._asking.notices.owed import Owed
from arta_core._asking.notices.requests import Requests, group_for
from arta_core._asking.notices.signals import Asked, Changed, signal_in
from arta_core._asking.notices.verdicts import verdict_on
from arta_core._asking.questions import Questions
from arta_core._model.errors import Faults, StoreUnavailable
from arta_core._model.orders import Drop, Forget, Look, Move, Order, Start
from arta_core._model.origin import Origin
from arta_core._store.backend import Backend

GATHER = 0.05  # Seconds to let news that belongs together arrive, so that it makes one message.
RETRY_STORE_AFTER = 2.0
RECHECK_NEW_AFTER = 1.5  # By then, the process that runs the work has heard of the request.
RENEW_EVERY = 24 * 3600
MAX_UNREAD = 100_000  # Orders. Past that, as when the loop is blocked, all is read anew.
_TICK = 0.25  # The longest real wait for a time that is near, as a test's clock can jump.
_NEAR = 60


class Sender:
    """It has a task only while there is something to do."""

    def __init__(
        self,
        via: str,
        loop: asyncio.AbstractEventLoop,
        backend: Backend,
        questions: Questions,
        courier: Courier,
        faults: Faults,
    ) -> None:
        self.loop, self.courier = loop, courier
        self._group, self._backend, self._questions = group_for(via), backend, questions
        self._requests, self._faults, self._now = Requests(backend), faults, backend.registry.now
        self._owed = Owed()
        self._unread: deque[Order] = deque(maxlen=MAX_UNREAD)
        self._load_at = -math.inf
        self._paused_until = -math.inf
        self._later: dict[str, float] = {}  # When to look at a request again.
        # By process that runs watched work: when its lease is due, and the requests about it.
        self._leases: dict[str, tuple[float, set[str]]] = {}
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._is_woken = self._is_closed = False
        self._wake()

    def hear(self, order: Order) -> None:
        """Take note of an order. Any thread may call this."""
        if len(self._unread) == MAX_UNREAD:
            self._load_at = -math.inf
        self._unread.append(order)
        self._wake()

    def close(self) -> None:
        self._is_closed = True

    def _wake(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            # A timer and not a sleep, so that a loop which is shutting down is left no task.
            call_on(self.loop, lambda: self.loop.call_later(GATHER, self._start))

    def _start(self) -> None:
        self._is_woken = False
        if self._timer is not None:
            self._timer.cancel()
        if self._task is None and not self._is_closed:
            self._task = self.loop.create_task(self._run(), name="arta-notices")

    async def _run(self) -> None:
        try:
            with self._faults.contained("send notices"):
                try:
                    await self._work()
                except StoreUnavailable:
                    self._paused_until = max(self._paused_until, self._now() + RETRY_STORE_AFTER)
                except Exception:
                    self._paused_until = self._now() + _NEAR
                    raise
        finally:
            self._task = None
        if (wait := self._next_time() - self._now()) < math.inf:
            self._timer = self.loop.call_later(
                min(wait, _TICK) if wait < _NEAR else wait, self._start
            )

    def _next_time(self) -> float:
        owed = self._owed
        times = [*self._later.values(), *(due for due, _ in self._leases.values())]
        if self._unread or owed.to_look_at or owed.to_rewrite:
            times.append(-math.inf)
        if owed.held or self._load_at == -math.inf:
            times.append(self._load_at)
        return max(min(times, default=math.inf), self._paused_until) if times else math.inf

    async def _work(self) -> None:
        if self._now() < self._paused_until:
            return
        if self._now() >= self._load_at:
            await self._load()
        await self._look_at_leases()
        due = [name for name, time in self._later.items() if time <= self._now()]
        self._owed.look_at(due)
        for name in due:
            del self._later[name]
        while not self._is_closed and self._now() >= self._paused_until:
            await self._catch_up()
            if not self._owed.to_look_at:
                return
            await self._look_at_next_asker()

    async def _load(self) -> None:
        stored, owed = await self._backend.group(self._group), self._owed
        for name in {*stored, *owed.held}:
            owed.keep(name, stored.get(name))
        owed.look_at(stored)
        for name, (request, _) in owed.held.items():  # Also at a start: a bot may restart daily.
            if self._backend.now() - request.asked >= RENEW_EVERY:
                owed.to_rewrite.setdefault(name, request)
        self._load_at = self._now() + RENEW_EVERY

    async def _catch_up(self) -> None:
        """Follow the orders so far, in the copy and then in the store."""
        owed = self._owed
        while self._unread:
            await self._follow(self._unread[0])
            self._unread.popleft()
        while owed.to_rewrite:
            name, request = next(iter(owed.to_rewrite.items()))
            await self._requests.replace({name: owed.held[name].text}, {name: request})
            owed.keep(name, (await self._backend.get([name]))[name])
            if (
                request is not None or name not in owed.held
            ):  # A deletion is tried until it is done.
                owed.to_rewrite.pop(name, None)

    async def _follow(self, order: Order) -> None:
        owed = self._owed
        match order:
            case Forget():
                owed.forget(order.account)
            case Drop():
                owed.depart(order)
            case Move():
                owed.move(order)
            case Start():  # The job now depends on a process, whose lease has to be watched.
                owed.changed(Changed(order.job_id))
            case Look(name=""):  # Orders may have been missed.
                self._load_at = -math.inf
            case Look():
                match signal_in(order.name):
                    case Changed() as news:
                        owed.changed(news)
                    case Asked(request=name) if name.rpartition("/")[0] == self._group:
                        await self._read_new(name)

    async def _read_new(self, name: str) -> None:
        if name not in self._owed.held:  # Those that were asked right after it come along.
            signals = (
                signal_in(o.name) for o in islice(list(self._unread), 500) if isinstance(o, Look)
            )
            names = {one.request for one in signals if isinstance(one, Asked)}
            own = [one for one in names if one.rpartition("/")[0] == self._group]
            for each, text in (await self._backend.get(own)).items():
                self._owed.keep(each, text)
        self._owed.look_at([name])
        if self._backend.shared:
            self._later[name] = self._now() + RECHECK_NEW_AFTER

    async def _look_at_leases(self) -> None:
        for process, (due, names) in list(self._leases.items()):
            names &= self._owed.held.keys()
            if names and due > self._now():
                continue
            left = await self._backend.lease_left(process) if names else None
            if left is None:
                del self._leases[process]
                self._owed.look_at(names)
            else:
                self._leases[process] = (self._now() + max(left, 0) + GATHER, names)

    async def _look_at_next_asker(self) -> None:
        owed, courier = self._owed, self.courier
        asker = owed.held[next(iter(owed.to_look_at))].request.asker
        names = [name for name in owed.asked_by(asker.account) if name in owed.to_look_at]
        names = [n for n in names if courier.same_message(owed.held[n].request.asker, asker)]
        for name in names:  # Before the read, so that news which comes during it is not lost.
            del owed.to_look_at[name]
        try:
            await self._look_at(asker, names)
        except StoreUnavailable:
            owed.look_at(names)
            raise

    async def _look_at(self, asker: Origin, names: list[str]) -> None:
        owed = self._owed
        found = await self._questions.own_rows(asker, self.courier.is_private(asker))
        if not found.complete:
            raise StoreUnavailable("the shared store did not answer")
        await self._catch_up()  # A turn's end, or a `forget`, may have come meanwhile.
        now, due = self._now(), []
        for name in filter(owed.held.__contains__, names):
            held = owed.held[name]
            news = owed.news.get(name)
            verdict = verdict_on(held.request, found.rows, news, now, self._backend.now() - now)
            if verdict.row is not None:
                due.append(Due(name, held.text, verdict))
            elif verdict.remains is None:
                owed.to_rewrite[name] = None
            for process, left in found.leases.items():
                self._leases.setdefault(process, (now + left + GATHER, set()))[1].add(name)
        if not due:
            return
        result = await self.courier.deliver(asker, due)
        for name, text in (await self._backend.get(one.name for one in due)).items():
            owed.keep(name, text)
            if text is not None and result.again_in is not None:
                self._later[name] = self._now() + result.again_in
        if result.pauses_all:
            self._paused_until = self._now() + (result.again_in or 0)
            await self._catch_up()  # They were put back, maybe after a `forget`.
        if result.chat_is_closed:
            chat_of = self.courier.chat_of
            same = (
                n for n, held in owed.held.items() if chat_of(held.request.asker) == chat_of(asker)
            )
            owed.to_rewrite.update(dict.fromkeys(same))
