"""What the host's routers say: its commands, whom its filters admit, and its guards."""

import copy
import operator
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

from aiogram import Dispatcher, Router
from aiogram.dispatcher.event.handler import FilterObject, HandlerObject
from aiogram.dispatcher.event.telegram import TelegramEventObserver
from aiogram.dispatcher.middlewares.manager import MiddlewareManager
from aiogram.filters import Command, StateFilter, logic
from aiogram.fsm.middleware import FSMContextMiddleware
from aiogram.fsm.state import State, StatesGroup
from aiogram.fsm.storage.memory import DisabledEventIsolation
from aiogram.types import Message, Update
from magic_filter import MagicFilter, operations, util

from arta_telegram._access import MAYBE, YES, Entrance, Listed, as_asked, as_unlisted

Next: TypeAlias = Callable[..., Awaitable[Any]]

_ACTS = ("combinator", "comparator", "function")  # What a step of a magic filter calls.
_WHO = {(whose, what) for whose in ("from_user", "chat") for what in ("id", "username")}
_PLAIN = (
    int,
    str,
    list,
    tuple,
    set,
    frozenset,
    dict,
)  # To look into one runs no code of the host's.


def has_command(dispatcher: Dispatcher, name: str) -> bool:
    return any(
        name in (_commands(handler.filters or ()) or ())
        for router in dispatcher.chain_tail
        for handler in router.message.handlers
    )


def has_menus(dispatcher: Dispatcher) -> bool:
    return any(
        router.callback_query.handlers or any(map(_needs_a_state, router.message.handlers))
        for router in dispatcher.chain_tail
    )


def entrances(dispatcher: Dispatcher, message: Message) -> Iterator[Entrance]:
    for router in dispatcher.chain_tail:
        shared = [one for above in router.chain_head for one in _root_filters(above)]
        for handler in router.message.handlers:
            if not _needs_a_state(handler):
                own = [*shared, *(handler.filters or ())]
                admits = _all(own, message, as_asked)
                catches_unlisted = bool(own) and _all(own, message, as_unlisted) == YES
                yield Entrance(handler, admits, _commands(own), catches_unlisted)


def _root_filters(router: Router) -> list[FilterObject]:
    return router.message._handler.filters or []


def _commands(filters: Iterable[FilterObject]) -> list[str] | None:
    """Return the commands that these filters ask for, if they do. A pattern is content."""
    found = [one for one in _leaves(filters) if isinstance(one, Command) and "/" in one.prefix]
    names = [name.lower() for one in found for name in one.commands if isinstance(name, str)]
    return names or None


def _leaves(filters: Iterable[FilterObject]) -> Iterator[object]:
    for one in filters:
        if isinstance(one.callback, logic._AndFilter | logic._OrFilter):
            yield from _leaves(one.callback.targets)
        else:
            yield one.callback


def _needs_a_state(handler: HandlerObject) -> bool:
    for one in _leaves(handler.filters or ()):
        states = one.states if isinstance(one, StateFilter) else [one]
        if isinstance(one, StateFilter | State | StatesGroup) and all(
            getattr(state, "state", state) not in (None, "*") for state in states
        ):
            return True
    return False


def _all(filters: Iterable[FilterObject], message: Message, listed: Listed) -> int:
    return min((_verdict(one, message, listed) for one in filters), default=YES)


def _verdict(one: FilterObject, message: Message, listed: Listed) -> int:
    if one.magic is not None:
        return _magic_verdict(one.magic._operations, message, listed)
    match own := one.callback:
        case logic._AndFilter():
            return _all(own.targets, message, listed)
        case logic._OrFilter():
            return max(_verdict(target, message, listed) for target in own.targets)
        case logic._InvertFilter():
            return YES - _verdict(own.target, message, listed)
    return MAYBE


def _magic_verdict(steps: tuple[Any, ...], message: Message, listed: Listed) -> int:
    """Evaluate the likes of `F.from_user.id.in_(ADMINS)`, with `&`, `|` and `~` between them."""
    of = partial(_magic_verdict, message=message, listed=listed)
    if not steps:
        return MAYBE
    before, last = steps[:-1], steps[-1]
    act = next((getattr(last, name) for name in _ACTS if hasattr(last, name)), None)
    if act is operator.not_:
        return YES - of(before)
    if act in (util.and_op, util.or_op):
        return (min if act is util.and_op else max)(of(before), of(last.right._operations))
    names = [step.name for step in before if isinstance(step, operations.GetAttributeOperation)]
    if len(before) != 2 or tuple(names) not in _WHO:
        return MAYBE
    if act in (operator.eq, operator.ne):
        operand = last.right
    elif act in (util.in_op, util.not_in_op):
        operand = last.args[0]
    else:
        return MAYBE
    if type(operand) not in _PLAIN:
        return MAYBE
    # Each is the other's opposite, so the question is always whether they are on the list.
    is_inverted = act in (operator.ne, util.not_in_op)
    on_the_list = listed(lambda: bool(MagicFilter(steps).resolve(message)) != is_inverted)
    return YES - on_the_list if is_inverted else on_the_list


# Guards


def around_all_messages(dispatcher: Dispatcher) -> list[Router]:
    """Return the routers that every handler of messages is in, from the dispatcher inwards."""
    routers: list[Router] = [dispatcher]
    while not routers[-1].message.handlers:
        inner = [
            router
            for router in routers[-1].sub_routers
            if any(one.message.handlers for one in router.chain_tail)
        ]
        if len(inner) != 1:
            break
        routers += inner
    return routers


class Screening:
    """A question's way through middlewares and root filters, to a handler that only notes it."""

    def __init__(self, routers: list[Router], own: Iterable[object], *, overtakes: bool) -> None:
        """*own* are ARTA's middlewares. Unless it *overtakes*, it waits for `events_isolation`."""
        self._routers, self._own, self._overtakes = routers, list(own), overtakes
        self.has_passed = False

    async def run(self, update: Update, data: dict[str, Any]) -> Any:
        async def as_message(update: Update, /, **data: Any) -> Any:
            return await step(update.message, **data | {"event_update": update})

        step = self._inner([router.message for router in self._routers], self._arrive)
        for router in reversed(self._routers):
            step = self._outer(router.message, step)
        updates = self._routers[0].observers["update"]
        return await self._outer(updates, self._inner([updates], as_message))(update, **data)

    async def _arrive(self, message: Message, /, **data: Any) -> None:
        self.has_passed = True

    def _outer(self, observer: TelegramEventObserver, then: Next) -> Next:
        async def filtered(event: Any, /, **data: Any) -> Any:
            passed, data = await observer.check_root_filters(event, **data)
            return await then(event, **data) if passed else None

        return self._chain(observer.outer_middleware, filtered, event_router=observer.router)

    def _inner(self, observers: list[TelegramEventObserver], then: Next) -> Next:
        middlewares = [one for observer in observers for one in observer.middleware]
        return self._chain(middlewares, then, handler=HandlerObject(then, filters=[]))

    def _chain(self, middlewares: Iterable[Any], then: Next, **added: Any) -> Next:
        hosts = [self._unlocked(one) for one in middlewares if one not in self._own]
        wrapped = MiddlewareManager.wrap_middlewares(hosts, then)
        return lambda event, /, **data: wrapped(event, data | added)

    def _unlocked(self, middleware: Any) -> Any:
        if self._overtakes and isinstance(middleware, FSMContextMiddleware):
            middleware = copy.copy(middleware)
            middleware.events_isolation = DisabledEventIsolation()
        return middleware
