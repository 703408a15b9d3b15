"""Celery. The ticket rides in a header, which a retry and a redelivery keep.

A task's own process knows how it returned. Only the worker's main process knows what became of a
task that was revoked or killed, so that one has the last word then, unless the try was over.
"""

import json
import mmap
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import celery
from celery import signals, states
from celery.app.task import Context
from celery.exceptions import Ignore, Reject, SoftTimeLimitExceeded
from celery.utils.imports import symbol_by_name

from arta_core import Origin, Stopped
from arta_core._model.hooks import require
from arta_queues._hook import Hook
from arta_queues._tasks import TICKET, Run, Task

OWNER = "arta_owner"  # The header of a task that is not named, if one that follows it is.
_FOLLOWERS = ("chain", "chord", "link", "link_error")
_CHORD_POLLER = "celery.chord_unlock"  # It sends a chord's body, on some result backends.
# Attributes of the request that a task runs under: its Run, and the state that it has set itself.
_RUN, _STATE = "_arta_run", "_arta_state"

Real = Callable[..., Any]


@dataclass
class Message:
    """A message that the worker's main process has taken from the broker."""

    task: Task
    ticket: object
    retries: int
    eta: datetime | None
    is_requeued: bool = False
    error: BaseException | None = None


class SettledTries:
    """The latest tries that have succeeded, or sent the next try. No later death undoes that.

    A pool's forked children share this memory with the main process, which may not wait for a
    store to learn that the job has moved on.
    """

    _SLOTS = 8192

    def __init__(self) -> None:
        self._hashes = memoryview(mmap.mmap(-1, 8 * self._SLOTS)).cast("q")

    def add(self, ticket: object, retries: int) -> None:
        slot, key = self._place_of(ticket, retries)
        self._hashes[slot] = key

    def has(self, message: Message) -> bool:
        slot, key = self._place_of(message.ticket, message.retries)
        return self._hashes[slot] == key

    def _place_of(self, ticket: object, retries: int) -> tuple[int, int]:
        key = hash(f"{ticket} {retries}")
        return key % self._SLOTS, key


class CeleryHook(Hook):
    def __init__(self, app: Any) -> None:
        library = f"Celery {celery.__version__}"
        require(library, "5.3 and later", Context, "_get_custom_headers")
        super().__init__(app)
        self._app = app
        self._messages: WeakValueDictionary[str, Message] = WeakValueDictionary()  # By task id.
        self._settled = SettledTries()
        self.around(app, "send_task", self._send)
        # To look at the tasks any sooner would fix settings that the host has yet to make.
        self._connect(signals.worker_init, self._hook_worker)

    @staticmethod
    def key_of(queue: Any) -> Hashable:
        return id(queue)

    @staticmethod
    def name_of(queue: Any, entry: Any) -> Hashable:
        if isinstance(entry, str) and entry:
            return entry
        if isinstance(entry, celery.Task | type) and (name := getattr(entry, "name", None)):
            return str(name)
        if callable(entry):
            for name, task in queue.tasks.items():
                if getattr(type(task), "__wrapped__", None) is entry:
                    return str(name)
        error = ValueError if callable(entry) or entry == "" else TypeError
        raise error(
            f"tasks: {Hook.describe(entry)} is neither a task of this app nor a task's name"
        )

    def _connect(self, signal: Any, receiver: Real, sender: object = None) -> None:
        signal.connect(receiver, sender=sender)
        self.undo.callback(signal.disconnect, receiver, sender=sender)

    # Sending

    def _send(self, real: Real, name: str, *args: Any, **options: Any) -> Any:
        task, given = self.tasks.get(name), options.get("headers") or {}
        due = owner = None
        with self.contained("look at a task that is sent"):
            due = None if task is None else _due_of(*args, **options)
            owner = self._owner_for(name, options)

        if options.get("retries") and (TICKET in given or OWNER in given):
            if task is None or TICKET not in given:
                return real(name, *args, **options)
            self._requeue(task, given[TICKET], options.get("task_id"), due)
            with task.publishing(given[TICKET]):
                result = real(name, *args, **options)
            with self.contained("note a retry"):
                self._settled.add(given[TICKET], options["retries"] - 1)
            return result

        # A host may hand its own request's headers on to another task, which is another job.
        headers = {key: value for key, value in given.items() if key not in (TICKET, OWNER)}
        if task is None or owner is None:
            if owner is not None:
                headers[OWNER] = json.dumps(owner.as_dict())
            return real(name, *args, **options | ({"headers": headers} if headers != given else {}))
        with task.sending(owner, due) as ticket:
            headers |= {} if ticket is None else {TICKET: ticket}
            return real(name, *args, **options | {"headers": headers})

    def _owner_for(self, name: str, options: dict[str, Any]) -> Origin | None:
        """Return whom a task is sent for, if it or one that follows it is named."""
        names = self.tasks if name == _CHORD_POLLER else [name, *_names_after(options)]
        task = next(filter(None, map(self.tasks.get, names)), None)
        if task is None:
            return None
        if (origin := task.arta.origin()) is not None:
            return origin
        sender = self._app.current_worker_task
        text = None if sender is None else (sender.request.headers or {}).get(OWNER)
        return None if text is None else task.owner_in(text)

    def _requeue(self, task: Task, ticket: object, task_id: Any, due: datetime | None) -> None:
        """This comes before the message, as another worker may start the next try at once."""
        run = _run_of(self._app.current_worker_task)
        if run is not None and run.ticket == ticket:
            run.requeue(due)
            run.end()
            return
        if (message := self._messages.get(task_id)) is not None:
            message.is_requeued = True
        task.requeue(ticket, due)

    def _hook_worker(self, sender: Any, **_: object) -> None:
        if sender.app is not self._app:
            return
        with self.contained("hook a worker"):
            from celery.worker.control import Panel  # A sender needs none of the worker's modules.

            revoke = Panel.data["revoke"]
            Panel.data["revoke"] = partial(self._revoke, revoke)
            self.undo.callback(Panel.data.__setitem__, "revoke", revoke)
            for task in (self._app.tasks[name] for name in self.tasks if name in self._app.tasks):
                self.around(task, "run", partial(self._run, task))
                self.around(task, "retry", partial(self._retry, task))
                self.around(task, "update_state", partial(self._update_state, task))
                self.replace(task, "Request", self._request_class(symbol_by_name(task.Request)))
                self._connect(signals.task_prerun, self._begin, task)
                self._connect(signals.task_postrun, self._end, task)
                self._connect(signals.task_failure, self._failed, task)
                self._connect(signals.task_revoked, self._revoked, task)

    # In the task's own process or thread. The job lasts while Celery stores the result and sends
    # what follows, as either can fail the task, and what follows is the same person's.

    def _begin(self, sender: Any, **_: object) -> None:
        request, task = sender.request, self.tasks.get(sender.name)
        if task is not None and TICKET in (request.headers or ()) and not request.is_eager:
            run = Run(task, request.headers[TICKET], SoftTimeLimitExceeded)
            setattr(request, _RUN, run.__enter__())

    def _run(self, task: Any, real: Real, /, *args: Any, **kwargs: Any) -> Any:
        if (run := _run_of(task)) is None:
            return real(*args, **kwargs)
        try:
            run.check()
            return real(*args, **kwargs)
        except Reject as rejection:
            if rejection.requeue and task.acks_late:  # Otherwise the broker has let go of it.
                run.requeue(None)
            run.error = rejection
            raise
        except Exception as error:
            if run.is_stop(error):
                raise _stopped(task, run) from None
            raise

    def _retry(self, task: Any, real: Real, /, *args: Any, **kwargs: Any) -> Any:
        """`autoretry_for`, or the task's own `except`, sees a stop before ARTA does."""
        if (run := _run_of(task)) is not None and run.stopping:
            raise _stopped(task, run) from None
        return real(*args, **kwargs)

    def _update_state(self, task: Any, real: Real, /, *args: Any, **kwargs: Any) -> Any:
        """A task can set its own last state, and then raise Ignore."""
        run, (task_id, state) = _run_of(task), _id_and_state(*args, **kwargs)
        if run is not None and task_id in (None, task.request.id):
            setattr(task.request, _STATE, state)
        return real(*args, **kwargs)

    def _end(self, sender: Any, state: str | None = None, **_: object) -> None:
        if (run := _run_of(sender)) is None:
            return
        if state is None:  # The process is being ended, and is not told why.
            run.abandon()
            return
        if state == states.SUCCESS:
            self._settled.add(run.ticket, sender.request.retries)
        own = getattr(sender.request, _STATE, None) if state == states.IGNORED else None
        run.end(failed=own == states.FAILURE, cancelled=own == states.REVOKED)

    def _failed(self, sender: Any, task_id: str, exception: BaseException, **_: object) -> None:
        if (run := _run_of(sender)) is not None:
            run.error = exception
        elif (message := self._messages.get(task_id)) is not None:
            message.error = exception  # It may be an earlier try's, so `_conclude` clears it first.

    # In the worker's main process

    def _revoked(self, sender: Any, request: Any, **_: object) -> None:
        message = self._messages.get(request.id)
        if message is not None and not self._settled.has(message):
            message.task.cancel(message.ticket)

    def _revoke(self, real: Real, state: object, task_id: Any, *args: Any, **kwargs: Any) -> Any:
        """A worker holds a task that has an eta, and would discard it only then."""
        reply = real(state, task_id, *args, **kwargs)
        with self.contained("follow a revoke"):
            for each in [task_id] if isinstance(task_id, str) else task_id or ():
                message = self._messages.get(each)
                if message is not None and message.eta and message.eta > datetime.now(UTC):
                    message.task.cancel(message.ticket)
        return reply

    def _request_class(self, base: Any) -> type:
        hook = self

        class Request(base):  # type: ignore[misc]
            _arta_message: Message | None = None

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                task, headers = hook.tasks.get(self.type), self.message.headers or {}
                if task is not None and TICKET in headers:
                    message = Message(task, headers[TICKET], headers.get("retries", 0), self.eta)
                    self._arta_message = hook._messages[self.id] = message

            def reject(self, requeue: bool = False) -> Any:
                if requeue:
                    self._give_back()
                return super().reject(requeue=requeue)

            def cancel(self, *args: Any, **kwargs: Any) -> Any:
                """The worker has lost its broker, or is shutting down at once."""
                result = super().cancel(*args, **kwargs)
                self._give_back()
                return result

            def on_timeout(self, *args: Any, **kwargs: Any) -> Any:
                return self._conclude(partial(super().on_timeout, *args, **kwargs))

            def on_failure(self, *args: Any, **kwargs: Any) -> Any:
                return self._conclude(partial(super().on_failure, *args, **kwargs))

            def _give_back(self) -> None:
                message = self._arta_message
                if message is not None and not self.acknowledged and not message.is_requeued:
                    message.is_requeued = True
                    message.task.requeue(message.ticket, None)

            def _conclude(self, real: Real) -> Any:
                """Celery can announce a failure, and only then put the message back."""
                if (message := self._arta_message) is None:
                    return real()
                message.error = None
                result = real()
                if message.error is not None:
                    if not (message.is_requeued or hook._settled.has(message)):
                        message.task.fail(message.ticket, message.error)
                    self._arta_message = None
                return result

        return Request


def _run_of(task: Any) -> Run | None:
    return None if task is None else getattr(task.request, _RUN, None)


def _stopped(task: Any, run: Run) -> Exception:
    """Have Celery treat a stopped task as a revoked one, and return what to raise for that."""
    run.error = Stopped()
    with run.task.contained("mark a stopped task as revoked"):
        stores = not (task.ignore_result or task.request.ignore_result)
        task.backend.mark_as_revoked(task.request.id, "stopped", task.request, stores)
    ignore: Exception = Ignore()
    return ignore


def _id_and_state(task_id: Any = None, state: Any = None, *_: Any, **__: Any) -> tuple[Any, Any]:
    return task_id, state


def _due_of(
    args: object = None,
    kwargs: object = None,
    countdown: float | None = None,
    eta: datetime | str | None = None,
    *_: object,
    **__: object,
) -> datetime | None:
    """Take the arguments of `send_task`. Celery reads a time that has no zone as UTC."""
    try:
        if countdown:
            return datetime.now(UTC) + timedelta(seconds=countdown)
        due = datetime.fromisoformat(eta) if isinstance(eta, str) else eta
        return due.replace(tzinfo=due.tzinfo or UTC) if due else None
    except (TypeError, ValueError, AttributeError, OverflowError):  # Celery will say what is wrong.
        return None


def _names_after(options: dict[str, Any]) -> Iterator[str]:
    for key in _FOLLOWERS:
        if followers := options.get(key):
            yield from _names_in(followers)


def _names_in(canvas: Any) -> Iterator[str]:
    if isinstance(canvas, list | tuple):
        for signature in canvas:
            yield from _names_in(signature)
    elif isinstance(canvas, dict):
        yield canvas.get("task", "")
        yield from _names_after(canvas.get("options") or {})
        if canvas.get("subtask_type"):  # Only in a chain, group or chord are these no arguments.
            for part in ("tasks", "header", "body"):
                yield from _names_in(canvas["kwargs"].get(part))


HOOK = CeleryHook
