"""Longer work that the host declares."""

import hashlib
import uuid
from contextlib import suppress
from types import TracebackType
from typing import Self

from arta_core import _checks
from arta_core._errors import AlreadyRunning, StoreUnavailable
from arta_core._job_book import JobRecord
from arta_core._origin import Origin
from arta_core._registry import Registry
from arta_core._store import PATIENCE, Backend, within
from arta_core._turns import CANCELLATIONS, Turn, current_turn


class _JobFrame:
    def __init__(self, record: JobRecord, turn: Turn | None) -> None:
        self.record = record
        self.turn = turn  # The turn that this is the job of.

    def is_over(self) -> bool:
        return self.record.outcome is not None

    def live_origin(self) -> Origin | None:
        return None if self.is_over() else self.record.origin

    def live_turn(self) -> Turn | None:
        return None if self.turn is None else self.turn.live_turn()


class Job:
    """Work that runs for the length of one `with` or `async with` block. `Arta.job` makes it."""

    def __init__(
        self,
        registry: Registry,
        backend: Backend,
        label: str,
        key: str | None,
        total: float | None,
        origin: Origin | None,
    ) -> None:
        self._registry, self._backend = registry, backend
        self._record = JobRecord(
            id=uuid.uuid4().hex,
            origin=origin,
            label=_checks.text("label", label, _checks.MAX_LABEL),
            total=None if total is None else _checks.amount("total", total),
        )
        self._key = None if key is None else _hashed(_checks.text("key", key))
        self._frame = _JobFrame(self._record, self._owners_turn())
        self._entered = self._failed = False

    def progress(
        self, done: float | None = None, total: float | None = None, step: str | None = None
    ) -> None:
        """Report a sign of life, from any thread. What is left out keeps its value."""
        if done is not None:
            done = _checks.amount("done", done)
        if total is not None:
            total = _checks.amount("total", total)
        if step is not None:
            step = _checks.text("step", step, _checks.MAX_LABEL)
        registry, record = self._registry, self._record
        with registry.lock:
            if record.outcome:
                return
            if done is not None:
                record.done = done
            if total is not None:
                record.total = total
            if step is not None:
                record.step = step
            if record.id in registry.jobs.running:
                now = registry.now()
                registry.jobs.stir(record, now)
                if self._frame.turn is not None:
                    registry.sessions.stir(self._frame.turn, now)

    def fail(self) -> None:
        """Make the job end as failed, where the host has caught the error itself."""
        self._failed = True

    def __enter__(self) -> Self:
        if self._key is not None:
            raise TypeError('key: a job with a key needs "async with"')
        self._reserve()
        return self._start()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None and not issubclass(kind, CANCELLATIONS):
            outcome, name = "failed", kind.__name__[: _checks.MAX_NAME]
        else:
            outcome, name = "failed" if self._failed else "cancelled" if kind else "done", None
        with suppress(ValueError):  # The block ended in another task, as a generator's can.
            self._registry.current.reset(self._token)
        registry = self._registry
        registry.when_safe(
            lambda: registry.jobs.finish(self._record, outcome, name, registry.now())
        )

    async def __aenter__(self) -> Self:
        self._reserve()
        if self._key is not None:
            try:
                async with within(PATIENCE):
                    if not await self._backend.claim(self._key, self._record.id):
                        raise AlreadyRunning("This is already running.")
            except BaseException:
                self._entered = False
                raise
        return self._start()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)
        if self._key is None:
            return
        self._backend.release(self._key, self._record.id)
        if kind is not GeneratorExit:  # A coroutine that is being closed may not wait.
            with suppress(StoreUnavailable):  # Then the lease frees the key.
                async with within(PATIENCE):
                    await self._backend.settle()

    def _reserve(self) -> None:
        with self._registry.lock:
            if self._entered:
                raise RuntimeError("a job can be entered once; call arta.job() again")
            self._entered = True

    def _start(self) -> Self:
        self._frame.turn = self._owners_turn() or self._frame.turn
        with self._registry.lock:
            self._registry.jobs.start(self._record, self._registry.tick())
        self._token = self._registry.current.set(self._frame)
        return self

    def _owners_turn(self) -> Turn | None:
        origin, turn = self._record.origin, current_turn(self._registry)
        return turn if origin and turn and turn.origin.instance_id == origin.instance_id else None


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
