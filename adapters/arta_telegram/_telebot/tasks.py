"""Hooks into an AsyncTeleBot, which gives each batch of updates a task."""

import asyncio
from collections.abc import Mapping
from functools import wraps
from typing import Any

import aiohttp
from telebot import asyncio_helper
from telebot.async_telebot import AsyncTeleBot

from arta_core import Arta
from arta_core.adapter import Turn
from arta_telegram._command import Question
from arta_telegram._host import Options, Patch, running_loop
from arta_telegram._telebot.host import Seen, TelebotBot, TelebotHost, seen
from arta_telegram._updates import Incoming

_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)  # The library's own is five minutes.


def _watching(process_request: Any, hosts: Mapping[str, "AsyncTeleBotHost"]) -> Any:
    @wraps(process_request)
    async def watched(token: str, url: str, *args: Any, **options: Any) -> Any:
        call = process_request(token, url, *args, **options)
        if (host := hosts.get(token)) is None:
            return await call
        return await host.calls.watch(host.bot, url, options.get("params") or {}, call)

    return watched


_requests = Patch(asyncio_helper, "_process_request", _watching)


class AsyncBot(TelebotBot):
    async def call(self, method: str, params: dict[str, str]) -> Any:
        """The library's own request may send twice, and hides whether it had a connection."""
        session = await asyncio_helper.session_manager.get_session()  # type: ignore[no-untyped-call]
        url, proxy = asyncio_helper.API_URL.format(self.own.token, method), asyncio_helper.proxy
        async with session.post(url, data=params, proxy=proxy, timeout=_TIMEOUT) as response:
            return (await asyncio_helper._check_result(method, response))["result"]


class AsyncTeleBotHost(TelebotHost):
    needs = ("_run_middlewares_and_handlers",)

    def __init__(self, own: AsyncTeleBot, arta: Arta, options: Options) -> None:
        for part in ("_process_request", "_check_result", "session_manager.get_session"):
            self.require(own, asyncio_helper, part)
        super().__init__(AsyncBot(own), arta, options)
        self._run_handlers = self.own._run_middlewares_and_handlers  # Still the host's own.
        self._is_polling = False

    # Hooks

    def hook(self) -> None:
        super().hook()
        self.wrap("process_new_updates", self._process)
        self.wrap("_run_middlewares_and_handlers", self._run)
        self.wrap("_test_message_handler", self._test)
        self.wrap("_handle_exception", self._handle_exception)
        self.wrap("polling", self._poll)
        self.wrap("close_session", self._close_session)
        _requests.add(self.own.token, self)
        if running_loop():  # Else that is left to polling, or to the first update.
            self.start(self.bot)

    async def _poll(self, polling: Any, *args: Any, **options: Any) -> None:
        self.start(self.bot)
        self._is_polling = True
        try:
            with self.adapter.outside_turns():  # Its tasks serve everyone.
                await polling(*args, **options)
        finally:
            self._is_polling = False

    async def _close_session(self, close: Any) -> None:
        """Polling and the library's webhook server end with this."""
        try:
            if not getattr(self.own, "_polling", False):  # Else it only renews its connections.
                await self.finish()
        finally:
            await close()

    # A batch of updates

    async def _process(self, process: Any, updates: list[Any]) -> None:
        if not self.adapter.attached:
            await process(updates)
            return
        if self.has_finished or self.bot.sends_on is not running_loop():
            self.start(self.bot)
        questions, queued = {}, []
        for update in updates:
            with self.adapter.contained("read a batch"):
                incoming = self.see(update)
                if self.needs_username(incoming):
                    await self.learn_username(self.bot)
                if (question := self.arrive(incoming)) is not None:
                    await self.admit(question)
                if question is None or question.is_the_hosts:
                    queued.append(self._queue(incoming))  # It waits for the kinds ahead of its own.
                else:
                    questions[id(update)] = question

        async def handle() -> None:
            try:
                await process([update for update in updates if id(update) not in questions])
            finally:
                for known in queued:
                    _release(known)
                for question in questions.values():
                    if not question.overtakes:
                        await self._take(question)

        ahead = [self._take(question) for question in questions.values() if question.overtakes]
        self.unfinished += 1
        try:
            await (asyncio.gather(handle(), *ahead) if ahead else handle())
        finally:
            if self.was_the_last():
                await self.own.close_session()

    def _queue(self, incoming: Incoming) -> Seen:
        known = seen[incoming.body]
        known.turn = self.turn(incoming)
        known.gets_a_turn = known.turn is not None
        known.release = None if known.turn is None else known.turn.queue()
        return known

    async def _take(self, question: Question) -> None:
        """Behind a webhook, the process may end once its batch has been handled."""
        if not (self._is_polling and self.lines.join(question)):
            await self.answer(question)

    async def passes_guards(self, question: Question) -> bool:
        passed = []

        async def arrive(message: object) -> None:
            passed.append(message)

        middlewares = await self.own._get_middlewares("message")
        await self._run_handlers(**self.guarded(question, arrive), middlewares=middlewares)
        return bool(passed)

    # An update's handlers

    async def _run(self, run: Any, event: Any, *args: Any, **options: Any) -> None:
        known = None
        if self.adapter.attached:
            with self.adapter.contained("find an update's turn"):
                known = seen.get(event)
                if known is None or (known.gets_a_turn and known.release is None):
                    known = self._queue(self.see(event))  # The host has passed it on itself.
        if known is None or (turn := known.turn) is None:
            await run(event, *args, **options)
        elif not turn.stopping:  # Else it was stopped while it waited.
            with turn.running(handled=False):
                _release(known)
                work = run(event, *args, **options)
                await (self.unless_cancelled(turn, work) if self.options.stoppable else work)
                await self._note_state(turn, event)

    async def _note_state(self, turn: Turn, event: Any) -> None:
        with self.adapter.contained("read a state"):
            for key, who in self.state_keys(event):
                self.note_state(key, await self.own.get_state(**who), turn, event)
            self.waits.leave(turn)

    async def _test(self, test: Any, handler: Any, event: Any) -> Any:
        if matches := await test(handler, event):
            self.note_match(handler, event)
        return matches

    async def _handle_exception(self, handle: Any, error: Exception) -> Any:
        turn = self.adapter.current_turn()
        turn.fail(error)
        return turn.is_stopped_by(error) or await handle(error)


def _release(known: Seen) -> None:
    release, known.release = known.release, None
    if release is not None:
        release()
