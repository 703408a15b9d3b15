"""Each of the driver's calls as an operation of the script, and back. See docs/store-format.md."""

import math
from functools import cache
from typing import Any
from urllib.parse import quote

from arta_core._model.orders import Forget
from arta_core._model.rows import JobKey, Row, RowKey, key_of, needs_its_process
from arta_core._model.status import URGENCY, Phase
from arta_core._store.backend import Value, cap_of, group_of
from arta_core._store.codec import (
    decode_order,
    decode_row,
    dumps,
    encode_order,
    encode_row,
    mentions_of,
    stored_time,
    to_bytes,
    to_text,
)
from arta_core._store.driver import (
    MAX_ORDERS,
    Announce,
    Call,
    Claim,
    Delete,
    Found,
    Get,
    GetGroup,
    LeaseNumber,
    Read,
    Release,
    Renew,
    Renewed,
    Resign,
    Stored,
    Swap,
    Tidy,
    Write,
    is_slight,
    other_listings,
)

_FARTHEST = 2**40  # Lua writes a larger number with an exponent, which Redis refuses.
# Added to the milliseconds of a row's last sign of life, by its urgency.
_BOOSTS = (0, 5 * 10**11, 10**12, 4 * 10**12, 5 * 10**12)
_IF_INTERRUPTED = _BOOSTS[URGENCY[Phase.FAILED]]


def pack(value: object) -> bytes:
    return to_bytes(dumps(value))


def prefix_of(namespace: str) -> str:
    return f"arta:{{{_escaped(namespace)}}}:"


def key_name(key: RowKey) -> str:
    return f"job:{key.id}" if isinstance(key, JobKey) else f"session:{_escaped(key.agent)}:{key.id}"


def entry_of(row: Row, offset: float) -> str:
    """Return two lines: the *head*, which is all that the script has to parse, and the row."""
    boost = _BOOSTS[URGENCY[row.phase]]
    if_dead = _IF_INTERRUPTED if needs_its_process(row) else boost
    indexes = [listing.name for listing in other_listings(row)]
    head = row.account, row.channel, stored_time(row.last, offset), boost, if_dead, indexes
    return f"{dumps(head)}\n{encode_row(row, offset)}"


@cache
def _escaped(name: str) -> str:
    return quote(to_bytes(name), safe="")


def millis(seconds: float) -> int:
    return min(math.ceil(seconds * 1000), _FARTHEST)


def request_for(call: Call[Any], lease: float, offset: float) -> tuple[str, object]:
    """Return the name of an operation, and its arguments."""
    match call:
        case Get():
            return "get", call.names
        case Read():
            return "read", {
                "indexes": [listing.name for listing in call.listings],
                "keys": [key_name(key) for key in call.keys],
                "offset": min(call.offset, _FARTHEST),
                "limit": call.limit,
                "others_only": call.others_only,
            }
        case Write():
            rows = [
                (
                    key_name(key_of(row)),
                    entry_of(row, offset),
                    millis(math.ceil(keep)),
                    is_slight(row),
                )
                for row, keep in call.rows
            ]
            return "write", {"gone": [key_name(key) for key in call.gone], "rows": rows}
        case Delete():
            return "delete", [one.version for one in call.rows]
        case Tidy():
            return "tidy", [call.listing.name, min(call.count, _FARTHEST)]
        case Renew():
            return "renew", {
                "lease": millis(lease),
                "number": call.number,
                "keys": call.keys,
                "after_outage": call.after_outage,
                "cursor": call.cursor,
                "age": millis(call.age),
                "limit": call.limit,
            }
        case LeaseNumber():
            return "lease_number", None
        case Resign():
            return "resign", millis(lease)
        case Announce():
            return "announce", {
                "orders": [encode_order(order, offset) for order in call.orders],
                "forgets": _forgets_in(call, offset),
                "most": MAX_ORDERS,
                "keep": millis(call.keep),
                "longest": millis(call.longest),
            }
        case Claim():
            return "claim", {"key": call.key, "holder": call.holder, "lease": millis(lease)}
        case Release():
            return "release", call.keys
        case Swap():
            new = [_new_value(name, value) for name, value in call.new.items()]
            return "swap", {"seen": call.seen, "new": new}
        case GetGroup():
            return "get_group", call.group
    raise TypeError(f"unknown call: {type(call).__name__}")


def _forgets_in(call: Announce, offset: float) -> list[dict[str, object]]:
    return [
        {
            "mentions": mentions_of(order.account),
            "at": stored_time(order.at, offset),
            "followed_by": later,
        }
        for later, order in enumerate(reversed(call.orders))
        if isinstance(order, Forget)
    ]


def _new_value(name: str, value: Value | None) -> dict[str, object]:
    group = group_of(name)
    fields: dict[str, object] = {"name": name, "group": group, "most": cap_of(group)}
    if value is not None:
        fields["text"] = value.text
        if value.ttl is not None:
            fields["ttl"] = millis(value.ttl)
    return fields


def reply_to(call: Call[Any], reply: Any, offset: float) -> object:
    match call:
        case Get():
            return [None if text is None else text.decode(errors="replace") for text in reply]
        case Read():
            listed, more, named = reply
            return Found(_stored(listed, offset), more, _stored(named, offset))
        case Renew():
            previous, seconds, micros, texts, cursor, more_orders, more_expired = reply
            return Renewed(
                previous=_number(previous),
                time=int(seconds) + int(micros) / 1e6,
                orders=[order for text in texts if (order := decode_order(text))],
                cursor=cursor.decode(),
                more_orders=bool(more_orders),
                more_expired=bool(more_expired),
            )
        case GetGroup():
            texts = [text.decode(errors="replace") for text in reply]
            return dict(zip(texts[::2], texts[1::2], strict=True))
        case LeaseNumber():
            return _number(reply)
        case Claim() | Tidy():
            return bool(reply)
        case Swap():
            return reply.decode()
    return None


def _stored(joined: bytes, offset: float) -> list[Stored]:
    rows = []
    for found in joined.split(b"\xfe") if joined else ():
        if found.count(b"\xff") != 3:  # Something that is not UTF-8 has split it.
            continue
        alive, key, process, entry = found.split(b"\xff")
        row = decode_row(key, entry.partition(b"\n")[2], offset)
        version = to_text(key), to_text(process), to_text(entry)
        if row is not None and None not in version:
            rows.append(Stored(row, process.decode(), bool(alive), version))
    return rows


def _number(text: bytes | None) -> int | None:
    return int(text) if text and text.isdigit() else None
