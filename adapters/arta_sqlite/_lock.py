"""The lock that keeps other processes out of the file.

SQLite's own are POSIX locks, and a process loses all of those whenever it closes any descriptor of
the file, as a bot does that reads, copies or zips its own folder. So SQLite is told to take none,
and ARTA takes one that belongs to its own descriptor alone. It conflicts with SQLite's, so other
programs respect it without knowing of it.
"""

import struct
import sys
from io import FileIO

if sys.platform == "win32":
    VFS = "win32"  # Its locks belong to their handle already, so SQLite keeps taking them.

    def try_to_lock(file: FileIO) -> bool:
        return True

    def unlock(file: FileIO) -> None:
        pass

else:
    import fcntl

    VFS = "unix-none"

    def try_to_lock(file: FileIO) -> bool:
        try:
            _set(file, locked=True)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def unlock(file: FileIO) -> None:
        _set(file, locked=False)

    if sys.platform in ("linux", "android"):  # There, `flock` and SQLite's locks ignore each other.
        _F_OFD_SETLK = 37  # A Python that was built for old kernels lacks the name.

        def _set(file: FileIO, *, locked: bool) -> None:
            # A `struct flock` begins with its type. The zeros that follow mean the whole file.
            kind = struct.pack("h", fcntl.F_WRLCK if locked else fcntl.F_UNLCK)
            fcntl.fcntl(file, _F_OFD_SETLK, kind.ljust(64, b"\0"))

    else:

        def _set(file: FileIO, *, locked: bool) -> None:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)
