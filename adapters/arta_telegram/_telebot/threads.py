"""Hooks into a TeleBot, whose handlers run on threads."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from functools import partial, wraps
from typing import Any

from telebot import TeleBot, apihelper, types

from arta_core import Arta
from arta_core.adapter import Turn
from arta_telegram._command import LAST_REPLIES_WITHIN, Question
from arta_telegram._fields import channel_of
from arta_telegram._host import Options, Patch
from arta_telegram._telebot.host import TelebotBot, TelebotHost, read, seen


def _watching(make_request: Any, hosts: Mapping[str, "TeleBotHost"]) -> Any:
    @wraps(make_request)
    def watched(token: str, method_name: str, *args: Any, **options: Any) -> Any:
        call = partial(make_request, token, method_name, *args, **options)
        if (host := hosts.get(token)) is None:
            return call()
        return host.calls.watch_sync(host.bot, method_name, options.get("params") or {}, call)

    return watched


_requests = Patch(apihelper, "_make_request", _watching)


class ThreadedBot(TelebotBot):
    async def call(self, method: str, params: dict[str, str]) -> Any:
        """On a thread of its own: a pool takes no work at the exit, when the last notices go."""
        answer = Future[Any]()

        def request() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(make_request(self.own.token, method, "post", params=params))
                except Exception as error:
                    answer.set_exception(error)

        make_request: Any = apihelper._make_request
        try:
            threading.Thread(target=request, name="arta-telegram-call", daemon=True).start()
        except RuntimeError:  # Some releases of Python start no thread then, either.
            request()
        return await asyncio.wrap_future(answer)


class TeleBotHost(TelebotHost):
    needs = ("_exec_task", "_run_middlewares_and_handler")

    def __init__(self, own: TeleBot, arta: Arta, options: Options) -> None:
        self.require(own, apihelper, "_make_request")
        if options.stoppable is True:
            raise ValueError(
                "stoppable: a TeleBot's handlers run on threads, which cannot be stopped; "
                "use an AsyncTeleBot, or a stoppable job"
            )
        super().__init__(ThreadedBot(own), arta, options)
        self._exec_task = self.own._exec_task  # Still the host's own.
        self._name = f"arta-telegram-{own.bot_id}"  # Of its threads.

    # Hooks

    def hook(self) -> None:
        super().hook()
        self.wrap("process_new_updates", self._process)
        self.wrap("_exec_task", self._submit)
        self.wrap("_test_message_handler", self._test)
        self.wrap("_handle_exception", self._handle_exception)
        self.wrap("register_next_step_handler_by_chat_id", self._await_step)
        self.wrap("clear_step_handler_by_chat_id", self._clear_step)
        self.wrap("polling", self._poll)
        _requests.add(self.own.token, self)
        self._start()  # Behind a webhook, nothing else says that the bot has started.

    def _start(self) -> None:
        """Notices must not go out on a loop of the caller's, which the library would block."""
        self._started_in = os.getpid()
        self._on_a_thread(self.start, self.bot).join()

    def _poll(self, polling: Callable[..., None], *args: Any, **options: Any) -> None:
        self._start()
        try:
            with self.adapter.outside_turns():
                polling(*args, **options)
        finally:
            self.lines.close_soon()
            deadline = time.monotonic() + LAST_REPLIES_WITHIN
            for thread in threading.enumerate():
                if thread.name == self._name and thread.is_alive():
                    thread.join(max(0, deadline - time.monotonic()))
            self.adapter.finish_notices_sync(last=False)
            self._start()  # Its workers go on until the exit, which tells of what it cuts off.

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        self._on_a_thread(asyncio.run, work)

    def _on_a_thread(self, function: Callable[[Any], object], argument: object) -> threading.Thread:
        """The host's workers may all be busy, and the calling thread may be running a loop."""
        thread = threading.Thread(target=function, args=[argument], name=self._name, daemon=True)
        thread.start()
        return thread

    # A batch of updates

    def _process(self, process: Callable[[list[Any]], None], updates: list[Any]) -> None:
        if not self.adapter.attached:
            return process(updates)
        if self._started_in != os.getpid():  # A web server has forked its workers.
            self._start()
        hosts, later = [], []
        for update in updates:
            question = None
            with self.adapter.contained("read a batch"):
                question = self._question_in(update)
            if question is None:
                hosts.append(update)
                continue
            # Else the library would fetch it again.
            self.own.last_update_id = max(self.own.last_update_id, update.update_id)
            if question.overtakes:
                self._take(question)
            else:
                later.append(question)
        try:
            process(hosts)
        finally:
            for question in later:
                self._exec_task(self._take, question)
        return None

    def _question_in(self, update: Any) -> Question | None:
        incoming = self.see(update)
        if self.needs_username(incoming):
            self._on_a_thread(asyncio.run, self.learn_username(self.bot)).join()
        if (question := self.arrive(incoming)) is not None:
            self.admit_sync(question)
            return None if question.is_the_hosts else question
        seen[incoming.body].gets_a_turn = not self.departs(incoming)
        return None

    def _take(self, question: Question) -> None:
        """Without workers, a host behind a webhook may end once its batch has been handled."""
        with self.adapter.contained("answer on a thread"):
            if not (self.own.threaded and self.lines.join(question)):
                self._on_a_thread(asyncio.run, self.answer(question)).join()

    async def passes_guards(self, question: Question) -> bool:
        passed: list[object] = []
        self.own._run_middlewares_and_handler(
            **self.guarded(question, lambda message: passed.append(message)),
            middlewares=self.own.use_class_middlewares and self.own._get_middlewares("message"),
        )
        return bool(passed)

    # A handler's task

    def _submit(self, submit: Any, task: Any, *args: Any, **options: Any) -> Any:
        """One update can start several tasks, or none. An update listener's is given a list."""
        turn = None
        if self.adapter.attached and args and isinstance(args[0], types.JsonDeserializable):
            with self.adapter.contained("queue a task"):
                turn = self._turn_for(args[0])
        if turn is None:
            return submit(task, *args, **options)
        is_a_step = "update_type" not in options  # Else it has yet to find a handler.
        if is_a_step and isinstance(args[0], types.Message):
            self.waits.note(channel_of(args[0].chat.id), None, None)
        return submit(partial(self._run, turn, turn.queue(), is_a_step, task), *args, **options)

    def _turn_for(self, event: Any) -> Turn | None:
        if event not in seen:  # The host has passed it on itself.
            self.see(event)
        known = seen[event]
        if known.gets_a_turn:
            known.turn = self.adapter.turn(read(event), copy_of=known.turn)
        return known.turn

    def _run(
        self, turn: Turn, release: Any, is_a_step: bool, task: Any, /, *args: Any, **options: Any
    ) -> None:
        with turn.running(handled=is_a_step):
            release()
            try:
                task(*args, **options)
            finally:
                with self.adapter.contained("read a state"):
                    for key, who in self.state_keys(args[0]):
                        self.note_state(key, self.own.get_state(**who), turn, args[0])
                    self.waits.leave(turn)

    def _test(self, test: Any, handler: Any, event: Any) -> Any:
        if matches := test(handler, event):
            self.note_match(handler, event)
        return matches

    def _handle_exception(self, handle: Any, error: Exception) -> Any:
        self.adapter.current_turn().fail(error)  # With class middlewares, it leaves no task.
        return handle(error)

    # A next step belongs to a chat, so anyone's message there ends the wait.

    def _await_step(self, register: Any, chat_id: Any, *args: Any, **options: Any) -> None:
        with self.adapter.contained("note a next step"):
            origin = self.adapter.current_turn().origin
            if self.adapter.attached and origin and origin.channel == channel_of(chat_id):
                self.waits.note(origin.channel, origin.instance_id, origin)
        register(chat_id, *args, **options)

    def _clear_step(self, clear: Any, chat_id: Any) -> None:
        clear(chat_id)
        self.waits.note(channel_of(chat_id), None, None)
