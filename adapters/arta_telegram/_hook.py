"""Puts ARTA around an Application's handling of each update."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Any

from telegram import Update
from telegram.ext import Application, ApplicationHandlerStop

from arta_core import Arta, Attachment
from arta_core._adapter_api import Gates, Turn, no_origin, note_platform, override
from arta_telegram._command import Command, Question, boundary
from arta_telegram._labels import AnyApplication, label_of
from arta_telegram._membership import follow_membership
from arta_telegram._updates import origin_via


def attach(
    application: AnyApplication,
    arta: Arta,
    *,
    command: str | None = "elsewhere",
    allow: Callable[[Update], object | Awaitable[object]] | None = None,
    track: Callable[[Update], object] | None = None,
    overtake: bool = True,
) -> Attachment:
    """Give each update a turn in *arta*, and answer the command. The bot may be running already.

    Args:
        command: The command's name, or None for none. A host's command of that name wins.
        allow: Who may use the command; plain or async. If refused, the update goes to the host.
        track: Which updates get a turn; plain only. None: all.
        overtake: Answer the command while other updates are being handled or are queued.
    """
    if not isinstance(application, Application):
        raise TypeError("application: expected a telegram.ext.Application")
    if command is not None and not re.fullmatch(r"[a-z0-9_]{1,32}", command):
        raise ValueError("command: expected 1 to 32 of a-z, 0-9 and _, without a slash")
    if (present := getattr(application, "_arta_hook", None)) and present.active:
        raise RuntimeError("ARTA is attached to this application already")

    hook = _Hook(application, arta, command, Gates(boundary.log, allow, track))
    with ExitStack() as undo:
        note_platform(undo, arta, "telegram")
        _swap_class(undo, application, hook)
        _shield_scheduler(undo, application, arta)
        if hook.command is not None:
            _add_gate(undo, application, hook.command)
            if overtake:
                _watch_queue(undo, application, hook)
        undo.callback(setattr, hook, "active", False)
        return Attachment(undo.pop_all())


class _Hook:
    """ARTA's steps for one application. None of them raises."""

    def __init__(
        self, application: AnyApplication, arta: Arta, name: str | None, gates: Gates[Update]
    ) -> None:
        self._application, self._arta, self._gates = application, arta, gates
        self.active = True
        self.turns: dict[int, Turn] = {}  # By id() of the update, which must not be kept.
        self._via = ""
        run_handlers = application.process_update
        self.command = (
            None if name is None else Command(application, arta, name, gates, run_handlers)
        )

    def question_in(self, update: Update) -> Question | None:
        try:
            return None if self.command is None else self.command.question_in(update)
        except Exception as error:
            boundary.report("read a command", error)
            return None

    def open_turn(self, update: Update) -> Turn | None:
        try:
            via = self._via = self._via or f"telegram:{self._application.bot.id}"
            if follow_membership(update, self._arta, via) or not self._gates.tracks(update):
                return None
            if (origin := origin_via(update, via)) is None:
                return None
            turn = self._arta.turn(origin, label_of(update, self._application))
            turn.__enter__()
        except Exception as error:
            boundary.report("open a turn", error)
            return None
        self.turns[id(update)] = turn
        return turn

    def close_turn(self, turn: Turn, key: int) -> None:
        try:
            turn.__exit__(None, None, None)
        except Exception as error:
            boundary.report("end a turn", error)
        self._forget_if_over(turn, key)

    def hold_for(self, task: "asyncio.Task[Any]", turn: Turn, key: int) -> None:
        def release(_: object) -> None:
            with boundary.contained("end a turn"):
                turn.release()
            self._forget_if_over(turn, key)

        with boundary.contained("hold a turn"):
            turn.hold()
            task.add_done_callback(release)

    def _forget_if_over(self, turn: Turn, key: int) -> None:
        if not turn.holds and self.turns.get(key) is turn:
            del self.turns[key]


def _swap_class(undo: ExitStack, application: AnyApplication, hook: _Hook) -> None:
    """Override three methods. An Application has slots, so that takes a subclass."""
    base: Any = type(application)
    turns = hook.turns

    class Hooked(base):  # type: ignore[misc]
        __slots__ = ()
        _arta_hook = hook

        async def process_update(self, update: object) -> Any:
            turn = None
            # The same update comes again when a handler passes it back in.
            if hook.active and isinstance(update, Update) and id(update) not in turns:
                question = hook.question_in(update)
                if question and hook.command and await hook.command.consume(question):
                    return None
                turn = hook.open_turn(update)
            if turn is None:
                return await base.process_update(self, update)
            try:
                return await base.process_update(self, update)
            finally:
                hook.close_turn(turn, id(update))

        def create_task(self, coroutine: Any, update: object = None, **options: Any) -> Any:
            task = base.create_task(self, coroutine, update=update, **options)
            # Only a task for this update is a handler: any other may be a loop that never ends.
            if (turn := turns.get(id(update))) is not None:
                hook.hold_for(task, turn, id(update))
            return task

        async def process_error(
            self, update: object, error: Exception, *args: Any, **options: Any
        ) -> Any:
            turn = turns.get(id(update))
            if turn is not None and not isinstance(error, ApplicationHandlerStop):
                turn.failed = True
            return await base.process_error(self, update, error, *args, **options)

    Hooked.__name__, Hooked.__qualname__ = base.__name__, base.__qualname__
    application.__class__ = Hooked

    @undo.callback
    def restore() -> None:
        if type(application) is Hooked:
            application.__class__ = base


def _add_gate(undo: ExitStack, application: AnyApplication, command: Command) -> None:
    # The table is replaced, not changed: the library may be in the middle of reading it.
    def put_first(*first: Any) -> None:
        rest = [h for h in application.handlers.get(0, ()) if h is not command.gate]
        groups = {**application.handlers, 0: [*first, *rest]}
        if not groups[0]:
            del groups[0]
        application.handlers = dict(sorted(groups.items()))

    put_first(command.gate)
    undo.callback(put_first)


def _watch_queue(undo: ExitStack, application: AnyApplication, hook: _Hook) -> None:
    enqueue = application.update_queue.put_nowait  # `put` ends here too.

    def put_nowait(item: Any) -> None:
        enqueue(item)
        watching = hook.active and application.running and isinstance(item, Update)
        if watching and hook.command and (question := hook.question_in(item)):
            with boundary.contained("overtake"):
                hook.command.overtake(question)

    override(undo, application.update_queue, "put_nowait", put_nowait)


def _shield_scheduler(undo: ExitStack, application: AnyApplication, arta: Arta) -> None:
    """Keep one user's origin from the timer that runs everybody's scheduled callbacks."""
    job_queue = getattr(application, "_job_queue", None)  # The property warns if there is none.
    if job_queue is None:
        return
    wake = job_queue.scheduler.wakeup

    def wakeup() -> None:
        with no_origin(arta):
            wake()

    override(undo, job_queue.scheduler, "wakeup", wakeup)
