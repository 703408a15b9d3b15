"""Whom a host without an `allow` shuts out, as far as its filters show.

Only a filter that lists users or chats is evaluated. Any other is unknown, so none of the host's
code runs.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

# In three-valued logic "and" is the minimum, "or" the maximum, and "not" the distance from YES.
NO, MAYBE, YES = 0, 1, 2

# Evaluates a filter that lists users or chats: for an asker, or for someone who is on no list.
Listed: TypeAlias = Callable[[Callable[[], object]], int]

# What a private bot leaves open, so that strangers can learn their id or whom to ask.
_COURTESIES = {
    *("start", "help", "about", "info", "privacy", "version", "ping", "cancel"),
    *("id", "myid", "getid", "userid", "chatid", "get_id", "my_id", "chat_id", "whoami"),
}


def as_asked(evaluate: Callable[[], object]) -> int:
    return YES if evaluate() else NO


def as_unlisted(evaluate: Callable[[], object]) -> int:
    return NO


class Entrance(NamedTuple):
    """One of the host's handlers that a first message can reach."""

    handler: object
    admits: int  # The asker.
    commands: Collection[str] | None = None  # None if it takes other messages. Empty for any.
    catches_unlisted: bool = False  # It takes every message but those of a list, like `~User(1)`.
    begins_conversation: bool = False
    group: int = 0  # Within a group, the first handler that matches is the only one.


def shuts_out(entrances: Sequence[Entrance], *, has_menus: bool) -> bool:
    """Tell whether some handler shuts the asker out, and only courtesies are open to them.

    *has_menus* says that the bot has buttons or states, to which an open /start could lead.
    """
    reachable = list(_reachable(entrances))
    closed = [entrance for entrance in reachable if entrance.admits == NO]
    opened = [entrance for entrance in reachable if entrance.admits != NO]
    if not closed or not all(map(_is_courtesy, opened)):
        return False
    starts = any("start" in (entrance.commands or ()) for entrance in opened)
    is_all_menus = has_menus and starts and all(e.commands is not None for e in closed)
    return not is_all_menus


def serves(entrances: Sequence[Entrance], handler: object) -> bool:
    """Tell whether *handler*, which has taken a message, does the bot's real work."""
    return any(
        entrance.handler is handler and not _is_courtesy(entrance)
        for entrance in _reachable(entrances)
    )


def _reachable(entrances: Sequence[Entrance]) -> Iterator[Entrance]:
    """Leave out a handler that turns strangers away, and close those that it stands in front of.

    A bot that only passes strangers' messages on has none behind it that would take them too.
    """
    barred = None
    for index, entrance in enumerate(entrances):
        if entrance.group == barred:
            yield entrance._replace(admits=NO)
        elif (
            entrance.catches_unlisted
            and entrance.admits == YES
            and any(e.group == entrance.group and e.admits != NO for e in entrances[index + 1 :])
        ):
            barred = entrance.group
        else:
            yield entrance


def _is_courtesy(entrance: Entrance) -> bool:
    """A handler for any command is one too: it answers that the command is unknown."""
    if entrance.commands is None or entrance.begins_conversation:
        return False
    return _COURTESIES.issuperset(entrance.commands)
