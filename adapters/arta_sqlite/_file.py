"""The file: opening it, taking turns with other processes, and saying why it cannot be used.

It has a rollback journal, and no write-ahead log. So between two transactions nothing is locked and
the one file holds everything, and there are no checkpoints, which can damage a file that has
several writers before SQLite 3.51.3.
"""

import errno
import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from io import FileIO
from pathlib import Path
from typing import TypeVar

from arta_core._store.driver import TIMEOUT, StoreTrouble
from arta_sqlite._lock import VFS, try_to_lock, unlock

APPLICATION_ID = int.from_bytes(b"ARTA")
VERSION = 2

_SCHEMA = files("arta_sqlite").joinpath("schema.sql").read_text(encoding="utf-8")
_OWNER_ONLY = 0o600  # SQLite gives its journal the same mode.
_SETTINGS = (
    "synchronous = NORMAL",  # A power cut may undo the last change.
    "secure_delete = ON",
    "temp_store = MEMORY",  # Nothing is copied to another folder.
    "foreign_keys = ON",
    # The journal is emptied and not deleted, so it cannot vanish under one who copies the folder.
    "journal_mode = TRUNCATE",
)
_CHANGE_COUNTER = 24  # Where in the file SQLite counts its commits.
_LARGEST_TO_CHECK = 16 * 2**20  # Bytes. To read more would hold up the first question.
_RETRY_EVERY = 0.003  # Seconds between tries for the lock. A pause of two lets a rival in.
_LONGEST_RUN = 0.05  # Seconds for which a process takes the lock again and again without a pause.

T = TypeVar("T")

_in_use = threading.RLock()  # Held while any file is used, so that no fork meets a transaction.


class File:
    """Any thread may use it. It opens when a transaction needs that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle: _Handle | None = None
        self._sound: int | None = None  # The inode of the file that was last found fit.
        self._damaged: tuple[int, int] | None = None  # Its inode and time of change, if it was.
        self._run_began = self._last_used = 0.0

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do *work* in a transaction, or raise StoreTrouble."""
        return self._in_turn(partial(self._transact, work), TIMEOUT)

    def borrow(self, use: Callable[[sqlite3.Connection], T]) -> T:
        """Use the connection that is open, outside a transaction, or soon raise StoreTrouble."""
        return self._in_turn(partial(self._borrow, use), TIMEOUT / 4)

    def change_mark(self) -> bytes | None:
        """Return something that each commit changes, without keeping anyone out of the file."""
        with _in_use, suppress(OSError):
            if self._handle is not None:
                self._handle.raw.seek(_CHANGE_COUNTER)
                return self._handle.raw.read(4)
        return None

    def close(self) -> None:
        with _in_use:
            if self._handle is not None:
                self._handle.close()
                self._handle = None

    def _in_turn(self, attempt: Callable[[], T], patience: float) -> T:
        now = time.monotonic()
        if now - self._last_used > 2 * _RETRY_EVERY:
            self._run_began = now
        elif now - self._run_began > _LONGEST_RUN:
            time.sleep(2 * _RETRY_EVERY)
            self._run_began = time.monotonic()
        give_up = now + patience
        while True:
            try:
                with _in_use:
                    return attempt()
            except _FAILURES as error:
                cause = _cause_of(error)
                if cause != _LOCKED or time.monotonic() >= give_up:
                    reason = f"{str(self._path)!r} {cause}"
                    raise StoreTrouble(reason, slow=cause == _LOCKED) from None
            finally:
                self._last_used = time.monotonic()
            time.sleep(_RETRY_EVERY)

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._opened() as handle:
                if not handle.is_ready:
                    self._make_ready(handle)
                return _in_transaction(handle.db, work)
        except _FAILURES as error:
            if _cause_of(error) != _LOCKED:  # Start afresh, in case its mode or owner is mended.
                self.close()
            if _cause_of(error) == _DAMAGED and (found := _stat(self._path)):
                self._damaged = found.st_ino, found.st_mtime_ns
            raise

    def _borrow(self, use: Callable[[sqlite3.Connection], T]) -> T:
        if self._handle is None or not self._handle.is_ready or not self._handle.is_at(self._path):
            raise _Unusable(_NOT_OPEN)
        with self._handle:
            return use(self._handle.db)

    def _opened(self) -> "_Handle":
        while self._handle is None or not self._handle.is_at(self._path):  # Deleted or replaced.
            self.close()
            found = _stat(self._path)
            if found and not self._path.is_file():
                raise _Unusable(_NOT_A_FILE)
            if found and (found.st_ino, found.st_mtime_ns) == self._damaged:
                raise _Unusable(_DAMAGED)
            self._handle = _Handle(self._path)
        return self._handle

    def _make_ready(self, handle: "_Handle") -> None:
        found = self._path.stat()
        is_new = found.st_ino != self._sound and found.st_size <= _LARGEST_TO_CHECK
        _prepare(handle.db, self._path, check_for_damage=is_new or self._damaged is not None)
        handle.is_ready, self._sound, self._damaged = True, found.st_ino, None


def _in_transaction(db: sqlite3.Connection, work: Callable[[sqlite3.Connection], T]) -> T:
    db.execute("BEGIN EXCLUSIVE")
    with db:
        _check_format(db)  # A newer ARTA may have changed it meanwhile.
        changes = db.total_changes
        result = work(db)
        if db.total_changes == changes:
            # Even a question must fail on a disk that is full. A write that is taken back finds
            # that out, without waiting for the disk as a commit does.
            db.execute(f"PRAGMA user_version = {VERSION}")
            db.rollback()
        return result


def _stat(path: Path) -> os.stat_result | None:
    with suppress(OSError):  # Opening finds out why.
        return path.stat()
    return None


class _Handle:
    """The file, opened for the lock and for SQLite. As a context manager, it holds the lock."""

    def __init__(self, path: Path) -> None:
        self.raw = FileIO(os.open(path, os.O_RDWR | os.O_CREAT, _OWNER_ONLY), "r+")
        try:
            self.db = sqlite3.connect(
                f"{path.as_uri()}?mode=rw&vfs={VFS}",
                uri=True,
                timeout=0,
                isolation_level=None,
                check_same_thread=False,
            )
        except BaseException:
            self.raw.close()
            raise
        self.is_ready = False
        self._identity = os.fstat(self.raw.fileno())
        _handles.add(self)

    def __enter__(self) -> "_Handle":
        if not try_to_lock(self.raw):
            raise _Unusable(_LOCKED)
        return self

    def __exit__(self, *exc_info: object) -> None:
        unlock(self.raw)

    def is_at(self, path: Path) -> bool:
        found = _stat(path)
        return found is not None and os.path.samestat(found, self._identity)

    def close(self) -> None:
        """Closing would drop the locks of the host's own connections, so it needs the lock."""
        _unwanted.add(self)
        for handle in list(_unwanted):
            with suppress(OSError):  # If the disk has no locks, nobody holds one.
                if not try_to_lock(handle.raw):
                    continue
            handle.close_now()

    def close_now(self) -> None:
        _unwanted.discard(self)
        _handles.discard(self)
        self.db.close()
        self.raw.close()


_handles: "weakref.WeakSet[_Handle]" = weakref.WeakSet()
_unwanted: set[_Handle] = set()  # The file was locked when these were to be closed.


def _close_in_child() -> None:
    """A child's copy of a descriptor would keep the lock of a parent that is killed."""
    for handle in list(_handles):
        handle.close_now()
    _in_use.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_in_use.acquire, after_in_parent=_in_use.release, after_in_child=_close_in_child
    )


# The format


def _prepare(db: sqlite3.Connection, path: Path, *, check_for_damage: bool) -> None:
    """Set up a new file, or make sure that this one is ARTA's before anything is written."""
    # Only in this mode can SQLite, which takes no locks here, read a file that has a log.
    _pragma(db, "locking_mode = EXCLUSIVE")
    # Reading comes first: it undoes the half-made file of a process that was killed.
    if _pragma(db, "application_id") == 0 and path.stat().st_size == 0:
        path.chmod(_OWNER_ONLY)
    else:
        _check_format(db, oldest=1)
    if check_for_damage and _pragma(db, "quick_check(1)") != "ok":
        raise _Unusable(_DAMAGED)
    journal = Path(f"{path.resolve()}-journal")
    if (found := _stat(journal)) and not found.st_size and not os.access(journal, os.W_OK):
        journal.unlink()  # It is left from a time when the file had another owner or mode.
    for setting in _SETTINGS:  # The last one moves the log of format 1 into the file.
        _pragma(db, setting)
    _pragma(db, "locking_mode = NORMAL")
    if _pragma(db, "user_version") != VERSION:
        Path(f"{path.resolve()}-shm").unlink(missing_ok=True)  # The index of that log.
        db.executescript(
            f"BEGIN EXCLUSIVE; {_SCHEMA}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
        )


def _check_format(db: sqlite3.Connection, oldest: int = VERSION) -> None:
    ((application, version),) = db.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version"
    ).fetchall()
    if application != APPLICATION_ID:
        raise _Unusable(_FOREIGN)
    if version > VERSION:
        raise _Unusable(_NEWER)
    if version < oldest:
        raise _Unusable(_OLDER)


def _pragma(db: sqlite3.Connection, text: str) -> object:
    rows = db.execute(f"PRAGMA {text}").fetchall()
    return rows[0][0] if rows else None


# Why the file cannot be used

_FOREIGN = "is not a file of ARTA's, and is left alone: choose another path"
_NEWER = "has a newer format, and is left alone: upgrade ARTA or choose another path"
_OLDER = "has been replaced by a file of an older format"
_DAMAGED = "is damaged, and is left alone: restore it from a backup, or move it away"
_NOT_A_FILE = "is not a regular file: choose another path"
_NOT_OPEN = "is not open"
_LOCKED = "is locked by another program, or still in use by an older ARTA"
_FULL = "is on a disk that is full"
_READ_ONLY = "is read-only: this user must be able to write the file and its folder"
_NO_FOLDER = "is in a folder that does not exist"

_CAUSES_IN_SQLITE = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: "is damaged or is not a file of ARTA's, and is left alone",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: this user must be able to write it and its folder",
    sqlite3.SQLITE_IOERR: "cannot be read or written: its disk may be full or failing",
}
_CAUSES_IN_THE_SYSTEM: dict[int | None, str] = {
    errno.ENOENT: _NO_FOLDER,
    errno.ENOTDIR: _NO_FOLDER,
    errno.EACCES: _READ_ONLY,
    errno.EPERM: _READ_ONLY,
    errno.EROFS: _READ_ONLY,
    errno.ENOLCK: "is on a disk that has no locks: use a local one",
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
}


class _Unusable(Exception):
    """Its text is one of the causes above."""


_FAILURES = (sqlite3.Error, OSError, _Unusable)


def _cause_of(error: Exception) -> str:
    """Use fixed words: SQLite's own can quote what is stored."""
    if isinstance(error, _Unusable):
        return str(error)
    if isinstance(error, OSError):
        return _CAUSES_IN_THE_SYSTEM.get(error.errno, f"cannot be opened ({error.strerror})")
    name = getattr(error, "sqlite_errorname", type(error).__name__)
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The rest only adds detail.
    return _CAUSES_IN_SQLITE.get(code, f"could not be used ({name})")
