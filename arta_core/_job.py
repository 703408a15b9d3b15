"""Longer work that the host declares."""

import copy
import uuid
from contextlib import suppress
from datetime import datetime
from types import TracebackType
from typing import Literal, Self

from arta_core._asking.asking import Parts
from arta_core._live.blocks import Block, Context
from arta_core._live.work import JobRecord, Turn
from arta_core._model import checks, status
from arta_core._model.errors import AlreadyRunning, Stopped, StoreUnavailable
from arta_core._model.letters import new_handle
from arta_core._model.orders import Start
from arta_core._model.rows import JobRow
from arta_core._model.status import Phase
from arta_core._model.tickets import JobSpec, ticket_of
from arta_core._store import queued
from arta_core._store.backend import PATIENCE, within


class Job:
    """Work that runs for the length of one `with` or `async with` block.

    `Arta.job` and `Arta.job_from` make it.
    """

    def __init__(self, context: Context, parts: Parts, spec: JobSpec, *, ticketed: bool) -> None:
        self._context, self._parts, self._spec = context, parts, spec
        self._lives, self._backend = context.registry.lives, parts.backend
        self._record = JobRecord(spec)
        self._record.ticketed = ticketed
        self._set_due(spec.due)
        self._queued: JobRecord | None = None  # Its row, if it was queued through this object.
        self._block = Block(context, self._record)
        self._entered = self._is_retry = False
        self._keys: list[tuple[str, str]] = []  # Those that it holds, each with its holder's name.
        self._join_turn()

    @property
    def id(self) -> str:
        """What `Arta.stop` takes. A retry has the same."""
        return self._spec.id

    @property
    def stopping(self) -> bool:
        """Whether it has been asked to stop. Once true, it stays true."""
        return self._record.stop_asked or (self._queued is not None and self._queued.stop_asked)

    def progress(
        self, done: float | None = None, total: float | None = None, step: str | None = None
    ) -> None:
        """Report a sign of life, from any thread. What is left out keeps its value.

        It raises Stopped once the job has been asked to stop.
        """
        done = checks.optional(checks.amount, "done", done)
        total = checks.optional(checks.amount, "total", total)
        step = checks.optional(checks.label, "step", step)
        if self.stopping:
            raise Stopped
        self._lives.progress(self._record, done, total, step)

    def fail(self, note: str | None = None) -> None:
        """Make the job end as failed, where the host has caught the error itself."""
        note = checks.optional(checks.label, "note", note)
        if not self._record.has_ended:
            self._record.failure_note = self._record.failure_note if note is None else note
            self._record.fail()

    def set_outcome(self, outcome: Literal["done", "cancelled"], note: str | None = None) -> None:
        """Say how the job will end, unless it fails or is stopped. Its block goes on."""
        if outcome not in (status.DONE, status.CANCELLED):
            raise ValueError('outcome: expected "done" or "cancelled"; for a failure, call fail()')
        note = checks.optional(checks.label, "note", note)
        if not self._record.has_ended:
            self._record.planned = (outcome, note)

    def set_queued(self, due: datetime | None = None) -> str:
        """Show the job as queued, and return its ticket for `Arta.job_from`.

        A ticket is personal data, and is trusted: never give one to a user, or take one from them.
        """
        spec = self._spec._replace(
            total=self._record.total,
            due=checks.optional(checks.moment, "due", due),
            namespace=self._backend.namespace,
        )
        ticket = ticket_of(spec)
        with self._context.registry.lock:
            if self._entered:
                raise RuntimeError("a job is queued before it is entered, not after")
            self._record.ticketed = True
            self._set_due(spec.due)
            self._record.given_handle = self._record.handle
            self._queued = copy.copy(self._record)
            self._queued.turn = None
            self._lives.queue(self._queued)
            if self._record.turn is not None:
                self._record.turn.engaged, self._record.turn.last_job_id = True, self.id
        if spec.notify:
            self._parts.desk.ask_for_owner(self._record)
        return ticket

    def __enter__(self) -> Self:
        if self._spec.key_hash is not None:
            raise TypeError('key: a job with a key needs "async with"')
        if self._record.ticketed:
            raise TypeError('ticket: a job that was queued needs "async with"')
        self._enter_once()
        return self._start(interruptible=False)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._block.__exit__(kind, error, traceback)

    async def __aenter__(self) -> Self:
        self._enter_once()
        try:
            async with within(PATIENCE):
                if self._record.ticketed:
                    await self._leave_queue()
                if (key := self._spec.key_hash) and not await self._claim(key, self.id):
                    raise self._already_running()
        except BaseException:
            self._release_keys()
            self._entered = False
            raise
        return self._start(interruptible=True)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._block.__exit__(kind, error, traceback)
        finally:
            if kind is GeneratorExit:  # A coroutine that is being closed may not wait.
                self._release_keys()
            elif self._keys:
                await self._hand_back()

    async def _leave_queue(self) -> None:
        is_free = await self._claim(queued.run_key(self.id), uuid.uuid4().hex)
        if await queued.was_stopped(self._backend, self.id):
            self._record.stop_asked = True
            raise Stopped
        if not is_free:
            raise self._already_running()
        # It keeps the handle that it had in the queue. A retry's is new, so no old button stops it.
        row = await self._backend.find(job_id=self.id)
        was_queued = isinstance(row, JobRow) and row.phase is Phase.QUEUED
        kept = row.handle if isinstance(row, JobRow) and was_queued else None
        self._is_retry = row is not None and not was_queued
        self._record.given_handle = kept or new_handle()

    async def _claim(self, key: str, holder: str) -> bool:
        if won := await self._backend.claim(key, holder):
            self._keys.append((key, holder))
        return won

    async def _hand_back(self) -> None:
        with suppress(StoreUnavailable):  # Then the lease frees the keys.
            async with within(PATIENCE):
                try:
                    if self._record.ticketed and self.stopping:
                        await queued.mark_stopped(self._backend, self.id)
                finally:
                    self._release_keys()
                await self._backend.settle()

    def _release_keys(self) -> None:
        while self._keys:
            self._backend.release(*self._keys.pop())

    def _already_running(self) -> AlreadyRunning:
        reader = self._context.origin() or self._spec.origin
        return AlreadyRunning(self._parts.readers.of(reader).say("job.already_running"))

    def _enter_once(self) -> None:
        with self._context.registry.lock:
            if self._entered:
                raise RuntimeError("a job can be entered once; call arta.job() again")
            self._entered = True

    def _start(self, *, interruptible: bool) -> Self:
        record, around = self._record, self._context.turn_block()
        self._join_turn()
        record.around = around.work if around and isinstance(around.work, Turn) else None
        self._block.__enter__()
        if interruptible:
            self._block.allow_interruption()
        if record.ticketed:
            self._backend.announce(Start(record.started, self.id, record.handle))
        if record.ticketed or self._spec.notify:  # Anyone may have asked while it was queued.
            self._parts.desk.watch(record)
        if self._spec.notify and (self._is_retry or not record.ticketed):
            self._parts.desk.ask_for_owner(record)
        return self

    def _join_turn(self) -> None:
        origin, turn = self._record.origin, self._context.turn()
        if origin and turn and turn.origin.instance_id == origin.instance_id:
            self._record.turn = turn

    def _set_due(self, due: float | None) -> None:
        self._record.due = None if due is None else due - self._context.registry.clock.offset()
