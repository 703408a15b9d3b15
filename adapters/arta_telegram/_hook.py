"""Attaches ARTA to an Application, and takes it off again."""

import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Any

from telegram import Update
from telegram.ext import Application

from arta_core import Arta, Attachment
from arta_core._adapter_api import Gates, no_origin, note_platform, override
from arta_telegram._command import Command, boundary
from arta_telegram._labels import AnyApplication
from arta_telegram._turns import is_attached, take_turns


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
    if not isinstance(arta, Arta):
        raise TypeError("arta: expected an Arta")
    if command is not None and not re.fullmatch(r"[a-z0-9_]{1,32}", command):
        raise ValueError("command: expected 1 to 32 of a-z, 0-9 and _, without a slash")
    if is_attached(application):
        raise RuntimeError("ARTA is attached to this application already")

    gates = Gates(boundary.log, allow, track)
    run_handlers = application.process_update
    asked = None if command is None else Command(application, arta, command, gates, run_handlers)
    with ExitStack() as undo:
        note_platform(undo, arta, "telegram")
        take_turns(undo, application, arta, gates, asked)
        _shield_scheduler(undo, application, arta)
        if overtake and asked is not None:
            _watch_queue(undo, application, asked)
        return Attachment(undo.pop_all())


def _watch_queue(undo: ExitStack, application: AnyApplication, command: Command) -> None:
    enqueue = application.update_queue.put_nowait  # `put` ends here too.

    def put_nowait(item: Any) -> None:
        enqueue(item)
        watching = command.active and application.running and isinstance(item, Update)
        if watching and (question := command.question_in(item)):
            with boundary.contained("overtake"):
                command.overtake(question)

    override(undo, application.update_queue, "put_nowait", put_nowait)
    undo.callback(setattr, command, "active", False)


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
