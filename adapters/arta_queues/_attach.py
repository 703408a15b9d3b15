"""The one line. It picks the library from the object, and imports no other."""

import sys
import threading
from collections.abc import Hashable, Mapping
from functools import partial
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from arta_core import Arta, Attachment
from arta_core._model import checks
from arta_core._model.errors import Faults
from arta_queues._hook import Hook
from arta_queues._tasks import Task

# The class of each kind of queue, by its library's module, and the module here that hooks it.
_KINDS = {
    ("celery.app.base", "Celery"): "_celery",
    ("rq.queue", "Queue"): "_rq",
    ("apscheduler.schedulers.base", "BaseScheduler"): "_apscheduler",
    ("telegram.ext", "JobQueue"): "_apscheduler",
}

_lock = threading.RLock()
# A queue has one hook, however many calls name its tasks. The queue keeps it alive.
_hooks: WeakValueDictionary[Hashable, Hook] = WeakValueDictionary()


def attach(
    queue: object,
    arta: Arta,
    *,
    tasks: Mapping[Any, str],
    stoppable: bool = False,
    notify: bool = False,
) -> Attachment:
    """Make each of *tasks* a job of the person who sends it. The sender and the worker call this.

    Call it again for tasks that need other options.

    Args:
        queue: A Celery app, an RQ queue, an APScheduler 3 scheduler or a `JobQueue`.
        tasks: The label of each task, function or registered name. Others are left alone.
        stoppable: The owner may stop it. A plain function ends at its next `arta.progress`.
        notify: The owner is told when it ends.

    Raises:
        TypeError, ValueError: *queue* is of no such kind, or an entry of *tasks* cannot be one.
        RuntimeError: ARTA does not know this version of the library.
    """
    kind = _kind_of(queue)
    if not isinstance(arta, Arta):
        raise TypeError(f"arta: expected an Arta, not {type(arta).__name__}")
    stoppable, notify = checks.flag("stoppable", stoppable), checks.flag("notify", notify)
    if not isinstance(tasks, Mapping) or not tasks:
        error = ValueError if isinstance(tasks, Mapping) else TypeError
        raise error('tasks: expected labels by task, like {build_report: "Build report"}')
    faults = Faults("arta_queues", arta._registry.count_fault)
    new_task = partial(Task, arta, faults, stoppable=stoppable, notify=notify)
    named = {
        kind.name_of(queue, entry): new_task(_label(entry, label)) for entry, label in tasks.items()
    }
    with _lock:
        key = kind.key_of(queue)
        hook = _hooks[key] = _hooks.get(key) or kind(queue)
        hook.tasks = hook.tasks | named
    hook.attached()
    return Attachment(partial(_detach, key, hook, named))


def _detach(key: Hashable, hook: Hook, named: dict[Hashable, Task]) -> None:
    with _lock:
        hook.tasks = {name: t for name, t in hook.tasks.items() if named.get(name) is not t}
        if not hook.tasks and _hooks.get(key) is hook:
            del _hooks[key]
            hook.remove()


def _kind_of(queue: object) -> type[Hook]:
    for (library, name), module in _KINDS.items():
        if isinstance(queue, getattr(sys.modules.get(library), name, ())):
            kind: type[Hook] = import_module(f"arta_queues.{module}").HOOK
            return kind
    raise TypeError(
        "queue: expected a Celery app, an RQ queue, an APScheduler 3 scheduler or "
        f"python-telegram-bot's JobQueue, not {type(queue).__module__}.{type(queue).__qualname__}"
    )


def _label(entry: object, label: object) -> str:
    name = f"tasks[{Hook.describe(entry)}]"
    if not (text := checks.label(name, label)).strip():
        raise ValueError(f'{name}: expected a label, like "Build report"')
    return text
