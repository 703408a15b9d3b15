"""Takes requests for notices, and connects them with the work and with the bots that send them."""

import asyncio
import concurrent.futures
import weakref
from collections.abc import Callable, Sequence
from functools import partial

from arta_core._asking.background import background_loop, run_in_background
from arta_core._asking.notices.delivery import Courier
from arta_core._asking.notices.requests import MAX_PER_ACCOUNT, Request, Requests
from arta_core._asking.notices.sender import Sender
from arta_core._asking.notices.signals import Asked, Changed, Signal, signal_in, spelt
from arta_core._asking.notices.verdicts import episode_of
from arta_core._asking.pieces import Piece
from arta_core._asking.questions import Questions
from arta_core._asking.readers import Attached, Readers
from arta_core._live.interrupts import running_loop
from arta_core._live.news import AnyWork, News
from arta_core._live.work import JobRecord
from arta_core._model.errors import Faults, StoreUnavailable
from arta_core._model.orders import Drop, Forget, Look, Move, Order, Start
from arta_core._model.origin import Origin
from arta_core._model.rows import JobRow, Row
from arta_core._model.status import Phase
from arta_core._store.backend import PATIENCE, Backend, within

MAX_UNSTORED = 10_000  # Requests of jobs that are on their way to the store.


class Desk:
    def __init__(
        self, backend: Backend, news: News, questions: Questions, readers: Readers, faults: Faults
    ) -> None:
        self._backend, self._registry, self._news = backend, backend.registry, news
        self._questions, self._readers, self._faults = questions, readers, faults
        self._requests = Requests(backend)
        self._senders: dict[str, Sender] = {}
        self._unstored: set[concurrent.futures.Future[None]] = set()
        self._next_batches: dict[str, list[Request]] = {}  # By owner, on the background loop.
        # The registry must not keep the backend alive, or a store's thread would never end.
        self._on_news = _weakly(self._pass_on)
        self._registry.order_listeners.append(_weakly(self._hear))
        self._registry.lock.after_fork.append(_weakly(self._start_as_child))

    def _start_as_child(self) -> None:
        self._senders.clear()
        self._unstored.clear()
        self._next_batches.clear()

    # The bots

    def serve(self, via: str, bot: Attached, faults: Faults) -> None:
        """Have *bot* send what *via* owes, on the calling loop if there is one."""
        loop = running_loop() or background_loop()
        with self._registry.lock:
            if earlier := self._senders.get(via):
                if earlier.courier.bot is bot and earlier.loop is loop:
                    return
                earlier.close()
            courier = Courier(bot, self._backend, self._readers, faults)
            self._senders[via] = Sender(via, loop, self._backend, self._questions, courier, faults)

    def stop_serving(self, bot: Attached) -> None:
        with self._registry.lock:
            for via in [via for via, sender in self._senders.items() if sender.courier.bot is bot]:
                self._senders.pop(via).close()

    def courier_for(self, asker: Origin | None) -> Courier | None:
        """Return what would deliver a notice to *asker*, or None if nothing here can."""
        if asker is None or asker.account is None or asker.via not in self._senders:
            return None
        courier = self._senders[asker.via].courier
        return courier if courier.bot.platform.notice_place(asker) else None

    # Requests

    async def ask(self, asker: Origin, pieces: Sequence[Piece]) -> list[Piece]:
        """Request notices about *pieces*, and return those that the cap let through."""
        now = self._backend.now()
        asker = self._readers.with_language(asker)
        requests = {
            Request(
                asker,
                row.id if isinstance(row, JobRow) else piece.handle,
                row.account or "",
                row.channel,
                now,
                session=None if isinstance(row, JobRow) else row.id,
                task=None if isinstance(row, JobRow) else row.task,
                told=episode_of(row, now - self._registry.now()),
            ): piece
            for piece in pieces
            if (row := piece.row)
        }
        return [requests[request] for request in await self._store(list(requests))]

    def ask_for_owner(self, job: JobRecord) -> None:
        """Request notices for `notify=True`, without waiting for the store."""
        origin = job.origin
        if origin is None or origin.account is None or origin.via is None:
            self._faults.warn_once(
                "notify=True needs an origin with an account and a via, so it is ignored"
            )
            return
        if len(self._unstored) >= MAX_UNSTORED:
            self._faults.warn_once("notify=True was ignored, as the shared store is too far behind")
            return
        asker = self._readers.with_language(origin)
        request = Request(asker, job.id, origin.account, origin.channel, self._backend.now())
        stored = run_in_background(self._store_in_turn(request))
        self._unstored.add(stored)
        stored.add_done_callback(self._unstored.discard)

    async def forget(self, account: str) -> None:
        await self._requests.forget(account)

    async def flush(self) -> None:
        """Wait a moment for the requests that are on their way to the store."""
        if unstored := list(self._unstored):
            await asyncio.wait(map(asyncio.wrap_future, unstored), timeout=PATIENCE)

    # The work

    def watch(self, work: AnyWork) -> None:
        """Pass on the news of *work*, as someone may be waiting for it."""
        self._news.watch(work, self._on_news)

    def signal(self, signal: Signal) -> None:
        self._backend.order(Look(self._registry.now(), spelt(signal)))

    def _pass_on(self, work: AnyWork, row: Row) -> None:
        self.signal(Changed.of(work.id if isinstance(work, JobRecord) else work.handle, row))

    def _hear(self, order: Order) -> None:
        if not isinstance(order, Look | Forget | Drop | Move | Start):
            return
        if isinstance(order, Look) and isinstance(asked := signal_in(order.name), Asked):
            self._watch_if_here(asked.work)
        for sender in list(self._senders.values()):
            sender.hear(order)

    def _watch_if_here(self, name: str) -> None:
        registry = self._registry
        with registry.lock as now:
            work = registry.jobs.get(name, now) or registry.unfinished_work(name, now)
            if work is None or (isinstance(work, JobRecord) and work.ticketed):
                return
            self.watch(work)
            # After an outage, a request can arrive later than the news that it is about.
            if work.has_ended or work.phase() is Phase.WAITING or work.told_stall == work.last:
                self.signal(Changed(name))

    async def _store(self, requests: Sequence[Request]) -> list[Request]:
        async with within(PATIENCE):
            taken = await self._requests.add(requests)
        for request in taken:
            self.signal(Asked(request.name, request.work))
        return taken

    async def _store_in_turn(self, request: Request) -> None:
        """One account's requests all change one list, so side by side only one would succeed."""
        if (waiting := self._next_batches.get(request.owner)) is not None:
            if len(waiting) <= MAX_PER_ACCOUNT:  # One too many is enough for the warning.
                waiting.append(request)
            return
        self._next_batches[request.owner] = [request]
        try:
            while batch := self._next_batches[request.owner]:
                self._next_batches[request.owner] = []
                await self._store_or_warn(batch)
        finally:
            del self._next_batches[request.owner]

    async def _store_or_warn(self, requests: Sequence[Request]) -> None:
        with self._faults.contained("request a notice"):
            try:
                if len(await self._store(requests)) < len(requests):
                    self._faults.warn_once(
                        f"notify=True was ignored past {MAX_PER_ACCOUNT} for one account"
                    )
            except StoreUnavailable:
                self._faults.warn_once(
                    "notify=True was ignored, as the store did not take the request"
                )


def _weakly(method: Callable[..., None]) -> Callable[..., None]:
    return partial(_call_if_alive, weakref.WeakMethod(method))


def _call_if_alive(find: Callable[[], Callable[..., None] | None], *arguments: object) -> None:
    if (method := find()) is not None:
        method(*arguments)
