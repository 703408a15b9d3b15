"""What the host's handlers say: its commands, whom its filters admit, and its guards."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

from telegram import Update
from telegram.ext import (
    ApplicationHandlerStop,
    CallbackQueryHandler,
    CommandHandler,
    ConversationHandler,
    MessageHandler,
    PrefixHandler,
    TypeHandler,
    filters,
)

from arta_core.adapter import Adapter
from arta_telegram._access import MAYBE, NO, YES, Entrance, Listed, as_asked, as_unlisted
from arta_telegram._ptb.bot import AnyApplication

Table: TypeAlias = dict[int, list[Any]]


class Handlers:
    """The application's handlers, which the host may change at any time."""

    def __init__(self, application: AnyApplication, adapter: Adapter[Any]) -> None:
        self._application, self._adapter = application, adapter
        self._seen: Table = {}
        self.conversations: list[Any] = []  # Those that can be open while none around them is.
        self.guard_ids: set[int] = set()
        self._working: Table = {}  # The groups that do the bot's work, without their guards.
        self._leading: dict[int, Any] = {}  # The guards of those groups.
        self._screenings: dict[int, Screening] = {}  # By id() of the question.

    def refresh(self) -> None:
        if self._application.handlers != self._seen:
            with self._adapter.contained("read the handlers"):
                self._read()

    def _read(self) -> None:
        self._seen = {group: list(each) for group, each in self._application.handlers.items()}
        table = _without_gates(self._seen)
        self.conversations = list(_outermost(chain.from_iterable(table.values())))
        working = {group: each for group, each in table.items() if group >= 0} or table
        self._leading = {
            group: working[group][0]
            for group in list(working)[:-1]
            if group >= 0 and self._is_a_guard(working[group][0])
        }
        self._working = {
            group: each[1:] if group in self._leading else each for group, each in working.items()
        }
        before = (each for group, each in table.items() if group not in working)
        self.guard_ids = set(map(id, chain(self._leading.values(), *before)))

    def _is_a_guard(self, handler: Any) -> bool:
        """Tell whether the first handler of a group is there to keep people from later groups."""
        if type(handler) is TypeHandler:
            guards = issubclass(Update, handler.type)
        else:  # One of all messages is more often the bot itself, so it must show that it stops.
            is_catch_all = type(handler) is MessageHandler and _takes_unlisted(handler.filters)
            guards = is_catch_all and _mentions_stopping(handler.callback)
        # A `block` that was left out is no bool, and yields to the bot's default.
        defaults = getattr(self._application.bot, "defaults", None)
        decides = handler if isinstance(handler.block, bool) or defaults is None else defaults
        return guards and bool(decides.block)

    def has_command(self, name: str) -> bool:
        return any(
            (isinstance(handler, CommandHandler) and name in handler.commands)
            or (isinstance(handler, PrefixHandler) and f"/{name}" in handler.commands)
            for handler in _nested(chain.from_iterable(self._application.handlers.values()))
        )

    def has_menus(self) -> bool:
        handlers = _nested(chain.from_iterable(self._working.values()))
        return any(isinstance(handler, CallbackQueryHandler) for handler in handlers)

    def entrances(self, update: Update) -> list[Entrance]:
        self.refresh()
        return [
            entrance._replace(group=group)
            for group, handlers in self._working.items()
            for entrance in _entrances(handlers, update)
        ]

    async def pass_guards(
        self, update: Update, process: Callable[[Update], Awaitable[Any]], *, leading: bool
    ) -> bool:
        """Have the library *process* a question as far as its guards.

        Those are the groups below 0, and with *leading* the guards that head later groups.
        """
        self.refresh()
        guarded = [
            g for g, guard in self._leading.items() if leading and guard.check_update(update)
        ]
        screening = self._screenings[id(update)] = Screening(guarded)
        try:
            self._place_gates()
            await process(update)
            return screening.has_passed
        finally:
            self._screenings.pop(id(update), None)
            self._place_gates()

    def _place_gates(self) -> None:
        """Have gates among the host's handlers only while a question is being screened."""
        table = _without_gates(self._application.handlers)
        if self._screenings:
            for group in {0, *(group for group in table if group > 0)}:
                table[group] = [Gate(group, self._screenings), *table.get(group, ())]
        # Replaced, not changed: the library may be in the middle of reading the old table.
        self._application.handlers = dict(sorted(table.items()))


class Screening:
    def __init__(self, guarded: list[int]) -> None:
        self.guarded = guarded  # The groups from 0 on whose first handler gets the question.
        self.has_passed = False


class Gate(TypeHandler):  # type: ignore[type-arg]  # Releases differ in its parameters.
    """Heads a group, and keeps a question from all of its handlers but a guard."""

    __slots__ = ("_group", "_screenings")

    def __init__(self, group: int, screenings: dict[int, Screening]) -> None:
        super().__init__(Update, _do_nothing, block=True)
        self._group, self._screenings = group, screenings

    def check_update(self, update: object) -> bool:
        screening = self._screenings.get(id(update))
        if screening is None or self._group in screening.guarded:
            return False
        if any(group > self._group for group in screening.guarded):
            return True  # The library goes on to the next group.
        # Not by matching, since the library would then create and persist `user_data`.
        screening.has_passed = True
        raise ApplicationHandlerStop


async def _do_nothing(update: object, context: object) -> None:
    pass


def _mentions_stopping(callback: Any) -> bool:
    code = getattr(inspect.unwrap(callback), "__code__", None)
    return code is not None and ApplicationHandlerStop.__name__ in code.co_names


def _without_gates(table: Table) -> Table:
    own = {group: [one for one in each if type(one) is not Gate] for group, each in table.items()}
    return {group: each for group, each in own.items() if each}


def _nested(handlers: Iterable[Any]) -> Iterator[object]:
    for handler in handlers:
        yield handler
        if isinstance(handler, ConversationHandler):
            yield from _nested(
                chain(handler.entry_points, handler.fallbacks, *handler.states.values())
            )


def _outermost(handlers: Iterable[Any]) -> Iterator[Any]:
    """Leave out one in a state or a fallback: its state outlasts that of its parent."""
    for handler in handlers:
        if isinstance(handler, ConversationHandler):
            yield handler
            yield from _outermost(handler.entry_points)


def _entrances(handlers: Iterable[Any], update: Update) -> Iterator[Entrance]:
    for handler in handlers:
        if isinstance(handler, ConversationHandler):
            for entrance in _entrances(handler.entry_points, update):
                yield entrance._replace(begins_conversation=True)
        elif isinstance(handler, CommandHandler | PrefixHandler):
            names = [name[isinstance(handler, PrefixHandler) :] for name in handler.commands]
            yield Entrance(handler, _verdict(handler.filters, update, as_asked), names)
        elif isinstance(handler, MessageHandler) and not _is_a_status(own := handler.filters):
            admits, commands = (
                _verdict(own, update, as_asked),
                () if own is filters.COMMAND else None,
            )
            yield Entrance(
                handler, admits, commands, _takes_unlisted(own) and own is not filters.ALL
            )


def _is_a_status(own: filters.BaseFilter) -> bool:
    return type(own).__qualname__.startswith(f"{filters.StatusUpdate.__name__}.")


def _takes_unlisted(own: filters.BaseFilter) -> bool:
    return _verdict(own, None, as_unlisted) == YES


def _verdict(own: Any, update: Update | None, listed: Listed) -> int:
    of = partial(_verdict, update=update, listed=listed)
    match type(own):
        case filters.User | filters.Chat:
            return listed(partial(own.check_update, update))
        case filters._InvertedFilter:
            return YES - of(own.inv_filter)
        case filters._XORFilter:
            first, second = of(own.base_filter), of(own.xor_filter)
            return MAYBE if MAYBE in (first, second) else NO if first == second else YES
        case filters._MergedFilter if own.and_filter:
            return min(of(own.base_filter), of(own.and_filter))
        case filters._MergedFilter:
            return max(of(own.base_filter), of(own.or_filter))
    return YES if own is filters.ALL else MAYBE
