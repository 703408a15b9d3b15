"""Opens a turn for an event, and keeps it until every task started for the event has ended."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

import discord
from discord import Interaction, Message
from discord.ext import commands

from arta_core import Arta, Origin
from arta_core._adapter_api import Gates, Turn, current_turn, hold_until_done, registry_of
from arta_discord._command import boundary
from arta_discord._events import interaction_label, message_label, message_origin, via_of
from arta_discord._internals import Function, Parser, Payload

# Listeners that the library starts inside an event's turn, given an Interaction or a Context.
_FOLLOW_UPS = frozenset(
    {
        "on_interaction",
        "on_app_command_completion",
        "on_command",
        "on_command_completion",
        "on_command_error",
    }
)


class Turns:
    """Only the host's own code raises from here."""

    def __init__(
        self, client: discord.Client, arta: Arta, gates: Gates[Message | Interaction]
    ) -> None:
        self._client, self._arta, self._gates = client, arta, gates
        self._registry = registry_of(arta)
        self._via: str | None = None
        self._message_turn: Turn | None = None  # While a message's listeners are being started.
        self._dispatched: list[Interaction] | None = None  # While one is being parsed.

    def dispatch_message(self, dispatch: Function, message: Message) -> None:
        turn = None
        try:
            if self._gates.tracks(message):
                self._via = self._via or via_of(self._client)
                if (origin := message_origin(message, self._via)) is not None:
                    turn = self._open(origin, message_label(message))
        except Exception as error:
            boundary.report("open a turn", error)
        self._message_turn = turn
        try:
            dispatch("message", message)
        finally:
            self._message_turn = None
            if turn is not None:
                _close(turn)

    def parse_interaction(
        self, parse: Parser, data: Payload, twin: Interaction, origin: Origin
    ) -> None:
        """Run the library's parser in a turn.

        It starts handlers before it dispatches its Interaction, so `track` is shown a *twin*.
        """
        turn = None
        with boundary.contained("open a turn"):
            if self._gates.tracks(twin):
                turn = self._open(origin, interaction_label(twin))
        if turn is None:
            parse(data)
            return
        dispatched: list[Interaction] = []
        self._dispatched = dispatched

        def note_failure(_: object) -> None:
            with boundary.contained("note a failure"):
                if dispatched and dispatched[0].command_failed:
                    turn.failed = True

        try:
            with _collecting_tasks(turn) as tasks:
                parse(data)
            with boundary.contained("hold a turn"):
                for task in tasks:
                    task.add_done_callback(note_failure)  # First, so that it runs before the end.
                    hold_until_done(turn, task, boundary)
        finally:
            self._dispatched = None
            _close(turn)

    def saw_interaction(self, interaction: Interaction) -> None:
        if self._dispatched is not None:
            self._dispatched.append(interaction)

    def schedule(
        self, schedule: Function, listener: Function, event: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        turn = self._message_turn if event == "on_message" else None
        if event in _FOLLOW_UPS:
            with boundary.contained("hold a turn"):
                turn = self._turn_of(args[0]) if args else None
        if turn is None:
            return schedule(listener, event, *args, **kwargs)

        # The library hands a listener's exception to on_error, so its task does not show it.
        async def watched(*args: Any, **kwargs: Any) -> None:
            try:
                await listener(*args, **kwargs)
            except Exception:
                turn.failed = True
                raise

        task = schedule(watched, event, *args, **kwargs)
        try:
            hold_until_done(turn, task, boundary)
        except Exception as error:
            boundary.report("hold a turn", error)
        return task

    def saw_command(self, context: object, error: object = None) -> None:
        """Follow a prefix or hybrid command as it starts, or ends with *error*."""
        with boundary.contained("follow a command"):
            if not isinstance(context, commands.Context) or not (turn := self._turn_of(context)):
                return
            if error is None and context.command is not None:
                turn.stir(f"/{context.command.qualified_name}")
            # Any other error is a refusal or a typing mistake, and no failure of the bot's.
            if isinstance(error, commands.HybridCommandError):
                error = error.original
            if isinstance(
                error, commands.CommandInvokeError | discord.app_commands.CommandInvokeError
            ):
                turn.failed = True

    def _open(self, origin: Origin, label: str) -> Turn:
        turn = Turn(self._registry, origin, label)
        turn.__enter__()
        return turn

    def _turn_of(self, event: object) -> Turn | None:
        """Return the current turn if it is that of *event*'s sender: a worker may serve others."""
        user = getattr(event, "author", None) or getattr(event, "user", None)
        turn = current_turn(self._arta)
        return turn if turn and user and turn.origin.account == f"discord:{user.id}" else None


def _close(turn: Turn) -> None:
    try:
        turn.__exit__()
    except Exception as error:
        boundary.report("end a turn", error)


@contextmanager
def _collecting_tasks(turn: Turn) -> Iterator[list["asyncio.Future[Any]"]]:
    """Collect the tasks that the block starts: the tree, views and modals each start their own."""
    loop = asyncio.get_running_loop()
    earlier = loop.get_task_factory()
    tasks: list[asyncio.Future[Any]] = []

    async def watched(handler: Coroutine[Any, Any, Any]) -> Any:
        try:
            return await handler
        except Exception:
            turn.failed = True
            raise

    def collect(_: object, handler: Any, **options: Any) -> Any:
        # An eager factory runs the handler at once, and the tasks that it starts are its own.
        loop.set_task_factory(earlier)
        try:
            task = loop.create_task(watched(handler), **options)
        finally:
            loop.set_task_factory(factory)
        task.add_done_callback(lambda _: handler.close())  # In case it never got to start.
        tasks.append(task)
        return task

    factory: Callable[..., Any] = collect
    loop.set_task_factory(factory)
    try:
        yield tasks
    finally:
        loop.set_task_factory(earlier)
