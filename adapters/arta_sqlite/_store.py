"""The store that users name, its driver, and the erasing that follows a `forget`."""

import logging
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from arta_core._store import driver
from arta_core._store.codec import to_bytes
from arta_core._store.driver import Call, Client, Driver, Listener, Renew, Renewed, StoreTrouble
from arta_core._store.shared import SharedStore
from arta_sqlite import _rows, _tables
from arta_sqlite._file import File
from arta_sqlite._transaction import Transaction

_LONGEST_TRANSACTION = 0.1  # Seconds, since it keeps every other process waiting.
_LOOK_EVERY = 0.1  # Seconds. A look reads four bytes, unless something has changed.
_FORGETTING_TAKES = 3.0  # Seconds from the order until this process has deleted its own rows.
_LEAST_PAUSE = 1.0  # Seconds between two rebuildings, because each waits for the disk.
_PAUSE_FACTOR = 20  # So rebuilding keeps others out of the file a twentieth of the time at most.
_LARGEST_TO_REBUILD = 32 * 2**20  # Bytes. More could hold the lock for as long as others wait.


class SqliteStore(SharedStore):
    """Lets the processes of one machine share sessions, jobs, job keys and links through a file.

    Args:
        path: A file on a local disk, in a folder that exists. It is made at the first use.
        namespace: Agents see each other only within one. None: the agent's name.
        lease: Seconds after a process's death until its work reads "interrupted" and its job
            keys are free.
    """

    def __init__(
        self, path: str | os.PathLike[str], namespace: str | None = None, lease: float = 15
    ) -> None:
        self._path = _checked(path)
        super().__init__(namespace, lease, logging.getLogger("arta_sqlite"))

    def _driver(self, client: Client) -> Driver:
        return SqliteDriver(self._path, client)


def _checked(path: object) -> Path:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str):
        raise TypeError("path: expected a string or a Path")
    if name == ":memory:":
        raise ValueError("path: expected a file; to keep everything in memory, give no store")
    if not name or "\0" in name or "://" in name:
        raise ValueError('path: expected the path of a file, like "arta.db"')
    return Path(name).expanduser().absolute()  # The working folder may change later.


def _renew(tx: Transaction, call: Renew) -> Renewed:
    previous = _tables.renew_lease(tx, call)
    orders, cursor, more_orders = _tables.read_orders(tx, call)
    more_expired = [
        _rows.sweep(tx),
        tx.remove_expired("orders", "id"),
        tx.remove_expired("named_values", "namespace, name"),
    ]
    return Renewed(previous, tx.now, orders, cursor, more_orders, any(more_expired))


_ONE_AT_A_TIME: dict[type, Callable[[Transaction, Any], object]] = {
    driver.Renew: _renew,
    driver.LeaseNumber: _tables.lease_number,
    driver.Resign: _tables.resign,
    driver.Claim: _tables.claim,
    driver.Release: _tables.release,
    driver.Announce: _tables.announce,
    driver.Write: _rows.write,
    driver.Delete: _rows.delete,
    driver.Tidy: _rows.tidy,
}
_TOGETHER: dict[type, Callable[[Transaction, Any], list[Any]]] = {
    driver.Read: _rows.read,
    driver.Get: _tables.get,
    driver.GetGroup: _tables.get_group,
    driver.Swap: _tables.swap,
}


def _replies_to(calls: Sequence[Call[Any]], tx: Transaction) -> list[Any]:
    """Carry out as many of *calls* as one short transaction takes."""
    replies: list[Any] = []
    enough = time.monotonic() + _LONGEST_TRANSACTION
    while not replies or (len(replies) < len(calls) and time.monotonic() < enough):
        kind, alike = next(groupby(calls[len(replies) :], type))
        if kind in _TOGETHER:
            replies += _TOGETHER[kind](tx, list(alike))
        else:
            replies.append(_ONE_AT_A_TIME[kind](tx, next(alike)))
    return replies


class SqliteDriver(Driver):
    def __init__(self, path: Path, client: Client) -> None:
        self._file, self._client = File(path), client
        self._eraser = _Eraser(self._file)

    def run(self, calls: Sequence[Call[Any]], offset: float) -> list[Any]:
        replies: list[Any] = []

        def carry_out_more(db: sqlite3.Connection) -> tuple[Transaction, list[Any]]:
            tx = Transaction(db, self._client, offset)
            return tx, _replies_to(calls[len(replies) :], tx)

        while len(replies) < len(calls):
            tx, more = self._file.transact(carry_out_more)
            replies += more
            self._eraser.note(tx)
        if any(isinstance(call, driver.Resign) for call in calls):  # The process may be ending.
            self._eraser.erase()
        return replies

    def listen(self) -> Listener:
        return _Listener(self._file, to_bytes(self._client.namespace), self._eraser)

    def close(self) -> None:
        self._file.close()


class _Listener(Listener):
    """It borrows the driver's connection, and erases between its looks."""

    def __init__(self, file: File, namespace: bytes, eraser: "_Eraser") -> None:
        self._file, self._namespace, self._eraser = file, namespace, eraser
        self._interrupted = threading.Event()

    def wait(self, after: str, seconds: float) -> bool:
        def look(db: sqlite3.Connection) -> tuple[bool, bytes | None]:
            return _tables.has_orders_after(db, self._namespace, after), self._file.change_mark()

        found, seen, give_up = False, None, time.monotonic() + seconds
        while not found and time.monotonic() < give_up and not self._interrupted.wait(_LOOK_EVERY):
            self._eraser.erase_if_due()
            try:
                if seen is None or seen != self._file.change_mark():
                    found, seen = self._file.borrow(look)
            except StoreTrouble as trouble:
                if not trouble.slow:  # Else another has the file, and the next look may get in.
                    raise
        return found

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        pass


class _Eraser:
    """SQLite overwrites what it deletes, but can leave a copy behind when it moves an entry.

    Only rebuilding the file removes those, which is worth its cost after a `forget`.
    """

    def __init__(self, file: File) -> None:
        self._file, self._is_needed = file, False
        self._forgetting_until = self._pausing_until = -math.inf

    def note(self, tx: Transaction) -> None:
        if tx.has_met_forget:
            self._forgetting_until = time.monotonic() + _FORGETTING_TAKES
        if tx.has_removed and time.monotonic() < self._forgetting_until:
            self._is_needed = True

    def erase_if_due(self) -> None:
        if time.monotonic() >= self._pausing_until:
            self.erase()

    def erase(self) -> None:
        if self._is_needed:
            began = time.monotonic()
            with suppress(StoreTrouble):  # It is left for the next time.
                self._file.borrow(self._rebuild)
            took = time.monotonic() - began
            self._pausing_until = began + max(_LEAST_PAUSE, _PAUSE_FACTOR * took)

    def _rebuild(self, db: sqlite3.Connection) -> None:
        ((in_use,),) = db.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchall()
        if in_use <= _LARGEST_TO_REBUILD:
            db.execute("VACUUM")
        self._is_needed = False
