"""The hooks in one library: set when the host imports it, all or none, and undone at the detach."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, NamedTuple

from arta_core import Origin
from arta_core._live.context import Block, Context, resumed
from arta_core._model.errors import Boundary
from arta_core._model.hooks import when_imported
from arta_llm._calls import APPROVAL, Call, Observer, Tool, begin_call, control_flow
from arta_llm._wrappers import Begin, Function, Iterators

log = logging.getLogger("arta_llm")


class Library(NamedTuple):
    name: str  # Of its distribution.
    tested: str  # The oldest and the newest version.
    module: str  # It is hooked once the host has imported this.
    hook: Callable[["Hooks"], None]


class Asker(NamedTuple):
    """The work that has asked for what a long-lived client does in its own tasks, or nobody."""

    block: Block | None = None
    origins: tuple[Origin | None, ...] = ()

    def resumed(self) -> AbstractContextManager[None]:
        return resumed(self.block)


class Missing(Exception):
    """The library lacks a part that ARTA relies on."""


class Hooks:
    """What a library's module works with. No fault leaves the methods that report."""

    def __init__(self, library: Library, unknown: set[str]) -> None:
        self.library = library
        self._unknown = unknown  # The libraries that were warned of. One can have several parts.
        # Replaced whole, so a call needs no lock. Once it is empty, a wrapper that someone has
        # wrapped in turn, and that must therefore stay, only forwards.
        self.observers: tuple[Observer, ...] = ()
        self.iterators = Iterators(self.wrap)
        self._control_flow: list[type[BaseException]] = []
        self._undo = ExitStack()

    def serve(self, observers: Sequence[Observer]) -> None:
        """Report to *observers* from now on. With none, undo everything."""
        is_new, self.observers = not self.observers, tuple(observers)
        if not observers:
            self.iterators.drop_all()
            self._undo.close()
            return
        self._faults = observers[0].faults  # For a fault that is no one Arta's own.
        if is_new:
            self._undo.callback(when_imported(self.library.module, self._imported))
        else:
            self.no_failures()

    def _imported(self, module: ModuleType) -> None:
        try:
            self.library.hook(self)
        except Exception as error:  # This runs inside the host's import statement.
            self._undo.close()
            self._warn(f"has no {error}" if isinstance(error, Missing) else "has another shape")
        if not self.observers:  # Another thread has detached meanwhile.
            self._undo.close()

    def _warn(self, trouble: str) -> None:
        name, tested = self.library.name, self.library.tested
        if name in self._unknown:
            return
        self._unknown.add(name)
        try:
            version = metadata.version(name)
        except metadata.PackageNotFoundError:
            version = "of unknown version"
        log.warning(
            "ARTA cannot attach to %s %s, which %s; it works with %s",
            *(name, version, trouble, tested),
        )

    # Setting hooks

    def find(self, path: str) -> Any:
        """Return a part of the library, like "openai._streaming:Stream"."""
        module, _, name = path.partition(":")
        try:
            found = sys.modules.get(module) or import_module(module)
            return getattr(found, name) if name else found
        except (ImportError, AttributeError):
            raise Missing(name or module) from None

    def wrap(self, owner: Any, name: str, make: Callable[[Function], Function]) -> None:
        """Wrap a module's function, or a class's method, which existing objects then have too."""
        original, earlier = getattr(owner, name, None), vars(owner).get(name)
        if not callable(original):
            raise Missing(f"{owner.__name__}.{name}")
        wrapper: Any
        if isinstance(earlier, classmethod):
            wrapper = classmethod(wraps(earlier.__func__)(make(earlier.__func__)))
        else:
            wrapper = wraps(original)(make(original))
        self.replace(owner, name, wrapper, earlier)

    def replace(self, owner: Any, name: str, new: object, earlier: object) -> None:
        """Set an attribute. The detach puts *earlier* back, unless *new* has been replaced too."""
        setattr(owner, name, new)

        def undo() -> None:
            if isinstance(owner, type | ModuleType):
                present = vars(owner).get(name)
            else:
                present = getattr(owner, name)
            if present is new and earlier is None:
                delattr(owner, name)
            elif present is new:
                setattr(owner, name, earlier)

        self._undo.callback(undo)

    def no_failures(self, *classes: type[BaseException]) -> None:
        """Declare what the library raises in order to pause or to try again."""
        self._control_flow += classes
        control_flow.update(classes)
        for observer in self.observers:
            observer.context.add_control_flow(*self._control_flow)

    # Reporting

    def contained(self, step: str) -> Boundary:
        """Go around ARTA's own reading of a library's objects."""
        return self._faults.contained(step)

    def model_call(self, /, *args: Any, **kwargs: Any) -> Call | None:
        if observers := self.observers:
            with self._faults.contained("begin a model call"):
                return begin_call(observers, None)
        return None

    def tool_call(self, tool_of: Callable[..., Tool | None]) -> Begin:
        """*tool_of* gets the wrapped function's arguments, and returns None if it runs no tool."""

        def begin(*args: Any, **kwargs: Any) -> Call | None:
            if observers := self.observers:
                with self._faults.contained("begin a tool call"):
                    tool = tool_of(*args, **kwargs)
                    return tool and begin_call(observers, tool)
            return None

        return begin

    def pause(self, tools: Sequence[Tool] = ()) -> None:
        """Say that the current work's run has ended to await approval, of *tools* if known."""
        for observer in self.observers:
            observer.context.pause(observer.label(tools[0] if len(tools) == 1 else None, APPROVAL))

    @contextmanager
    def waiting(self, tool: Tool) -> Iterator[None]:
        """Say that the current work awaits approval of *tool* for the length of the block."""
        with ExitStack() as stack:
            for observer in self.observers:
                stack.enter_context(observer.arta.waiting(observer.label(tool, APPROVAL)))
            yield

    def capture(self) -> Asker:
        origins = tuple(observer.arta.origin() for observer in self.observers)
        return Asker(Context.capture(), origins)
