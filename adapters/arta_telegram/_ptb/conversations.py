"""Reads whether a ConversationHandler awaits someone. The library's own checks would change it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from telegram import Update
from telegram.ext import CommandHandler, ConversationHandler

from arta_core import Origin
from arta_core.adapter import Adapter, Turn
from arta_telegram._ptb.bot import AnyApplication
from arta_telegram._waits import MAX_OPEN, Waits

_STILL_RUNNING = object()  # In place of a state that a non-blocking handler has yet to return.


class Position(NamedTuple):
    state: object
    children: tuple[tuple[Any, "Position"], ...]  # Those of that state's that are open.


class Conversations:
    def __init__(self, adapter: Adapter[Any], waits: Waits) -> None:
        self._adapter, self._waits = adapter, waits
        self.handlers: list[Any] = []  # The host's, as of the last update.
        # The id of the job that will time each conversation out, and the other way round.
        self._jobs = Adapter.BoundedMap[tuple[Any, Hashable], str](MAX_OPEN)
        self._timed_out_by = Adapter.BoundedMap[str, tuple[Any, Hashable]](MAX_OPEN)

    def watch_timeouts(self, application: AnyApplication) -> None:
        if application._job_queue is None:  # The public property would warn.
            return
        from apscheduler.events import EVENT_JOB_EXECUTED

        def after_job(event: Any) -> None:
            if (known := self._timed_out_by.get(event.job_id)) is not None:
                with self._adapter.contained("read a conversation"):
                    self._read(known[0], known[1], None, None)

        scheduler = application._job_queue.scheduler
        scheduler.add_listener(after_job, EVENT_JOB_EXECUTED)
        self._adapter.on_detach(lambda: scheduler.remove_listener(after_job))

    def forget_closed(self) -> None:
        self._jobs.discard_where(lambda key, _: self._waits.state_of(key) is None)
        self._timed_out_by.discard_where(lambda _, key: key not in self._jobs)

    def after(self, update: Update, turn: Turn, handlers: list[Any]) -> None:
        """Call it when the last handler of *update* has ended, and *turn* is about to."""
        if handlers != self.handlers:
            self.handlers = handlers
            self._waits.close(lambda key, _: key[0] not in handlers)  # The host has removed it.
        for handler in handlers:
            with self._adapter.contained("read a conversation"):
                if (key := _key_of(handler, update)) is not None:
                    self._read(handler, key, update, turn.origin)
        self._waits.leave(turn)

    def _read(self, handler: Any, key: Hashable, update: Update | None, by: Origin | None) -> None:
        own = handler, key
        if (state := _state_of(handler, key)) is _STILL_RUNNING:
            return  # It is read again at the end of that handler's turn.
        if state is None:
            self._waits.note(own, None, by)
        elif update is not None:
            now = _position(handler, state, update)
            self._waits.note(own, now, by, waits=_awaits(handler, now, self._waits.state_of(own)))
        if (earlier := self._jobs.pop(own)) is not None:
            self._timed_out_by.pop(earlier)
        if self._waits.state_of(own) is not None and (timeout := handler.timeout_jobs.get(key)):
            self._jobs.put(own, timeout.job.id)
            self._timed_out_by.put(timeout.job.id, own)


def _awaits(conversation: Any, now: Position, before: Position | None) -> bool:
    """A child cannot end its parent unless that is mapped, so a parent can be open in name only."""
    handlers = conversation.states.get(now.state)
    if handlers is None or (handlers and all(_restarts(conversation, one) for one in handlers)):
        return False
    earlier = dict(before.children) if before is not None and before.state == now.state else {}
    if now.children:
        return any(_awaits(child, at, earlier.get(child)) for child, at in now.children)
    # If a child has just ended, only one that leads back here has left a question open.
    return all(now.state in (child.map_to_parent or {}).values() for child in earlier)


def _restarts(conversation: Any, handler: object) -> bool:
    entries = (one for one in conversation.entry_points if isinstance(one, CommandHandler))
    return isinstance(handler, CommandHandler) and any(
        handler.commands <= entry.commands and handler.callback == entry.callback
        for entry in entries
    )


def _position(conversation: Any, state: object, update: Update) -> Position:
    children = []
    for child in conversation.states.get(state, ()):
        if isinstance(child, ConversationHandler) and (key := _key_of(child, update)) is not None:
            inner = _state_of(child, key)
            # The library maps no state that a non-blocking handler returns.
            if inner is not None and inner not in (child.map_to_parent or ()):
                children.append((child, _position(child, inner, update)))
    return Position(state, tuple(children))


def _key_of(conversation: Any, update: Update) -> Hashable | None:
    try:
        key: Hashable = conversation._get_key(update)
    except RuntimeError:  # The update lacks a part of the key, such as a button's message.
        return None
    return key


def _state_of(conversation: Any, key: Hashable) -> object:
    """Return the state of an open conversation, _STILL_RUNNING, or None."""
    state = conversation._conversations.get(key)
    if type(state).__name__ != "PendingState":
        return state
    # The library puts a non-blocking handler's result in its place only at the next update.
    task = state.task
    if not task.done():
        return _STILL_RUNNING
    result = None if task.cancelled() or task.exception() else task.result()
    if result is None:
        return state.old_state
    return None if result == ConversationHandler.END else result
