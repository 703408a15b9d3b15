"""ARTA's side of one attached bot."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Generic, TypeAlias

from arta_core import _runtime
from arta_core._adapting.facts import Facts
from arta_core._adapting.turn import Turn
from arta_core._arta import Arta
from arta_core._asking import stopping
from arta_core._asking.command import VERBS, Arrival, command_in, parse
from arta_core._asking.questions import Bot
from arta_core._live.context import StepBlock, outside_all_work, watch_executors
from arta_core._live.logs import watch_logs
from arta_core._live.tails import let_go_of_writers
from arta_core._live.work import Work
from arta_core._model import checks
from arta_core._model.errors import Faults, StoreUnavailable, name_of
from arta_core._model.hooks import Attachment, BoundedMap, needs_extra, override, require, subclass
from arta_core._model.orders import Drop, Forget, Leave, Move, Order
from arta_core._model.origin import Origin, check_origin
from arta_core._model.platform import Event, Platform, Reply
from arta_core._model.rows import SessionKey, work_in
from arta_core._people.access import says_yes
from arta_core._words.language import all_languages


class Adapter(Generic[Event]):
    """Does for one bot all that is the same on every platform. Any thread may use it.

    *command*, *allow*, *track* and *stoppable* are what the host gave your `attach`.
    """

    needs_extra = staticmethod(needs_extra)
    require = staticmethod(require)
    BoundedMap: TypeAlias = BoundedMap

    def __init__(
        self,
        arta: Arta,
        platform: Platform[Event],
        *,
        command: str | None = "elsewhere",
        allow: Callable[[Event], object | Awaitable[object]] | None = None,
        track: Callable[[Event], object] | None = None,
        stoppable: bool = False,
    ) -> None:
        if not isinstance(arta, Arta):
            raise TypeError("arta: expected an Arta")
        for name, gate in (("allow", allow), ("track", track)):
            if gate is not None and not callable(gate):
                raise TypeError(f"{name}: expected a function that takes the event, or None")
        if inspect.iscoroutinefunction(track):
            raise TypeError("track: expected a plain function; only allow may be async")
        self.command = command
        self._faults = Faults(f"arta_{platform.name}", arta._registry.count_fault)
        self._stoppable = checks.flag("stoppable", stoppable)
        self._bot = Bot(platform, command or "elsewhere")
        self.log = self._faults.log
        self.attached = False
        self._arta, self._context, self._platform = arta, arta._context, platform
        self._allow, self._track, self._access = allow, track, arta._access
        self.has_allow = allow is not None or arta._access.allow is not None
        self._no_turn = Turn(self._context, self._faults, None)
        self._has_sent_notices = False
        self._last_loop: tuple[_runtime.Loop, AsyncGenerator[None]] | None = None
        self._facts = Facts(arta._backend, platform.name, self._faults)
        self._undo, self._on_its_loop = ExitStack(), ExitStack()

    # Attaching

    @contextmanager
    def attaching(self) -> Iterator[Attachment]:
        """Set your hooks in this block. If it raises, those set so far are undone."""
        with self._undo:
            self._arta._questions.bots.append(self._bot)
            self.on_detach(lambda: self._arta._questions.bots.remove(self._bot))
            self._context.add_control_flow(*self._platform.control_flow)
            self.on_detach(watch_logs(self._context, self._platform.loggers))
            self.on_detach(lambda: self._arta._notifier.stop_serving(self._bot))
            self.on_detach(lambda: self._arta._notifier.give_up(self._bot))
            self.on_detach(self._facts.close)
            self.on_detach(self._on_its_loop.close)
            self.attached = True
            self.on_detach(lambda: setattr(self, "attached", False))
            yield Attachment(lambda: self._undo.close())
            self._undo = self._undo.pop_all()

    def on_detach(self, undo: Callable[[], object]) -> None:
        """Have *undo* called at the detach. The last one given is called first."""
        self._undo.callback(undo)

    def on_forget(self, forget: Callable[[str], object]) -> None:
        """Have *forget* called, in any thread, with each account that any process forgets."""

        def hear(order: Order) -> None:
            if isinstance(order, Forget):
                with self.contained("forget an account"):
                    forget(order.account)

        listeners = self._context.registry.order_listeners
        listeners.append(hear)
        self.on_detach(lambda: listeners.remove(hear))

    def override(self, target: object, name: str, replacement: object) -> None:
        """Set an instance attribute until the detach.

        If someone has wrapped *replacement* by then, it stays, so it must heed `attached`.
        """
        self.on_detach(override(target, name, replacement))

    def subclass(self, target: object, hooked: type[Any]) -> None:
        """Do as `override` for an object with slots: give it a subclass of its class."""
        self.on_detach(subclass(target, hooked))

    def contained(self, step: str) -> AbstractContextManager[None, bool]:
        """Keep a fault in the block from the host. *step* is a fixed phrase, like "read a name"."""
        return self._faults.contained(step)

    # Turns

    def turn(
        self, event: Event, *, copy_of: Turn | None = None, retry_of: Turn | None = None
    ) -> Turn:
        """Return the turn of *event*, which begins with its first block, hold or `queue`.

        An event that has arrived before joins its earlier turn, while that lasts. After it, a copy
        keeps the outcome of that turn, and a retry replaces it only if the host acts on the retry.
        """
        if not self.attached:
            return self._no_turn
        platform, track, serves = self._platform, self._track, self._access.allow
        with self._faults.contained("read an event"):
            is_tracked = track is None or says_yes(track, event, "track", self._faults)
            if is_tracked and (origin := platform.origin(event)):
                if serves is not None and not serves(origin):
                    return Turn(self._context, self._faults, None, refused=True)
                label = checks.text("label", platform.label(event), checks.MAX_LABEL)
                work = Work(check_origin(origin), label, self._stoppable)
                work.event_id, work.handled = platform.event_id(event), False
                work.deliberate = platform.is_deliberate(event)
                work.engaged = work.deliberate and platform.is_addressed(event)
                if earlier := copy_of or retry_of:
                    return earlier._followed_by(work, is_copy=copy_of is not None)
                return Turn(self._context, self._faults, work)
        return self._no_turn

    def current_turn(self, event: Event | None = None) -> Turn:
        """Return the turn that the calling code runs in; with *event*, only if it is that one's."""
        turn = None
        with self.contained("find a turn"):
            found = self._context.turn()
            if found and (event is None or found.event_id == self._platform.event_id(event)):
                turn = found
        return Turn(self._context, self._faults, turn)

    @property
    def stopping(self) -> bool:
        """Whether the turn or a job that the calling code runs in has been asked to stop."""
        with self.contained("look for a stop"):
            block = self._context.running_block()
            while block is not None and not (
                block.context is self._context and block.work.stop_asked
            ):
                block = block.outer
            return block is not None
        return False

    def outside_turns(self) -> AbstractContextManager[None]:
        """Keep the current turn from the tasks and timers that the block starts."""
        return outside_all_work()

    def wrote(self, channel: str, *, reply_to: str | None = None) -> None:
        """Note that the calling code has sent or edited a message; not that it types or defers.

        *reply_to* is the account whose message it replies to. Call it from the sending task.
        """
        with self._faults.contained("note a sign of life"):
            self._context.note_send(channel, False, reply_to)

    def first_channel(self) -> str | None:
        """Return the chat of the turn that the calling code began in, even if that has ended.

        It is for a platform whose calls give only a part of the channel that `wrote` takes.
        """
        return self._context.first_channel()

    def sent(self, *, answers: bool) -> None:
        """Do as `wrote` for a message that names no chat, like a draft.

        *answers* says that it went to the chat of the current turn, and is no mere draft.
        """
        with self._faults.contained("note a sign of life"):
            self._context.note_send(None, answers, None)

    def refused(self, error: BaseException | None, channel: str | None = None) -> None:
        """Note that the platform has refused what the calling code sent. A later send clears it."""
        with self._faults.contained("note a refusal"):
            turn = self._context.turn_at_work()
            if turn is not None and not turn.holds and channel not in (None, turn.channel):
                let_go_of_writers(self._context.registry, turn)  # That is someone else's trouble.
            elif turn is not None:
                turn.refused = "" if error is None else name_of(error)
                turn.engaged = turn.handled = True

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Show the current turn or job as waiting, while the library awaits someone for it."""
        begun = ExitStack()
        with self.contained("begin a wait"):
            begun.enter_context(StepBlock(self._context, None, waits=True, inferred=True))
        try:
            yield
        finally:
            with self.contained("end a wait"):
                begun.close()

    def end_wait(self, origin: Origin) -> None:
        """End the wait that `Turn.leave_waiting` left in a session, as when it has timed out."""
        with self.contained("end a wait"):
            self._context.registry.end_inferred_wait(origin)

    # The command

    @property
    def verbs(self) -> dict[str, str | None]:
        """The words that may follow the command, each with the name of its argument, if any."""
        return {verb.name: verb.argument for verb in VERBS if verb.name}

    def may_overtake(self, args: str) -> bool:
        """Tell whether the command with these arguments may be answered ahead of a queue."""
        return parse(args)[0].overtakes

    def command_in(self, data: object) -> str | None:
        """Return the arguments that a pressed button's data stands for; None for the host's own."""
        return None if self.command is None else command_in(data)

    def is_named(self, origin: Origin) -> bool:
        """Tell whether the host has named its account, as an operator or in `people`."""
        return origin.account in self._access.named

    def arrival(self) -> Arrival:
        """Return a mark for a command that has just arrived. A stop leaves later work alone."""
        return self._arta._arrival()

    async def allows(self, event: Event) -> bool:
        """Tell whether the host's `allow`, on the Arta and on `attach`, lets its sender ask."""
        try:
            verdict = self._verdict_on(event)
            return bool(await verdict if inspect.isawaitable(verdict) else verdict)
        except Exception as error:
            return self._refuse(error)

    def allows_sync(self, event: Event) -> bool:
        """Do as `allows`, for a library without async. A plain `allow` runs in this thread."""
        try:
            verdict = self._verdict_on(event)
            return bool(_runtime.result_of(verdict) if inspect.isawaitable(verdict) else verdict)
        except Exception as error:
            return self._refuse(error)

    def _verdict_on(self, event: Event) -> object:
        if self._access.allow and not self._access.serves(self._platform.origin(event)):
            return False
        return self._allow is None or self._allow(event)

    def _refuse(self, error: Exception) -> bool:
        self.log.warning("allow raised %s; the command is refused", type(error).__name__)
        return False

    def answer(
        self, args: str, origin: Origin, *, private: bool, arrival: Arrival | None = None
    ) -> Coroutine[Any, Any, Reply]:
        """Carry out the command, once `allows` has said yes. Await the result.

        *private* says whether only the asker will read the reply.
        """
        return self._arta._answer(
            args,
            origin,
            private,
            self._platform.reply_limit,
            self._arta._asking(),
            bot=self._bot,
            allowed=self._allow is not None,
            arrival=arrival or self.arrival(),
        )

    def answer_sync(
        self, args: str, origin: Origin, *, private: bool, arrival: Arrival | None = None
    ) -> Reply:
        """Do as `answer`, for a library without async, whether or not a loop runs here."""
        return _runtime.result_of(self.answer(args, origin, private=private, arrival=arrival))

    def stop_turns(self, origin: Origin) -> Coroutine[Any, Any, bool]:
        """Stop the turns that *origin*'s session has by now, in any process, for a platform's own
        stop button. Await the result, which tells whether any could be stopped.
        """
        backend, registry, arrival = self._arta._backend, self._context.registry, self.arrival()
        keys = [SessionKey(registry.agent, origin.instance_id)]

        async def stop() -> bool:
            rows, stopped = registry.rows(keys), False
            with suppress(StoreUnavailable):
                rows = (await backend.rows(keys)).rows
            for row in [row for row in work_in(rows) if arrival.is_after(row, registry)]:
                with suppress(StoreUnavailable):
                    stopped |= await stopping.ask(backend, row)
            return stopped

        return stop()

    def say(self, key: str, origin: Origin) -> str:
        """Return one of ARTA's sentences in *origin*'s language, like "command.refused"."""
        return self._arta._questions.reader(origin, self._bot).say(key)

    def translations(self, key: str) -> dict[str, str]:
        """Return one of ARTA's sentences in each language, by tag, for a platform's menu."""
        return {tag: language.say(key) for tag, language in all_languages().items()}

    # Notices

    def send_notices(self, via: str) -> None:
        """From now until the detach, send what the bot *via* owes, through `send_notice`.

        Call it once the bot can send; again does nothing. They are sent on the calling loop, or
        without one on a thread of ARTA's. That loop's executor calls are followed from then on.
        """
        with self.contained("start to send notices"):
            if self.attached:
                self._has_sent_notices = True
                self._arta._notifier.serve(via, self._bot, self._faults)
                if (loop := _runtime.running_loop()) is not None:
                    self._on_its_loop.close()
                    self._on_its_loop.callback(watch_executors(loop))

    def resume_notices(self, key: str) -> None:
        """Do as `send_notices` for the newest `via` that an earlier run remembered under *key*.

        It is for a bot that learns its own id only from an event.
        """
        loop = _runtime.running_loop()

        def send(vias: list[str]) -> None:
            if vias and not self._has_sent_notices:
                self.send_notices(vias[0])

        with self.contained("start to send notices"):
            self._facts.when_recalled(key, send, loop)

    async def finish_notices(self, *, last: bool = True) -> None:
        """At the bot's shutdown: send what is due within 2 s, and no more until `send_notices`.

        Unless it is the *last* chance, what is still owed is not logged as lost before the detach.
        """
        with self.contained("finish sending notices"):
            await asyncio.wrap_future(self._arta._notifier.finish(self._bot, last=last))

    def finish_notices_sync(self, *, last: bool = True) -> None:
        """Do as `finish_notices`, for a library without async."""
        with self.contained("finish sending notices"):
            self._arta._notifier.finish(self._bot, last=last).result()

    def at_loop_end(self, finish: Callable[[], Awaitable[object]]) -> None:
        """Have the running loop await *finish* once it has ended all tasks, as `asyncio.run` does.

        It is for the last notices. Only the first call on the latest loop counts.
        """
        loop = _runtime.running_loop()
        if loop is None or (self._last_loop is not None and self._last_loop[0] is loop):
            return

        async def until_end() -> AsyncGenerator[None]:  # A loop closes these last of all.
            try:
                yield
            finally:
                if self.attached and self._last_loop is not None and self._last_loop[0] is loop:
                    with self.contained("finish sending notices"):
                        await finish()

        self._last_loop = loop, until_end()
        with suppress(StopIteration):
            self._last_loop[1].asend(None).send(None)

    # Facts that outlast a restart

    def remember(self, key: str, value: str) -> None:
        """Keep a short fact about the bot, and about no person, in the store. It does not wait."""
        with self.contained("remember a fact"):
            self._facts.remember(key, value)

    async def recall(self, key: str) -> list[str]:
        """Return what is remembered under *key*, newest first, or raise StoreUnavailable."""
        return await self._facts.recall(key)

    # Departures and other changes of a chat

    def end_sessions(
        self, channels: Iterable[str], *, via: str | None, account: str | None = None
    ) -> None:
        """End the sessions that the bot *via* has in *channels*: *account*'s, or everyone's."""
        with self.contained("end sessions"):
            if channels := tuple(channels):
                self._arta._backend.order(
                    Drop(self._context.registry.now(), channels, via, account)
                )

    def retitle(self, origin: Origin) -> None:
        """Give everyone's sessions and jobs in that chat and thread the title of *origin*."""
        with self.contained("rename a chat"):
            self._context.registry.retitle(origin.channel, origin.thread, origin.title)

    def move_to_thread(self, turn: Turn, thread: str | None) -> None:
        """Carry a turn, even an ended one, over to the thread that it has turned out to be in."""
        with self.contained("move a turn"):
            work, backend = turn._work, self._arta._backend
            if work is None or (before := work.origin) is None:
                return
            if backend.registry.move_to_thread(work, thread) and backend.shared:
                _runtime.spawn(self._end_elsewhere(before.instance_id, work.started))

    async def _end_elsewhere(self, instance_id: str, before: float) -> None:
        """End a session that a turn has moved out of, where another process shows an older one."""
        backend = self._arta._backend
        leave = Leave(before, backend.registry.agent, instance_id)
        with self.contained("move a turn"), suppress(StoreUnavailable):
            rows = (await backend.rows([SessionKey(leave.agent, instance_id)])).rows
            if any(map(leave.covers, rows)) and not work_in(rows):
                backend.announce(leave)

    def move_channel(self, old: str, new: str) -> None:
        """Carry sessions and jobs over to a chat's new id."""
        with self.contained("move sessions"):
            self._arta._backend.order(Move(self._context.registry.now(), old, new))
