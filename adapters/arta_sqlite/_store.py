"""The store that users name."""

import logging
import os
from pathlib import Path

from arta_core._store.driver import Client, Driver
from arta_core._store.shared import SharedStore
from arta_sqlite._driver import SqliteDriver


class SqliteStore(SharedStore):
    """Lets the processes of one machine share sessions, jobs, job keys and links through a file.

    Args:
        path: A file on a local disk, in a folder that exists. It is made at the first use, for
            its owner alone.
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
