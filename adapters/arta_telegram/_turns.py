"""Gives each update a turn that lasts until its handlers have ended."""

from contextlib import ExitStack
from typing import Any

from telegram import Update
from telegram.ext import ApplicationHandlerStop

from arta_core import Arta
from arta_core._adapter_api import Gates, Turn, current_turn, hold_until_done, registry_of
from arta_telegram._command import Command, boundary
from arta_telegram._labels import TEXT, AnyApplication, label_of
from arta_telegram._membership import follow_membership
from arta_telegram._updates import origin_via


def is_attached(application: AnyApplication) -> bool:
    return bool(getattr(application, "_arta_is_attached", False))


def take_turns(
    undo: ExitStack,
    application: AnyApplication,
    arta: Arta,
    gates: Gates[Update],
    command: Command | None,
) -> None:
    """Override three methods. An Application has slots, so that takes a subclass."""
    base: Any = type(application)
    registry, tracks_all = registry_of(arta), gates.track is None
    via, attached = "", True

    def turn_of(update: object) -> Turn | None:
        turn = current_turn(arta)
        is_its = turn is not None and isinstance(update, Update) and turn.event == update.update_id
        return turn if is_its else None

    class Hooked(base):  # type: ignore[misc]
        __slots__ = ()
        _arta_is_attached = True

        # An exception from here would halt all updates. Each call here costs half a percent.
        async def process_update(self, update: object) -> Any:
            nonlocal via
            if not (attached and isinstance(update, Update)):
                return await base.process_update(self, update)
            # Most updates are plain text, which is no command and says nothing of members.
            message = update.message
            is_prose = message is not None and message.text is not None and not message.entities
            if not is_prose and command is not None:
                question = command.question_in(update)
                if question is not None and await command.consume(question):
                    return None
            turn = None
            try:
                if not via:
                    via = f"telegram:{self.bot.id}"  # Unknown until the bot is initialised.
                stays = is_prose or not follow_membership(update, arta, via)
                if stays and (tracks_all or gates.tracks(update)):
                    origin = origin_via(update, via)
                    if origin is not None:
                        label = TEXT if is_prose else label_of(update, self)
                        turn = Turn(registry, origin, label, update.update_id)
                        turn.__enter__()
            except Exception as error:
                boundary.report("open a turn", error)
                turn = None
            try:
                return await base.process_update(self, update)
            finally:
                try:
                    if turn is not None:
                        turn.__exit__()
                except Exception as error:
                    boundary.report("end a turn", error)

        def create_task(self, coroutine: Any, update: object = None, **options: Any) -> Any:
            task = base.create_task(self, coroutine, update=update, **options)
            try:
                # Only a task for this update is a handler: any other may be an endless loop.
                if turn := turn_of(update):
                    hold_until_done(turn, task, boundary)
            except Exception as error:
                boundary.report("hold a turn", error)
            return task

        async def process_error(
            self, update: object, error: Exception, *args: Any, **options: Any
        ) -> Any:
            with boundary.contained("note a failure"):
                if (turn := turn_of(update)) and not isinstance(error, ApplicationHandlerStop):
                    turn.failed = True
            return await base.process_error(self, update, error, *args, **options)

    Hooked.__name__, Hooked.__qualname__ = base.__name__, base.__qualname__
    application.__class__ = Hooked

    @undo.callback
    def restore() -> None:
        nonlocal attached
        attached = Hooked._arta_is_attached = False
        if type(application) is Hooked:  # Else someone has subclassed it in turn.
            application.__class__ = base
