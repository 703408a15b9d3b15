"""Opens a turn for an event, and follows its handlers to their end, their error or their stop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from arta_core import Stopped
from arta_core.adapter import Adapter, Turn
from arta_discord._hooks import Function, MethodHook, wrap
from arta_discord._libraries import Client, Event, Interaction, Library, Message, Payload, tree_of

# What the libraries dispatch as they run a command of any kind.
_COMMAND_KINDS = ("", "app_", "application_", "bridge_", "slash_", "user_", "message_")
_ERRORS = frozenset(f"{kind}command_error" for kind in _COMMAND_KINDS)
_COMPLETIONS = frozenset(f"{kind}command_completion" for kind in _COMMAND_KINDS)
# Listeners that the library starts inside an event's turn.
_FOLLOW_UPS = frozenset(
    f"on_{event}"
    for event in (
        *(f"{kind}command" for kind in _COMMAND_KINDS),
        *_ERRORS,
        *_COMPLETIONS,
        "interaction",
        "unknown_application_command",
        "view_error",
        "modal_error",
    )
)


class Turns:
    """Only the host's own code raises from here, and a stop."""

    def __init__(self, library: Library, client: Client, adapter: Adapter[Event]) -> None:
        self._library, self._client, self._adapter = library, client, adapter
        self._message_turn: Turn | None = None  # While a message's listeners are being started.

    def install(self) -> None:
        adapter, client = self._adapter, self._client
        self._contexts = tuple(map(self._library.find, self._library.context_classes))
        self._on_error = MethodHook(adapter, "on_error", self._around_on_error)
        # The methods that run a command's own error handlers, and those of its group and its cog.
        # A stop must not reach them, and in disnake they can keep an error from the bot's handler.
        self._slash_errors = MethodHook(adapter, "_invoke_error_handlers", self._around_on_error)
        self._command_errors = (
            MethodHook(adapter, "dispatch_error", self._around_all_handlers),
            MethodHook(adapter, "_call_local_error_handler", self._around_handlers),
        )
        wrap(adapter, client, "_run_event", self._around_listener)
        wrap(adapter, client, "dispatch", self.around_dispatch)
        for name in ("can_run", "application_command_can_run"):
            if hasattr(client, name):
                wrap(adapter, client, name, self._around_checks)

    # Running handlers

    def dispatch_message(self, dispatch: Function, message: Message) -> None:
        if not (turn := self._adapter.turn(message)):
            dispatch("message", message)
            return
        # With an eager task factory, one listener can end before the next is started.
        self._message_turn, release = turn, turn.hold()
        try:
            dispatch("message", message)
        finally:
            self._message_turn = None
            release()

    def parse_interaction(self, parse: Function, data: Payload, copy: Interaction) -> None:
        """Run the library's parser in a turn.

        It starts handlers before it dispatches its Interaction, so `track` is shown a *copy*.
        """
        if not (turn := self._adapter.turn(copy)):
            parse(data)
            return
        with self._adapter.contained("follow the tree's errors"):
            if (tree := tree_of(self._client)) is not None:
                self._on_error.put_on(tree)  # Each time, as `@tree.error` replaces it.
                self._follow_tree_command(copy.command)
        with turn.running(), _each_new_task(partial(self._task_in, turn), turn.hold_until):
            parse(data)

    async def _task_in(self, turn: Turn, handler: Coroutine[Any, Any, Any]) -> None:
        escaped = None
        with turn.running():
            try:
                await self._watch(turn, lambda: handler)
            except Exception as error:  # As when an error handler raises what it was given.
                escaped = error
        if escaped is not None:
            raise escaped  # Outside the block, which would record the library's wrapper.

    def _around_listener(
        self, run: Function, listener: Function, event: str, /, *args: Any, **named: Any
    ) -> Any:
        """Return what a listener's task runs: the listener, then `on_error` if it raises."""
        if event == "on_message":
            turn = self._message_turn
        else:
            turn = self._turn_of(*args) if event in _FOLLOW_UPS else None
        if not turn or turn.stopping:
            return run(listener, event, *args, **named)
        # The library hands a listener's exception to `on_error`, so no block around both sees it.
        watched = partial(self._watch, turn, listener)
        # Whatever holds the turn now may end before this listener's task has started.
        return _run_in(turn, partial(run, watched, event, *args, **named), turn.hold())

    async def _watch(self, turn: Turn, listener: Function, /, *args: Any, **named: Any) -> None:
        try:
            await listener(*args, **named)
        except Exception as error:
            if not self._notes_a_stop(turn, error):
                raise

    # Commands

    def around_dispatch(self, dispatch: Function, /, *given: Any, **named: Any) -> None:
        """Follow commands, by the events that the library makes of them."""
        if len(given) > 1 and self._adapter.attached:
            event, args = given[0], given[1:]
            if event == "command":
                self._label(args[0])
            elif event in _ERRORS and self._is_only_a_stop(*args):
                raise Stopped  # To return would go on with whatever invoked the command.
            elif event in _COMPLETIONS and self._was_interrupted(args[0]):
                # The library takes a cancelled command for a finished one, and would go on with
                # the listener that invoked it.
                raise asyncio.CancelledError
        dispatch(*given, **named)

    def _label(self, context: Any) -> None:
        with self._adapter.contained("follow a command"):
            is_command = isinstance(context, self._contexts) and context.command is not None
            if is_command and (turn := self._turn_of(context)):
                turn.set_task(f"/{context.command.qualified_name}")

    async def _around_checks(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        """The bot's checks come before each command and subcommand, but for those of a tree."""
        if self._adapter.attached and args:
            self._end_if_interrupted(context := args[0])
            with self._adapter.contained("follow a command's errors"):
                name = "command" if isinstance(context, self._contexts) else "application_command"
                for hook in self._command_errors:
                    hook.put_on(getattr(context, name, None))
        return await inner(*args, **named)

    def _follow_tree_command(self, command: object) -> None:
        is_menu = isinstance(command, self._library.module.app_commands.ContextMenu)
        (self._on_error if is_menu else self._slash_errors).put_on(command)

    def _end_if_interrupted(self, context: Any) -> None:
        """The library goes on after a cancelled group's callback, or a cancelled error handler."""
        if self._was_interrupted(context) and getattr(context, "command_failed", False):
            raise asyncio.CancelledError

    def _was_interrupted(self, context: object) -> bool:
        turn = self._turn_of(context)
        if not (turn and turn.stopping):
            return False
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0

    # Errors

    def follow_errors(self, view: object) -> None:
        self._on_error.put_on(view)

    async def _around_handlers(self, handlers: Function, /, ctx: Any, error: Any) -> Any:
        if self._adapter.attached and self._is_only_a_stop(ctx, error):
            raise Stopped
        return await handlers(ctx, error)

    async def _around_all_handlers(self, handlers: Function, /, ctx: Any, error: Any) -> None:
        await self._around_handlers(handlers, ctx, error)
        self._end_if_interrupted(ctx)

    async def _around_on_error(self, on_error: Function, /, *args: Any, **named: Any) -> Any:
        """Follow the error handler of a tree, one of its commands, a view or a modal."""
        if self._adapter.attached and self._is_only_a_stop(*args):
            return None
        return await on_error(*args, **named)

    def _is_only_a_stop(self, *args: object) -> bool:
        """Take the arguments of an error handler, whose order differs between the libraries."""
        with self._adapter.contained("follow an error"):
            errors = [each for each in args if isinstance(each, BaseException)]
            if errors and (turn := self._turn_of(*args)):
                return self._notes_a_stop(turn, errors[0])
        return False

    def _notes_a_stop(self, turn: Turn, error: BaseException) -> bool:
        """Record an error on its way to the host's error handler. Say if it must not get there."""
        with self._adapter.contained("follow an error"):
            if (raised := self._library.raised_by_handler(error)) is not None:
                turn.fail(raised)
                return turn.is_stopped_by(raised)
        return False

    def _turn_of(self, *args: object) -> Turn | None:
        """Return the current turn if it is that of the sender of an event among *args*.

        A worker that began in one person's turn may run the commands of others.
        """
        turn = self._adapter.current_turn()
        if (origin := turn.origin) is not None:
            for event in args:
                user = getattr(event, "author", None) or getattr(event, "user", None)
                if origin.account == f"discord:{getattr(user, 'id', None)}":
                    return turn
        return None


async def _run_in(turn: Turn, handler: Function, hold: Callable[[], None]) -> None:
    with turn.running(hold):
        await handler()


@contextmanager
def _each_new_task(around: Function, started: Function) -> Iterator[None]:
    """Wrap the tasks that the block starts: the tree, views and modals start their own."""
    loop = asyncio.get_running_loop()
    earlier = loop.get_task_factory()

    def start(_: object, handler: Any, **options: Any) -> Any:
        # An eager factory runs the handler at once, and the tasks that it starts are its own.
        loop.set_task_factory(earlier)
        try:
            task = loop.create_task(around(handler), **options)
        finally:
            loop.set_task_factory(factory)
        task.add_done_callback(lambda _: handler.close())  # In case it never got to start.
        started(task)
        return task

    factory: Function = start
    loop.set_task_factory(factory)
    try:
        yield
    finally:
        loop.set_task_factory(earlier)
