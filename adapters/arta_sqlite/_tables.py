"""The small tables: leases and job keys, the log of orders, and values."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from arta_core._model.orders import AnyOrder, Forget
from arta_core._store.backend import Value, cap_of, group_of
from arta_core._store.codec import (
    decode_order,
    encode_order,
    mentions_of,
    stored_time,
    to_bytes,
    to_text,
)
from arta_core._store.driver import (
    MAX_ORDERS,
    Announce,
    Claim,
    Get,
    GetGroup,
    LeaseNumber,
    Release,
    Renew,
    Resign,
    Swap,
)
from arta_sqlite._transaction import Records, Transaction

# Leases, and the job keys that last as long

_ABANDONED_AFTER = 30 * 24 * 3600  # Seconds, for a namespace in which nobody renews any more.
_OWN_LEASE = "FROM leases WHERE process = ? AND expires > ?"


def renew_lease(tx: Transaction, call: Renew) -> int | None:
    """Return the number that the lease had, or None if it had run out."""
    previous = lease_number(tx, LeaseNumber())
    if call.after_outage:
        _extend_all(tx)
    elif previous is not None:
        _end_those_run_out(tx)
    expires = tx.now + tx.lease
    tx.run(
        "REPLACE INTO leases (process, namespace, number, length, expires) VALUES (?, ?, ?, ?, ?)",
        *(tx.process, tx.namespace, call.number, tx.lease, expires),
    )
    _take(tx, call.keys, expires)
    return previous


def lease_number(tx: Transaction, call: LeaseNumber) -> int | None:
    found: int | None = tx.one(f"SELECT number {_OWN_LEASE}", tx.process, tx.now)
    return found


def resign(tx: Transaction, call: Resign) -> None:
    tx.run("DELETE FROM leases WHERE process = ?", tx.process)


def claim(tx: Transaction, call: Claim) -> bool:
    # It ends with the lease, so that the key of work that reads "interrupted" is free.
    expires = tx.one(f"SELECT expires {_OWN_LEASE}", tx.process, tx.now) or tx.now + tx.lease
    return _take(tx, {call.holder: call.key}, expires) == 1


def release(tx: Transaction, call: Release) -> None:
    tx.run(
        "DELETE FROM job_keys WHERE namespace = ? AND (key, holder) IN ({})",
        tx.namespace,
        records=[(to_bytes(key), to_bytes(holder)) for holder, key in call.keys.items()],
    )


def _take(tx: Transaction, keys: Mapping[str, str], expires: float) -> int:
    """Take the keys, given by holder, that no other holder has. Return how many that was."""
    return tx.run(
        "REPLACE INTO job_keys (namespace, process, expires, key, holder)"
        " SELECT ours, ?, ?, column1, column2 FROM (SELECT ? AS ours, ? AS now), ({})"
        " WHERE NOT EXISTS (SELECT 1 FROM job_keys"
        "  WHERE namespace = ours AND key = column1 AND holder != column2 AND expires > now)",
        *(tx.process, expires, tx.namespace, tx.now),
        records=[(to_bytes(key), to_bytes(holder)) for holder, key in keys.items()],
    )


def _extend_all(tx: Transaction) -> None:
    """Give every process the time to come back, and keep its job keys for it meanwhile."""
    tx.run(
        "UPDATE leases SET number = CASE WHEN expires > ? THEN number ELSE 0 END,"
        " expires = ? + length WHERE namespace = ?",
        *(tx.now, tx.now, tx.namespace),
    )
    its_lease = "SELECT expires FROM leases WHERE process = job_keys.process"
    tx.run(
        f"UPDATE job_keys SET expires = coalesce(({its_lease}), expires) WHERE namespace = ?",
        tx.namespace,
    )


def _end_those_run_out(tx: Transaction) -> None:
    for table in ("leases", "job_keys"):
        tx.run(
            f"DELETE FROM {table} WHERE (namespace = ? AND expires <= ?) OR expires <= ?",
            *(tx.namespace, tx.now, tx.now - _ABANDONED_AFTER),
        )


# The log of orders. An order's id is the microsecond of its arrival, or the next id that was never
# used. So a cursor stays good when the clock is set back, or the file is replaced by an older one.


def announce(tx: Transaction, call: Announce) -> None:
    last_row_goes = tx.one("SELECT max(expires) FROM rows") or 0
    expires = min(max(tx.now + call.keep, last_row_goes), tx.now + call.longest)
    last_id = tx.one("SELECT seq FROM sqlite_sequence WHERE name = 'orders'") or 0
    numbered = list(enumerate(call.orders, max(last_id + 1, _id_at(tx.now))))
    tx.run(
        "INSERT INTO orders (id, namespace, process, expires, data) {}",
        records=[
            (order_id, tx.namespace, tx.process, expires, to_bytes(encode_order(order, tx.offset)))
            for order_id, order in numbered
        ],
    )
    for order_id, order in numbered:
        if isinstance(order, Forget):
            _erase_before(tx, order, order_id)
    tx.remove(
        "DELETE FROM orders WHERE namespace = ? AND id <="
        " (SELECT id FROM orders WHERE namespace = ? ORDER BY id DESC LIMIT 1 OFFSET ?)",
        *(tx.namespace, tx.namespace, MAX_ORDERS),
    )


def read_orders(tx: Transaction, call: Renew) -> tuple[list[AnyOrder], str, bool]:
    """Return other processes' orders, where they end, and whether there may be more."""
    if call.cursor is not None:
        cursor = int(call.cursor)
    else:
        older = "SELECT max(id) FROM orders WHERE id < ?"
        cursor = tx.one(older, _id_at(tx.now - call.age)) or 0
    entries = tx.select(
        "id, process, hex(data)",
        "SELECT * FROM orders WHERE namespace = ? AND id > ? ORDER BY id LIMIT ?",
        *(tx.namespace, cursor, call.limit),
    )
    others = [data for _, process, data in entries if process != tx.process]
    orders = [decode_order(bytes.fromhex(data)) for data in others]
    tx.has_met_forget |= any(isinstance(order, Forget) for order in orders)
    cursor = entries[-1][0] if entries else cursor
    return [order for order in orders if order], str(cursor), len(entries) == call.limit


def has_orders_after(db: sqlite3.Connection, namespace: bytes, cursor: str) -> bool:
    later = "SELECT 1 FROM orders WHERE namespace = ? AND id > ? LIMIT 1"
    return bool(db.execute(later, (namespace, int(cursor))).fetchall())


def _id_at(time: float) -> int:
    return int(time * 1e6)


def _erase_before(tx: Transaction, forget: Forget, its_id: int) -> None:
    """Delete the earlier orders that name the account, as `Announce` says."""
    tx.has_met_forget = True
    found = tx.select(
        "id, hex(data)",
        "SELECT id, data FROM orders WHERE namespace = ? AND id < ?"
        " AND EXISTS (SELECT 1 FROM ({}) WHERE instr(data, column1))",
        *(tx.namespace, its_id),
        records=zip(map(to_bytes, mentions_of(forget.account))),
    )
    until = stored_time(forget.at, tx.offset)
    orders = {order_id: decode_order(bytes.fromhex(data)) for order_id, data in found}
    erased = [
        order_id
        for order_id, order in orders.items()
        if order is None or (order.at <= until and not isinstance(order, Forget))
    ]
    tx.remove("DELETE FROM orders WHERE id IN ({})", records=zip(erased))


# Values: links, requests for notices and other small texts. Calls that follow each other in a round
# share their statements, as thousands can come at once.

_Outcome = Literal["done", "changed", "full"]


class _Kept(NamedTuple):
    text: str | None  # None if it cannot be read.
    expires: bool


def get(tx: Transaction, calls: Sequence[Get]) -> list[list[str | None]]:
    kept = _named(tx, {name for call in calls for name in call.names})
    return [[_text_of(kept, name) for name in call.names] for call in calls]


def get_group(tx: Transaction, calls: Sequence[GetGroup]) -> list[dict[str, str]]:
    groups: dict[str | None, dict[str, str]] = {call.group: {} for call in calls}
    for name, (text, _) in _values(
        tx,
        "INDEXED BY values_by_group WHERE namespace = ? AND expires > ? AND group_name IN ({})",
        *(tx.namespace, tx.now),
        records=[(to_bytes(call.group),) for call in calls],
    ).items():
        if text is not None:
            groups[group_of(name)][name] = text
    return [groups[call.group].copy() for call in calls]


def swap(tx: Transaction, calls: Sequence[Swap]) -> list[_Outcome]:
    tx.remove("DELETE FROM named_values WHERE expires <= ?", tx.now)  # They count towards no cap.
    kept = _named(tx, {name for call in calls for name in (*call.seen, *call.new)})
    added = {name for call in calls for name, value in call.new.items() if value} - kept.keys()
    sizes = _sizes_of(tx, set(map(group_of, added)))
    outcomes, new = [], dict[str, Value | None]()
    for call in calls:
        outcomes.append(_try_swap(call, kept, sizes))
        if outcomes[-1] == "done":
            new |= call.new
    deletion = "DELETE FROM named_values WHERE namespace = ? AND name IN ({})"
    tx.remove(deletion, tx.namespace, records=zip(map(to_bytes, new)))
    tx.run(
        "INSERT INTO named_values (namespace, name, group_name, expires, text) {}",
        records=[_record(tx, name, value) for name, value in new.items() if value],
    )
    return outcomes


def _try_swap(call: Swap, kept: dict[str, _Kept], sizes: Counter[str | None]) -> _Outcome:
    """Carry out *call* on *kept* and *sizes*."""
    if any(_text_of(kept, name) != text for name, text in call.seen.items()):
        return "changed"
    expiring = [name for name, value in call.new.items() if value and value.ttl is not None]
    growing = {group_of(name) for name in expiring if name not in kept}
    if any(sizes[group] >= cap_of(group) for group in growing):
        return "full"
    for name, value in call.new.items():
        if name in kept:
            sizes[group_of(name)] -= kept.pop(name).expires
        if value:
            kept[name] = _Kept(value.text, value.ttl is not None)
            sizes[group_of(name)] += kept[name].expires
    return "done"


def _sizes_of(tx: Transaction, groups: set[str | None]) -> Counter[str | None]:
    by_key = {0 if group is None else to_bytes(group): group for group in groups}
    found = tx.select(
        "CASE WHEN group_name != 0 THEN hex(group_name) END, size",
        "SELECT * FROM group_sizes WHERE namespace = ? AND group_name IN ({})",
        tx.namespace,
        records=zip(by_key),
    )
    return Counter({by_key[0 if key is None else bytes.fromhex(key)]: size for key, size in found})


def _record(tx: Transaction, name: str, value: Value) -> tuple[object, ...]:
    group, expires = group_of(name), None if value.ttl is None else tx.now + value.ttl
    group_name = None if group is None else to_bytes(group)
    return tx.namespace, to_bytes(name), group_name, expires, to_bytes(value.text)


def _text_of(kept: dict[str, _Kept], name: str) -> str | None:
    return kept[name].text if name in kept else None


def _named(tx: Transaction, names: Iterable[str]) -> dict[str, _Kept]:
    return _values(
        tx,
        "WHERE namespace = ? AND (expires IS NULL OR expires > ?) AND name IN ({})",
        *(tx.namespace, tx.now),
        records=zip(map(to_bytes, names)),
    )


def _values(tx: Transaction, which: str, *values: object, records: Records) -> dict[str, _Kept]:
    found = tx.select(
        "hex(name), hex(text), expires IS NOT NULL",
        f"SELECT * FROM named_values {which}",
        *values,
        records=records,
    )
    return {
        name: _Kept(to_text(bytes.fromhex(text)), bool(expires))
        for hex_name, text, expires in found
        if (name := to_text(bytes.fromhex(hex_name))) is not None
    }
