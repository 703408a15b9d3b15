"""Ways to put a function around a method of the library, until the detach.

Each *around* gets the method as an argument. It must pass everything through after the detach, as
it stays in place if someone has wrapped it in turn.
"""

import threading
from collections.abc import Callable
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, TypeAlias
from weakref import WeakSet, WeakValueDictionary

from arta_core.adapter import Adapter
from arta_discord._libraries import Client

Function: TypeAlias = Callable[..., Any]

_class_hooks: dict[tuple[type, str], "_ClassHook"] = {}
_class_hooks_lock = threading.RLock()  # Bots may run on several threads.


def wrap(adapter: Adapter[Any], owner: object, name: str, around: Function) -> None:
    adapter.override(owner, name, partial(around, getattr(owner, name)))


def wrap_parser(adapter: Adapter[Any], client: Client, event: str, around: Function) -> None:
    """Wrap the handling of a raw gateway event. An exception from there ends the client."""
    parsers = client._connection.parsers
    earlier = parsers[event]
    wrapper = parsers[event] = partial(around, earlier)

    @adapter.on_detach
    def restore() -> None:
        if parsers[event] is wrapper:
            parsers[event] = earlier


def wrap_class(
    adapter: Adapter[Any], owner: type, name: str, around: Function, member: object
) -> None:
    """Wrap a method for the whole process, where no one client leads to its objects.

    All attached bots share one wrapper. *around* gets each bot's *member* first, in a list.
    """
    with _class_hooks_lock:
        if (hook := _class_hooks.get((owner, name))) is None:
            hook = _class_hooks[owner, name] = _ClassHook(owner, name, around)
        hook.members.add(member)

    @adapter.on_detach
    def leave() -> None:
        with _class_hooks_lock:
            hook.members.discard(member)
            if not hook.members and getattr(owner, name) is hook.wrapper:
                setattr(owner, name, hook.method)
                del _class_hooks[owner, name]


class _ClassHook:
    def __init__(self, owner: type, name: str, around: Function) -> None:
        self.members = WeakSet[object]()  # A bot may be dropped without a detach.
        self.method = getattr(owner, name)

        def call(*args: Any, **named: Any) -> Any:
            with _class_hooks_lock:
                members = list(self.members)
            return around(members, self.method, *args, **named)

        async def call_async(*args: Any, **named: Any) -> Any:
            return await call(*args, **named)

        self.wrapper = wraps(self.method)(call_async if iscoroutinefunction(around) else call)
        setattr(owner, name, self.wrapper)


class MethodHook:
    """Wraps a method of objects that come and go, such as views, without keeping them alive."""

    def __init__(self, adapter: Adapter[Any], name: str, around: Function) -> None:
        self._name, self._around = name, around
        self._targets = WeakValueDictionary[int, Any]()  # By id, as a view may be unhashable.
        adapter.on_detach(self._remove)

    def put_on(self, target: object) -> None:
        """Wrap the method, if *target* has it. Again does nothing, unless it has been replaced."""
        method = getattr(target, self._name, None)
        # A view's button may have that name, and disnake's plain modal takes no attributes.
        if callable(method) and hasattr(target, "__dict__") and not self._is_own(method):
            wrapper = _Wrapper(self._around, method)
            wrapper.was_on_instance = self._name in vars(target)
            self._targets[id(target)] = target
            vars(target)[self._name] = wrapper

    def _remove(self) -> None:
        for target in list(self._targets.values()):
            attributes = vars(target)
            if self._is_own(attributes.get(self._name)):
                wrapper = attributes.pop(self._name)
                if wrapper.was_on_instance:
                    attributes[self._name] = wrapper.args[0]

    def _is_own(self, method: object) -> bool:
        return isinstance(method, _Wrapper) and method.func is self._around


class _Wrapper(partial[Any]):
    """Being a partial, it still counts as a coroutine function, which `tree.error` demands."""

    was_on_instance: bool
