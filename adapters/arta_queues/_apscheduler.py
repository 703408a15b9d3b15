"""APScheduler 3, and python-telegram-bot's JobQueue, which is one of its schedulers.

A timer keeps its own function and arguments. ARTA steps in as a run is handed to its executor.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial, wraps
from inspect import ismethod
from typing import Any

import apscheduler
from apscheduler import events
from apscheduler.executors.pool import ProcessPoolExecutor
from apscheduler.job import Job
from apscheduler.jobstores.base import JobLookupError
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.util import iscoroutinefunction_partial

from arta_core import Arta, JobState
from arta_core._model import status
from arta_core._model.hooks import require
from arta_queues._hook import Hook
from arta_queues._tasks import TICKET, Run, Task

Real = Callable[..., Any]

# Tickets by the id() of their Job, which has slots and no hash.
_tickets: dict[int, object] = {}


class Timer:
    """One scheduled job that has an owner. It is one job of ARTA's, however often it runs."""

    def __init__(self, task: Task, ticket: object, job_id: str, job: Any) -> None:
        self.task, self.ticket, self.id, self.job = task, ticket, job_id, job
        self.due: datetime | None = getattr(job, "next_run_time", None)
        self.is_scheduled = True  # It has runs to come, or is paused.
        self.firing = 0  # Runs that the executor has been given, and has not finished.
        self.running = 0  # Those of them that have begun.


class SchedulerHook(Hook):
    def __init__(self, queue: Any) -> None:
        scheduler = self._scheduler = getattr(queue, "scheduler", queue)
        needs = ("_real_add_job", "_lookup_executor", "_jobstores", "_jobstores_lock")
        require(f"APScheduler {apscheduler.__version__}", "3.10 and later 3.x", scheduler, *needs)
        super().__init__(queue)
        # Never the scheduler's lock in a run: a shutdown holds that while it waits for the run.
        self._lock = threading.RLock()
        self._timers: dict[str, Timer] = {}  # By the id of ARTA's job.
        self._fired: dict[tuple[str, str], Timer] = {}  # By job store and id, as events name them.
        self._subscribed: set[Arta] = set()
        self.around(scheduler, "add_job", self._add)
        self.around(scheduler, "_real_add_job", self._store)
        self.around(scheduler, "modify_job", self._modify)
        self.around(scheduler, "remove_job", self._remove)
        self.around(scheduler, "remove_all_jobs", self._remove_all)
        self.around(scheduler, "_lookup_executor", self._executor)
        self.around(Job, "__getstate__", _save_ticket)
        self.around(Job, "__setstate__", _load_ticket)
        scheduler.add_listener(
            self._hear, events.EVENT_JOB_MISSED | events.EVENT_SCHEDULER_SHUTDOWN
        )
        self.undo.callback(scheduler.remove_listener, self._hear)
        self.undo.callback(self._let_go)

    @staticmethod
    def key_of(queue: Any) -> Hashable:
        return id(getattr(queue, "scheduler", queue))

    @staticmethod
    def name_of(queue: Any, entry: object) -> Hashable:
        if entry == "" or not (callable(entry) or isinstance(entry, str)):
            error = ValueError if entry == "" else TypeError
            raise error(f"tasks: {Hook.describe(entry)} is neither a function nor a job's name")
        return entry

    def attached(self) -> None:
        for arta in {task.arta for task in self.tasks.values()} - self._subscribed:
            self._subscribed.add(arta)
            self.undo.callback(arta.subscribe(self._note_end).detach)

    def _task_of(self, job: Any) -> Task | None:
        return next(filter(None, map(self.tasks.get, _names_of(job))), None)

    def _timer_of(self, job: Any) -> Timer | None:
        """Return a job's timer, which after a restart is made from the ticket in its job store."""
        ticket = _tickets.get(id(job))
        if ticket is None or (task := self._task_of(job)) is None:
            return None
        if (own := task.job_of(ticket)) is None:
            return None
        with self._lock:
            timer = self._timers.setdefault(own.id, Timer(task, ticket, own.id, job))
            timer.job = job
        return timer

    def _find(self, job_id: str, alias: str | None) -> Timer | None:
        with suppress(Exception):  # Its job store is away, or cannot restore it.
            return self._timer_of(self._scheduler.get_job(job_id, alias))
        return None

    # Setting, changing and removing a timer

    def _add(self, real: Real, /, *args: Any, **kwargs: Any) -> Any:
        with self._scheduler._jobstores_lock:
            job = real(*args, **kwargs)
            if job.pending:  # It is stored at the start, for whoever happens to make that.
                with self._sending(job):
                    pass
        return job

    def _store(self, real: Real, job: Any, alias: str, replace_existing: bool) -> None:
        replaced = self._find(job.id, alias) if replace_existing else None
        with self._sending(job) if self._scheduler.running else ExitStack():
            real(job, alias, replace_existing)
        if replaced is not None and replaced.job is not job:
            self._drop(replaced)
        self._follow(job)

    def _sending(self, job: Any) -> ExitStack:
        stack = ExitStack()
        with self.contained("look at a timer that is set"):
            if (task := self._task_of(job)) is None or (owner := task.arta.origin()) is None:
                return stack
            if isinstance(self._scheduler._executors.get(job.executor), ProcessPoolExecutor):
                task.warn("a timer that runs on APScheduler's process pool is not shown as a job")
            elif ticket := stack.enter_context(task.sending(owner, None)):
                _give_ticket(job, ticket)
        return stack

    def _modify(self, real: Real, /, *args: Any, **kwargs: Any) -> Any:
        with self._scheduler._jobstores_lock:
            job = real(*args, **kwargs)
            self._follow(job)
        return job

    def _follow(self, job: Any) -> None:
        """Show a job's next run."""
        with self.contained("follow a timer"), self._lock:
            if (timer := self._timer_of(job)) is not None:
                timer.due = getattr(job, "next_run_time", None)
                if not timer.firing:
                    self._requeue(timer)

    def _requeue(self, timer: Timer) -> None:
        timer.task.requeue(timer.ticket, timer.due, in_memory=self._is_in_memory(timer.job))

    def _remove(self, real: Real, job_id: str, jobstore: str | None = None) -> None:
        with self._scheduler._jobstores_lock:
            timer = self._find(job_id, jobstore)
            real(job_id, jobstore)
        if timer is not None:
            self._drop(timer)

    def _remove_all(self, real: Real, jobstore: str | None = None) -> None:
        with self._scheduler._jobstores_lock:
            timers = []
            with suppress(Exception):  # As in `_find`.
                timers = [self._timer_of(job) for job in self._scheduler.get_jobs(jobstore)]
            real(jobstore)
        for timer in filter(None, timers):
            self._drop(timer)

    def _drop(self, timer: Timer) -> None:
        """Note that a timer has left the scheduler, as one does when its last run is handed on."""
        with self._lock:
            timer.is_scheduled = False
            if not timer.firing and timer.id in self._timers:
                del self._timers[timer.id]
                timer.task.cancel(timer.ticket)

    def _hear(self, event: Any) -> None:
        with self.contained("follow a scheduler"), self._lock:
            if event.code == events.EVENT_SCHEDULER_SHUTDOWN:
                for timer in [t for t in self._timers.values() if self._is_in_memory(t.job)]:
                    timer.is_scheduled = False
                    timer.task.cancel(self._timers.pop(timer.id).ticket)
            elif (missed := self._fired.get((event.jobstore, event.job_id))) is not None:
                self._skip(missed)

    def _is_in_memory(self, job: Any) -> bool:
        store = self._scheduler._jobstores.get(job._jobstore_alias)
        return store is None or isinstance(store, MemoryJobStore)

    def _let_go(self) -> None:
        with self._lock:
            while self._timers:
                _, timer = self._timers.popitem()
                timer.is_scheduled = False
                if self._is_in_memory(timer.job):  # Any other keeps its ticket for the next attach.
                    timer.task.lose_track(timer.ticket)

    # Running a timer

    def _executor(self, real: Real, alias: str) -> Any:
        return _Executor(real(alias), self._submit)

    def _submit(self, executor: Any, job: Any, run_times: list[datetime]) -> None:
        timer = None
        with self.contained("follow a timer"), self._lock:
            if (found := self._timer_of(job)) is not None:
                # The scheduler works this out only once the run is under way, or over.
                now = datetime.now(self._scheduler.timezone)
                found.due = job.trigger.get_next_fire_time(run_times[-1], now)
                found.is_scheduled = found.due is not None
                found.firing += len(run_times)
                timer = self._fired[job._jobstore_alias, job.id] = found
        if timer is None:
            executor.submit_job(job, run_times)
            return
        try:
            executor.submit_job(_Firing(job, self._function_for(timer, job)), run_times)
        except BaseException:
            for _ in run_times:
                self._skip(timer)
            raise

    def _function_for(self, timer: Timer, job: Any) -> Real:
        if (of_telegram := _telegram_job(job)) is not None:
            return partial(self._run_in_job_queue, timer, of_telegram, job.func)
        is_async = iscoroutinefunction_partial(job.func)
        return partial(self._run_async if is_async else self._run, timer, job.func)

    def _run(self, timer: Timer, function: Real, /, *args: Any, **kwargs: Any) -> Any:
        run = Run(timer.task, timer.ticket)
        with self._unless_removed(timer), run, self._one_run(timer, run):
            run.check()
            return function(*args, **kwargs)

    async def _run_async(self, timer: Timer, function: Real, /, *args: Any, **kwargs: Any) -> Any:
        with self._unless_removed(timer):
            async with Run(timer.task, timer.ticket) as run:
                with self._one_run(timer, run):
                    run.check()
                    return await function(*args, **kwargs)

    async def _run_in_job_queue(self, timer: Timer, job: Any, function: Real, /, *args: Any) -> Any:
        """JobQueue shields its callback, and catches what that raises. So step in next to it."""
        callback, has_run = job.callback, False

        @wraps(callback)
        async def once(context: object) -> None:
            nonlocal has_run
            job.callback, has_run = callback, True
            await self._run_async(timer, callback, context)

        job.callback = once
        try:
            return await function(*args)
        finally:
            if not has_run:
                job.callback = callback
                self._skip(timer)

    @contextmanager
    def _one_run(self, timer: Timer, run: Run) -> Iterator[None]:
        with self._lock:
            timer.running += 1
        try:
            yield
        finally:
            if run.stopping:
                self._stop(timer)
            with self._lock:
                timer.running -= 1
                if self._count_run(timer) and not timer.running:
                    run.requeue(timer.due, in_memory=self._is_in_memory(timer.job))

    @contextmanager
    def _unless_removed(self, timer: Timer) -> Iterator[None]:
        """Another thread can remove a timer whose run is just taking it back to the queue."""
        try:
            yield
        finally:
            if timer.id not in self._timers and not self._is_removed:
                timer.task.cancel(timer.ticket)  # A job that has ended stays as it is.

    def _skip(self, timer: Timer) -> None:
        """Count a run that did not take place, as when it was too late for it."""
        with self._lock:
            if self._count_run(timer):
                self._requeue(timer)
            else:
                timer.task.fail(timer.ticket)

    def _count_run(self, timer: Timer) -> bool:
        """Return whether the timer has more to come."""
        timer.firing -= 1
        key = (timer.job._jobstore_alias, timer.job.id)
        if not timer.firing and self._fired.get(key) is timer:
            del self._fired[key]
        if not (timer.firing or timer.is_scheduled):
            self._timers.pop(timer.id, None)
            _tickets.pop(id(timer.job), None)
        return bool(timer.firing or timer.is_scheduled)

    # Stopping a timer

    def _note_end(self, work: Any) -> None:
        is_cancelled = isinstance(work, JobState) and work.status == status.CANCELLED
        if is_cancelled and (timer := self._timers.get(work.id)) is not None:
            self._stop(timer)

    def _stop(self, timer: Timer) -> None:
        with self._lock:
            if not timer.is_scheduled:
                return
            timer.is_scheduled = False
        threading.Thread(target=self._unschedule, args=[timer], name="arta", daemon=True).start()

    def _unschedule(self, timer: Timer) -> None:
        job = timer.job
        with self.contained("remove a stopped timer"), self._scheduler._jobstores_lock:
            found = self._find(job.id, job._jobstore_alias)  # The host may have replaced it.
            if found is not None and found.id == timer.id:
                with suppress(JobLookupError):
                    of_telegram = _telegram_job(job)
                    remove = job.remove if of_telegram is None else of_telegram.schedule_removal
                    remove()


class _Executor:
    """An executor, as its scheduler sees it."""

    def __init__(self, executor: Any, submit: Real) -> None:
        self._executor, self.submit_job = executor, partial(submit, executor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)


class _Firing:
    """A job, as its executor sees it."""

    def __init__(self, job: Any, function: Real) -> None:
        self._job, self.func = job, function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._job, name)

    def __str__(self) -> str:
        return str(self._job)


def _telegram_job(job: Any) -> Any:
    """Return the `telegram.ext.Job` that a JobQueue has made *job* for, if it has."""
    library = sys.modules.get("telegram.ext")
    if library is None or getattr(job.func, "__name__", None) != "job_callback":
        return None
    return next((each for each in job.args if isinstance(each, library.Job)), None)


def _names_of(job: Any) -> Iterator[Hashable]:
    of_telegram = _telegram_job(job)
    function = job.func if of_telegram is None else of_telegram.callback
    while function is not None:
        if isinstance(function, Hashable):
            yield function
        if hasattr(function, "__qualname__"):
            yield f"{function.__module__}:{function.__qualname__}"
            yield f"{function.__module__}.{function.__qualname__}"
        inner = "__func__" if ismethod(function) else "__wrapped__"
        function = getattr(function, "func" if isinstance(function, partial) else inner, None)
    yield job.name


def _give_ticket(job: Any, ticket: object) -> None:
    _tickets[id(job)] = ticket
    weakref.finalize(job, _tickets.pop, id(job), None).atexit = False


def _save_ticket(real: Real, job: Any) -> Any:
    """A job store keeps this state. Without ARTA, a scheduler ignores the extra key."""
    state, ticket = real(job), _tickets.get(id(job))
    return state if ticket is None else state | {TICKET: ticket}


def _load_ticket(real: Real, job: Any, state: dict[str, Any]) -> None:
    real(job, state)
    if TICKET in state:
        _give_ticket(job, state[TICKET])


HOOK = SchedulerHook
