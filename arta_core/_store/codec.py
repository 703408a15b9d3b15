"""How every store spells rows and orders. See docs/store-format.md.

Each is a JSON object. A field that has its default is left out, and an unknown one is ignored.
*offset* is what turns a reading of this process's clock into seconds since the epoch.
"""

import json
import math
from collections.abc import Callable
from enum import Enum
from types import NoneType
from typing import Any, NamedTuple

from arta_core._model import orders
from arta_core._model.orders import AnyOrder
from arta_core._model.requests import digest
from arta_core._model.rows import Contact, JobRow, Row, SessionRow, TurnRow
from arta_core._model.status import Phase

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_LATEST = 250_000_000_000.0  # Near the last date that Python can show.

dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # A name can hold half of a pair.


def to_text(data: bytes) -> str | None:
    """Return the text in *data*, or None if it is not UTF-8."""
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return None


def encode_row(row: Row, offset: float) -> str:
    return dumps(_written(row, offset))


def decode_row(key: bytes, data: bytes, offset: float) -> Row | None:
    """Return the row that is stored under *key*, or None if it cannot be read."""
    try:
        kind = JobRow if key.startswith(b"job:") else SessionRow
        row: Row = _read(kind, json.loads(data), offset)
    except UNREADABLE:
        return None
    return row


def encode_order(order: AnyOrder, offset: float) -> str:
    return dumps({"order": _ORDER_NAMES[type(order)], **_written(order, offset)})


def decode_order(data: bytes) -> AnyOrder | None:
    """Return the order with its time as stored, or None if it cannot be read."""
    try:
        fields = json.loads(data)
        order: AnyOrder = _read(_ORDERS[fields["order"]], fields, 0)
    except UNREADABLE:
        return None
    return order


def mentions_of(account: str) -> tuple[str, ...]:
    """Return how a stored order can name *account*: as it is, in a session's id, or by a digest."""
    return dumps(account), dumps(f"|{account}|")[1:-1], dumps(digest(account))


def stored_time(time: float, offset: float) -> float:
    return min(max(time + offset, 0), _LATEST)


def _written(record: object, offset: float) -> dict[str, Any]:
    fields, defaults = {}, getattr(record, "_field_defaults", {})
    for name, (_, _, write) in FIELDS[type(record)].items():
        value = getattr(record, name)
        if name not in defaults or value != defaults[name]:
            fields[name] = value if value is None or write is None else write(value, offset)
    return fields


def _read(record: type, stored: dict[str, Any], offset: float) -> Any:
    fields, known = {}, FIELDS[record]
    for name, value in stored.items():
        if name in known:
            types, read, _ = known[name]
            if type(value) not in types:
                raise TypeError
            fields[name] = value if value is None or read is None else read(value, offset)
    return record(**fields)


# The kinds of field


class _Kind(NamedTuple):
    """What JSON may hold for a field, and what converts that, given the offset. None: nothing."""

    types: tuple[type, ...]
    read: Callable[[Any, float], Any] | None = None
    write: Callable[[Any, float], Any] | None = None


def _read_time(value: float, offset: float) -> float:
    if not 0 <= value <= _LATEST:
        raise ValueError
    return value - offset


def _read_number(value: float, offset: float) -> float:
    if not 0 <= value < math.inf:
        raise ValueError
    return value


def _read_texts(texts: list[object], offset: float) -> tuple[object, ...]:
    if not all(isinstance(text, str) for text in texts):
        raise TypeError
    return tuple(texts)


def _maybe(kind: _Kind) -> _Kind:
    return kind._replace(types=(*kind.types, NoneType))


def _one_of(choices: type[Enum]) -> _Kind:
    return _Kind((str,), lambda value, _: choices(value))


_TEXT, _FLAG, _TEXTS = _Kind((str,)), _Kind((bool,)), _Kind((list,), _read_texts)
_TIME = _Kind((float, int), _read_time, stored_time)
_MAYBE_TEXT, _MAYBE_TIME = _maybe(_TEXT), _maybe(_TIME)
_MAYBE_NUMBER = _maybe(_Kind((float, int), _read_number))
_TURNS = _Kind(
    (list,),
    lambda turns, offset: tuple(_read(TurnRow, turn, offset) for turn in turns),
    lambda turns, offset: [_written(turn, offset) for turn in turns],
)

# The fields of each record

_STATE = {
    "status": _TEXT,
    "phase": _one_of(Phase),
    "last": _TIME,
    "stalls": _MAYBE_TIME,
    "since": _MAYBE_TIME,
    "step": _MAYBE_TEXT,
    "error": _MAYBE_TEXT,
    "inferred": _FLAG,
    "stopped": _FLAG,
}
_OF_A_TURN = {
    "task": _TEXT,
    "job": _MAYBE_TEXT,
    "answered": _MAYBE_TIME,
    "cut_short": _FLAG,
    "erred": _FLAG,
}
_OF_A_ROW = {
    "agent": _TEXT,
    "id": _TEXT,
    "account": _MAYBE_TEXT,
    "human": _TEXT,
    "title": _MAYBE_TEXT,
    "thread": _MAYBE_TEXT,
    "direct": _FLAG,
    "started": _TIME,
    "expires": _MAYBE_TIME,
    "held": _FLAG,
}
FIELDS: dict[type, dict[str, _Kind]] = {
    SessionRow: {
        **_OF_A_ROW,
        **_STATE,
        **_OF_A_TURN,
        "channel": _TEXT,
        "via": _MAYBE_TEXT,
        "contact": _one_of(Contact),
        "unhandled": _FLAG,
        "turns": _TURNS,
        "ended": _TURNS,
    },
    TurnRow: {"handle": _TEXT, "stoppable": _FLAG, **_STATE, **_OF_A_TURN, "last": _MAYBE_TIME},
    JobRow: {
        **_OF_A_ROW,
        **_STATE,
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
    orders.Leave: {"at": _TIME, "agent": _TEXT, "instance_id": _TEXT},
    orders.Drop: {"at": _TIME, "channels": _TEXTS, "via": _MAYBE_TEXT, "account": _MAYBE_TEXT},
    orders.Forget: {"at": _TIME, "account": _TEXT},
    orders.Move: {"at": _TIME, "old": _TEXT, "new": _TEXT},
    orders.Stop: {"at": _TIME, "handle": _TEXT},
    orders.Start: {"at": _TIME, "job_id": _TEXT, "handle": _TEXT},
    orders.Requested: {"at": _TIME, "names": _TEXTS},
    orders.Withdrawn: {"at": _TIME, "names": _TEXTS},
    orders.Link: {"at": _TIME, "account": _TEXT},
    orders.Unlink: {"at": _TIME, "account": _TEXT},
}
_ORDERS: dict[str, type] = {
    "leave": orders.Leave,
    "drop": orders.Drop,
    "forget": orders.Forget,
    "move": orders.Move,
    "stop": orders.Stop,
    "start": orders.Start,
    "requested": orders.Requested,
    "withdrawn": orders.Withdrawn,
    "link": orders.Link,
    "unlink": orders.Unlink,
}
_ORDER_NAMES = {kind: name for name, kind in _ORDERS.items()}
