"""Runs a round of calls, mostly as one transaction, and looks out for orders."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from arta_core._store import driver
from arta_core._store.codec import to_bytes
from arta_core._store.driver import Call, Client, Driver, Listener, Renew, Renewed, StoreTrouble
from arta_sqlite import _leases, _orders, _rows, _values
from arta_sqlite._eraser import Eraser
from arta_sqlite._file import File
from arta_sqlite._transaction import Transaction

_LONGEST_TRANSACTION = 0.1  # Seconds, since it keeps every other process waiting.
_LOOK_EVERY = 0.1  # Seconds. A look reads shared memory, and not the disk.


def _renew(tx: Transaction, call: Renew) -> Renewed:
    previous = _leases.renew(tx, call)
    orders, cursor, more_orders = _orders.read(tx, call)
    more_expired = [table.sweep(tx) for table in (_rows, _orders, _values)]
    return Renewed(previous, tx.now, orders, cursor, more_orders, any(more_expired))


_HANDLERS: dict[type, Callable[[Transaction, Any], object]] = {
    driver.Renew: _renew,
    driver.LeaseLeft: _leases.left,
    driver.LeaseNumber: _leases.number,
    driver.Resign: _leases.resign,
    driver.Claim: _leases.claim,
    driver.Release: _leases.release,
    driver.Announce: _orders.announce,
    driver.Write: _rows.write,
    driver.Delete: _rows.delete,
    driver.Read: _rows.read,
    driver.Tidy: _rows.tidy,
    driver.Get: _values.get,
    driver.GetGroup: _values.get_group,
    driver.Swap: _values.swap,
}


class SqliteDriver(Driver):
    def __init__(self, path: Path, client: Client) -> None:
        self._file, self._client = File(path), client
        self._eraser = Eraser(self._file)

    def run(self, calls: Sequence[Call[Any]], offset: float) -> list[Any]:
        replies = self._run_some(calls, offset)
        while len(replies) < len(calls):
            self._file.let_others_in()
            replies += self._run_some(calls[len(replies) :], offset)
        if any(isinstance(call, driver.Resign) for call in calls):  # The process may be ending.
            self._eraser.erase()
        return replies

    def listen(self) -> Listener:
        return _Listener(self._file, to_bytes(self._client.namespace), self._eraser)

    def close(self) -> None:
        self._file.close()

    def _run_some(self, calls: Sequence[Call[Any]], offset: float) -> list[Any]:
        """Carry out as many of *calls* as one short transaction takes."""

        def carry_out(db: sqlite3.Connection) -> tuple[Transaction, list[Any]]:
            tx, replies = Transaction(db, self._client, offset), []
            enough = time.monotonic() + _LONGEST_TRANSACTION
            for call in calls:
                replies.append(_HANDLERS[type(call)](tx, call))
                if time.monotonic() >= enough:
                    break
            return tx, replies

        tx, replies = self._file.transact(carry_out)
        if tx.has_met_forget:
            self._eraser.note_forget()
        if tx.has_removed:
            self._eraser.note_removal()
        return replies


class _Listener(Listener):
    """It borrows the driver's connection, and erases between its looks."""

    def __init__(self, file: File, namespace: bytes, eraser: Eraser) -> None:
        self._file, self._namespace, self._eraser = file, namespace, eraser
        self._interrupted = threading.Event()

    def wait(self, after: str, seconds: float) -> bool:
        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up and not self._interrupted.wait(_LOOK_EVERY):
            self._eraser.erase_if_due()
            found = self._file.borrow(lambda db: _orders.has_any_after(db, self._namespace, after))
            if found is None:
                raise StoreTrouble("could not be read")  # A renewal reconnects, or finds out why.
            if found:
                return True
        return False

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        pass
