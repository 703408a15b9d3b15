"""ARTA's side of one attached bot."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Generic

from arta_core._adapting.blocking import result_of
from arta_core._adapting.gates import Gates
from arta_core._adapting.repeats import Copy
from arta_core._adapting.turn import Turn
from arta_core._arta import Arta
from arta_core._asking import buttons, command, verbs
from arta_core._asking.asking import Asking
from arta_core._asking.readers import Attached
from arta_core._live import work
from arta_core._live.steps import StepBlock
from arta_core._model import checks
from arta_core._model.errors import Faults
from arta_core._model.hooks import Attachment, BoundedMap, needs_extra, override, require, subclass
from arta_core._model.orders import Drop, Move
from arta_core._model.origin import Origin, check_origin
from arta_core._model.platform import Event, Platform, Reply
from arta_core._words.language import all_languages


class Adapter(Generic[Event]):
    """Does for one bot all that is the same on every platform. Any thread may use it.

    *command*, *allow*, *track* and *stoppable* are what the host gave your `attach`.
    """

    needs_extra = staticmethod(needs_extra)
    require = staticmethod(require)
    BoundedMap = BoundedMap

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
        self.command = command
        self._faults = Faults(f"arta_{platform.name}", arta._counters.count_fault)
        self._stoppable = checks.flag("stoppable", stoppable)
        self._bot = Attached(platform, command or "elsewhere")
        self.log = self._faults.log
        self.attached = False
        self._arta, self._context, self._platform = arta, arta._context, platform
        self._gates = Gates(self.log, allow, track)
        self._undo = ExitStack()

    # Attaching

    @contextmanager
    def attaching(self) -> Iterator[Attachment]:
        """Set your hooks in this block. If it raises, those set so far are undone."""
        with self._undo:
            self._arta._readers.attached.append(self._bot)
            self.on_detach(lambda: self._arta._readers.attached.remove(self._bot))
            self._context.control_flow = tuple(
                {*self._context.control_flow, *self._platform.control_flow}
            )
            self.on_detach(lambda: self._arta._parts.desk.stop_serving(self._bot))
            self.attached = True
            self.on_detach(lambda: setattr(self, "attached", False))
            yield Attachment(lambda: self._undo.close())
            self._undo = self._undo.pop_all()

    def on_detach(self, undo: Callable[[], object]) -> None:
        """Have *undo* called at the detach. The last one given is called first."""
        self._undo.callback(undo)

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
        turn = None
        with self._faults.contained("read an event"):
            platform = self._platform
            if self.attached and self._gates.tracks(event) and (origin := platform.origin(event)):
                label = checks.text("label", platform.label(event), checks.MAX_LABEL)
                kind = work.Turn if copy_of is None else Copy
                read = kind(check_origin(origin), label, self._stoppable)
                read.event_id = platform.event_id(event)
                read.deliberate = platform.is_deliberate(event)
                read.engaged = read.deliberate and platform.is_addressed(event)
                if earlier := copy_of or retry_of:
                    return earlier._followed_by(read)
                turn = read
        return Turn(self._context, self._faults, turn)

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
            while block is not None and not block.work.stop_asked:
                block = block.outer
            return block is not None
        return False

    def outside_turns(self) -> AbstractContextManager[None]:
        """Keep the current turn from the tasks and timers that the block starts."""
        return self._context.outside_work()

    def sent(self, *, answers: bool) -> None:
        """Note that the calling code has sent or edited a message; not that it types or defers.

        *answers* says that it went to the chat of the current turn, and is no mere draft.
        """
        with self.contained("note a sign of life"):
            if (current := self._context.work()) is not None:
                self._context.registry.lives.sent(current, answers=answers)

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
        return {verb.name: verb.argument for verb in verbs.VERBS if verb.name}

    def may_overtake(self, args: str) -> bool:
        """Tell whether the command with these arguments may be answered ahead of a queue."""
        return verbs.parse(args).verb.overtakes

    def command_in(self, data: object) -> str | None:
        """Return the arguments that a pressed button's data stands for; None for the host's own."""
        return None if self.command is None else buttons.command_in(data)

    async def allows(self, event: Event) -> bool:
        """Tell whether the host's `allow` lets the sender of *event* use the command."""
        return await self._gates.allows(event)

    async def answer(self, args: str, origin: Origin, *, private: bool) -> Reply:
        """Carry out the command. *private* says whether only the asker will read the reply."""
        platform, reader = self._platform, self._arta._readers.of(origin, self._bot)
        asking = Asking(origin, private, platform.reply_limit, reader, platform.max_buttons())
        return await command.answer(self._arta._parts, asking, args)

    def allows_sync(self, event: Event) -> bool:
        """Do as `allows`, for a library without async. A plain `allow` runs in this thread."""
        return self._gates.allows_sync(event)

    def answer_sync(self, args: str, origin: Origin, *, private: bool) -> Reply:
        """Do as `answer`, for a library without async, whether or not a loop runs here."""
        return result_of(self.answer(args, origin, private=private))

    def say(self, key: str, origin: Origin) -> str:
        """Return one of ARTA's sentences in *origin*'s language, like "command.refused"."""
        return self._arta._readers.of(origin, self._bot).say(key)

    def translations(self, key: str) -> dict[str, str]:
        """Return one of ARTA's sentences in each language, by tag, for a platform's menu."""
        return {tag: language.say(key) for tag, language in all_languages().items()}

    # Notices

    def send_notices(self, via: str) -> None:
        """From now until the detach, send what the bot *via* owes, through `send_notice`.

        Call it once the bot can send; again does nothing. They are sent on the calling loop, or
        without one on a thread of ARTA's.
        """
        with self.contained("start to send notices"):
            if self.attached:
                self._arta._parts.desk.serve(via, self._bot, self._faults)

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

    def move_channel(self, old: str, new: str) -> None:
        """Carry sessions and jobs over to a chat's new id."""
        with self.contained("move sessions"):
            self._arta._backend.order(Move(self._context.registry.now(), old, new))
