"""What the hooks of all queues have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial, wraps
from typing import Any

from arta_core._model.hooks import override
from arta_queues._tasks import Task


class Hook(ABC):
    """ARTA's hold on one queue. Making one sets it up."""

    def __init__(self, queue: Any) -> None:
        self.tasks: dict[Hashable, Task] = {}  # Replaced whole, so that any thread may read it.
        self.undo = ExitStack()
        self._is_removed = False

    @staticmethod
    @abstractmethod
    def key_of(queue: Any) -> Hashable:
        """Return what is equal for all objects that stand for this queue."""

    @staticmethod
    @abstractmethod
    def name_of(queue: Any, entry: object) -> Hashable:
        """Return an entry of `tasks` as a key of `Hook.tasks`, or raise an error that names it."""

    @staticmethod
    def describe(entry: object) -> str:
        return str(getattr(entry, "__qualname__", None) or repr(entry))

    def attached(self) -> None:  # noqa: B027
        """Act on tasks that have just been named."""

    def remove(self) -> None:
        self._is_removed = True
        self.undo.close()

    def contained(self, step: str) -> AbstractContextManager[None]:
        """Keep a fault in one of ARTA's own steps from the host."""
        task = next(iter(self.tasks.values()), None)
        return suppress(Exception) if task is None else task.contained(step)

    def around(self, target: Any, name: str, hook: Callable[..., Any]) -> None:
        """Have calls of a method go to `hook(real, *args)`. For a class, *args* begin with self."""
        real: Callable[..., Any]
        if isinstance(target, type):
            target = _owner_of(target, name)
            real = vars(target)[name]
        else:
            real = vars(target).get(name) or partial(_call_method, target, name)

        @wraps(getattr(target, name))
        def hooked(*args: Any, **kwargs: Any) -> Any:
            # Someone who has wrapped it in turn goes on calling it.
            return real(*args, **kwargs) if self._is_removed else hook(real, *args, **kwargs)

        self.replace(target, name, hooked)

    def replace(self, target: Any, name: str, replacement: object) -> None:
        if isinstance(target, type):
            self.undo.callback(_restore, target, name, replacement, vars(target)[name])
            setattr(target, name, replacement)
        else:
            self.undo.callback(override(target, name, replacement))


def _call_method(target: object, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Look it up each time: a tracer such as Sentry may patch the class after the attach."""
    method = vars(_owner_of(type(target), name))[name]
    return method.__get__(target, type(target))(*args, **kwargs)


def _owner_of(kind: type, name: str) -> type:
    return next(base for base in kind.__mro__ if name in vars(base))


def _restore(owner: type, name: str, replacement: object, earlier: object) -> None:
    if vars(owner).get(name) is replacement:
        setattr(owner, name, earlier)
