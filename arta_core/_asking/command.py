"""The /elsewhere command: from its arguments to its reply, for every platform.

The usage, the platforms' menus and overtaking all follow `VERBS`. A button is a command typed in
advance.
"""

import asyncio
import math
import re
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from arta_core._asking import notices, stopping
from arta_core._asking.notifier import Notifier
from arta_core._asking.questions import Bot, Questions
from arta_core._live.registry import Registry
from arta_core._model.errors import StoreUnavailable
from arta_core._model.letters import HANDLE, in_plain_letters
from arta_core._model.orders import Forget
from arta_core._model.origin import UNKNOWN, Origin
from arta_core._model.platform import Button, Reply
from arta_core._model.requests import MAX_PER_ACCOUNT
from arta_core._model.rows import JobRow, Row, said_once, work_in
from arta_core._model.status import Phase
from arta_core._people.access import Access
from arta_core._people.codes import LIFETIME, LinkCodes
from arta_core._people.links import MAX_ACCOUNTS
from arta_core._store.backend import PATIENCE, within
from arta_core._words import answer, lists
from arta_core._words.language import Reader
from arta_core._words.names import safe_label, who
from arta_core._words.text import clip

MAX_ARGUMENTS = 200  # Characters read. No valid use comes near it.
MAX_ROUNDS = 50  # Of `stop all`. Each reaches at least eight turns of every session.
_PAGE = re.compile(r"(?!0*$)\d{1,9}")
_BUTTON = "arta:"
# A press can be forged, and so must not reach verbs like "forget", which no button offers.
_OFFERED = re.compile(r"stop (?!ALL$)[0-9A-Z]{1,16}|notify|all [0-9]{1,9}")


class Arrival(NamedTuple):
    """When a command came: among this process's stoppable work, and by the registry's clock."""

    place: float = math.inf
    time: float = math.inf
    inside: frozenset[str | None] = frozenset()  # The handles of the work that it was given in.

    def is_after(self, work: Row, registry: Registry) -> bool:
        """Tell whether *work* came before the command, which may have been read along with it."""
        if work.handle in self.inside:
            return False
        if here := registry.unfinished(work.handle):
            return (here.around or here).arrival < self.place
        began = work.started if isinstance(work, JobRow) else work.since
        return work.phase is Phase.WAITING or (began or 0) <= self.time


@dataclass
class Command:
    """One use of the command."""

    questions: Questions
    codes: LinkCodes
    notifier: Notifier
    access: Access  # As it applies to this asker.
    origin: Origin | None
    private: bool
    reader: Reader
    limit: int
    max_buttons: int = 0
    asking: str | None = None  # The handle of the turn that asks, if it runs in one.
    arrival: Arrival = Arrival()  # noqa: RUF009

    def __post_init__(self) -> None:
        self._backend, self._people = self.questions.backend, self.questions.people
        self._account = self.origin.account if self.origin else None
        self._say, self._spell = self.reader.say, self.reader.spell

    async def answer(self, args: str) -> Reply:
        verb, argument, text = parse(args)
        if not self.private:
            self.codes.void_typed(text)
        # Side by side, so that a slow store is waited for once.
        reply, *_ = await asyncio.gather(
            self._reply(verb, argument), self._open_session(verb), self._void_codes()
        )
        text, buttons = Reply(reply) if isinstance(reply, str) else reply
        return Reply(clip(text, self.limit), buttons[: self.max_buttons])

    async def _reply(self, verb: "Verb", argument: str) -> Reply | str:
        try:
            return await verb.run(self, argument)
        except StoreUnavailable:
            return self._say("command.unsure")

    async def _open_session(self, verb: "Verb") -> None:
        if self.origin is not None and verb.opens_session:
            self._backend.registry.note_language(self.origin)
            if not await self.questions.has_session(self.origin):
                self._backend.registry.open_session(self.origin, f"/{self.reader.command}")

    async def _void_codes(self) -> None:
        with suppress(StoreUnavailable):  # Then it is done before the next code is entered.
            async with within(PATIENCE):
                await self.codes.void_pending()

    # Looking

    async def elsewhere(self, _: str) -> Reply:
        view = await self.questions.ask(
            self.access, self.origin, self.private, self.reader, self.asking
        )
        report, offered = view._report(), []
        rows = [row for row in [*report.rows, report.here] if row and row.account in report.own]
        own = [row for row in work_in(rows) if row.handle != self.asking]
        if self.origin is not None and (place := self.notifier.place_for(self.origin)):
            is_private = self.origin.private or place == "direct"
            if any(is_private or row.channel == self.origin.channel for row in own):
                offered.append(Button(self._say("button.notify"), f"{_BUTTON}notify"))
        offered[:0] = self._stop_buttons(_stoppable(own), own, self.max_buttons - len(offered))
        return Reply(answer.text_of(report, self.limit, self._link_hint()), tuple(offered))

    async def all(self, argument: str) -> Reply | str:
        may_ask = self.access.sees_everything(self.origin, self.private)
        if not (may_ask and _PAGE.fullmatch(in_plain_letters(argument) or "1")):
            return await self.help("")
        page, size = int(argument or 1), answer.page_size(self.limit)
        view = await self.questions.everything((page - 1) * size, size, self.reader)
        is_operator = self.access.is_operator(self.origin, self.private)
        report = view._report()._replace(shows_handles=is_operator)
        text = answer.page_of(report, page, self.limit, self._spell("all", page=page + 1))
        onward = Button(self._say("button.next"), f"{_BUTTON}all {page + 1}")
        return Reply(text, (onward,) if view.more else ())

    async def help(self, _: str) -> str:
        is_operator = self.access.sees_everything(self.origin, self.private)
        lines = [
            self._say(f"usage.{verb.name or 'elsewhere'}", command=self._spell(verb.name))
            for verb in VERBS
            if verb is not _HELP and (is_operator or not verb.for_operators)
        ]
        if self.private and self._account is not None:
            lines.append(self._say("command.your_account", account=safe_label(self._account)))
        return "\n".join(lines)

    async def own_work(self, private: bool) -> tuple[list[Row], bool]:
        """Return the asker's unfinished work that may be named here, and whether that is all."""
        rows, complete = await self.questions.own_rows(self.origin, private)
        return [row for row in work_in(rows) if row.handle != self.asking], complete

    def _found_none(self, sentence: str, is_whole: bool) -> str:
        """In a group, that must not pass for a word about the asker's other chats."""
        if is_whole or self._account is None:
            return self._say(sentence)
        return f"{self._say(sentence)}\n{self._say('caveat.ask_in_private')}"

    # Stop

    async def stop(self, typed: str) -> Reply | str:
        own, complete = await self.own_work(self.private)
        arrived = [row for row in own if self.arrival.is_after(row, self._backend.registry)]
        earlier = _stoppable(arrived)
        if typed and typed != "all" and (named := await self._named(arrived, typed)):
            return await self.stop_these([named], own)
        if not (earlier or complete):
            return self._say("command.unsure")
        if _is_handle(typed):  # An old button must not offer newer work instead.
            return self._say("stop.nothing")
        if not earlier:
            return self._found_none("stop.unstoppable" if arrived else "stop.nothing", self.private)
        tail = "" if complete else self._say("caveat.incomplete")
        is_obvious = not typed and complete and len(earlier) == 1 and self._is_here(earlier[0])
        if typed == "all":
            return await self._stop_all(own, tail)
        if is_obvious:
            return await self.stop_these(earlier, own, tail)
        names = lists.work_names(earlier, self.reader, own)
        lines = [
            lists.with_command(name, self._spell("stop", code=row.handle), self.reader)
            for row, name in zip(earlier, names, strict=True)
        ]
        text = lists.listing(self._say("stop.choose"), lines, tail, self.limit, self.reader)
        return Reply(text, tuple(self._stop_buttons(earlier, own, self.max_buttons)))

    async def _stop_all(self, own: list[Row], tail: str) -> str:
        """A session's row lists only a few of its turns, so each round may bring more to light."""
        results: dict[str | None, tuple[Row, stopping.Result]] = {}
        among = own
        for _round in range(MAX_ROUNDS):
            arrived = (row for row in own if self.arrival.is_after(row, self._backend.registry))
            if not (
                work := [row for row in arrived if row.stoppable and row.handle not in results]
            ):
                break
            stopped = zip(work, await stopping.stop(self._backend, work), strict=True)
            results |= {row.handle: (row, result) for row, result in stopped}
            own, _ = await self.own_work(self.private)
        named = said_once([row for row, _ in results.values()])
        return self._tell_of_stops(named, [results[row.handle][1] for row in named], among, tail)

    async def stop_these(self, work: list[Row], among: list[Row], tail: str = "") -> str:
        return self._tell_of_stops(work, await stopping.stop(self._backend, work), among, tail)

    def _tell_of_stops(
        self, work: list[Row], results: list[stopping.Result], among: list[Row], tail: str
    ) -> str:
        names = lists.work_names(work, self.reader, among)
        lines = [self._say(one.value, work=name) for one, name in zip(results, names, strict=True)]
        if len(lines) > 1 or (lines and tail):
            return lists.listing("", lines, tail, self.limit, self.reader)
        return lines[0] if lines else self._say("stop.nothing")

    async def _named(self, own: list[Row], typed: str) -> Row | None:
        row = with_handle(own, typed)
        if row is None and self.access.is_operator(self.origin, self.private):
            row = await self._backend.find(handle=_handle_in(typed))
        return (
            row
            if row is not None and row.stoppable and row.handle not in self.arrival.inside
            else None
        )

    def _is_here(self, row: Row) -> bool:
        origin, platform = self.origin, self.reader.platform
        if origin is None or row.channel != origin.channel:
            return False
        return row.thread == origin.thread or not (platform is None or platform.command_in_threads)

    def _stop_buttons(self, work: Sequence[Row], among: Sequence[Row], room: int) -> list[Button]:
        work = [row for row in work if row.phase is not Phase.STOPPING][: max(room, 0)]
        labels = lists.stop_labels(work, self.reader, among) if work else []
        return [
            Button(label, f"{_BUTTON}stop {row.handle}")
            for label, row in zip(labels, work, strict=True)
        ]

    # Notices

    async def notify(self, typed: str) -> str:
        if self.origin is None or self._account is None:
            return self._say("command.no_account")
        if typed == "off":
            return await self._notify_off(self._account)
        return await self.notify_of(self.origin, typed or None)

    async def notify_of(self, asker: Origin, handle: str | None) -> str:
        if (place := self.notifier.place_for(asker)) is None:
            return self._say("notify.cannot")
        # A reply can be private where its notice would not be, and the other way round.
        private = self.private and (asker.private or place == "direct")
        own, complete = await self.own_work(private)
        if not complete:
            return self._say("command.unsure")
        work = said_once(own) if handle is None else list(filter(None, [with_handle(own, handle)]))
        if not work:
            return self._found_none("notify.nothing", private or handle is not None)
        async with within(PATIENCE, asker.account):
            taken = await notices.promise(self._backend, self.questions.with_language(asker), work)
        tail = self._say("notify.too_many", most=MAX_PER_ACCOUNT) if len(taken) < len(work) else ""
        if not taken:
            return tail
        head = self._say(f"notify.{'here' if asker.private else place}")
        names = lists.work_names(taken, self.reader, own)
        return lists.listing(head, names, tail, self.limit, self.reader)

    async def _notify_off(self, account: str) -> str:
        async with within(PATIENCE, account):
            person = await self._people.person(account)
            requests = await notices.requests_of(self._backend, person)
            asked = [request for request in requests if request.asker.account in person]
            await notices.withdraw(self._backend, asked)
            await self._backend.settle()
        # In a group, the reply does not tell whether they have work elsewhere.
        return self._say("notify.off" if asked or not self.private else "notify.none")

    # Linking and forgetting

    async def link(self, typed: str) -> str:
        if not self.private:
            return self._say("link.code_void" if typed else "link.in_private")
        if self.origin is None or self._account is None:
            return self._say("command.no_account")
        account, human, minutes = self._account, self.origin.human or UNKNOWN, LIFETIME // 60
        async with within(PATIENCE, account):
            if not typed:
                command = self._how_to_enter(await self.codes.issue(account, human))
                return self._say("link.first_code", minutes=minutes, command=command)
            step = await self.codes.enter(account, human, typed)
        commands = {
            "halfway": self._how_to_enter(step.code, step.other),
            "wrong": self._spell("link"),
        }
        reply = self._say(
            f"link.{step.result}",
            other=who(step.other_human, step.other),
            command=commands.get(step.result, self._spell()),
            minutes=minutes,
            most=MAX_ACCOUNTS,
        )
        if step.result == "linked" and not self._backend.shared:
            reply += "\n" + self._say("link.until_restart")
        return reply

    async def unlink(self, _: str) -> str:
        if (account := self._account) is None:
            return self._say("command.no_account")
        async with within(PATIENCE, account):
            await self.codes.withdraw(account)
            await self._people.unlink(account)
        return self._say("unlink.fixed" if self._people.is_fixed(account) else "unlink.done")

    async def forget(self, _: str) -> str:
        if (account := self._account) is None:
            return self._say("command.no_account")
        self._backend.order(Forget(self._backend.registry.now(), account))
        try:
            async with within(PATIENCE, account):
                await asyncio.gather(
                    self.codes.withdraw(account),
                    self._people.leave_link(account),
                    notices.forget(self._backend, account),
                )
                await self._backend.settle()
        except StoreUnavailable:
            return self._say("forget.only_here")
        return self._say(
            "forget.done_but_fixed" if self._people.is_fixed(account) else "forget.done"
        )

    def _link_hint(self) -> str:
        """Return a suggestion to link, if the asker could have an account on another platform."""
        if self.origin is None:
            return ""
        own, bots = self.origin.channel.partition(":")[0], list(self.questions.bots)
        if self._backend.shared or any(bot.platform.name != own for bot in bots):
            return self._say("empty.link_hint", command=self._spell("link"))
        return ""

    def _how_to_enter(self, code: str, account: str | None = None) -> str:
        """Return the command for *account*'s platform, or for each that could take the code."""

        def on(bot: Bot | None) -> str:
            reader = self.reader
            reader = Reader(reader.language, *bot) if bot else reader._replace(platform=None)
            return reader.spell("link", code=code)

        if account is not None:
            return on(self.questions.bot_on(account))
        plain = on(None)
        spellings = {bot.platform.name: on(bot) for bot in list(self.questions.bots)}
        others = {name: line for name, line in spellings.items() if line != plain}
        if len(spellings) == len(others) == 1 and not self._backend.shared:
            return others.popitem()[1]
        lines = [
            self._say("link.on_platform", platform=name.capitalize(), command=line)
            for name, line in others.items()
        ]
        return "\n".join([plain, *lines])


def _stoppable(work: Sequence[Row]) -> list[Row]:
    return said_once([row for row in work if row.stoppable])


def _handle_in(typed: str) -> str:
    return "".join(filter(str.isalnum, in_plain_letters(typed[:MAX_ARGUMENTS])))


def _is_handle(typed: str) -> bool:
    return HANDLE.fullmatch(_handle_in(typed)) is not None


def with_handle(work: Sequence[Row], typed: str) -> Row | None:
    handle = _handle_in(typed)
    return next((row for row in work if row.handle == handle), None)


class Verb(NamedTuple):
    name: str  # Its line in the usage is the sentence "usage.NAME".
    run: Callable[[Command, str], Awaitable[Reply | str]]
    argument: str | None = None  # The name of what may follow it.
    overtakes: bool = True  # It may be answered ahead of the asker's earlier messages.
    opens_session: bool = True
    for_operators: bool = False


_HELP = Verb("help", Command.help)
VERBS = (
    Verb("", Command.elsewhere),
    Verb("stop", Command.stop, argument="code"),
    Verb("notify", Command.notify, argument="code"),
    Verb("link", Command.link, argument="code"),
    Verb("unlink", Command.unlink),
    Verb("forget", Command.forget, overtakes=False, opens_session=False),
    Verb("all", Command.all, argument="page", for_operators=True),
    _HELP,
)


def parse(args: str) -> tuple[Verb, str, str]:
    """Return the verb, its argument and the whole text. What fits no verb asks for the usage."""
    text = unicodedata.normalize("NFKC", args[:MAX_ARGUMENTS]).lower()
    # Right-to-left keyboards and clients add invisible direction marks.
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    name, *rest = text.split() or [""]
    verb = next((v for v in VERBS if v.name == name and (v.argument or not rest)), _HELP)
    return verb, " ".join(rest), text


def command_in(data: object) -> str | None:
    """Return the arguments that a button's data stands for, or None if it is not ARTA's."""
    if not (isinstance(data, str) and data.startswith(_BUTTON)):
        return None
    args = data.removeprefix(_BUTTON)
    return args if _OFFERED.fullmatch(args) else "help"
