"""A host with ARTA attached. All that is the same for every library; a subclass sets the hooks."""

import asyncio
import concurrent.futures
import inspect
import threading
import time
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from arta_core import Arta, Attachment, Origin
from arta_core.adapter import Adapter, Platform, Turn
from arta_telegram import _access, _calls, _command
from arta_telegram._access import Entrance
from arta_telegram._addressing import may_name_a_bot, typed_command
from arta_telegram._bot import Bot
from arta_telegram._command import Question
from arta_telegram._fields import Json, Parsed, channel_of, field
from arta_telegram._labels import label_of
from arta_telegram._updates import Incoming, recent_origin
from arta_telegram._waits import Waits

MAX_BUTTONS = 8  # Each takes a row, and more would fill a phone's screen.
MAX_SERVED = 10_000  # Past that, whoever was served first is a stranger until their next message.
_SLOW_FINISH = 1  # Seconds. After that, Telegram is away, and a shutdown does not try again.


class Options(NamedTuple):
    """What the host gave `attach`."""

    command: str | None
    allow: Callable[[Any], object] | None
    track: Callable[[Any], object] | None
    overtake: bool
    stoppable: bool


class Host(Platform[Incoming]):
    name = "telegram"
    reply_limit = 4096

    def __init__(self, arta: Arta, options: Options) -> None:
        self.options = options
        self.adapter = Adapter(
            arta,
            self,
            command=options.command,
            allow=_given_the_event(options.allow),
            track=_given_the_event(options.track),
            stoppable=options.stoppable,
        )
        self.bots: dict[str | None, Bot] = {}  # Those that can send, by `via`.
        self.calls, self.waits = _calls.Calls(self.adapter), Waits(self.adapter)
        self.lines = _command.Lines(self.answer, self.start_task)
        self._tasks: set[asyncio.Task[None]] = set()
        self._served = Adapter.BoundedMap[int, None](MAX_SERVED)
        self._has_refused = False
        self.unfinished = 0  # Updates, where the library's shutdown does not wait for them.
        self.has_finished, self._spent_finishing = False, 0.0

    def attach(self) -> Attachment:
        with self.adapter.attaching() as attachment:
            self.adapter.on_forget(self._forget_account)
            self.adapter.on_detach(self.waits.close)  # Nothing else would end them.
            self.hook()
        return attachment

    # What each library says and does

    @abstractmethod
    def hook(self) -> None:
        """Set the hooks, each to be undone at the detach."""

    @abstractmethod
    def parse(self, message: Json, pressed: Incoming) -> Incoming:
        """Return an update with that message, in place of *pressed*."""

    @abstractmethod
    def has_command(self, name: str) -> bool:
        """Tell whether the host has registered /*name*."""

    @abstractmethod
    def entrances(self, event: Parsed) -> Sequence[Entrance]:
        """Return the host's handlers of first messages, in order, for the sender of a message."""

    @abstractmethod
    def has_menus(self) -> bool:
        """Tell whether the host has handlers of buttons or of states."""

    @abstractmethod
    async def passes_guards(self, question: Question) -> bool:
        """Run the host's code that stands in front of all its handlers."""

    def button_data(self, query: Parsed) -> object:
        return query.data

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        with self.adapter.outside_turns():
            task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    # What the core asks

    def origin(self, event: Incoming) -> Origin | None:
        return event.origin()

    def is_addressed(self, event: Incoming) -> bool:
        return event.is_addressed()

    def is_deliberate(self, event: Incoming) -> bool:
        return event.is_deliberate()

    def label(self, event: Incoming) -> str:
        return label_of(event, self.has_command)

    def max_buttons(self) -> int:
        gets_presses = any(bot.gets_presses is not False for bot in list(self.bots.values()))
        return MAX_BUTTONS if gets_presses else 0

    def notice_place(self, asker: Origin) -> Literal["here"] | None:
        return None if _calls.notice_chat(asker) is None else "here"

    async def send_notice(self, asker: Origin, text: str) -> None:
        await _calls.send_notice(self.bots[asker.via], asker, text)

    # An update

    def arrive(self, incoming: Incoming) -> Question | None:
        """Call it once, as early as the library allows. Return the question that it is, if any."""
        message = incoming.message
        if incoming.kind == "callback_query":
            with self.adapter.contained("read a press"):
                return self._pressed(incoming)
        elif incoming.kind == "message":  # The command is no edit and no channel's post.
            if message.is_topic_message:
                with self.adapter.contained("learn a topic's name"):
                    self._learn_topic(incoming)
            if message.entities:
                with self.adapter.contained("read a command"):
                    return self._typed(incoming)
        return None

    def turn(self, incoming: Incoming) -> Turn | None:
        """Return the turn of an update for the host. None where it would reopen what has ended."""
        return None if self.departs(incoming) else self.adapter.turn(incoming)

    def departs(self, incoming: Incoming) -> bool:
        """Follow a departure or a migration. Return True if its update must get no turn."""
        if incoming.moves_sessions():
            with self.adapter.contained("follow a membership"):
                return self._follow_membership(incoming)
        return False

    def needs_username(self, incoming: Incoming) -> bool:
        """Behind a webhook a library may never ask for it, and ARTA does so only if it must."""
        message = incoming.message
        return incoming.bot.username is None and message is not None and may_name_a_bot(message)

    async def learn_username(self, bot: Bot) -> None:
        try:
            await bot.learn_username()
        except Exception as error:  # It is tried again with the next such message.
            self.adapter.log.warning("could not get the bot's name (%s)", type(error).__name__)

    def note_served(self, handler: object, event: Parsed, sender: Parsed) -> None:
        """Note that *handler* has taken a message, whose *sender* `is_news`."""
        with self.adapter.contained("note who is served"):
            if _access.serves(self.entrances(event), handler):
                self._served.put(sender.id, None)

    def is_news(self, sender: Parsed) -> bool:
        """Tell whether it would change anything to learn that *sender* is served."""
        return not (self.adapter.has_allow or sender is None or sender.id in self._served)

    async def unless_cancelled(self, turn: Turn, work: Awaitable[Any]) -> Any:
        """A stop cancels what its handler awaits. Another handler may await the same thing."""
        task = asyncio.current_task()
        assert task is not None
        before = task.cancelling()
        try:
            return await work
        except asyncio.CancelledError:
            if task.cancelling() > before:  # This task itself is stopped or cancelled.
                raise
            turn.fail(concurrent.futures.CancelledError())  # Unlike asyncio's, it is an error.
            self.adapter.log.warning(
                "a handler awaited a cancelled task; if handlers share it, use asyncio.shield"
            )
            return None

    def _learn_topic(self, incoming: Incoming) -> None:
        incoming.bot.topics.learn(incoming.message)
        if incoming.message.forum_topic_edited is not None and (origin := incoming.origin()):
            self.adapter.retitle(origin)

    def _follow_membership(self, incoming: Incoming) -> bool:
        if moved := incoming.migration():
            # Both chats get a notice. The second finds nothing left to move.
            self.adapter.move_channel(*map(channel_of, moved))
            return True
        if (left := incoming.departure()) is None:
            return False
        bot = incoming.bot
        account = None if left.leaver == bot.id else f"telegram:{left.leaver}"
        self.adapter.end_sessions([channel_of(left.chat_id)], via=bot.via, account=account)
        if account is None:
            bot.topics.forget(left.chat_id)
        return account is None or left.actor in (None, left.leaver)

    def _forget_account(self, account: str) -> None:
        platform, _, number = account.partition(":")
        if platform == self.name and number.isdecimal():
            self.forget(int(number))

    def forget(self, user_id: int) -> None:
        self._served.pop(user_id)
        recent_origin.cache_clear()
        self.waits.close(lambda _, session: session.account == f"telegram:{user_id}")
        for bot in list(self.bots.values()):
            bot.topics.forget(user_id)  # A direct chat has its person's id.

    # A question

    def _typed(self, incoming: Incoming) -> Question | None:
        message = incoming.message
        typed = typed_command(message, incoming.bot)
        if typed is None or typed.name != self.options.command or self.has_command(typed.name):
            return None
        if message.forward_origin or field(message, "business_connection_id"):
            return None
        origin = incoming.origin()
        return None if origin is None else self._question(incoming, origin, typed.args, None)

    def _pressed(self, incoming: Incoming) -> Question | None:
        query, command = incoming.body, self.options.command
        args = self.adapter.command_in(self.button_data(query))
        if args is None or command is None or self.has_command(command):
            return None
        origin = incoming.origin()
        if origin is None or (message := _command.as_typed(query, origin, command, args)) is None:
            return None
        return self._question(self.parse(message, incoming), origin, args, query.id)

    def _question(self, typed: Incoming, origin: Origin, args: str, press: str | None) -> Question:
        overtakes = self.options.overtake and self.adapter.may_overtake(args)
        return Question(typed, origin, args, press, self.adapter.arrival(), overtakes)

    def is_vouched_for(self, question: Question) -> bool:
        """Tell whether the host has said who may ask, or has named or served this asker."""
        if self.adapter.has_allow or self.adapter.is_named(question.origin):
            return True
        sender = question.typed.message.from_user
        return question.origin.account is not None and sender.id in self._served

    async def admit(self, question: Question) -> None:
        question.admitted = False
        with self.adapter.contained("screen the command"):
            allowed = await self.adapter.allows(question.typed)
            question.admitted = allowed and not self._filters_refuse(question)

    def admit_sync(self, question: Question) -> None:
        question.admitted = False
        with self.adapter.contained("screen the command"):
            allowed = self.adapter.allows_sync(question.typed)
            question.admitted = allowed and not self._filters_refuse(question)

    async def screen(self, question: Question) -> None:
        """Settle whether *question* is admitted and has passed, as far as that is still open."""
        async with question.screening:
            if question.admitted is None:
                await self.admit(question)
            if question.admitted and question.passed is None:
                question.passed = False
                with self.adapter.contained("run the guards"):
                    question.passed = await self.passes_guards(question)
                    if not question.passed:
                        self._log_first_refusal()

    async def answer(self, question: Question) -> None:
        await self.screen(question)
        await _command.respond(self.adapter, question)

    def _filters_refuse(self, question: Question) -> bool:
        if self.is_vouched_for(question):
            return False
        entrances = self.entrances(question.typed.event)
        if refuses := _access.shuts_out(entrances, has_menus=self.has_menus()):
            self._log_first_refusal()
        return refuses

    def _log_first_refusal(self) -> None:
        if not (self._has_refused or self.adapter.has_allow):
            self._has_refused = True
            self.adapter.log.warning(
                "/%s is not answered for people whom this bot's own filters or guards shut out; "
                "to say who is served, pass Arta(allow=...)",
                self.options.command,
            )

    # Starting and stopping

    def start(self, bot: Bot) -> None:
        """Have *bot* send notices, on the calling loop. Call it whenever the host starts.

        It has also started if an update comes on another loop, as it does after a fork.
        """
        self.bots[bot.via], bot.sends_on = bot, running_loop()
        self.lines.open()
        self.has_finished, self._spent_finishing = False, 0
        self._send_notices(bot)

    async def finish(self) -> None:
        """Send the last replies and notices. Call it at each step of a shutdown that ends work."""
        self.has_finished = True
        self.lines.close_soon()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=_command.LAST_REPLIES_WITHIN)
            for task in late:  # The library is about to close its connections.
                task.cancel()
        if self.adapter.attached and self._spent_finishing < _SLOW_FINISH:
            began = time.monotonic()
            for bot in self.bots.values():
                self._send_notices(bot)  # An earlier step has ended that.
            await self.adapter.finish_notices(last=not self.unfinished)
            self._spent_finishing += time.monotonic() - began

    def was_the_last(self) -> bool:
        """Count an update as ended. Return whether the shutdown has left no other running."""
        self.unfinished -= 1
        return self.has_finished and not self.unfinished

    def _send_notices(self, bot: Bot) -> None:
        if bot.via is not None:
            with self.adapter.outside_turns():
                self.adapter.send_notices(bot.via)


class Patch:
    """Wraps a library's function while any host needs that, where no object of the host's has it.

    *wrap* gets the function and the hosts, by whatever key tells them apart in a call.
    """

    def __init__(self, owner: object, name: str, wrap: Callable[[Any, Mapping[Any, Any]], Any]):
        self._owner, self._name, self._wrap = owner, name, wrap
        self._lock = threading.Lock()
        # A host is kept by its own hooks, and goes with its bot if it is never detached.
        self._hosts = WeakValueDictionary[Hashable, Host]()
        self._original = self._wrapper = None

    def add(self, key: Hashable, host: Host) -> None:
        with self._lock:
            if self._wrapper is None:
                self._original = getattr(self._owner, self._name)
                self._wrapper = self._wrap(self._original, self._hosts)
                setattr(self._owner, self._name, self._wrapper)
            self._hosts[key] = host
        host.adapter.on_detach(lambda: self._remove(key, host))

    def _remove(self, key: Hashable, host: Host) -> None:
        with self._lock:
            if self._hosts.get(key) is not host:
                return
            del self._hosts[key]
            if not self._hosts:
                if getattr(self._owner, self._name) is self._wrapper:
                    setattr(self._owner, self._name, self._original)
                # A wrapper that someone has wrapped in turn stays, with no hosts.
                self._hosts, self._wrapper = WeakValueDictionary(), None


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _given_the_event(gate: Any) -> Any:
    """Have `allow` or `track` get the library's own event. Adapter names one that is wrong."""

    async def awaited(incoming: Incoming) -> object:
        return await gate(incoming.event)

    if inspect.iscoroutinefunction(gate):
        return awaited
    return (lambda incoming: gate(incoming.event)) if callable(gate) else gate
