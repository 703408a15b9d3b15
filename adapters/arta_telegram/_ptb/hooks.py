"""Hooks into an Application, and gives each update a turn until its handlers have ended.

The library has no middleware and its objects have slots, so they get subclasses of their classes.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial, wraps
from typing import Any

from telegram import Update
from telegram.ext import ApplicationHandlerStop, BaseHandler, InvalidCallbackData

from arta_core import Arta
from arta_core.adapter import Turn
from arta_telegram._access import Entrance
from arta_telegram._command import Question
from arta_telegram._fields import Json, Parsed
from arta_telegram._host import Host, Options, Patch, running_loop
from arta_telegram._ptb.bot import AnyApplication, PtbBot, require
from arta_telegram._ptb.conversations import Conversations
from arta_telegram._ptb.handlers import Handlers
from arta_telegram._ptb.queue import Arrival, Queue
from arta_telegram._updates import Incoming, contents_of


def _noting_matches(handle_update: Any, hosts: Mapping[int, "PtbHost"]) -> Any:
    """The library tells nobody but the handler itself that it has matched."""

    @wraps(handle_update)
    def noted(handler: Any, update: Any, application: Any, *args: Any, **kwargs: Any) -> Any:
        if (host := hosts.get(id(application))) is not None:
            host.note_match(handler, update)
        return handle_update(handler, update, application, *args, **kwargs)

    return noted


_matches = Patch(BaseHandler, "handle_update", _noting_matches)


class PtbHost(Host):
    control_flow = (ApplicationHandlerStop,)
    loggers = ("telegram",)

    def __init__(self, application: AnyApplication, arta: Arta, options: Options) -> None:
        require(application)
        if getattr(application, "_arta_attached", False):
            raise RuntimeError("ARTA is attached to this application already")
        super().__init__(arta, options)
        self._application, self._bot = application, PtbBot(application)
        self._run_handlers = application.process_update  # Still the host's own.
        self._handlers = Handlers(application, self.adapter)
        self._queue = Queue(application, self.adapter)
        self._conversations = Conversations(self.adapter, self.waits)
        self._running: dict[int, Arrival] = {}  # By id() of the update, tracked or not.

    # Hooks

    def hook(self) -> None:
        self._hook_application()
        self._hook_bot()
        self._queue.watch(self._queued)
        self._conversations.watch_timeouts(self._application)
        _matches.add(id(self._application), self)
        if running_loop():  # Else that is left to `initialize`, or to the first update.
            self._start()

    def _hook_application(self) -> None:
        base: Any = type(self._application)
        host, adapter = self, self.adapter

        class Hooked(base):  # type: ignore[misc]
            __slots__ = ()

            async def initialize(self) -> None:
                await base.initialize(self)
                host._start()

            async def start(self) -> None:
                with adapter.outside_turns():  # It starts the tasks that serve everyone.
                    await base.start(self)
                host._start()

            async def stop(self) -> None:
                host.lines.close_soon()
                await base.stop(self)
                await host.finish()

            async def shutdown(self) -> None:
                if self._initialized and not self.running:
                    await host.finish()
                await base.shutdown(self)

            # An exception from here would halt all updates.
            async def process_update(self, update: object) -> Any:
                if adapter.attached and isinstance(update, Update):
                    return await host._process(update)
                return await base.process_update(self, update)

            def create_task(self, coroutine: Any, update: object = None, **options: Any) -> Any:
                create = partial(base.create_task, self, update=update, **options)
                # Only a task for an update is a handler: any other may be an endless loop.
                if (arrival := host._running.get(id(update))) is not None:
                    return host._start_part(arrival, coroutine, options.get("name"), create)
                host._queue.hand_on(update, coroutine)
                return create(coroutine)

            async def process_error(
                self, update: object, error: Exception, *args: Any, **options: Any
            ) -> Any:
                """Return whether the update's later handlers are to be skipped."""
                arrival = host._running.get(id(update))
                if turn := arrival and arrival.turn:
                    turn.fail(error)
                    if turn.is_stopped_by(error):  # A job's `progress` has noticed the stop first.
                        return True
                skips = await base.process_error(self, update, error, *args, **options)
                return skips or bool(turn and turn.stopping)

        adapter.subclass(self._application, Hooked)

    def _hook_bot(self) -> None:
        base: Any = type(self._application.bot)
        watch, bot = self.calls.watch, self._bot

        class Hooked(base):  # type: ignore[misc]
            __slots__ = ()
            _arta_bot = bot  # For `origin_of`, which is given only an update.

            def _do_post(self, endpoint: str, data: Json, **timeouts: Any) -> Any:
                return watch(bot, endpoint, data, base._do_post(self, endpoint, data, **timeouts))

        self.adapter.subclass(self._application.bot, Hooked)

    def _start(self) -> None:
        if self._application._initialized:
            with self.adapter.contained("start sending notices"):
                self._bot.identify(self._application.bot.id, self._application.bot.username)
                self.start(self._bot)

    # What the library says and does

    def parse(self, message: Json, pressed: Incoming) -> Incoming:
        typed = {"update_id": pressed.event.update_id, "message": message}
        update = Update.de_json(typed, self._application.bot)
        return Incoming(update, self._bot, *contents_of(update))

    def button_data(self, query: Parsed) -> object:
        # With `arbitrary_callback_data`, all of ARTA's count as invalid.
        return (
            query.data.callback_data if isinstance(query.data, InvalidCallbackData) else query.data
        )

    def has_command(self, name: str) -> bool:
        return self._handlers.has_command(name)

    def entrances(self, event: Parsed) -> Sequence[Entrance]:
        return self._handlers.entrances(event)

    def has_menus(self) -> bool:
        return self._handlers.has_menus()

    async def passes_guards(self, question: Question) -> bool:
        update, leading = question.typed.event, not self.is_vouched_for(question)
        return await self._handlers.pass_guards(update, self._run_handlers, leading=leading)

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        with self.adapter.outside_turns():
            self._application.create_task(work)  # The application awaits it when it stops.

    def forget(self, user_id: int) -> None:
        super().forget(user_id)
        self._conversations.forget_closed()

    # An update

    def _arrive(self, update: Update) -> Arrival:
        if self._bot.sends_on is not running_loop():
            self._start()
        arrival = Arrival(Incoming(update, self._bot, *contents_of(update)))
        arrival.question = self.arrive(arrival.incoming)
        return arrival

    def _queued(self, update: Update, waits: bool) -> Arrival:
        """A question stays in the queue too, so a refused one reaches the host in its place."""
        arrival = self._arrive(update)
        if arrival.question is not None:
            if arrival.question.overtakes:
                self.lines.join(arrival.question)
        elif not arrival.incoming.moves_sessions():  # That waits for the turns ahead of it.
            arrival.turn = self.adapter.turn(arrival.incoming)
            if waits:
                arrival.release = arrival.turn.queue()
        return arrival

    async def _process(self, update: Update) -> Any:
        queued = self._queue.take(update)
        arrival = queued or self._arrive(update)
        if (question := arrival.question) is not None:
            await self.screen(question)
            if not question.is_the_hosts:
                # Whoever has called `process_update` itself may end the process right afterwards.
                goes_on = queued is not None and self._application.running
                if not (question.is_in_line or (goes_on and self.lines.join(question))):
                    await self.answer(question)
                return None
        if arrival.turn is None:
            arrival.turn = self.turn(arrival.incoming)
        if (turn := arrival.turn) is None:
            return await self._run_handlers(update)
        if turn.stopping:  # It was stopped in the queue.
            return None

        # This may be the one task that handles all updates. A stop ends only the block.
        with turn.running(handled=False):
            if arrival.release is not None:
                arrival.release()
            self._running[id(update)] = arrival
            self._handlers.refresh()
            try:
                work = self._run_handlers(update)
                return await (self.unless_cancelled(turn, work) if self.options.stoppable else work)
            finally:
                self._end_part(arrival)
        self._save_data(update)
        return None

    def note_match(self, handler: object, update: Any) -> None:
        if (arrival := self._running.get(id(update))) is None or arrival.turn is None:
            return
        if id(handler) not in self._handlers.guard_ids:
            arrival.turn.handled()
            if update.message is not None and self.is_news(update.message.from_user):
                self.note_served(handler, update, update.message.from_user)

    def _start_part(
        self, arrival: Arrival, work: Any, name: str | None, create: Callable[[Any], Any]
    ) -> Any:
        """Make a task that is started for an update a part of its turn."""
        turn = arrival.turn
        assert turn is not None

        def ended(task: "asyncio.Task[Any]") -> None:
            if task.cancelled() and not turn.stopping:  # It was cut short.
                turn.fail(asyncio.CancelledError())
            self._end_part(arrival)

        # A conversation breaks if a task of its ends cancelled, and can take all updates with it.
        # So a stop ends a block inside the handler's task, and leaves the timeout's task alone.
        interruptible = self.options.stoppable and not (name or "").endswith(":timeout_job")
        if turn and interruptible and inspect.isawaitable(work):
            work = self._inside(turn, work)
        task: asyncio.Task[Any] = create(work)
        arrival.parts += 1
        task.add_done_callback(ended)
        turn.hold_until(task)  # After that callback, so that the turn outlasts it.
        return task

    async def _inside(self, turn: Turn, work: Awaitable[Any]) -> Any:
        with turn.running(handled=False):
            return await self.unless_cancelled(turn, work)
        return None  # It was stopped. To a conversation, this says to keep its state.

    def _end_part(self, arrival: Arrival) -> None:
        arrival.parts -= 1
        if arrival.parts:
            return
        update, turn = arrival.incoming.event, arrival.turn
        self._running.pop(id(update), None)
        self._handlers.refresh()
        handlers = self._handlers.conversations
        if (
            (handlers or self._conversations.handlers)
            and self.adapter.attached
            and turn is not None
        ):
            self._conversations.after(update, turn, handlers)

    def _save_data(self, update: Update) -> None:
        """The library marks a blocking handler's data for saving only if it gets to its end."""
        with self.adapter.contained("save a stopped handler's data"):
            chat, user = update.effective_chat, update.effective_user
            self._application.mark_data_for_update_persistence(
                chat_ids=chat.id if chat else None, user_ids=user.id if user else None
            )
