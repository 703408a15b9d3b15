"""Which Artas are attached. Each library is hooked once, however many there are."""

import threading
from collections.abc import Mapping
from functools import partial

from arta_core import Arta, Attachment
from arta_core._model import checks
from arta_llm._calls import Observer
from arta_llm._hooks import Hooks
from arta_llm._libraries import LIBRARIES

_lock = threading.Lock()
_observers: list[Observer] = []
_hooks: list[Hooks] = []  # One for each library, while there is an observer.


def attach(arta: Arta, *, tools: bool | Mapping[str, str] = False) -> Attachment:
    """Show calls to models and tools, and pauses for approval, in *arta*'s turns and jobs.

    It covers the libraries that the process imports, before or after this, and imports none.
    A tool call reads "using a tool". With `tools=True` it has the tool's name, and with a mapping
    from names to labels, those tools have their labels.

    Raises:
        RuntimeError: *arta* is attached already.
    """
    if not isinstance(arta, Arta):
        raise TypeError(f"arta: expected an Arta, not {type(arta).__name__}")
    observer = Observer(arta, _checked(tools))
    with _lock:
        if any(other.arta is arta for other in _observers):
            raise RuntimeError("this Arta is attached to the model SDKs already")
        _observers.append(observer)
        if not _hooks:
            unknown: set[str] = set()
            _hooks.extend(Hooks(library, unknown) for library in LIBRARIES)
        for hooks in _hooks:
            hooks.serve(_observers)
    return Attachment(partial(_detach, observer))


def _detach(observer: Observer) -> None:
    with _lock:
        if observer in _observers:
            _observers.remove(observer)
            for hooks in _hooks:
                hooks.serve(_observers)
            if not _observers:
                _hooks.clear()


def _checked(tools: object) -> bool | dict[str, str]:
    if isinstance(tools, bool):
        return tools
    if not isinstance(tools, Mapping) or not all(isinstance(name, str) for name in tools):
        raise TypeError(
            'tools: expected True, False or labels by name, like {"search": "searching the web"}'
        )
    return {name: checks.label(f"tools[{name!r}]", label) for name, label in tools.items()}
