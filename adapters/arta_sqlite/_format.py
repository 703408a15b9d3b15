"""Format version 1: how rows and orders are spelt in the file. See docs/store-format.md.

Each is a JSON object. A field that has its default is left out, and an unknown one is ignored.
*offset* is what turns a reading of this process's clock into seconds since the epoch.
"""

import json
import math
from collections.abc import Callable
from enum import Enum
from types import NoneType
from typing import Any, NamedTuple

from arta_core._model.orders import AnyOrder, Drop, Forget, Leave, Look, Move, Start, Stop
from arta_core._model.rows import Contact, JobRow, Row, SessionRow, TurnRow
from arta_core._model.status import Phase
from arta_core._store.driver import JobKey, Listing, RowKey

_LATEST = 250_000_000_000.0  # Near the last date that Python can show.
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)

_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class _Kind(NamedTuple):
    """How a field is written and read. Both take a value and the offset."""

    read: Callable[[Any, float], Any]
    write: Callable[[Any, float], Any] | None = None  # None: as it is.


def _plain(*types: type) -> _Kind:
    def read(value: object, offset: float) -> object:
        if type(value) not in types:
            raise TypeError
        return value

    return _Kind(read)


def _read_time(value: float, offset: float) -> float:
    if not 0 <= value <= _LATEST:
        raise ValueError
    return value - offset


def _read_number(value: float, offset: float) -> float:
    if not 0 <= value < math.inf:
        raise ValueError
    return value


def _maybe(kind: _Kind) -> _Kind:
    def read(value: object, offset: float) -> object:
        return None if value is None else kind.read(value, offset)

    return _Kind(read, kind.write)


def _one_of(choices: type[Enum]) -> _Kind:
    return _Kind(lambda value, _: choices(value), lambda choice, _: choice.value)


_TEXT, _MAYBE_TEXT, _FLAG = _plain(str), _plain(str, NoneType), _plain(bool)
_TEXTS = _Kind(lambda texts, offset: tuple(_TEXT.read(text, offset) for text in texts))
_TIME = _Kind(_read_time, lambda time, offset: min(max(time + offset, 0), _LATEST))
_MAYBE_TIME, _MAYBE_NUMBER = _maybe(_TIME), _maybe(_Kind(_read_number))
_TURNS = _Kind(
    lambda turns, offset: tuple(_read(TurnRow, turn, offset) for turn in turns),
    lambda turns, offset: [_written(turn, offset) for turn in turns],
)

_WORK = {
    "agent": _TEXT,
    "id": _TEXT,
    "account": _MAYBE_TEXT,
    "human": _TEXT,
    "title": _MAYBE_TEXT,
    "thread": _MAYBE_TEXT,
    "direct": _FLAG,
    "status": _TEXT,
    "phase": _one_of(Phase),
    "started": _TIME,
    "last": _TIME,
    "stalls": _MAYBE_TIME,
    "expires": _MAYBE_TIME,
    "held": _FLAG,
    "since": _MAYBE_TIME,
    "step": _MAYBE_TEXT,
    "error": _MAYBE_TEXT,
    "inferred": _FLAG,
    "stopped": _FLAG,
}
FIELDS: dict[type, dict[str, _Kind]] = {
    SessionRow: {
        **_WORK,
        "channel": _TEXT,
        "via": _MAYBE_TEXT,
        "task": _TEXT,
        "answered": _MAYBE_TIME,
        "contact": _one_of(Contact),
        "job": _MAYBE_TEXT,
        "turns": _TURNS,
    },
    TurnRow: {"handle": _TEXT, "task": _TEXT, "stoppable": _FLAG, "job": _MAYBE_TEXT},
    JobRow: {
        **_WORK,
        "channel": _MAYBE_TEXT,
        "label": _TEXT,
        "done": _MAYBE_NUMBER,
        "total": _MAYBE_NUMBER,
        "note": _MAYBE_TEXT,
        "due": _MAYBE_TIME,
        "shared": _FLAG,
        "stoppable": _FLAG,
        "ticketed": _FLAG,
        "handle": _MAYBE_TEXT,
        "finishes": _MAYBE_TIME,
        "finishes_known_until": _MAYBE_TIME,
    },
    Leave: {"at": _TIME, "agent": _TEXT, "instance_id": _TEXT},
    Drop: {"at": _TIME, "channels": _TEXTS, "via": _MAYBE_TEXT, "account": _MAYBE_TEXT},
    Forget: {"at": _TIME, "account": _TEXT},
    Move: {"at": _TIME, "old": _TEXT, "new": _TEXT},
    Stop: {"at": _TIME, "handle": _TEXT},
    Start: {"at": _TIME, "job_id": _TEXT, "handle": _TEXT},
    Look: {"at": _TIME, "name": _TEXT},
}
_ORDERS: dict[str, type] = {
    "leave": Leave,
    "drop": Drop,
    "forget": Forget,
    "move": Move,
    "stop": Stop,
    "start": Start,
    "look": Look,
}
_ORDER_NAMES = {kind: name for name, kind in _ORDERS.items()}


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # A name can hold half of a pair.


def to_text(data: bytes) -> str | None:
    """Return the text in *data*, or None if it is not UTF-8."""
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return None


def key_name(key: RowKey) -> bytes:
    if isinstance(key, JobKey):
        return to_bytes(f"job:{key.id}")
    return to_bytes(f"session:{_dumps(key.agent)}:{key.id}")


def listing_name(listing: Listing) -> bytes:
    return b"all" if listing.by == "all" else to_bytes(f"{listing.by}:{listing.value}")


def encode_row(row: Row, offset: float) -> bytes:
    return to_bytes(_dumps(_written(row, offset)))


def decode_row(key: bytes, data: bytes, offset: float) -> Row | None:
    """Return the row in *data*, or None if it cannot be read."""
    try:
        kind = JobRow if key.startswith(b"job:") else SessionRow
        row: Row = _read(kind, json.loads(data), offset)
    except _UNREADABLE:
        return None
    return row


def encode_order(order: AnyOrder, offset: float) -> bytes:
    return to_bytes(_dumps({"order": _ORDER_NAMES[type(order)], **_written(order, offset)}))


def decode_order(data: bytes) -> AnyOrder | None:
    """Return the order in *data* with its time as stored, or None if it cannot be read."""
    try:
        fields = json.loads(data)
        order: AnyOrder = _read(_ORDERS[fields["order"]], fields, 0)
    except _UNREADABLE:
        return None
    return order


def _written(record: object, offset: float) -> dict[str, Any]:
    fields, defaults = {}, getattr(record, "_field_defaults", {})
    for name, (_, write) in FIELDS[type(record)].items():
        value = getattr(record, name)
        if name not in defaults or value != defaults[name]:
            fields[name] = value if value is None or write is None else write(value, offset)
    return fields


def _read(kind: type, fields: dict[str, Any], offset: float) -> Any:
    known = FIELDS[kind]
    return kind(**{n: known[n].read(value, offset) for n, value in fields.items() if n in known})
