"""Says why the file could not be used."""

import errno
import sqlite3
from pathlib import Path

from arta_core._store.driver import StoreTrouble

FOREIGN = "is not a file of ARTA's, and is left alone: choose another path"
NEWER = "has a newer format, and is left alone: upgrade ARTA or choose another path"
DAMAGED = "is damaged, and is left alone: restore it from a backup, or move it away"
NOT_A_FILE = "is not a regular file: choose another path"
_LOCKED = "is locked by another program"
_FULL = "is on a disk that is full"
_READ_ONLY = "is read-only: this user must be able to write the file and its folder"
_NO_FOLDER = "is in a folder that does not exist"

_CAUSES_IN_SQLITE = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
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
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
}


class Unusable(Exception):
    """What is at the path must be left alone. The text is one of the causes above."""


def is_busy(error: Exception) -> bool:
    return _code_of(error) == sqlite3.SQLITE_BUSY


def is_damage(error: Exception) -> bool:
    return _cause_of(error) == DAMAGED


def explained(error: Exception, path: Path) -> StoreTrouble:
    return StoreTrouble(f"{str(path)!r} {_cause_of(error)}", slow=is_busy(error))


def _cause_of(error: Exception) -> str:
    """Use fixed words: SQLite's own can quote what is stored."""
    if isinstance(error, Unusable):
        return str(error)
    if isinstance(error, OSError):
        return _CAUSES_IN_THE_SYSTEM.get(error.errno, f"cannot be opened ({error.strerror})")
    name = getattr(error, "sqlite_errorname", type(error).__name__)
    return _CAUSES_IN_SQLITE.get(_code_of(error), f"could not be used ({name})")


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF  # The rest only adds detail.
