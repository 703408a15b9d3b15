"""Requests for notices, as a store keeps them. docs/store-format.md has their format."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from arta_core._model import checks
from arta_core._model.orders import Drop, Forget, Move, Order
from arta_core._model.origin import Origin

MAX_PER_ACCOUNT = 100  # As many as it can have jobs in a queue.
LIFETIME = 7 * 24 * 3600  # The bot that owes one renews it for as long as the work goes on.


class Value(NamedTuple):
    """A small text in a store."""

    text: str
    ttl: float | None = None


class Request(NamedTuple):
    """A promise to tell *asker* about one piece of work. Times are by the store's clock."""

    name: str
    asker: Origin  # Its `via` is the bot that owes the notice.
    work: str  # A job's id, or a turn's handle.
    owner: str
    channel: str | None  # Of the work.
    asked: float
    session: str | None = None  # For a turn, the id of its session.
    task: str | None = None  # The work's label. None for a ticket, which may wait without a row.
    agent: str | None = None  # Of that session.
    # What has been told.
    sent: int = 0  # Notices of stalls and waits.
    told: str | None = None  # The stall or wait that the asker knows of already.
    lost: float | None = None  # When they were told that contact is lost.
    perhaps_told: bool = False  # Its work had ended when the store lost the word of any send.
    # What is being told.
    news: str | None = None
    tries: int = 0  # Sends of that news which may have arrived.
    first_try: float | None = None
    claimed_until: float | None = None
    # Which of two copies is newer, and which process wrote it.
    version: int = 0
    writer: str | None = None

    @property
    def accounts(self) -> set[str]:
        return {self.owner, self.asker.account or self.owner}

    def value(self) -> Value:
        fields = {
            name: value
            for name, value in zip(self._fields[1:], self[1:], strict=True)
            if name not in self._field_defaults or value != self._field_defaults[name]
        }
        return Value(json.dumps(fields | {"asker": self.asker.as_dict()}), LIFETIME)

    def index_names(self) -> list[str]:
        """Return its place in the index of each account in it."""
        own = digest(self.name)
        return [f"{index_of(account)}/{own}" for account in self.accounts]

    def values(self) -> dict[str, Value]:
        """Return all that a store keeps of it: itself, and its name in the indexes."""
        index = dict.fromkeys(self.index_names(), Value(self.name, LIFETIME))
        return {self.name: self.value(), **index}

    def is_ended_by(self, order: Order) -> bool:
        """Tell whether its person is forgotten, or has left the chat of the request or the work."""
        if not isinstance(order, Drop):
            return isinstance(order, Forget) and order.account in self.accounts
        asker = self.asker
        asked_there = asker.channel in order.channels and order.via in (None, asker.via)
        return (asked_there and order.account in (None, asker.account)) or (
            self.channel in order.channels and order.account in (None, self.owner)
        )

    def moved(self, order: Move) -> "Request":
        request = self
        if self.asker.channel == order.old:
            request = request._replace(asker=replace(self.asker, channel=order.new))
        if self.channel == order.old:
            request = request._replace(channel=order.new)
        return request


def name_for(asker: Origin, work: str, *unique: str) -> str:
    return f"{group_for(asker.via or '')}/{digest(work, asker.instance_id, *unique)}"


def group_for(via: str) -> str:
    """Return the group of the requests that one bot owes."""
    return f"notice/{via}"


def index_of(account: str) -> str:
    """Return the group that names the requests by or about *account*. Format 1 had a list there."""
    return f"notices-of/{digest(account)}"


def names_in_old_index(text: str) -> list[str]:
    try:
        return [name for name in json.loads(text) if name.startswith(group_for(""))]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def deletion_of(requests: Iterable[Request]) -> dict[str, None]:
    return {name: None for request in requests for name in (request.name, *request.index_names())}


def requests_in(values: Mapping[str, str | None]) -> list[Request]:
    return list(filter(None, (request_in(name, text) for name, text in values.items())))


def request_in(name: str, text: str | None) -> Request | None:
    """Return the request, or None if there is none or it is corrupt."""
    try:
        stored = dict(json.loads(text or ""))
        fields = {field: check(field, stored[field]) for field, check in _REQUIRED.items()}
        for field, check in _OPTIONAL.items():
            if stored.get(field) is not None:
                fields[field] = check(field, stored[field])
        checks.account("asker", fields["asker"].account)
        fields.setdefault("channel", None)
        return Request(name, **fields)
    except (ValueError, TypeError, LookupError, RecursionError):
        return None


_REQUIRED: dict[str, Any] = {
    "asker": lambda _, value: Origin.from_dict(value),
    "work": checks.text,
    "owner": checks.account,
    "asked": checks.amount,
}
_OPTIONAL: dict[str, Any] = {
    **dict.fromkeys(["channel", "session", "task", "agent", "told", "news", "writer"], checks.text),
    **dict.fromkeys(["sent", "lost", "tries", "first_try", "claimed_until"], checks.amount),
    "version": checks.amount,
    "perhaps_told": checks.flag,
}
