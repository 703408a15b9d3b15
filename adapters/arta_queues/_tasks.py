"""What a task means to ARTA, in any queue: how it is sent, runs, and ends unseen.

Nothing here raises into the queue, but for a stop. Only `Run` waits for the store.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Self

from arta_core import Arta, Origin, Stopped
from arta_core._job import Delivery
from arta_core._model.errors import Faults, is_stop

TICKET = "arta_ticket"  # Its name in a message.
_DAMAGED = "a task's ticket is damaged, so the task runs without a job"


class Task:
    """One entry of `tasks`."""

    def __init__(self, arta: Arta, faults: Faults, label: str, **options: Any) -> None:
        self.arta, self._label, self._options = arta, label, options
        self.contained, self.warn = faults.contained, faults.warn_once

    def job_of(self, ticket: Any) -> Delivery | None:
        with self.contained("read a ticket"):
            try:
                return Delivery.of(self.arta.job_from(ticket))
            except (TypeError, ValueError):
                self.warn(_DAMAGED)
        return None

    def owner_in(self, text: Any) -> Origin | None:
        """Return the origin that a message holds as JSON."""
        try:
            return Origin.from_dict(json.loads(text))
        except (TypeError, ValueError, LookupError):
            self.warn(_DAMAGED)
            return None

    @contextmanager
    def sending(self, owner: Origin, due: datetime | None) -> Iterator[str | None]:
        """Show a new job as queued, and give its ticket to the block that sends it."""
        ticket = None
        with self.contained("queue a job"):
            ticket = self.arta.job(self._label, origin=owner, **self._options).set_queued(due)
        with self.publishing(ticket):
            yield ticket

    @contextmanager
    def publishing(self, ticket: object) -> Iterator[None]:
        """Fail a queued job if the block raises."""
        try:
            yield
        except BaseException as error:
            if ticket is not None:
                self.fail(ticket, error)
            raise

    # What the queue says of a job that does not run in this process. It overrules a dead worker.

    def requeue(self, ticket: object, due: datetime | None, *, in_memory: bool = False) -> None:
        with self.contained("queue a job again"):
            if job := self.job_of(ticket):
                job.requeue(due, in_memory=in_memory)

    def fail(self, ticket: object, error: BaseException | None = None) -> None:
        with self.contained("end a job"):
            if job := self.job_of(ticket):
                job.fail_with(error)

    def cancel(self, ticket: object) -> None:
        with self.contained("end a job"):
            if job := self.job_of(ticket):
                job.set_outcome("cancelled")

    def lose_track(self, ticket: object) -> None:
        with self.contained("let go of a job"):
            if job := self.job_of(ticket):
                job.hide()


class Run:
    """One try of a task. As a block, it lets no stop out.

    *time_limit* is what the queue raises in a task whose time is up, wherever that is just then.
    """

    def __init__(self, task: Task, ticket: object, *time_limit: type[Exception]) -> None:
        self.task, self.ticket = task, ticket
        self._refusals: tuple[type[Exception], ...] = (Stopped, *time_limit)
        self.job = task.job_of(ticket)
        self.error: BaseException | None = None  # What `end` ends it with.
        self._refusal: Exception | None = None
        self._open: Delivery | None = None  # Its job, from the try's beginning to its end.

    @property
    def stopping(self) -> bool:
        return self.job is not None and self.job.stopping

    def is_stop(self, error: BaseException | None) -> bool:
        return self.stopping and error is not None and is_stop(error)

    def check(self) -> None:
        """Raise what keeps the task from running, if anything does."""
        if self._refusal is not None:
            raise self._refusal

    def requeue(self, due: datetime | None, *, in_memory: bool = False) -> None:
        """Have the job go back to its queue when this try ends."""
        with self.task.contained("queue a job again"):
            if self._open is not None:
                self._open.requeue(due, in_memory=in_memory)

    def end(self, *, failed: bool = False, cancelled: bool = False) -> None:
        """End the try, unless it has ended."""
        with self.task.contained("end a job"):
            if job := self._close():
                if failed:
                    job.fail_with(self.error)
                elif cancelled:
                    job.set_outcome("cancelled")
                job.__exit__(None if self.error is None else type(self.error), self.error, None)

    def abandon(self) -> None:
        """Leave it to another process, or to the lease, to say how the try has ended."""
        with self.task.contained("let go of a job"):
            if job := self._close():
                job.abandon()

    def _close(self) -> Delivery | None:
        job, self._open = self._open, None
        return job

    @contextmanager
    def _beginning(self) -> Iterator[None]:
        with self.task.contained("begin a job"):
            try:
                yield
            except self._refusals as refusal:
                self._refusal = refusal
                if not isinstance(refusal, Stopped):
                    self.task.fail(self.ticket, refusal)

    def __enter__(self) -> Self:
        if self.job is not None:
            with self._beginning():
                self._open = self.job.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.error = error
        self.end()
        return self.is_stop(error)

    async def __aenter__(self) -> Self:
        if self.job is not None:
            with self._beginning():
                self._open = await self.job.__aenter__()
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        with self.task.contained("end a job"):
            if job := self._close():
                try:
                    await job.__aexit__(kind, error, traceback)
                except Stopped:  # The cancellation was the stop's.
                    return True
        return self.is_stop(error)
