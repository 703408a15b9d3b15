"""Hooks into a Dispatcher, and into each bot that it serves."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias
from weakref import WeakSet

import aiogram
from aiogram import Dispatcher
from aiogram.client.session.base import BaseSession
from aiogram.dispatcher.event.bases import UNHANDLED, CancelHandler, SkipHandler
from aiogram.dispatcher.middlewares.error import ErrorsMiddleware
from aiogram.dispatcher.middlewares.user_context import UserContextMiddleware
from aiogram.fsm.middleware import FSMContextMiddleware
from aiogram.fsm.storage.memory import DisabledEventIsolation
from aiogram.methods import TelegramMethod
from aiogram.types import Update

from arta_core import Arta, Origin
from arta_core.adapter import Adapter, Turn
from arta_telegram._access import Entrance
from arta_telegram._aiogram import routers
from arta_telegram._aiogram.bot import AiogramBot, met
from arta_telegram._command import Question
from arta_telegram._fields import Json, Parsed
from arta_telegram._host import Host, Options, running_loop
from arta_telegram._updates import Incoming, contents_of

Handler: TypeAlias = Callable[[Any, dict[str, Any]], Awaitable[Any]]

_LIBRARYS_OWN = (ErrorsMiddleware, UserContextMiddleware, FSMContextMiddleware)
_TURN = "arta_turn"  # Carries a turn past those. No middleware or handler of the host's gets it.


class AiogramHost(Host):
    control_flow = (SkipHandler, CancelHandler)
    loggers = ("aiogram",)

    def __init__(self, dispatcher: Dispatcher, arta: Arta, options: Options) -> None:
        library, versions = f"aiogram {aiogram.__version__}", "3.16 to 3.31"
        Adapter.require(library, versions, dispatcher, "message._handler.filters", "fsm")
        Adapter.require(library, versions, aiogram, "F._operations", "filters.logic._InvertFilter")
        if any(
            isinstance(getattr(one, "__self__", None), Host)
            for one in dispatcher.update.outer_middleware
        ):
            raise RuntimeError("ARTA is attached to this dispatcher already")
        super().__init__(arta, options)
        self._dispatcher = dispatcher
        self._feed_update = dispatcher.feed_update  # Still the host's own.
        self._silent_call_request = dispatcher.silent_call_request
        self._bots: dict[int, AiogramBot] = {}
        self._sessions = WeakSet[BaseSession]()  # Those that are watched. Bots can share one.
        self._is_polling = False
        self._sent_late: set[AiogramBot] = set()  # Since the shutdown.
        # By the task in which a handler has just returned a method: its turn, and a hold on that.
        self._returned: dict[object, tuple[Turn, Callable[[], None]]] = {}

    # Hooks

    def hook(self) -> None:
        dispatcher, adapter = self._dispatcher, self.adapter
        emit_startup, emit_shutdown = dispatcher.emit_startup, dispatcher.emit_shutdown
        start_polling = dispatcher.start_polling

        async def polling(*bots: aiogram.Bot, **options: Any) -> None:
            self._is_polling = True
            try:
                with adapter.outside_turns():  # Its tasks serve everyone.
                    await start_polling(*bots, **options)
            finally:
                self._is_polling = False

        async def startup(*args: Any, **data: Any) -> None:
            with adapter.contained("meet the bots"):
                # Behind a webhook, the host need not name any.
                for own in (data.get("bot"), *data.get("bots", ())):
                    if adapter.attached and isinstance(own, aiogram.Bot):
                        self._meet(own)
                for bot in self._bots.values():
                    self.start(bot)
            await emit_startup(*args, **data)

        async def shutdown(*args: Any, **data: Any) -> None:
            try:
                await emit_shutdown(*args, **data)
            finally:
                await self.finish()

        adapter.override(dispatcher, "start_polling", polling)
        adapter.override(dispatcher, "emit_startup", startup)
        adapter.override(dispatcher, "emit_shutdown", shutdown)
        adapter.override(dispatcher, "feed_update", self._feed)
        adapter.override(dispatcher, "silent_call_request", self._call_returned)
        self._add_middlewares()
        adapter.on_detach(self._leave_bots)

    def _add_middlewares(self) -> None:
        # Inside the library's error handling and its lock, and around all of the host's.
        outer = self._dispatcher.update.outer_middleware
        behind = list(outer)
        while behind and isinstance(behind[0], _LIBRARYS_OWN):
            del behind[0]
        for middleware in behind:  # There is no way to insert one.
            outer.unregister(middleware)
        self._register(outer, self._run)
        for middleware in behind:
            outer.register(middleware)
        for kind, observer in self._dispatcher.observers.items():
            if kind not in ("update", "error"):
                self._register(observer.middleware, self._match)

    def _register(self, manager: Any, middleware: object) -> None:
        manager.register(middleware)
        self.adapter.on_detach(lambda: _unregister(manager, middleware))

    def _meet(self, own: aiogram.Bot) -> AiogramBot:
        if (bot := self._bots.get(own.id)) is None:
            bot = met[own.id] = self._bots[own.id] = AiogramBot(own)
        if bot.sends_on is not running_loop():
            self.start(bot)
        bot.own = own
        if own.session not in self._sessions:
            self._sessions.add(own.session)
            own.session.middleware.register(self._watch_call)
        return bot

    def _leave_bots(self) -> None:
        for session in self._sessions:
            _unregister(session.middleware, self._watch_call)
        for bot_id, bot in self._bots.items():
            if met.get(bot_id) is bot:
                del met[bot_id]

    async def _watch_call(self, make_request: Any, bot: aiogram.Bot, method: Any) -> Any:
        call = make_request(bot, method)
        if (known := self._bots.get(bot.id)) is None:
            return await call
        return await self.calls.watch(known, method.__api_method__, vars(method), call)

    # What the library says and does

    def parse(self, message: Json, pressed: Incoming) -> Incoming:
        typed = {"update_id": pressed.event.update_id, "message": message}
        update = Update.model_validate(typed, context={"bot": pressed.event.bot})
        return Incoming(update, pressed.bot, *contents_of(update))

    def has_command(self, name: str) -> bool:
        return routers.has_command(self._dispatcher, name)

    def entrances(self, event: Parsed) -> Sequence[Entrance]:
        return list(routers.entrances(self._dispatcher, contents_of(event)[1]))

    def has_menus(self) -> bool:
        return routers.has_menus(self._dispatcher)

    async def passes_guards(self, question: Question) -> bool:
        dispatcher, data = self._dispatcher, question.library_data
        around = routers.around_all_messages(dispatcher)
        if self.is_vouched_for(question):
            del around[1:]
        screening = routers.Screening(
            around, (self._run, self._match), overtakes=question.overtakes
        )
        data = {"dispatcher": dispatcher, **dispatcher.workflow_data, **data}
        result = await screening.run(question.typed.event, data)
        if isinstance(result, TelegramMethod):  # A guard's refusal.
            await dispatcher.silent_call_request(data["bot"], result)
        return screening.has_passed

    async def send_notice(self, asker: Origin, text: str) -> None:
        if self.has_finished:
            self._sent_late.update(bot for bot in self._bots.values() if bot.via == asker.via)
        await super().send_notice(asker, text)

    async def finish(self) -> None:
        await super().finish()
        # The host may have closed a session already, and a notice has then opened it again.
        while self._sent_late:
            with self.adapter.contained("close a session"):
                await self._sent_late.pop().own.session.close()

    # An update

    async def _feed(self, bot: aiogram.Bot, update: Update, **data: Any) -> Any:
        """Polling and webhooks both pass here, before any middleware or lock."""
        incoming = turn = None
        if self.adapter.attached:
            with self.adapter.contained("meet a bot"):
                if update.bot is not bot and update.bot != bot:  # As the library would.
                    update = Update.model_validate(update.model_dump(), context={"bot": bot})
                incoming = Incoming(update, self._meet(bot), *contents_of(update))
        if incoming is not None:
            if self.needs_username(incoming):
                await self.learn_username(incoming.bot)
            if (question := self.arrive(incoming)) is not None:
                question.library_data = {**data, "bot": bot}
                await self.admit(question)
                if not question.is_the_hosts:
                    # Behind a webhook, the process may end once this has returned.
                    if not (self._is_polling and self.lines.join(question)):
                        await self.answer(question)
                    return None
            turn = self.turn(incoming)
        if turn is None:
            return await self._feed_update(bot, update, **data)
        is_isolated = type(self._dispatcher.fsm.events_isolation) is not DisabledEventIsolation
        release = turn.queue() if is_isolated else turn.hold()
        self.unfinished += 1
        try:
            return await self._feed_update(bot, update, **data, **{_TURN: (turn, release)})
        except Exception as error:  # It may be from the state's storage, ahead of the turn's block.
            turn.fail(error)
            raise
        finally:
            release()
            if self._returned:
                asyncio.get_running_loop().call_soon(self._give_up_call, asyncio.current_task())
            if self.was_the_last():
                await self.finish()

    def _give_up_call(self, task: object) -> None:
        """The library calls a returned method at once, unless that is a webhook's response.

        Telegram never tells what became of such a response, so then the turn just ends.
        """
        if (expected := self._returned.pop(task, None)) is not None:
            _, release = expected
            release()

    async def _call_returned(self, bot: aiogram.Bot, result: TelegramMethod[Any]) -> None:
        if (expected := self._returned.pop(asyncio.current_task(), None)) is None:
            await self._silent_call_request(bot=bot, result=result)
            return
        turn, release = expected
        self.unfinished += 1
        try:
            with turn.running(release, handled=False):
                await self._silent_call_request(bot=bot, result=result)
        finally:
            release()
            if self.was_the_last():
                await self.finish()

    async def _run(self, handler: Handler, update: Update, data: dict[str, Any]) -> Any:
        if (carried := data.pop(_TURN, None)) is None:
            return await handler(update, data)
        turn, release = carried
        if turn.stopping:  # It was stopped on its way here.
            return None
        result = None
        with turn.running(release, handled=False):
            release()
            try:
                work = handler(update, data)
                result = await (
                    self.unless_cancelled(turn, work) if self.options.stoppable else work
                )
            except Exception:
                await self._note_state(turn, data, handled=False)
                raise
            await self._note_state(turn, data, handled=result is not UNHANDLED)
            if isinstance(result, TelegramMethod):
                self.adapter.sent(answers=False)  # The host has acted, whatever comes of it.
                self._returned[asyncio.current_task()] = turn, turn.hold()
        return result

    async def _match(self, handler: Handler, event: Any, data: dict[str, Any]) -> Any:
        turn, matched = self.adapter.current_turn(), data["handler"]
        turn.handled()
        if not matched.awaitable:  # It runs on a thread, which nothing can interrupt.
            turn.forbid_stop()
        # A host that propagates an event itself need not pass an update.
        is_a_message = getattr(data.get("event_update"), "message", None) is event
        if is_a_message and self.is_news(event.from_user):
            # A middleware of the host's that comes after this one may still turn them away.
            around = (router.message.middleware for router in data["event_router"].chain_head)
            if next(filter(None, around))[-1] == self._match:
                self.note_served(matched, event, event.from_user)
        return await handler(event, data)

    async def _note_state(self, turn: Turn, data: dict[str, Any], *, handled: bool) -> None:
        state = data.get("state")
        if state is None or not (turn or data.get("raw_state")) or not self.adapter.attached:
            return
        with self.adapter.contained("read a state"):
            now = await state.get_state()
            if now is not None or self.waits:
                self.waits.note_state(state.key, now, turn, handled=handled)
                self.waits.leave(turn)


def _unregister(manager: Any, middleware: object) -> None:
    with suppress(ValueError):  # The host has cleared them.
        manager.unregister(middleware)
