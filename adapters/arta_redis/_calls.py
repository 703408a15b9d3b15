"""Each of the driver's calls as an operation of the script, and back."""

import math
from typing import Any

from arta_core._store.backend import Value, group_of
from arta_core._store.driver import (
    MAX_ORDERS,
    Announce,
    Call,
    Claim,
    Delete,
    Found,
    Get,
    GetGroup,
    LeaseLeft,
    Read,
    Release,
    Renew,
    Renewed,
    Resign,
    Stored,
    Swap,
    Tidy,
    Write,
    cap_of,
)
from arta_redis._format import index_name, key_name, pack, to_bytes, to_text
from arta_redis._orders import decode_order, encode_order
from arta_redis._rows import decode_row, encode_row

_FARTHEST = 2**40  # Lua writes a larger number with an exponent, which Redis refuses.


def millis(seconds: float) -> int:
    return min(math.ceil(seconds * 1000), _FARTHEST)


def request_for(call: Call[Any], lease: float, offset: float) -> tuple[str | bytes, ...]:
    """Return the name of an operation, its arguments as JSON, and any lines of text to store."""
    match call:
        case Get():
            return "get", pack(call.names)
        case Read():
            return "read", pack(
                {
                    "indexes": [index_name(listing) for listing in call.listings],
                    "keys": [key_name(key) for key in call.keys],
                    "offset": min(call.offset, _FARTHEST),
                    "limit": call.limit,
                    "others_only": call.others_only,
                }
            )
        case Write():
            rows = [encode_row(row, keep, offset) for row, keep in call.rows]
            request = {
                "gone": [key_name(key) for key in call.gone],
                "heads": [r.head for r in rows],
            }
            lines = "".join([f"{row.line}\n{row.extra}\n" for row in rows])
            return "write", pack(request), to_bytes(lines)
        case Delete():
            return "delete", pack([one.version for one in call.rows])
        case Tidy():
            return "tidy", pack([index_name(call.listing), min(call.count, _FARTHEST)])
        case Renew():
            return "renew", pack(
                {
                    "lease": millis(lease),
                    "number": call.number,
                    "keys": call.keys,
                    "after_outage": call.after_outage,
                    "cursor": call.cursor,
                    "age": millis(call.age),
                    "limit": call.limit,
                }
            )
        case LeaseLeft():
            return "lease_left", pack(call.process)
        case Resign():
            return "resign", pack(millis(lease))
        case Announce():
            return "announce", pack(
                {
                    "orders": [encode_order(order, offset) for order in call.orders],
                    "most": MAX_ORDERS,
                    "keep": millis(call.keep),
                    "longest": millis(call.longest),
                }
            )
        case Claim():
            return "claim", pack({"key": call.key, "holder": call.holder, "lease": millis(lease)})
        case Release():
            return "release", pack(call.keys)
        case Swap():
            new = [_new_value(name, value) for name, value in call.new.items()]
            return "swap", pack({"seen": call.seen, "new": new})
        case GetGroup():
            return "get_group", pack(call.group)
    raise TypeError(f"unknown call: {type(call).__name__}")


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
                previous=int(previous) if previous and previous.isdigit() else None,
                time=int(seconds) + int(micros) / 1e6,
                orders=[order for text in texts if (order := decode_order(text))],
                cursor=cursor.decode(),
                more_orders=bool(more_orders),
                more_expired=bool(more_expired),
            )
        case GetGroup():
            texts = [text.decode(errors="replace") for text in reply]
            return dict(zip(texts[::2], texts[1::2], strict=True))
        case LeaseLeft():
            return None if reply is None else reply / 1000
        case Claim() | Tidy():
            return bool(reply)
        case Swap():
            return reply.decode()
    return None


def _stored(found: list[bytes], offset: float) -> list[Stored]:
    rows = []
    for joined in found:
        try:
            lease, key, process, line, extra = map(to_text, joined.split(b"\xff"))
        except ValueError:  # It is not UTF-8.
            continue
        if (row := decode_row(key, line, extra, offset)) is not None:
            left = int(lease) / 1000 if lease.isdigit() else None
            rows.append(Stored(row, process, bool(lease), (key, process, line), left))
    return rows
