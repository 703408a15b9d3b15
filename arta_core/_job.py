"""Longer work that the host declares: how it is queued, takes its keys, runs and ends."""

import asyncio
import time
import traceback
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from types import TracebackType
from typing import Any, Literal, Self

from arta_core import _runtime
from arta_core._asking import notices, stopping
from arta_core._asking.questions import Questions
from arta_core._live.context import Block, Context
from arta_core._live.work import Work
from arta_core._model import checks, status
from arta_core._model.errors import AlreadyRunning, Faults, Stopped, StoreUnavailable, name_of
from arta_core._model.orders import Start
from arta_core._model.origin import Origin
from arta_core._model.requests import MAX_PER_ACCOUNT, Request, name_for, request_in
from arta_core._model.rows import Row
from arta_core._model.status import Phase, is_live
from arta_core._model.tickets import JobSpec, ticket_of
from arta_core._store.backend import PATIENCE, within


class Job:
    """Work that runs for the length of one `with` or `async with` block.

    `Arta.job` and `Arta.job_from` make it.
    """

    _insists = False  # It starts although its key is held, and although that blocks a loop.

    def __init__(
        self,
        context: Context,
        questions: Questions,
        faults: Faults,
        spec: JobSpec,
        *,
        ticketed: bool,
    ) -> None:
        self._context, self._questions, self._faults, self._spec = context, questions, faults, spec
        self._registry, self._backend = context.registry, questions.backend
        self._work = self._new_work()
        self._work.ticketed = ticketed
        self._queued: Work | None = None  # Its row, if it was queued through this object.
        self._block = Block(context, self._work)
        self._entered = False
        self._keys: list[tuple[str, str]] = []  # Those that it holds, each with its holder's name.
        self._request: Request | None = None  # For `notify=True`, to store when it starts.
        self._join_turn()

    @property
    def id(self) -> str:
        """What `Arta.stop` takes. A retry has the same."""
        return self._spec.id

    @property
    def stopping(self) -> bool:
        """Whether it has been asked to stop. Once true, it stays true."""
        return self._work.stop_asked or (self._queued is not None and self._queued.stop_asked)

    def progress(
        self, done: float | None = None, total: float | None = None, step: str | None = None
    ) -> None:
        """Report a sign of life, from any thread. What is left out keeps its value.

        It raises Stopped once the job has been asked to stop.
        """
        report_progress(self._context, self._work, done, total, step)
        if self.stopping:
            raise Stopped

    def fail(self, note: str | None = None) -> None:
        """Make the job end as failed, where the host has caught the error itself.

        A queued job ends at once.
        """
        note = checks.optional(checks.label, "note", note)
        if (work := self._work_to_end()).outcome is None:
            work.failure_note = work.failure_note if note is None else note
            work.fail()
            self._end_if_queued(work)

    def set_outcome(self, outcome: Literal["done", "cancelled"], note: str | None = None) -> None:
        """Say how the job will end, unless it fails or is stopped. Its block goes on.

        A queued job ends at once.
        """
        if outcome not in (status.DONE, status.CANCELLED):
            raise ValueError('outcome: expected "done" or "cancelled"; for a failure, call fail()')
        note = checks.optional(checks.label, "note", note)
        if (work := self._work_to_end()).outcome is None:
            work.planned, work.note = outcome, note
            self._end_if_queued(work)

    def set_queued(self, due: datetime | None = None) -> str:
        """Show the job as queued, and return its ticket for `Arta.job_from`.

        A running job goes back to its queue when its block ends, which is then no failure.

        A ticket is personal data, and is trusted: never give one to a user, or take one from them.
        """
        spec = self._spec._replace(
            total=self._work.total,
            due=checks.optional(checks.moment, "due", due),
            namespace=self._backend.namespace,
        )
        ticket, work = ticket_of(spec), self._work
        with self._registry.lock as now:
            if self._entered and not work.holds:
                raise RuntimeError("a job is queued before its block or inside it, not after")
            self._spec = spec
            work.ticketed, work.due = True, self._due()
            if self._entered:
                work.requeued, self._queued = now, work
                return ticket
            queued = self._new_work()
            queued.ticketed, queued.handle = True, self._queued.handle if self._queued else None
            self._queued = queued
            self._registry.queue(queued)
            if queued.phase is not None:
                self._promise_notice(queued, self._new_request())
            if work.turn is not None:
                work.turn.engaged, work.turn.handled, work.turn.last_job = True, True, self.id
        return ticket

    # Entering and leaving

    def __enter__(self) -> Self:
        needs_store = self._backend.shared and (self._spec.key_hash or self._work.ticketed)
        if needs_store and _runtime.running_loop() is not None and not self._insists:
            what = "key: a job with a key" if self._spec.key_hash else "ticket: a queued job"
            raise TypeError(
                f'{what} waits for the store, so on an event loop it needs "async with"'
            )
        if not needs_store:
            _run_at_once(self._prepare(_block_for))
            return self._start(interruptible=False)
        prepared = _runtime.spawn(self._prepare(asyncio.sleep))
        try:
            prepared.result()
        except BaseException:
            # A signal's handler can raise here, while the claim is still on its way.
            prepared.add_done_callback(lambda _: self._release_keys())
            raise
        return self._start(interruptible=False)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._leave(kind, error, traceback)
        if not self._backend.shared:
            _run_at_once(self._mark_if_stopped())
        elif kind is not GeneratorExit and _runtime.running_loop() is None:
            # The process may be about to leave by `os._exit`, as a forking worker's child does.
            give_up = time.monotonic() + _runtime.EXIT_WAIT
            if self._work.ticketed and self.stopping:
                _runtime.result_of(self._mark_if_stopped())
            self._backend.flush_sync(give_up - time.monotonic())

    async def __aenter__(self) -> Self:
        await self._prepare(asyncio.sleep)
        return self._start(interruptible=True)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A worker may leave by `os._exit` once its loop has ended. A bot shuts down in good order.
        is_in_bot = self._work.around is not None or bool(self._context.library_loggers)
        waits = bool(self._keys) or not is_in_bot
        try:
            self._leave(kind, error, traceback)
        finally:
            if waits and kind is not GeneratorExit:  # A coroutine that is closed may not wait.
                with suppress(StoreUnavailable):  # Then the lease frees the keys.
                    async with within(PATIENCE):
                        await self._mark_if_stopped()
                        await self._backend.settle()

    def _leave(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        work = self._work
        if work.stop_asked and work.requeued is not None:  # The next try will not be let in.
            work.failed, work.cut_short = False, True
            if isinstance(error, Exception):
                kind, error = Stopped, Stopped()
        elif (cause := _what_broke_the_loop(error)) is not None:
            work.fail(name_of(cause))
        self._block.__exit__(kind, error, trace)

    async def _prepare(self, pause: Callable[[float], Awaitable[None]]) -> None:
        """Take the job out of its queue, and take its key."""
        with self._registry.lock:
            if self._entered:
                raise RuntimeError("a job can be entered once; call arta.job() again")
            self._entered = True
        try:
            async with within(PATIENCE):
                self._request = self._new_request()
                if self._work.ticketed:
                    await self._leave_queue(pause)
                if (key := self._spec.key_hash) and not await self._claim(key, self.id):
                    raise AlreadyRunning
        except BaseException as error:
            self._release_keys()
            self._entered = False
            if isinstance(error, AlreadyRunning):
                reader = self._questions.reader(self._context.origin() or self._spec.origin)
                error.args = (reader.say("job.already_running"),)
            raise

    async def _leave_queue(self, pause: Callable[[float], Awaitable[None]]) -> None:
        names = [stopping.stop_mark(self.id), *([self._request.name] if self._request else [])]
        for seconds in stopping.LOOKS:
            is_free = await self._claim(stopping.run_key(self.id), uuid.uuid4().hex)
            row = await self._backend.find(job_id=self.id)
            mark, *request = (await self._backend.get(names)).values()
            if mark or (row is not None and row.stopped):  # A store can lose the mark.
                self._work.stop_asked = True
                lacks_its_end = any(request) if row is None else not notices.has_ended(row)
                if lacks_its_end and (self._insists or row is None or not is_live(row.phase)):
                    await self._record_stop(row)
                raise Stopped
            if is_free or (row is not None and is_live(row.phase)):
                break
            await pause(seconds)  # Whoever has the key is starting it, or else cancelling it.
        if not (is_free or self._insists):
            raise AlreadyRunning
        self._take_over(row, request[0] if request else None)

    async def _record_stop(self, row: Row | None) -> None:
        """Whoever stopped it, or ran it then, has died before its end was stored."""
        work = self._new_work()
        work.cut_short = work.stop_asked = work.ticketed = True
        work.handle = row.handle if row and row.phase is Phase.QUEUED else None
        stopping.end_queued(self._backend, work)
        with suppress(StoreUnavailable):
            await self._backend.settle()

    def _take_over(self, earlier: Row | None, stored_request: str | None) -> None:
        """Carry on from the job's row. A new run gets a new handle, so no old button stops it."""
        if earlier is not None and earlier.phase is Phase.QUEUED:
            self._work.handle = earlier.handle
        if earlier is None or self._request is None:
            return
        if not notices.has_ended(earlier):  # If its request is not stored, that was on purpose.
            self._request = request_in(self._request.name, stored_request)
        else:
            self._request = self._new_request(uuid.uuid4().hex)

    async def _claim(self, key: str, holder: str) -> bool:
        if won := await self._backend.claim(key, holder):
            self._keys.append((key, holder))
        return won

    def _release_keys(self) -> None:
        while self._keys:
            self._backend.release(*self._keys.pop())

    async def _mark_if_stopped(self) -> None:
        if self._work.ticketed and self.stopping:
            with suppress(StoreUnavailable):
                await stopping.mark_stopped(self._backend, self.id)

    def _start(self, *, interruptible: bool) -> Self:
        work, around = self._work, self._context.turn_block()
        self._join_turn()
        work.around = around.work if around else None
        work.on_end = self._release_keys if self._keys else None
        with self._registry.lock:
            self._block.__enter__()
            self._promise_notice(work, self._request)
        if interruptible:
            self._block.allow_interruption()
        if work.ticketed:
            self._backend.announce(Start(work.started, self.id, work.handle or ""))
        return self

    # Its record

    def _new_work(self) -> Work:
        work = Work.of_job(self._spec)
        work.due = self._due()
        return work

    def _due(self) -> float | None:
        return None if self._spec.due is None else self._spec.due - self._registry.clock.offset()

    def _join_turn(self) -> None:
        origin, turn = self._work.origin, self._context.turn()
        if origin and turn and turn.origin and turn.origin.instance_id == origin.instance_id:
            self._work.turn = turn

    def _work_to_end(self) -> Work:
        """Return the record that `fail` and `set_outcome` are about: a new one, if it is queued."""
        if self._work.ticketed and (self._work.is_queued or not self._entered):
            work = self._new_work()
            work.ticketed = True
            return work
        return self._work

    def _end_if_queued(self, work: Work) -> None:
        if work is self._work:
            return
        with self._registry.lock:
            here = self._registry.tables.jobs.get(self.id)
            # If it was queued here and is here no more, a worker has taken it.
            if (here is None and self._queued is None) or (here is not None and here.is_queued):
                work.handle = here.handle if here else None
                stopping.end_queued(self._backend, work)

    def _new_request(self, *unique: str) -> Request | None:
        origin = self._spec.origin
        if not self._spec.notify:
            return None
        if origin is None or origin.account is None or origin.via is None:
            self._faults.warn_once(
                "notify=True needs an origin with an account and a via, so it is ignored"
            )
            return None
        name, asker = name_for(origin, self.id, *unique), self._questions.with_language(origin)
        request = Request(name, asker, self.id, origin.account, origin.channel, self._backend.now())
        # Its row may be lost with its process, and the notice must still name it.
        return request if self._work.ticketed else request._replace(task=self._spec.label)

    def _promise_notice(self, work: Work, request: Request | None) -> None:
        if request is None or work.request is not None:  # It has kept its queued self's.
            return
        if self._registry.tables.set_request(work, request):
            self._backend.store_request(work)
        else:
            self._faults.warn_once(
                f"notify=True was ignored past {MAX_PER_ACCOUNT} for one account"
            )


class Delivery(Job):
    """A ticket in the hands of `arta_queues`. Its queue alone says when it runs, but for a stop.

    So it starts while the store is away, and in the place of a try that still seems to run. It
    holds no key beyond its start, which a killed worker would leave standing.
    """

    _insists = True

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job._context, job._questions, job._faults, job._spec, ticketed=True)

    @property
    def owner(self) -> Origin | None:
        return self._spec.origin

    def requeue(self, due: datetime | None, *, in_memory: bool = False) -> None:
        """Show it as queued, whatever another process has said. *in_memory*: so is its queue."""
        when = checks.optional(checks.moment, "due", due)
        with self._registry.lock as now:
            self._spec = self._spec._replace(due=when)
            work = self._work if self._entered else self._work_to_end()
            work.due, work.dies_with_process, work.requeued = self._due(), in_memory, now
            here = self._registry.tables.jobs.get(self.id)
            if self._entered or not (here is None or here.is_queued):
                return
            if here is not None:
                work.handle, work.requeued = here.handle, here.requeued and now
            self._registry.queue(work)
            if work.requeued is not None:
                self._backend.announce(Start(now, self.id, work.handle or ""))

    def fail_with(self, error: BaseException | None) -> None:
        work = self._work_to_end()
        work.fail(None if error is None else name_of(error))
        self._end_if_queued(work)

    def hide(self) -> None:
        """Take it out of view, if it is queued here."""
        with self._registry.lock:
            if (here := self._registry.tables.jobs.get(self.id)) is not None and here.is_queued:
                self._registry.drop_job(here)

    def abandon(self) -> None:
        """Leave its block, with its row in the store as a killed process would leave it."""
        with self._registry.lock:
            self._registry.drop_job(self._work)
            self._registry.tables.dirty_jobs.pop(self.id, None)
        self._block.__exit__(None, None, None)

    async def _leave_queue(self, pause: Callable[[float], Awaitable[None]]) -> None:
        here = self._registry.tables.jobs.get(self.id)
        if here is not None and here.stop_asked:
            self._work.stop_asked = True
            raise Stopped
        if here is not None and here.holds:
            return
        with suppress(StoreUnavailable):
            await super()._leave_queue(pause)

    def _start(self, *, interruptible: bool) -> Self:
        with self._registry.lock:
            here = self._registry.tables.jobs.get(self.id)
            if here is not None and here.holds:  # Two runs at once are one job, until both end.
                here.holds += 1
                self._work, self._block = here, Block(self._context, here)
                self._block.__enter__(True)
                if interruptible:
                    self._block.allow_interruption()
            else:
                super()._start(interruptible=interruptible)
        self._release_keys()
        return self


def _what_broke_the_loop(error: BaseException | None) -> Exception | None:
    """Return the exception for which `asyncio.run` is cancelling its tasks, if no task raised it.

    That is how a queue's time limit arrives, from a signal's handler.
    """
    cause = error.__context__ if isinstance(error, asyncio.CancelledError) else None
    if not isinstance(cause, Exception):
        return None
    frames = traceback.walk_tb(cause.__traceback__)
    return cause if any(f.f_code.co_name.endswith("run_forever") for f, _ in frames) else None


def report_progress(context: Context, job: Work, done: object, total: object, step: object) -> None:
    done = checks.optional(checks.amount, "done", done)
    total = checks.optional(checks.amount, "total", total)
    step = checks.optional(checks.label, "step", step)
    if job.stop_asked:
        raise Stopped
    context.registry.progress(job, done, total, step)


def _run_at_once(work: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine that has no store to wait for, and so needs no loop."""
    with suppress(StopIteration):
        work.send(None)


async def _block_for(seconds: float) -> None:
    time.sleep(seconds)  # noqa: ASYNC251  # Another thread is microseconds from letting go.
