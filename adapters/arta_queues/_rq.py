"""RQ. The ticket rides in the job's `meta`.

RQ makes queues, jobs and workers wherever it needs one, so the hooks are on their classes, and
each acts for one queue's name.
"""

import inspect
import sys
from collections.abc import Callable, Hashable
from contextlib import ExitStack, nullcontext, suppress
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from typing import Any

import rq
import rq.command
from redis import RedisError
from rq.exceptions import NoSuchJobError
from rq.job import Job, JobStatus
from rq.timeouts import JobTimeoutException
from rq.utils import as_text
from rq.version import VERSION

from arta_core._model.hooks import require
from arta_queues._hook import Hook
from arta_queues._tasks import TICKET, Run, Task

# Beside the ticket. RQ keeps a job's function with its arguments, which ARTA does not unpack.
NAME = "arta_task"
_ENDED = (JobStatus.FINISHED, JobStatus.FAILED, JobStatus.STOPPED, JobStatus.CANCELED)
_HAS_RUN = (*_ENDED, JobStatus.STARTED)

Real = Callable[..., Any]

_batch: ContextVar[ExitStack | None] = ContextVar("arta_rq_batch", default=None)


class RqHook(Hook):
    def __init__(self, queue: Any) -> None:
        needs = ("Queue._enqueue_job", "Worker.cleanup_execution", "job.Job.failure_callback")
        require(f"RQ {VERSION}", "2.0 and later", rq, *needs)
        super().__init__(queue)
        self._name, self._serializer = queue.name, queue.serializer
        self._runs: dict[str, Run] = {}  # By the id of RQ's job.
        self._being_sent: set[str] = set()
        for name, hook in {
            "create_job": self._create,
            "enqueue_job": self._enqueue,
            "enqueue_many": self._enqueue_many,
            "schedule_job": self._schedule,
            "_enqueue_job": self._push,
            "empty": self._empty,
        }.items():
            self.around(rq.Queue, name, hook)
        for name, hook in {
            "perform_job": self._perform,
            "prepare_job_execution": self._prepare,
            "handle_job_success": self._succeeded,
            "handle_exception": self._report,
            "handle_job_failure": self._failed,
        }.items():
            self.around(rq.Worker, name, hook)
        self.around(rq.command, "send_command", self._command)
        self.around(Job, "set_status", self._set_status)
        self.around(Job, "cancel", self._take_back)
        self.around(Job, "delete", self._take_back)
        callback = partial(self._failure_callback, vars(Job)["failure_callback"])
        self.replace(Job, "failure_callback", property(callback))

    @staticmethod
    def key_of(queue: Any) -> Hashable:
        return "rq", queue.name

    @staticmethod
    def name_of(queue: Any, entry: object) -> Hashable:
        if not isinstance(entry, str) and not inspect.isroutine(entry):
            raise TypeError(f"tasks: {Hook.describe(entry)} is neither a function nor its name")
        name = entry if isinstance(entry, str) else _path_of(entry)
        if "." not in name or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(
                f"tasks: a worker cannot import {Hook.describe(entry)}; "
                'expected a function of a module, like "reports.build"'
            )
        return name

    def attached(self) -> None:
        """Plain `rq worker` imports the task's module, and so attaches, in the midst of the job."""
        if (job := rq.get_current_job()) is not None and job.id not in self._runs:
            self._begin(job)

    def _task_of(self, job: Job) -> Task | None:
        """Return the task of a job that has a ticket."""
        return self._task_in(job.meta) if job.origin == self._name else None

    def _task_in(self, meta: object) -> Task | None:
        if not isinstance(meta, dict) or TICKET not in meta:
            return None
        return self.tasks.get(str(meta.get(NAME)))

    # Sending. RQ also puts a job in its queue for a retry, a repeat and when it falls due.

    def _create(self, real: Real, queue: rq.Queue, /, *args: Any, **kwargs: Any) -> Job:
        job: Job = real(queue, *args, **kwargs)
        if queue.name == self._name:
            if isinstance(job.meta, dict) and TICKET in job.meta:  # The host has handed it on.
                job.meta = {key: job.meta[key] for key in job.meta if key not in (TICKET, NAME)}
            if (batch := _batch.get()) is not None:
                batch.enter_context(self._sending(queue, job, None))
        return job

    def _enqueue_many(self, real: Real, queue: rq.Queue, /, *args: Any, **kwargs: Any) -> Any:
        if queue.name != self._name:
            return real(queue, *args, **kwargs)
        with ExitStack() as batch:
            batch.callback(_batch.reset, _batch.set(batch))
            return real(queue, *args, **kwargs)

    def _enqueue(self, real: Real, queue: rq.Queue, job: Job, *args: Any, **kwargs: Any) -> Any:
        with self._sending(queue, job, None):
            return real(queue, job, *args, **kwargs)

    def _schedule(
        self, real: Real, queue: rq.Queue, job: Job, datetime: datetime, *args: Any, **kwargs: Any
    ) -> Any:
        due = None
        with self.contained("read a job's time"):
            due = datetime.astimezone()  # RQ reads a time that has no zone as local.
        with self._sending(queue, job, due):
            return real(queue, job, datetime, *args, **kwargs)

    def _push(self, real: Real, queue: rq.Queue, job: Job, *args: Any, **kwargs: Any) -> Any:
        """A job that gets here without a ticket may be anyone's, so it is given none."""
        has_run = job.id in self._runs or job._status in _HAS_RUN
        is_back = has_run and self._task_of(job) is not None
        with self._sending(queue, job, None) if is_back else nullcontext():
            return real(queue, job, *args, **kwargs)

    def _sending(self, queue: rq.Queue, job: Job, due: datetime | None) -> ExitStack:
        """Show a job as queued, before any worker can take it. The block's exception fails it."""
        stack = ExitStack()
        if queue.name != self._name or not queue.is_async or job.id in self._being_sent:
            return stack
        self._being_sent.add(job.id)  # One of these methods calls another.
        stack.callback(self._being_sent.discard, job.id)
        with self.contained("look at a job that is sent"):
            name, owner = None, None
            if (task := self._task_of(job)) is None:
                task = self.tasks.get(name := _name_of(job))
                owner = None if task is None else task.arta.origin()
            elif (run := self._runs.get(job.id)) is not None:
                run.requeue(due)
                run.end()
            elif _status_of(job) in _ENDED:  # It is sent anew, which no earlier stop holds up.
                ended = task.job_of(job.meta[TICKET])
                name, owner = job.meta[NAME], None if ended is None else ended.owner
            else:
                task.requeue(job.meta[TICKET], due)
            if task and owner and (ticket := stack.enter_context(task.sending(owner, due))):
                job.meta = {**job.meta, TICKET: ticket, NAME: name}  # The host's may be shared.
        return stack

    # Running. The job begins and ends outside RQ's time limit, which a slow store would use up.

    def _perform(self, real: Real, worker: Any, job: Job, *args: Any, **kwargs: Any) -> Any:
        try:
            return real(worker, job, *args, **kwargs)
        finally:
            if (run := self._runs.pop(job.id, None)) is not None:
                run.abandon()  # If it has not ended, RQ has been unable to say how.

    def _prepare(self, real: Real, worker: Any, job: Job, *args: Any, **kwargs: Any) -> None:
        real(worker, job, *args, **kwargs)
        self._begin(job)

    def _begin(self, job: Job) -> None:
        if (task := self._task_of(job)) is not None:
            run = self._runs[job.id] = Run(task, job.meta[TICKET], JobTimeoutException)
            run.__enter__().check()

    def _succeeded(self, real: Real, worker: Any, job: Job, *args: Any, **kwargs: Any) -> None:
        real(worker, job, *args, **kwargs)
        if (run := self._runs.pop(job.id, None)) is not None:
            run.end()

    def _set_status(self, real: Real, job: Job, status: Any, *args: Any, **kwargs: Any) -> None:
        """These are the last states, in whichever process RQ learns of them."""
        real(job, status, *args, **kwargs)
        if (task := self._task_of(job)) is None:
            return
        run = self._runs.get(job.id)
        if status == JobStatus.FAILED and run is not None:
            run.end(failed=True)
        elif status == JobStatus.FAILED:
            task.fail(job.meta[TICKET])
        elif status == JobStatus.STOPPED:
            task.cancel(job.meta[TICKET])

    def _take_back(self, real: Real, job: Job, /, *args: Any, **kwargs: Any) -> Any:
        """To cancel or delete a job that has started does not keep it from going on."""
        task = None if job.id in self._runs else self._task_of(job)
        status = None if task is None else _status_of(job)
        result = real(job, *args, **kwargs)
        if task is not None and status not in (None, *_HAS_RUN):
            task.cancel(job.meta[TICKET])
        return result

    def _empty(self, real: Real, queue: rq.Queue) -> Any:
        """RQ deletes these jobs in a script, while workers go on taking them from the front."""
        if queue.name != self._name:
            return real(queue)
        waiting: list[tuple[Any, Any]] = []
        with self.contained("look at a queue that is emptied"), suppress(RedisError):
            keys = [queue.job_class.key_for(job_id) for job_id in queue.get_job_ids()]
            with queue.connection.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.hget(key, "meta")
                waiting = list(zip(keys, pipeline.execute(), strict=True))
        count = real(queue)
        for key, stored in waiting[max(len(waiting) - count, 0) :]:
            with suppress(Exception):  # RQ, too, puts up with a `meta` that it cannot read.
                meta = stored and self._serializer.loads(stored)
                if (task := self._task_in(meta)) and not queue.connection.exists(key):
                    task.cancel(meta[TICKET])
        return count

    def _command(
        self, real: Real, connection: Any, worker_name: str, command: str, **kwargs: Any
    ) -> None:
        """The worker kills the child at once, and its own process may have no ARTA to say so."""
        real(connection, worker_name, command, **kwargs)
        if command == "stop-job":
            with self.contained("follow a stop"), suppress(RedisError, NoSuchJobError):
                job = Job.fetch(kwargs["job_id"], connection, self._serializer)
                is_in_time = job._status in (JobStatus.STARTED, JobStatus.STOPPED)
                if is_in_time and (task := self._task_of(job)) is not None:
                    task.cancel(job.meta[TICKET])

    # RQ meets a stop as an exception. It becomes a cancelled job, which is not retried, sets off
    # no alarm and releases none of the jobs that depend on it.

    def _is_stop(self, job: Job) -> bool:
        run = self._runs.get(job.id)
        return run is not None and run.is_stop(sys.exception())

    def _failure_callback(self, real: property, job: Job) -> Any:
        return None if self._is_stop(job) else real.__get__(job)

    def _report(self, real: Real, worker: Any, job: Job, *exc_info: Any) -> None:
        if not self._is_stop(job):
            real(worker, job, *exc_info)

    def _failed(self, real: Real, worker: Any, job: Job, *args: Any, **kwargs: Any) -> None:
        if (run := self._runs.get(job.id)) is not None:
            run.error = sys.exception()
        if run is None or not self._is_stop(job):
            real(worker, job, *args, **kwargs)
        else:
            run.end()
            execution = {key: kwargs[key] for key in kwargs.keys() & {"execution"}}  # From RQ 3.
            with worker.connection.pipeline() as pipeline:
                worker.cleanup_execution(job, pipeline=pipeline, **execution)
                pipeline.execute()
            if not job.is_canceled:
                job.cancel()
        if (run := self._runs.pop(job.id, None)) is not None:
            run.end()  # As when the task has replaced its `meta`, and so its ticket.


def _status_of(job: Job) -> str | None:
    """Ask Redis, as the job's own copy can be old. `get_status` would change that copy."""
    with suppress(RedisError):  # RQ is about to meet it too.
        status: Any = job.connection.hget(job.key, "status")
        return None if status is None else as_text(status)
    return None


def _path_of(function: Any) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def _name_of(job: Job) -> str | None:
    if job.instance is None:
        return job.func_name
    return _path_of(getattr(job.instance, str(job.func_name)))


HOOK = RqHook
