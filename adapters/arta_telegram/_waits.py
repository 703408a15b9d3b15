"""Shows a session as waiting while the library has a conversation open for it."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from arta_core import Origin
from arta_core.adapter import Adapter, Turn

MAX_OPEN = 10_000  # Past that, the one that has been quiet the longest no longer reads "waiting".
# A state that this many handled updates have left as it was is a mode, like "chatting". It asks for
# nothing, and only the host could tell it from a question sooner.
MODE_AFTER = 3


class _Open(NamedTuple):
    # A conversation may span topics, chats or people. It waits where it last moved on.
    session: Origin
    state: object
    waits: bool
    repeats: int = 0


class Waits:
    """The open conversations, by whatever key the library has for one. Any thread may use it."""

    def __init__(self, adapter: Adapter[Any]) -> None:
        self._adapter, self._lock = adapter, threading.RLock()
        self._open: OrderedDict[Hashable, _Open] = OrderedDict()
        self._waiting = Counter[str]()  # By session id.

    def __len__(self) -> int:
        return len(self._open)

    def state_of(self, key: Hashable) -> Any:
        known = self._open.get(key)
        return None if known is None else known.state

    def note(self, key: Hashable, state: object, by: Origin | None, *, waits: bool = True) -> None:
        """Note a conversation's state after an update from *by*. None says that it is not open."""
        with self._lock:
            known = self._open.get(key)
            if state is None:
                self._set(key, None)
            elif by is not None and (known is None or known.state != state):
                ids = Origin(by.channel, by.account, thread=by.thread, via=by.via)
                self._set(key, _Open(ids, state, waits))
            elif known is not None:
                self._open.move_to_end(key)
            if len(self._open) > MAX_OPEN:
                self._set(next(iter(self._open)), None)

    def note_state(self, key: Hashable, state: str | None, turn: Turn, *, handled: bool) -> None:
        """Do as `note` for a state machine, whose states need not be questions."""
        if (known := self._open.get(key)) is None or known.state != state or not handled:
            self.note(key, state, turn.origin)
            return
        with self._lock:
            repeats = known.repeats + 1
            self._set(key, known._replace(waits=repeats < MODE_AFTER, repeats=repeats))

    def leave(self, turn: Turn) -> None:
        """Call it when the conversations of *turn* are noted, and it is about to end."""
        if self._waiting and turn.origin and turn.origin.instance_id in self._waiting:
            turn.leave_waiting()

    def close(self, goes: Callable[[Any, Origin], bool] = lambda key, session: True) -> None:
        with self._lock:
            for key in [key for key, known in self._open.items() if goes(key, known.session)]:
                self._set(key, None)

    def _set(self, key: Hashable, now: _Open | None) -> None:
        before = self._open.pop(key, None)
        if now is not None:
            self._open[key] = now
            if now.waits:
                self._waiting[now.session.instance_id] += 1
        if before is not None and before.waits:
            session_id = before.session.instance_id
            self._waiting[session_id] -= 1
            if not self._waiting[session_id]:
                del self._waiting[session_id]
                self._adapter.end_wait(before.session)
