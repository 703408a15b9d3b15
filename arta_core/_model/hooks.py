"""The means to hook into a library, and to undo that."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Attachment:
    """ARTA's hold on one bot."""

    def __init__(self, undo: Callable[[], object]) -> None:
        self._undo = undo

    def detach(self) -> None:
        """Take ARTA off the bot. Running turns still end. A second call does nothing."""
        self._undo()


def override(target: object, name: str, replacement: object) -> Callable[[], None]:
    """Set an instance attribute. Return what undoes that, unless it has been replaced in turn."""
    attributes = vars(target)
    had_own, earlier = name in attributes, attributes.get(name)
    attributes[name] = replacement

    def restore() -> None:
        if attributes.get(name) is not replacement:
            return
        if had_own:
            attributes[name] = earlier
        else:
            del attributes[name]

    return restore


@contextmanager
def needs_extra(user: str, extra: str, *modules: str) -> Iterator[None]:
    """Turn the block's failure to import one of *modules* into the line that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in modules:
            raise
        cure = f'{user} needs the "{extra}" extra: pip install "arta-awareness[{extra}]"'
        raise MissingExtra(cure, name=error.name) from None


class MissingExtra(ModuleNotFoundError):
    pass


def subclass(target: object, hooked: type[Any]) -> Callable[[], None]:
    """Give *target* the class *hooked*, where its slots rule out attributes. Return the undoing."""
    base = type(target)
    hooked.__name__, hooked.__qualname__ = base.__name__, base.__qualname__
    hooked._arta_attached = True
    target.__class__ = hooked

    def restore() -> None:
        hooked._arta_attached = False
        # A class that someone has subclassed in turn stays, as when two applications share a bot.
        while vars(type(target)).get("_arta_attached") is False:
            target.__class__ = type(target).__bases__[0]

    return restore


def require(library: str, works_with: str, owner: object, *paths: str) -> None:
    """Raise RuntimeError unless *owner* has each attribute, like "http.request".

    *library* is a name with its version, and *works_with* says which versions would do.
    """
    for path in paths:
        try:
            attrgetter(path)(owner)
        except AttributeError:
            raise RuntimeError(
                f"ARTA cannot attach to {library}, which has no {path}; it works with {works_with}"
            ) from None


class BoundedMap(Generic[Key, Value]):
    """Keeps the entries that were put last. Any thread may use it."""

    def __init__(self, limit: int) -> None:
        self._limit, self._lock = limit, threading.RLock()
        self._values: OrderedDict[Key, Value] = OrderedDict()

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: Key) -> bool:
        return key in self._values

    def get(self, key: Key) -> Value | None:
        return self._values.get(key)

    def put(self, key: Key, value: Value) -> None:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._limit:
                self._values.popitem(last=False)

    def pop(self, key: Key) -> Value | None:
        with self._lock:
            return self._values.pop(key, None)

    def items(self) -> list[tuple[Key, Value]]:
        with self._lock:
            return list(self._values.items())

    def discard_where(self, goes: Callable[[Key, Value], object]) -> None:
        with self._lock:
            for key in [key for key, value in self._values.items() if goes(key, value)]:
                del self._values[key]


def when_imported(name: str, hook: Callable[[ModuleType], object]) -> Callable[[], None]:
    """Call *hook* with the module *name* now, or else once the host has imported it.

    *hook* must not raise. Return what calls the waiting off.
    """
    if (module := sys.modules.get(name)) is not None:
        hook(module)
        return lambda: None
    watcher = _ImportWatcher(name, hook)
    sys.meta_path.insert(0, watcher)
    return watcher.remove


class _ImportWatcher(MetaPathFinder):
    def __init__(self, name: str, hook: Callable[[ModuleType], object]) -> None:
        self._name, self._hook = name, hook

    def remove(self) -> None:
        # A new list, as another thread may be in the middle of this one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        finders = sys.meta_path
        if name != self._name or self not in finders:
            return None
        specs = (each.find_spec(name, path, target) for each in finders[finders.index(self) + 1 :])
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            spec.loader = cast(Loader, _WatchedLoader(spec.loader, self._imported))
        return spec

    def _imported(self, module: ModuleType) -> None:
        if self in sys.meta_path:
            self.remove()
            self._hook(module)


class _WatchedLoader:
    """Stands in for a loader until its module runs, which then sees only the real one."""

    def __init__(self, loader: Loader, imported: Callable[[ModuleType], None]) -> None:
        self._loader, self._imported = loader, imported

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._imported(module)
