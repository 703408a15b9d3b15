"""One connection to the file: its transactions, and what a fork means for it."""

import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from arta_core._store.driver import TIMEOUT
from arta_sqlite._opening import VERSION, check_format, connect
from arta_sqlite._trouble import DAMAGED, Unusable, explained, is_busy, is_damage

# SQLite's own wait for a lock is skipped while a file is being set up, and grows to 100 ms, in
# which a busy process takes the lock again and again.
_RETRY_EVERY = 0.003
_LARGEST_TO_CHECK = 16 * 2**20  # Bytes. To read more would hold up the first question.
_FAILURES = (sqlite3.Error, OSError, Unusable)

T = TypeVar("T")


class File:
    """Any thread may use it. It connects when a transaction needs that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None  # Of the file that was last opened.
        self._damaged: tuple[int, int] | None = None  # Its inode and time of change, if it was.
        with _forking:
            _files.add(self)

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do *work* in a transaction that writes, or raise StoreTrouble."""
        give_up = time.monotonic() + TIMEOUT
        while True:
            with self._lock:
                try:
                    return self._transact(work)
                except _FAILURES as error:
                    if not is_busy(error):
                        self._close_after(error)
                    if not is_busy(error) or time.monotonic() >= give_up:
                        raise explained(error, self._path) from None
            time.sleep(_RETRY_EVERY)

    def let_others_in(self) -> None:
        """Pause until any process that waits for the lock has had its chance."""
        time.sleep(2 * _RETRY_EVERY)

    def borrow(self, use: Callable[[sqlite3.Connection], T]) -> T | None:
        """Use the connection at once, without a transaction. Return None if that cannot be done."""
        with self._lock, suppress(sqlite3.Error):
            if self._db is not None:
                return use(self._db)
        return None

    def close(self) -> None:
        with self._lock:
            self._close()

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        db = self._connection()
        db.execute("BEGIN IMMEDIATE")
        with db:
            check_format(db)  # A newer ARTA may have changed it meanwhile.
            # This always writes a page, so that even a question fails on a disk that is full.
            db.execute(f"PRAGMA user_version = {VERSION}")
            return work(db)

    def _connection(self) -> sqlite3.Connection:
        found = self._stat()
        is_known = found is not None and found.st_ino == self._inode
        if self._db is not None and not is_known:  # It has been deleted or replaced.
            empty_log(self._db)  # Else its log would be taken for the new file's.
            self._close()
        if self._db is None:
            if found is not None and (found.st_ino, found.st_mtime_ns) == self._damaged:
                raise Unusable(DAMAGED)
            is_small = found is None or found.st_size <= _LARGEST_TO_CHECK
            check = self._damaged is not None or (is_small and not is_known)
            self._db = connect(self._path, check_for_damage=check)
            self._inode, self._damaged = self._path.stat().st_ino, None
        return self._db

    def _stat(self) -> os.stat_result | None:
        with suppress(OSError):  # Connecting finds out why.
            return self._path.stat()
        return None

    def _close_after(self, error: Exception) -> None:
        """Start afresh next time: a connection to a read-only file would stay read-only."""
        self._close()
        if is_damage(error) and (found := self._stat()):
            self._damaged = found.st_ino, found.st_mtime_ns

    def _close(self) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None


def empty_log(db: sqlite3.Connection) -> bool:
    """Move the log's changes into the file. Tell whether that worked: an open read prevents it."""
    ((blocked, _, _),) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return not blocked


# SQLite remembers for the whole process which locks it holds. A forked child inherits that memory
# without the locks, so even its new connections could damage the file. Hence no connection is open
# during a fork.

_files: "weakref.WeakSet[File]" = weakref.WeakSet()
_paused: list[File] = []
_forking = threading.RLock()  # The child makes its own File before this is released.


def _close_for_fork() -> None:
    _forking.acquire()
    for file in list(_files):
        file._lock.acquire()
        _paused.append(file)
        file._close()


def _resume_after_fork() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _forking.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_close_for_fork,
        after_in_parent=_resume_after_fork,
        after_in_child=_resume_after_fork,
    )
