"""The log of orders.

An order's id is the microsecond of its arrival, or the next id that was never used. So a cursor
stays good when the clock is set back, and also when the file is replaced by an older one.
"""

import sqlite3

from arta_core._model.orders import AnyOrder, Forget
from arta_core._store.codec import decode_order, encode_order
from arta_core._store.driver import MAX_ORDERS, Announce, Renew
from arta_sqlite._transaction import Transaction


def announce(tx: Transaction, call: Announce) -> None:
    tx.has_met_forget |= any(isinstance(order, Forget) for order in call.orders)
    last_row_goes = tx.one("SELECT max(expires) FROM rows") or 0
    expires = min(max(tx.now + call.keep, last_row_goes), tx.now + call.longest)
    last_id = tx.one("SELECT seq FROM sqlite_sequence WHERE name = 'orders'") or 0
    tx.run(
        "INSERT INTO orders (id, namespace, process, expires, data) {}",
        records=[
            (order_id, tx.namespace, tx.process, expires, encode_order(order, tx.offset))
            for order_id, order in enumerate(call.orders, max(last_id + 1, _id_at(tx.now)))
        ],
    )
    tx.remove(
        "DELETE FROM orders WHERE namespace = ?1 AND id <="
        " (SELECT id FROM orders WHERE namespace = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
        *(tx.namespace, MAX_ORDERS),
    )


def read(tx: Transaction, call: Renew) -> tuple[list[AnyOrder], str, bool]:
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


def has_any_after(db: sqlite3.Connection, namespace: bytes, cursor: str) -> bool:
    later = "SELECT 1 FROM orders WHERE namespace = ? AND id > ? LIMIT 1"
    return bool(db.execute(later, (namespace, int(cursor))).fetchall())


def sweep(tx: Transaction) -> bool:
    return tx.remove_expired("orders", "id")


def _id_at(time: float) -> int:
    return int(time * 1e6)
