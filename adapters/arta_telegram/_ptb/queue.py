"""Follows an update from the application's queue until its handling begins, or it is dropped."""

import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from telegram import Update
from telegram.ext import SimpleUpdateProcessor

from arta_core.adapter import Adapter, Turn
from arta_telegram._command import Question
from arta_telegram._ptb.bot import AnyApplication
from arta_telegram._updates import Incoming


class Arrival:
    """An update, from when ARTA first sees it until its last handler has ended."""

    question: Question | None = None
    turn: Turn | None = None  # None where that is left until its handling begins.
    release: Callable[[], None] | None = None  # Ends "queued".
    handling: object = None  # While it waits for the processor: a weak reference to its coroutine.
    parts = 1  # Unfinished: the library's pass over the handlers, and each task.

    def __init__(self, incoming: Incoming) -> None:
        self.incoming = incoming  # It holds the update, so that no other object gets its id().


class Queue:
    """Holds no more than the library's queue and its processor do."""

    def __init__(self, application: AnyApplication, adapter: Adapter[Any]) -> None:
        self._application, self._adapter = application, adapter
        self._waiting: dict[int, Arrival] = {}  # By id() of the update.
        self._just_taken: int | None = None  # From the queue, and not yet handed on.

    def watch(self, arrive: Callable[[Update, bool], Arrival]) -> None:
        """Have *arrive* called with each update that is queued, and whether it may have to wait."""
        processor = self._application.update_processor
        # The library's own starts an update at once if it has room, and drops none.
        is_simple = type(processor) is SimpleUpdateProcessor
        self._watch_queue(arrive, processor.max_concurrent_updates if is_simple else 0)
        if not is_simple:
            self._watch_processor()
        self._adapter.on_detach(self._drop_all)

    def take(self, update: Update) -> Arrival | None:
        """Note that the handling of *update* begins. None says that it was not seen queued."""
        if self._just_taken == id(update):
            self._just_taken = None
        if (arrival := self._waiting.pop(id(update), None)) is not None:
            arrival.handling = None
        return arrival

    def hand_on(self, update: object, coroutine: Awaitable[Any]) -> None:
        """Note a task for *update*. The library starts one at once, unless it is sequential."""
        if self._just_taken == id(update):
            self._follow(id(update), coroutine)

    def _watch_queue(self, arrive: Callable[[Update, bool], Arrival], room: int) -> None:
        application, adapter, waiting = self._application, self._adapter, self._waiting
        queue: Any = application.update_queue
        put, get, done = queue.put_nowait, queue.get_nowait, queue.task_done

        def put_nowait(item: Any) -> None:  # `put` ends here too.
            put(item)  # Nothing can take it out before the loop's next pass.
            is_new = isinstance(item, Update) and id(item) not in waiting
            if is_new and adapter.attached and application.running:
                with adapter.contained("queue an update"):
                    waiting[id(item)] = arrive(item, queue._unfinished_tasks > room)

        # The host may empty the queue itself, and so does the library when it is cancelled.
        def get_nowait() -> Any:  # `get` ends here too.
            item = get()
            if self._just_taken is not None:
                self._drop(self._just_taken)
            self._just_taken = id(item)
            return item

        def task_done() -> None:
            if self._just_taken is not None:
                self._drop(self._just_taken)
                self._just_taken = None
            done()

        for hook in (put_nowait, get_nowait, task_done):
            adapter.override(queue, hook.__name__, hook)

    def _watch_processor(self) -> None:
        processor = self._application.update_processor
        base: Any = type(processor)
        follow = self._follow

        class Hooked(base):  # type: ignore[misc]
            __slots__ = ()

            def process_update(self, update: object, coroutine: Awaitable[Any]) -> Any:
                follow(id(update), coroutine)
                return base.process_update(self, update, coroutine)

        self._adapter.subclass(processor, Hooked)

    def _follow(self, key: int, coroutine: Awaitable[Any]) -> None:
        # A processor may run the coroutine long after it has returned. It has dropped the update
        # only once it has let go of the coroutine.
        if self._just_taken == key:
            self._just_taken = None
        if (arrival := self._waiting.get(key)) is not None:
            arrival.handling = weakref.ref(coroutine, lambda _: self._drop(key))

    def _drop(self, key: int) -> None:
        if (arrival := self._waiting.pop(key, None)) is not None:
            arrival.handling = None
            if arrival.release is not None:
                arrival.release()

    def _drop_all(self) -> None:
        for key in list(self._waiting):
            self._drop(key)
