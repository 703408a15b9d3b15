"""Opens a turn for an event, and follows its handlers to their end, their error or their stop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from arta_core import Stopped
from arta_core.adapter import Adapter, Turn
from arta_discord._hooks import Function, MethodHook, wrap
from arta_discord._libraries import Client, Event, Interaction, Library, Message, Payload, tree_of
from arta_discord._waits import Waits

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

    def __init__(
        self,
        library: Library,
        client: Client,
        adapter: Adapter[Event],
        waits: Waits,
        *,
        is_private: bool,
    ) -> None:
        """*is_private* says that the host turns some people away, and ARTA cannot tell whom."""
        self._library, self._client, self._adapter, self._waits = library, client, adapter, waits
        self._is_private, self._own_modules = is_private, f"{library.package}."
        self._contexts = tuple(map(library.find, library.context_classes))
        self._message_turn: Turn | None = None  # While a message's listeners are being started.
        self._hold: Callable[[], None] | None = None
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
            with turn.running():  # It may be a stranger's.
                dispatch("message", message)
            return
        # The first listener takes the hold over. With an eager task factory it can end before the
        # next is started, so then one more has to last until they all are.
        self._message_turn, self._hold = turn, turn.hold()
        extra = turn.hold() if asyncio.get_running_loop().get_task_factory() else None
        try:
            dispatch("message", message)
        finally:
            unused, self._message_turn, self._hold = self._hold, None, None
            for release in filter(None, (unused, extra)):
                release()

    def parse_interaction(
        self, turn: Turn, parse: Function, data: Payload, copy: Interaction
    ) -> None:
        """Run the library's parser in *turn*: the tree, views and modals start their own tasks."""
        if not turn:
            with turn.running():
                parse(data)
            return
        with self._adapter.contained("follow the tree's errors"):
            if (tree := tree_of(self._client)) is not None:
                self._on_error.put_on(tree)  # Each time, as `@tree.error` replaces it.
                self._follow_tree_command(copy.command)
        with turn.running(handled=False), _each_new_task(partial(self._task_in, turn), turn):
            parse(data)

    async def _task_in(self, turn: Turn, handler: Coroutine[Any, Any, Any]) -> None:
        escaped = None
        with turn.running(handled=False):
            try:
                await _handled_if_slow(turn, self._watch, turn, lambda: handler)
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
        if turn is None or turn.stopping:
            return run(listener, event, *args, **named)
        # Whatever holds the turn now may end before this listener's task has started.
        hold, self._hold = self._hold or turn.hold(), None
        is_hosts = not str(getattr(listener, "__module__", "")).startswith(self._own_modules)
        if is_hosts and self._is_private:
            listener, is_hosts = partial(_handled_if_slow, turn, listener), False
        # The library hands a listener's exception to `on_error`, so no block around both sees it.
        handler = partial(run, partial(self._watch, turn, listener), event, *args, **named)
        return _run_in(turn.running(hold, handled=is_hosts and event == "on_message"), handler)

    async def _watch(self, turn: Turn, listener: Function, /, *args: Any, **named: Any) -> None:
        try:
            await listener(*args, **named)
        except asyncio.CancelledError as error:  # The library swallows it.
            turn.fail(error)
            raise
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
            elif event in _COMPLETIONS:
                self._end_if_cancelled(args[0])
        dispatch(*given, **named)

    def _label(self, context: Any) -> None:
        with self._adapter.contained("follow a command"):
            is_command = isinstance(context, self._contexts) and context.command is not None
            if is_command and (turn := self._turn_of(context)):
                turn.set_task(f"/{context.command.qualified_name}")
                self._waits.form_closed(turn.origin, dismissed=True)

    async def _around_checks(self, inner: Function, /, *args: Any, **named: Any) -> Any:
        """The bot's checks come before each command and subcommand, but for those of a tree."""
        if self._adapter.attached and args:
            self._end_if_stopped(context := args[0])  # It goes on after a cancelled group.
            with self._adapter.contained("follow a command's errors"):
                name = "command" if isinstance(context, self._contexts) else "application_command"
                for hook in self._command_errors:
                    hook.put_on(getattr(context, name, None))
        return await inner(*args, **named)

    def _follow_tree_command(self, command: object) -> None:
        is_menu = isinstance(command, self._library.module.app_commands.ContextMenu)
        (self._on_error if is_menu else self._slash_errors).put_on(command)

    def _end_if_cancelled(self, context: object) -> None:
        """The library takes a cancelled command for a finished one, and goes on."""
        self._end_if_stopped(context)
        # The count can be wrong after a TaskGroup has failed, so the flag decides where it is kept.
        was_cancelled = _is_cancelling() and getattr(context, "command_failed", True)
        if was_cancelled and (turn := self._turn_of(context)):
            turn.fail(asyncio.CancelledError())

    def _end_if_stopped(self, context: object) -> None:
        if _is_cancelling() and (turn := self._turn_of(context)) and turn.stopping:
            raise asyncio.CancelledError

    # Errors

    def follow_errors(self, view: object) -> None:
        self._on_error.put_on(view)

    async def _around_handlers(self, handlers: Function, /, ctx: Any, error: Any) -> Any:
        if self._adapter.attached and self._is_only_a_stop(ctx, error):
            raise Stopped
        return await handlers(ctx, error)

    async def _around_all_handlers(self, handlers: Function, /, ctx: Any, error: Any) -> None:
        await self._around_handlers(handlers, ctx, error)
        self._end_if_stopped(ctx)  # They swallow a cancellation too.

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


def _is_cancelling() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def _run_in(block: AbstractContextManager[None, bool | None], handler: Function) -> None:
    with block:
        await handler()


async def _handled_if_slow(turn: Turn, handler: Function, /, *args: Any, **named: Any) -> None:
    """Run a handler that may ignore the event, which it does by returning at once."""
    note = asyncio.get_running_loop().call_soon(turn.handled)
    try:
        await handler(*args, **named)
    finally:
        note.cancel()


@contextmanager
def _each_new_task(around: Function, turn: Turn) -> Iterator[None]:
    """Wrap the coroutine of each task that the block starts, and hold *turn* until it has ended."""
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
        turn.hold_until(task)
        return task

    factory: Function = start
    loop.set_task_factory(factory)
    try:
        yield
    finally:
        loop.set_task_factory(earlier)
